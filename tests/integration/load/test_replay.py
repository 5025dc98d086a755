"""`replay` stores recorded replies, and derives probabilities from their frequencies."""

import pytest

from kgstore import GraphDistribution
from kgstore.errors import InputError, UnknownNameError
from tests.support.chat_server import build_completion
from tests.support.helpers import (
    build_prompt_record,
    build_question_record,
    read_entities,
    read_fact_property,
    read_facts,
    write_file,
    write_jsonl,
)


def test_replay_counts_empty_replies_but_not_unusable_ones(store):
    question = {"subject": "a", "relation": "r", "model": "m"}
    path = write_jsonl(
        "replies.jsonl",
        [
            build_question_record("a", "r", "b", "b", "b, c", "None"),
            question | {"reply": "ANSWER: c", "finish_reason": "length"},
            question | {"samples": ["Hmm \ud83d", None]},
        ],
    )
    report = store.replay(path)
    assert report.outcomes == {"graph": 3, "empty": 1, "cut_off": 1, "refused": 0, "unreadable": 2}
    assert report.unusable[1].place == "replies.jsonl, line 3, sample 1"
    assert read_fact_property(store, "marginal") == {("a", "r", "b"): 3 / 4, ("a", "r", "c"): 1 / 4}
    assert read_fact_property(store, "probability") == {
        ("a", "r", "b"): 3 / 5,
        ("a", "r", "c"): 1 / 5,
    }
    stored = "MATCH (x:KgSample {outcome: 'cut_off'}) RETURN x.reply AS reply, x.llm AS llm"
    assert store.cypher(stored) == [{"reply": "ANSWER: c", "llm": "m"}]


def test_replay_pools_question_wordings_and_takes_prompt_maximum(store):
    triple = ["a", "born in", "b"]
    store.replay([build_question_record("a", "born in", "b") | {"prompt": "Where?"}], source="one")
    store.replay(
        [build_question_record("A", "bornIn", "None", "None", "None", model="n")], source="two"
    )
    assert list(read_fact_property(store, "marginal").values()) == [1 / 4]
    store.replay(
        [
            build_prompt_record("Tell me", [triple], []),
            build_prompt_record("More", [triple], [], []),
        ]
    )
    assert list(read_fact_property(store, "marginal").values()) == [1 / 2]


def test_replay_merges_surface_forms_under_most_frequent(store):
    spellings = ["Red Kite"] * 4 + ["red kite"] * 3 + ["Red  Kite"] * 3
    store.replay([build_prompt_record("p", *([[name, "eats", "C++"]] for name in spellings))])
    assert read_fact_property(store, "marginal") == {("Red Kite", "eats", "C++"): 1}
    store.replay(
        [build_prompt_record("q", [["red kite", "eats", "C#"]], [["red kite", "Eats", "c#"]])]
    )
    assert set(read_entities(store)) == {"red kite", "C++", "C#"}


def test_replay_resolves_only_unambiguous_declared_names(store):
    store.replay([build_question_record("vienna", "near", "springfield, cat, CAT")])
    titles = {"Q1": "Vienna", "Q2": "Springfield", "Q3": "Springfield", "cat": "x", "CAT": "y"}
    store.add(titles=titles, source="titles")
    assert set(read_facts(store)) == {
        ("Q1", "near", name) for name in ("springfield", "cat", "CAT")
    }
    store.forget("titles")
    assert set(read_facts(store)) == {("vienna", "near", name) for name in ("springfield", "CAT")}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"prompt": "p", "reply": ', "JSON"),
        ("[1]", "one JSON object"),
        ('{"reply": "x"}', "needs a `prompt`"),
        ('{"subject": "a", "reply": "x"}', "relation is missing"),
        ('{"prompt": "p"}', "needs a `reply`"),
        ('{"prompt": "p", "samples": [3]}', "must be text"),
    ],
)
def test_replay_rejects_invalid_record_by_line(embedded, line, cause):
    path = write_file("replies.jsonl", f'{{"prompt": "p", "reply": "[]"}}\n\n{line}\n')
    message = embedded.run_failing("replay", path)
    assert "replies.jsonl, line 3:" in message
    assert cause in message
    assert not embedded.path.exists()


def test_complete_with_prompt_matches_its_distribution(store):
    ab, ac, asd, xb = ("a", "r", "b"), ("a", "r", "c"), ("a", "s", "d"), ("x", "r", "b")
    store.replay(
        [
            build_prompt_record("p", [ab, ac], [ab, asd, xb], [ab, ac], []),
            build_prompt_record("other", [asd]),
        ]
    )
    store.label([(*ab, False)])
    expected = GraphDistribution([{ab, ac}, {ab, asd, xb}, set()], [0.5, 0.25, 0.25])

    assert [(f.object, f.share) for f in store.complete("a", "r", prompt="p")] == expected.query(
        "a", "r"
    )
    assert [
        ((f.relation, f.object), f.share) for f in store.complete("A", prompt="P")
    ] == expected.query("a")
    reverse = store.complete("b", "r", prompt="p", reverse=True)
    assert [(f.subject, f.probability, f.share) for f in reverse] == [
        ("a", 0.75, 0.75),
        ("x", 0.25, 0.25),
    ]
    distribution = store.distribution("p")
    assert (distribution.graphs[0].triples, distribution.graphs[0].probability) == ([ab, ac], 0.5)
    assert distribution.entropy == pytest.approx(expected.entropy(frozenset))
    marginals = {(f.subject, f.relation, f.object): f.probability for f in distribution.marginals}
    assert marginals == expected.edge_marginals()


