"""A floor under the SSE of every subset of each size, from a convex relaxation. docs/subsets.md derives it."""

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.linalg.dense import householder, inverted

_MOST_COLUMNS, _MOST_INFLATION = 600, 1e6
_SIZES_TRIED, _ROUNDS = 8, 20
_MARGIN = 1e-6  # for rounding, as a share


def floors_by_size(columns: Floats, sizes: Ints) -> Floats:
    """For every size from 0, and closest at these. The target is the last of the independent `columns`."""
    width = columns.shape[1] - 1
    floors = np.zeros(width + 1)
    if not (len(sizes) and 1 < width <= _MOST_COLUMNS and len(columns) > width):
        return floors
    triangle = householder(columns)
    inverse = inverted(triangle[:width, :width])
    errors = np.linalg.norm(inverse, axis=1)  # as units, in which dropping one column costs its estimate squared
    factor, estimates = triangle[:width, :width] * errors, inverse @ triangle[:width, -1] / errors
    products = factor.T @ factor
    if not products.diagonal().max() < _MOST_INFLATION:
        return floors
    separable = 0.999 * np.linalg.eigvalsh(products)[0]
    joint = products - separable * np.eye(width)
    low, high = np.clip([sizes.min(), sizes.max()], 1, width - 1)
    for size in np.unique(np.geomspace(low, high, _SIZES_TRIED).round()):
        shift = _relaxed(joint, separable, estimates, int(size)) - estimates
        slopes = joint @ shift
        with_none = separable * estimates @ estimates - (2 * estimates + shift) @ slopes
        gains = np.sort((separable * estimates - slopes) ** 2 / separable)[::-1]
        floors = np.maximum(floors, with_none * (1 - _MARGIN) - np.append(0, gains.cumsum()))
    result: Floats = floors + triangle[width, -1] ** 2 * (1 - _MARGIN)
    return result


def _relaxed(joint: Floats, separable: float, estimates: Floats, size: int) -> Floats:
    """Nearly the best coefficients, if each column may be in by a share, and the shares add up to the size."""
    side, coefficients = joint @ estimates + separable * estimates, estimates
    for _ in range(_ROUNDS):
        lengths = np.maximum(np.abs(coefficients), 1e-9 * np.abs(coefficients).max() + 1e-300)
        tails = np.sort(lengths).cumsum()[::-1][:size]
        level = (tails / np.arange(size, 0, -1)).min()  # from which a column is wholly in
        coefficients = np.linalg.solve(joint + np.diag(separable * np.maximum(level / lengths, 1)), side)
    return coefficients
