"""The elements of a lasso: its order of entry, its penalty, and its estimates beside the refit's."""

from collections.abc import Iterator, Mapping
from typing import Any

from stepsel.records.model import Coefficient
from stepsel.records.report import Report
from stepsel.report.document import (
    Cell,
    Element,
    Figure,
    Grid,
    GridColumn,
    Heading,
    Text,
    column,
    first_rows,
    marked,
    tone_if,
)
from stepsel.report.families import family_of, vocabulary
from stepsel.report.glossary import significant
from stepsel.report.sections import model
from stepsel.report.sections.belief import FOLDS

_MOST_ENTRIES, _ENTRIES_BEYOND = 40, 10  # shown in all, and after the last selected term
_MOST_COEFFICIENTS = 200


def error_label(report: Report) -> str:
    return "CV MSE" if family_of(report) == "gaussian" else "CV deviance"


def tested_coefficients(report: Report) -> list[Coefficient]:
    """Those with standard errors: a lasso's are its refit's."""
    refit = report["lasso"]["refit"] if "lasso" in report else None
    return report["model"]["coefficients"] if refit is None else refit["coefficients"]


def rule(report: Report) -> str:
    settings, section = report["settings"], report["lasso"]
    penalty = f"The penalty is {significant(section['penalty'], 4)}"
    if not isinstance(settings["penalty"], str):
        return f"{penalty}, as given."
    folds = FOLDS[section["scheme"] or ""].format(f"{section['folds']:,}")
    if settings["penalty"] == "min":
        return f"{penalty}, which has the least error over {folds}."
    return f"{penalty}: the largest whose error over {folds} is within one standard error of the least."


def path(report: Report) -> Iterator[Element]:
    section = report["lasso"]
    at = {point["penalty"]: point for point in section["path"]}
    yield Heading("Order of entry" if report["settings"]["l1_ratio"] else "Path")
    if not report["settings"]["l1_ratio"]:
        yield Text("A ridge shrinks every term, and leaves none out.")
        yield Figure("lasso_path")
    elif entries := section["entries"]:
        last = max((i for i, entry in enumerate(entries) if entry["selected"]), default=0)
        shown, rest = first_rows(entries, "entries", min(_MOST_ENTRIES, last + 1 + _ENTRIES_BEYOND))
        points = [at[entry["penalty"]] for entry in shown]
        yield Text("As the penalty falls, terms enter. Those that enter at one penalty share a step.", "muted")
        yield Grid(
            [
                column("step", shown),
                column("term", shown, tones=[tone_if(entry["selected"], "strong") for entry in shown]),
                column("penalty", shown),
                column("explained", points),
                *([] if section["penalty_min"] is None else [column("cv_error", points, error_label(report))]),
                GridColumn("Selected", True, [marked(entry["selected"], "yes", "good") for entry in shown]),
            ],
            repeated=2,
        )
        yield from rest
        yield Figure("lasso_path")
    else:
        yield Text("No term enters on the path.")
    yield Heading("Penalty")
    yield Text(rule(report))
    if section["penalty_min"] is not None and section["penalty_1se"] is not None:
        rules = {"1se": at[section["penalty_1se"]], "min": at[section["penalty_min"]]}
        points, tones = list(rules.values()), [tone_if(key == report["settings"]["penalty"], "good") for key in rules]
        yield Grid(
            [
                GridColumn("--penalty", True, list(map(Cell, rules, tones))),
                column("penalty", points, tones=tones),
                GridColumn("Terms", False, [Cell(f"{len(point['terms']):,}") for point in points]),
                column("cv_error", points, error_label(report)),
                column("cv_std_error", points),
            ]
        )
        yield Figure("lasso_errors")


def coefficients(report: Report) -> Iterator[Element]:
    refit, ratio = report["lasso"]["refit"], vocabulary(report).ratio
    yield Heading("Coefficients" if refit is None else "Coefficients, shrunken and refitted")
    shown, rest = first_rows(model.in_reading_order(report), "coefficients", _MOST_COEFFICIENTS)
    are_effects = [model.is_effect(report, row) for row in shown]

    def ratios(rows: Any, label: str) -> list[GridColumn]:
        effects = [
            {"ratio": row.get("ratio") if is_effect else None} for row, is_effect in zip(rows, are_effects, strict=True)
        ]
        return [column("ratio", effects, label, null="")] if ratio else []

    columns = [
        column("name", shown),
        column("estimate", shown, "Shrunken", ["strong"] * len(shown)),
        *ratios(shown, ratio),
    ]
    if refit is not None:
        places = {id(row): i for i, row in enumerate(report["model"]["coefficients"])}
        beside: list[Mapping[str, Any]] = [refit["coefficients"][places[id(row)]] for row in shown]
        columns += [column("estimate", beside, "Refitted"), *ratios(beside, ratio)]
        columns += [column("std_error", beside), column("p_value", beside)]
    yield Grid(columns)
    yield from rest
    if refit is not None:
        how = model.how_estimated(report, refit["estimator"])
        yield Text(
            f"predict uses the shrunken estimates. The refit is of the same terms without shrinking{how}.", "muted"
        )
    yield from model.on_codings(report)
    yield Figure("curves")
    yield Figure("risks" if family_of(report) == "binomial" else "residuals")
