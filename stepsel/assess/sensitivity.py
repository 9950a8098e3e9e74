"""How a selection depends on the significance level, and on single rows."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stepsel import progress
from stepsel.assess.leaving_out import leaving_out_each
from stepsel.assess.resampling import resamples_per_task
from stepsel.deadline import Deadline, OutOfTime
from stepsel.design.terms import Terms
from stepsel.models.protocols import Problem
from stepsel.records.trust import DecidingRow, LevelRange
from stepsel.select.rules import ByPValue
from stepsel.select.selector import Selector, select_again
from stepsel.select.stacked import can_stack, select_where_clear
from stepsel.select.stepping import Stepping, StepTrace

HIGHEST_LEVEL = 0.5
EVERY_ROW_UP_TO, MOST_INFLUENTIAL = 2_000, 200


def level_map(problem: Problem, selector: Selector, deadline: Deadline) -> list[LevelRange] | None:
    """The model for each SLE = SLS; None if the selector has no such levels."""
    if not isinstance(selector, Stepping) or selector.rule.criterion != "p":
        return None
    ranges: list[LevelRange] = []
    with progress.task("Mapping levels") as report:
        for low, high, terms in _searches_by_level(problem, selector, deadline):
            if ranges and ranges[-1]["terms"] == terms:
                ranges[-1]["high"] = high
            elif high > low:
                ranges.append({"low": low, "high": high, "terms": terms})
            report(high / HIGHEST_LEVEL)
            if deadline.has_passed():
                break
    return ranges


def _searches_by_level(
    problem: Problem, selector: Stepping, deadline: Deadline
) -> Iterator[tuple[float, float, list[str]]]:
    """A search holds up to the next p-value that it compared, so no grid is needed."""
    boundary = -1e300
    while boundary < math.log(HIGHEST_LEVEL):
        level = boundary + 1e-12 * abs(boundary)
        selection = selector._replace(rule=ByPValue(level, level)).select(problem, deadline)
        assert isinstance(selection.trace, StepTrace)
        high = min(math.exp(selection.trace.next_level), HIGHEST_LEVEL)
        yield math.exp(boundary), high, problem.design.terms.names_of(selection.terms)
        boundary = selection.trace.next_level


class RowTrials(NamedTuple):
    deciding: list[DecidingRow]  # those whose removal alone changes the model
    planned: int
    tried: int
    failed: int  # without which no model could be fitted


def deciding_rows(problem: Problem, selector: Selector, selected: Terms, deadline: Deadline) -> RowTrials:
    lines, n = np.concatenate(list(problem.sample.only(()).map(lambda batch: batch.lines))), problem.sample.n
    rows = np.arange(n)
    if n > EVERY_ROW_UP_TO:
        cooks_d = problem.fit(selected).rows().cooks_d
        rows = np.sort(np.argsort(-np.nan_to_num(cooks_d, nan=np.inf), kind="stable")[:MOST_INFLUENTIAL])

    def without_row(rest: Problem) -> Terms:
        return select_again(selector, rest, deadline).terms

    found: dict[int, Terms | None] = {}
    with suppress(OutOfTime):  # what was found before the deadline is kept
        length = 2 * resamples_per_task(selector, problem)
        for start in range(0, len(rows), length) if can_stack(selector, problem) and n <= EVERY_ROW_UP_TO else ():
            deadline.check()
            some = rows[start : start + length]
            clear = select_where_clear(selector, problem, (np.arange(n) != some[:, None]).astype(np.intp))
            found |= {row: chosen.terms for row, chosen in zip(some.tolist(), clear, strict=True) if chosen}
        if others := [row for row in rows.tolist() if row not in found]:
            parts = np.full(n, len(others), dtype=np.uint16)  # the rows that are not tried make one last part
            parts[others] = np.arange(len(others))
            trials = leaving_out_each(problem.split(parts), len(others), without_row, "Leaving out rows")
            for row, terms in zip(others, trials, strict=True):
                found[row] = terms
    deciding: list[DecidingRow] = [
        {**problem.sample.table.positions.located(int(lines[row])), "terms": problem.design.terms.names_of(terms)}
        for row, terms in sorted(found.items())
        if terms is not None and terms != selected
    ]
    return RowTrials(deciding, len(rows), len(found), list(found.values()).count(None))
