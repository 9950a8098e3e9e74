"""Plots of what a model's terms do."""

from itertools import islice
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from stepsel.models import plotting
from stepsel.phrases import per_cent
from stepsel.records.report import Report
from stepsel.report.charts.canvas import (
    BLUE,
    GREEN,
    GREY,
    GUIDE,
    MOST_LABELS,
    PALE,
    Chart,
    name_rows,
    new_figure,
    panels,
)
from stepsel.report.document import visible
from stepsel.report.evidence import Evidence
from stepsel.report.families import vocabulary
from stepsel.report.glossary import trimmed
from stepsel.report.sections.model import in_reading_order, is_effect


def coefficients(report: Report) -> Chart | None:
    """A term of several columns is drawn whole, so that the choice of its base level changes nothing."""
    model, curved = report["model"], report["model"]["curves"]
    sizes: list[Any] = [size for size in model["term_sizes"] if size["std_estimate"] and size["term"] not in curved]
    if not sizes:
        return None
    shown = sorted(sizes, key=lambda size: -size["std_estimate"])[:MOST_LABELS]
    by_term: dict[str, Any] = {row["term"]: row for row in model["coefficients"] if row["estimate"] is not None}
    figure, axes = new_figure(0.8 + 0.26 * len(shown))
    for y, size in enumerate(shown):
        if size["df"] > 1:
            axes.plot(size["std_estimate"], y, "D", color=GREEN)
            continue
        row = by_term[size["term"]]
        axes.plot(row["std_estimate"], y, "o", color=BLUE)
        if row["ci_low"] is not None:
            scale = row["std_estimate"] / row["estimate"]
            axes.plot([row["ci_low"] * scale, row["ci_high"] * scale], [y, y], color=BLUE, lw=2)
    axes.axvline(0, **GUIDE)
    name_rows(axes, [by_term[size["term"]]["name"] if size["df"] == 1 else size["term"] for size in shown])
    axes.set_xlabel("Standardised coefficient (Beta)")
    which = "Each term" if len(shown) == len(sizes) else f"The {len(shown)} largest terms, each"
    caption = f"{which} with its {per_cent(report['settings']['confidence'])} interval."
    if any(size["df"] > 1 for size in shown):
        caption += " A diamond is a term of several columns: the spread of its whole effect, which has no sign."
    return Chart(figure, caption)


def ratios(report: Report) -> Chart | None:
    slopes = [row for row in in_reading_order(report) if is_effect(report, row)]
    rows: list[Any] = [row for row in slopes if 1e-30 < (row["ratio_low"] or 0) < (row["ratio_high"] or 0) < 1e30]
    if not rows:
        return None
    ranked = [row["term"] for row in sorted(rows, key=lambda row: -abs(row["z"]))]
    strongest = list(dict.fromkeys(ranked))
    while len(strongest) > 1 and sum(map(ranked.count, strongest)) > MOST_LABELS:
        strongest.pop()
    shown = [row for row in rows if row["term"] in strongest][: 2 * MOST_LABELS]
    figure, axes = new_figure(0.8 + 0.26 * len(shown))
    axes.hlines(range(len(shown)), *([row[key] for row in shown] for key in ("ratio_low", "ratio_high")), BLUE, lw=2)
    axes.plot([row["ratio"] for row in shown], range(len(shown)), "o", color=BLUE)
    axes.axvline(1, **GUIDE)
    name_rows(axes, [row["name"] for row in shown])
    axes.set(xscale="log", xlabel=vocabulary(report).ratio)
    _label_ratios(axes.xaxis)
    which = "Each ratio" if len(shown) == len(rows) else "The ratios of the clearest terms, each"
    level = per_cent(report["settings"]["confidence"])
    return Chart(figure, f"{which} with its {level} interval: for one unit more, or against the base level.")


def curves(report: Report, evidence: Evidence) -> Chart | None:
    if evidence.model is None or evidence.predictor is None:
        return None
    confidence, ratio = report["settings"]["confidence"], vocabulary(report).ratio
    if not (found := list(islice(plotting.curves(evidence.model, evidence.predictor, confidence), 12))):
        return None
    figure, every = panels(len(found))
    for axes, curve in zip(every, found, strict=True):
        lines = curve.effects + np.array([[0], [-1], [1]]) * curve.margins
        middle, low, high = np.exp(lines.clip(-7, 7)) if ratio else lines
        axes.fill_between(curve.x, low, high, color=PALE, lw=0)
        axes.plot(curve.x, middle, color=BLUE, lw=2)
        axes.axhline(1 if ratio else 0, **GUIDE)
        rug = curve.values[(curve.values >= curve.x[0]) & (curve.values <= curve.x[-1])]
        axes.plot(rug, np.zeros(len(rug)), "|", color=GREY, alpha=0.4, transform=axes.get_xaxis_transform())
        axes.set_xlabel(visible(f"{curve.name} (median {trimmed(curve.median, 4)})"))
        axes.set_ylabel(ratio or visible(f"Change in {report['model']['target']}"))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        if ratio:
            axes.set_yscale("log")
            _label_ratios(axes.yaxis)
    band = "" if evidence.predictor.covariance_root is None else f", with its {per_cent(confidence)} band"
    caption = f"Each fitted curve against its column's median{band}. Ticks are rows."
    if any(curve.has_products for curve in found):
        caption += " Columns that it is multiplied by are held at a typical value, or their base level."
    return Chart(figure, caption)


def _label_ratios(axis: Any) -> None:
    low, high = axis.get_view_interval()
    steps = (1.0, 2.0, 5.0) if high < 1e3 * low else (1.0,)
    axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]) if high < 5 * low else LogLocator(subs=steps))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())
