"""`label`: verdicts on single triples, and complete answers."""

from tests.support.helpers import build_question_record, read_fact_property, write_file, write_jsonl


def test_label_before_fact_exists_applies_once_it_is_added(store):
    report = store.label(write_file("v.csv", "Subject,Relation,Object,Verdict\na,r,b,No\na,r,c,\n"))
    assert (report.waiting, store.status().entities) == (1, 0)
    store.add([("a", "r", "b"), ("a", "r", "c")])
    store.replay([build_question_record("a", "r", "b")])
    assert read_fact_property(store, "probability") == {("a", "r", "b"): 0, ("a", "r", "c"): 1}
    assert [(row.object, row.share) for row in store.complete("a")] == [("c", 1)]
    assert list(store.to_networkx().edges) == [("a", "c", "r")]


def test_label_complete_answer_applies_only_to_its_question(store):
    store.replay(
        [
            build_question_record("a", "r", "nyse, LSE"),
            build_question_record("b", "r", "nyse, Big Board"),
        ]
    )
    answers = [{"subject": "A", "relation": "r", "objects": [["Big Board", "NYSE"], ["Nasdaq"]]}]
    report = store.label(write_jsonl("gold.jsonl", answers))
    assert (report.true, report.false) == (1, 1)
    assert read_fact_property(store, "verdict") == {
        ("a", "r", "nyse"): True,
        ("a", "r", "LSE"): False,
        ("b", "r", "nyse"): None,
        ("b", "r", "Big Board"): None,
    }


def test_label_complete_answer_accepts_numbers_within_tolerance(embedded_store):
    embedded_store.replay(
        [build_question_record("a", "area", "1,040", "1051", "950.0", "about 1000")]
    )
    embedded_store.label([{"subject": "a", "relation": "area", "objects": [["1000"]]}])
    assert set(read_fact_property(embedded_store, "verdict").values()) == {False}
    embedded_store.schema({"relations": {"area": {"tolerance": "5%"}}})
    verdicts = read_fact_property(embedded_store, "verdict")
    assert {object_ for (_, _, object_), is_true in verdicts.items() if is_true} == {"1040", "950"}


def test_label_conflicting_verdicts_are_reported_and_ignored(embedded_store):
    embedded_store.add([("a", "r", "b", 0.4)])
    embedded_store.label([("a", "r", "b", True)])
    report = embedded_store.label([("a", "r", "b", False)])
    assert [fact.object for fact in report.conflicts] == ["b"]
    assert read_fact_property(embedded_store, "probability") == {("a", "r", "b"): 0.4}


def test_label_matches_identifiers_case_sensitively(embedded_store):
    embedded_store.add([("CAT", "r", "b")])
    assert embedded_store.label([("cat", "r", "b", False)]).waiting == 1
    assert read_fact_property(embedded_store, "verdict") == {("CAT", "r", "b"): None}


def test_label_rejects_invalid_verdict_with_line_number(embedded):
    message = embedded.run_failing("label", write_file("v.tsv", "a\tr\tb\ttrue\na\tr\tc\tmaybe\n"))
    assert "v.tsv, line 2: the verdict must be true or false, not 'maybe'" in message
