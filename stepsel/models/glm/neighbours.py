"""Pricing the models that differ from a fitted one by a block of columns, without fitting most of them.

Newton's step to a neighbour moves each row's slope so that the neighbour's score equations hold. If the slopes stay in
range they solve its dual problem, and so bound its loss from below. docs/families.md has the argument.
A negative binomial's loss is not convex in its shape, so its neighbours have no bounds, and are all fitted together.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.linalg.dense import by_length
from stepsel.models.glm.distributions import distribution_of
from stepsel.models.glm.likelihood import Likelihood
from stepsel.models.glm.newton import MOST_INFLATION, Fit, well_conditioned_root
from stepsel.models.glm.rows import Chunk, Rows
from stepsel.models.glm.shape import NEARLY_POISSON, Slopes, slopes_at

ROOM = 0.99  # of a slope's, that a bound may use
_SLOWEST = 0.3  # if a pass leaves more than this share of the gain, the shared Hessian does not suit


def room_used(moves: Floats, falls: Floats | float) -> Floats:
    """For moves in eta."""
    result: Floats = np.maximum(moves, 0)
    result -= moves * falls
    return result


def bending(used: Any) -> Any:
    """How many times its quadratic approximation a row's dual cost can be, if it uses this share of its room."""
    return 1 + used * (1 / 3 + 2 / 3 * used)


class Anchor(NamedTuple):
    """A fit with the inverse of its Hessian."""

    likelihood: Likelihood
    fit: Fit
    inverse: Floats
    residue: float  # the gain that was still to be had


