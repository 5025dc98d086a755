"""`classify`: types from the network and from rules, and importing scene graphs."""

import json
import random

import numpy as np
import pytest

from tests.support.helpers import read_entities, read_facts, write_file

PARTS = {"person": ["hat", "shirt"], "car": ["wheel"], "house": ["roof", "window"]}


def generate_successors(count):
    return [(str(index), "succ", str(index + 1)) for index in range(count - 1)]


def generate_scene_graphs(count, seed):
    """Return GQA JSON in which each image has an object and a part, which is random in 20%."""
    rng, images = random.Random(seed), {}
    for number in range(count):
        whole = rng.choice(sorted(PARTS))
        part = rng.choice(PARTS[whole if rng.random() < 0.8 else rng.choice(sorted(PARTS))])
        relations = [{"name": name, "object": "2"} for name in ("has", "left of")]
        images[f"{seed}-{number}"] = {
            "objects": {"1": {"name": whole, "relations": relations}, "2": {"name": part}}
        }
    return json.dumps(images)


@pytest.mark.parametrize("count", [10, 50, 1000])
def test_classify_propagates_recursive_rule(embedded_store, count):
    known_types = {str(index): ["even", "odd"][index % 2] for index in range(count // 2)}
    embedded_store.add(generate_successors(count), types=known_types | {"0": ["zero", "even"]})
    best = {row.entity: row.type for row in embedded_store.classify(top=1)}
    assert best == {str(index): ["even", "odd"][index % 2] for index in range(count // 2, count)}


@pytest.mark.parametrize("count", [10, 50])
def test_classify_closed_world_learns_single_type(embedded, embedded_store, count):
    embedded_store.add(
        generate_successors(count), types={str(index): "even" for index in range(0, count // 2, 2)}
    )
    assert "--closed-world" in embedded.run_failing("classify")
    embedded_store.train(closed_world=True, dim=4, minutes=0.05)
    predicted = {row.entity for row in embedded_store.classify() if row.probability > 0.5}
    assert predicted == {str(index) for index in range(count // 2, count) if index % 2 == 0}
    rules = [row.rule for row in embedded_store.rules("even")]
    assert "even(X) <- succ(A, X), succ(B, A), even(B)" in rules


def test_classify_scene_graphs_gives_calibrated_types(backend, store):
    report = backend.run_json(
        "import", write_file("train.json", generate_scene_graphs(600, 0)), "--drop", "Left_of"
    )
    assert report["dropped"] == {"left of": 600}
    assert read_entities(store)["0-0/1"][1][0] in PARTS
    assert store.train(dim=4, minutes=0.05).types == 8

    store.add([("new", "has", "tyre")], types={"tyre": "wheel"})
    car, *others = store.classify()
    assert (car.entity, car.type, len(others)) == ("new", "car", 2)
    assert car.probability == pytest.approx(0.87, abs=0.08)
    assert car.reason.startswith(
        "If X [has] A and A is of type wheel, then X is of type car. That is so in"
    )

    result = backend.run_json(
        "evaluate", "--classes", write_file("test.json", generate_scene_graphs(300, 1))
    )
    assert (result["entities"], result["in_training"], result["r@5"]) == (600, 0, 1)
    assert result["r@1"] == pytest.approx((0.867 + 0.867 * 2 / 3) / 2, abs=0.05)
    assert (
        0.4
        < backend.run_json("evaluate", "--classes", "test.json", "--shots", 3)["r@1"]
        <= result["r@1"] + 0.02
    )
    file_result = backend.run_json(
        "evaluate", "--classes", write_file("types.csv", "new,car\nabsent,car\n0-0/1,hat\n")
    )
    assert (file_result["r@1"], file_result["without_facts"], file_result["in_training"]) == (
        0.5,
        1,
        1,
    )


def test_classify_does_not_leak_target_type(embedded_store):
    rng = random.Random(0)
    facts = [
        (f"e{index}", "r", f"e{rng.choice([index, rng.randrange(900)])}") for index in range(900)
    ]
    types = {f"e{index}": rng.choice("ABC") for index in range(900)}
    embedded_store.add(facts, types=dict(list(types.items())[:600]))
    assert embedded_store.evaluate(classes=list(types.items())[600:]).r_at_1 == pytest.approx(
        1 / 3, abs=0.08
    )
    assert np.mean([row.probability for row in embedded_store.classify(top=1)]) < 0.45


def test_classify_recursive_rules_ignore_target_type_and_follow_merges(embedded_store):
    embedded_store.add(
        generate_successors(50),
        types={str(index): ["even", "odd"][index % 2] for index in range(25)},
    )
    embedded_store.train(dim=4, minutes=0.05)
    assert (
        embedded_store.evaluate(classes=[("30", "Even"), ("35", "odd"), ("44", "even")]).r_at_1 == 1
    )
    embedded_store.add([("a", "succ", "b"), ("b", "succ", "c")])
    predictions = []
    for type_ in ("even", "odd"):
        embedded_store.add(types={"a": type_}, source="a")
        predictions.append([(row.type, row.probability) for row in embedded_store.classify("a")])
    assert predictions[0]
    assert predictions[0] == predictions[1]
    embedded_store.add([("49", "next", "50")])
    embedded_store.merge("next", "succ", relations=True)
    assert embedded_store.classify("50")[0].type == "even"


def test_classify_propagates_added_recursive_rule(embedded_store):
    embedded_store.add(
        generate_successors(60), types={str(index): "third" for index in range(0, 30, 3)}
    )
    embedded_store.rules(add="third(X) <- succ(A, X), succ(B, A), succ(C, B), third(C)")
    assert [row.support for row in embedded_store.rules("third")] == [9]
    predicted = {
        int(row.entity)
        for row in embedded_store.classify(closed_world=True)
        if row.probability > 0.5
    }
    assert predicted == set(range(30, 60, 3))


def test_classify_ignores_banned_rule(embedded_store):
    kinds = [("car", "wheel"), ("house", "roof")] * 50
    types = {
        f"{end}{index}": kind
        for index, type_pair in enumerate(kinds)
        for end, kind in zip("wp", type_pair, strict=True)
    }
    embedded_store.add([(f"w{index}", "has", f"p{index}") for index in range(100)], types=types)
    assert embedded_store.classify("w0")[0].probability > 0.9
    for whole, part in kinds[:2]:
        embedded_store.rules(ban=f"{whole}(X) <- has(X, A), {part}(A)")
    assert embedded_store.classify("w0")[0].probability == pytest.approx(0.5, abs=0.1)


def test_classify_applies_added_rule(embedded_store):
    embedded_store.add(
        [(f"s{index}", "r" if index % 2 else "q", "o") for index in range(41)],
        types={f"s{index}": "AB"[index % 2] for index in range(40)},
    )
    [rule] = embedded_store.rules(add="A(X) <- q(X, _), not r(X, _)")
    assert (rule.support, rule.tries, embedded_store.classify("s40")[0].type) == (20, 20, "A")


def test_import_visual_genome_drops_rare_relations(embedded, embedded_store):
    def build_relationship(predicate, subject, object_):
        ends = {
            "subject": {"object_id": subject, "name": "Man"},
            "object": {"object_id": object_, "names": ["hat", "cap"]},
        }
        return ends | {"predicate": predicate}

    images = [
        {"image_id": index, "relationships": [build_relationship(predicate, 1, 2)]}
        for index, predicate in enumerate(["WEARS ", "wears", "odd", ""])
    ]
    embedded.run_json(
        "import", write_file("vg.json", "\ufeff " + json.dumps(images)), "--min-count", 2
    )
    assert set(read_facts(embedded_store)) == {
        (f"{index}/1", "wears", f"{index}/2") for index in (0, 1)
    }
    assert [read_entities(embedded_store)[name][1] for name in ("0/1", "0/2")] == [["man"], ["hat"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"1": {"objects": {}}, "2": {"obj', "after image 1: this is not JSON"),
        ('{"7": {"objects": {"1": {}}}}', "image 7: expected the layout of GQA"),
        ("{}", "there are no facts"),
    ],
)
def test_import_invalid_scene_graph_reports_location(embedded, text, message):
    assert message in embedded.run_failing("import", write_file("s.json", text))
    assert not embedded.path.exists()
