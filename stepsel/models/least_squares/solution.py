"""One model's estimates, in centred units for scoring rows and in the data's units for people."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.coding import Coding
from stepsel.linalg.dense import inverted, lengths_of
from stepsel.linalg.tableau import Tableau
from stepsel.linalg.triangle import Triangle
from stepsel.models.least_squares.predictor import LinearScorer


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The least-squares estimates for some of a triangle's columns. Arrays run over the constant, then those."""

    triangle: Triangle
    columns: list[int]
    estimable: Mask
    parameters: int
    error_df: int
    sse: float
    mse: float
    _tableau: Tableau  # of those columns and the target alone, as are the next two
    _scale: Floats
    _means: Floats

    @classmethod
    def of(cls, triangle: Triangle, columns: Sequence[int]) -> "Solution":
        chosen = [*columns, -1]
        tableau = Tableau.of(triangle.matrix[:, chosen], triangle.noise[chosen], range(len(columns)))
        estimable = np.zeros(len(chosen), dtype=bool)
        estimable[0], estimable[1:][tableau.active] = triangle.intercept, True
        parameters = tableau.rank + triangle.intercept
        error_df = triangle.n - parameters
        sse = tableau.sse if tableau.sse > tableau.residual_noise() ** 2 else 0.0
        mse = sse / error_df if error_df > 0 else np.nan
        scale, means = triangle.scale[chosen], triangle.means[chosen]
        return cls(triangle, list(columns), estimable, parameters, error_df, sse, mse, tableau, scale, means)

    def _on_active(self, columns: Sequence[int]) -> Floats:
        """The coefficients of the chosen columns (-1 is the target) on the model, a row for each."""
        tableau, wanted = self._tableau, list(columns)
        top = tableau.data[: tableau.rank]
        slopes = np.zeros((len(wanted), len(self.columns)))
        # Substitution keeps more digits than multiplying by the inverse.
        slopes[:, tableau.active] = np.linalg.solve(top[:, tableau.active], top[:, wanted]).T
        slopes *= self._scale[wanted, None] / self._scale[:-1]
        return np.column_stack([self._means[wanted] - slopes @ self._means[:-1], slopes])

    @cached_property
    def _dependencies(self) -> tuple[list[int], Floats]:
        aliased = np.flatnonzero(~self.estimable[1:]).tolist()
        return aliased, self._on_active(aliased) if aliased else np.zeros((0, len(self.estimable)))

    @cached_property
    def scorer(self) -> LinearScorer:
        aliased, relations = self._dependencies
        constraints = relations.copy()
        if aliased:
            constraints[range(len(aliased)), np.add(aliased, 1)] = -1
            slack = (1e-7 + 100 * self._tableau.residual_noise(aliased)) * self._scale[aliased]
            constraints /= (slack / np.sqrt(self.triangle.weight / self.triangle.n))[:, None]
        return LinearScorer(self._on_active([-1])[0], constraints, self.columns)

    def redefined(self, expected: Mask) -> Mask:
        aliased, relations = self._dependencies
        unusual = [i for i, column in enumerate(aliased) if expected[column + 1]]
        sizes = np.abs(relations[unusual]) * [np.sqrt(self.triangle.weight), *self._scale[:-1]]
        result: Mask = (sizes > 1e-7 * self._scale[aliased][unusual, None]).any(axis=0)
        return result

    @cached_property
    def root(self) -> Floats:
        """G with G @ G.T = inv(X'WX) for the estimable coefficients, and zero rows for the rest."""
        slopes = self._tableau.inverse[: self._tableau.rank, :-1].T / self._scale[:-1, None]
        root = np.vstack([-self._means[:-1] @ slopes, slopes])
        if not self.triangle.intercept:
            return root
        return np.column_stack([np.eye(len(root), 1) / np.sqrt(self.triangle.weight), root])

    def to_data_units(self, coding: Coding) -> Floats:
        """T such that T @ centred estimates gives those of the data's own columns, less the target's centre."""
        aliased, relations = self._dependencies
        uncentring = coding.uncentring()
        if aliased:
            uncentring += relations.T @ uncentring[np.add(aliased, 1)]
        estimable = np.ix_(self.estimable, self.estimable)
        change = np.zeros_like(uncentring)
        change[estimable] = inverted(np.triu(uncentring[estimable]))
        return change

    def estimates(self, coding: Coding, change: Floats | None = None) -> Floats:
        """In the data's units; NaN where aliased. `coding` is that of this model's columns."""
        estimates = (self.to_data_units(coding) if change is None else change) @ self.scorer.estimates
        estimates[0] += coding.target.centre
        return np.where(self.estimable, estimates, np.nan)

    def own_columns(self, coding: Coding) -> Floats:
        """The factor of the columns as the data has them, about their means if there is an intercept."""
        result: Floats = self.triangle.matrix[:, self.columns] * self._scale[:-1] @ coding.uncentring()[1:, 1:]
        return result

    def spreads(self, coding: Coding) -> Floats:
        """The length of each of those columns."""
        return np.concatenate([[np.nan], lengths_of(self.own_columns(coding).T)])

    def condition_number(self, coding: Coding) -> float | None:
        """Of the estimable ones, scaled to unit length."""
        columns = self.own_columns(coding)[:, self.estimable[1:]]
        return float(np.linalg.cond(columns / np.hypot.reduce(columns, axis=0, initial=0))) if columns.size else None


class HasSolution:
    """What a `FittedModel` of any family takes from its last least-squares problem."""

    solution: Solution

    @property
    def estimable(self) -> Mask:
        return self.solution.estimable

    @property
    def error_df(self) -> int:
        return self.solution.error_df

    def redefined(self, expected: Mask) -> Mask:
        return self.solution.redefined(expected)

    @property
    def root(self) -> Floats:
        return self.solution.root
