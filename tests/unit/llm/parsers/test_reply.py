"""`parse_reply` extracts the facts of a reply, and reports the items that are not facts."""

import json
from collections import Counter
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore.evidence.source_records import USABLE_OUTCOMES, Prompt
from kgstore.llm.parsers.reply import parse_reply

FACT = ("heron", "eats", "eel")


class ParseReport(NamedTuple):
    outcomes: Counter
    dropped_items: list


def parse_replies(*replies, prompt="List facts.", passage=None, subject=None, relation=None):
    """Parse replies to one prompt, and return their report and the union of their triples."""
    full_prompt = Prompt(None if subject else prompt, passage, subject, relation)
    report, facts = ParseReport(Counter(), []), set()
    for reply in replies:
        sample, skipped_items = parse_reply(full_prompt, "m", None, reply, None)
        report.outcomes[sample.outcome] += 1
        report.dropped_items.extend(skipped_items)
        facts.update(sample.triples)
    return report, facts


def format_json_objects(triples, **options):
    keys = ("subject", "relation", "object")
    items = [dict(zip(keys, triple, strict=True)) for triple in triples]
    return json.dumps({"triples": items}, **options)


def format_lines(template):
    return lambda triples: "\n".join(template.format(*triple) for triple in triples)


NOTATIONS = {
    "objects": format_json_objects,
    "fenced": lambda triples: f"```json\n{format_json_objects(triples, indent=2)}\n```",
    "arrays": json.dumps,
    "python": repr,
    "calls": lambda triples: "\n".join(f"{r.replace(' ', '_')}({s}, {o})" for s, r, o in triples),
    "tuples": format_lines("- ({}, {}, {})"),
    "keywords": format_lines('Triple(subject="{}", relation="{}", object="{}")'),
    "lines": format_lines("{} | {} | {}"),
    "table": lambda triples: (
        "| Object | Subject | Relation |\n|---|---|---|\n"
        + format_lines("| {2} | {0} | {1} |")(triples)
    ),
}


def test_parse_reply_unknown_json_shape_is_unreadable():
    values = [
        {"relationships": [{"left": "heron", "verb": "eats", "right": "eel"}]},
        {"triples": [{"subject": "pike", "object": "carp"}, {"subject": "a", "object": "b"}]},
        {"entities": ["heron", "eel", "shrimp", "reed"]},
        {"summary": "Birds (heron, stork, crane) eat fish.", "note": "a | b | c"},
        {"triples": ["Ann likes Bo", "Bo likes Cy", "Cy likes Di"]},
        {"triples": [], "relations": [{"a": "b"}]},
        {"heron": {"eats": ["eel", "frog", "vole"]}},
        ["heron", "eats", "eel", "eel", "eats", "shrimp"],
        ["heron", "eel", "shrimp", "reed"],
        ["Paris", "Rome", "Oslo"],
        [1, 2, 3],
        [[1, 2, 3], [4, 5, 6]],
        [True, False, None],
        [1, "a", "b", "c", "d"],
    ]
    texts = [json.dumps(value, indent=indent) for value in values for indent in (None, 2)]
    replies = [*texts, *(f"Here it is:\n```json\n{text}\n```" for text in texts)]
    report, facts = parse_replies(*replies)
    assert (facts, report.outcomes["unreadable"]) == (set(), len(replies))


JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text("ab (),|[]\"'", max_size=12),
    lambda children: (
        st.lists(children, max_size=4) | st.dictionaries(st.sampled_from("xyz"), children)
    ),
    max_leaves=12,
)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(JSON_VALUES, min_size=5, max_size=20), st.sampled_from([None, 2]))
def test_parse_reply_unknown_json_key_gives_no_facts(values, indent):
    report, _ = parse_replies(*(json.dumps({"unknown": value}, indent=indent) for value in values))
    assert report.outcomes["unreadable"] == len(values)


def test_parse_reply_reads_triples_in_json_strings():
    _, facts = parse_replies(json.dumps(["(a, r, b)", "(c, r, d)", "r(e, f)"]))
    assert facts == {("a", "r", "b"), ("c", "r", "d"), ("e", "r", "f")}


