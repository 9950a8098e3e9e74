"""The part of a report that shows how the terms were chosen."""

from typing import cast

from stepsel.design.design import Design
from stepsel.models.protocols import Problem
from stepsel.phrases import statistic_in_prose
from stepsel.records.model import without_press
from stepsel.records.notes import note, warning
from stepsel.records.report import Findings, ReportPart
from stepsel.records.search import Step, Subset
from stepsel.select.position import describe
from stepsel.select.selector import Selection
from stepsel.select.stepping import StepTrace
from stepsel.select.subsets import SubsetTrace


def search_part(problem: Problem, selection: Selection, has_press: bool) -> ReportPart:
    if isinstance(selection.trace, StepTrace):
        return _steps(problem.design, selection.trace)
    if isinstance(selection.trace, SubsetTrace):
        return _subsets(problem, selection.trace, has_press or selection.trace.criterion == "press")
    return ReportPart({})


def _steps(design: Design, trace: StepTrace) -> ReportPart:
    steps: list[Step] = []
    for number, taken in enumerate(trace.steps, 1):
        (move,) = describe(design, trace.end.criterion, taken.move.alone(), [taken.parents])
        steps.append(cast(Step, {"step": number, **move, "by_hand": taken.is_by_hand, **taken.after.statistics()}))
        if taken.candidates is not None:
            steps[-1]["candidates"] = taken.candidates
    findings: Findings = {"start": trace.start.statistics(), "steps": steps, "stop_reason": trace.stop_reason}
    findings["nearest_move"] = None if trace.nearest is None else trace.end.candidates([trace.nearest.alone()])[0]
    if trace.has_details and not trace.end.state.is_perfect:
        findings["final_candidates"] = trace.end.candidates(trace.end.permitted())
    return ReportPart(findings)


def _subsets(problem: Problem, trace: SubsetTrace, has_press: bool) -> ReportPart:
    found, names_of = trace.found, problem.design.terms.names_of
    subsets: list[Subset] = [
        {
            "size": subset.size,
            "rank": subset.standing,
            "terms": names_of(subset.terms),
            **(statistics if has_press else without_press(statistics)),
        }
        for subset, statistics in zip(found.subsets, found.statistics(), strict=True)
        if subset.standing
    ]
    # The best few by one criterion say nothing of the best by another.
    unasked = {"ebic"} if has_press else {"ebic", "press"}
    others = [
        name
        for name in problem.criteria_offered
        if name == trace.criterion or (name not in unasked and trace.can_rank(name))
    ]
    criteria = [trace.criterion] if trace.is_overall else others
    notes = []
    if trace.criterion == "press":
        message = (
            "PRESS ranks only the subsets listed, which are the best by SSE; one not listed may have a lower PRESS."
        )
        notes.append(note("press_among_listed", message))
    if found.unseen is not None:
        loss = "an SSE" if problem.design.coding.family == "gaussian" else "a deviance"
        better = f"could have {loss} up to {found.unseen.gap:.1%} lower"
        if (by := trace.criterion_gap()) is not None:
            name = statistic_in_prose(trace.criterion)
            better += (
                f", and beat the winner's {name} by up to {by:.4g}"
                if by
                else f", but none can beat the winner's {name}"
            )
        message = (
            "The search was stopped early, so these are the best subsets found, not proven the best. One not yet seen "
            f"{better}. Raise --time-limit, or narrow the search with --top or --max-size."
        )
        notes.append(warning("not_optimal", message))
    elif not found.is_whole:
        message = "The time limit left the lower ranks off the list; those shown are proven. Raise --time-limit."
        notes.append(warning("not_optimal", message))
    findings: Findings = {
        "subsets": subsets,
        "best_by": {criterion: names_of(trace.winner(criterion)) for criterion in criteria},
        "optimal": found.unseen is None and found.is_whole,
        "gap": 0.0 if found.unseen is None else found.unseen.gap,
        "criterion_gap": trace.criterion_gap(),
    }
    return ReportPart(findings, notes)
