"""Minimising a quadratic plus a penalty, by Newton's method on the columns that are in. Every move is downhill.

A point's `slopes` are minus the quadratic's gradient there: in least squares, the columns' products with the residuals.
"""

from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.errors import DataError
from stepsel.linalg.lasso.curvature import Bends, Curvature
from stepsel.linalg.lasso.penalty import Groups, Penalty

TIE = 1e-9  # a group enters only if its slope beats the penalty by this share
_ROUNDING = 1e-14
_MOST_MOVES = 500  # and as many again as there are columns
_BOLD_ROUNDS = 8


class Conditions(NamedTuple):
    """How far points are from the conditions for a minimum."""

    sizes: Floats  # of each group
    directions: Floats  # of a group that is in; else of its slopes
    entering: Mask
    active: Mask  # in, or entering
    excess: Floats  # the slopes of the whole objective in the active columns, which are 0 at the minimum

    @classmethod
    def at(cls, penalty: Penalty, points: Floats, slopes: Floats) -> "Conditions":
        sizes, pulls = penalty.groups.norms(points), penalty.groups.norms(slopes)
        inside = sizes > 0
        directions = np.where(inside, points, slopes) / np.maximum(np.where(inside, sizes, pulls), 1e-300)
        entering = ~inside & (pulls > penalty.lasso * (1 + TIE))
        active = inside | entering
        excess = (slopes - penalty.ridge * points - penalty.lasso * directions) * active
        return cls(sizes, directions, entering, active, excess)

    def without_twins(self, penalty: Penalty, slopes: Floats) -> "Conditions":
        """Copies of a column would share its coefficient at random. Their slopes tie, and only the first may enter."""
        problems, columns = (self.entering & (penalty.ridge == 0) & (penalty.lasso > 0)).nonzero()
        if not len(columns):
            return self
        owners, margins = penalty.groups.owners, penalty.groups.norms(slopes) - penalty.lasso
        is_tied = np.abs(margins[problems] - margins[problems, columns, None]) <= TIE / 10 * penalty.lasso[problems]
        is_ahead = self.active[problems] & (~self.entering[problems] | (owners < owners[columns, None]))
        waits = np.zeros_like(self.active)
        waits[problems, columns] = (is_tied & is_ahead).any(axis=1)
        return self._replace(entering=self.entering & ~waits, active=self.active & ~waits, excess=self.excess * ~waits)

    def worst(self) -> Floats:
        result: Floats = np.abs(self.excess).max(axis=-1)
        return result


def minimise(
    curvature: Curvature, penalty: Penalty, points: Floats, slopes: Floats, tolerance: float | Floats
) -> tuple[Floats, Floats]:
    """The minima and their slopes, from any start. No condition is then missed by more than `tolerance`."""
    floor, before = _ROUNDING * np.abs(slopes).max(axis=1), np.full(len(points), np.inf)
    for _ in range(_MOST_MOVES + points.shape[1]):
        conditions = Conditions.at(penalty, points, slopes)
        worst = conditions.worst()
        is_open = worst > tolerance + floor
        if (is_slow := worst > before / 2).any():  # dependent columns cannot make up for rounding in their slopes
            is_open &= ~is_slow | (worst > _ROUNDING * np.abs(points).sum(axis=1))
        before = worst
        if not is_open.any():
            return points, slopes
        conditions = conditions.without_twins(penalty, slopes)
        step = _Step(
            curvature, penalty, points, slopes, conditions._replace(active=conditions.active & is_open[:, None])
        )
        moves = step.bold()
        bent = curvature.times(moves)
        for problem in (~step.helps(moves, bent)).nonzero()[0]:
            alone = step.of_problem(own := slice(problem, problem + 1))
            moves[own] = alone.careful()
            bent[own] = alone.curvature.times(moves[own])
        points, slopes = points + moves, slopes - bent
        floor += _ROUNDING * np.abs(bent).sum(axis=1)
    raise DataError("The lasso does not converge, as some columns are nearly copies of others. Lower --l1-ratio.")


def ahead(curvature: Curvature, groups: Groups, points: Floats, slopes: Floats, trend: Floats) -> tuple[Floats, Floats]:
    """A start for the next minimum, with its slopes: the points moved on by their trend, but no group through zero."""
    moves = np.where(groups.sums(points * (points + trend)) > 0, trend, -points)
    return points + moves, slopes - curvature.times(moves)