@pytest.mark.parametrize("notation", NOTATIONS)
def test_parse_reply_reports_placeholders(notation):
    objects = ["N/A", "null", "None.", "?", "not mentioned in the text", "<object>", "[name]"]
    placeholders = [
        *(("heron", "lives in", object_) for object_ in objects),
        *((subject, "eats", "frog") for subject in ("Unknown", "...", "entity1")),
        *(("heron", relation, "reed") for relation in ("no relationship", "NO_RELATION", "none")),
        ("Subject", "Predicate", "Object"),
    ]
    names = [("Namibia", "code", "NA"), ("Joy Division", "made", "Unknown Pleasures"), FACT]
    report, facts = parse_replies(NOTATIONS[notation]([*placeholders, *names]))
    assert facts == set(names)
    assert len(report.dropped_items) == len(placeholders)


@pytest.mark.parametrize("notation", NOTATIONS)
def test_parse_reply_preserves_punctuated_names(notation):
    names = ["Apple Inc.", "St. Louis", "Washington, D.C.", "<think>", "</think>", "Up (film)"]
    triples = [("list", "has", name) for name in names]
    _, facts = parse_replies(f"<think>r(a, draft)</think>\n{NOTATIONS[notation](triples)}")
    assert facts == set(triples)


def test_parse_reply_drops_placeholder_answers():
    answers = ["Unknown", "N/A", "I don't know.", "None - he is alive", "No relationship", "null"]
    replies = [f"ANSWER: {answer}" for answer in answers]
    replies += [json.dumps({"answers": [answer]}) for answer in ("unknown", "Not specified")]
    report, facts = parse_replies(*replies, "ANSWER: <answer>", subject="a", relation="r")
    assert (facts, report.outcomes["empty"], report.outcomes["unreadable"]) == (set(), 8, 1)


def test_parse_reply_keeps_placeholder_used_as_name_in_passage():
    passage = "The band None released Damp Chill. The function get returns null. Label: Unknown"
    names = [("None", "released", "Damp Chill"), ("get", "returns", "null")]
    reply = json.dumps([*names, ("Damp Chill", "label", "Unknown")])
    assert parse_replies(reply, prompt="Extract.", passage=passage)[1] == set(names)


def test_parse_reply_drops_placeholder_from_instruction():
    prompt = 'Write "Unknown" for a missing value.\nText: Ann was born.'
    report, facts = parse_replies("(Ann, born in, Unknown)", prompt=prompt)
    assert (facts, report.outcomes["empty"]) == (set(), 1)


def test_parse_reply_keeps_full_stop_of_abbreviation():
    names = ["Apple Inc.", "Washington, D.C.", "Sammy Davis, Jr.", "U.S.", "Warner Bros."]
    stripped_names = ["St. Louis", "Vitamin C", "Node.js", "USA", "</think>"]
    replies = [f"ANSWER: {name}" for name in names] + [f"ANSWER: {n}." for n in stripped_names]
    _, facts = parse_replies(*replies, subject="a", relation="r")
    assert {object_ for _, _, object_ in facts} == {*names, *stripped_names}


def test_parse_reply_keeps_mid_sentence_full_stop():
    _, facts = parse_replies("(Fun., from, Ohio.)", prompt="Extract.", passage="Fun. is from Ohio.")
    assert facts == {("Fun.", "from", "Ohio")}


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ({"subject": "eel", "verb": "eats", "object": "shrimp"}, "malformed"),
        (["eel", "eats"], "malformed"),
        ({"subject": "eel", "relation": "eats", "object": None}, "no_value"),
        ({"subject": "eel", "relation": "eats", "object": "heron", "negated": True}, "negated"),
    ],
)
def test_parse_reply_reports_dropped_json_item(item, reason):
    report, facts = parse_replies(json.dumps([FACT, item]))
    [dropped] = report.dropped_items
    assert (facts, dropped.reason, json.loads(dropped.text)) == ({FACT}, reason, item)


def test_parse_reply_drops_negated_tuple():
    report, facts = parse_replies("(heron, eats, eel, true)\n(eel, eats, heron, false)")
    assert (facts, [item.reason for item in report.dropped_items]) == ({FACT}, ["negated"])


