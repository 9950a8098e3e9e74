"""The negative binomial's likelihood as a function of its shape."""

from typing import Any, NamedTuple

import numpy as np

from stepsel.arrays import Floats
from stepsel.models.glm.distributions import NegativeBinomial
from stepsel.models.glm.likelihood import Likelihood
from stepsel.models.glm.rows import Chunk, Rows
from stepsel.stats.distributions import log_factorial, special

NEARLY_POISSON = 1e3  # a shape beyond which the likelihood is too flat to start from
_ROWS_FOR_ONE_PEAK = 50  # for each parameter


class Slopes(NamedTuple):
    """Arrays over a stack of fits."""

    losses: Floats
    gradients: Floats  # by the coefficients, halved
    next_shapes: Floats  # after Newton's step in their logarithms
    gains: Floats  # the fall in the loss that this step foresees


def largest_shape(likelihood: Likelihood) -> float:
    """At which it is a Poisson."""
    return 1e8 * max(10.0, float(likelihood.tally[0][-1]))


def has_one_peak(likelihood: Likelihood, columns: int) -> bool:
    """In few rows there can be another, at the Poisson limit."""
    return likelihood.n >= _ROWS_FOR_ONE_PEAK * (columns + 1)


def log_orders(likelihood: Likelihood, shapes: Floats) -> Floats:
    """For each shape, the sum of ln C(count + shape - 1, count)."""
    counts, weights = (each[likelihood.tally[0] > 0] for each in likelihood.tally)
    shape = shapes[:, None]
    orders = -special().betaln(counts, shape) - np.log(counts)
    if shapes.max() >= 1e4:  # by Stirling's series, as the difference of two such large factorials has few digits
        rising = (shape + counts - 0.5) * np.log1p(counts / shape) - counts - counts / (12 * shape * (shape + counts))
        orders = np.where(shape < 1e4, orders, rising + counts * np.log(shape) - log_factorial(counts))
    result: Floats = orders @ weights
    return result


def slopes_at(likelihood: Likelihood, rows: Rows, points: Floats, shapes: Floats) -> Slopes:
    shape = shapes[:, None]

    def of_chunk(chunk: Chunk) -> list[Floats]:
        at, first, second = NegativeBinomial(shape).expand_by_shape(chunk.eta(points), chunk.y, chunk.weights)
        return [at.loss, chunk.weighted(at.slopes) @ chunk.x.T, first, second]

    losses, gradients, first, second = rows.sums(of_chunk, 4 * len(points))
    (counts, weights), digamma, zeta = likelihood.tally, special().digamma, special().zeta
    with np.errstate(all="ignore"):
        slope = first + shapes * ((digamma(counts + shape) - digamma(shape)) @ weights)
        curvature = -slope - second - shapes**2 * ((zeta(2, counts + shape) - zeta(2, shape)) @ weights)
        steps = np.where(curvature > 0, np.clip(slope / curvature, -2, 2), np.copysign(2, slope))
        return Slopes(losses - 2 * log_orders(likelihood, shapes), gradients, shapes * np.exp(steps), slope * steps)


def shape_step(likelihood: Likelihood, rows: Rows, point: Floats, shape: float) -> tuple[float, float]:
    """A better shape for one fit, and the fall in the loss that this foresees."""
    if shape <= NEARLY_POISSON * max(10, likelihood.tally[0][-1]):
        found = slopes_at(likelihood, rows, point[None], np.array([shape]))
        return found.next_shapes.item(), found.gains.item()

    def of_chunk(chunk: Chunk) -> list[Any]:
        mean = np.exp(np.minimum(chunk.eta(point), 300))  # its square must not overflow
        return [chunk.weighted(each).sum() for each in ((chunk.y - mean) ** 2 - chunk.y, mean**2)]

    excess, squares = map(float, rows.sums(of_chunk))  # so near a Poisson, ln L is quadratic in 1 / shape
    best = min(squares / excess, largest_shape(likelihood)) if excess > 0 else largest_shape(likelihood)
    return best, squares / 2 * (1 / shape - 1 / best) ** 2
