"""`calibrate`: learn `p_true` from the verdicts, and apply it."""

import os
from dataclasses import replace

from kgstore.calibration.calibrator import CONTEXT_METHOD
from kgstore.calibration.curves import validate_method
from kgstore.formats.plots import check_plot_path, plot_calibration
from kgstore.materialization.calibration import (
    apply_calibrator,
    apply_calibrator_if_changed,
    fit_calibrator,
)
from kgstore.materialization.changes import acquire_write_lock
from kgstore.materialization.refresh import RefreshResult
from kgstore.records import Calibrated, FactChanges
from kgstore.storage.graph.base import Graph


def calibrate_probabilities(
    graph: Graph,
    method: str | None = None,
    *,
    closed_world: bool = False,
    extend: bool = False,
    plot: str | os.PathLike[str] | None = None,
) -> Calibrated:
    """Fit a calibrator, derive the uncertain facts again with it, and report both."""
    if method is not None:
        validate_method(method, CONTEXT_METHOD)
    if plot is not None:
        check_plot_path(plot)
    with acquire_write_lock(graph):
        calibration = fit_calibrator(graph, method, closed_world=closed_world, extend=extend)
        result = apply_calibrator_if_changed(graph, calibration.calibrator) or RefreshResult()
    if plot is not None:
        plot_calibration(plot, calibration.report.curves)
    return replace(
        calibration.report, facts=result.facts, uncovered=sorted(result.uncalibrated_sources)
    )


def reset_calibration(graph: Graph) -> Calibrated:
    """Remove the calibrator, so that facts have their raw probabilities."""
    with acquire_write_lock(graph):
        has_calibrator = bool(graph.read_state().calibrator)
        changes = apply_calibrator(graph, None).facts if has_calibrator else FactChanges()
    return Calibrated([], [], changes)
