"""The elements on how far a model can be trusted: validation, diagnostics, stability and checks."""

import math
from collections.abc import Iterator, Sequence

from stepsel.phrases import count_of, listed
from stepsel.records.model import INTERCEPT, LARGEST_POWER, BoxCox, is_inflated
from stepsel.records.report import Report
from stepsel.report.document import (
    Cell,
    Element,
    Figure,
    Grid,
    GridColumn,
    Heading,
    Text,
    bar,
    column,
    first_rows,
    grid,
    marked,
    tone_if,
)
from stepsel.report.glossary import FIELDS, names, significant
from stepsel.report.sections import lasso, model, search
from stepsel.report.sections.belief import in_own_units, source_of_new_rows
from stepsel.report.sections.frame import has_search


def _errors(report: Report) -> Grid:
    section = report["validation"]
    if "mean_deviance" in section:
        others = "deviance_explained mae rmse" if section["brier"] is None else "auc brier calibration_slope"
        return grid([section], f"n mean_deviance fitted_mean_deviance {others}")._replace(repeated=0)
    own = GridColumn("MSE when fitted", False, [Cell(FIELDS["mspr"].text(section["fitted_mse"]))])
    return Grid([*grid([section], "n mae mspr").columns, own, column("r2", [section], "R² on new rows")], repeated=0)


def validation(report: Report) -> Iterator[Element]:
    section = report["validation"]
    yield Heading("Cross-validation" if section["kind"] == "cv" else "Validation")
    if section["kind"] == "cv":
        repeated = "whole selection" if has_search(report) else "fit"
        yield Text(f"The {repeated} was repeated for each of {source_of_new_rows(report)}, on other rows.", "muted")
    yield _errors(report)
    yield from in_own_units(report)
    if section.get("coefficients"):
        yield Heading(f"{'Unpenalised coefficients' if 'lasso' in report else 'Coefficients'} refitted on the new rows")
        shown, rest = first_rows(section["coefficients"], "refit")
        yield grid(shown, "name estimate std_error new_estimate new_std_error")
        yield from rest


def diagnostics(report: Report) -> Iterator[Element]:
    section = report["diagnostics"]
    yield Heading("Diagnostics of the refit" if "lasso" in report else "Diagnostics")
    yield grid(section["tests"], "test statistic p_value meaning")
    if (condition := section["condition_number"]) is not None:
        meaning = "no sign of trouble, which starts near 30"
        if condition > 30:
            meaning = "the predictors overlap heavily"
        elif any(map(is_inflated, report["model"]["term_sizes"])):
            meaning = "under the usual limit of 30, but the VIFs show that some predictors overlap"
        yield Text(f"Condition number {significant(condition, 3)}: {meaning}.")
    if box_cox := section["box_cox"]:
        yield Text(_on_box_cox(box_cox))
    if section["influential_rows"]:
        yield Heading("Most influential rows")
        yield grid(section["influential_rows"], f"{_located(report)} residual studentized leverage cooks_d")
    yield from map(Figure, ("leverage", "residuals_by_predictor", "added_variables"))


def _located(report: Report) -> str:
    return "file line" if "files" in report["data"]["reading"] else "line"


def _on_box_cox(found: BoxCox) -> str:
    low, high = (
        default if end is None else end for end, default in ((found["low"], -math.inf), (found["high"], math.inf))
    )
    usual = {1: "no transform", 0: "the logarithm", 0.5: "the square root", -1: "the reciprocal"}
    suited = listed([name for power, name in usual.items() if low <= power <= high], last="or")
    ends = (
        f"{end:.2f}" if math.isfinite(end) else f"beyond {math.copysign(LARGEST_POWER, end):g}" for end in (low, high)
    )
    advice = f"which allows {suited}" if suited else "which holds none of the usual powers"
    return f"Box-Cox power {found['power']:.2f}, with a 95% interval from {' to '.join(ends)}, {advice}."


