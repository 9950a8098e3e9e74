"""A shortcut for plain stepping on many resamples: they all take their clear steps together.

A resample that meets a tie, a value at a level, a cycle or a dependent column gets no answer here. The caller then
hands it to the selector itself, which alone knows the rules for those.
"""

from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.terms import Terms
from stepsel.models.protocols import Problem, Stack
from stepsel.select.rules import ByPValue
from stepsel.select.selector import Selector
from stepsel.select.stepping import Stepping

_NEAR_LEVEL = 1e-6  # in log p


class Chosen(NamedTuple):
    terms: Terms
    estimates: Floats | None  # of the constant and every design column: 0 if not selected, NaN if aliased


def can_stack(selector: Selector, problem: Problem) -> bool:
    if not isinstance(selector, Stepping) or selector.rule.criterion == "cp":
        return False
    return selector.max_steps is None and selector.max_terms is None and problem.can_stack


def select_where_clear(selector: Selector, problem: Problem, counts: Ints) -> list[Chosen | None]:
    """For each row of `counts`, which says how often each of the problem's rows is drawn."""
    if not can_stack(selector, problem):
        return [None] * len(counts)
    assert isinstance(selector, Stepping)
    stack = problem.stack(counts)
    forced, width = problem.design.forced, len(problem.design.terms)
    is_going, is_clear = np.ones(len(counts), dtype=bool), np.ones(len(counts), dtype=bool)
    with np.errstate(all="ignore"):
        for term in sorted({*forced, *selector.first_terms(width)}):
            stack.apply(np.full(len(counts), term), is_going)
        is_free = ~np.isin(np.arange(width), forced)
        for _ in range(2 * width + 1):
            terms, moves, is_doubtful = _step(selector, stack, is_free)
            is_clear &= ~(is_going & is_doubtful)
            if not (is_going := is_going & moves & is_clear & stack.is_sure).any():
                break
            stack.apply(terms, is_going)
        found = zip(stack.inside, stack.estimates(), is_clear & stack.is_sure & ~is_going, strict=True)
    return [Chosen(tuple(inside.nonzero()[0].tolist()), own) if is_done else None for inside, own, is_done in found]


def _step(selector: Stepping, stack: Stack, is_free: Mask) -> tuple[Ints, Mask, Mask]:
    """For each resample: the term to move, whether to move it, and whether either is in doubt."""
    rule, count = selector.rule, len(stack.is_sure)
    terms, moves, is_doubtful = np.zeros(count, dtype=np.intp), np.zeros(count, dtype=bool), np.zeros(count, dtype=bool)
    needed, margin = (
        (np.zeros(count), np.full(count, _NEAR_LEVEL)) if isinstance(rule, ByPValue) else stack.score(rule.criterion)
    )
    for action in selector.actions:
        best = stack.best(action, rule.criterion, is_free)
        if isinstance(rule, ByPValue):
            lead = best.scores - rule.log_sls if action == "remove" else rule.log_sle - best.scores
            is_open = best.exists & ~moves
        else:
            lead, is_open = needed - best.scores, best.exists
        wins = is_open & (lead > 0)
        is_doubtful |= (is_open & ~(np.abs(lead) > margin)) | (wins & ~best.is_alone)
        terms, moves, needed = np.where(wins, best.terms, terms), moves | wins, np.where(wins, best.scores, needed)
    return terms, moves, is_doubtful