class Neighbours(NamedTuple):
    """Those with blocks of one width. Each one's inverse Hessian is the anchor's, plus or minus U'U.

    U is `on_anchor` beside `on_block`, and Newton's step is `lengths` @ U.
    """

    anchor: Anchor
    enters: bool
    blocks: Ints  # (neighbours, width)
    on_anchor: Floats  # (neighbours, width, the anchor's columns)
    on_block: Floats  # (neighbours, width, width); zero for removals
    lengths: Floats  # (neighbours, width)

    def only(self, chosen: Ints | Mask) -> "Neighbours":
        return self._replace(**{name: getattr(self, name)[chosen] for name in self._fields[2:]})

    @property
    def statistics(self) -> Floats:
        """Rao's for entries, and Wald's for removals."""
        result: Floats = np.einsum("bw,bw->b", self.lengths, self.lengths)
        return result

    def rough_floors(self) -> Floats:
        """Lower bounds on the losses that need no pass over the rows."""
        reach, lengths = self.anchor.likelihood.reach, self.lengths[:, None]
        used = np.abs((lengths @ self.on_anchor)[:, 0]) @ reach[self.anchor.fit.columns]
        used += (np.abs((lengths @ self.on_block)[:, 0]) * reach[self.blocks]).sum(axis=1)
        return self._floors(used, self.statistics * used, self.statistics * used**2)

    def floors(self) -> Floats:
        """Tighter ones, from one pass."""
        rows, point, _, steps = self._laid_out()

        def of_chunk(chunk: Chunk) -> Floats:
            at = self.anchor.likelihood.distribution.expand(chunk.eta(point), chunk.y, chunk.weights)
            moves, curvatures = steps @ chunk.x, chunk.weighted(at.curvatures)
            used = room_used(moves, at.falls)
            moves *= moves
            moves *= used
            cubes = moves @ curvatures
            moves *= used
            return np.array([used.max(axis=1), cubes, moves @ curvatures])

        found = np.array(list(rows.map(of_chunk, len(steps))))
        return self._floors(found[:, 0].max(axis=0), *found[:, 1:].sum(axis=0))

    def _floors(self, used: Floats, cubes: Floats, fourths: Floats) -> Floats:
        """A removal's step may be cut short to stay in range; an entry's may not."""
        anchor, squares = self.anchor, self.statistics
        share = 1.0 if self.enters else ROOM / np.maximum(used, ROOM)
        cost = share**2 * (squares + share * (cubes / 3 + share * fourths * 2 / 3))
        change = np.where(used <= ROOM, -cost, -np.inf) if self.enters else 2 * share * squares - cost
        result: Floats = anchor.fit.loss + change - 4 * np.sqrt(anchor.residue * (squares + anchor.residue))
        return result

    def _laid_out(self) -> tuple[Rows, Floats, Floats, Floats]:
        """Rows with all their columns; and on those, the anchor's coefficients, each U and each step."""
        fit, rows = self.anchor.fit, self.anchor.likelihood.rows
        rows = rows.around(np.union1d(fit.columns, self.blocks) if self.enters else fit.columns)
        updates = rows.spread(fit.columns, self.on_anchor)
        if self.enters:
            np.put_along_axis(updates, rows.columns.searchsorted(self.blocks)[:, None], self.on_block, axis=2)
        return rows, rows.spread(fit.columns, fit.coefficients), updates, (self.lengths[:, None] @ updates)[:, 0]

    def fitted(self, is_needed: Callable[[Ints, Floats], Mask] | None) -> Iterator[tuple[int, Fit | None]]:
        """Iterate all at once with the anchor's Hessian. None is for one that needs Newton's method proper.

        `is_needed` is told of new lower bounds, and those that it then has no use for are dropped.
        """
        likelihood, origin = self.anchor.likelihood, self.anchor.fit
        rows, start, updates, steps = self._laid_out()
        inverse = rows.spread(origin.columns, rows.spread(origin.columns, self.anchor.inverse).T)
        is_in = np.tile(rows.spread(origin.columns, np.ones(len(origin.columns))), (len(steps), 1))
        np.put_along_axis(is_in, rows.columns.searchsorted(self.blocks), self.enters, axis=1)
        places, points, before = np.arange(len(steps)), (start + steps) * is_in, self.statistics + likelihood.tolerance
        signed, reach = updates if self.enters else -updates, likelihood.reach[rows.columns]
        shapes, measure = np.full(len(steps), origin.shape or 0.0), slopes_at if origin.shape else _slopes_without_shape
        while True:
            losses, gradients, shapes, gains = measure(likelihood, rows, points, shapes)
            with np.errstate(all="ignore"):
                steps = (gradients @ inverse + ((updates @ gradients[..., None]) * signed).sum(axis=1)) * is_in
                gains = np.where(shapes < NEARLY_POISSON, gains + (steps * gradients).sum(axis=1), np.inf)
                is_done, is_quick = np.abs(gains) < likelihood.tolerance, gains < _SLOWEST * before
                goes_on = is_quick & ~is_done
                if is_needed is not None and goes_on.any():
                    # No row's curvature has shrunk by more than the factor `drift` since the anchor.
                    drift = np.exp(np.abs(points - start) @ reach)
                    used = drift * (np.abs(steps) @ reach)
                    if (is_bounded := goes_on & (used <= ROOM)).any():
                        floors = losses - bending(used) * drift * gains
                        goes_on[is_bounded] = is_needed(places[is_bounded], floors[is_bounded])
                points, before = points - steps, gains
            if goes_on.all():
                continue
            for i in np.flatnonzero(is_done | ~is_quick):
                own = is_in[i] > 0
                found = Fit(
                    rows.columns[own],
                    points[i, own],
                    max(float(losses[i] - gains[i]), 0.0),
                    shape=shapes.item(i) or None,
                )
                yield int(places[i]), found if is_done[i] and found.loss > likelihood.slack else None
            if not goes_on.any():
                return
            places, points, before, is_in = places[goes_on], points[goes_on], before[goes_on], is_in[goes_on]
            updates, signed, shapes = updates[goes_on], signed[goes_on], shapes[goes_on]


