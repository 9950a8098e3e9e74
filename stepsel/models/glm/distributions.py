"""Each family's likelihood, as a function of the linear predictor eta. Arrays of eta may be stacked: (..., rows)."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from stepsel.arrays import Floats

_SURE = 36.0  # beyond this, ln(1 + e^eta) is eta to the last digit
_FACTORS_IN_PRODUCT = 16  # of at most 1 + e^_SURE each, which cannot overflow


class Expansion(NamedTuple):
    """Half of each row's deviance to second order in eta, without the weights but for `loss`.

    A row's slope can only move so far, as a probability stays within 0 and 1. Moving it by curvature x delta uses up
    the share max(delta, 0) - falls x delta of that room.
    """

    loss: Floats  # the weighted deviance of all the rows, up to a constant
    slopes: Floats
    curvatures: Floats | float = math.nan
    falls: Floats | float = 0.0


class Distribution(Protocol):
    def expand(self, eta: Floats, y: Floats, weights: Floats | None, is_curved: bool = True) -> Expansion: ...

    def link(self, mean: float) -> float: ...

    def mean(self, eta: Floats) -> Floats: ...

    def gradient(self, eta: Floats) -> Floats:
        """Of the mean."""

    def information(self, eta: Floats) -> Floats:
        """The expected curvature, which is a row's working weight."""

    def deviances(self, eta: Floats, y: Floats) -> Floats: ...


def _total(values: Floats, weights: Floats | None) -> Floats:
    """The weights may be stacked too."""
    if weights is None or weights.ndim > 1:
        result: Floats = values.sum(axis=-1) if weights is None else np.vecdot(values, weights)
        return result
    return values @ weights


def _x_log_x(values: Floats) -> Floats:
    result: Floats = values * np.log(np.where(values > 0, values, 1))
    return result


