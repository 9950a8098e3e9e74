"""Plots that show whether a model suits its rows."""

from collections.abc import Iterable

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from stepsel.models import plotting
from stepsel.records.report import Report
from stepsel.report.charts.canvas import (
    BLUE,
    GREEN,
    GUIDE,
    MOST_POINTS,
    PALE,
    Chart,
    dots,
    new_figure,
    panels,
)
from stepsel.report.document import visible
from stepsel.report.evidence import Evidence
from stepsel.report.families import family_of
from stepsel.report.sections.lasso import tested_coefficients
from stepsel.stats.ranking import quantile_groups, risk_groups, roc_curve

_MOST_PANELS = 12


def _has_errors(report: Report) -> bool:
    return bool(report["model"]["fit"]["sse"] or report["model"]["fit"].get("deviance"))


def risks(report: Report, evidence: Evidence) -> Chart | None:
    if evidence.model is None or not report["model"]["terms"]:
        return None
    rows = evidence.model.rows()
    figure, (left, right) = new_figure(3.8, 2)
    false_alarms, hits = roc_curve(rows.fitted, rows.observed, rows.weights)
    some = np.unique(np.linspace(0, len(hits) - 1, MOST_POINTS).round().astype(int))
    left.plot([0, 1], [0, 1], **GUIDE)
    left.plot(false_alarms[some], hits[some], color=BLUE, lw=1.8)
    left.set(title="ROC curve", xlabel="1 - specificity", ylabel="Sensitivity", aspect=1)
    weights, expected, observed = risk_groups(rows.fitted, rows.observed, rows.weights)
    margins = 1.96 * np.sqrt(expected * (1 - expected) / weights)
    top = min(1.0, 1.1 * max((expected + margins).max(), observed.max()))
    right.plot([0, top], [0, top], **GUIDE)
    right.vlines(expected, (expected - margins).clip(0), (expected + margins).clip(0, 1), PALE, lw=3)
    right.plot(expected, observed, "o", color=BLUE)
    right.set(title="Calibration", xlabel="Predicted risk", ylabel="Share of events", aspect=1)
    caption = (
        "On the fitted rows. The further the curve bows up, the better the model tells events from the rest. Each dot "
        "is a tenth of the rows by risk, and should lie within its bar."
    )
    return Chart(figure, caption, "Discrimination and calibration")


def residuals(report: Report, evidence: Evidence) -> Chart | None:
    if evidence.model is None or not _has_errors(report):
        return None
    rows = evidence.model.rows()
    n, order = len(rows.residuals), np.argsort(rows.residuals, kind="stable")
    # Evenly spaced ranks keep the distribution's shape, and both its extremes.
    ranks = np.linspace(0, n - 1, min(n, MOST_POINTS)).round().astype(int)
    e, quantiles = rows.residuals[order[ranks]], ndtri((ranks + 0.625) / (n + 0.25))
    figure, (left, right) = new_figure(3.2, 2)
    label = "Residual" if family_of(report) == "gaussian" else "Deviance residual"
    left.axhline(0, **GUIDE)
    left.plot(rows.fitted[order[ranks]], e, **dots(n))
    left.set(title="Residuals against fitted values", xlabel="Fitted value", ylabel=label)
    left.xaxis.set_major_locator(MaxNLocator(6))
    right.plot(quantiles[[0, -1]], quantiles[[0, -1]] * rows.residuals.std(), **GUIDE)
    right.plot(quantiles, e, **dots(n))
    right.set(title="Normal Q-Q plot", xlabel="Normal quantile", ylabel=label)
    caption = "A sound model leaves an even band on the left, and points near the line on the right."
    if len(e) < n:
        caption += f" Shown: {len(e):,} of {n:,} rows."
    return Chart(figure, caption, "Residuals")


