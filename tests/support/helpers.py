import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
AWKWARD_NAMES = [
    *["nan", "NA", "null", "007", "7", "1e3", "true", "a`b", 'O\'Dell "Red"', "C:\\tmp"],
    *["x\\u0060y", "[bold]x", "河流", "C++", "C#"],
]
PROPERTIES = (
    "sources",
    "confidence",
    "marginal",
    "verdict",
    "p_true",
    "probability",
    "basis",
    "plausibility",
)


def read_facts(store):
    """Every fact's properties by triple, as a Cypher user reads them."""
    rows = store.cypher(
        "MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity) "
        "RETURN s.name AS s, f.relation AS r, o.name AS o, "
        + ", ".join(f"f.{name} AS {name}" for name in PROPERTIES)
    )
    facts = {(row.pop("s"), row.pop("r"), row.pop("o")): row for row in rows}
    assert len(facts) == len(rows), "a fact is stored twice"
    return facts


def read_fact_property(store, name):
    return {triple: fact[name] for triple, fact in read_facts(store).items()}


def read_entities(store):
    rows = store.cypher("MATCH (e:KgEntity) RETURN e.name AS n, e.title AS t, e.types AS types")
    return {row["n"]: (row["t"], row["types"]) for row in rows}


def write_file(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def write_jsonl(name, records):
    return write_file(name, "".join(json.dumps(record) + "\n" for record in records))


def build_question_record(subject, relation, *answers, model="m"):
    samples = [f"ANSWER: {answer}" for answer in answers]
    return {"subject": subject, "relation": relation, "model": model, "samples": samples}


def build_prompt_record(text, *graphs, model="m"):
    return {"prompt": text, "model": model, "samples": [json.dumps(graph) for graph in graphs]}


def generate_families(count):
    """Regular facts: each child has both parents, and lives where they do."""
    facts = []
    for family in range(count):
        parents = [f"mother{family}", f"father{family}"]
        children = [f"child{family}.{number}" for number in range(3)]
        facts += [(parents[0], "spouse", parents[1]), (parents[1], "spouse", parents[0])]
        facts += [(parent, "parent of", child) for parent in parents for child in children]
        facts += [(child, "child of", parent) for parent in parents for child in children]
        facts += [(person, "lives in", f"town{family % 7}") for person in parents + children]
    return facts