def test_parse_reply_ignores_entity_table():
    entities = "| Name | Type | Size |\n|--|--|--|\n| heron | bird | large |"
    report, facts = parse_replies(
        f"{entities}\n\n| Who | Verb | What |\n|--|--|--|\n| heron | eats | eel |"
    )
    assert (facts, len(report.dropped_items)) == ({FACT}, 1)


@pytest.mark.parametrize("notation", ["objects", "calls", "tuples", "lines"])
@pytest.mark.parametrize("has_passage", [True, False])
def test_parse_reply_drops_example_echo(notation, has_passage):
    example = ("Marie Curie", "born in", "Warsaw")
    instruction = f"Extract triples. Example:\n{NOTATIONS[notation]([example])}\n\nText:"
    fields = {"prompt": f"{instruction} A heron eats an eel."}
    if has_passage:
        fields = {"prompt": instruction, "passage": "A heron eats an eel in Warsaw."}
    report, facts = parse_replies(json.dumps([example, FACT]), **fields)
    assert (facts, [item.reason for item in report.dropped_items]) == ({FACT}, ["example"])


def test_parse_reply_keeps_triple_that_prompt_asks_about():
    prompt = "Which of these are true?\n(heron, eats, eel)\n(eel, eats, heron)"
    assert parse_replies("(heron, eats, eel)", prompt=prompt)[1] == {FACT}


@pytest.mark.parametrize("opening", ["[", '{"triples":', "(r(a,"])
def test_parse_reply_deep_nesting_is_unreadable(opening):
    closing = {"[": "]", '{"triples":': "}", "(r(a,": "))"}[opening]
    report, _ = parse_replies(f"{opening * 100_000}[]{closing * 100_000}")
    assert report.outcomes["unreadable"] == 1


@pytest.mark.parametrize(
    "line",
    [
        "(Ann, no apparent relationship, Bo)",
        "(Ann, does not have a relationship with, Bo)",
        "(Ann, born on, YYYY-MM-DD)",
        "(Ann, born on, date unknown)",
        "(Ann, born on, No date given)",
        "(Ann, born in, N/A - not in text)",
        "(s, p, o)",
        "(Head, likes, Tail)",
        "(Note: dates, places, and numbers were omitted)",
        "(No other relationships, entities, or facts found)",
        '("entity"<|>ANN<|>PERSON<|>A person, tall, young)',
    ],
)
def test_parse_reply_drops_placeholder_or_remark_beside_fact(line):
    report, facts = parse_replies(f"(heron, eats, eel)\n{line}")
    assert (facts, len(report.dropped_items)) == ({FACT}, 1)


def test_parse_reply_keeps_entities_named_like_fields():
    assert parse_replies("(String, extends, Object)")[1] == {("String", "extends", "Object")}


def test_parse_reply_reads_python_literal_with_none():
    report, facts = parse_replies(repr([["pike", "eats", None], list(FACT)]))
    assert (facts, len(report.dropped_items)) == ({FACT}, 1)


@pytest.mark.parametrize(
    "answer",
    ["None, he never married", "There is no spouse.", "I do not have enough information."],
)
def test_parse_reply_non_answer_sentence_is_empty(answer):
    report, facts = parse_replies(f"ANSWER: {answer}", subject="Bo", relation="spouse")
    assert (report.outcomes["empty"], facts) == (1, set())


@pytest.mark.parametrize(
    ("example", "echo"),
    [
        ('{"head": "Bob", "tail": "Acme", "relation": "works at"}', "(Bob, works at, Acme)"),
        ("Bob -> works at -> Acme", "(Bob, works at, Acme)"),
        ("(Bob, works at, Acme Corp)", "(Bob, worksAt, Acme Corp.)"),
    ],
)
def test_parse_reply_drops_echo_in_another_notation(example, echo):
    fields = {"prompt": f"Example: {example}", "passage": "A heron eats an eel."}
    assert parse_replies(f"{echo}\n(heron, eats, eel)", **fields)[1] == {FACT}


def test_parse_reply_drops_echo_of_relation_signature():
    prompt = "Use the format set_in(film,city), shot_in(film,city).\nText: A heron eats an eel."
    assert parse_replies("shot_in(film,city)\neats(heron,eel)", prompt=prompt)[1] == {FACT}


