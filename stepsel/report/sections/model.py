"""The elements of a final model."""

from collections.abc import Iterator, Mapping
from typing import Any

from stepsel.phrases import listed, per_cent
from stepsel.records.model import Coefficient, is_inflated
from stepsel.records.report import Report
from stepsel.report.document import (
    Element,
    Equation,
    Figure,
    Grid,
    GridColumn,
    Heading,
    Records,
    Text,
    column,
    df_if_needed,
    first_rows,
    grid,
    tone_if,
)
from stepsel.report.families import vocabulary
from stepsel.report.glossary import NULL, significant, trimmed
from stepsel.report.sections.frame import has_search

MOST_IN_EQUATION = 40


def _constant(report: Report) -> Coefficient | None:
    """It is known by its place, as a column may have its name."""
    return None if report["settings"]["no_intercept"] else report["model"]["coefficients"][0]


def is_effect(report: Report, row: Mapping[str, Any]) -> bool:
    """Of the constant or a piece of a curve, a ratio or percentage is no effect of anything."""
    return row is not _constant(report) and row["term"] not in report["model"]["curves"]


def in_reading_order(report: Report) -> list[Coefficient]:
    """The coefficients, with each square and spline next to its parent."""
    rows, curves, constant = report["model"]["coefficients"], report["model"]["curves"], _constant(report)
    places = {row["term"]: i for i, row in reversed(list(enumerate(rows))) if row is not constant}
    return sorted(rows, key=lambda row: -1 if row is constant else places[curves.get(row["term"], row["term"])])


def equation(report: Report, heading: str) -> Iterator[Element]:
    model = report["model"]
    yield Heading(heading)
    pieces = [f"{_left_side(report)} ="]
    for row in in_reading_order(report):
        if row["estimate"] is not None:
            minus, plus = ("-", "") if len(pieces) == 1 else ("- ", "+ ")
            sign = minus if row["estimate"] < 0 else plus
            name = "" if row is _constant(report) else f" {row['name']}"
            pieces.append(sign + significant(abs(row["estimate"])) + name)
    is_infinite = model.get("estimator") != "firth" and any(item["code"] == "separation" for item in report["notes"])
    if len(pieces) > MOST_IN_EQUATION or is_infinite:
        yield Text(f"{len(model['terms']):,} terms, with {model['fit']['parameters']:,} coefficients.", "strong")
    else:
        yield Equation(pieces if len(pieces) > 1 else [*pieces, "0"])
    if model["forced"]:
        yield Text(f"Forced in: {listed(model['forced'], 30)}.", "muted")
    keys = [*vocabulary(report).fit, *(["ebic"] if report["settings"].get("criterion") == "ebic" else [])]
    keys = [key for key in keys if "lasso" not in report or key not in ("press", "pred_r2")]
    yield Grid([column(key, [model["fit"]]) for key in keys], repeated=0)
    if (shape := model.get("shape")) is not None:
        yield Text(f"The variance is mean + mean² / {significant(shape, 4)}.", "muted")
    elif (dispersion := model.get("dispersion")) is not None:
        yield Text(f"Pearson's dispersion is {significant(dispersion, 4)}.", "muted")


def _left_side(report: Report) -> str:
    model = report["model"]
    if model["family"] == "gaussian":
        return model["target"]
    if model["family"] == "binomial":
        return f"log odds({model['target']}{'' if model['event'] is None else ' = ' + model['event']})"
    exposure = model["predictor"]["exposure"]
    return f"log mean({model['target']}{'' if exposure is None else ' / ' + exposure})"


def how_estimated(report: Report, estimator: str | None) -> str:
    """Clauses for what is unusual in the estimates or their errors."""
    settings, text = report["settings"], ", by Firth's method" if estimator == "firth" else ""
    if settings["cluster"]:
        return f"{text}, with standard errors clustered by {settings['cluster']}"
    return f"{text}, with HC3 standard errors" if settings["robust"] else text


