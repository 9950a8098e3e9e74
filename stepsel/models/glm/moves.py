"""The entries or removals open to a generalised linear model. Only those that could be the best are fitted."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.terms import Terms
from stepsel.models.glm.fitter import Fitter
from stepsel.models.glm.neighbours import Neighbours, neighbours_of
from stepsel.models.glm.newton import Fit
from stepsel.models.glm.shape import has_one_peak
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.models.protocols import Action
from stepsel.models.ties import first_lowest
from stepsel.records.model import Test

_MOST_AT_ONCE = 64


@dataclass(frozen=True, eq=False, repr=False)
class Prices:
    """What is known of the losses after each of some moves. It only ever learns more."""

    fitter: Fitter
    origin: Terms
    fitted: Callable[[], Fit]  # the origin
    enters: bool
    terms: Ints
    df: Ints
    test: str
    inherited: Floats | None = None  # by term: floors from larger models, which this raises in turn
    _are_tight: set[int] = field(default_factory=set)

    @cached_property
    def moving(self) -> list[list[int]]:
        """Each term, after any parents that enter with it."""
        parents, inside = self.fitter.candidates.parents, set(self.origin)
        if not self.enters or not len(self.fitter.candidates.children):
            return [[term] for term in self.terms.tolist()]
        return [[*(each for each in parents[term] if each not in inside), term] for term in self.terms.tolist()]

    @cached_property
    def keys(self) -> list[int]:
        key, codes = self.fitter.key_of(self.origin), self.fitter.codes
        return [key ^ (codes[terms[0]] if len(terms) == 1 else self.fitter.key_of(terms)) for terms in self.moving]

    @cached_property
    def known(self) -> tuple[Floats, Mask]:
        """A floor under each loss, and whether it is the loss itself."""
        fits, floors, loss = self.fitter.fits, self.fitter.floors, self.fitted().loss
        found = np.array([fits[key].loss if key in fits else floors.get(key, 0.0) for key in self.keys])
        is_exact = np.array([key in fits for key in self.keys], dtype=bool)
        if self.inherited is not None:
            found = np.where(is_exact, found, np.maximum(np.maximum(found, loss), self.inherited[self.terms]))
        return np.where(self.df == 0, loss, found), is_exact | (self.df == 0)

    def _raise(self, places: Ints, floors: Floats) -> None:
        known, is_exact = self.known
        places, floors = places[is_open := ~is_exact[places]], floors[is_open]
        known[places] = floors = np.fmax(known[places], floors)
        self.fitter.floors.update(zip((self.keys[place] for place in places.tolist()), floors.tolist(), strict=True))
        if self.inherited is not None:
            self.inherited[self.terms[places]] = floors

    def _record(self, place: int, found: Fit | None) -> None:
        if found is None or self._may_peak_elsewhere(place, found):
            found = self.fitter.fit(set(self.origin).symmetric_difference(self.moving[place]), self.fitted())
        self.fitter.fits[self.keys[place]] = found
        self.known[0][place], self.known[1][place] = found.loss, True
        if self.inherited is not None:
            self.inherited[self.terms[place]] = found.loss

    def _may_peak_elsewhere(self, place: int, found: Fit) -> bool:
        if found.shape is None or has_one_peak(self.fitter.likelihood, len(found.columns)):
            return False
        return found.loss > self._floors_at_poisson_limit.item(place)

    @cached_property
    def _floors_at_poisson_limit(self) -> Floats:
        poisson = self.fitter.as_poisson
        fitted = partial(poisson.fit, self.origin, self.fitted())
        prices = Prices(poisson, self.origin, fitted, self.enters, self.terms, self.df, self.test)
        prices.tighten(self.df > 0)
        return -2 * poisson.likelihood.log_likelihood(prices.known[0])

    @property
    def _has_bounds(self) -> bool:
        return self.fitter.likelihood.family != "negbin"

    @cached_property
    def _groups(self) -> list[tuple[Ints, Neighbours]]:
        """Of the moves that add or drop a plain block of independent columns."""
        origin, columns, blocks = self.fitted(), self.fitter.candidates.columns, {}
        active = set(origin.columns.tolist())
        for place, (terms, df) in enumerate(zip(self.moving, self.df.tolist(), strict=True)):
            block = [j + 1 for term in terms for j in columns[term] if self.enters or j + 1 in active]
            if 0 < df == len(block):
                blocks[place] = block
        places = np.array(list(blocks), dtype=np.intp)
        found = neighbours_of(self.fitter.likelihood, origin, list(blocks.values()), self.enters)
        groups: list[tuple[Ints, Neighbours]] = [(places[among], group) for among, group in found if len(among)]
        for among, group in groups if self._has_bounds else ():
            self._raise(among, group.rough_floors())
        return groups

    def estimates(self) -> Floats:
        """Of the losses, from the quadratic model where there is one."""
        groups, (floors, is_exact) = self._groups, self.known
        result = floors.copy()
        for places, group in groups:
            result[places] = self.fitted().loss + (-group.statistics if self.enters else group.statistics)
        return np.where(is_exact, floors, np.maximum(result, floors))

    def _batches(self, chosen: Mask) -> Iterator[tuple[Ints, Neighbours]]:
        for places, group in self._groups:
            among = np.flatnonzero(chosen[places])
            for start in range(0, len(among), _MOST_AT_ONCE):
                yield places[some := among[start : start + _MOST_AT_ONCE]], group.only(some)

    def tighten(self, chosen: Mask) -> None:
        chosen = chosen & ~self.known[1]
        chosen[list(self._are_tight)] = False
        for places, group in self._batches(chosen) if self._has_bounds else ():
            self._raise(places, group.floors())
            self._are_tight.update(places.tolist())

    def settle(self, chosen: Mask, still_needed: Callable[[Ints], Mask] | None = None) -> None:
        """Fit these, unless what is learnt on the way shows that they are not needed."""
        is_exact = self.known[1]
        if not (chosen := chosen & ~is_exact).any():
            return
        for places, group in self._batches(chosen):

            def is_needed(among: Ints, floors: Floats, places: Ints = places) -> Mask:
                assert still_needed is not None
                self._raise(places[among], floors)
                return still_needed(places[among])

            for i, found in group.fitted(is_needed if still_needed and self._has_bounds else None):
                self._record(int(places[i]), found)
            chosen[places] = False
        for place in sorted(np.flatnonzero(chosen).tolist(), key=self.known[0].item):
            if still_needed is None or still_needed(np.array([place])).item():
                self._record(place, None)

    @cached_property
    def quadratic_statistics(self) -> Floats:
        """Rao's or Wald's, as `test` says."""
        if not self.enters:
            return self.fitter.working_tableau(self.fitted(), self.origin, self.origin).removals(self.terms)[1]
        if self.test == "score":
            candidates = self.fitter.candidates
            among = tuple(sorted({*self.origin, *(term for terms in self.moving for term in terms)}))
            triangle = self.fitter.working(self.fitted(), candidates.columns_of(among), with_residuals=True)
            return np.nan_to_num(
                TermTableau.of(triangle, candidates.narrowed(among), self.origin).entries(self.terms)[1]
            )
        self.settle(self.df > 0)
        found = np.zeros(len(self.terms))
        for place in np.flatnonzero(self.df).tolist():
            larger = tuple(sorted([*self.origin, *self.moving[place]]))
            tableau = self.fitter.working_tableau(self.fitter.fits[self.keys[place]], larger, self.origin)
            found[place] = tableau.entries(self.terms[place : place + 1])[1].item()
        return np.nan_to_num(found)


class LazyMoves(NamedTuple):
    """`Moves`."""

    prices: Prices
    places: Ints  # among those of `prices`
    before: int  # the parameters of the model at hand

    @property
    def action(self) -> Action:
        return "enter" if self.prices.enters else "remove"

    @property
    def terms(self) -> Ints:
        return self.prices.terms[self.places]

    @property
    def df(self) -> Ints:
        return self.prices.df[self.places]

    @property
    def parameters(self) -> Ints:
        return self.before + self.df if self.prices.enters else self.before - self.df

    def only(self, chosen: Mask) -> "LazyMoves":
        return self._replace(places=self.places[chosen])

    def best(self, criterion: str) -> tuple[int, float]:
        prices, (floors, is_exact) = self.prices, self.prices.known
        if self._is_quadratic(criterion):
            demerits = self._demerits(criterion, floors)
            return self._scored(criterion, place := first_lowest(demerits, tie=1e-9), demerits.item(place))
        if (rivals := self._rivals(criterion)).any():
            estimates = prices.estimates()
            likeliest = self.places[self._demerits(criterion, estimates).argmin()]
            prices.settle(np.arange(len(floors)) == likeliest)
            if (rivals := self._rivals(criterion)).any():
                prices.tighten(rivals)
                prices.settle(self._rivals(criterion), partial(self._could_win, criterion))
        fitted = self.only(is_fitted := is_exact[self.places])
        demerits = fitted._demerits(criterion, floors)
        first = int((fitted._hopes(criterion) <= demerits.min()).argmax())  # of those that could tie
        return self._scored(criterion, is_fitted.nonzero()[0].item(first), demerits.item(first))

    def may_reach(self, criterion: str, score: float) -> bool:
        if self._is_quadratic(criterion):
            return True
        needed = self._scored(criterion, 0, score)[1]
        if not (self._hopes(criterion) <= needed).any():
            return False
        if (self._demerits(criterion, self.prices.estimates()) > needed).all():
            self.prices.tighten(self._among_all(self._hopes(criterion) <= needed))
        return bool((self._hopes(criterion) <= needed).any())

    def ranking(self, criterion: str) -> Ints:
        losses = self.prices.known[0] if self._is_quadratic(criterion) else self._losses()
        return np.argsort(self._demerits(criterion, losses), kind="stable")

    def tests(self) -> list[Test]:
        losses = self.prices.known[0] if self._is_quadratic("p") else self._losses()
        rows = zip(*(each.tolist() for each in np.broadcast_arrays(*self._testing(losses))), strict=True)
        return [self.prices.fitter.likelihood.test(*row) for row in rows]

    def values(self, criterion: str) -> Floats:
        if criterion == "p":
            return np.array([test["p_value"] for test in self.tests()])
        return self._demerits(criterion, self._losses())

    def losses(self) -> Floats:
        return self._losses()[self.places]

    def _is_quadratic(self, criterion: str) -> bool:
        return criterion == "p" and self.prices.test != "lr"

    def _scored(self, criterion: str, place: int, demerit: float) -> tuple[int, float]:
        return place, -demerit if criterion == "p" and not self.prices.enters else demerit

    def _among_all(self, chosen: Mask | bool) -> Mask:
        result = np.zeros(len(self.prices.terms), dtype=bool)
        result[self.places] = chosen
        return result

    def _losses(self) -> Floats:
        self.prices.settle(self._among_all(True))
        return self.prices.known[0]

    def _testing(self, losses: Floats) -> tuple[Floats, Ints, Floats | float, Ints | int]:
        """The statistics, their degrees of freedom, and the larger models' losses and parameters."""
        prices, after = self.prices, losses[self.places]
        before = prices.fitted().loss
        change = np.maximum(before - after if prices.enters else after - before, 0)
        if prices.test != "lr":
            change = prices.quadratic_statistics[self.places]
        return (change, self.df, after, self.parameters) if prices.enters else (change, self.df, before, self.before)

    def _demerits(self, criterion: str, losses: Floats) -> Floats:
        """Lower is better, and each rises with its move's loss. `losses` run over all of `prices`."""
        likelihood = self.prices.fitter.likelihood
        if criterion != "p":
            return likelihood.value(criterion, losses[self.places], self.parameters)
        log_p = np.where(self.df > 0, likelihood.log_p(*self._testing(losses)), math.inf)
        return log_p if self.prices.enters else -log_p

    def _hopes(self, criterion: str) -> Floats:
        """The least that each demerit could be."""
        return self._demerits(criterion, np.maximum(self.prices.known[0] - self.prices.fitter.likelihood.slack, 0))

    def _rivals(self, criterion: str) -> Mask:
        """Among all of `prices`."""
        return self._among_all(self._could_win(criterion, self.places))

    def _could_win(self, criterion: str, places: Ints) -> Mask:
        """Which of these, among those of `prices`, are not yet fitted and could be as good as the best that is."""
        floors, is_exact = self.prices.known
        is_open: Mask = ~is_exact[places]
        if len((fitted := self.only(is_exact[self.places])).places) and is_open.any():
            is_open &= self._replace(places=places)._hopes(criterion) <= fitted._demerits(criterion, floors).min()
        return is_open
