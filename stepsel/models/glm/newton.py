"""Fitting one model from any start, however badly its columns or its target behave."""

import math
from typing import Any, NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.errors import DataError
from stepsel.linalg.dense import inverted, triangular_factor
from stepsel.linalg.reduction import merge, reduce
from stepsel.models.glm.distributions import Distribution, NegativeBinomial
from stepsel.models.glm.likelihood import Likelihood
from stepsel.models.glm.rows import Chunk, Rows
from stepsel.models.glm.shape import NEARLY_POISSON, has_one_peak, largest_shape, log_orders, shape_step

MOST_ITERATIONS = 200
MOST_INFLATION = 1e6  # of a variance; beyond it, cross-products leave too few digits
_LEAST_CURVATURE = 1e-14  # keeps rows that are predicted with certainty from making the information singular
_POLISHING_STEPS = 4


class Fit(NamedTuple):
    """A model at the maximum of its likelihood or, if there is none, as near to the supremum as can be told."""

    columns: Ints  # independent ones, in rising order
    coefficients: Floats
    loss: float
    diverges: bool = False  # some coefficients are on their way to infinity
    shape: float | None = None

    def on(self, columns: Ints) -> Floats:
        """Its coefficients for these columns, and 0 for those that it lacks."""
        values = dict(zip(self.columns.tolist(), self.coefficients.tolist(), strict=True))
        return np.array([values.get(column, 0.0) for column in columns.tolist()])


def fit(likelihood: Likelihood, columns: Ints, near: Fit | None = None, is_final: bool = False) -> Fit:
    """`near` is a like model to start from. A final fit has every digit of its coefficients, as well as its loss."""
    rows, start = likelihood.rows.only(columns), np.where(columns == 0, likelihood.level, 0.0)
    starts = [start] if near is None or (is_final and near.diverges) else [near.on(columns), start]
    if likelihood.family == "negbin":
        found = _with_shape(likelihood, rows, starts, near and near.shape, is_final)
    else:
        found = _maximised(likelihood, likelihood.distribution, rows, starts, is_final)
    loss = found.loss + likelihood.constant
    floor = 1e-24 * likelihood.weight if likelihood.family == "gamma" else 0.0
    inherits = near is not None and near.diverges and not is_final
    return found._replace(loss=loss if loss > floor else 0.0, diverges=found.diverges or inherits)


def at_shape(likelihood: Likelihood, model: Fit, shape: float | None) -> Fit:
    """The same columns, fitted with another model's shape, if it has one. Only its deviance has a meaning."""
    if shape is None:
        return model
    rows = likelihood.rows.only(model.columns)
    return _maximised(likelihood, NegativeBinomial(shape), rows, [model.coefficients], False)._replace(shape=shape)


def _maximised(
    likelihood: Likelihood, distribution: Distribution, rows: Rows, starts: list[Floats], is_final: bool
) -> Fit:
    """Newton's method, with each step halved until it helps."""

    def loss_at(points: Floats) -> Floats:
        (loss,) = rows.sums(lambda c: [distribution.expand(c.eta(points), c.y, c.weights, is_curved=False).loss])
        return np.where(np.isnan(loss), np.inf, loss)

    point = starts[int(loss_at(np.array(starts)).argmin())] if len(starts) > 1 else starts[0]
    loss, gradient, hessian = _moments(distribution, rows, point)
    polishing = _POLISHING_STEPS if is_final else 0
    for _ in range(MOST_ITERATIONS):
        root = well_conditioned_root(hessian)
        root = _root_by_rows(distribution, rows, point) if root is None else root
        scaled = gradient @ root
        step, gain = -root @ scaled, float(scaled @ scaled)
        rounding = likelihood.tolerance + 1e-13 * abs(loss)
        if gain < likelihood.tolerance:
            # Near a maximum the steps vanish. Towards a supremum, each moves some rows as far as the last did.
            diverges = np.abs(step) @ likelihood.reach[rows.columns] > 0.1 and _longest(rows, step) > 0.1
            if diverges or not polishing or gain < 1e-6 * likelihood.tolerance:
                return Fit(rows.columns, point if diverges else point + step, loss - gain, bool(diverges))
            polishing -= 1
        trial = _moments(distribution, rows, point + step)
        if not trial[0] <= loss + rounding:
            shares = 0.5 ** np.arange(1, 64)
            for some in np.split(shares, [4, 16]):
                if (losses := loss_at(point + some[:, None] * step)).min() < loss:
                    break
            else:
                if gain < 1e-6 * likelihood.weight:  # nearly dependent columns leave no more digits
                    return Fit(rows.columns, point, loss)
                break
            step = step * some[losses.argmin()]
            trial = _moments(distribution, rows, point + step)
        point, (loss, gradient, hessian) = point + step, trial
    raise not_converged(likelihood, rows.columns)


