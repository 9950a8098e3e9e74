"""compare: several models on the same rows."""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any, NamedTuple, cast

import numpy as np

from stepsel.assess.residual_checks import Residuals
from stepsel.assess.validation import Scores
from stepsel.commands.outcome import Outcome
from stepsel.commands.parts.validation import validation_notes, validation_record
from stepsel.commands.planning import Plan, minding_neighbours
from stepsel.commands.preparing import error_kind, prepare, read_input, settled
from stepsel.deadline import Deadline
from stepsel.design.request import Mentions
from stepsel.errors import DataError, StepselError
from stepsel.models.fitted import Model
from stepsel.models.protocols import Problem
from stepsel.options.commands import CompareOptions
from stepsel.options.search import DIRECTIONS, LevelOptions
from stepsel.phrases import listed
from stepsel.records.model import HIGHER_IS_BETTER, SHRINKABLE, without_press
from stepsel.records.notes import Note, note, warning
from stepsel.records.report import Findings, ReportPart
from stepsel.records.search import ComparedCoefficient, ComparedModel, NestedTest, NewRowScores
from stepsel.records.trust import Measures
from stepsel.select.lasso import Lasso, LassoTrace
from stepsel.select.methods import by_p_value, every_term
from stepsel.select.selector import Fixed, Selection, Selector
from stepsel.select.stepping import Stepping
from stepsel.select.subsets import Subsets, SubsetTrace

MOST_COLUMNS_FOR_SUBSETS = 40
_BEST_BY = ("adj_r2", "cp", "aic", "sbc")
_JUDGED = ("adj_r2", "rmse", "cp", "aic", "aicc", "sbc", "press", "pred_r2", "mspr", "mean_deviance", "validation_auc")


class Lineup(NamedTuple):
    models: dict[str, Selection]
    notes: list[Note]
    is_proven: bool = True


def run(data: Any, options: CompareOptions) -> Outcome:
    named = options.terms_by_model()
    mentions = Mentions({"--model": [text for terms in named.values() for text in terms]}, decide_rows=bool(named))
    plan = prepare(read_input(data, options, mentions), options, mentions)
    deadline = Deadline() if named else Deadline(options.time_limit)
    options, notes, resolved, has_press = settled(plan, options, is_searched=not named)

    def line_up(problem: Problem) -> Lineup:
        return _named(problem, named) if named else _automatic(problem, options, deadline, plan.repeats)

    lineup = line_up(plan.problem)
    largest = max((selection.terms for selection in lineup.models.values()), key=len)
    plan, on_neighbours = minding_neighbours(plan, Residuals.of(plan.problem.fit(largest)), options.tunes())
    lasso = Lasso("1se", 1.0, plan.tuning(options))
    if not named:
        lineup = _with_lasso(lineup, lasso, plan.problem)

    def line_up_again(rest: Problem) -> Lineup:
        found = line_up(rest)
        return _with_lasso(found, lasso, rest) if not named and "lasso" in lineup.models else found

    validation, on_new_rows = _validated(plan, lineup.models, line_up_again, deadline)
    opening = ReportPart({"optimal": lineup.is_proven}, [*notes, *on_neighbours, *lineup.notes])
    parts = [opening, validation, _side_by_side(plan.problem, lineup.models, on_new_rows, has_press, options)]
    return Outcome(plan.problem.design.summary, parts, resolved=resolved)


def _named(problem: Problem, named: dict[str, Sequence[str]]) -> Lineup:
    candidates, lineup = problem.design.terms, Lineup({}, [])
    for name, names in named.items():
        given = problem.design.find(names, "--model")
        terms = candidates.with_parents(given)
        try:
            selection = Fixed(terms).select(problem, Deadline())
        except DataError as error:
            raise DataError(f"--model {name}: {error}") from None
        lineup.models[name] = selection
        if parents := candidates.names_of(set(terms) - set(given)):
            message = f"{name} also has {listed(parents)}, which its products or squares need."
            lineup.notes.append(note("parents_added", message))
        if redundant := candidates.names_of(selection.redundant):
            lineup.notes.append(note("dependent_term", f"{name} is without {listed(redundant)}: no rank is added."))
    return lineup


def _automatic(problem: Problem, levels: LevelOptions, deadline: Deadline, repeats: int) -> Lineup:
    models, notes, is_proven = {}, [], True
    selectors: dict[str, Selector] = {"full": every_term(problem.design)}
    selectors |= {direction: Stepping(direction, by_p_value(levels), is_reported=False) for direction in DIRECTIONS}
    for name, selector in selectors.items():
        try:
            models[name] = selector.select(problem, deadline)
        except DataError:
            if name == "forward":  # then not even the forced terms can be fitted
                raise
            notes.append(
                note("model_left_out", f"{name} is left out: it has more coefficients than the rows can bear.")
            )
    if problem.design.coding.width > MOST_COLUMNS_FOR_SUBSETS:
        message = f"Best subsets are left out above {MOST_COLUMNS_FOR_SUBSETS} design columns. Run allsubsets --top 1."
        notes.append(note("model_left_out", message))
    elif "full" not in models:
        message = "Best subsets are left out: with so few rows, large ones fit by chance. Run allsubsets --max-size."
        notes.append(note("model_left_out", message))
    else:
        traces = _subset_searches(problem, deadline, repeats)
        models |= {
            f"best_{name}": Selection(trace.winner(name)) for name, trace in traces.items() if trace.can_rank(name)
        }
        if not (is_proven := all(trace.found.unseen is None for trace in traces.values())):
            notes.append(warning("not_optimal", "The subset search met the time limit, so its winners are not proven."))
    notes.append(note("after_selection", "These statistics and tests do not allow for the selection; validation does."))
    return Lineup(models, notes, is_proven)