def test_distribution_finds_prompt_by_question_text_or_id(store):
    store.replay([build_question_record("Malta", "borders", "None", "None")])
    store.replay(
        [build_prompt_record("Extract", [["a", "r", n]]) | {"passage": n} for n in ("one", "two")]
    )
    assert store.distribution("malta", "Borders") == store.distribution("Malta borders")
    assert store.distribution("Malta borders").graphs[0].triples == []
    with pytest.raises(UnknownNameError, match="did you mean 'Extract'"):
        store.distribution("Extrat")
    with pytest.raises(UnknownNameError, match="2 prompts match"):
        store.distribution("Extract")
    [row] = store.cypher("MATCH (p:KgPrompt {passage: 'two'}) RETURN p.id AS id")
    assert store.distribution(row["id"]).marginals[0].object == "two"


def test_replay_maps_field_names_and_joins_prompts(embedded, embedded_store):
    replies = write_jsonl("r.jsonl", [{"Key": n, "response": f"r(a{n}, b)"} for n in (1, 2, 2)])
    prompts = write_jsonl(
        "p.jsonl", [{"key": str(n), "prompt": "Extract", "sentence": f"s{n}"} for n in (1, 2)]
    )
    command = ["replay", replies, "--model", "m", "--field", "reply=response", "--field", "id=key"]
    assert "line 1: a record needs a `prompt`" in embedded.run_failing(*command)
    command += ["--prompts", prompts, "--field"]
    assert "no record has the field 'text'" in embedded.run_failing(*command, "passage=text")
    assert embedded.run_json(*command, "passage=sentence")["prompts"] == 2
    [evidence] = embedded_store.explain("a2", "r", "b").prompts
    assert (evidence.passage, [reply.llm for reply in evidence.replies]) == ("s2", ["m", "m"])
    write_jsonl(prompts, [{"key": 1, "prompt": "Extract", "sentence": "s1"}])
    assert "r.jsonl, line 2: no record of p.jsonl has the id '2'" in embedded.run_failing(
        *command, "passage=sentence"
    )


def test_replay_strips_full_stop_after_answer(embedded_store):
    replies = ["ANSWER: Rome", "ANSWER: Rome.", "ANSWER: **Rome**.", "ANSWER:\n- Rome."]
    replies += ['{"answers": ["Rome."]}', "ANSWER: Rome. It is on the Tiber.", 'ANSWER: "Rome."']
    embedded_store.replay([{"subject": "Italy", "relation": "capital", "samples": replies}])
    assert read_fact_property(embedded_store, "marginal") == {("Italy", "capital", "Rome"): 1}


def test_sample_keeps_default_example_only_if_passage_states_it(embedded_store, chat):
    chat.respond = lambda request: build_completion(
        request["messages"][0]["content"].splitlines()[-1]
    )
    documents = {"blank": "This page is blank.", "life": "Ada Byron was born in London."}
    report = embedded_store.sample(documents, model="m", base_url=chat.url, n=1)
    assert read_fact_property(embedded_store, "sources") == {
        ("Ada Byron", "born in", "London"): ["life"]
    }
    assert [item.location for item in report.dropped_items] == ["blank", "blank", "life"]


def test_replay_and_sample_print_dropped_items_and_undeclared_relations(
    embedded, embedded_store, chat
):
    embedded_store.schema({"relations": {"eats": {"aliases": ["feeds on"], "inverse": "eaten by"}}})
    reply = "(a, Feeds_On, b)\n(b, eaten by, c)\n(a, admires, b)\n(a, eats)"
    chat.respond = build_completion(reply)
    replay = ["replay", write_jsonl("replies.jsonl", [{"prompt": "p", "reply": reply}])]
    for command in (replay, ["sample", "--prompt", "q", "--model", "m", "--base-url", chat.url]):
        output = embedded.run(*command).stdout
        assert "not in the schema (1):\n  admires" in output
        assert "malformed: (a, eats)" in output


@pytest.mark.parametrize("field", ["settings", "subject", "reply"])
def test_replay_rejects_deeply_nested_record_by_line(embedded_store, field):
    depth = 1_000_000
    path = write_file("deep.jsonl", f'{{"prompt": "p", "{field}": {"[" * depth}{"]" * depth}}}')
    with pytest.raises(InputError, match=r"deep.jsonl, line 1: .{,300}$"):
        embedded_store.replay(path)


def test_replay_normalizes_numbers_and_dates(embedded_store):
    replies = ["ANSWER: 19,810, December 10, 1815", "ANSWER: 2,194", "ANSWER: 2.50"]
    embedded_store.replay([{"subject": "a", "relation": "r", "samples": replies}])
    objects = {object_ for _, _, object_ in read_facts(embedded_store)}
    assert objects == {"19810", "1815-12-10", "2194", "2.5"}
