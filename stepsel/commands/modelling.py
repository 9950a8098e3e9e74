"""fit and every method of selection: choose the terms, then report the model."""

from typing import Any, NamedTuple

from stepsel.assess.conclusion import Merit, conclusion
from stepsel.assess.residual_checks import Residuals, misfit_warnings
from stepsel.assess.validation import Scores
from stepsel.commands.outcome import FinalModel, Outcome
from stepsel.commands.parts.lasso import lasso_part, refit, refit_tests, tuning_scores
from stepsel.commands.parts.model import final_tests, model_part
from stepsel.commands.parts.search import search_part
from stepsel.commands.parts.validation import validation_part
from stepsel.commands.planning import Plan, minding_neighbours
from stepsel.commands.preparing import error_kind, prepare, read_input, settled
from stepsel.deadline import Deadline
from stepsel.design.terms import Terms
from stepsel.io.table import Table
from stepsel.models.fitted import FittedModel, Model, Summary
from stepsel.models.protocols import Problem
from stepsel.options.commands import FitOptions
from stepsel.options.search import TimeLimit
from stepsel.records.model import FinalTest, without_press
from stepsel.records.notes import Note, note
from stepsel.records.report import ReportPart
from stepsel.select.lasso import LassoTrace
from stepsel.select.methods import mentions_of, selector_for
from stepsel.select.selector import Selection, Selector, select_again

_FLATTERED = note(
    "after_selection",
    "The tests and intervals in the model's tables do not allow for the selection, so they flatter it.",
)


class Modelled(NamedTuple):
    """One selection on one table, with what it takes to repeat it."""

    plan: Plan
    terms: Terms
    repeatable: Selector
    deadline: Deadline
    outcome: Outcome


def run(data: Any, options: FitOptions) -> Outcome:
    return select_and_fit(read_input(data, options, mentions_of(options)), options).outcome


def select_and_fit(table: Table, options: FitOptions, later_repeats: int = 0) -> Modelled:
    plan = prepare(table, options, mentions_of(options))
    problem, design, is_searched = plan.problem, plan.problem.design, options.method != "fit"
    options, notes, resolved, has_press = settled(plan, options, is_searched)

    deadline = Deadline(options.seconds_allowed()) if isinstance(options, TimeLimit) else Deadline()
    chosen = _choose(plan, options, later_repeats, deadline)
    residuals = Residuals.of(chosen.unpenalised or chosen.model)
    plan, on_neighbours = minding_neighbours(plan, residuals, options.tunes())
    if plan.prefers_runs and options.tunes():
        chosen = _choose(plan, options, later_repeats, deadline)
    selector, selection, model, unpenalised = chosen
    if not selection.is_proven:  # if by Ctrl-C, nothing more is wanted either
        deadline = Deadline(0)
    errors = error_kind(problem, options)
    summary = model.summary(options.confidence, errors)
    tested: Summary | None = summary
    if chosen.is_shrunken:
        tested = None if unpenalised is None else unpenalised.summary(options.confidence, errors)

    known_numbers = {table.columns[j].name for j in table.names.get_all(options.numeric, "--numeric")}
    notes += [*on_neighbours, *misfit_warnings(design, residuals, known_numbers)]
    notes += _on_fixed_effects(table, options.cluster, summary)
    again = selector.for_repeats()
    scores = plan.scores([selection], lambda rest: [select_again(again, rest, deadline)])
    if isinstance(selection.trace, LassoTrace) and plan.validator is None and options.cv is None:
        scores = tuning_scores(problem, selection.trace)
    refitted = None if unpenalised is None or tested is None else (unpenalised, tested.coefficients)
    validation = (
        validation_part(plan, scores, summary.predictor, refitted, is_searched)
        if isinstance(scores, Scores)
        else scores
    )

    if is_searched:
        summary = _allowing_for_search(summary, scores, has_press)
    tests, on_model = _model_parts(problem, chosen, summary, tested, options, has_press)
    parts = [ReportPart({}, notes), search_part(problem, selection, has_press), *on_model, validation]
    if is_searched:
        parts.insert(0, _conclusion_part(plan, tests, summary, scores))
    final = FinalModel(model, errors, summary.predictor, unpenalised)
    return Modelled(plan, selection.terms, again, deadline, Outcome(design.summary, parts, final, resolved=resolved))


