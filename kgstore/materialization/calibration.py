"""Fits the calibrator on the stored verdicts, and applies it to the facts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kgstore.calibration.calibrator import Calibrator, FitRecord
from kgstore.calibration.feature_keys import CONFIDENCE, MARGINAL
from kgstore.calibration.model_selection import (
    MIN_VERDICT_COUNT,
    CalibrationDataset,
    CalibrationExample,
    find_covered_origins,
)
from kgstore.errors import NotEnoughDataError
from kgstore.materialization.changes import commit_change
from kgstore.materialization.refresh import RefreshResult, load_calibrator
from kgstore.parameters import format_parameter
from kgstore.readers.calibration_examples import CalibrationExampleReader
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.names import read_titles
from kgstore.records import Calibrated, FactChanges
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceKind, SourceState, list_sources, plan_state_change
from kgstore.storage.graph.store_state import plan_calibrator_update, update_calibrator


def refit_calibrator(graph: Graph) -> RefreshResult | None:
    """Refit the calibrator if it was fitted on a deleted source, or has a deleted name.

    It is removed if too few verdicts remain. Requires the write lock.

    Returns:
        The changes to the facts, or None if the calibrator did not change.
    """
    calibrator = load_calibrator(graph)
    if calibrator is None or _has_live_inputs(graph, calibrator):
        return None
    fit = calibrator.fit or _infer_fit_options(graph, calibrator)
    try:
        refitted = fit_calibrator(
            graph, fit.method, closed_world=fit.closed_world, extend=fit.extend
        ).calibrator
    except NotEnoughDataError:
        return apply_calibrator(graph, None)
    if refitted.by_score_kind == calibrator.by_score_kind:
        stored = replace(calibrator, fit=refitted.fit).to_json()
        update_calibrator(graph, stored)
        return None
    return apply_calibrator_if_changed(graph, refitted)


class CalibrationFit(NamedTuple):
    """A fitted calibrator and its report, before it is applied."""

    calibrator: Calibrator
    report: Calibrated


def fit_calibrator(
    graph: Graph, method: str | None, *, closed_world: bool, extend: bool
) -> CalibrationFit:
    """Fit a model for each kind of score that has enough verdicts, or raise if none has."""
    reader, examples = _read_examples(graph, closed_world=closed_world)
    curves, reports, skipped = {}, [], []
    for kind in (MARGINAL, CONFIDENCE):
        dataset = CalibrationDataset(
            kind, examples, None if extend else find_covered_origins(kind, examples)
        )
        try:
            if dataset.example_indices:
                curves[kind], report = dataset.select_model(method)
                reports.append(report)
        except NotEnoughDataError as error:
            skipped.append(str(error))
    if not curves:
        raise NotEnoughDataError(
            _format_missing_data_error(skipped, reader, len(examples), closed_world)
        )
    sources = _list_example_sources(reader, examples)
    uses_audit = any(model.audited_model for model in curves.values())
    for source in list_sources(graph, [SourceState.LIVE]):
        # In a closed world, any source's certain facts can label an example.
        is_input = uses_audit if source.kind == SourceKind.AUDIT else closed_world
        if is_input:
            sources.add(source.name)
    fit = FitRecord(method, closed_world, extend, sorted(sources))
    return CalibrationFit(
        Calibrator(curves, graph.read_state().revision, fit),
        Calibrated(reports, skipped, FactChanges(), reader.biased_sources),
    )


def _read_examples(
    graph: Graph, *, closed_world: bool
) -> tuple[CalibrationExampleReader, list[CalibrationExample]]:
    """Return a reader, and its examples that have a nonzero weight."""
    reader = CalibrationExampleReader(graph, include_unlabeled=closed_world)
    examples = (
        reader.read_closed_world_examples()
        if closed_world
        else reader.read_examples(reader.labeled_triples)
    )
    return reader, [example for example in examples if example.weight]


def _list_example_sources(
    reader: CalibrationExampleReader, examples: Sequence[CalibrationExample]
) -> set[str]:
    """Return the names of the sources that assert or judge `examples`, or share their prompts."""
    verdicts = reader.evidence_reader.after.verdicts
    sample_sets = {
        support.sample_set for example in examples for support in example.evidence.sample_supports
    }
    return {
        *(source for example in examples for source, _ in example.evidence.assertions),
        *(
            verdict.source
            for example in examples
            for verdict in verdicts.get_source_verdicts(*example.triple)
        ),
        *(
            source
            for sample_set in sample_sets
            for sample in sample_set.samples
            for source in sample.sources
        ),
    }


def _has_live_inputs(graph: Graph, calibrator: Calibrator) -> bool:
    """Return whether every source and name that `calibrator` was fitted on still exists."""
    live_names = {source.name for source in list_sources(graph, [SourceState.LIVE])}
    if calibrator.fit is None or not live_names.issuperset(calibrator.fit.sources):
        return False
    rename, names = EvidenceReader(graph).after.aliases.get_canonical_name, calibrator.list_names()
    for kind in {kind for kind, _ in names}:
        renamed = {rename(kind, name) for name_kind, name in names if name_kind == kind}
        if read_titles(graph, kind, renamed).keys() != renamed:
            return False
    return True


def _infer_fit_options(graph: Graph, calibrator: Calibrator) -> FitRecord:
    """Infer the options of a calibrator that predates `FitRecord`, from its models."""
    kind, score_calibrator = next(iter(calibrator.by_score_kind.items()))
    covered_origins, example_counts = score_calibrator.covered_origins, []
    for closed_world in (False, True):
        _, examples = _read_examples(graph, closed_world=closed_world)
        example_counts.append(
            len(CalibrationDataset(kind, examples, covered_origins).example_indices)
        )
    labeled_count, closed_world_count = example_counts
    methods = {model.method.removeprefix("audited ") for model in calibrator.by_score_kind.values()}
    return FitRecord(
        method=methods.pop() if len(methods) == 1 else None,
        closed_world=labeled_count < score_calibrator.verdict_count == closed_world_count,
        extend=covered_origins is None,
        sources=[],
    )


def apply_calibrator_if_changed(graph: Graph, calibrator: Calibrator) -> RefreshResult | None:
    """Apply `calibrator`, or return None if it equals the stored one."""
    if calibrator.to_json() == graph.read_state().calibrator:
        return None
    return apply_calibrator(graph, replace(calibrator, revision=calibrator.revision + 1))


def _format_missing_data_error(
    skipped: list[str], reader: CalibrationExampleReader, example_count: int, closed_world: bool
) -> str:
    """Explain why no model could be fitted, and which verdicts did not count."""
    remedy = "add them with `kgstore review` or `kgstore label`"
    if closed_world:
        remedy = "import certain facts that answer some of the sampled questions"
    reasons = skipped or [
        f"calibrating needs at least {MIN_VERDICT_COUNT} verdicts on sampled or weighted facts, "
        f"and there are none; {remedy}"
    ]
    if reader.biased_sources:
        reasons.append(
            f"the verdicts of {', '.join(reader.biased_sources)} are concentrated on the audit's "
            "suspects, and do not count unless `label` loads them with "
            + format_parameter("drawn", "random")
        )
    elif len(reader.labeled_triples) > example_count:
        reasons.append("verdicts on hand-picked or certain facts do not count")
    return "; ".join(reasons)


def apply_calibrator(graph: Graph, calibrator: Calibrator | None) -> RefreshResult:
    """Store or remove the calibrator, and derive the uncertain facts again, as one change."""
    sources = (source for source in list_sources(graph, [SourceState.LIVE]) if source.uncertain)
    operations = [
        plan_state_change(sources, SourceState.PENDING_REFRESH),
        plan_calibrator_update(calibrator.to_json() if calibrator else None),
    ]
    return commit_change(graph, operations)
