"""A small regular graph with three missing facts, and stores that have been trained on it."""

import random
import shutil

from tests.support.backends import Backend
from tests.support.helpers import generate_families

FACTS = generate_families(40)
ENTITIES = {name for fact in FACTS for name in fact[::2]}
MISSING_FACTS = [
    ("father3", "spouse", "mother3"),
    ("child5.1", "child of", "mother5"),
    ("child8.2", "lives in", "town1"),
]
FAST_TRAINING = {"dim": 16, "epochs": 30, "minutes": 0.05}

_template_directories = {}


def get_triple(row):
    return row.subject, row.relation, row.object


def read_predicted_edges(store):
    """Return the probability and reason of each `PREDICTED` edge, by triple."""
    rows = store.cypher(
        "MATCH (s:KgEntity)-[p:PREDICTED]->(o:KgEntity) "
        "RETURN s.name AS s, p.relation AS r, o.name AS o, p.probability AS p, p.reason AS reason"
    )
    edges = {(row["s"], row["r"], row["o"]): (row["p"], row["reason"]) for row in rows}
    assert len(edges) == len(rows), "a prediction is stored twice"
    return edges


def split_family_facts():
    """Return training, validation and test facts."""
    shuffled = random.Random(0).sample(FACTS, len(FACTS))
    return shuffled[120:], shuffled[:60], shuffled[60:120]


def train_on_families(store):
    """Add all facts but `MISSING_FACTS`, with some titles and types, and train."""
    store.add([fact for fact in FACTS if fact not in MISSING_FACTS], source="families")
    store.add(
        titles={"mother3": "Ada", "father3": "Ben"},
        relation_titles={"spouse": "wed"},
        types={f"town{index}": "town" for index in range(7)},
    )
    store.train(**FAST_TRAINING)


def copy_template_store(populate_store, tmp_path_factory, backend):
    """Copy to the embedded `backend` a store on which `populate_store` runs once per process."""
    if populate_store not in _template_directories:
        template = Backend(tmp_path_factory.mktemp("template") / "store")
        with template.open() as store:
            populate_store(store)
        _template_directories[populate_store] = template.path
    shutil.copytree(_template_directories[populate_store], backend.path)
