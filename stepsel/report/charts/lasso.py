"""Plots of a lasso: its coefficients and its error along the path."""

from typing import Any

import numpy as np
from matplotlib import colormaps

from stepsel.records.report import Report
from stepsel.report.charts.canvas import BLUE, GREEN, GREY, GUIDE, PALE, Chart, new_figure
from stepsel.report.document import visible
from stepsel.report.families import family_of

_MOST_LINES, _MOST_NAMED = 150, 10


def _along_penalties(report: Report, axes: Any) -> None:
    section = report["lasso"]
    axes.axvline(section["penalty"], color=GREEN, lw=1.5)
    axes.set(xscale="log", xlabel="Penalty")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.invert_xaxis()


def path(report: Report) -> Chart:
    section = report["lasso"]
    penalties = [point["penalty"] for point in section["path"]]
    sizes = [dict(zip(point["terms"], point["std_estimates"], strict=True)) for point in section["path"]]
    entries = sorted(section["entries"], key=lambda entry: not entry["selected"])[:_MOST_LINES]
    named = [entry["term"] for entry in entries if entry["selected"]][:_MOST_NAMED]
    figure, axes = new_figure(3.6)
    lines = {
        entry["term"]: axes.plot(penalties, [each.get(entry["term"], 0) for each in sizes], color=PALE, lw=0.8)[0]
        for entry in entries
    }
    for term, colour in zip(named, colormaps["tab10"](range(_MOST_NAMED)), strict=False):
        lines[term].set(color=colour, lw=1.6, zorder=3)
    axes.axhline(0, color=GREY, lw=0.6)
    _along_penalties(report, axes)
    axes.set_ylabel("Coefficient of the standardised column")
    if named:
        labels = [visible(term) for term in named]
        figure.legend([lines[term] for term in named], labels, loc="outside right upper", frameon=False)
    caption = (
        "Each line is a term; for one of several columns, the size of its whole effect. The upright marks the penalty."
    )
    if len(named) < sum(entry["selected"] for entry in section["entries"]):
        caption += f" The first {len(named)} selected terms to enter are named."
    if len(entries) < len(section["entries"]):
        caption += f" Shown: {len(entries)} of {len(section['entries']):,} terms."
    return Chart(figure, caption)


def errors(report: Report) -> Chart:
    section = report["lasso"]
    rows = [(point["penalty"], point["cv_error"], point["cv_std_error"]) for point in section["path"]]
    penalties, means, margins = np.array(rows, dtype=float).T
    figure, axes = new_figure(3.2)
    axes.fill_between(penalties, means - margins, means + margins, color=PALE, lw=0)
    axes.plot(penalties, means, "o", color=BLUE, ms=2.5)
    axes.axvline(section["penalty_min"], **GUIDE)
    _along_penalties(report, axes)
    axes.set_ylabel("Mean squared error" if family_of(report) == "gaussian" else "Mean deviance")
    if np.nanmax(means) > 3 * means[0]:  # so that an overfitted end leaves the rest legible
        axes.set_ylim(0, 3 * means[0])
    counts = axes.secondary_xaxis("top")
    some = np.unique(np.linspace(0, len(penalties) - 1, 10).round().astype(int))
    counts.set_xticks(penalties[some], [str(len(section["path"][at]["terms"])) for at in some])
    counts.minorticks_off()
    counts.set_xlabel("Terms")
    caption = (
        "The cross-validated error, give or take one standard error. "
        "The solid line marks the penalty, and the dashed one the least error."
    )
    return Chart(figure, caption)