def _coefficients(report: Report) -> Iterator[Element]:
    model, settings, ratio = report["model"], report["settings"], vocabulary(report).ratio
    yield Heading("Coefficients" + how_estimated(report, model.get("estimator")))
    shown, rest = first_rows(in_reading_order(report), "coefficients")
    level = per_cent(settings["confidence"])
    effects = [row if is_effect(report, row) else dict.fromkeys(row) for row in shown]

    def interval(stem: str, rows: Records) -> list[GridColumn]:
        null = NULL if rows is shown else ""
        return [column(f"{stem}_{end}", rows, f"{level} {end}", null=null) for end in ("low", "high")]

    statistic = "z" if model["predictor"]["error_df"] is None else "t"
    tested = grid(shown, f"name estimate std_error {statistic} p_value").columns
    inflated = {size["term"] for size in model["term_sizes"] if is_inflated(size)}
    vif = column("vif", shown, tones=[tone_if(row["term"] in inflated, "bad") for row in shown])
    if ratio:
        yield Grid(
            [*tested, column("ratio", effects, ratio, null=""), *interval("ratio", effects)], asides=((1, 2, 3),)
        )
    else:
        yield Grid([*tested, *interval("ci", shown), column("std_estimate", shown), vif], asides=((7, 8), (2, 3, 7, 8)))
    yield from rest
    if percents := [row for row in effects if row.get("percent") is not None]:
        target = model["predictor"]["target"]
        yield Heading(f"Effects on {'1 + ' if target['transform'] == 'log1p' else ''}{target['column']}, in per cent")
        yield Grid([*grid(percents, "name percent").columns, *interval("percent", percents)])
        shifted = any(variable["transform"] == "log1p" for variable in model["predictor"]["variables"])
        more = "1% more" + " (with log1p, of 1 + the value)" * shifted
        yield Text(f"For one unit more, or against the base level; for a logarithm, for {more}.", "muted")


def _knots(report: Report) -> dict[str, list[float]]:
    saved = report["model"]["predictor"]
    splines = (
        (saved["variables"][parts[0]["variable"]], parts[0]) for parts in saved["columns"] if "knots" in parts[0]
    )
    return {
        f"{variable['transform']}({variable['column']})" if variable["transform"] else variable["column"]: part["knots"]
        for variable, part in splines
    }


def on_codings(report: Report) -> Iterator[Element]:
    """What the coefficients of levels and splines refer to."""
    variables, has_bases = report["model"]["predictor"]["variables"], not report["settings"]["no_intercept"]
    if bases := [f"{v['column']} = {v['levels'][0]}" for v in variables if v["levels"] and has_bases]:
        yield Text(f"Levels are compared with {listed(bases, 60)}.", "muted")
    for name, knots in _knots(report).items():
        yield Text(f"The spline in {name} has knots at {listed([trimmed(knot, 4) for knot in knots], 20)}.", "muted")


def tables(report: Report) -> Iterator[Element]:
    model, settings, test = report["model"], report["settings"], vocabulary(report).test
    is_linear = model["family"] == "gaussian"
    yield Heading("Analysis of variance" if is_linear else "Analysis of deviance")
    keys = ("source", "df", *(("ss", "ms") if is_linear else ("deviance",)), test, "p_value")
    yield Grid([column(key, model["anova"], null="") for key in keys])
    if settings["diagnostics"] and (sequential := model["sequential"]):
        yield Heading("Each term after those above it")
        shown, rest = first_rows(sequential, "sequential")
        yield grid(shown, f"term df {'ss' if is_linear else 'deviance'} {test} p_value")
        yield from rest
    yield from _coefficients(report)
    yield from on_codings(report)
    yield Figure("coefficients" if is_linear else "ratios")
    yield Figure("curves")
    if whole := [row for row in model["term_tests"] if row["df"] > 1]:
        yield Heading("Terms of several columns, tested whole")
        yield grid(
            whole, f"term df {test} p_value {'p_robust' if settings['robust'] or settings['cluster'] else ''} gvif"
        )
    if report["excluded"] and has_search(report):
        yield Heading("Left out, with the test to enter next")
        ranked = sorted(
            report["excluded"],
            key=lambda row: (2 if row["p_value"] is None else row["p_value"], -(row.get("chi2") or row["f"] or 0)),
        )
        shown, rest = first_rows(ranked, "excluded", 15)
        yield grid(shown, f"term {df_if_needed(shown)} {test} p_value")
        yield from rest
    yield Figure("risks" if model["family"] == "binomial" else "residuals")