@pytest.mark.parametrize(
    ("relation", "answer", "expected_objects"),
    [
        ("hasSpouse", "No spouse", []),
        ("borders", "no land borders.", []),
        ("member of", "No Doubt", ["No Doubt"]),
        ("cried", "No Cry", ["No Cry"]),
    ],
)
def test_parse_reply_drops_answer_that_denies_relation(relation, answer, expected_objects):
    _, facts = parse_replies(f"ANSWER: {answer}", subject="a", relation=relation)
    assert [object_ for _, _, object_ in facts] == expected_objects


BARE_ANSWERS = {
    "Some thought.\nANSWER: a, b": {"a", "b"},
    "ANSWER: ANSWER: a,b,": {"a", "b"},
    "**Answer:** **a**, *b*, and c": {"a", "b", "c"},
    "ANSWER: a\nOn second thoughts...\nANSWER: b": {"b"},
    "ANSWER: 5\n\nQUESTION: And another?\nANSWER: 6": {"5"},
    "ANSWER: 19,810, 1,2": {"19,810", "1", "2"},
    'ANSWER: "Washington, D.C.", Tokyo (JASDAQ, TSE)': {"Washington, D.C.", "Tokyo (JASDAQ, TSE)"},
    "ANSWER:\n- a, b\n- c": {"a, b", "c"},
    "<think>ANSWER: draft</think>ANSWER: [bold]x, NA, null": {"[bold]x", "NA"},
    "ANSWER: Italy (confidence: 0.9), December 10, 1815, Paris.": {
        "Italy",
        "December 10, 1815",
        "Paris",
    },
    "ANSWER: ['a', 'b, c', Apple Inc.]": {"a", "b, c", "Apple Inc."},
    "ANSWER:\na\nb\n\nThat is all.": {"a", "b"},
    "[THINK]ANSWER: draft[/THINK]ANSWER: [a]": {"a"},
    '{"answers": ["None"]}': "empty",
    "ANSWER: a, None": {"a"},
    'ANSWER: ["a", 1e3]': {"a", "1e3"},
    "**ANSWER: a, b**": {"a", "b"},
    "ANSWER: a, C**": {"a", "C**"},
    "ANSWER: [a, b]": {"a", "b"},
    "ANSWER: 1. FC Köln, b": {"1. FC Köln", "b"},
    '["A", "R", "b"]': {"b"},
    "**ANSWER: None**": "empty",
    "ANSWER: None": "empty",
    "ANSWER: none.": "empty",
    "It might be a, or b": "unreadable",
    "Thinking. ANSWER:": "unreadable",
    "": "unreadable",
    f"ANSWER: {'x' * 5000}": "unreadable",
    "<think>ANSWER: draft": "cut_off",
}


