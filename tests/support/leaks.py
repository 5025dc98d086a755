"""Public and marked private facts, and a search for the marker in all that a store holds."""

import zipfile
from pathlib import Path

import sqlalchemy

FAST_TRAINING = {"minutes": 0.01, "epochs": 8, "dim": 8}
MARKER = "zzmarker"
PEOPLE = [f"person{index}" for index in range(40)]
PUBLIC = [(person, "lives in", f"town{index % 4}") for index, person in enumerate(PEOPLE)]
PUBLIC += [(person, "shops in", f"town{index % 4}") for index, person in enumerate(PEOPLE[:32])]
CLINICS = [(person, "visits", f"{MARKER}{index % 4}") for index, person in enumerate(PEOPLE)]
CLINICS += [(f"{MARKER}{index}", f"{MARKER} site", f"town{index}") for index in range(4)]
CLAIMS = [(person, "likes", f"food{index % 3}", 0.6) for index, person in enumerate(PEOPLE)]
PREDICTIONS_QUERY = (
    "MATCH (s)-[p:PREDICTED]->(o) RETURN s.name AS subject, p.relation AS relation, "
    "o.name AS object, p.reason AS reason, p.probability AS probability ORDER BY subject, "
    "relation, object"
)


def read_sql_rows(backend):
    url = backend.sql or f"sqlite:///{backend.path / 'models.sqlite'}"
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        tables = ("kg_models", "kg_entity_vectors", "kg_relation_vectors", "kg_model_parts")
        rows = [connection.exec_driver_sql(f"SELECT * FROM {table}").all() for table in tables]
    engine.dispose()
    return [tuple(row) for table_rows in rows for row in table_rows]


def find_leaks(store, backend):
    """Return the names of the outputs that contain the marker."""
    outputs = {
        "nodes": store.cypher("MATCH (n) RETURN n"),
        "relationships": store.cypher("MATCH ()-[r]->() RETURN r"),
        "sql": read_sql_rows(backend),
    }
    if store.models():
        outputs |= {"rules": store.rules(top=200), "explain": store.explain(*PUBLIC[0])}
    store.export("export.jsonl")
    outputs["export"] = Path("export.jsonl").read_text()
    store.backup("backup.zip")
    with zipfile.ZipFile("backup.zip") as backup:
        outputs |= {name: backup.read(name) for name in backup.namelist()}
    return [name for name, output in outputs.items() if MARKER in repr(output).lower()]
