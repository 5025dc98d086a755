"""`calibrate`: fitting `p_true` to verdicts, and applying it to facts."""

import random
from pathlib import Path

import pytest

from kgstore.errors import NotEnoughDataError
from tests.support.helpers import (
    build_prompt_record,
    build_question_record,
    read_fact_property,
    read_facts,
)

REPLY_COUNT = 4


def compute_true_probability(agreeing_count):
    return 0.8 * (agreeing_count / REPLY_COUNT) ** 2


def generate_overconfident_replies(subject_count):
    """Return replies and verdicts. The object `oK` is in K of the 4 replies to each question."""
    rng = random.Random(0)
    answers = ["o1, o2, o3, o4", "o2, o3, o4", "o3, o4", "o4"]
    replies, verdicts = [], []
    for index in range(subject_count):
        replies.append(build_question_record(f"s{index}", "r", *answers))
        for count in range(1, REPLY_COUNT + 1):
            is_true = rng.random() < compute_true_probability(count)
            verdicts.append((f"s{index}", "r", f"o{count}", is_true))
    return replies, verdicts


def generate_extractions(passage_count, model="m"):
    """Return replies and verdicts. Of each reply's two facts, one is in the passage.

    That one is true with probability 0.9, and the other with probability 0.1.
    """
    rng = random.Random(0)
    replies, verdicts = [], []
    for index in range(passage_count):
        name = f"{model}{index}"
        stated, invented = (name, "r", f"{name} read"), (name, "r", f"{name} made up")
        record = build_prompt_record("Extract", [stated, invented], [stated, invented], model=model)
        replies.append(record | {"passage": f"{name} read."})
        verdicts += [(*stated, rng.random() < 0.9), (*invented, rng.random() < 0.1)]
    return replies, verdicts


def test_calibrate_applies_to_present_and_future_facts_until_reset(store):
    replies, verdicts = generate_overconfident_replies(150)
    store.replay(replies)
    store.label(verdicts[REPLY_COUNT:])  # the first subject has no verdicts
    store.add([("w", "r", "x", 0.9)])
    raw_facts = read_facts(store)
    [report] = store.calibrate(method="isotonic").curves
    assert report.after.calibration_error < 0.06 < report.before.calibration_error

    store.replay([build_question_record("new", "r", "o4")])
    facts = read_facts(store)
    for count in range(1, REPLY_COUNT + 1):
        fact = facts["s0", "r", f"o{count}"]
        expected = pytest.approx(compute_true_probability(count), abs=0.08)
        assert fact["basis"] == "calibrated"
        assert fact["probability"] == fact["p_true"] == expected
    assert facts["new", "r", "o4"]["p_true"] == facts["s0", "r", "o4"]["p_true"]
    assert facts["w", "r", "x"] == raw_facts["w", "r", "x"]

    store.calibrate(reset=True)
    assert read_facts(store).items() >= raw_facts.items()


def test_calibrate_is_idempotent_and_current_until_evidence_changes(embedded_store):
    replies, verdicts = generate_overconfident_replies(15)
    embedded_store.replay(replies)
    embedded_store.label(verdicts[REPLY_COUNT:])
    assert embedded_store.calibrate(method="isotonic").facts.updated > 0
    assert not embedded_store.status().calibrator.stale
    assert embedded_store.calibrate(method="isotonic").facts.updated == 0
    embedded_store.replay([build_question_record("new", "r", "o4")])
    assert embedded_store.status().calibrator.stale


def test_calibrate_confidence_ignores_certain_facts(embedded_store):
    embedded_store.add([(f"s{index}", "r", "x", 1.0) for index in range(41)])
    embedded_store.add([(f"s{index}", "r", "y") for index in range(40)])
    verdicts = [(f"s{index}", "r", "x", index % 2 == 0) for index in range(40)]
    verdicts += [(f"s{index}", "r", "y", True) for index in range(40)]
    embedded_store.label(verdicts)
    [report] = embedded_store.calibrate().curves
    assert (report.evidence, report.verdicts) == ("confidence", 40)
    p_true = read_fact_property(embedded_store, "p_true")
    assert p_true["s40", "r", "x"] == pytest.approx(0.5, abs=0.02)


def test_calibrate_with_too_few_verdicts_changes_no_fact(embedded_store):
    replies, verdicts = generate_overconfident_replies(10)
    embedded_store.replay(replies)
    embedded_store.label(verdicts[:8])
    with pytest.raises(NotEnoughDataError, match=r"at least 20 verdicts.*3 true and 3 false"):
        embedded_store.calibrate()
    assert set(read_fact_property(embedded_store, "p_true").values()) == {None}