def leverage(report: Report, evidence: Evidence) -> Chart | None:
    if evidence.unpenalised is None or not _has_errors(report) or not report["model"]["terms"]:
        return None
    rows = evidence.unpenalised.rows()
    ranked = np.argsort(-np.nan_to_num(rows.cooks_d), kind="stable")
    shown = np.union1d(ranked[: MOST_POINTS // 3], ranked[:: -(-len(ranked) // MOST_POINTS)])
    figure, axes = new_figure(3.4, width=6)
    label = evidence.unpenalised.sample.table.positions.label
    axes.axhline(0, **GUIDE)
    axes.axvline(2 * rows.leverages.mean(), **GUIDE)
    axes.plot(rows.leverages[shown], rows.studentized[shown], **dots(len(shown)))
    for i in ranked[:5][np.isfinite(rows.studentized[ranked[:5]])]:
        axes.annotate(
            visible(label(int(rows.lines[i]))),
            (rows.leverages[i], rows.studentized[i]),
            (4, 3),
            textcoords="offset points",
        )
    axes.set(xlabel="Leverage", ylabel="Studentized residual")
    caption = (
        "Rows to the right of the line have over twice the mean leverage. The numbers are the lines with the largest "
        "Cook's distances: to refit without one, pass --drop-lines."
    )
    return Chart(figure, caption)


def residuals_by_predictor(report: Report, evidence: Evidence) -> Chart | None:
    if evidence.unpenalised is None or not _has_errors(report):
        return None
    caption = "A bend calls for a spline or a logarithm, and a funnel for robust errors. The line follows the mean."
    return _clouds(report, plotting.by_predictor(evidence.unpenalised), caption, "Residuals by predictor")


def added_variables(report: Report, evidence: Evidence) -> Chart | None:
    if evidence.unpenalised is None or not _has_errors(report):
        return None
    caption = (
        "Each term of one column against the target, both without what the other terms explain. The slope is its "
        "coefficient, so a lone point at either end may be deciding it."
    )
    return _clouds(report, plotting.added_variables(evidence.unpenalised), caption, "Added-variable plots")


def _clouds(report: Report, clouds: Iterable[plotting.Cloud], caption: str, heading: str) -> Chart | None:
    sizes = {row["term"]: abs(row.get("z") or row["t"] or 0) for row in tested_coefficients(report)}
    every = list(clouds)
    strongest = {cloud.name for cloud in sorted(every, key=lambda cloud: -sizes.get(cloud.name, 0))[:_MOST_PANELS]}
    if not (shown := [cloud for cloud in every if cloud.name in strongest]):
        return None
    figure, grid = panels(len(shown))
    for axes, cloud in zip(grid, shown, strict=True):
        jitter = 0 if cloud.levels is None else np.arange(len(cloud.x)) * 0.618 % 1 * 0.4 - 0.2
        axes.plot(cloud.x + jitter, cloud.y, **dots(2 * len(cloud.x)))
        ends = np.array([cloud.x.min(), cloud.x.max()])
        axes.plot(ends, cloud.slope * ends, **GUIDE)
        if cloud.levels is not None:
            labels = [visible(level)[:12] for level in cloud.levels] if len(cloud.levels) <= 8 else []
            axes.set_xticks(range(len(labels)), labels, rotation=30 if len(labels) > 3 else 0, size=8)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4))
        if cloud.levels is None and not cloud.slope and len(cloud.x) >= 50:
            groups = quantile_groups(cloud.x, min(10, len(cloud.x) // 15))
            means = (np.bincount(groups, values) / np.bincount(groups) for values in (cloud.x, cloud.y))
            axes.plot(*means, color=GREEN, lw=1.8)
        axes.set_xlabel(visible(cloud.name))
    if len(shown) < len(every):
        caption += f" Shown: {len(shown)} of {len(every):,}."
    if len(shown[0].x) < report["model"]["fit"]["n"]:
        caption += f" Each has {len(shown[0].x):,} of {report['model']['fit']['n']:,} rows."
    return Chart(figure, caption, heading)
