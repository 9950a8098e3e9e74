"""The final model's part of a report, with the notes that it calls for."""

import math
from collections.abc import Iterator, Sequence
from typing import cast

from stepsel.assess.adjusted import adjusted_p_values
from stepsel.design.coding import Coding
from stepsel.design.design import Design
from stepsel.design.terms import Terms
from stepsel.models import hierarchy
from stepsel.models.fitted import Summary
from stepsel.models.protocols import Moves, Problem, State
from stepsel.phrases import listed
from stepsel.records.model import FinalTest, ModelSummary, SequentialTest, TermTest
from stepsel.records.notes import Note, note
from stepsel.records.report import ReportPart
from stepsel.select.selector import Selection


def final_tests(problem: Problem, selected: Terms, summary: Summary, is_searched: bool) -> list[FinalTest]:
    """For each term that is no parent of another: its test as if it had entered last."""
    candidates, state = problem.design.terms, problem.state(selected, among=selected)
    moves = state.removals(hierarchy.removable(candidates, state.inside).nonzero()[0])
    tests, robust = dict(zip(moves.terms.tolist(), moves.tests(), strict=True)), summary.robust_p_values
    final = {
        term: cast(float, test["p_value"] if robust is None else robust.get(candidates.names[term], math.nan))
        for term, test in tests.items()
    }
    adjusted = adjusted_p_values(problem, selected, final) if is_searched else {}
    inflation = {size["term"]: size["gvif"] for size in summary.sizes}
    return [
        {
            "term": candidates.names[term],
            **test,
            "p_adjusted": adjusted.get(term),
            "p_robust": None if robust is None else final[term],
            "gvif": inflation.get(candidates.names[term]),
        }
        for term, test in tests.items()
    ]


def model_record(
    design: Design, terms: Terms, summary: Summary, tests: list[FinalTest], sequential: list[SequentialTest] | None
) -> ModelSummary:
    return {
        "target": design.coding.target.name,
        "family": design.coding.family,
        "event": design.coding.event,
        **summary.facts,
        "terms": design.terms.names_of(terms),
        "curves": summary.predictor.coding.curves(),
        "forced": design.terms.names_of(design.forced),
        "candidate_columns": list(dict.fromkeys(variable.column for variable in design.coding.variables)),
        "fit": summary.statistics,
        "anova": summary.anova,
        "coefficients": summary.coefficients,
        "term_tests": tests,
        "term_sizes": summary.sizes,
        "sequential": sequential,
        "predictor": summary.predictor.saved(),
    }


def model_part(
    problem: Problem,
    selection: Selection,
    summary: Summary,
    tests: list[FinalTest],
    sequential: list[SequentialTest] | None,
) -> ReportPart:
    design, candidates = problem.design, problem.design.terms
    state = problem.state(selection.terms)
    model = model_record(design, selection.terms, summary, tests, sequential)
    excluded = _tests(design, hierarchy.entries(candidates, state, bring_parents=True))
    notes = [
        *_dependence_notes(problem, state, selection.redundant),
        *summary.notes,
        *problem.notes(),
        *rows_lost_to_unused(design, summary.predictor.coding),
    ]
    return ReportPart({"candidate_terms": candidates.names, "model": model, "excluded": excluded}, notes)


def _tests(design: Design, moves: Moves) -> list[TermTest]:
    return [{"term": design.terms.names[term], **test} for term, test in zip(moves.terms, moves.tests(), strict=True)]


def _dependence_notes(problem: Problem, final: State, redundant: Sequence[int]) -> Iterator[Note]:
    """For the terms that were set aside at the start, and those that the final model spans."""
    design = problem.design
    if redundant:
        others = dict.fromkeys((*design.forced, *range(len(design.terms))))
        rest = problem.state(term for term in others if term not in redundant)
        yield from (_dependence(design, rest, term, "was set aside") for term in redundant)
    if problem.full.has_aliased_columns:
        moves = hierarchy.entries(design.terms, final, bring_parents=False)
        blocked = [term for term in moves.terms[moves.df == 0].tolist() if term not in redundant]
        yield from (_dependence(design, final, term, "cannot enter") for term in blocked)


def _dependence(design: Design, state: State, term: int, fate: str) -> Note:
    reason = "it is constant in the rows used"
    if others := design.terms.names_of(state.depends_on(term)):
        reason = f"it adds nothing, being an exact combination of {listed(others)}"
    return note("dependent_term", f"{design.terms.names[term]} {fate}: {reason}.")


def rows_lost_to_unused(design: Design, used: Coding) -> Iterator[Note]:
    needed = {variable.column for variable in (*used.variables, used.target)} | set(used.side_columns)
    unused = {name: count for name, count in design.summary["missing"].items() if name not in needed}
    is_heavy = any(item["code"] == "row_loss" for item in design.notes)
    if is_heavy and sum(unused.values()) > design.summary["rows_dropped"] / 2:
        costly = listed(sorted(unused, key=lambda name: -unused[name]), 4)
        message = f"The model does not use {costly}. To regain the rows that this cost, run again with --exclude."
        yield note("rows_lost_to_unused", message)