def not_converged(likelihood: Likelihood, columns: Ints) -> DataError:
    terms = likelihood.rows.terms
    names = terms.names_of(terms.owners_of((columns[columns > 0] - 1).tolist()))
    return DataError(
        f"The {likelihood.family} model of {', '.join(names[:12]) or 'no terms'} does not converge. Look for extreme "
        "values with describe, and take the logarithm of a predictor that has them."
    )


def _moments(distribution: Distribution, rows: Rows, point: Floats) -> tuple[float, Floats, Floats]:
    """The loss, and half of its gradient and Hessian."""

    def of_chunk(chunk: Chunk) -> list[Any]:
        found = distribution.expand(chunk.eta(point), chunk.y, chunk.weights)
        scaled = _scaled(chunk, found.curvatures)
        return [found.loss, chunk.x @ chunk.weighted(found.slopes), scaled @ scaled.T]

    loss, gradient, hessian = rows.sums(of_chunk, len(point))
    return float(loss), gradient, hessian


def _scaled(chunk: Chunk, curvatures: Floats | float) -> Floats:
    result: Floats = chunk.x * np.sqrt(chunk.weighted(np.maximum(curvatures, _LEAST_CURVATURE)))
    return result


def well_conditioned_root(hessian: Floats) -> Floats | None:
    """G, where G @ G.T is the inverse."""
    try:
        root = inverted(np.linalg.cholesky(hessian).T.astype(np.float64, copy=False))
    except np.linalg.LinAlgError:
        return None
    with np.errstate(all="ignore"):
        is_sound = (np.einsum("ij,ij->i", root, root) * hessian.diagonal() < MOST_INFLATION).all()
    return root if is_sound else None


def _root_by_rows(distribution: Distribution, rows: Rows, point: Floats) -> Floats:
    def of_chunk(chunk: Chunk) -> Any:
        return reduce(_scaled(chunk, distribution.expand(chunk.eta(point), chunk.y, chunk.weights).curvatures).T)

    return inverted(triangular_factor(merge(rows.map(of_chunk, len(point))).rows))


def _longest(rows: Rows, step: Floats) -> float:
    return max(rows.map(lambda chunk: float(np.abs(step @ chunk.x).max())))


def _with_shape(likelihood: Likelihood, rows: Rows, starts: list[Floats], shape: float | None, is_final: bool) -> Fit:
    """Where the likelihood can have two peaks, both ends are tried."""
    limit = largest_shape(likelihood)
    first = _climbed(likelihood, rows, starts, 1.0 if shape is None or shape > NEARLY_POISSON else shape, is_final)
    if first.shape == limit:
        second = _climbed(likelihood, rows, starts, 0.1, is_final)
    elif not has_one_peak(likelihood, len(rows.columns)):
        second = _at(likelihood, rows, [first.coefficients, starts[-1]], limit, is_final)
    else:
        return first
    return second if second.loss < first.loss - likelihood.slack else first


def _at(likelihood: Likelihood, rows: Rows, starts: list[Floats], shape: float, is_final: bool) -> Fit:
    found = _maximised(likelihood, NegativeBinomial(shape), rows, starts, is_final)
    return found._replace(loss=found.loss - 2 * log_orders(likelihood, np.array([shape])).item(), shape=shape)


def _climbed(likelihood: Likelihood, rows: Rows, starts: list[Floats], shape: float, is_final: bool) -> Fit:
    """The coefficients and the shape in turn. They are orthogonal, so few rounds are needed."""
    low, high, diverges, limit = 0.0, math.inf, False, largest_shape(likelihood)
    for _ in range(MOST_ITERATIONS):
        found = _at(likelihood, rows, starts, shape, is_final)
        diverges |= found.diverges
        proposed, gain = shape_step(likelihood, rows, found.coefficients, shape)
        low, high = (shape, high) if proposed > shape else (low, shape)
        is_settled = gain < likelihood.tolerance * (1e-6 if is_final else 1) and proposed < limit
        if is_settled or proposed == shape or high < low * (1 + 1e-9):
            return found._replace(diverges=diverges)
        shape, starts = proposed if low < proposed < high else math.sqrt(low * high), [found.coefficients]
    raise not_converged(likelihood, rows.columns)
