"""`infer --relation` replaces only that relation's predictions."""

import pytest

FAST_TRAINING = {"minutes": 0.01, "epochs": 8, "dim": 8}
FACTS = [(f"person{index}", "lives in", f"town{index % 5}") for index in range(5, 60)]
FACTS += [(f"person{index}", "shops in", f"town{index % 5}") for index in range(55)]


def list_predictions(store):
    query = "MATCH (s)-[p:PREDICTED]->(o) RETURN s.name AS s, p.relation AS r, o.name AS o"
    return sorted(tuple(row.values()) for row in store.cypher(query))


def list_triples(*results):
    return sorted((row.subject, row.relation, row.object) for rows in results for row in rows)


def test_infer_with_relation_keeps_other_relations(store):
    store.add(FACTS)
    store.train(**FAST_TRAINING)
    lives = store.infer(relation="lives in", top=5)
    store.infer(relation="shops in", top=5)
    shops = store.infer(relation="SHOPS_IN", top=2)
    assert (len(lives), len(shops)) == (5, 2)
    assert list_predictions(store) == list_triples(lives, shops)


def test_infer_with_relation_replaces_predictions_made_under_an_alias(embedded_store):
    embedded_store.add(FACTS)
    embedded_store.train(**FAST_TRAINING)
    embedded_store.infer(relation="shops in", top=5)
    embedded_store.schema({"relations": {"buys in": {"aliases": ["shops in"]}}})
    embedded_store.train(**FAST_TRAINING)
    predictions = embedded_store.infer(relation="shops in", top=2)
    assert [row.relation for row in predictions] == ["buys in"] * 2
    assert list_predictions(embedded_store) == list_triples(predictions)


@pytest.mark.parametrize("top", [2, 5])
def test_infer_with_relation_stores_no_fact_in_both_directions(embedded_store, top):
    embedded_store.add(FACTS)
    embedded_store.schema({"relations": {"lives in": {"inverse": "houses"}}})
    embedded_store.train(**FAST_TRAINING)
    earlier = {
        (row.subject, row.object) for row in embedded_store.infer(relation="lives in", top=5)
    }
    later = {(row.object, row.subject) for row in embedded_store.infer(relation="houses", top=top)}
    stored = [
        (subject, object_) if relation == "lives in" else (object_, subject)
        for subject, relation, object_ in list_predictions(embedded_store)
    ]
    assert earlier & later
    assert sorted(stored) == sorted(earlier | later)