class Normal:
    """For the lasso. Least squares itself needs no iterations."""

    def expand(self, eta: Floats, y: Floats, weights: Floats | None, is_curved: bool = True) -> Expansion:
        return Expansion(_total(self.deviances(eta, y), weights), eta - y, 1.0)

    def link(self, mean: float) -> float:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def gradient(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def information(self, eta: Floats) -> Floats:
        return self.gradient(eta)

    def deviances(self, eta: Floats, y: Floats) -> Floats:
        return (y - eta) ** 2


class Binomial:
    """The target is the share of successes."""

    def expand(self, eta: Floats, y: Floats, weights: Floats | None, is_curved: bool = True) -> Expansion:
        capped = np.minimum(eta, _SURE) if eta.max(initial=0) > _SURE else eta
        mean = np.exp(capped)
        totals = mean + 1
        mean /= totals
        if weights is None:  # one logarithm for many rows
            whole = totals.shape[-1] - totals.shape[-1] % _FACTORS_IN_PRODUCT
            products = totals[..., :whole].reshape(*eta.shape[:-1], _FACTORS_IN_PRODUCT, -1).prod(axis=-2)
            loss = np.log(products).sum(axis=-1) + np.log(totals[..., whole:].prod(axis=-1)) - eta @ y
        else:
            loss = _total(np.log(totals), weights) - _total(eta, weights * y)
        if capped is not eta:
            loss += _total(eta - capped, weights)
        if not is_curved:
            return Expansion(2 * loss, np.subtract(mean, y, out=mean))
        rest = 1 / totals
        return Expansion(2 * loss, mean - y, mean * rest, rest)

    def link(self, mean: float) -> float:
        return math.log(mean / (1 - mean))

    def mean(self, eta: Floats) -> Floats:
        result: Floats = 1 / (1 + np.exp(np.minimum(-eta, 700)))
        return result

    def gradient(self, eta: Floats) -> Floats:
        odds = np.exp(-np.minimum(np.abs(eta), 700))
        result: Floats = odds / (1 + odds) ** 2
        return result

    def information(self, eta: Floats) -> Floats:
        return self.gradient(eta)

    def deviances(self, eta: Floats, y: Floats) -> Floats:
        loss = np.log1p(np.exp(-np.abs(eta))) + np.where(eta > 0, 1 - y, -y) * eta
        result: Floats = 2 * np.maximum(loss + _x_log_x(y) + _x_log_x(1 - y), 0)
        return result


class _LogLink:
    def link(self, mean: float) -> float:
        return math.log(mean)

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            result: Floats = np.exp(np.maximum(eta, -700))
        return result

    def gradient(self, eta: Floats) -> Floats:
        return self.mean(eta)


class Poisson(_LogLink):
    def expand(self, eta: Floats, y: Floats, weights: Floats | None, is_curved: bool = True) -> Expansion:
        mean = np.exp(eta)
        loss = _total(mean, weights) - _total(eta, y if weights is None else weights * y)
        return Expansion(2 * loss, mean - y, mean, falls=1.0)

    def information(self, eta: Floats) -> Floats:
        return self.mean(eta)

    def deviances(self, eta: Floats, y: Floats) -> Floats:
        result: Floats = 2 * np.maximum(_x_log_x(y) - y * eta - y + self.mean(eta), 0)
        return result


class Gamma(_LogLink):
    def expand(self, eta: Floats, y: Floats, weights: Floats | None, is_curved: bool = True) -> Expansion:
        log_ratios = np.log(y) - eta
        excess = np.expm1(log_ratios)
        return Expansion(2 * _total(excess - log_ratios, weights), -excess, excess + 1)

    def information(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def deviances(self, eta: Floats, y: Floats) -> Floats:
        log_ratios = np.log(y) - eta
        result: Floats = 2 * (np.expm1(np.minimum(log_ratios, 700)) - log_ratios)
        return result


class NegativeBinomial(_LogLink):
    """The variance is mean + mean² / shape. A stack of eta may have a column of shapes."""

    def __init__(self, shape: float | Floats) -> None:
        self.shape, self._by_fit = shape, np.squeeze(shape)

    def expand(self, eta: Floats, y: Floats, weights: Floats | None, is_curved: bool = True) -> Expansion:
        loss, slopes, _, share, rest = self._parts(eta, y, weights)
        return Expansion(loss, slopes, (y + self.shape) * share * rest)

    def expand_by_shape(self, eta: Floats, y: Floats, weights: Floats | None) -> tuple[Expansion, Floats, Floats]:
        """With the first two derivatives by the shape of minus half that loss, times the shape and its square."""
        loss, slopes, ups, share, rest = self._parts(eta, y, weights)
        first = _total(slopes, weights) - self._by_fit * ups
        second = self._by_fit * _total(share, weights) - _total(slopes * rest, weights)
        return Expansion(loss, slopes), first, second

    def _parts(self, eta: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """The loss is -2 ln L but for the binomial coefficients, in a form in which large counts cancel nothing."""
        log_odds = eta - np.log(self.shape)
        held = np.clip(log_odds, -700, 700) if np.abs(log_odds).max(initial=0) > 700 else log_odds
        odds = np.exp(held)
        rest = 1 / (1 + odds)
        share = odds * rest
        shared = np.log1p(np.minimum(odds, 1 / odds))
        ups = _total(shared + np.maximum(log_odds, 0), weights)
        shared -= np.minimum(log_odds, 0)
        downs = _total(shared, y if weights is None else weights * y)
        return 2 * (self._by_fit * ups + downs), self.shape * share - y * rest, ups, share, rest

    def information(self, eta: Floats) -> Floats:
        result: Floats = 1 / (1 / self.mean(eta) + 1 / self.shape)
        return result

    def deviances(self, eta: Floats, y: Floats) -> Floats:
        spread = (y + self.shape) * (np.log1p(y / self.shape) - np.logaddexp(0, eta - np.log(self.shape)))
        result: Floats = 2 * np.maximum(_x_log_x(y) - y * eta - spread, 0)
        return result


def distribution_of(family: str, shape: float | None = None) -> Distribution:
    """Until its shape is known, a negative binomial is a Poisson."""
    if shape is not None:
        return NegativeBinomial(shape)
    kinds: dict[str, type[Distribution]] = {"gaussian": Normal, "binomial": Binomial, "gamma": Gamma}
    return kinds.get(family, Poisson)()
