"""The whole path of a plain lasso at once, from one kink to the next (Osborne, Presnell and Turlach, 2000).

Between kinks each coefficient that is in, and each slope of a column that is out, is linear in the penalty. At a kink
one column is swept in or out. Rounding builds up along the way, so the caller must check the points.
"""

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.deadline import Deadline
from stepsel.linalg.lasso.descent import TIE
from stepsel.linalg.sweeps import Sweeps

_LEAST_PIVOT = 1e-11  # under this share of its variance, a column is taken to be spanned by those that are in
_KINKS_BETWEEN_CHECKS = 100
_MOST_KINKS_FOR_COLUMN = 10


def follow(
    curvatures: Floats, is_free: Mask, points: Floats, slopes: Floats, penalties: Floats, deadline: Deadline
) -> Floats:
    """The points at falling `penalties`, shaped (problems, penalties, columns). `points` have only the free columns."""
    sweeps, problems = Sweeps(curvatures), np.arange(len(points))
    for column in is_free.nonzero()[0]:
        rows = sweeps.rows(columns := np.full(len(points), column))
        sweeps.sweep(columns, rows, np.where(rows[:, column] > _LEAST_PIVOT, 1.0, 0.0))
    # `values` holds coefficients where `inside` and slopes elsewhere, and `rates` their rise with the penalty.
    inside, values, rates = (
        is_free & np.ones(points.shape, bool),
        np.where(is_free, points, slopes),
        np.zeros_like(points),
    )
    signs, barred = np.zeros_like(points), np.zeros_like(inside)
    penalty = np.maximum(np.abs(slopes).max(axis=1), penalties[0]) * 2
    kinks, corners, tiny = [penalty], [points], 1e-14 * penalties[0]
    while (penalty > penalties[-1] / 2).any() and len(kinks) < _MOST_KINKS_FOR_COLUMN * points.shape[1]:
        if len(kinks) % _KINKS_BETWEEN_CHECKS == 0:
            deadline.check()
        # How soon each column meets a bound, as the reciprocal of the fall in the penalty.
        bounds = penalty[:, None] * ~inside
        sides = np.where(inside, -signs, np.sign(values - rates * penalty[:, None]))
        urgencies = (~inside - sides * rates) / np.maximum(bounds - sides * values, tiny)
        urgencies[barred] = 0
        urgency = urgencies.max(axis=1)
        columns = (urgencies >= (urgency * (1 - TIE) - 1e-300)[:, None]).argmax(axis=1)  # ties go to file order
        room = np.maximum(penalty - penalties[-1] * 0.499, 0)
        has_kink = urgency * room > 1
        fall = np.where(has_kink, 1 / np.maximum(urgency, 1e-300), room)
        penalty, at = penalty - fall, (problems, columns)
        values -= fall[:, None] * rates
        kinks.append(penalty)
        corners.append(values * inside)

        rows, was_in = sweeps.rows(columns), inside[at]
        is_spanned = ~was_in & (rows[at] < _LEAST_PIVOT)
        enters, leaves = has_kink & ~was_in & ~is_spanned, has_kink & was_in
        sign = np.where(enters, sides[at], signs[at])
        change = (sign * enters - rates[at]) / np.where(enters | leaves, rows[at], np.inf)
        rates += rows * change[:, None]
        rates[at] = np.where(enters, -change, np.where(leaves, sign + change, rates[at]))
        values[at] = np.where(leaves, penalty * sign, values[at] * ~enters)
        inside[at] ^= enters | leaves
        signs[at] = sign * inside[at]
        barred[leaves] = False
        barred[at] = is_spanned
        corners[-1][at] *= ~leaves
        sweeps.sweep(columns, rows, 1.0 * enters - leaves)
    return _between(np.array(kinks), corners, penalties)


def _between(kinks: Floats, corners: list[Floats], penalties: Floats) -> Floats:
    """`kinks` is (kinks, problems)."""
    after = np.minimum((kinks[..., None] > penalties).sum(axis=0), len(kinks) - 1)
    problems = np.arange(kinks.shape[1])[:, None]
    high, low = kinks[after - 1, problems], kinks[after, problems]
    shares = ((high - penalties) / np.maximum(high - low, 1e-300)).clip(0, 1)[..., None]
    stacked = np.array(corners)
    result: Floats = stacked[after - 1, problems] * (1 - shares) + stacked[after, problems] * shares
    return result
