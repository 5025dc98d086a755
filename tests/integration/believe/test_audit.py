"""`audit`: plausibility, suspects, and their effect on `calibrate`.

An audit takes seconds, so module-scoped fixtures run each one once, and tests use copies.
"""

import logging
import random
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from sklearn.metrics import roc_auc_score

from kgstore import Store
from kgstore.errors import NotEnoughDataError
from tests.support.backends import Backend
from tests.support.helpers import (
    build_question_record,
    generate_families,
    read_fact_property,
    read_facts,
    write_file,
)

MINUTES = 0.05
TRUE_FACTS = generate_families(40)
PLANTED_ERRORS = [
    (f"child{family}.0", "lives in", f"town{(family + 1 + family % 6) % 7}") for family in range(16)
]
CORRUPTED_QUERIES = {fact[:2] for fact in PLANTED_ERRORS}
NOISY_FACTS = [fact for fact in TRUE_FACTS if fact[:2] not in CORRUPTED_QUERIES] + PLANTED_ERRORS

TRUE_CLAIM = TRUE_FACTS[2]
CONFLICTING_CLAIM = ("father3", "lives in", "town5")
WRONG_TYPE_CLAIM = ("mother2", "spouse", "town1")
UNSEEN_ENTITY_CLAIM = ("nobody", "child of", "mother2")
UNSEEN_RELATION_CLAIM = ("mother2", "likes", "town1")
CLAIMS = [
    TRUE_CLAIM,
    CONFLICTING_CLAIM,
    WRONG_TYPE_CLAIM,
    UNSEEN_ENTITY_CLAIM,
    UNSEEN_RELATION_CLAIM,
]


class PreparedStore(NamedTuple):
    """A closed embedded store, and the result of the last command that ran on it."""

    directory: Path
    report: Any

    def open_copy(self):
        return Store(shutil.copytree(self.directory, Path("copy").resolve()))


def get_triple(record):
    return record.subject, record.relation, record.object


def build_verdicts(triples):
    return [(*triple, triple not in PLANTED_ERRORS) for triple in triples]


def add_certain_facts_and_claims(store, facts):
    types = {subject: "Person" for subject, _, _ in facts}
    types |= {f"town{number}": "Town" for number in range(7)}
    store.add([fact for fact in facts if fact != TRUE_CLAIM], types=types)
    store.add(CLAIMS, confidence=0.9)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """Return the noisy facts, audited."""
    directory = tmp_path_factory.mktemp("audited")
    with Store(directory) as store:
        store.add(NOISY_FACTS, confidence=0.8, source="claims")
        return PreparedStore(directory, store.audit(top=40, minutes=MINUTES))


@pytest.fixture(scope="module")
def calibrated(audited, tmp_path_factory):
    """Return the audited store, calibrated on a random sample of verdicts."""
    directory = shutil.copytree(audited.directory, tmp_path_factory.mktemp("calibrated") / "store")
    with Store(directory) as store:
        store.label(build_verdicts(random.Random(0).sample(NOISY_FACTS, 300)))
        return PreparedStore(directory, store.calibrate())


@pytest.fixture(scope="module")
def claims_audited(tmp_path_factory):
    """Return certain facts and five claims, audited with --from-certain, and the earlier facts."""
    backend = Backend(tmp_path_factory.mktemp("claims"))
    with backend.open() as store:
        add_certain_facts_and_claims(store, TRUE_FACTS)
        facts_before = read_facts(store)
    report = backend.run_json("audit", "--from-certain", "--minutes", MINUTES)
    return PreparedStore(backend.path, report), facts_before


@pytest.fixture(scope="module")
def closed_world(tmp_path_factory):
    """Return the report and the facts of a closed-world calibration after an audit.

    Only the certain facts distinguish the answers x and y, so an AUC near 1 would be label leakage.
    """
    rng = random.Random(0)
    with Store(tmp_path_factory.mktemp("closed_world")) as store:
        store.add([(f"s{number}", "r", rng.choice(["x", "y"])) for number in range(150)])
        store.replay(
            [build_question_record(f"s{number}", "r", "x, y, z", "y, x") for number in range(160)]
        )
        store.audit(minutes=MINUTES)
        [report] = store.calibrate(closed_world=True).curves
        return report, read_facts(store)


