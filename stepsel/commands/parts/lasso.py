"""The lasso's part of a report: its path, its shrunken model, and the refit beside it."""

from collections.abc import Iterator

import numpy as np

from stepsel.assess.validation import Scores, fold_scores
from stepsel.commands.parts.model import final_tests, model_record, rows_lost_to_unused
from stepsel.design.design import Design
from stepsel.design.terms import Terms
from stepsel.errors import DataError
from stepsel.models.fitted import FittedModel, Summary
from stepsel.models.protocols import Problem
from stepsel.records.model import FinalTest, without_press
from stepsel.records.notes import Note, note, warning
from stepsel.records.report import Findings, ReportPart
from stepsel.records.search import Entry, LassoSummary, PathPoint, Refit
from stepsel.select.lasso import LassoTrace
from stepsel.select.selector import Selection

# Of the notes on an unpenalised model, those that hold for a shrunken one too.
_STILL_TRUE = {"lone_explainer", "weights_as_counts", "robust_undefined"}
_REWORDED = {
    "perfect_fit": "Without shrinking, these terms fit every row exactly. Is the target computed from them?",
    "overdispersed": "The target varies more than its family allows, so the refit's tests overstate the evidence, "
    "unless they are made with --robust hc3 or --cluster.",
}


def refit(problem: Problem, terms: Terms) -> FittedModel | None:
    """None if the rows cannot bear these terms without a penalty."""
    if len(problem.design.terms.columns_of(terms)) + problem.design.intercept >= problem.distinct_rows:
        return None
    try:
        return problem.fit(terms)
    except DataError:
        return None


def refit_tests(problem: Problem, terms: Terms, unpenalised: Summary | None) -> list[FinalTest] | None:
    """None if they cannot be made. They take fits of parts of the model, which need not converge."""
    try:
        return None if unpenalised is None else final_tests(problem, terms, unpenalised, is_searched=True)
    except DataError:
        return None


def tuning_scores(problem: Problem, trace: LassoTrace) -> Scores | ReportPart:
    """On the folds of the path, which need no more fits."""
    if trace.folds is None or trace.curve is None:
        return ReportPart({})
    scorers = [None if scorer is None else [scorer] for scorer in trace.path.scorers(trace.penalty)]
    return fold_scores(problem, trace.folds, scorers, 1)._replace(is_tuning=trace.is_tuned)


def lasso_part(
    problem: Problem,
    selection: Selection,
    shrunken: Summary,
    unpenalised: Summary | None,
    tests: list[FinalTest],
    has_press: bool,
) -> ReportPart:
    design, trace = problem.design, selection.trace
    assert isinstance(trace, LassoTrace)
    assert selection.model is not None
    path, entries = _along_path(design, trace, selection.terms)
    record: LassoSummary = {
        "penalty": trace.penalty,
        "penalty_min": None if trace.curve is None else trace.curve.penalty_min,
        "penalty_1se": None if trace.curve is None else trace.curve.penalty_1se,
        "df": selection.model.degrees_of_freedom,
        "folds": 0 if trace.folds is None else trace.folds.number,
        "scheme": None if trace.folds is None else trace.folds.scheme,
        "path": path,
        "entries": entries,
        "refit": None if unpenalised is None else _refit(unpenalised, has_press),
    }
    inherited = [*(() if unpenalised is None else unpenalised.notes), *problem.notes()]
    notes = [
        *(item for item in inherited if item["code"] in _STILL_TRUE),
        *(warning(item["code"], _REWORDED[item["code"]]) for item in inherited if item["code"] in _REWORDED),
        *shrunken.notes,
        *_notes(record, len(design.forced) < len(selection.terms) < len(design.terms), trace.is_tuned),
        *rows_lost_to_unused(design, shrunken.predictor.coding),
    ]
    model = model_record(design, selection.terms, shrunken, tests, None)
    findings: Findings = {"candidate_terms": design.terms.names, "lasso": record, "model": model, "excluded": []}
    return ReportPart(findings, notes)


def _refit(summary: Summary, has_press: bool) -> Refit:
    return {
        "estimator": summary.facts.get("estimator", "maximum_likelihood"),
        "fit": summary.statistics if has_press else without_press(summary.statistics),
        "coefficients": summary.coefficients,
    }


def _along_path(design: Design, trace: LassoTrace, selected: Terms) -> tuple[list[PathPoint], list[Entry]]:
    (penalised, sizes), penalties, curve = trace.path.sizes(), trace.path.penalties.tolist(), trace.curve
    terms = np.array([*penalised, *design.forced], dtype=np.intp)
    names, order = np.array([design.terms.names[term] for term in terms], dtype=object), terms.argsort()
    columns = np.vstack([sizes, np.full((len(design.forced), len(penalties)), np.nan)])[order].T
    path: list[PathPoint] = [
        {
            "penalty": penalties[at],
            "terms": names[order[own != 0]].tolist(),
            "cv_error": None if curve is None else curve.errors[at],
            "cv_std_error": None if curve is None else curve.std_errors[at],
            "explained": explained,
            "std_estimates": own[own != 0].tolist(),
        }
        for at, (own, explained) in enumerate(zip(columns, trace.path.explained.tolist(), strict=True))
    ]
    if not penalised:
        return path, []
    firsts = (sizes != 0).argmax(axis=1)
    steps, chosen = np.unique(firsts, return_inverse=True)[1] + 1, set(selected)
    return path, [
        {"step": int(steps[i]), "term": names[i], "penalty": penalties[firsts[i]], "selected": penalised[i] in chosen}
        for i in np.lexsort((-np.abs(sizes[range(len(firsts)), firsts]), firsts))
    ]


def _notes(record: LassoSummary, has_selected: bool, is_tuned: bool) -> Iterator[Note]:
    if record["refit"] is None:
        yield note("no_unpenalised_fit", "The rows cannot bear these terms without a penalty, so there is no refit.")
    elif has_selected:
        yield note("after_selection", "The refit's tests do not allow for the selection, so they flatter it.")
    if is_tuned and record["penalty_min"] == record["path"][-1]["penalty"]:
        message = "The error was still falling where the path ends, so a smaller --penalty may predict better."
        yield note("end_of_path", message)
