"""Reliability and precision-yield plots of a calibrator."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kgstore.formats.outputs import check_output_path, open_output
from kgstore.records import CurveReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_FIGURE_WIDTH_INCHES = 10
_ROW_HEIGHT_INCHES = 4.6
_MIN_MARKER_AREA = 15
_MARKER_AREA_RANGE = 300


def check_plot_path(path: str | os.PathLike[str]) -> None:
    """Raise `InputError` if `plot_calibration` cannot write `path`."""
    check_output_path(path, Path(path).suffix.lower(), _PLOT_SUFFIXES)


def plot_calibration(path: str | os.PathLike[str], reports: Sequence[CurveReport]) -> None:
    """Write a figure with a row for each report: its reliability, and its precision by yield."""
    from matplotlib.figure import Figure

    size = (_FIGURE_WIDTH_INCHES, _ROW_HEIGHT_INCHES * len(reports))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(reports), 2, squeeze=False)
    for report, (reliability_axes, yield_axes) in zip(reports, grid, strict=True):
        _plot_reliability(reliability_axes, report)
        _plot_yield(yield_axes, report)
    for axes in grid.flat:
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
    with open_output(path, compress=False) as file:
        figure.savefig(file, format=Path(path).suffix.lower().removeprefix("."))


def _plot_reliability(axes: Axes, report: CurveReport) -> None:
    """Plot the observed against the predicted probability of each bin, sized by its count."""
    bins = report.reliability
    predicted, observed = [bin_.predicted for bin_ in bins], [bin_.observed for bin_ in bins]
    max_count = max(bin_.count for bin_ in bins)
    areas = [_MIN_MARKER_AREA + _MARKER_AREA_RANGE * bin_.count / max_count for bin_ in bins]
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--")
    axes.plot(predicted, observed)
    axes.scatter(predicted, observed, s=areas, clip_on=False)
    axes.set(
        title=f"Reliability, on {report.verdicts:,} verdicts",
        xlabel="p_true, cross-validated",
        ylabel="Fraction that is true",
    )


def _plot_yield(axes: Axes, report: CurveReport) -> None:
    """Plot precision against the fraction of facts kept, after and before calibration."""
    for label, curve in ((report.method, report.yields), (report.evidence, report.yields_before)):
        fractions = [point.share for point in curve]
        axes.plot(fractions, [point.precision for point in curve], ".-", label=label)
    axes.set(title="Precision against yield", xlabel="Fraction of facts kept", ylabel="Precision")
    axes.legend()
