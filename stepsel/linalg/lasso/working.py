"""Minimising any convex loss plus a penalty.

Each step minimises a quadratic in some working columns. The true slopes in all the columns then say what is left to do.
"""

from typing import Protocol

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.errors import DataError
from stepsel.linalg.lasso.curvature import Curvature
from stepsel.linalg.lasso.descent import TIE, ahead, minimise
from stepsel.linalg.lasso.penalty import ENDLESS, Penalty
from stepsel.linalg.lasso.scaling import Scaling

FEW_COLUMNS = 100  # so that all of them are working columns
_MOST_STEPS = 200
_SPARE = 30  # working columns, besides those that are in or about to enter
_CHEAP = 1 << 17  # multiplications for a curvature that is worked out afresh at each penalty


class Surface(Protocol):
    @property
    def scaling(self) -> Scaling: ...

    @property
    def rows(self) -> int: ...

    @property
    def is_quadratic(self) -> bool: ...

    def slopes_at(self, points: Floats, fits: Ints | slice, needed: Ints | None) -> tuple[Floats, Floats]:
        """The losses and slopes of these problems. Outside their `needed` columns, if any, six digits will do."""

    def quadratic_at(self, points: Floats, columns: Ints, scaling: Scaling) -> tuple[Curvature, Floats]:
        """With the slopes, in each problem's own `columns`, which the other two are of."""


class Descent:
    """The problems on their way from one minimum to the next. A curvature is kept for as long as it serves."""

    _scaling: Scaling  # of the working columns, as are the next two
    _curvature: Curvature
    _drift: Floats

    def __init__(
        self, surface: Surface, points: Floats, losses: Floats, slopes: Floats, deviance: float, is_exact: bool = False
    ) -> None:
        """`deviance` is the scale of the losses."""
        self._surface, self.deviance, self._is_exact = surface, deviance, is_exact
        self.points, self.losses, self.slopes = points.copy(), losses.copy(), slopes.copy()
        self.columns: Ints = np.zeros((len(points), 0), dtype=np.intp)  # each problem's working ones
        self._problems = np.arange(len(points))[:, None]
        self._earlier = points.copy()  # the minima before these

    def settle(self, size: float, l1_ratio: float, allowed: float | Floats, stride: float = 0.0) -> None:
        """Until a step would gain under the `allowed` share of the deviance. `stride` scales the last move's trend."""
        is_quadratic, last_gain = self._surface.is_quadratic, np.inf
        is_stale = (
            self._surface.rows * self.columns.shape[1] ** 2 < _CHEAP or self.columns.shape[1] > self._surface.rows
        )
        tolerance = np.sqrt(allowed * self.deviance) / (1e4 if is_quadratic else 30)
        for number in range(_MOST_STEPS):
            if (is_stale and not is_quadratic) or self._lacks_columns(size * l1_ratio):
                self._renew(size * l1_ratio)
            at, curvature, groups = (self._problems, self.columns), self._curvature, self._scaling.groups
            penalty = Penalty.of(groups, self._scaling.factors, size, l1_ratio)
            start = old, old_slopes = self.points[at], self.slopes[at]
            drift = self._drift * (stride**2 if not number else 0)
            if not number:
                start = ahead(curvature, groups, old, old_slopes + drift, (old - self._earlier[at]) * stride)
                self._earlier[at] = old
            new, new_slopes = minimise(curvature, penalty, *start, tolerance)
            new_slopes = new_slopes - drift
            gains, before = np.vecdot(new - old, old_slopes - new_slopes), self.losses + penalty.value(old)
            self.points[at], self.slopes[at] = new, new_slopes
            self.losses -= np.vecdot(new - old, old_slopes + new_slopes) / 2
            is_open = gains > allowed * self.deviance
            if not number:
                self._drift = np.zeros_like(new)
            if not is_open.any() or last_gain / 4 <= gains.max() < 1e-18 * self.deviance:  # only rounding is left
                return
            has_overshot = self._confirm(is_open.nonzero()[0], penalty, old, before)
            if not (number or has_overshot):
                self._drift = self.slopes[at] - new_slopes
            is_stale, last_gain = has_overshot or gains.max() > last_gain / 300, gains.max()
            if not (is_quadratic or is_stale or curvature.is_rows):
                curvature.learn(self.points[at] - old, old_slopes - self.slopes[at], is_open)
        raise DataError("The lasso does not converge. Look for extreme values with describe, or raise --penalty.")

    def _confirm(self, problems: Ints, penalty: Penalty, old: Floats, before: Floats) -> bool:
        """Take the true losses and slopes, shortening each step until it helps. Says whether any had to be."""
        for attempt in range(40):
            at = problems[:, None], self.columns[problems]
            known = self.slopes[at] if self._surface.is_quadratic and not (attempt or self._is_exact) else None
            needed = None if self._is_exact else at[1] if known is None else at[1][:, :0]
            if len(problems) == len(old):
                self.losses, self.slopes = self._surface.slopes_at(self.points, slice(None), needed)
            else:
                self.losses[problems], self.slopes[problems] = self._surface.slopes_at(
                    self.points[problems], problems, needed
                )
            if known is not None:
                self.slopes[at] = known
            after = self.losses + penalty.value(self.points[self._problems, self.columns])
            problems = problems[~(after <= before + 1e-8 * self.deviance + 1e-13 * np.abs(before))[problems]]
            if not len(problems):
                return attempt > 0
            at = problems[:, None], self.columns[problems]
            self.points[at] = old[problems] + (self.points[at] - old[problems]) / 3
        return True

    def _reaches(self) -> Floats:
        """The lasso penalty under which each column would enter."""
        groups, *_, factors = self._surface.scaling
        return groups.norms(self.slopes) if groups.are_single else groups.norms(self.slopes) / np.maximum(factors, 1)

    def _lacks_columns(self, lasso: float) -> bool:
        if self.columns.shape[1] in (0, self.points.shape[1]):
            return not self.columns.shape[1]
        reaches = self._reaches()
        reaches[self._problems, self.columns] = 0
        return bool(reaches.max() > lasso * (1 + TIE))

    def _renew(self, lasso: float) -> None:
        """Free and grouped columns are worked on by all the problems or by none. Lone ones are each problem's own."""
        scaling, width = self._surface.scaling, self.points.shape[1]
        self._scaling, self.columns = scaling, np.broadcast_to(np.arange(width), self.points.shape)
        if width > FEW_COLUMNS or lasso == ENDLESS:
            reaches, is_free = self._reaches(), scaling.factors[0] == 0
            reaches[scaling.groups.norms(self.points) > 0] = np.inf
            is_lone = (scaling.groups.widths == 1).repeat(scaling.groups.widths) & ~is_free
            shared = np.flatnonzero(is_free | (~is_lone & (reaches.max(axis=0) > 0.8 * lasso)))
            reaches[:, ~is_lone] = -1
            count = min(int((reaches > lasso).sum(axis=1).max()) + _SPARE * (lasso < ENDLESS), int(is_lone.sum()))
            lone = np.sort(reaches.argpartition(width - count - 1, axis=1)[:, width - count :], axis=1)
            self._scaling = scaling.only(shared).with_lone(scaling, lone)
            self.columns = np.hstack([np.broadcast_to(shared, (len(lone), len(shared))), lone])
        at = self._problems, self.columns
        self._drift = np.zeros(self.columns.shape)
        self._curvature, self.slopes[at] = self._surface.quadratic_at(self.points[at], self.columns, self._scaling)