def _slopes_without_shape(likelihood: Likelihood, rows: Rows, points: Floats, zeros: Floats) -> Slopes:
    def of_chunk(chunk: Chunk) -> list[Floats]:
        at = likelihood.distribution.expand(chunk.eta(points), chunk.y, chunk.weights, is_curved=False)
        return [at.loss, chunk.weighted(at.slopes) @ chunk.x.T]

    losses, gradients = rows.sums(of_chunk, len(points))
    return Slopes(losses + likelihood.constant, gradients, zeros, zeros)


def neighbours_of(
    likelihood: Likelihood, fit: Fit, blocks: Sequence[Sequence[int]], enters: bool
) -> Iterator[tuple[Ints, Neighbours]]:
    """In groups, each with its places among `blocks`. Those whose bounds would not be sound are left out."""
    if fit.diverges or (fit.shape or 0) > NEARLY_POISSON or not blocks:
        return
    groups = list(by_length(blocks, 1))
    joining = [columns for _, columns in groups] if enters else []
    rows = likelihood.rows.around(np.unique(np.concatenate([fit.columns, *(each.ravel() for each in joining)])))
    inside, distribution = rows.columns.searchsorted(fit.columns), distribution_of(likelihood.family, fit.shape)
    positions = [rows.columns.searchsorted(each) for each in joining]

    def of_chunk(chunk: Chunk) -> list[Floats]:
        own = chunk.x if len(inside) == len(chunk.x) else chunk.x[inside]
        at = distribution.expand(chunk.shifted(fit.coefficients @ own), chunk.y, chunk.weights)
        gradient, curvatures = chunk.x @ chunk.weighted(at.slopes), chunk.weighted(at.curvatures)
        if not enters:
            return [gradient, (scaled := own * np.sqrt(curvatures)) @ scaled.T]
        within = [
            np.einsum("ij,ij,j->i", chunk.x, chunk.x, curvatures)[places][..., None]
            if places.shape[1] == 1
            else ((block := chunk.x[places]) * curvatures) @ block.swapaxes(1, 2)
            for places in positions
        ]
        return [gradient, chunk.x @ (own * curvatures).T, *within]

    gradient, products, *within = rows.sums(of_chunk, len(rows.columns))
    if (root := well_conditioned_root(products[inside] if enters else products)) is None:
        return
    inverse = root @ root.T
    rest = inverse @ gradient[inside]
    anchor = Anchor(likelihood, fit, inverse, max(float(gradient[inside] @ rest), 0.0))
    for i, (places, columns) in enumerate(groups):
        if enters:
            cross = products[positions[i]]
            slopes = (cross.reshape(columns.size, -1) @ inverse).reshape(cross.shape)
            whitener, is_sound = _whitener(within[i] - slopes @ cross.swapaxes(1, 2), within[i])
            parts = -whitener @ slopes, whitener, -whitener @ (gradient[positions[i]] - cross @ rest)[..., None]
        else:
            own = fit.columns.searchsorted(columns)
            block = inverse[own[..., None], own[:, None]]
            whitener, is_sound = _whitener(block, block)
            parts = whitener @ inverse[own], np.zeros_like(block), -whitener @ fit.coefficients[own][..., None]
        group = Neighbours(anchor, enters, columns, parts[0], parts[1], parts[2][..., 0])
        yield (places, group) if is_sound.all() else (places[is_sound], group.only(is_sound))


def _whitener(matrices: Floats, wholes: Floats) -> tuple[Floats, Mask]:
    """For each, W with W'W its inverse; and whether enough is left of it beside the diagonal of `wholes`."""
    scale = 1 / np.sqrt(np.maximum(wholes.diagonal(axis1=1, axis2=2), 1e-300))
    scaled = matrices * scale[..., None] * scale[:, None]
    values, vectors = (scaled[:, 0], np.ones_like(scaled)) if scaled.shape[1] == 1 else np.linalg.eigh(scaled)
    whitener = vectors.swapaxes(1, 2) * scale[:, None] / np.sqrt(np.maximum(values, 1 / MOST_INFLATION))[..., None]
    return whitener, values[:, 0] > 1 / MOST_INFLATION