@pytest.fixture
def planted_suspects(audited):
    return [suspect for suspect in audited.report.suspects if get_triple(suspect) in PLANTED_ERRORS]


def test_audit_lists_planted_errors(planted_suspects):
    assert len(planted_suspects) >= 0.75 * len(PLANTED_ERRORS)


def test_audit_reason_names_predicted_object(planted_suspects):
    suspect = planted_suspects[0]
    family = int(suspect.subject.removeprefix("child").removesuffix(".0"))
    summary, _, grounding = suspect.reason.partition(": ")
    assert suspect.kind == "rules"
    assert "rule" in summary.lower()
    assert f"town{family % 7}" in summary.split()
    assert grounding


def test_audit_plausibility_separates_errors(audited):
    with audited.open_copy() as store:
        plausibility = read_fact_property(store, "plausibility")
    is_true = [triple not in PLANTED_ERRORS for triple in plausibility]
    assert roc_auc_score(is_true, list(plausibility.values())) > 0.97


def test_explain_shows_stored_plausibility(audited, planted_suspects):
    triple = get_triple(planted_suspects[0])
    with audited.open_copy() as store:
        expected = read_fact_property(store, "plausibility")[triple]
        assert expected is not None
        assert store.explain(*triple).plausibility == expected


def test_audit_inverse_triple_is_not_support(embedded_store):
    errors = {("mother1", "parent of", "child9.0"), ("child9.0", "child of", "mother1")}
    embedded_store.add([*generate_families(15), *sorted(errors)])
    suspects = embedded_store.audit(top=2, minutes=MINUTES).suspects
    assert set(map(get_triple, suspects)) == errors


def test_audit_logs_stages(embedded_store, caplog):
    embedded_store.add(generate_families(2))
    with caplog.at_level(logging.INFO, logger="kgstore.learning"):
        embedded_store.audit(minutes=0.001)
    assert "Auditing 38 triples" in caplog.text
    assert "Trained the scorers" in caplog.text


def test_calibrate_after_audit_uses_its_signals(calibrated):
    [report] = calibrated.report.curves
    assert report.method == "audited context"
    assert report.after.auc > 0.95


def test_calibrate_after_audit_lowers_planted_errors(calibrated):
    with calibrated.open_copy() as store:
        p_true = read_fact_property(store, "p_true")
    assert max(p_true[fact] for fact in PLANTED_ERRORS) < min(0.9, p_true[TRUE_FACTS[0]])


def test_audit_and_calibrate_are_idempotent(calibrated):
    with calibrated.open_copy() as store:
        # The verdicts change the list of suspects, so the first repetition still writes.
        store.audit(top=40, minutes=0.01)
        store.calibrate()
        facts, revision = read_facts(store), store.status().revision

        assert store.audit(top=40, minutes=0.01).facts.updated == 0
        assert store.calibrate().facts.updated == 0
        assert len(facts) == len(NOISY_FACTS)
        assert (read_facts(store), store.status().revision) == (facts, revision)


def test_add_after_audit_makes_audit_stale(calibrated):
    new_triple = ("a", "spouse", "b")
    with calibrated.open_copy() as store:
        assert store.status().audit_stale is False
        store.add([*NOISY_FACTS, new_triple], confidence=0.8, source="claims")
        new_fact = read_facts(store)[new_triple]
        assert store.status().audit_stale is True
    assert (new_fact["plausibility"], new_fact["basis"]) == (None, "calibrated")


def test_calibrate_rejects_verdicts_on_suspects_only(audited):
    with audited.open_copy() as store:
        store.label(build_verdicts(map(get_triple, audited.report.suspects)), source="by hand")
        with pytest.raises(NotEnoughDataError, match=r"by hand.* the audit's suspects"):
            store.calibrate()


