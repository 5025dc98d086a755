"""Aliases for the database drivers' types. They are lazy, so importing this loads no driver."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import neo4j
    import sqlalchemy

type Neo4jDriver = neo4j.Driver
type SqlEngine = sqlalchemy.Engine
