"""Best subsets by least squares: the search for them, and their list."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from stepsel import parallel
from stepsel.arrays import Floats
from stepsel.deadline import Deadline
from stepsel.design.sample import Sample
from stepsel.design.terms import Terms
from stepsel.errors import DataError
from stepsel.linalg.subsets.relaxation import floors_by_size
from stepsel.linalg.subsets.tree import NONE, empty_tree, node_bytes, plant
from stepsel.linalg.subsets.workers import Found, Workers
from stepsel.models import hierarchy
from stepsel.models.least_squares.criteria import Criteria
from stepsel.models.least_squares.leaderboard import Entry, Leaderboard
from stepsel.models.least_squares.residuals import press
from stepsel.models.least_squares.state import LeastSquaresState, PricedMoves
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.models.protocols import ListedSubset, SubsetQuery
from stepsel.models.unseen import Unseen
from stepsel.records.model import FitStatistics

_SECONDS_TO_LIST = 1.0  # past the deadline
_STACK_BYTES = 160 << 20


class FittedSubsets(NamedTuple):
    """A `SubsetList`. The arrays run over the subsets; PRESS is NaN unless they are to be reported."""

    subsets: list[ListedSubset]
    unseen: Unseen | None
    is_whole: bool
    sse: Floats
    press: Floats
    criteria: Criteria

    def losses(self, criterion: str) -> Floats:
        if criterion == "press":
            return np.where(self.sse == 0, 0.0, self.press / self.criteria.sst)
        return self.criteria.loss(criterion, self.sse, self._parameters())

    def best_unseen(self, criterion: str) -> Floats:
        assert self.unseen is not None
        return self.criteria.loss(criterion, self.unseen.floors, self.unseen.parameters)

    def statistics(self) -> list[FitStatistics]:
        return self.criteria.fit_statistics(self.sse, self._parameters(), self.press)

    def _parameters(self) -> list[int]:
        return [subset.size + self.criteria.triangle.intercept for subset in self.subsets]


def best_subsets(
    criteria: Criteria, sample: Sample, forced: Terms, query: SubsetQuery, deadline: Deadline
) -> FittedSubsets:
    free = [term for term in range(len(criteria.candidates)) if term not in forced]
    board = Leaderboard(criteria, query.sizes, query.places or 2 ** len(free), query.overall_by, forced)
    search = _Search(criteria, TermTableau.of(criteria.triangle, criteria.candidates, forced), free, board, deadline)
    try:
        is_proven = search.list_all(query.sizes) if query.places is None else search.run(query)
    except KeyboardInterrupt:
        if not query.is_reported:
            raise
        is_proven, deadline = False, Deadline(0)
    grace = Deadline(max(deadline.seconds_left(), 0) + _SECONDS_TO_LIST)

    def with_press(ranked: list[tuple[int, Entry]]) -> Iterable[tuple[ListedSubset, float, float]]:
        entries = [entry for _, entry in ranked]
        sums = np.full(len(entries), np.nan)
        if query.is_reported:
            models, factors = [entry.columns or () for entry in entries], [entry.factor for entry in entries]
            sums = press(criteria.triangle, sample, criteria.candidates, models, factors)
        for (standing, entry), total in zip(ranked, sums.tolist(), strict=True):
            yield ListedSubset(entry.terms, entry.size, standing), entry.sse, total

    rounds = board.standings()
    listed = list(with_press([(0, Entry((), 0, criteria.sst, 0.0, ())), *next(rounds, [])]))
    while (ranked := next(rounds, None)) is not None and not grace.has_passed():
        listed += with_press(ranked)
    subsets, sse, sums = zip(*sorted(listed, key=lambda row: (row[0].size, row[0].standing)), strict=True)
    unseen = None if is_proven else search.unseen()
    return FittedSubsets(list(subsets), unseen, ranked is None, np.array(sse), np.array(sums), criteria)


class _Search:
    """Fills a leaderboard with subsets of the `free` terms, each beside those of `base`, which are forced."""

    def __init__(
        self, criteria: Criteria, base: TermTableau, free: list[int], board: Leaderboard, deadline: Deadline
    ) -> None:
        self._criteria, self._base, self._free, self._board, self._deadline = criteria, base, free, board, deadline
        self._forced, self._forced_size = base.terms, base.tableau.rank
        self._are_independent = not criteria.full.aliased and bool(criteria.candidates.widths.all())
        self._workers: Workers | None = None
        # The sizes and least SSE of subsets that there was no time to check.
        self._unchecked: list[tuple[range, float]] = []

    def list_all(self, sizes: range) -> bool:
        """False if time ran out."""
        candidates = self._criteria.candidates
        counts = range(min(len(self._free) + 1, sizes.stop))
        chosen = (tuple(sorted((*self._forced, *some))) for count in counts for some in combinations(self._free, count))
        subsets = [terms for terms in chosen if candidates.with_parents(terms) == terms]
        for start in range(0, len(subsets), 200):
            if start and self._deadline.has_passed():
                return False
            some = subsets[start : start + 200]
            if self._are_independent and self._criteria.full.sse > 0:
                self._board.add(self._board.measured(some))
            else:
                self._add_checked(some)
        return True

    def run(self, query: SubsetQuery) -> bool:
        """Branch and bound. False if time ran out."""
        assert query.places is not None
        self._add_checked([self._forced])
        if not self._start_forward(query.sizes, query.places):
            return False
        candidates, tableau = self._criteria.candidates, self._base.tableau
        columns = candidates.columns_of(self._free)
        floor = self._criteria.full.sse * (1 - 1e-6)
        alive = np.flatnonzero(self._board.limits[self._forced_size + 1 :] > floor) + 1  # sizes, besides the forced
        if not len(alive) or not columns:
            return True

        residuals, noise = tableau.data[tableau.rank :, [*columns, -1]], tableau.residual_noise([*columns, -1])
        largest = int(alive[-1])
        # A parent that adds no rank takes a level of the stack, but no room in the subset.
        depth = largest + (0 if self._are_independent else min(len(np.unique(candidates.parent_pairs)), 2 * largest))
        nodes = _STACK_BYTES // node_bytes(len(columns), len(residuals))
        if depth + 2 > nodes:
            remedy = f"Pass --max-size {min(nodes - 2, 3) + self._forced_size}, or" if nodes > 2 else "Instead,"
            raise DataError(
                f"An exact search of {len(columns):,} columns up to size {largest + self._forced_size:,} is out of "
                f"reach. {remedy} narrow the candidates with stepwise or --predictors."
            )
        place = {term: i for i, term in enumerate(self._free)}
        widths = candidates.widths[self._free].astype(np.int64)
        free_parents = [
            [place[parent] for parent in candidates.parents[term] if parent in place] for term in self._free
        ]
        parents = np.array([[*found, NONE, NONE][:2] for found in free_parents], dtype=np.int64)
        term_of = np.repeat(np.arange(len(widths), dtype=np.int64), widths)
        limits = self._board.limits[self._forced_size :]
        threads = min(parallel.jobs.get(), nodes // (depth + 2))
        trees = [empty_tree(len(residuals), limits, noise, term_of, widths, parents, depth) for _ in range(threads)]
        plant(trees[0], residuals, floor, range(alive[0], largest + 1))
        self._workers = Workers(trees, query.places)
        self._workers.run(self._collect, self._deadline, query.repeats)
        return not any(self._workers.unexplored()) and not self._unchecked

    def unseen(self) -> Unseen:
        left = [(range(len(self._board.limits)), self._criteria.full.sse)]
        if self._workers and not self._workers.is_mid_slice:
            left = [*self._workers.unexplored(), *self._unchecked]
        floors = np.full(len(self._board.limits), np.inf)
        for sizes, least in left:
            own = floors[self._forced_size :][sizes.start : sizes.stop]
            np.minimum(own, least, out=own)
        if self._are_independent:
            tableau, columns = self._base.tableau, self._criteria.candidates.columns_of(self._free)
            own = floors[self._forced_size :][: len(columns) + 1]
            open_sizes = np.flatnonzero(own < self._board.limits[self._forced_size :][: len(own)])
            np.maximum(
                own, floors_by_size(tableau.data[tableau.rank :, [*columns, -1]], open_sizes)[: len(own)], out=own
            )
        return Unseen.of(floors, self._board.limits, self._criteria.triangle.intercept)

    def _add_checked(self, subsets: Iterable[Terms]) -> None:
        self._board.add(filter(None, map(self._board.fitted, subsets)))

    def _start_forward(self, sizes: range, places: int) -> bool:
        """Fill the board along the path of forward selection, so that pruning starts at once."""
        triangle, candidates = self._criteria.triangle, self._criteria.candidates
        state = LeastSquaresState(TermTableau.of(triangle, candidates, self._forced), self._criteria)
        is_in_time = True
        while is_in_time and state.parameters - triangle.intercept < sizes.stop - 1:
            moves = hierarchy.entries(candidates, state, bring_parents=False)
            assert isinstance(moves, PricedMoves)
            order = np.argsort(moves.sse, kind="stable")
            order = order[moves.df[order] > 0][:places]
            if not len(order):
                break
            subsets = [tuple(sorted({*state.terms, *candidates.parents[t], t})) for t in moves.terms[order].tolist()]
            if self._are_independent and moves.sse[order[0]] > 1e-8 * triangle.sst:
                found = zip(subsets, moves.parameters[order].tolist(), moves.sse[order].tolist(), strict=True)
                self._board.add(Entry(terms, p - triangle.intercept, sse, 1e-5 * sse) for terms, p, sse in found)
            else:
                self._add_checked(subsets)
            state.apply("enter", sorted(set(subsets[0]).difference(state.terms)))
            is_in_time = not self._deadline.has_passed()
        self._board.close_perfect_sizes()
        return is_in_time

    def _collect(self, found: list[Found]) -> None:
        sure, doubtful = [], []
        for subset in found:
            terms = tuple(sorted([*self._forced, *(self._free[i] for i in subset.terms)]))
            if subset.is_sure and not self._base.aliased:
                sure.append(Entry(terms, subset.size + self._forced_size, subset.sse, subset.margin))
            else:
                doubtful.append((subset.sse - subset.margin, subset.size, terms))
        self._board.add(sure)
        for least, size, terms in sorted(doubtful):  # the best first, so that most are out before they are refitted
            if least >= self._board.limits[size + self._forced_size]:
                continue
            if self._deadline.has_passed():
                self._unchecked.append((range(size, size + 1), max(least, 0.0)))
            else:
                self._add_checked([terms])