def test_calibrate_selects_context_model_when_all_replies_agree(embedded, embedded_store):
    replies, verdicts = generate_extractions(120)
    embedded_store.replay(replies[1:])
    embedded_store.label(verdicts[2:])
    [report] = embedded.run_json("calibrate", "--plot", "plot.png")["curves"]
    assert (report["method"], report["before"]["auc"]) == ("context", 0.5)
    assert report["after"]["brier"] < 0.5 * report["methods"]["isotonic"]["brier"]
    assert any(
        "passage" in influence["feature"] and influence["effect"] > 0
        for influence in report["influences"][:3]
    )
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")

    # The stored model gives the same distinction on a passage that it has not seen.
    embedded_store.replay(replies[:1])
    p_true = read_fact_property(embedded_store, "p_true")
    assert [p_true[verdict[:3]] for verdict in verdicts[:2]] == pytest.approx([0.9, 0.1], abs=0.08)
    assert embedded_store.refresh().updated == 0


def test_calibrate_learns_nothing_from_shuffled_verdicts(embedded_store):
    replies, verdicts = generate_extractions(300)
    labels = random.Random(1).sample([label for *_, label in verdicts], len(verdicts))
    embedded_store.replay(replies)
    embedded_store.label(
        [(*triple, label) for (*triple, _), label in zip(verdicts, labels, strict=True)]
    )
    [report] = embedded_store.calibrate().curves
    aucs = [quality.auc for quality in report.methods.values()]
    assert aucs == pytest.approx([0.5] * 4, abs=0.07)


def test_calibrate_covers_unlabeled_llm_or_source_only_with_extend(embedded_store):
    replies, verdicts = generate_extractions(40)
    embedded_store.replay(replies)
    embedded_store.add([(f"s{index}", "r", "o", 0.5) for index in range(30)], source="labeled")
    embedded_store.label([*verdicts, *((f"s{index}", "r", "o", index % 2) for index in range(30))])
    embedded_store.calibrate()
    earlier_p_true = read_fact_property(embedded_store, "p_true")

    other_replies, _ = generate_extractions(1, model="other")
    other_replies.append(replies[0] | {"model": "other", "samples": ["[]"]})
    assert embedded_store.replay(other_replies).uncovered == ["other"]
    assert embedded_store.add([("w", "r", "o", 0.5)], source="new").uncovered == ["new"]
    assert read_fact_property(embedded_store, "p_true").items() >= earlier_p_true.items()
    bases = read_fact_property(embedded_store, "basis")
    assert bases["other0", "r", "other0 read"] == bases["w", "r", "o"] == "raw"

    assert embedded_store.calibrate().uncovered == ["new", "other"]
    assert embedded_store.calibrate(extend=True).uncovered == []
    assert set(read_fact_property(embedded_store, "basis").values()) == {"verdict", "calibrated"}


def test_calibrate_p_true_follows_later_types_and_schema(embedded_store):
    def read_untrained_p_true():
        return read_fact_property(embedded_store, "p_true")["s0", "r", "river0"]

    facts, types, verdicts = [], {}, []
    for index in range(40):
        for type_ in ("town", "river"):
            triple = (f"s{index}", "r", f"{type_}{index}")
            facts.append((*triple, 0.5))
            if index > 0:
                types[f"{type_}{index}"] = type_
                verdicts.append((*triple, type_ == "town"))
    embedded_store.add(facts)
    embedded_store.add(types=types)
    embedded_store.schema({"relations": {"r": {"object": "Town"}}})
    embedded_store.label(verdicts)
    embedded_store.calibrate()
    assert read_untrained_p_true() > 0.6

    embedded_store.add(types={"river0": "river"})
    assert read_untrained_p_true() < 0.4
    assert embedded_store.refresh().updated == 0

    embedded_store.forget("schema")
    assert read_untrained_p_true() > 0.6
    assert embedded_store.refresh().updated == 0


def test_calibrate_closed_world_labels_from_inverse_certain_facts(embedded_store):
    embedded_store.schema({"relations": {"capital": {"inverse": "capital of"}}})
    embedded_store.add([(f"town{index}", "capital of", f"s{index}") for index in range(40)])
    # Every fourth fact names the wrong town.
    facts = [
        (f"s{index}", "capital", f"town{index if index % 4 else index + 1}") for index in range(50)
    ]
    embedded_store.add(facts, confidence=0.9)
    [report] = embedded_store.calibrate(closed_world=True, method="platt").curves
    assert (report.verdicts, report.true) == (40, 30)
    p_true = read_fact_property(embedded_store, "p_true")
    assert p_true["s45", "capital", "town45"] == pytest.approx(0.75)
