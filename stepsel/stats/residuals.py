"""The statistics that need the rows again: PRESS for many models at once, and one model's residuals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.data.sample import Batch, Sample
from stepsel.linalg.dense import by_length, householder
from stepsel.linalg.factor import Factor
from stepsel.stats.regression import Regression

Known: TypeAlias = Sequence[Floats | None] | None  # for each model, its factor if that is already worked out

FULL_LEVERAGE = 1 - 1e-9


class Residuals(NamedTuple):
    """Each row's share in a fit. Residuals are weighted; fitted values are in the target's units."""

    lines: Ints
    fitted: Floats
    residuals: Floats
    leverages: Floats

    def influence(self) -> Floats:
        """Proportional to Cook's distance, and infinite at leverage 1."""
        room = np.maximum(1 - self.leverages, 1 - FULL_LEVERAGE)
        return np.where(self.leverages < FULL_LEVERAGE, self.residuals**2 * self.leverages / room**2, np.inf)


def residuals(fit: Regression, sample: Sample) -> Residuals:
    """`sample` is coded with the model's columns alone."""
    scorer, root = fit.scorer, fit.root

    def of_batch(batch: Batch) -> tuple[Ints, Floats, Floats, Floats]:
        weighted = batch.weighted()
        fitted = scorer.predict(batch.matrix[:-1]) + sample.coding.target.centre
        leverages = ((root.T @ weighted[:-1]) ** 2).sum(axis=0)
        return batch.lines, fitted, weighted[-1] - scorer.predict(weighted[:-1]), leverages

    return Residuals(*map(np.concatenate, zip(*sample.map(of_batch), strict=True)))


def stacked_factors(
    factor: Factor, models: Sequence[Sequence[int]], rows: int = 0, known: Known = None
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Models of one size at a time: their places in `models`, their columns with the target's last, and their factors.

    Each model's columns must be independent. A stack is kept small enough to be applied to `rows` rows.
    """
    height, width = factor.matrix.shape
    for places, columns in by_length([[*model, width - 1] for model in models], max(height, rows)):
        found = [] if known is None else [known[place] for place in places]
        if found and all(triangle is not None for triangle in found):
            yield places, columns, np.array(found)
        else:
            yield places, columns, householder(factor.matrix.T[columns].transpose(0, 2, 1))


def press(factor: Factor, sample: Sample, models: Sequence[Sequence[int]], known: Known = None) -> Floats:
    """PRESS of each model, given by its independent columns; NaN where a row has leverage 1."""
    used = sorted({column for columns in models for column in columns})
    chosen = [*used, factor.matrix.shape[1] - 1]
    stacks = []
    for places, columns, triangles in stacked_factors(factor, models, sample.n, known):
        size = columns.shape[1] - 1
        # With a last row of (0, ..., 0, 1), the inverse maps a row to its orthonormal coordinates and its residual.
        square = np.zeros((len(places), size + 1, size + 1))
        square[:, :size], square[:, size, size] = triangles[:, :size], 1
        stacks.append((places, np.searchsorted(chosen, columns), np.linalg.inv(square).transpose(0, 2, 1)))

    def of_batch(batch: Batch) -> Floats:
        rows = (batch.matrix[1:] - factor.means[chosen, None]) / factor.scale[chosen, None]
        weights = 1.0 if batch.weights is None else batch.weights
        sums = np.zeros(len(models))
        for places, columns, inverses in stacks:
            mapped = inverses @ rows[columns]
            leverages = weights * (
                np.einsum("mkn,mkn->mn", mapped[:, :-1], mapped[:, :-1]) + factor.intercept / factor.weight
            )
            leverages[leverages >= FULL_LEVERAGE] = np.nan
            sums[places] = (weights * (mapped[:, -1] / (1 - leverages)) ** 2).sum(axis=1)
        return sums

    return sum(sample.only(used).map(of_batch), np.zeros(len(models)))
