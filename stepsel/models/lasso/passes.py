"""Any family, by passes over the rows that all the fits share. Least squares comes here if it has too many columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.deadline import Deadline
from stepsel.design.limits import MOST_WIDE_CELLS
from stepsel.design.sample import Sample, rows_by_part
from stepsel.design.terms import TermList
from stepsel.linalg.dense import units_for
from stepsel.linalg.lasso.curvature import Curvature
from stepsel.linalg.lasso.penalty import ENDLESS
from stepsel.linalg.lasso.scaling import Scaling, stacks_of
from stepsel.linalg.lasso.sketch import Sketch
from stepsel.linalg.lasso.working import FEW_COLUMNS, Descent
from stepsel.models.glm.distributions import Distribution, distribution_of
from stepsel.models.glm.rows import Chunk, Rows
from stepsel.models.lasso.walking import Ending, Layout, Trail, strides

_IN_FOLD, _ON_PATH, _EXACT = 1e-7, 1e-10, 1e-26  # what a last step may gain, as a share of the deviance
_LEAST_COLUMNS_SKETCHED = 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Passes:
    """A `Ground`."""

    layout: Layout
    rows: Rows
    family: str
    tallies: Floats  # (parts, 3): the weight, and the weighted sums of the target and of the exposure
    origin: Floats
    units: Floats
    sketch: Sketch | None

    @classmethod
    def of(cls, layout: Layout, sample: Sample, terms: TermList, parts: Ints) -> "Passes":
        rows, count = Rows.of(sample, terms, parts, 2 * MOST_WIDE_CELLS), int(parts.max()) + 1

        def of_chunk(chunk: Chunk) -> tuple[Floats, ...]:
            assert chunk.parts is not None
            weights = chunk.weighted(np.ones(len(chunk.y)))
            sides = (weights, weights * chunk.y, weights * np.exp(chunk.shifted(np.zeros(len(chunk.y)))))
            tallies = np.array([np.bincount(chunk.parts, each, count) for each in sides], dtype=float).T
            return tallies, chunk.x @ weights, chunk.x.max(axis=1), chunk.x.min(axis=1)

        tallies, sums, highs, lows = map(np.array, zip(*rows.map(of_chunk), strict=True))
        origin = np.append(0, sums.sum(axis=0)[1:] / sums[:, 0].sum() * layout.intercept)
        units = units_for(np.maximum(highs.max(axis=0) - origin, origin - lows.min(axis=0)))
        is_wide = len(units) > max(_LEAST_COLUMNS_SKETCHED, sample.n)
        sketch = Sketch.of(rows.held.x, origin, units, rows.held.y) if is_wide and rows.held else None
        return cls(layout, rows, sample.coding.family, tallies.sum(axis=0), origin, units, sketch)

    @cached_property
    def distribution(self) -> Distribution:
        return distribution_of(self.family)

    @property
    def cells_for_fit(self) -> int:
        n, width = self.rows.sample.n, len(self.units)
        return min(width, 4 * n) * min(width, n) + 20 * width

    @property
    def is_heavy(self) -> bool:
        """Rows that stream by are shared among the cores instead, so that they are coded once for all the fits."""
        return self.rows.held is not None and self.rows.held.x.size > 100_000

    def can_fit(self, learns: Mask) -> Mask:
        weights, totals, _ = (learns @ self.tallies).T
        has_both = (totals > 0) & ((totals < weights) | (self.family != "binomial"))
        return np.asarray(weights > 0 if self.family == "gaussian" else has_both)

    def levels(self, learns: Mask) -> Floats:
        _, totals, exposures = (learns @ self.tallies).T
        return np.array([self.distribution.link(mean) if self.layout.intercept else 0.0 for mean in totals / exposures])

    def walker(self, learns: Mask) -> "PassWalker":
        shares = learns / (learns @ self.tallies[:, :1])
        stacks = list(stacks_of(self.layout.groups))

        def moments(chunk: Chunk) -> list[Floats]:
            x, weights = (chunk.x - self.origin[:, None]) / self.units[:, None], _weights(shares, chunk)
            within = [np.array([(x[own] * each) @ x[own].mT for each in weights]) for own in stacks]
            return [weights @ x.T, weights @ np.square(x, out=x).T, *within]

        means, squares, *within = self.rows.sums(moments, len(self.units))
        means = means * self.layout.intercept
        by_width = {own.shape[1]: each for own, each in zip(stacks, within, strict=True)}
        scaling = self.layout.scaling(
            means,
            squares - means**2,
            self.layout.rounding(self.units) + 1e-13 * squares,
            lambda own: by_width[own.shape[1]] - means[:, own, None] * means[:, own[:, None]],
        )
        return PassWalker(self, shares, scaling.rebased(self.origin, self.units))

    def losses(self, parts: Ints, columns: Ints, estimates: Floats) -> tuple[Floats, Floats]:
        fit_of = {part: fit for fit, part in enumerate(parts.tolist())}

        def of_chunk(chunk: Chunk) -> list[Floats]:
            assert chunk.parts is not None
            sums = np.zeros((len(parts), estimates.shape[2]))
            for part, rows in rows_by_part(chunk.parts):
                if part in fit_of:
                    own = Chunk._make(None if array is None else array[..., rows] for array in chunk)
                    deviances = self.distribution.deviances(own.eta(estimates[fit_of[part]].T), own.y)
                    sums[fit_of[part]] = own.weighted(deviances).sum(axis=1)
            return [sums]

        return self.rows.only(columns).sums(of_chunk, estimates.shape[2] // 4)[0], self.tallies[parts, 0]


def _weights(shares: Floats, chunk: Chunk) -> Floats:
    """(fits, rows). Each fit's add up to 1 over all the chunks."""
    assert chunk.parts is not None
    return chunk.weighted(shares.take(chunk.parts, axis=1))


