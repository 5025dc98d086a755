"""`rules`: mining planted rules, counting them as Cypher does, adding and banning."""

import random
from collections import defaultdict

import pytest

from kgstore.errors import InputError, UnknownNameError
from tests.support.family_stores import FACTS, copy_template_store
from tests.support.helpers import AWKWARD_NAMES, build_prompt_record, generate_families

FAST_TRAINING = {"dim": 4, "minutes": 0.05}


def generate_random_facts(rng, relation, count, entity_count):
    return {
        (f"e{rng.randrange(entity_count)}", relation, f"e{rng.randrange(entity_count)}")
        for _ in range(count)
    }


def find_connected_pairs(facts, *relations):
    objects_by_query = defaultdict(list)
    for subject, relation, object_ in facts:
        objects_by_query[subject, relation].append(object_)
    paths = [[subject] for subject, relation in list(objects_by_query) if relation == relations[0]]
    for relation in relations:
        paths = [
            [*path, target]
            for path in paths
            for target in objects_by_query[path[-1], relation]
            if target not in path
        ]
    return {(path[0], path[-1]) for path in paths}


def generate_planted_graph():
    """Return the facts, and by relation the pairs that its planted rule derives."""
    rng = random.Random(0)
    facts = set().union(*(generate_random_facts(rng, name, 500, 450) for name in "abcdefgh"))
    two_step_pairs = sorted(find_connected_pairs(facts, "a", "b"))
    conjunctive_pairs = rng.sample(two_step_pairs, len(two_step_pairs) // 3)
    for index, (subject, object_) in enumerate(conjunctive_pairs):
        facts |= {(subject, "p", f"m{index}"), (f"m{index}", "q", object_)}
    for index in range(300):
        facts |= {(f"e{index}", "p", f"n{index}"), (f"n{index}", "q", f"e{index + 9}")}
    subjects_of_c = {subject for subject, relation, _ in facts if relation == "c"}
    planted_pairs = {
        "long": sorted(find_connected_pairs(facts, *"abcdefgh")),
        "both": conjunctive_pairs,
        "but": [
            pair
            for pair in sorted(find_connected_pairs(facts, "d", "e"))
            if pair[0] not in subjects_of_c
        ],
    }
    for relation, pairs in planted_pairs.items():
        facts |= {(subject, relation, object_) for subject, object_ in pairs if rng.random() < 0.9}
    return facts, planted_pairs


def train_on_planted_graph(store):
    facts, _ = generate_planted_graph()
    store.add(sorted(facts))
    store.train(**FAST_TRAINING)


@pytest.fixture
def planted_store(embedded, tmp_path_factory):
    copy_template_store(train_on_planted_graph, tmp_path_factory, embedded)
    with embedded.open() as store:
        yield store


def get_trusted_rule(store, relation):
    rule = store.rules(relation, top=1)[0]
    assert rule.trusted
    assert rule.confidence > 0.8
    return rule


def test_rules_finds_eight_step_path(planted_store):
    assert get_trusted_rule(planted_store, "long").rule == (
        "long(X, Y) <- a(X, A), b(A, B), c(B, C), d(C, D), e(D, E), f(E, F), g(F, G), h(G, Y)"
    )


def test_rules_finds_conjunction(planted_store):
    _, body = get_trusted_rule(planted_store, "both").rule.split("<- ")
    assert sorted(atom[0] for atom in body.split("), ")) == ["a", "b", "p", "q"]


def test_rules_finds_negation(planted_store):
    rule = get_trusted_rule(planted_store, "but")
    assert rule.rule == "but(X, Y) <- d(X, A), e(A, Y), not c(X, B)"
    assert rule.words == (
        "If X [d] A and A [e] Y, and it is not known that X [c] something, then X [but] Y."
    )


def test_rules_trusts_no_rule_for_random_relation(planted_store):
    rules = planted_store.rules("f", top=50, constants=True)
    assert rules
    assert [rule.rule for rule in rules if rule.trusted and "long" not in rule.rule] == []


@pytest.mark.parametrize("relation", ["long", "both", "but"])
def test_predict_applies_planted_rule(planted_store, relation):
    facts, planted_pairs = generate_planted_graph()
    subject, object_ = next(
        (subject, object_)
        for subject, object_ in planted_pairs[relation]
        if (subject, relation, object_) not in facts
    )
    assert object_ in [row.object for row in planted_store.predict(subject, relation, top=3)]
    rule = get_trusted_rule(planted_store, relation)
    explanation = planted_store.explain(subject, relation, object_)
    assert explanation.rules[0].rule == rule.rule
    assert relation == "long" or explanation.reason.startswith(rule.words)


def test_rules_ban_covers_refined_rule(planted_store):
    refined_rule = get_trusted_rule(planted_store, "but").rule
    planted_store.rules(ban="but(X, Y) <- d(X, A), e(A, Y)")
    assert refined_rule not in [rule.rule for rule in planted_store.rules("but")]


def test_rules_trusts_none_on_random_graph(embedded_store):
    rng = random.Random(1)
    embedded_store.add(
        sorted(set().union(*(generate_random_facts(rng, name, 300, 200) for name in "abcde")))
    )
    embedded_store.train(**FAST_TRAINING)
    rules = embedded_store.rules(top=100)
    assert len(rules) == 100
    assert [rule.rule for rule in rules if rule.trusted or rule.confidence > 0.5] == []


def test_rules_counts_equal_cypher_results(backend, store, monkeypatch):
    monkeypatch.setattr("kgstore.learning.graph.adjacency.HUB_DEGREE", 30)
    rng, awkward_names = random.Random(2), AWKWARD_NAMES[8:11]
    facts = sorted(
        set().union(
            *(
                generate_random_facts(rng, name, 70, 25)
                for name in ("a", "b", "s", "i", *awkward_names)
            )
        )
    )
    facts += [(f"e{index}", "a", "hub") for index in range(25)] + [
        ("hub", "b", f"e{index}") for index in range(9)
    ]
    store.add(
        facts,
        types={
            f"e{index}": ["T", awkward_names[index % 3]][: 1 + index % 2] for index in range(18)
        },
    )
    store.replay(
        [build_prompt_record("p", [[f"e{index}", "b", str(index % 3)] for index in range(9)])]
    )
    store.label([(*fact, False) for fact in facts[::9]])
    inverse = {"i": {"inverse": "b"}} if backend.graph else {}
    store.schema({"relations": {"s": {"symmetric": True}} | inverse})
    store.train(**FAST_TRAINING)
    added_rules = [
        "a(X, Y) <- a(X, A), b(A, Y), not (s(X, B), i(Y, B)), T(Y)",
        "s(X, Y) ← b(X, A), b(Y, A), ¬T(X), a(Y, _)",
        'b(X, "e3") :- s(A, X), a(A, "e4"), not i(X, _).',
        "T(X) <- a(X, A), b(A, B), T(B), not s(X, C)",
    ]
    rules = [store.rules(add=text)[0] for text in added_rules] + store.rules(
        top=12, constants=False
    )
    rules += (
        store.rules("a", top=6)
        + store.rules(types=True, top=8)
        + store.rules(awkward_names[1], types=True, top=3)
    )
    assert sum(rule.support for rule in rules) > 100
    for rule in rules:
        rows = store.cypher(rule.cypher)
        assert (sum(row["known"] for row in rows), len(rows)) == (rule.support, rule.tries), (
            rule.cypher
        )
    for rule in rules[::4]:
        assert store.rules(add=rule.rule)[0].cypher == rule.cypher


def test_rules_lists_support_and_confidence(trained_embedded_store):
    model = trained_embedded_store.status().model
    [rule] = trained_embedded_store.rules("child of", top=1, constants=False)
    assert rule.rule.startswith("child of(X, Y) <- ")
    assert rule.confidence == pytest.approx(rule.support / (rule.tries + 5))
    assert 150 < rule.support <= 240 < model.rules


def test_rules_limits_type_rules_to_half(embedded_store):
    embedded_store.add(FACTS, types={name: name[:4] for fact in FACTS for name in fact[::2]})
    embedded_store.train(**FAST_TRAINING)
    assert 10 <= sum(rule.type is None for rule in embedded_store.rules(top=20)) < 20


def test_rules_ban_applies_until_forgotten(embedded, embedded_store):
    embedded_store.add(generate_families(12))
    embedded_store.train(**FAST_TRAINING)
    [best] = embedded_store.rules("spouse", top=1)
    assert "To undo it" in embedded.run("rules", "--ban", best.rule).stdout
    listed_rules = [row.rule for row in embedded_store.rules("spouse")]
    assert listed_rules
    assert best.rule not in listed_rules
    embedded_store.add([("x", "spouse", "y")])
    assert not embedded_store.train(**FAST_TRAINING).warm
    assert best.rule not in [
        row.rule for row in embedded_store.explain("mother1", "spouse", "father1").rules
    ]
    embedded_store.forget(best.rule)
    assert [row.name for row in embedded_store.sources() if row.kind == "rule"] == []


@pytest.mark.parametrize(
    ("text", "error_type", "message"),
    [
        ("r(X, Y)", InputError, "expected <- at character 8"),
        ("r(X, Y) <- rr(Y, X)", UnknownNameError, "no relation 'rr'; did you mean 'r'"),
    ],
)
def test_rules_add_invalid_rule_stores_nothing(embedded_store, text, error_type, message):
    embedded_store.add([("a", "r", "b")])
    with pytest.raises(error_type, match=message):
        embedded_store.rules(add=text)
    assert len(embedded_store.sources()) == 1