class _Chosen(NamedTuple):
    selector: Selector
    selection: Selection
    model: Model  # as it is reported and saved
    unpenalised: FittedModel | None  # the same, unless that is shrunken

    @property
    def is_shrunken(self) -> bool:
        return self.selection.model is not None


def _choose(plan: Plan, options: FitOptions, later_repeats: int, deadline: Deadline) -> _Chosen:
    problem = plan.problem
    selector = selector_for(options, problem.design, plan.repeats + later_repeats, plan.tuning(options))
    selection = selector.select(problem, deadline)
    if selection.model is not None:
        return _Chosen(selector, selection, selection.model, refit(problem, selection.terms))
    model = problem.fit(selection.terms)
    return _Chosen(selector, selection, model, model)


def _model_parts(
    problem: Problem, chosen: _Chosen, summary: Summary, tested: Summary | None, options: FitOptions, has_press: bool
) -> tuple[list[FinalTest] | None, list[ReportPart]]:
    """With the tests of its terms, if they can be made. `tested` is the summary of the unpenalised model."""
    _, selection, _, unpenalised = chosen
    is_searched, design = options.method != "fit", problem.design
    checks = [ReportPart({"diagnostics": unpenalised.diagnostics()})] if options.diagnostics and unpenalised else []
    if chosen.is_shrunken or unpenalised is None:
        tests = refit_tests(problem, selection.terms, tested)
        return tests, [lasso_part(problem, selection, summary, tested, tests or [], has_press), *checks]
    tests = final_tests(problem, selection.terms, summary, is_searched)
    is_cheap = design.coding.family == "gaussian"  # in other families it takes a fit for each term
    sequential = unpenalised.sequential() if is_cheap or options.diagnostics or not is_searched else None
    flattered = ReportPart({}, [_FLATTERED] if is_searched and selection.terms != design.forced else [])
    return tests, [model_part(problem, selection, summary, tests, sequential), *checks, flattered]


def _on_fixed_effects(table: Table, cluster: str | None, summary: Summary) -> list[Note]:
    name = None if cluster is None else table.columns[table.names.get(cluster, "--cluster")].name
    if not any(variable.column == name and variable.levels for variable in summary.predictor.coding.variables):
        return []
    message = (
        f"{name} is both the cluster and a term, so the errors of its own levels mean nothing, and a cluster that is "
        "left out cannot be predicted. To validate on later rows of the same clusters, add --time."
    )
    return [note("cluster_in_model", message)]


def _allowing_for_search(summary: Summary, scores: Scores | ReportPart, has_press: bool) -> Summary:
    statistics, predictor = summary.statistics, summary.predictor
    if isinstance(scores, Scores):
        predictor = predictor.widened(float(scores.errors.mspr[0]), statistics["parameters"], statistics["n"])
    return summary._replace(statistics=statistics if has_press else without_press(statistics), predictor=predictor)


def _conclusion_part(
    plan: Plan, tests: list[FinalTest] | None, summary: Summary, scores: Scores | ReportPart
) -> ReportPart:
    """`tests` is None if the terms cannot be tested."""
    adjusted = {test["term"]: p for test in tests or () if (p := test["p_adjusted"]) is not None}
    design, merit = plan.problem.design, _merit(plan, summary, scores)
    sentence, notes = conclusion(None if tests is None else adjusted, merit, len(design.forced), len(design.terms))
    return ReportPart({"conclusion": sentence}, notes)


def _merit(plan: Plan, summary: Summary, scores: Scores | ReportPart) -> Merit:
    family, fit = plan.problem.design.coding.family, summary.statistics
    if family == "gaussian":
        merit = Merit("r2", fit["r2"] or 0.0, fit["pred_r2"])
    elif family == "binomial":
        merit = Merit("auc", fit["auc"] or 0.0, fit["auc"])
    else:
        explained = (summary.anova[0]["deviance"] or 0.0) / (summary.anova[-1]["deviance"] or 1.0)
        merit = Merit("deviance_explained", explained, explained)
    if isinstance(scores, Scores):
        found: dict[str, Any] = {"r2": float(scores.errors.r2[0]), **scores.errors.measures[0]}
        return merit._replace(new=found.get(merit.measure))
    has_rows_to_spare = plan.validator is None and plan.cv is None  # so that the search can hardly flatter the fit
    return merit if has_rows_to_spare else merit._replace(new=None)
