"""Standardising columns, on each problem's own rows. Column 0 is the constant."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.linalg.lasso.penalty import Groups

_LEAST_VARIANCE = 1e-11  # in a direction within a group, whose columns have variance 1
_SLACK = 1e-4  # in standard deviations: how far a row may break a dependency


class Rotations(NamedTuple):
    """What makes the groups of one width orthonormal. The matrices are (problems, groups, width, width)."""

    columns: Ints  # (groups, width)
    inverse_roots: Floats  # symmetric
    unseen: Floats  # projects onto the directions in which the rows do not vary


class Scaling(NamedTuple):
    """A standardised row is (row - means) x scales, with each group then rotated."""

    groups: Groups
    means: Floats
    scales: Floats  # 0 for a lone column that does not vary
    rotations: list[Rotations]
    factors: Floats  # of the penalty: the root of the group's rank, or 0 if it is not penalised

    @classmethod
    def of(
        cls, groups: Groups, is_free: Mask, means: Floats, variances: Floats, among: Callable[[Ints], Floats]
    ) -> "Scaling":
        """`variances` are 0 where there is only rounding. `among` gives the covariances in a stack of groups."""
        scales = np.divide(1, np.sqrt(variances), out=np.zeros_like(variances), where=variances > 0)
        factors, rotations = np.ones_like(scales), []
        for columns in stacks_of(groups):
            own = scales[:, columns]
            values, vectors = np.linalg.eigh(among(columns) * own[..., None] * own[..., None, :])
            counts = values > _LEAST_VARIANCE
            multiples = (counts / np.sqrt(np.maximum(values, _LEAST_VARIANCE)), ~counts)
            rotations.append(Rotations(columns, *(vectors * each[..., None, :] @ vectors.mT for each in multiples)))
            factors[:, columns] = np.sqrt(np.maximum(counts.sum(axis=-1, keepdims=True), 1))
            scales[:, columns] = np.where(own > 0, own, 1)
        return cls(groups, means, scales, rotations, factors * ~is_free)

    def rebased(self, origin: Floats, units: Floats) -> "Scaling":
        """The same for rows that were not first turned into (row - origin) / units."""
        return self._replace(means=origin + self.means * units, scales=self.scales / units)

    def only(self, columns: Ints) -> "Scaling":
        """They must be whole groups, in order, and start with the constant."""
        if len(columns) == self.means.shape[1]:
            return self
        rotations = [
            Rotations(columns.searchsorted(own[kept]), inverse_roots[:, kept], unseen[:, kept])
            for own, inverse_roots, unseen in self.rotations
            if (kept := np.isin(own[:, 0], columns)).any()
        ]
        means, scales, factors = (each.take(columns, axis=1) for each in (self.means, self.scales, self.factors))
        return Scaling(self.groups.only(columns), means, scales, rotations, factors)

    def with_lone(self, source: "Scaling", columns: Ints) -> "Scaling":
        """Followed by more of the source's columns, which are each problem's own and in no group."""
        owners = np.append(self.groups.owners, self.groups.owners[-1] + 1 + np.arange(columns.shape[1]))
        means, scales, factors = (
            np.hstack([own, np.take_along_axis(other, columns, axis=1)])
            for own, other in ((self.means, source.means), (self.scales, source.scales), (self.factors, source.factors))
        )
        return Scaling(Groups(owners), means, scales, self.rotations, factors)

    def of_problems(self, chosen: Ints | slice) -> "Scaling":
        rotations = [Rotations(own, roots[chosen], unseen[chosen]) for own, roots, unseen in self.rotations]
        return Scaling(self.groups, self.means[chosen], self.scales[chosen], rotations, self.factors[chosen])

    def of_centred(self, values: Floats) -> Floats:
        """Standardises values that are shaped (problems, columns, any) and already centred."""
        return self.rotated(values * self.scales[..., None])

    def slopes(self, products: Floats) -> Floats:
        """From the products of some residuals with the columns, those with the standardised ones."""
        result: Floats = self.means * -products[:, :1]
        result += products
        result *= self.scales
        return self.rotated(result[..., None])[..., 0]

    def estimates(self, points: Floats) -> Floats:
        """From coefficients of the standardised columns, those of the columns. Both are (problems, columns, any)."""
        result = self.rotated(points.copy()) * self.scales[..., None]
        result[:, :1] -= self.means[:, None] @ result
        return result

    def constraints(self, problem: int) -> Floats:
        """Rows that give under 1 for a row which keeps each group's dependencies, as a new level does not."""
        found = [np.zeros((0, self.means.shape[1]))]
        for columns, _, unseen in self.rotations:
            groups, places = np.nonzero(unseen[problem].diagonal(axis1=1, axis2=2) > 1e-6)
            found.append(rows := np.zeros((len(groups), self.means.shape[1])))
            np.put_along_axis(rows, columns[groups], unseen[problem, groups, places], axis=1)
        result: Floats = np.concatenate(found) * self.scales[problem] / _SLACK
        result[:, 0] = -result @ self.means[problem]
        return result

    def rotated(self, values: Floats) -> Floats:
        """In place, for values shaped (problems, columns, any)."""
        for columns, inverse_roots, _ in self.rotations:
            values[:, columns] = inverse_roots @ values[:, columns]
        return values


def stacks_of(groups: Groups) -> Iterator[Ints]:
    """The columns of the groups that have several, shaped (groups, width), for each width."""
    for width in sorted(set(groups.widths.tolist()) - {1}):
        yield groups.starts[groups.widths == width, None] + np.arange(width)
