"""Best subsets: which to ask a problem for, and which of them wins."""

from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats
from stepsel.deadline import Deadline
from stepsel.design.terms import Terms
from stepsel.errors import DataError, UsageError
from stepsel.models.hierarchy import starting_state
from stepsel.models.protocols import Problem, SubsetList, SubsetQuery
from stepsel.models.ties import first_lowest
from stepsel.select.selector import Selection

MOST_TERMS_FOR_ALL = 16
MOST_LISTED, MOST_COEFFICIENTS_LISTED = 100_000, 2_000_000


class SubsetTrace(NamedTuple):
    found: SubsetList
    empty_may_win: bool
    criterion: str
    is_overall: bool

    def can_rank(self, criterion: str) -> bool:
        return bool((self._losses(criterion) < np.inf).any())

    def winner(self, criterion: str) -> Terms:
        if len(self.found.subsets) == 1 and not self.empty_may_win:
            raise DataError(
                "No subset of the sizes asked for could be ranked. Widen --min-size, --max-size or --time-limit, or "
                "choose another --criterion."
            )
        if not self.can_rank(criterion):
            raise DataError(f"{criterion} is undefined for every subset here. Choose another --criterion.")
        return self.found.subsets[first_lowest(self._losses(criterion))].terms

    def criterion_gap(self) -> float | None:
        """By how much a subset not yet seen could beat the winner's criterion; None if that has no bound."""
        if self.found.unseen is None or self.criterion == "press":
            return 0.0 if self.found.unseen is None else None
        best = np.fmin.reduce(self.found.best_unseen(self.criterion), initial=np.inf)
        gap = max(float(self._losses(self.criterion).min() - best), 0.0)
        return gap if gap < np.inf else None

    def _losses(self, criterion: str) -> Floats:
        losses = self.found.losses(criterion)
        is_out = np.isnan(losses)
        is_out[0] |= not self.empty_may_win
        return np.where(is_out, np.inf, losses)


class Subsets(NamedTuple):
    """A `Selector`. `places`, `is_reported` and `repeats` are as in `SubsetQuery`."""

    criterion: str
    places: int | None = 1
    is_overall: bool = False  # the best by the criterion, and not the best of each size
    is_reported: bool = False
    repeats: int = 0
    min_size: int = 0
    max_size: int | None = None

    def for_repeats(self) -> "Subsets":
        """PRESS ranks only a list, and is worked out only for a report."""
        return self if self.criterion == "press" else self._replace(places=1, is_overall=True, is_reported=False)

    def select(self, problem: Problem, deadline: Deadline) -> Selection:
        trace = self.search(problem, deadline)
        return Selection(trace.winner(self.criterion), is_proven=trace.found.unseen is None, trace=trace)

    def search(self, problem: Problem, deadline: Deadline) -> SubsetTrace:
        problem.require(self.criterion)
        design = problem.design
        forced_size = starting_state(problem, ())[0].parameters - design.intercept
        largest = min(problem.full.parameters, problem.sample.n - 1) - design.intercept
        smallest = max(self.min_size, forced_size)
        sizes = range(max(smallest, 1), min(largest, self.max_size or largest) + 1)
        if smallest and not sizes:
            raise UsageError(f"No subset has the size asked for: here sizes run from {forced_size} to {largest}.")
        self._refuse_long_list(sizes, len(design.terms) - len(design.forced))
        overall_by = self.criterion if self.is_overall else None
        found = problem.best_subsets(
            SubsetQuery(sizes, self.places, overall_by, self.is_reported, self.repeats), deadline
        )
        return SubsetTrace(found, smallest == 0, self.criterion, self.is_overall)

    def _refuse_long_list(self, sizes: range, free_terms: int) -> None:
        if self.places is None:
            if free_terms > MOST_TERMS_FOR_ALL:
                raise UsageError(
                    f"--all takes at most {MOST_TERMS_FOR_ALL} terms, and here {free_terms} are free to move. "
                    "Use --best N or --top N."
                )
            return
        sizes = sizes[-1:] if self.is_overall else sizes
        most = max(1, min(MOST_LISTED // max(len(sizes), 1), MOST_COEFFICIENTS_LISTED // max(sum(sizes), 1)))
        if min(self.places, 2**free_terms) > most:
            raise UsageError(
                f"Lower {'--top' if self.is_overall else '--best'} to {most:,}, or pass a lower --max-size. A list "
                f"holds at most {MOST_LISTED:,} subsets, and {MOST_COEFFICIENTS_LISTED:,} coefficients in all."
            )