class _Step(NamedTuple):
    curvature: Curvature
    penalty: Penalty
    points: Floats
    slopes: Floats
    conditions: Conditions

    def of_problem(self, own: slice) -> "_Step":
        conditions = Conditions._make(each[own] for each in self.conditions)
        curvature, penalty = self.curvature.of_problems(own), self.penalty.of_problems(own)
        return _Step(curvature, penalty, self.points[own], self.slopes[own], conditions)

    def bold(self) -> Floats:
        """Newton's step, taken again without all the groups that it would carry through zero. It may not help."""
        bends, moving, sides = self._bends(), self.conditions.active, self.conditions.excess
        moves = self.curvature.solve(bends, moving, sides)
        for _ in range(_BOLD_ROUNDS):
            if not (crossing := self._crossing(moves) & moving).any():
                break
            moving, is_again = moving & ~crossing, crossing.any(axis=1, keepdims=True)
            leaving = self.points * (self.conditions.active & ~moving)
            shifted = sides + self.curvature.times(leaving) if leaving.any() else sides
            moves = np.where(is_again, self.curvature.solve(bends, moving & is_again, shifted) - leaving, moves)
        return moves

    def careful(self) -> Floats:
        """For one problem: Newton's step as far as the first group to reach zero; failing that, one group's move."""
        bends, moving, conditions = self._bends(), self.conditions.active, self.conditions
        while True:
            moves = self.curvature.solve(bends, moving, conditions.excess)
            crossing = self._crossing(moves) & moving
            if not (crossing & conditions.entering).any():
                break
            moving = moving & ~(crossing & conditions.entering)
        along = self.penalty.groups.sums(conditions.directions * moves)
        shares = np.divide(conditions.sizes, -along, out=np.full(along.shape, np.inf), where=crossing)
        share = min(float(shares.min()), 1.0)
        trials = [np.where(shares <= share, -self.points, share * moves), *(share * moves / 3**i for i in range(1, 5))]
        if np.abs(conditions.excess * moving).max() > 1e-6 * conditions.worst()[0]:
            for trial in trials:
                if self.helps(trial, self.curvature.times(trial))[0]:
                    return trial
        return self._of_worst_group()

    def helps(self, moves: Floats, bent: Floats) -> Mask:
        before = self.penalty.value(self.points)
        gain = np.vecdot(self.slopes - bent / 2, moves) + before - self.penalty.value(self.points + moves)
        is_sure: Mask = (gain > _ROUNDING * before) | ~self.conditions.active.any(axis=1)
        if is_sure.all():
            return is_sure
        # Close to the minimum, a gain is lost in rounding. The slope at the start still tells whether there is one.
        stiffness = (self.curvature.diagonal() + self.penalty.ridge).max(axis=1)
        is_downhill = np.vecdot(self.conditions.excess, moves) * stiffness > 1e-3 * self.conditions.worst() ** 2
        result: Mask = is_sure | ((gain >= -_ROUNDING * before) & is_downhill)
        return result

    def _crossing(self, moves: Floats) -> Mask:
        reached = self.penalty.groups.sums(self.conditions.directions * (self.points + moves))
        return (reached <= 0) & (self.penalty.lasso > 0)

    def _bends(self) -> Bends:
        (groups, lasso, ridge), conditions = self.penalty, self.conditions
        if groups.are_single:
            return Bends(groups, ridge, ridge, conditions.directions)
        # An entering group has no size yet, so it is given the one that it would reach alone.
        alone = groups.norms(conditions.excess) / (
            groups.sums(self.curvature.diagonal() * conditions.directions**2) + ridge + 1e-300
        )
        sizes = np.where(conditions.entering, alone, conditions.sizes)
        is_bent = conditions.active & (groups.widths > 1).repeat(groups.widths)
        return Bends(
            groups, ridge, np.divide(lasso, sizes, out=np.zeros_like(sizes), where=is_bent), conditions.directions
        )

    def _of_worst_group(self) -> Floats:
        """Soft thresholding, under a bound on the group's curvature."""
        groups, lasso, ridge = self.penalty
        own = np.flatnonzero(groups.owners == groups.owners[np.abs(self.conditions.excess[0]).argmax()])
        bound = np.linalg.eigvalsh(self.curvature.among(0, own))[-1]
        pull, moves = bound * self.points[0, own] + self.slopes[0, own], np.zeros_like(self.points)
        kept = max(0.0, 1 - lasso[0, own[0]] / (np.linalg.norm(pull) or 1))
        moves[0, own] = kept * pull / (bound + ridge[0, own]) - self.points[0, own]
        return moves
