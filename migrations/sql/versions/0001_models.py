"""Models, their vectors and their other parts."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "kg_models",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("store_id", sa.String(32), nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("active", sa.Boolean, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("embedding", sa.Text, nullable=False),
        sa.Column("dim", sa.Integer, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.UniqueConstraint("store_id", "version"),
    )
    _create_model_rows(
        "kg_entity_vectors",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
    )
    _create_model_rows(
        "kg_relation_vectors",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("reciprocal", sa.LargeBinary),
    )
    _create_model_rows(
        "kg_model_parts",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )


def _create_model_rows(table: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("model_id", sa.String(32), sa.ForeignKey("kg_models.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        *columns,
    )
