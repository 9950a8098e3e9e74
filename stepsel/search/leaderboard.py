"""The best subsets so far, and the SSE that a subset of each size must beat to join them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from stepsel.arrays import Floats
from stepsel.search.problem import Problem
from stepsel.search.rules import TIE
from stepsel.stats.criteria import UNDEFINED
from stepsel.stats.residuals import stacked_factors

Terms: TypeAlias = tuple[int, ...]

_CROWD = 500  # near ties that may pile up before they are refitted and cut back


class Entry(NamedTuple):
    terms: Terms
    size: int
    sse: float
    margin: float  # how far `sse` may be from the truth
    columns: Sequence[int] | None = None  # the independent ones, if not all are
    triangle: Floats | None = None  # the factor of those columns and the target, once refitted


class Leaderboard:
    """Keeps `places` subsets of each size, or overall by a criterion.

    Subsets that rounding cannot tell apart are all kept, and refitted from the factor at the end. So the result does
    not depend on the order in which they were found.
    """

    def __init__(self, problem: Problem, sizes: range, places: int, criterion: str | None, forced: Terms) -> None:
        self._problem, self._places, self._forced = problem, places, forced
        # Subsets that swap dependent columns tie, but only to within the rounding of the input.
        self._tie = TIE + problem.factor.blur * bool(problem.criteria.full.aliased)
        self._overall = criterion is not None
        self._scale, self._shift = (
            a[problem.factor.intercept :][: sizes.stop] for a in problem.criteria.line(criterion)
        )
        self._open = (np.arange(sizes.stop) >= sizes.start) & (self._scale < UNDEFINED)
        self.limits: Floats = np.where(self._open, np.inf, -np.inf)
        self._boards: dict[int, dict[Terms, Entry]] = defaultdict(dict)

    def add(self, entries: Iterable[Entry]) -> None:
        changed = set()
        for entry in entries:
            if entry.size < len(self.limits) and entry.sse - entry.margin < self.limits[entry.size]:
                changed.add(key := 0 if self._overall else entry.size)
                self._boards[key].setdefault(entry.terms, entry)
        for key in changed:
            self._tighten(key)

    def fitted(self, terms: Terms) -> Entry | None:
        """A subset's exact entry; None if one of its terms adds no rank to the others."""
        fit, parents = self._problem.fit(terms), self._problem.groups.parents
        if fit.aliased or not all(self._problem.groups.columns[term] for term in terms):
            # A parent stays for its products' sake even if they span it, so it is judged without them.
            needed = {parent for term in terms for parent in parents[term]}
            plain = self._problem.fit(term for term in terms if not parents[term]) if needed else fit
            for model, judged in ((fit, set(terms) - needed), (plain, needed)):
                if not model.removals(np.array(sorted(judged - set(self._forced)), dtype=np.intp))[0].all():
                    return None
        return Entry(terms, fit.tableau.rank, fit.sse, 0.0, sorted(fit.tableau.active))

    def close_perfect_sizes(self) -> None:
        """Nothing beats a perfect fit, and all its supersets tie with it: they are too many to compare."""
        perfect = {key: sorted(e.size for e in board.values() if e.sse == 0) for key, board in self._boards.items()}
        smallest = min((sizes[0] for sizes in perfect.values() if sizes), default=0)
        for key, sizes in perfect.items():
            if len(sizes) >= self._places:
                closed = slice(sizes[self._places - 1] + 1, None) if self._overall else key
                self._open[closed] &= not self._overall and key == smallest  # the winner's few ties are compared
        self.limits[~self._open] = -np.inf

    def standings(self) -> list[tuple[int, Entry]]:
        """Each subset with its rank, by size and then rank."""
        exact = {entry.terms: entry for entry in self._refitted([e for b in self._boards.values() for e in b.values()])}
        ranked = [self._ranked([exact[terms] for terms in board]) for board in self._boards.values()]
        return sorted((pair for board in ranked for pair in enumerate(board, 1)), key=lambda p: (p[1].size, p[0]))

    def _score(self, size: int, sse: float) -> float:
        return float(sse * self._scale[size] + self._shift[size])

    def _tighten(self, key: int) -> None:
        entries = list(self._boards[key].values())
        if len(entries) < self._places:
            return
        if len(entries) > self._places + _CROWD:
            entries = self._ranked(self._refitted(entries))
        worst = sorted(self._score(e.size, e.sse + e.margin) for e in entries)[self._places - 1] * (1 + 10 * self._tie)
        self._boards[key] = {e.terms: e for e in entries if self._score(e.size, e.sse - e.margin) <= worst}
        if self._overall:
            limits = np.maximum((worst - self._shift[self._open]) / self._scale[self._open], 1e-300)
            self.limits[self._open] = np.minimum(self.limits[self._open], limits)
        elif self._open[key]:
            self.limits[key] = min(self.limits[key], max(worst, 1e-300))

    def _refitted(self, entries: list[Entry]) -> list[Entry]:
        models = [self._problem.design.columns(e.terms) if e.columns is None else e.columns for e in entries]
        exact = list(entries)
        for places, _, triangles in stacked_factors(self._problem.factor, models):
            for place, triangle in zip(places.tolist(), triangles, strict=True):
                terms, size, sse = entries[place][:3]
                exact[place] = Entry(terms, size, sse and triangle.item(-1) ** 2, 0.0, models[place], triangle)
        return exact

    def _ranked(self, entries: list[Entry]) -> list[Entry]:
        """Ties go to the smaller subset, then to file order."""
        keyed, leader = [], -1.0
        for score, entry in sorted(((self._score(e.size, e.sse), e) for e in entries), key=lambda pair: pair[0]):
            if score > leader * (1 + self._tie):
                leader = score
            keyed.append((leader, entry.size, entry.terms, entry))
        return [row[-1] for row in sorted(keyed, key=lambda row: row[:3])[: self._places]]
