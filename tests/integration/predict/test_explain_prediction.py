"""`explain`: the rules, sources and replies behind a triple."""

from tests.support.family_stores import FACTS, get_triple
from tests.support.helpers import build_prompt_record, build_question_record


def test_explain_missing_fact_cites_rules_and_stored_facts(trained_store):
    explanation = trained_store.explain("ben", "wed", "ada")
    assert not explanation.stored
    assert explanation.rules[0].rule.startswith("wed(X, Y) <- ")
    cited_facts = {get_triple(fact) for rule in explanation.rules for fact in rule.facts}
    assert cited_facts
    assert cited_facts <= set(FACTS)


def test_explain_reports_probability_lost_to_conflicting_object(embedded_store):
    embedded_store.add([("Ada", "born in", "Ely", 0.6), ("Ada", "born in", "Rye", 0.3)])
    embedded_store.schema({"relations": {"born in": {"single_valued": True}}})
    assert embedded_store.explain("Ada", "born in", "Ely").reason is None
    embedded_store.label([("Ada", "born in", "Rye", True)])
    assert "0.600" in embedded_store.explain("Ada", "born in", "Ely").reason


def test_explain_quotes_relevant_part_of_long_reply(embedded, embedded_store):
    embedded_store.replay(
        [
            build_prompt_record(
                "p", [[f"person {index}", "born in", f"town {index}"] for index in range(20, 60)]
            )
        ]
    )
    output = embedded.run("explain", "person 30", "born in", "town 30").stdout
    assert '["person 30", "born in", "town 30"]' in output


def test_explain_shows_sources_and_replies_without_model(backend, store):
    store.add([("a", "r", "b", 0.25)], source="file")
    store.replay([build_question_record("A", "r", "B, c", "c") | {"passage": "..."}], source="llm")
    result = store.explain("a", "r", "b")
    assert (result.probability, result.sources) == (1 / 3, ["file", "llm"])
    assert [(row.source, row.confidence) for row in result.assertions] == [("file", 0.25)]
    [prompt] = result.prompts
    assert (prompt.samples, [reply.text for reply in prompt.replies]) == (2, ["ANSWER: B, c"])
    assert prompt.passage == "..."
    assert "In 1 of 2 replies" in backend.run("explain", "a", "r", "b").stdout
    assert store.explain("b", "r", "a").probability is None
