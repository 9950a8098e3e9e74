"""The elements that show models side by side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stepsel.phrases import count_of, per_cent
from stepsel.records.model import INTERCEPT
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
    grid,
    marked,
)
from stepsel.report.families import family_of, vocabulary
from stepsel.report.glossary import FIELDS, with_interval
from stepsel.report.sections.search import IN, OUT, terms_used


def _by_key(model: Mapping[str, Any], lacks_constant: bool) -> dict[str, Any]:
    """Its coefficients by name, but the constant under "", as a column may have its name."""
    return {row["name"] if i or lacks_constant else "": row for i, row in enumerate(model["coefficients"])}


def _estimates(report: Report, models: Sequence[Mapping[str, Any]]) -> Iterator[Element]:
    ratio, settings = vocabulary(report).ratio, report["settings"]
    keys = ("ratio", "ratio_low", "ratio_high") if ratio else ("estimate", "ci_low", "ci_high")
    places = {term: i for i, term in enumerate(report["candidate_terms"])}
    every = {key: row for model in models for key, row in _by_key(model, settings["no_intercept"]).items()}
    parents = {term: parent for model in models for term, parent in model["curves"].items()}
    names = [name for name in every if name]
    if ratio:  # which a constant, a square or a spline does not have
        names = [name for name in names if parents.get(every[name]["term"]) in (None, every[name]["term"])]
    names.sort(key=lambda name: places[parents.get(every[name]["term"], every[name]["term"])])
    names = ["", *names] if "" in every and not ratio else names

    def cells(model: Mapping[str, Any], wanted: Sequence[str]) -> Iterator[Cell]:
        for row in map(_by_key(model, settings["no_intercept"]).get, wanted):
            if row is None or row["is_base"]:
                yield Cell("" if row is None else "base", "muted")
            elif ratio and row["term"] in model["curves"]:
                yield Cell("curved", "muted")  # so that no one ratio describes it
            else:
                yield Cell(with_interval(*(row[key] for key in keys)))

    robust = (
        f", clustered by {settings['cluster']}" if settings["cluster"] else ", by HC3" if settings["robust"] else ""
    )
    yield Heading(f"{ratio or 'Estimate'}s, with {per_cent(settings['confidence'])} intervals{robust}")
    shown, rest = first_rows([{"key": name, "name": name or INTERCEPT} for name in names], "estimates")
    columns = (GridColumn(m["name"], False, list(cells(m, [row["key"] for row in shown]))) for m in models)
    yield Grid([column("name", shown), *columns])
    yield from rest


def comparison(report: Report) -> Iterator[Element]:
    groups: dict[tuple[Any, ...], list[Any]] = {}
    for model in report["models"]:
        groups.setdefault((*model["terms"], model.get("penalty")), []).append(model)
    models = [same[0] for same in groups.values()]
    terms = terms_used(report, models)
    yield Heading("Terms")
    marks = [GridColumn(m["name"], False, [IN if term in m["terms"] else OUT for term in terms]) for m in models]
    yield Grid([GridColumn("Term", True, list(map(Cell, terms))), *marks])
    for first, *twins in groups.values():
        if twins:
            yield Text(f"The same model as {first['name']}: {', '.join(twin['name'] for twin in twins)}.", "muted")

    if report["settings"]["models"]:
        yield from _estimates(report, report["models"])

    yield Heading("Fit")
    keys = vocabulary(report).compared
    columns = [GridColumn("", True, [Cell(FIELDS[key].label) for key in keys])]
    for model in models:
        cells = []
        for key in keys:
            text, won = FIELDS[key].text(model[key]), model["name"] in report["winners"].get(key, [])
            cells.append(Cell(f"▲ {text}", "good") if won and model[key] is not None else Cell(text))
        columns.append(GridColumn(model["name"], False, cells))
    yield Grid(columns)
    shrunken = " The lasso's fit is that of its shrunken estimates." if models[-1].get("penalty") else ""
    yield Text(f"▲ marks the winner.{shrunken}", "muted")
    yield Figure("comparison")
    if "validation" in report:
        rows = count_of(report["validation"]["n"], "row")
        yield Heading(
            f"Cross-validation on {rows}" if report["validation"]["kind"] == "cv" else f"Validation on {rows}"
        )
        if report["validation"]["kind"] == "cv" and not report["settings"]["models"]:
            yield Text("Each method selects afresh in each fold, so two that agree above can differ here.", "muted")
        judged = {"gaussian": "mspr", "binomial": "validation_auc mean_deviance"}.get(
            family_of(report), "mean_deviance"
        )
        wins = [model["name"] in report["winners"].get(judged.split()[-1], []) for model in report["models"]]
        winner = GridColumn("", True, [marked(won, "▲", "good") for won in wins])
        yield Grid([column("name", report["models"], "Model"), *grid(report["models"], judged).columns, winner])
    names = [model["name"] for model in models]
    if tests := [test for test in report["tests"] if test["reduced"] in names and test["full"] in names]:
        yield Heading("Nested models: does the larger one fit better?")
        yield grid(tests, f"reduced full df {vocabulary(report).test} p_value")._replace(repeated=2)