@dataclass(frozen=True, eq=False, repr=False)
class PassWalker:
    """A `Walker`, and the `Surface` that it descends. A fit's loss is half of its mean deviance, up to a constant."""

    ground: Passes
    shares: Floats  # (fits, parts): what a unit of weight counts for
    scaling: Scaling

    @property
    def rows(self) -> int:
        return self.ground.rows.sample.n

    @property
    def is_quadratic(self) -> bool:
        return self.ground.family == "gaussian"

    @property
    def start(self) -> tuple[Floats, Floats]:
        return self._first.points, self._first.slopes

    def walk(self, penalties: Floats, l1_ratio: float, has_ended: Ending, deadline: Deadline) -> Trail:
        first, fits = self._first, np.arange(len(self.shares))[:, None]
        found, explained, left = [], list[float](), max(self._deviance(first.points), 1e-300)
        descent = Descent(self, first.points, first.losses, first.slopes, max(left, 1e-8 * first.deviance))
        allowed = np.where(self.shares.all(axis=1), _ON_PATH, _IN_FOLD)
        for size, stride in zip(penalties, strides(penalties), strict=True):
            deadline.check()
            descent.settle(size, l1_ratio, allowed, stride)
            found.append((descent.columns, descent.points[fits, descent.columns]))
            explained.append(2 * float(first.losses[0] - descent.losses[0]) / left)
            if has_ended(explained, int(np.count_nonzero(found[-1][1][0, 1:]))):
                break
        is_used = self.ground.layout.is_free.astype(float)
        for columns, points in found:
            is_used[columns[points != 0]] = 1
        used = self.scaling.groups.sums(is_used).nonzero()[0]
        along = np.zeros((len(found), len(fits), len(used)))
        for at, (columns, points) in enumerate(found):
            along[at, points.nonzero()[0], used.searchsorted(columns[points != 0])] = points[points != 0]
        return Trail(used, along.transpose(1, 2, 0), np.array(explained))

    def refined(self, point: Floats, size: float, l1_ratio: float) -> Floats:
        descent = Descent(self._alone, point, *self._alone.slopes_at(point), self._first.deviance, is_exact=True)
        descent.settle(size, l1_ratio, _EXACT)
        return descent.points

    def curvature(self, point: Floats, columns: Ints) -> Curvature:
        return self._alone.quadratic_at(point[:, columns], columns[None], self._alone.scaling.only(columns))[0]

    def slopes_at(
        self, points: Floats, fits: Ints | slice = slice(None), needed: Ints | None = None
    ) -> tuple[Floats, Floats]:
        scaling, shares, rows = self.scaling.of_problems(fits), self.shares[fits], self.ground.rows
        columns, estimates = _estimates(scaling, points)

        def residuals_of(chunk: Chunk) -> tuple[Floats, Floats]:
            weights, eta = _weights(shares, chunk), chunk.shifted(estimates @ chunk.x[columns])
            found = self.ground.distribution.expand(eta, chunk.y, weights, is_curved=False)
            return found.loss / 2, -weights * found.slopes

        def of_chunk(chunk: Chunk) -> tuple[Floats, Floats]:
            losses, residuals = residuals_of(chunk)
            return losses, residuals @ chunk.x.T

        with np.errstate(all="ignore"):
            if needed is None or self.ground.sketch is None or rows.held is None:
                losses, products = rows.sums(of_chunk, 8 * len(self.shares))
                return losses, scaling.slopes(products)
            losses, residuals = residuals_of(rows.held)
            slopes = self.ground.sketch.products(residuals) * self._sketch_scales[fits]
            for fit, (wanted, own) in enumerate(zip(needed, residuals, strict=True) if needed.size else ()):
                products = rows.held.x.take(wanted, axis=0) @ own - scaling.means[fit, wanted] * own.sum()
                slopes[fit, wanted] = products * scaling.scales[fit, wanted]
            return losses, scaling.rotated(slopes[..., None])[..., 0]

    @cached_property
    def _sketch_scales(self) -> Floats:
        """Its columns are centred on all the rows, which is near enough, as a fit's residuals add up to nearly 0."""
        assert self.ground.sketch is not None
        return self.scaling.scales * self.ground.units * self.ground.sketch.size

    def quadratic_at(self, points: Floats, columns: Ints, scaling: Scaling) -> tuple[Curvature, Floats]:
        estimates, distribution = scaling.estimates(points[..., None])[..., 0], self.ground.distribution
        is_rows, rows = columns.shape[1] > 3 * self.rows, self.ground.rows

        def of_chunk(chunk: Chunk) -> list[Floats]:
            cells, slopes = (
                np.empty((*columns.shape, len(chunk.y) if is_rows else columns.shape[1])),
                np.empty(columns.shape),
            )
            for fit, weights in enumerate(_weights(self.shares, chunk)):
                x = chunk.x.take(columns[fit], axis=0)
                found = distribution.expand(chunk.shifted(estimates[fit] @ x), chunk.y, weights)
                x -= scaling.means[fit, :, None]
                slopes[fit] = x @ (weights * -found.slopes)
                x *= np.sqrt(weights * np.maximum(found.curvatures, 1e-14))
                cells[fit] = x if is_rows else x @ x.T
            return [cells, slopes]

        if is_rows:
            parts, shares = zip(*rows.map(of_chunk), strict=True)
            cells, slopes = scaling.of_centred(np.concatenate(parts, axis=2)), np.sum(shares, axis=0)
        else:
            cells, slopes = rows.sums(of_chunk, 2 * columns.shape[1])
            cells = scaling.of_centred(scaling.of_centred(cells).mT).mT
        return Curvature(cells, is_rows), scaling.of_centred(slopes[..., None])[..., 0]

    @cached_property
    def _alone(self) -> "PassWalker":
        return PassWalker(self.ground, self.shares[:1], self.scaling.of_problems(slice(1)))

    @cached_property
    def _first(self) -> Descent:
        points = np.zeros_like(self.scaling.means)
        points[:, 0] = self.ground.levels(self.shares > 0)
        descent = Descent(self, points, *self.slopes_at(points), max(self._deviance(points), 1e-300), is_exact=True)
        descent.settle(ENDLESS, 1, _EXACT)
        return descent

    def _deviance(self, points: Floats) -> float:
        """The first fit's mean deviance."""
        columns, estimates = _estimates(self._alone.scaling, points[:1])

        def of_chunk(chunk: Chunk) -> list[Any]:
            deviances = self.ground.distribution.deviances(chunk.shifted(estimates @ chunk.x[columns]), chunk.y)
            return [np.vdot(_weights(self.shares[:1], chunk), deviances)]

        return float(self.ground.rows.sums(of_chunk)[0])


def _estimates(scaling: Scaling, points: Floats) -> tuple[Ints | slice, Floats]:
    """In the columns that are in use, unless those are a large part of all."""
    if points.shape[1] > FEW_COLUMNS:
        is_used = np.append(1.0, (points[:, 1:] != 0).any(axis=0))
        if 3 * len(columns := scaling.groups.sums(is_used).nonzero()[0]) < points.shape[1]:
            return columns, scaling.only(columns).estimates(points[:, columns, None])[..., 0]
    return slice(None), scaling.estimates(points[..., None])[..., 0]
