"""Entities and facts are a pure function of the current evidence, whatever its history."""

import json
import random

import pytest

from tests.support.bulk_paths import force_bulk_paths
from tests.support.helpers import read_entities, read_facts
from tests.support.reference_store import ReferenceStore

ENTITIES = ["cat", "CAT", "Cat", "red kite", "Red Kite", "Red  Kite", "Q1", "Q2", "Oslo", "oslo"]
NUMBERS = ["2,194", "2194.0", "2194", "2200"]
TITLES = ["Oslo", "Red Kite", "cat", "Town"]
RELATIONS = ["born in", "bornIn", "born_in", "eats", "Eats", "feeds"]
KINDS = ["facts", "replies", "verdicts", "merge"] * 2 + ["replies", "titles", "types", "schema"]
NODE_LABELS = ("Entity", "Relation", "Type", "Name", "Source", "Prompt", "Sample", "Verdict")
LITERALS = "MATCH (e:KgEntity) WHERE e.value IS NOT NULL RETURN e.name AS name, e.value AS value"


def generate_triple(rng):
    subject = rng.choice(ENTITIES * 3 + NUMBERS[:1])
    return subject, rng.choice(RELATIONS), rng.choice(ENTITIES + NUMBERS)


def generate_objects(rng):
    return rng.sample(ENTITIES + NUMBERS, rng.randrange(3))


def generate_schema(rng):
    names = rng.sample([rng.choice(["born in", "bornIn"]), "eats", "feeds"], 3)
    schema = {name: {"aliases": [], "single_valued": rng.random() < 0.5} for name in names}
    first, second, third = names
    schema[first] |= rng.choice([{}, {"symmetric": True}, {"inverse": second}, {"inverse": second}])
    schema[first] |= rng.choice([{}, {"tolerance": 0.05}])
    schema[second]["aliases"] = rng.choice([[], [third]])
    if schema[second]["aliases"]:
        del schema[third]
    return schema


def generate_reply(rng):
    subject, relation, _ = generate_triple(rng)
    prompt = rng.choice(["first", "second", (subject, relation), (subject, relation)])
    if rng.random() < 0.1:
        return prompt, None
    if isinstance(prompt, tuple) and rng.random() < 0.8:
        return prompt, [(subject, relation, object_) for object_ in generate_objects(rng)]
    return prompt, [generate_triple(rng) for _ in range(rng.randrange(3))]


def generate_verdict(rng, facts):
    subject, relation, object_ = rng.choice([*sorted(facts), generate_triple(rng)])
    if rng.random() < 0.6:
        return subject, relation, object_, rng.random() < 0.5
    return subject, relation, generate_objects(rng), None


def generate_records(rng, kind, facts):
    weights = rng.choice([[None], [0.0, 0.3, 0.8, 1.0]])
    generate_record = {
        "facts": lambda: (*generate_triple(rng), rng.choice(weights)),
        "titles": lambda: (rng.choice(["Q1", "Q2", "CAT"]), rng.choice(TITLES)),
        "types": lambda: (rng.choice(ENTITIES), rng.choice(["bird", "city"])),
        "replies": lambda: generate_reply(rng),
        "verdicts": lambda: generate_verdict(rng, facts),
    }[kind]
    return [generate_record() for _ in range(rng.randint(1, 8 if kind == "replies" else 3))]


def build_reply_record(prompt, triples):
    reply = "Hmm." if triples is None else json.dumps(triples)
    if isinstance(prompt, str):
        return {"prompt": prompt, "reply": reply}
    subject, relation = prompt
    return {"subject": subject, "relation": relation, "reply": reply}


def build_verdict_record(subject, relation, answer, verdict):
    fields = {"objects": [answer]} if verdict is None else {"object": answer, "verdict": verdict}
    return {"subject": subject, "relation": relation} | fields


def merge_random_names(rng, store, reference, facts):
    kind = rng.choice(["entity", "entity", "entity", "relation"])
    if kind == "relation":
        names = {relation for _, relation, _ in facts}
    else:
        names = reference.derive_entities(facts)
    if len(names) > 1:
        keep, alias = rng.sample(sorted(names), 2)
        [source] = store.merge(keep, alias, relations=kind == "relation").sources
        reference.sources[source.name] = "merge", [(kind, keep, alias)]


def add_random_source(rng, store, reference, kind, facts):
    name = f"{kind}{rng.randrange(2)}"
    records = generate_records(rng, kind, facts)
    match kind:
        case "facts":
            store.add(records, source=name)
        case "replies":
            store.replay([build_reply_record(*record) for record in records], source=name)
        case "verdicts":
            store.label([build_verdict_record(*record) for record in records], source=name)
        case _:
            store.add(**{kind: records}, source=name)
    reference.sources[name] = kind, records


def apply_random_change(rng, store, reference, facts):
    """Make the same change to `store` and to `reference`, whose current facts are `facts`."""
    if reference.sources and rng.random() < 0.3:
        name = rng.choice(sorted(reference.sources))
        store.forget(name)
        del reference.sources[name]
        return
    match rng.choice(KINDS):
        case "merge":
            merge_random_names(rng, store, reference, facts)
        case "schema":
            schema = generate_schema(rng)
            store.schema({"relations": schema})
            reference.sources["schema"] = "schema", list(schema.items())
        case kind:
            add_random_source(rng, store, reference, kind, facts)


def round_probabilities(facts):
    return {
        triple: fact | {"probability": round(fact["probability"], 9)}
        for triple, fact in facts.items()
    }


def assert_random_changes_match_reference(store, seed, step_count):
    """Compare after every change, after a refresh, and after forgetting every source."""
    rng, reference = random.Random(seed), ReferenceStore()
    store.migrate()
    facts, max_fact_count = {}, 0
    for step in range(step_count):
        apply_random_change(rng, store, reference, facts)
        facts = reference.derive_facts()
        entities = reference.derive_entities(facts)
        literal_values = {row["name"]: row["value"] for row in store.cypher(LITERALS)}
        assert round_probabilities(read_facts(store)) == round_probabilities(facts), f"step {step}"
        assert literal_values == reference.derive_literal_values(entities), f"step {step}"
        assert read_entities(store) == entities, f"step {step}"
        max_fact_count = max(max_fact_count, len(facts))
    assert max_fact_count > 0

    changes = store.refresh()
    assert (changes.added, changes.updated, changes.removed) == (0, 0, 0)
    assert read_entities(store) == entities

    for name in reference.sources:
        store.forget(name)
    for label in NODE_LABELS:
        assert store.cypher(f"MATCH (n:Kg{label}) RETURN count(n) AS n") == [{"n": 0}], label


def parametrize_seeds(embedded_seeds, server_seeds):
    """Run fewer seeds on the servers, where derivation is the same and writes are slower."""
    cases = [
        *(("embedded", seed) for seed in embedded_seeds),
        *(pytest.param("servers", seed, marks=pytest.mark.server) for seed in server_seeds),
    ]
    return pytest.mark.parametrize(("backend", "seed"), cases, indirect=["backend"])


@parametrize_seeds(embedded_seeds=range(4), server_seeds=range(2))
def test_store_matches_reference_after_random_changes(store, seed):
    assert_random_changes_match_reference(store, seed, step_count=30)


@parametrize_seeds(embedded_seeds=[100, 101], server_seeds=[100])
def test_store_matches_reference_on_bulk_code_paths(store, seed, monkeypatch):
    force_bulk_paths(monkeypatch)
    monkeypatch.setattr("kgstore.readers.evidence_reader._MAX_CACHED_NAME_KEYS", 0)
    assert_random_changes_match_reference(store, seed, step_count=20)
