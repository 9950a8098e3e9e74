"""The statistics that need the rows again: PRESS for many models at once, and one model's residuals."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.sample import Batch, Sample
from stepsel.design.terms import TermList
from stepsel.linalg.dense import by_length, householder
from stepsel.linalg.triangle import Triangle
from stepsel.models.fitted import RowFits
from stepsel.models.least_squares.solution import Solution

Known: TypeAlias = Sequence[Floats | None] | None  # for each model, its triangular factor if that is already worked out

FULL_LEVERAGE = 1 - 1e-9


def room_left(leverages: Floats) -> Floats:
    """1 less each leverage; NaN where a row is fitted exactly."""
    return np.where(leverages < FULL_LEVERAGE, 1 - leverages, np.nan)


def row_fits(solution: Solution, sample: Sample) -> RowFits:
    """`sample` is coded with the model's terms alone."""
    scorer, root = solution.scorer, solution.root

    def of_batch(batch: Batch) -> tuple[Any, ...]:
        weighted = batch.weighted()
        fitted = scorer.predict(batch.matrix[:-1]) + sample.coding.target.centre
        leverages = ((root.T @ weighted[:-1]) ** 2).sum(axis=0)
        residuals, observed = (
            weighted[-1] - scorer.predict(weighted[:-1]),
            batch.matrix[-1] + sample.coding.target.centre,
        )
        return batch.lines, fitted, residuals, leverages, observed, batch.weights_or_ones()

    lines, fitted, e, h, observed, weights = map(np.concatenate, zip(*sample.map(of_batch), strict=True))
    with np.errstate(all="ignore"):
        room = room_left(h)
        cooks_d = e**2 * h / (room**2 * solution.mse * solution.parameters)
        studentized = e / np.sqrt(room * (solution.sse - e**2 / room) / (solution.error_df - 1))
    return RowFits(lines, fitted, e, h, cooks_d, studentized, observed, weights)


def stacked_factors(
    triangle: Triangle, models: Sequence[Sequence[int]], rows: int = 0, known: Known = None
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Models of one size at a time: their places in `models`, their columns with the target's last, and their factors.

    Each model's columns must be independent. A stack is kept small enough to be applied to `rows` rows.
    """
    height, width = triangle.matrix.shape
    for places, columns in by_length([[*model, width - 1] for model in models], max(height, rows)):
        found = [] if known is None else [known[place] for place in places]
        if found and all(factor is not None for factor in found):
            yield places, columns, np.array(found)
        else:
            yield places, columns, householder(triangle.matrix.T[columns].transpose(0, 2, 1))


def press(
    triangle: Triangle, sample: Sample, candidates: TermList, models: Sequence[Sequence[int]], known: Known = None
) -> Floats:
    """PRESS of each model, given by its independent columns. `sample` is coded with every candidate."""
    terms = candidates.owners_of({column for columns in models for column in columns})
    return press_among(triangle, sample.only(terms), candidates.columns_of(terms), models, known)


def press_among(
    triangle: Triangle, sample: Sample, among: Sequence[int], models: Sequence[Sequence[int]], known: Known = None
) -> Floats:
    """The same for a sample that is coded with the design columns `among`. NaN where a row has leverage 1."""
    chosen = [*among, triangle.matrix.shape[1] - 1]
    stacks = []
    for places, columns, factors in stacked_factors(triangle, models, sample.n, known):
        size = columns.shape[1] - 1
        # With a last row of (0, ..., 0, 1), the inverse maps a row to its orthonormal coordinates and its residual.
        square = np.zeros((len(places), size + 1, size + 1))
        square[:, :size], square[:, size, size] = factors[:, :size], 1
        stacks.append((places, np.searchsorted(chosen, columns), np.linalg.inv(square).transpose(0, 2, 1)))

    def of_batch(batch: Batch) -> Floats:
        rows = (batch.matrix[1:] - triangle.means[chosen, None]) / triangle.scale[chosen, None]
        weights = 1.0 if batch.weights is None else batch.weights
        sums = np.zeros(len(models))
        for places, columns, inverses in stacks:
            mapped = inverses @ rows[columns]
            leverages = weights * (
                np.einsum("mkn,mkn->mn", mapped[:, :-1], mapped[:, :-1]) + triangle.intercept / triangle.weight
            )
            leverages[leverages >= FULL_LEVERAGE] = np.nan
            sums[places] = (weights * (mapped[:, -1] / (1 - leverages)) ** 2).sum(axis=1)
        return sums

    return sum(sample.map(of_batch), np.zeros(len(models)))
