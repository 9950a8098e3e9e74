"""Tail areas of F, t and chi-squared."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stepsel.arrays import Floats

_SMALLEST = 1e-290  # below this the library's tail area loses digits, then underflows


@cache
def special() -> Any:
    """Importing it takes as long as all else in a small run, and describe and most errors never need it."""
    from scipy import special

    return special


def f_tail(f: ArrayLike, df: ArrayLike, error_df: ArrayLike) -> Floats:
    result: Floats = special().fdtrc(df, error_df, f)
    return result


def log_f_tail(f: Floats, df: ArrayLike, error_df: ArrayLike) -> Floats:
    """The logarithm of the p-value, which still ranks terms whose p-values are all 0 as floats."""
    tail = f_tail(f, df, error_df)
    result: Floats = np.log(np.maximum(tail, _SMALLEST))
    if (tiny := tail < _SMALLEST).any():
        result[tiny] = [
            _log_far_tail(*each) for each, is_tiny in zip(np.broadcast(f, df, error_df), tiny, strict=True) if is_tiny
        ]
    return result


def log_f_tail_of(f: float, df: int, error_df: int) -> float:
    """The same for one value, in a tenth of the time."""
    tail = float(special().fdtrc(df, error_df, f))
    return _log_far_tail(f, df, error_df) if tail < _SMALLEST else math.log(tail)


def _log_far_tail(f: float, df: float, error_df: float) -> float:
    """log I_x(a, b), by the continued fraction of DLMF 8.17.22, which settles fast out here.

    There are seldom many such values, so plain floats are far quicker than arrays.
    """
    a, b = float(error_df) / 2, float(df) / 2
    if (odds := b * float(f) / a) == math.inf:
        return -math.inf
    x, fraction = 1 / (1 + odds), 1.0
    for m in range(20, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd / (1 + even / fraction)
    return -a * math.log1p(odds) - b * math.log1p(1 / odds) - math.log(a * fraction) - float(special().betaln(a, b))


def chi2_tail(statistic: ArrayLike, df: ArrayLike) -> Floats:
    is_single = np.equal(df, 1).all()  # for which the normal tail takes a thirtieth of the time
    result: Floats = special().erfc(np.sqrt(np.divide(statistic, 2))) if is_single else special().chdtrc(df, statistic)
    return result


def log_chi2_tail(statistic: Floats, df: ArrayLike) -> Floats:
    tail = chi2_tail(statistic, df)
    result: Floats = np.log(np.maximum(tail, _SMALLEST))
    if (tiny := tail < _SMALLEST).any():  # by the continued fraction of DLMF 8.9.2
        a, x = np.broadcast_to(df, statistic.shape)[tiny] / 2, statistic[tiny] / 2
        fraction = x
        for m in range(6, 0, -1):
            fraction = x + (m - a) / (1 + m / fraction)
        result[tiny] = a * np.log(x) - x - np.log(fraction) - special().gammaln(a)
    return result


def t_tails(t: ArrayLike, df: float) -> Floats:
    """With infinite `df`, of the normal distribution."""
    result: Floats = 2 * (special().stdtr(df, -np.abs(t)) if df < math.inf else special().ndtr(-np.abs(t)))
    return result


def t_multiplier(confidence: float, df: float) -> float:
    tail = (1 - confidence) / 2
    return -float(special().stdtrit(df, tail) if df < math.inf else special().ndtri(tail))


def log_factorial(count: ArrayLike) -> Floats:
    result: Floats = special().gammaln(np.add(count, 1))
    return result


def log_choices(count: ArrayLike, chosen: ArrayLike) -> Floats:
    """ln C(count, chosen)."""
    some = np.clip(chosen, 0, count)
    result: Floats = log_factorial(count) - log_factorial(some) - log_factorial(np.subtract(count, some))
    return result
