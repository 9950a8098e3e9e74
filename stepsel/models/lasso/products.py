"""Least squares from cross-products, so that the rows are read once for all folds and penalties."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.deadline import Deadline
from stepsel.design.sample import Sample
from stepsel.linalg.dense import units_for
from stepsel.linalg.lasso import homotopy
from stepsel.linalg.lasso.curvature import Curvature
from stepsel.linalg.lasso.descent import Conditions, ahead, minimise
from stepsel.linalg.lasso.penalty import ENDLESS, Penalty
from stepsel.linalg.lasso.scaling import Scaling
from stepsel.models.lasso.walking import Ending, Layout, Trail, strides
from stepsel.models.least_squares.reducing import reduce_parts
from stepsel.parallel import thread_map

# How far the conditions for a minimum may be missed, in standard deviations of the target.
_TOLERANCE, _EXACTLY = 1e-9, 0.0
_CELLS_WORTH_THREADS = 1 << 20
_LEAST_SHARE = 1e-4  # of a column's sum of squares, for a fit's own to be found by subtraction


@dataclass(frozen=True, eq=False, repr=False)
class Products:
    """A `Ground`. Each part is a few rows of [1, columns, target] with the cross-products of its own."""

    layout: Layout
    parts: list[Floats]  # less `origin`, and in `units`
    origin: Floats
    units: Floats
    whole: Floats  # the cross-products of all the parts

    @classmethod
    def of(cls, layout: Layout, sample: Sample, parts: Ints) -> "Products":
        reduced = [each.rows for each in reduce_parts(sample, parts)]
        sums = np.sum([rows[:, 0] @ rows for rows in reduced], axis=0)
        origin = np.append(0, sums[1:] / sums[0] * layout.intercept)
        every = np.concatenate(reduced)
        split = np.split(every, np.cumsum(list(map(len, reduced)))[:-1])
        for rows in split:
            rows -= rows[:, :1] * origin
        units = units_for(np.maximum(every.max(axis=0), -every.min(axis=0)) / np.sqrt(sums[0]))
        units[[0, -1]] = 1
        every /= units * np.sqrt(sums[0])
        middle = len(every) // 2
        halves = (every[:middle], every[middle:]) if every.size > _CELLS_WORTH_THREADS else (every,)
        return cls(layout, split, origin, units, np.sum(list(thread_map(lambda rows: rows.T @ rows, halves)), axis=0))

    @property
    def cells_for_fit(self) -> int:
        return len(self.units) ** 2

    @property
    def is_heavy(self) -> bool:
        return len(self.units) > 200

    def can_fit(self, learns: Mask) -> Mask:
        return np.asarray(learns.any(axis=1))

    def levels(self, learns: Mask) -> Floats:
        sums = learns @ self._sums
        result: Floats = (sums[:, -1] / sums[:, 0] + self.origin[-1]) * self.layout.intercept
        return result

    def walker(self, learns: Mask) -> "ProductWalker":
        sums = learns @ self._sums
        weights, means = sums[:, :1], sums / sums[:, :1] * self.layout.intercept
        matrices = np.empty((len(learns), len(self.units), len(self.units)))
        for own, mean, weight, matrix in zip(learns, means, sums[:, 0], matrices, strict=True):
            self._covariances(own, mean, weight, matrix)
        variances = matrices.diagonal(axis1=1, axis2=2)
        noise = self.layout.rounding(self.units[:-1]) + 1e-26 * (self.whole.diagonal() / weights)[:, :-1]
        scaling = self.layout.scaling(
            means[:, :-1], variances[:, :-1], noise, lambda own: matrices[:, own[..., None], own[:, None]]
        )
        products = scaling.of_centred(matrices[:, :-1])
        slopes, curvatures = products[..., -1].copy(), scaling.of_centred(products[..., :-1].mT).mT
        curvatures[:, 0, 0], slopes[:, 0] = self.layout.intercept, means[:, -1]
        squares = variances[:, -1] + means[:, -1] ** 2
        return ProductWalker(self, learns[0], scaling, Curvature(np.ascontiguousarray(curvatures)), slopes, squares)

    def losses(self, parts: Ints, columns: Ints, estimates: Floats) -> tuple[Floats, Floats]:
        own = estimates * self.units[columns, None]
        own[:, 0] += self.origin[columns] @ estimates - self.origin[-1]
        pairs = zip((self.parts[part] for part in parts), own, strict=True)
        residuals = (rows[:, columns] @ each - rows[:, -1:] for rows, each in pairs)
        return np.array([np.vecdot(each.T, each.T) for each in residuals]), self._sums[parts, 0]

    @cached_property
    def _sums(self) -> Floats:
        return np.array([rows[:, 0] @ rows for rows in self.parts])

    def _covariances(self, learns: Mask, means: Floats, weight: float, out: Floats) -> None:
        """From those of all the rows, but for the columns in which that would lose digits."""
        left_out = np.vstack([np.sqrt(weight) * means, *(self.parts[part] for part in (~learns).nonzero()[0])])
        np.subtract(self.whole, left_out.T @ left_out, out=out)
        if len(lost := np.flatnonzero(out.diagonal()[1:] < _LEAST_SHARE * self.whole.diagonal()[1:]) + 1):
            rows = np.concatenate([self.parts[part] for part in learns.nonzero()[0]])
            rows -= rows[:, :1] * means
            out[lost] = rows[:, lost].T @ rows
            out[:, lost] = out[lost].T
        out[0] = out[:, 0] = 0
        out /= weight


@dataclass(frozen=True, eq=False, repr=False)
class ProductWalker:
    """A `Walker`. Its objective is in the target less its origin, which only the constant notices."""

    ground: Products
    first_learns: Mask
    own_scaling: Scaling  # of the ground's rows
    curvatures: Curvature
    slopes: Floats  # at zero
    squares: Floats  # the target's mean square

    @cached_property
    def scaling(self) -> Scaling:
        return self.own_scaling.rebased(self.ground.origin[:-1], self.ground.units[:-1])

    @cached_property
    def start(self) -> tuple[Floats, Floats]:
        penalty = Penalty.of(self.scaling.groups, self.scaling.factors, ENDLESS, 1)
        return minimise(self.curvatures, penalty, np.zeros_like(self.slopes), self.slopes, _EXACTLY)

    def walk(self, penalties: Floats, l1_ratio: float, has_ended: Ending, deadline: Deadline) -> Trail:
        (points, slopes), (groups, *_, factors) = self.start, self.scaling
        left = max(float(self._loss(points[0], slopes[0])), 1e-300)
        tolerance = _TOLERANCE * penalties.clip(max=np.sqrt(left))
        if l1_ratio == 1 and self.ground.layout.is_free[groups.starts[groups.widths > 1]].all():
            along, slopes = self._by_homotopy(penalties, tolerance, deadline)
            explained = 1 - self._loss(along[0], slopes[0]) / left
        else:
            found, shares = list[Floats](), list[float]()
            for size, allowed, stride in zip(penalties, tolerance, strides(penalties), strict=True):
                deadline.check()
                if stride:
                    points, slopes = ahead(self.curvatures, groups, points, slopes, (points - found[-2]) * stride)
                penalty = Penalty.of(groups, factors, size, l1_ratio)
                points, slopes = minimise(self.curvatures, penalty, points, slopes, 100 * allowed)
                found.append(points)
                shares.append(float(1 - self._loss(points[0], slopes[0]) / left))
                if has_ended(shares, int(np.count_nonzero(points[0, 1:]))):
                    break
            along, explained = np.stack(found, axis=1), np.array(shares)
        along[..., 0] += self.ground.origin[-1]
        return Trail(np.arange(along.shape[2]), along.mT, explained)

    def refined(self, point: Floats, size: float, l1_ratio: float) -> Floats:
        """Cross-products square the condition number. Slopes that are taken from the rows win those digits back."""
        parts = [self.ground.parts[part] for part in self.first_learns.nonzero()[0]]
        rows, scaling = np.concatenate(parts), self.own_scaling.of_problems(slice(1))
        origin = np.eye(1, point.shape[1]) * self.ground.origin[-1]
        point, penalty = point - origin, Penalty.of(scaling.groups, scaling.factors, size, l1_ratio)
        for _ in range(2):
            residuals = rows[:, -1] - rows[:, :-1] @ scaling.estimates(point[..., None])[0, :, 0]
            slopes = scaling.slopes((residuals @ rows)[None, :-1]) / (rows[:, 0] @ rows[:, 0])
            point = minimise(self.curvatures.of_problems(slice(1)), penalty, point, slopes, _EXACTLY)[0]
        result: Floats = point + origin
        return result

    def curvature(self, point: Floats, columns: Ints) -> Curvature:
        return Curvature(self.curvatures.among(0, columns)[None])

    def _loss(self, points: Floats, slopes: Floats) -> Floats:
        """Of the first fit."""
        result: Floats = self.squares[0] - np.vecdot(points, self.slopes[0] + slopes)
        return result

    def _by_homotopy(self, penalties: Floats, tolerance: Floats, deadline: Deadline) -> tuple[Floats, Floats]:
        """The points and slopes, shaped (fits, penalties, columns). Any that rounding has spoilt is mended."""
        (groups, *_, factors), cells = self.scaling, self.curvatures.cells
        with np.errstate(all="ignore"):
            points = homotopy.follow(cells, self.ground.layout.is_free, *self.start, penalties, deadline)
            points[~np.isfinite(points).all(axis=2)] = 0
        points *= np.abs(points) > 1e-3 * tolerance[:, None]
        slopes = self.slopes[:, None] - points @ cells
        every = Penalty.of(groups, factors[:, None], penalties[:, None], 1)
        is_spoilt = Conditions.at(every, points, slopes).worst() > tolerance
        for at in np.flatnonzero(is_spoilt.any(axis=0)):
            deadline.check()
            before = (points[:, at - 1], slopes[:, at - 1]) if at else self.start
            start = (
                np.where(is_spoilt[:, at, None], old, new[:, at])
                for old, new in zip(before, (points, slopes), strict=True)
            )
            penalty = Penalty.of(groups, factors, penalties[at], 1)
            points[:, at], slopes[:, at] = minimise(self.curvatures, penalty, next(start), next(start), tolerance[at])
        return points, slopes
