"""The model at hand in a least-squares search, and its moves with their partial F tests."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.terms import Terms
from stepsel.models.least_squares.criteria import UNDEFINED, Criteria, f_test, partial_f
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.models.protocols import Action, State
from stepsel.models.ties import TIE, first_lowest
from stepsel.records.model import StepStatistics, Test
from stepsel.stats.distributions import f_tail, log_f_tail, log_f_tail_of


class PricedMoves(NamedTuple):
    """`Moves` that are all priced at once, as that costs no more than finding the best."""

    action: Action
    terms: Ints
    df: Ints
    parameters: Ints
    change: Floats  # in SSE, as a size
    sse: Floats  # after the move
    sse_before: float
    criteria: Criteria

    def only(self, chosen: Mask) -> "PricedMoves":
        arrays = ("terms", "df", "parameters", "change", "sse")
        return self._replace(**{name: getattr(self, name)[chosen] for name in arrays})

    def best(self, criterion: str) -> tuple[int, float]:
        noise = self.criteria.triangle.relative_noise
        if criterion == "p":
            if (place := self._clear_winner()) is not None:
                return place, self._log_p_of(place)
            if (rivals := self._rivals()) is not None:
                place, score = self.only(rivals).best(criterion)
                return int(rivals.nonzero()[0][place]), score
            scores = self._log_p()
            place = first_lowest(scores if self.action == "enter" else -scores, tie=TIE + noise)
        else:
            scale, shift = self.criteria.line(criterion)
            scores = self.sse * scale.take(self.parameters)
            if shift.item(-1):
                scores += shift.take(self.parameters)
            change = self.change.item(scores.argmin())  # only this part of the score differs between moves
            place = first_lowest(scores, 0, TIE + noise * change / (self.sse_before + change))
        return place, scores.item(place)

    def may_reach(self, criterion: str, score: float) -> bool:
        """On one degree of freedom, p is at most (SSE with the term / SSE without it) ^ (error df / 2)."""
        if criterion != "p" or self.action == "enter" or self.df.item(self.df.argmax()) > 1 or not self.sse_before:
            return True
        weakest = int(self.change.argmin())
        error_df = self.criteria.n - self.parameters.item(weakest) - 1
        return bool(-error_df / 2 * math.log1p(self.change.item(weakest) / self.sse_before) >= score)

    def ranking(self, criterion: str) -> Ints:
        if criterion != "p":
            return np.argsort(self.criteria.loss(criterion, self.sse, self.parameters), kind="stable")
        return np.argsort(self._log_p() if self.action == "enter" else -self._log_p(), kind="stable")

    def tests(self) -> list[Test]:
        f, error_df = self._f()
        f[(self.df == 0) | (error_df < 1) | (self.sse_before == 0)] = np.nan
        rows = zip(self.df.tolist(), f.tolist(), f_tail(f, self.df, error_df).tolist(), strict=True)
        return [{"df": df, "f": statistic, "p_value": p} for df, statistic, p in rows]

    def values(self, criterion: str) -> Floats:
        if criterion == "p":
            return np.array([test["p_value"] for test in self.tests()])
        return self.criteria.value(criterion, self.sse, self.parameters)

    def _f(self) -> tuple[Floats, Ints]:
        """F, and the error degrees of freedom of the larger model."""
        if self.action == "enter":
            error_df = self.criteria.n - self.parameters
            return partial_f(self.change, self.df, self.sse, error_df), error_df
        error_df = self.criteria.n - self.parameters - self.df
        return partial_f(self.change, self.df, self.sse_before, error_df), error_df

    def _clear_winner(self) -> int | None:
        """Moves of one column each rank as their changes in SSE do, so that only the best needs a tail area."""
        if self.df.item(self.df.argmin()) != 1 or self.df.item(self.df.argmax()) != 1:  # quicker than any reduction
            return None
        best = int(self.change.argmax() if self.action == "enter" else self.change.argmin())
        change = self.change.item(best)
        margin = (
            1e-6 + 100 * self.criteria.triangle.relative_noise
        ) * change + 1e-12 * self.sse_before / self.criteria.n
        is_alone = np.count_nonzero(np.abs(self.change - change) <= margin) == 1
        return best if is_alone and min(self.sse.item(best), self.sse_before) > 1e-3 * change else None

    def _log_p_of(self, place: int) -> float:
        """Of a move of one column."""
        is_entry, parameters = self.action == "enter", self.parameters.item(place)
        sse, error_df = (
            self.sse.item(place) if is_entry else self.sse_before,
            self.criteria.n - parameters - (not is_entry),
        )
        return log_f_tail_of(self.change.item(place) / (sse / error_df) if error_df > 0 else math.nan, 1, error_df)

    def _rivals(self) -> Mask | None:
        """Among many moves on the same degrees of freedom, the few whose F is near the best. Tail areas are costly."""
        if len(self.df) < 40 or not 0 < self.df.min() == self.df.max():
            return None
        f = self._f()[0]
        best = f.max() if self.action == "enter" else f.min()
        rivals: Mask = np.abs(f - best) <= 0.01 * best + 1e-3 if np.isfinite(f).all() else np.ones(len(f), dtype=bool)
        return None if rivals.all() else rivals

    def _log_p(self) -> Floats:
        f, error_df = self._f()
        return np.where(self.df > 0, log_f_tail(f, self.df, error_df), np.inf)  # a term with no rank leaves first


class SseSnapshot(NamedTuple):
    """A `Snapshot`."""

    sse: float
    parameters: int
    criteria: Criteria

    def statistics(self) -> StepStatistics:
        return self.criteria.step_statistics([self.sse], [self.parameters])[0]


class LeastSquaresState(NamedTuple):
    """A `State`."""

    tableau: TermTableau
    criteria: Criteria

    @property
    def inside(self) -> Mask:
        return self.tableau.inside

    @property
    def terms(self) -> Terms:
        return self.tableau.terms

    @property
    def parameters(self) -> int:
        return self.tableau.parameters

    @property
    def is_perfect(self) -> bool:
        return self.tableau.sse == 0

    @property
    def has_aliased_columns(self) -> bool:
        return bool(self.tableau.aliased)

    def rank_of(self, term: int) -> int:
        return self.tableau.rank_of(term)

    def depends_on(self, term: int) -> list[int]:
        return self.tableau.depends_on(term)

    def score(self, criterion: str) -> float:
        (scale, shift), p = self.criteria.line(criterion), self.tableau.parameters
        return math.inf if scale.item(p) >= UNDEFINED else self.tableau.sse * scale.item(p) + shift.item(p)

    def entries(self, terms: Ints) -> PricedMoves:
        before = self.tableau.sse
        df, gains = self.tableau.entries(terms)
        sse = before - gains
        # Subtraction leaves no digits where a term explains nearly all that is left.
        if np.count_nonzero(close := sse < 1e-6 * before):
            sse[close] = self.tableau.remainders(terms[close])
        return PricedMoves("enter", terms, df, self.tableau.parameters + df, gains, sse, before, self.criteria)

    def removals(self, terms: Ints) -> PricedMoves:
        before = self.tableau.sse
        df, costs = self.tableau.removals(terms)
        return PricedMoves(
            "remove", terms, df, self.tableau.parameters - df, costs, before + costs, before, self.criteria
        )

    def needless(self, terms: Ints) -> PricedMoves:
        moves = self.removals(terms)
        moves = moves.only(moves.change <= self.tableau.rounding)
        return moves._replace(change=np.zeros_like(moves.sse), sse=np.zeros_like(moves.sse))

    def test_against(self, smaller: State) -> Test:
        assert isinstance(smaller, LeastSquaresState)
        sse, df = self.tableau.sse, self.parameters - smaller.parameters
        return f_test(smaller.tableau.sse - sse, df, sse, self.criteria.n - self.parameters)

    def apply(self, action: Action, terms: Sequence[int]) -> None:
        self.tableau.apply(action, terms)

    def snapshot(self) -> SseSnapshot:
        return SseSnapshot(self.tableau.sse, self.tableau.parameters, self.criteria)
