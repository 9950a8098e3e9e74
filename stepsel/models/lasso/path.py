"""The path of a sample, with its errors on folds: a `Path`."""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stepsel import progress
from stepsel.arrays import Floats, Ints, Mask
from stepsel.deadline import Deadline
from stepsel.design.design import Design
from stepsel.design.folds import Folds
from stepsel.design.limits import MOST_DESIGN_COLUMNS
from stepsel.design.sample import Sample
from stepsel.design.terms import Terms
from stepsel.errors import DataError
from stepsel.linalg.lasso.scaling import Scaling
from stepsel.models.fitted import Scorer
from stepsel.models.glm.problem import Generalised
from stepsel.models.lasso.grid import Grid
from stepsel.models.lasso.model import ShrunkenModel, Solved, scorer_for
from stepsel.models.lasso.passes import Passes
from stepsel.models.lasso.products import Products
from stepsel.models.lasso.walking import Ground, Layout, Trail, Walker
from stepsel.models.protocols import Problem
from stepsel.models.shrinking import FoldErrors, PathQuery
from stepsel.parallel import heavy_map
from stepsel.phrases import listed

_FEW_COLUMNS = 300  # for which cross-products serve, however few the rows
_MOST_CELLS, _MOST_FITS, _FITS_FOR_CORE = 1 << 23, 64, 6  # that are walked together


class _Fits(NamedTuple):
    """Some that were walked together."""

    folds: Ints  # that each leaves out; -1 for none
    levels: Floats  # the intercept of each with no terms
    scaling: Scaling  # of the trail's columns
    trail: Trail

    def up_to(self, length: int, layout: Layout) -> "_Fits":
        """With no trace of how much further they went, which depends on the cores and would move the last digits."""
        columns, points, explained = self.trail
        used = _columns_in(layout, self.scaling, columns, np.abs(points[..., :length]).max(axis=(0, 2)))
        trail = Trail(columns[used], np.ascontiguousarray(points[:, used, :length]), explained[:length])
        return self._replace(scaling=self.scaling.only(used), trail=trail)


@dataclass(frozen=True, eq=False, repr=False)
class LassoPath:
    problem: Problem
    layout: Layout
    walker: Walker  # whose first fit is of all the rows
    grid: Grid
    length: int  # of the path proper; a penalty that was asked for may lie beyond
    fits: list[_Fits]
    folds: int
    errors: FoldErrors | None

    @property
    def penalties(self) -> Floats:
        return self.grid.values[self._on_grid]

    @property
    def explained(self) -> Floats:
        return self.fits[0].trail.explained[self._on_grid]

    @property
    def _on_grid(self) -> Ints:
        return self.grid.is_own.nonzero()[0][: self.length]

    def sizes(self) -> tuple[Terms, Floats]:
        *_, scaling, (columns, points, _) = self.fits[0]
        along = points[0][:, self._on_grid].T
        sizes = np.where(scaling.groups.sums(np.ones(len(columns))) > 1, scaling.groups.norms(along), along)
        firsts = np.flatnonzero(
            ~self.layout.is_free[columns] & sizes.any(axis=0) & (np.diff(scaling.groups.owners, prepend=0) > 0)
        )
        return tuple(self.layout.terms[columns[firsts]].tolist()), sizes[:, firsts].T

    def model(self, penalty: float) -> ShrunkenModel:
        trail, point = self.fits[0].trail, np.zeros((1, len(self.layout.terms)))
        point[0, trail.columns] = trail.points[0, :, self.grid.place(penalty)]
        point = self.walker.refined(point, penalty, self.grid.l1_ratio)
        columns = _columns_in(self.layout, self.walker.scaling, np.arange(point.shape[1]), point[0])
        scaling = self.walker.scaling.of_problems(slice(1)).only(columns)
        solved = Solved(self.walker, scaling, columns, point, penalty, self.grid.l1_ratio)
        return ShrunkenModel.of(self.problem, solved, self.fits[0].levels[0])

    def scorers(self, penalty: float) -> list[Scorer | None]:
        found: list[Scorer | None] = [None] * self.folds
        for folds, levels, scaling, trail in self.fits:
            for fit in np.flatnonzero(folds >= 0):
                point = trail.points[fit, :, self.grid.place(penalty)]
                used = _columns_in(self.layout, scaling, trail.columns, point)
                own, null = scaling.of_problems(slice(fit, fit + 1)).only(used), levels[fit]
                found[folds[fit]] = scorer_for(self.problem.design.coding, own, trail.columns[used], point[used], null)
        return found