def test_calibrate_excludes_verdicts_on_suspects(audited):
    suspect_verdicts = build_verdicts(map(get_triple, audited.report.suspects))
    with audited.open_copy() as store:
        store.label(suspect_verdicts, source="suspects")
        store.label(build_verdicts(random.Random(1).sample(NOISY_FACTS, 200)))
        report = store.calibrate(method="platt")
        facts = read_facts(store)

    assert (report.hand_picked, report.curves[0].verdicts) == (["suspects"], 200)
    base_rate = 1 - len(PLANTED_ERRORS) / len(TRUE_FACTS)
    assert facts[TRUE_FACTS[0]]["p_true"] == pytest.approx(base_rate, abs=0.03)
    # The excluded verdicts still decide their own facts.
    assert len(suspect_verdicts) == 40
    for *triple, verdict in suspect_verdicts:
        assert facts[tuple(triple)]["probability"] == verdict


def check_claim_report(report):
    kinds = {
        (suspect["subject"], suspect["relation"], suspect["object"]): suspect["kind"]
        for suspect in report["suspects"]
    }
    assert (kinds[CONFLICTING_CLAIM], kinds[WRONG_TYPE_CLAIM]) == ("contradiction", "wrong type")
    assert (report["audited"], report["unplaced"]) == (5, 2)


def test_audit_from_certain_classifies_suspects(claims_audited):
    prepared, _ = claims_audited
    check_claim_report(prepared.report)


def test_audit_from_certain_scores_only_claims(claims_audited):
    prepared, _ = claims_audited
    with prepared.open_copy() as store:
        plausibility = read_fact_property(store, "plausibility")
    assert max(plausibility[CONFLICTING_CLAIM], plausibility[WRONG_TYPE_CLAIM]) < 0.5
    assert plausibility[TRUE_CLAIM] > 0.5
    assert plausibility[UNSEEN_ENTITY_CLAIM] == 0.5
    assert plausibility[TRUE_FACTS[0]] is None


def test_forget_audit_restores_facts(claims_audited):
    prepared, facts_before = claims_audited
    with prepared.open_copy() as store:
        assert read_facts(store) != facts_before
        store.forget("audit")
        assert read_facts(store) == facts_before


@pytest.mark.server
def test_audit_from_certain_round_trip_on_servers(servers):
    with servers.open() as store:
        add_certain_facts_and_claims(store, generate_families(12))
        facts_before = read_facts(store)

        check_claim_report(servers.run_json("audit", "--from-certain", "--minutes", 0.01))
        plausibility = read_fact_property(store, "plausibility")
        assert {triple for triple, value in plausibility.items() if value is not None} == {*CLAIMS}
        assert plausibility[UNSEEN_ENTITY_CLAIM] == 0.5

        store.forget("audit")
        assert read_facts(store) == facts_before


def test_calibrate_closed_world_does_not_leak_labels(closed_world):
    report, _ = closed_world
    assert (report.verdicts, report.true) == (450, 150)
    assert max(metrics.auc for metrics in report.methods.values()) < 0.8


def test_calibrate_closed_world_predicts_unlabeled_subjects(closed_world):
    _, facts = closed_world
    assert facts["s155", "r", "x"]["p_true"] == pytest.approx(0.5, abs=0.07)
    assert facts["s155", "r", "z"]["p_true"] < 0.05


def test_calibrate_closed_world_stores_no_verdicts(closed_world):
    _, facts = closed_world
    assert {fact["verdict"] for fact in facts.values()} == {None}


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "needs 10 facts"), (["--from-certain"], "both certain and uncertain")],
)
def test_audit_too_few_facts(embedded, options, message):
    embedded.run_json("import", write_file("a.tsv", "a\tr\tb\n"))
    assert message in embedded.run_failing("audit", *options)
