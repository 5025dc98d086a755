"""`review`, and `export` with a precision guarantee."""

import csv
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from kgstore.cli import main
from kgstore.errors import InputError, NotEnoughDataError
from tests.support.helpers import (
    build_prompt_record,
    generate_families,
    read_fact_property,
    read_facts,
    write_file,
)


def generate_weighted_facts(count, seed=0):
    """Return facts with calibrated weights, mostly near 0 or 1, and the truth of every fact."""
    rng = random.Random(seed)
    weights = {(f"s{n}", "r", "o"): round(rng.betavariate(0.4, 0.2), 3) for n in range(count)}
    return [(*fact, weight) for fact, weight in weights.items()], {
        fact: rng.random() < weight for fact, weight in weights.items()
    }


def run_review(backend, keys, *options):
    return CliRunner().invoke(
        main,
        [*backend.flags, "review", "--seed", "0", *options],
        input=keys,
        catch_exceptions=False,
    )


def read_verdicts(store):
    return {
        triple: verdict
        for triple, verdict in read_fact_property(store, "verdict").items()
        if verdict is not None
    }


def read_sheet(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_review_cli_skips_undoes_and_resumes(backend, store):
    store.replay(
        [
            build_prompt_record("p", [[f"s{n}", "r", "o"]]) | {"passage": f"About \x1b[2J s{n}."}
            for n in range(5)
        ]
    )
    result = run_review(backend, "uY?nusnq")
    asked = [(line.split()[0], "r", "o") for line in result.stderr.splitlines() if "[r]" in line]
    assert (asked[0], asked[2]) == (asked[1], asked[4])
    assert f"About \\x1b[2J {asked[0][0]}." in result.stderr
    assert read_verdicts(store) == {asked[0]: True, asked[5]: False}
    assert "3 true and 0 false, in the source 'review 2'" in run_review(backend, "yyy").stdout
    assert "no uncertain facts without a verdict" in run_review(backend, "").stderr
    store.label([(*asked[0], False)])
    assert read_verdicts(store)[asked[0]] is True


def test_review_undo_of_only_verdict_deletes_source(embedded_store):
    embedded_store.add(generate_weighted_facts(5)[0])
    answers = iter([True, "undo", "quit"])
    assert embedded_store.review(lambda fact: next(answers)).source is None
    assert (len(embedded_store.sources()), read_verdicts(embedded_store)) == (1, {})


def test_review_output_oversamples_uncertain_facts_with_correcting_weights(
    embedded, embedded_store
):
    facts = [(f"s{n}", "r", "=1+1", 0.5 if n % 5 == 0 else 0.99) for n in range(2000)]
    embedded_store.add(facts)
    embedded.run_json("review", "--output", "sheet.csv", "--count", 400, "--seed", 0)
    assert "exists" in embedded.run_failing("review", "--output", "sheet.csv")
    rows = read_sheet("sheet.csv")
    is_uncertain = [int(row["subject"][1:]) % 5 == 0 for row in rows]
    assert (len(rows), {row["object"] for row in rows}, np.mean(is_uncertain) > 0.3) == (
        400,
        {"'=1+1"},
        True,
    )
    with Path("sheet.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        for row, is_false in zip(rows, is_uncertain, strict=True):
            writer.writerow(
                row
                | {
                    "verdict": "No" if is_false else "Yes",
                    "chance": row["chance"].replace(".", ","),
                }
            )
    assert embedded.run_json("label", "sheet.csv")["false"] == sum(is_uncertain)
    [report] = embedded_store.calibrate().curves
    assert report.yields[-1].precision == pytest.approx(0.8, abs=0.04)

    embedded.run_json("label", "sheet.csv", "--drawn", "by-hand")
    assert "hand-picked" in embedded.run_failing("calibrate")


def test_review_predictions_accepts_and_rejects(embedded, embedded_store):
    facts = generate_families(12)
    embedded_store.add(facts[:2] + facts[5:])
    embedded_store.train(dim=4, minutes=0.02)
    best, second, third = [(p.subject, p.relation, p.object) for p in embedded_store.infer(top=3)]
    run_review(embedded, "yn", "--predictions")
    assert (
        read_facts(embedded_store)[best]["probability"],
        second in read_facts(embedded_store),
    ) == (1, False)
    assert embedded_store.score([second])[0].basis == "verdict"
    assert "--accept" in embedded.run("review", "--predictions", "--output", "p.tsv").stdout
    write_file("p.tsv", Path("p.tsv").read_text().replace(f"{third[2]}\t\t", f"{third[2]}\tyes\t"))
    embedded.run_json("label", "p.tsv", "--accept")
    assert third in read_facts(embedded_store)
    assert "run `kgstore infer`" in embedded.run_failing("review", "--predictions")


def test_export_omits_false_facts_and_includes_evidence(backend, store):
    store.add([("a", "r", "=b"), ("a", "r", "false")], source="file")
    store.replay(
        [build_prompt_record("p", [["a", "r", "c"]]) | {"passage": "Of a, and c."}],
        source="replies",
    )
    store.label([("a", "r", "false", False)])
    assert backend.run_json("export", "all.csv", "--evidence")["facts"] == 2
    assert [list(row.values()) for row in read_sheet("all.csv")] == [
        ["a", "r", "'=b", "1.0", "certain", "file", ""],
        ["a", "r", "c", "0.5", "raw", "replies", "Of a, and c."],
    ]
    assert backend.run_json("export", "sure.tsv", "--min-probability", 0.6)["facts"] == 1
    assert store.add("sure.tsv").facts.added == 0


def test_export_precision_holds_and_exceeds_threshold_yield(embedded_store):
    facts, truths = generate_weighted_facts(3000)
    embedded_store.add(facts)
    embedded_store.add([(f"c{n}", "r", "o") for n in range(3000)])
    precisions = []
    for seed in range(5):
        drawn = random.Random(seed).sample(sorted(truths), 500)
        embedded_store.label([(*fact, truths[fact]) for fact in drawn], source="verdicts")
        report = embedded_store.export("out.csv", precision=0.9)
        kept = [
            (row["subject"], "r", "o") for row in read_sheet("out.csv") if row["basis"] == "raw"
        ]
        precisions.append(np.mean([truths[fact] for fact in kept]))
        assert report.observed > report.precision == 0.9
        assert report.facts > 3000 + sum(weight >= 0.9 for *_, weight in facts)
    assert min(precisions) > 0.895


@pytest.mark.parametrize(
    ("count", "true", "message"),
    [(40, 1, "at least 19 more"), (100, 0.97, r"About \d+ more"), (100, 0.8, "unlikely to help")],
)
def test_export_rejects_precision_without_enough_verdicts(embedded_store, count, true, message):
    embedded_store.add([(f"s{n}", "r", "o", 0.9) for n in range(300)])
    embedded_store.label([(f"s{n}", "r", "o", n < true * count) for n in range(count)])
    with pytest.raises(NotEnoughDataError, match=message):
        embedded_store.export("out.csv", precision=0.95)
    assert not Path("out.csv").exists()


def test_export_precision_excludes_relations_without_verdicts(embedded_store):
    embedded_store.add([(f"s{n}", "capital", "o", 0.9) for n in range(200)])
    embedded_store.label([(f"s{n}", "capital", "o", True) for n in range(80)])
    embedded_store.add([(f"s{n}", "phone", "o", 0.9) for n in range(800)])
    embedded_store.export("out.csv", precision=0.95)
    assert Counter(row["relation"] for row in read_sheet("out.csv")) == {"capital": 200}


def test_export_rejects_precision_from_clustered_verdicts(embedded_store):
    facts = [(f"s{n % 20}", "r", f"o{n}") for n in range(600)]
    embedded_store.add(facts, confidence=0.9)
    embedded_store.label([(*fact, True) for fact in facts if fact[0] < "s13"])
    with pytest.raises(NotEnoughDataError, match="cannot be guaranteed"):
        embedded_store.export("out.csv", precision=0.95)


def test_review_weights_converge_when_all_facts_are_reviewed(embedded_store):
    embedded_store.add([(f"s{n}", "r", "o", 0.5 if n % 5 == 0 else 0.99) for n in range(150)])
    for number, count in enumerate((60, 50, 40)):
        drawn = embedded_store.review(count=count, seed=number).drawn
        rows = [
            (fact.subject, "r", "o", int(fact.subject[1:]) % 5 > 0, fact.chance) for fact in drawn
        ]
        embedded_store.label(rows, drawn="random")
        precision = embedded_store.calibrate(method="platt").curves[0].yields[-1].precision
        assert precision == pytest.approx(0.8, abs=[0.09, 0.04, 1e-9][number])


def test_review_output_with_multiline_passage_round_trips(embedded_store):
    embedded_store.replay(
        [build_prompt_record("p", [["a", "r", "b"]]) | {"passage": 'One.\n\t"Two."\nThree.'}]
    )
    embedded_store.review(output="sheet.tsv")
    write_file("sheet.tsv", Path("sheet.tsv").read_text().replace("b\t\t", "b\tyes\t"))
    assert embedded_store.label("sheet.tsv").true == 1
    assert embedded_store.cypher("MATCH (v:KgVerdict) RETURN v.chance AS chance") == [{"chance": 1}]


def test_label_by_hand_keeps_random_verdicts_for_calibration(embedded_store):
    facts, truths = generate_weighted_facts(100)
    embedded_store.add(facts)
    embedded_store.label([(*fact, true) for fact, true in truths.items()])
    embedded_store.label(
        [(*fact, False) for fact, is_true in truths.items() if not is_true], drawn="by-hand"
    )
    assert embedded_store.calibrate().curves[0].verdicts == 100


def test_review_rejects_invalid_answer(embedded_store):
    embedded_store.add([("a", "r", "b", 0.5)])
    with pytest.raises(InputError, match=r"judge must return .*, got 'maybe'"):
        embedded_store.review(lambda fact: "maybe")
