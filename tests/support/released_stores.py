"""The stores that earlier releases wrote."""

import json
import tarfile
from contextlib import closing

from kgstore.storage.graph.ladybug.database_file import LadybugFile
from kgstore.storage.lock_wait import LockWait
from tests.support.helpers import ROOT

RELATIONSHIPS = {
    "FACT": ("name", "name"),
    "PREDICTED": ("name", "name"),
    "KG_STATES": ("id", "key"),
    "KG_SAMPLED": ("id", "id"),
    "KG_ANSWERS": ("id", "id"),
    "KG_JUDGED": ("id", "id"),
}


NODES = (
    *("KgEntity", "KgRelation", "KgType", "KgSource", "KgName"),
    *("KgPrompt", "KgSample", "KgVerdict", "KgStore"),
)


def read_tables(store):
    """Every node's and relationship's properties, by label or type."""
    tables = {
        label: [row["n"] for row in store.cypher(f"MATCH (n:{label}) RETURN n")] for label in NODES
    }
    for kind, (start_key, end_key) in RELATIONSHIPS.items():
        rows = store.cypher(
            f"MATCH (a)-[r:{kind}]->(b) RETURN a.{start_key} AS a, r, b.{end_key} AS b"
        )
        tables[kind] = [{"start": row["a"], "end": row["b"], **row["r"]} for row in rows]
    return tables


def copy_to_neo4j(directory, driver):
    """Copy an embedded graph in the format that it has, which a `Store` would migrate."""

    def get_properties(item):
        return {key: value for key, value in item.items() if key[0] != "_"}

    file = LadybugFile(directory)
    with closing(file), file.open_shared(LockWait(str(directory), 60)) as (connection, _):
        for [node] in connection.execute("MATCH (n) RETURN n").get_all():
            query = f"CREATE (n:{node['_LABEL']}) SET n = $properties"
            driver.execute_query(query, properties=get_properties(node))
        for kind, (left, right) in RELATIONSHIPS.items():
            rows = connection.execute(f"MATCH (a)-[r:{kind}]->(b) RETURN a, r, b").get_all()
            driver.execute_query(
                f"UNWIND $rows AS row MATCH (a:{rows[0][0]['_LABEL']} {{{left}: row[0]}}), "
                f"(b:{rows[0][2]['_LABEL']} {{{right}: row[2]}}) "
                f"CREATE (a)-[r:{kind}]->(b) SET r = row[1]",
                rows=[[a[left], get_properties(r), b[right]] for a, r, b in rows],
            )


def unpack_fixture(name, directory):
    """Unpack a store, and return the content that its release read from it."""
    with tarfile.open(ROOT / "tests" / "fixtures" / f"{name}.tar.xz") as archive:
        archive.extractall(directory)
    return json.loads((directory / "expected.json").read_text())