JSON_REPLIES = {
    '[["a", "r", "b"], ["a", "r", "b"]]': {"b"},
    'Here [1]:\n```json\n{"triples": [{"Head": "a", "predicate": "r", "tail": 2.50}]}\n```': {
        "2.50"
    },
    '{"subject": "a", "relation": "r", "object": ["b", "c"], "confidence": 0.1}': {"b", "c"},
    "[]": "empty",
    '[["a", "r", "N/A"], ["a", "r", "Unknown"], ["a", "r", "NA"]]': {"NA"},
    '[["a", "r", "not specified"]]': "empty",
    '{"triples": []}': "empty",
    '[{"subject": "a", "relation": "r", "object": "b"}, {"subject": "a", "rel': "cut_off",
    '{"error": "overloaded"}': "unreadable",
    "ANSWER: b": "unreadable",
    '[["a", "r", "b"], ["a" "r" "c"]]': "unreadable",
    '{"Triplets": [{"head_entity": "a", "relation_type": "r", "tail_entity": "b,]",},]}': {"b,]"},
    '{"nodes": [{"id": 1, "name": "b"}], "edges": [{"from": "a", "label": "r", "to": 1}]}': {"b"},
    '[{"source": {"id": "a", "type": "T"}, "type": "r", "target": {"id": "b"}}]': {"b"},
    '<think>r(a, draft) or [["a", "r", "draft"]]</think>\nr(a, b)': {"b"},
    "Sure (as asked, in short, here):\n* born\\_in(a, b (2001))\n2. **r**(a,c, d), r(a,)": {
        *("b (2001)", "c, d")
    },
    "area(a, 2,194)\nr('a, z', \"O'Dell :)\")": {"2,194", "O'Dell :)"},
    "r(a, b)\n\nTest Sentence: An invented one.\nTest Output: r(x, y)": {"b"},
    "(r(a, b), r(a, c), r(a, d))\nIt - r(a, e)": {*"bcde"},
    "r(a, b)\nr(a, unfinish": "cut_off",
    "- (a, r, b)\n- (a, r, c, 0.1)\n(subject, relation, object)": {"b", "c"},
    "[('a', 'r', 'b, c'),\n ('a', 'r', \"d\")]": {"b, c", "d"},
    "[['a', 'r', 'b'], ['a', 'r', 'c']]": {"b", "c"},
    """Here's one: [{'head': "O'Dell", 'type': 'r', 'tail': 'b "c"'}]""": {'b "c"'},
    "| Subject | Relation | Object |\n|---|---|---|\n| a | r | b |": {"b"},
    "relation(subject, object)\nr(a, b, 0.9)\nr(a, c, confidence=1)\n(a, r, d, e)": {
        "b",
        "c",
        "d, e",
    },
    'Entities: ["a", "x", "y"]\n[["a", "r", "b"], ["...", "...", "..."]]': {"b"},
    '{"nodes": [{"id": 1, "label": "b"}], "edges": [{"from": "a", "type": "r", "to": 1}]}': {"b"},
    "<|channel|>analysis r(a, draft)<|channel|>final<|message|>r(a, b)": {"b"},
    "['" + "\\'" * 40_000: "cut_off",
    "Paris (large, old, French) is a city.": "unreadable",
    "No triples can be extracted from it.": "empty",
    "I'm sorry, but I can't help with that.": "refused",
    "r(" * 40_000: "cut_off",
    "[" * 100_000: "unreadable",
}


def parse_objects(reply, **fields):
    """Return the objects of the reply's triples, or its outcome if it has none."""
    report, facts = parse_replies(reply, **fields)
    [outcome] = report.outcomes
    return {object_ for _, _, object_ in facts} or outcome


@pytest.mark.parametrize("reply", BARE_ANSWERS, ids=lambda reply: reply[:40])
def test_parse_reply_reads_answers_to_question(reply):
    assert parse_objects(reply, subject="a", relation="r") == BARE_ANSWERS[reply]


@pytest.mark.parametrize("reply", JSON_REPLIES, ids=lambda reply: reply[:40])
def test_parse_reply_reads_triples_for_prompt(reply):
    assert parse_objects(reply, prompt="p") == JSON_REPLIES[reply]


# The prefixes keep generated names from being placeholders or field names.
ENTITIES = st.text("abcé河 09-", max_size=10).map(lambda text: " ".join(f"Q{text}z".split()))
RELATIONS = st.text("abcdef", max_size=8).map("has{}".format)


@pytest.mark.parametrize("notation", NOTATIONS)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.tuples(ENTITIES, RELATIONS, ENTITIES), min_size=1, max_size=5))
def test_parse_reply_round_trips_triples(notation, triples):
    report, facts = parse_replies(NOTATIONS[notation](triples))
    assert (facts, report.dropped_items) == (set(triples), [])


SYNTAX_TOKENS = [*"[](){}|,:\"'`*-. \n\\a1", "ANSWER:", "<think>", "</think>", '"triples"', "null"]


@pytest.mark.parametrize("question", [(None, None), ("a", "r")])
@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text() | st.lists(st.sampled_from(SYNTAX_TOKENS), max_size=40).map("".join))
def test_parse_reply_classifies_arbitrary_text(question, text):
    sample, _ = parse_reply(Prompt("p", None, *question), "m", None, text, None)
    assert sample.outcome in {*USABLE_OUTCOMES, "cut_off", "refused", "unreadable"}
    assert bool(sample.triples) == (sample.outcome == "graph")