def _columns_in(layout: Layout, scaling: Scaling, columns: Ints, point: Floats) -> Ints:
    """Their places among `columns`."""
    return np.flatnonzero(layout.is_free[columns] | (scaling.groups.norms(point) > 0))


def trace_path(problem: Problem, query: PathQuery, deadline: Deadline) -> LassoPath:
    design = problem.design.flat
    layout, folds = Layout.of(design), query.folds or Folds(np.zeros(problem.sample.n, dtype=np.uint16), 0, "random")
    ground = _ground(layout, design, problem.sample, folds.of_rows)
    (some, learns), *later = _batches(ground, folds)
    if not len(some) or some[0] >= 0:
        raise DataError(f"The target {design.coding.target.name} is constant in the rows to be fitted.")
    _refuse_separation(problem)
    whole = ground.walker(learns)
    grid = Grid.of(_highest(whole), problem.sample.n < design.coding.width, design.coding.family, query)
    reached = np.frombuffer(mmap.mmap(-1, 8), dtype=np.int64)  # where the first batch ended; forked workers share it

    def walk(batch: tuple[Ints, Mask]) -> _Fits:
        own, learns = batch
        walker = whole if (is_first := own[0] < 0) else ground.walker(learns)
        has_ended = grid.has_ended if is_first else lambda explained, _: 0 < reached[0] <= len(explained)
        trail = walker.walk(grid.values, query.l1_ratio, has_ended, deadline)
        if is_first:
            reached[0] = len(trail.explained)
        return _Fits(own, ground.levels(learns), walker.scaling.only(trail.columns), trail)

    batches, fits = [(some, learns), *(batch for batch in later if len(batch[0]))], []
    with progress.task("Following the path") as report:
        for found in (heavy_map if ground.is_heavy and ground.cells_for_fit < _MOST_CELLS else map)(walk, batches):
            fits.append(found)
            report(len(fits) / len(batches))
    length, grid = grid.ended(fits[0].trail.explained, np.count_nonzero(fits[0].trail.points[0, 1:], axis=0))
    fits = [each.up_to(len(grid.values), layout) for each in fits]
    errors = _errors(ground, fits, grid.is_own.nonzero()[0][:length])
    return LassoPath(problem, layout, whole, grid, length, fits, folds.number, errors)


def _ground(layout: Layout, design: Design, rows: Sample, parts: Ints) -> Ground:
    sample, width = rows if rows.coding is design.coding else replace(rows, coding=design.coding), design.coding.width
    if design.coding.family == "gaussian" and width <= min(MOST_DESIGN_COLUMNS, max(_FEW_COLUMNS, 4 * sample.n)):
        return Products.of(layout, sample, parts)
    return Passes.of(layout, sample, design.terms, parts)


def _batches(ground: Ground, folds: Folds) -> Iterator[tuple[Ints, Mask]]:
    """The folds that can be fitted, from -1 for all the rows; and the parts that each learns from."""
    size = max(1, min(_FITS_FOR_CORE if ground.is_heavy else _MOST_FITS, _MOST_CELLS // ground.cells_for_fit))
    for some in reversed(np.array_split(np.arange(folds.number - 1, -2, -1), -(-(folds.number + 1) // size))):
        some = some[::-1]  # the fit of all the rows takes longest, so its batch is the smallest
        learns = np.array([folds.learnt_from(fold) for fold in some.tolist()])
        can_fit = ground.can_fit(learns)
        yield some[can_fit], learns[can_fit]


def _refuse_separation(problem: Problem) -> None:
    """A penalty keeps the other estimates finite, but not the forced ones."""
    design = problem.design
    if design.forced and isinstance(problem, Generalised) and problem.fitter.fit(design.forced).diverges:
        raise DataError(
            f"The forced terms ({listed(design.terms.names_of(design.forced))}) separate the outcomes, so without a "
            "penalty their estimates are infinite. Leave them out of --include."
        )


def _errors(ground: Ground, fits: list[_Fits], places: Ints) -> FoldErrors | None:
    found = [
        ground.losses(folds[held], trail.columns, scaling.estimates(trail.points[..., places])[held])
        for folds, _, scaling, trail in fits
        if len(places) and (held := folds >= 0).any()
    ]
    if not found:
        return None
    losses, weights = map(np.concatenate, zip(*found, strict=True))
    return FoldErrors(losses / weights[:, None], weights)


def _highest(walker: Walker) -> float:
    """The least penalty under which a plain lasso of all the rows has only its free columns."""
    groups, *_, factors = walker.scaling
    is_penalised: Mask = factors[0] > 0
    return float((groups.norms(walker.start[1][0])[is_penalised] / factors[0, is_penalised]).max(initial=0))