def _changes(report: Report, models: Sequence[Sequence[str]]) -> GridColumn:
    selected, cells = report["model"]["terms"], []
    for terms in models:
        moves = [*(f"+{t}" for t in terms if t not in selected), *(f"-{t}" for t in selected if t not in terms)]
        if not moves:
            cells.append(Cell("(the selected model)", "good"))
        elif not terms:
            cells.append(Cell("(no terms)"))
        else:
            cells.append(Cell(", ".join(moves) if len(moves) <= 12 else listed(moves, 12)))
    return GridColumn("Change from the selected model", True, cells)


def stability(report: Report) -> Iterator[Element]:
    section, settings = report["stability"], report["settings"]
    if settings["method"] == "allsubsets":
        yield Text(f"Method: the best subset by {FIELDS[settings['criterion']].label}.", "muted")
    elif settings["method"] == "lasso":
        again = " Each resample chooses its own." if isinstance(settings["penalty"], str) else ""
        yield Text(f"Method: lasso. {lasso.rule(report)}{again}", "muted")
    else:
        yield Text(f"Method: {settings['method']}. {search.rule(report)}", "muted")

    yield Heading(f"How often each term is selected, in {count_of(section['bootstraps'], 'resample')} of each kind")
    ranked = sorted(section["terms"], key=lambda row: -(row["inclusion_bootstrap"] or 0))
    shown, rest = first_rows(ranked, "inclusion", max(40, len(report["model"]["terms"]) + 10))
    yield Figure("inclusion")
    yield Grid(
        [
            column("term", shown, tones=[tone_if(row["selected"], "strong") for row in shown]),
            GridColumn("Selected", True, [marked(row["selected"], "yes") for row in shown]),
            column("inclusion_bootstrap", shown),
            GridColumn("", True, [bar(row["inclusion_bootstrap"]) for row in shown]),
            column("inclusion_subsample", shown),
        ]
    )
    yield from rest
    if models := section["models"][:8]:
        yield Heading("The most frequent models")
        yield Grid([column("frequency", models), _changes(report, [row["terms"] for row in models])])
        yield Heading("Coefficients over the bootstraps")
        terms = {INTERCEPT, *(row["term"] for row in shown)}
        rows = [row for row in section["coefficients"] if row["term"] in terms]
        yield grid(rows, "name full_estimate median low high rmsd_ratio conditional_bias")
        yield Text(
            "A coefficient is 0 where its term is not selected. An RMSD ratio above 1 means that selecting adds to its "
            "error; bias is how much it is overstated when it is selected.",
            "muted",
        )
    if section["levels"]:
        yield Heading("Which level (SLE = SLS) gives which model")
        shown, rest = first_rows(section["levels"], "levels", 25)
        ends = [column("low", shown, "From"), column("high", shown, "To")]
        yield Grid([*ends, _changes(report, [row["terms"] for row in shown])], repeated=2)
        yield from rest
    yield Heading("Rows whose removal alone changes the model")
    shown, rest = first_rows(section["deciding_rows"], "deciding_rows", 15)
    if shown:
        yield Grid([*grid(shown, _located(report)).columns, _changes(report, [row["terms"] for row in shown])])
    else:
        yield Text(f"None of the {section['rows_tried']:,} tried.")
    yield from rest


def check(report: Report) -> Iterator[Element]:
    section = report["check"]
    yield Heading("The saved model on these rows")
    yield Text(f"Terms: {names(section['saved_terms'])}.", "muted")
    yield _errors(report)
    yield from in_own_units(report)
    if "model" not in report:
        return
    yield from model.equation(report, "Its selection, repeated on these rows")
    if section["same_terms"]:
        yield Text("The terms are the same.", "good")
    for label, terms in (("Now in", section["added"]), ("Now out", section["removed"])):
        if terms:
            yield Text(f"{label}: {names(terms)}.", "strong")
    if not section["same_terms"]:
        yield Text(
            "Selections often change by chance; its score tells better whether the saved model still serves.", "muted"
        )
