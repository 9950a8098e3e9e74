"""Plots of a search: its steps, its subsets, its resamples, and models side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from stepsel.phrases import statistic_in_prose
from stepsel.records.report import Report
from stepsel.report.charts.canvas import (
    BLUE,
    GREEN,
    GUIDE,
    INK,
    MOST_LABELS,
    MOST_POINTS,
    PALE,
    WIDTH,
    Chart,
    name_rows,
    new_figure,
)
from stepsel.report.families import family_of, vocabulary
from stepsel.report.glossary import FIELDS
from stepsel.report.sections.search import gridded_subsets, terms_used


def criterion_panel(axes: Any, key: str, rows: Sequence[Any], index: str, chosen: Any) -> None:
    axes.plot([row[index] for row in rows], np.array([row[key] for row in rows], float), "o-", color=BLUE, ms=3.5, lw=1)
    if chosen is not None and chosen[key] is not None:
        axes.plot(chosen[index], chosen[key], "o", color=GREEN, ms=9, mfc="none", mew=1.8)
    axes.set(title=FIELDS[key].label, xlabel=FIELDS[index].label)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))


def steps(report: Report) -> Chart:
    rows = [{"step": 0, **report["start"]}, *report["steps"]]
    criterion = report["settings"]["criterion"]
    keys = [vocabulary(report).plotted[0], criterion if criterion in ("aicc", "cp", "ebic") else "aic", "sbc"]
    figure, row_of_axes = new_figure(2.5, len(keys))
    for axes, key in zip(row_of_axes, keys, strict=True):
        criterion_panel(axes, key, rows, "step", rows[-1])
    direction = f"Higher is better for {statistic_in_prose(keys[0])}, lower for the others."
    direction = direction if keys[0] in ("adj_r2", "log_likelihood") else "Lower is better."
    return Chart(figure, f"The criteria along the steps. {direction}")


def subset_grid(report: Report) -> Chart:
    subsets, index = gridded_subsets(report)
    terms, best_by = terms_used(report, subsets), report["best_by"]
    figure, axes = new_figure(0.8 + 0.21 * (len(terms) + len(best_by)), width=min(WIDTH, 2.5 + 0.4 * len(subsets)))
    for x, subset in enumerate(subsets):
        colour = GREEN if subset["terms"] == report["model"]["terms"] else PALE
        inside = [terms.index(term) for term in subset["terms"]]
        axes.plot(
            [x] * len(inside), inside, "s", color=colour if colour == GREEN else BLUE, ms=min(9, 380 / len(subsets))
        )
        won = [y for y, winner in enumerate(best_by.values(), len(terms)) if winner == subset["terms"]]
        axes.plot([x] * len(won), won, "^", color=GREEN, ms=6)
        axes.axvline(x, color=colour, lw=0.6, zorder=0)
    name_rows(axes, [*terms, *(f"Best {FIELDS[key].label}" for key in best_by)])
    every = 1 + len(subsets) // 30
    axes.set_xticks(range(0, len(subsets), every), [str(subset[index]) for subset in subsets[::every]])
    axes.set(xlabel=FIELDS[index].label, xlim=(-0.7, len(subsets) - 0.3))
    return Chart(figure, "The terms in each subset. The final model is green.")


def subset_criteria(report: Report) -> Chart | None:
    (subsets, index), criterion = gridded_subsets(report), report["settings"]["criterion"]
    if len(subsets) < 2:
        return None
    chosen = next((row for row in subsets if row["terms"] == report["model"]["terms"]), None)
    figure, (left, right) = new_figure(3, 2)
    criterion_panel(left, criterion, subsets, index, chosen)
    if family_of(report) != "gaussian":
        criterion_panel(right, vocabulary(report).plotted[0], subsets, index, chosen)
        return Chart(figure, "The final model is ringed.")
    p, cp = np.array([(row["parameters"], row["cp"]) for row in report["subsets"][:MOST_POINTS]], dtype=float).T
    right.plot([p.min(), p.max()], [p.min(), p.max()], **GUIDE)
    right.plot(p, cp, "o", color=BLUE, ms=3.5)
    right.set(title="Cp against p", xlabel="Coefficients (p)")
    right.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    if (cp < 3 * p.max()).any() and (cp > 3 * p.max()).any():
        right.set_ylim(min(0, np.nanmin(cp) - 1), 3 * p.max())
    return Chart(figure, "A subset near or under the line Cp = p shows little bias. Those far above are off the plot.")


def inclusion(report: Report) -> Chart:
    rows = sorted(report["stability"]["terms"], key=lambda row: -(row["inclusion_bootstrap"] or 0))[:MOST_LABELS]
    figure, axes = new_figure(0.7 + 0.26 * len(rows))
    places = range(len(rows))
    axes.barh(
        places, [row["inclusion_bootstrap"] or 0 for row in rows], color=[BLUE if r["selected"] else PALE for r in rows]
    )
    axes.plot([row["inclusion_subsample"] for row in rows], places, "D", color=INK, mec="white", ms=5.5, clip_on=False)
    name_rows(axes, [row["term"] for row in rows])
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return Chart(figure, "Bars are the bootstraps, dark for the selected terms. Diamonds are the half-samples.")


def comparison(report: Report) -> Chart:
    models: list[Any] = report["models"]
    on_new_rows = "mspr" if family_of(report) == "gaussian" else "mean_deviance"
    offered = (*vocabulary(report).plotted, "sbc", on_new_rows if "validation" in report else "pred_r2")
    keys = [key for key in offered if key in report["winners"]]
    figure, row_of_axes = new_figure(0.9 + 0.28 * len(models), len(keys), sharey=True, squeeze=False)
    for axes, key in zip(row_of_axes[0], keys, strict=True):
        colours = [GREEN if model["name"] in report["winners"][key] else BLUE for model in models]
        axes.scatter(
            np.array([model[key] for model in models], dtype=float), range(len(models)), color=colours, zorder=3
        )
        name_rows(axes, [model["name"] for model in models])
        axes.set_title(FIELDS[key].label)
        axes.grid(axis="y", color=PALE, lw=0.5)
        axes.margins(x=0.15)
        axes.xaxis.set_major_locator(MaxNLocator(3))
    return Chart(figure, "The winner by each criterion is green.")