def _with_lasso(lineup: Lineup, lasso: Lasso, problem: Problem) -> Lineup:
    design = problem.design
    if design.coding.family not in SHRINKABLE or len(design.forced) == len(design.terms):
        return lineup
    try:
        return lineup._replace(models=lineup.models | {"lasso": lasso.select(problem, Deadline())})
    except StepselError as error:
        return lineup._replace(notes=[*lineup.notes, note("model_left_out", f"lasso is left out. {error}")])


def _subset_searches(problem: Problem, deadline: Deadline, repeats: int) -> dict[str, SubsetTrace]:
    """By criterion. The best of each size serve them all, but for only two it is quicker to search twice."""
    criteria = [name for name in _BEST_BY if name in problem.criteria_offered]
    if len(criteria) > 2:
        return dict.fromkeys(criteria, Subsets("sbc", repeats=repeats).search(problem, deadline))
    return {name: Subsets(name, is_overall=True).search(problem, deadline) for name in criteria}


def _validated(
    plan: Plan, models: dict[str, Selection], line_up: Callable[[Problem], Lineup], deadline: Deadline
) -> tuple[ReportPart, list[NewRowScores]]:
    """With each model's scores."""

    def choose_again(rest: Problem) -> list[Selection]:
        deadline.check()
        found = line_up(rest).models
        deadline.check()
        if not found.keys() >= models.keys():
            raise DataError("A model cannot be fitted without this fold.")
        return [found[name] for name in models]

    scores = plan.scores(list(models.values()), choose_again)
    if not isinstance(scores, Scores):
        return scores, [_new_row_scores(plan, np.nan, {}) for _ in models]
    record = validation_record(scores, None)
    pairs = zip(scores.errors.mspr.tolist(), scores.errors.measures, strict=True)
    return ReportPart({"validation": record}, validation_notes(record)), [
        _new_row_scores(plan, *pair) for pair in pairs
    ]


def _new_row_scores(plan: Plan, mspr: float, measures: Measures) -> NewRowScores:
    if plan.problem.design.coding.family == "gaussian":
        return {"mspr": mspr}
    return {"mspr": mspr, "mean_deviance": measures.get("mean_deviance"), "validation_auc": measures.get("auc")}


def _side_by_side(
    problem: Problem,
    models: dict[str, Selection],
    on_new_rows: list[NewRowScores],
    has_press: bool,
    options: CompareOptions,
) -> ReportPart:
    design = problem.design
    plain = {name: selection.terms for name, selection in models.items() if selection.model is None}
    estimates = {terms: _estimates(problem, problem.fit(terms), options) for terms in set(plain.values())}
    states = {name: problem.state(terms) for name, terms in plain.items()}
    fits = dict(zip(states, problem.statistics(list(states.values())), strict=True))
    rows: list[ComparedModel] = []
    for (name, selection), scores in zip(models.items(), on_new_rows, strict=True):
        terms, trace, shrunken = selection.terms, selection.trace, selection.model
        statistics = fits[name] if shrunken is None else shrunken.statistics()
        rows.append(
            {
                "name": name,
                "terms": design.terms.names_of(terms),
                "curves": design.coding.only(terms).curves(),
                **(statistics if has_press else without_press(statistics)),
                **scores,
                "penalty": trace.penalty if isinstance(trace, LassoTrace) else None,
                "coefficients": estimates[terms] if shrunken is None else _estimates(problem, shrunken, options),
            }
        )
    tests: list[NestedTest] = [
        {"reduced": small, "full": large, **states[large].test_against(states[small])}
        for small, large in permutations(plain, 2)
        if set(plain[small]) < set(plain[large]) and states[large].parameters > states[small].parameters
    ]
    findings: Findings = {
        "target": design.coding.target.name,
        "event": design.coding.event,
        "candidate_terms": design.terms.names,
        "models": rows,
        "tests": tests,
        "winners": {key: names for key in _JUDGED if (names := _winners(rows, key))},
    }
    if (
        has_press
        and "press" in problem.criteria_offered
        and np.isnan(np.array([row["press"] for row in rows if row["name"] in states], dtype=float)).any()
    ):
        return ReportPart(
            findings, [note("leverage_one", "PRESS is undefined for a model in which a row has leverage 1.")]
        )
    return ReportPart(findings)


def _estimates(problem: Problem, model: Model, options: CompareOptions) -> list[ComparedCoefficient]:
    """With a row for each base level, before the other levels."""
    rows = list[ComparedCoefficient]()
    bases = {v.name: v.levels[0] for v in model.sample.coding.variables if v.levels and problem.design.intercept}
    for row in model.coefficients(options.confidence, error_kind(problem, options)):
        if (level := bases.pop(term := row["term"], None)) is not None:
            fixed = {key: value for key, value in (("estimate", 0.0), ("ratio", 1.0), ("percent", 0.0)) if key in row}
            base = dict.fromkeys(row) | fixed | {"name": f"{term}[{level}]", "term": term, "is_base": True}
            rows.append(cast(ComparedCoefficient, base))
        rows.append({**row, "is_base": False})
    return rows


def _winners(rows: list[ComparedModel], key: str) -> list[str]:
    values = np.array([dict(row).get(key) for row in rows], dtype=float)
    losses = -values if key in HIGHER_IS_BETTER else values
    if np.isnan(losses).all():
        return []
    return [
        row["name"] for row, wins in zip(rows, np.isclose(losses, np.nanmin(losses), 1e-10, 0), strict=True) if wins
    ]
