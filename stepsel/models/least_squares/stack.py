"""Many resamples at once, as a `Stack` of cross-products. Any in which those leave too few digits is marked unsure."""

from copy import copy

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.sample import Sample
from stepsel.linalg.sweeps import Sweeps
from stepsel.models.least_squares.criteria import Criteria, partial_f
from stepsel.models.least_squares.reducing import drawn_rows
from stepsel.models.protocols import Action, BestMoves
from stepsel.stats.distributions import log_f_tail

MOST_COLUMNS = 200
_LEAST_SHARE = 1e-4  # of a column's sum of squares, that must be left in its residual
_CLOSE = 1e-7  # as a share: a hundred times what rounding can then do


class LeastSquaresStack:
    def __init__(self, sample: Sample, whole: Criteria, counts: Ints) -> None:
        triangle, width = whole.triangle, sample.coding.width
        products = np.array([(rows := drawn_rows(sample.weighted_rows, own)).T @ rows for own in counts])
        weights, self._scale = products[:, 0, :1], np.append(triangle.scale[:-1], np.sqrt(triangle.sst))
        self._means = products[:, 0, 1:] / np.maximum(weights, 1e-300) * triangle.intercept
        matrices = products[:, 1:, 1:] - (weights * self._means)[..., None] * self._means[:, None]
        matrices /= np.outer(self._scale, self._scale)
        self._floor = _LEAST_SHARE * np.maximum(products.diagonal(axis1=1, axis2=2)[:, 1:] / self._scale**2, 1e-4)
        self._sweeps, self._diagonal, self._target = (
            Sweeps(matrices),
            matrices.diagonal(axis1=1, axis2=2).copy(),
            matrices[:, -1],
        )
        self._sample, self._intercept, self._each = sample, triangle.intercept, np.arange(len(counts))
        self._criteria = copy(whole)
        vars(self._criteria).update(
            n=(n := counts.sum(axis=1)), total_df=n - triangle.intercept, sst=self._target[:, -1]
        )
        self.inside: Mask = np.zeros((len(counts), width), dtype=bool)
        self.is_sure: Mask = n > width + 4
        self._mind_digits()

    def score(self, criterion: str) -> tuple[Floats, Floats]:
        sse, parameters = self._target[:, -1], self.inside.sum(axis=1) + self._intercept
        scores = self._criteria.loss(criterion, sse, parameters)
        return scores, self._criteria.loss(criterion, sse * (1 + _CLOSE), parameters) - scores

    def best(self, action: Action, criterion: str, is_free: Mask) -> BestMoves:
        is_entry, sse = action == "enter", self._target[:, -1]
        # An inverse's diagonal is stored negated, so each of these is the fall in SSE.
        falls = np.where(
            (self.inside != is_entry) & is_free, self._target[:, :-1] ** 2 / self._diagonal[:, :-1], -np.inf
        )
        terms = falls.argmax(axis=1)
        fall = falls[self._each, terms]
        is_alone = (falls >= (fall - _CLOSE * (np.abs(fall) + 1e-3 * sse))[:, None]).sum(axis=1) == 1
        exists, parameters = fall > -np.inf, self.inside.sum(axis=1) + self._intercept + (1 if is_entry else -1)
        fall = np.where(exists & self.is_sure, fall, 0)
        if criterion != "p":
            return BestMoves(exists, terms, self._criteria.loss(criterion, sse - fall, parameters.clip(0)), is_alone)
        error_df = np.maximum(self._criteria.n - parameters - (not is_entry), 1)
        f = partial_f(np.abs(fall), 1, sse - fall * is_entry, error_df)
        return BestMoves(exists, terms, log_f_tail(f, 1, error_df), is_alone)

    def apply(self, terms: Ints, moves: Mask) -> None:
        at, rows = (self._each, terms), self._sweeps.rows(terms)
        moves = moves & self.is_sure
        ways, pivots = np.where(self.inside[at], -1.0, 1.0) * moves, np.where(moves, rows[at], np.inf)
        self._sweeps.sweep(terms, rows, ways)
        rows[at] -= ways
        self._diagonal -= rows * rows / pivots[:, None]
        self._diagonal[at] -= 2 * ways
        self._target = self._target - rows * (rows[:, -1] / pivots)[:, None]
        self.inside[at] ^= moves
        self._mind_digits()

    def estimates(self) -> Floats:
        coding = self._sample.coding
        slopes = self._target[:, :-1] * self.inside * self._scale[-1] / self._scale[:-1]
        constants = (
            self._means[:, -1]
            + coding.target.centre
            - np.vecdot(slopes, self._means[:, :-1] + coding.uncentring()[0, 1:])
        )
        return np.column_stack([constants if self._intercept else np.full(len(slopes), np.nan), slopes])

    def _mind_digits(self) -> None:
        has_digits = self._diagonal > self._floor
        has_digits[:, :-1] |= self.inside
        self.is_sure &= has_digits.all(axis=1)
