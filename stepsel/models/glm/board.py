"""The best subsets of a generalised linear model so far, and the loss that one of each size must beat to join them."""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats
from stepsel.design.terms import Terms
from stepsel.models.glm.fitter import Fitter
from stepsel.models.glm.newton import Fit
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.models.protocols import ListedSubset, SubsetQuery
from stepsel.models.unseen import Unseen
from stepsel.records.model import FitStatistics

_USUAL_PRICE = 15.0  # in the loss, of a column that is on the verge of a subset


class FittedSubsets(NamedTuple):
    """A `SubsetList`."""

    subsets: list[ListedSubset]
    unseen: Unseen | None
    fitter: Fitter
    is_whole: bool = True

    def losses(self, criterion: str) -> Floats:
        fits = [self.fitter.fit(subset.terms) for subset in self.subsets]
        return self.fitter.likelihood.value(criterion, [fit.loss for fit in fits], [len(fit.columns) for fit in fits])

    def best_unseen(self, criterion: str) -> Floats:
        assert self.unseen is not None
        return self.fitter.likelihood.value(criterion, self.unseen.floors, self.unseen.parameters)

    def statistics(self) -> list[FitStatistics]:
        return [self.fitter.fit_statistics(self.fitter.fit(subset.terms)) for subset in self.subsets]


class Board:
    """Keeps the subsets that a query asks for. `limits` runs over every size."""

    def __init__(self, fitter: Fitter, query: SubsetQuery, forced: Terms) -> None:
        self._fitter, self._forced, self._criterion = fitter, forced, query.overall_by
        self._places = query.places or math.inf
        self.smallest, self.largest = query.sizes.start, query.sizes.stop - 1
        sizes = np.arange(fitter.candidates.widths.sum() + 1)
        self._parameters = sizes + fitter.triangle.intercept
        self.limits: Floats = np.where((sizes >= self.smallest) & (sizes <= self.largest), np.inf, -np.inf)
        self._entries: dict[int, list[tuple[float, int, Terms]]] = defaultdict(list)  # by size, or all under 0
        self._seen: set[Terms] = set()

    @cached_property
    def has_dependent_terms(self) -> bool:
        """Other than for want of rows."""
        candidates, triangle = self._fitter.candidates, self._fitter.triangle
        full = TermTableau.of(triangle, candidates, range(len(candidates)))
        return bool(full.aliased) and not (full.parameters == triangle.n and candidates.are_single_columns)

    @property
    def price(self) -> float:
        """About how much loss a column must save to be worth its place."""
        finite = self.limits[np.isfinite(self.limits)]
        return float(finite[0] - finite[1]) if self._criterion and len(finite) > 1 else self._usual_price

    @cached_property
    def _usual_price(self) -> float:
        likelihood = self._fitter.likelihood
        return _USUAL_PRICE * (self._fitter.null.loss / likelihood.n if likelihood.family == "gamma" else 1)

    def add(self, terms: Terms, near: Fit | None = None) -> bool:
        """Whether the subset earns a place."""
        fitter, likelihood = self._fitter, self._fitter.likelihood
        if terms in self._seen:
            return False
        self._seen.add(terms)
        found = fitter.fit(terms, near)
        size = len(found.columns) - fitter.triangle.intercept
        if found.loss >= self.limits[size]:
            return False
        is_aliased = size < fitter.candidates.widths[list(terms)].sum()
        if is_aliased and TermTableau.of(fitter.triangle, fitter.candidates, terms).has_idle_term(self._forced):
            return False
        score = float(
            likelihood.value(self._criterion, found.loss, len(found.columns)) if self._criterion else found.loss
        )
        if score == math.inf:
            return False
        insort(entries := self._entries[0 if self._criterion else size], (score, size, terms))
        if len(entries) >= self._places:
            worst = entries[int(self._places) - 1][0]
            if self._criterion:
                limits = likelihood.loss_at(self._criterion, worst, self._parameters)
                self.limits = np.minimum(self.limits, self._with_ties(limits))
            else:
                self.limits[size] = self._with_ties(np.array(worst))
        return True

    def _with_ties(self, limits: Floats) -> Floats:
        """Ties are let in, but not those of a perfect fit, which are too many to compare."""
        slack = self._fitter.likelihood.slack
        return np.where(limits > slack, limits + slack, -np.inf)

    def listed(self, unseen: Unseen | None) -> FittedSubsets:
        subsets = [
            ListedSubset(terms, size, standing)
            for entries in self._entries.values()
            for standing, (size, terms) in enumerate(self._ranked(entries), 1)
            if standing <= self._places
        ]
        subsets.sort(key=lambda subset: (subset.size, subset.standing))
        return FittedSubsets([ListedSubset((), 0, 0), *subsets], unseen, self._fitter)

    def _ranked(self, entries: list[tuple[float, int, Terms]]) -> Iterator[tuple[int, Terms]]:
        """Ties go to the smaller subset, then to file order."""
        keyed, leader = [], -math.inf
        for score, size, terms in entries:
            leader = score if score > leader + self._fitter.likelihood.slack else leader
            keyed.append((leader, size, terms))
        return ((size, terms) for _, size, terms in sorted(keyed))
