"""The penalty, and the groups of columns that it treats as one."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints

ENDLESS = 1e300  # a penalty under which only the free columns are in


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """Runs of neighbouring columns. What holds for a group is given for each of its columns."""

    owners: Ints  # (columns,), never falling

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.starts, append=len(self.owners))

    @cached_property
    def are_single(self) -> bool:
        return len(self.starts) == len(self.owners)

    def sums(self, values: Floats) -> Floats:
        return values if self.are_single else np.add.reduceat(values, self.starts, axis=-1).repeat(self.widths, axis=-1)

    def norms(self, values: Floats) -> Floats:
        return np.abs(values) if self.are_single else np.sqrt(self.sums(values * values))

    def only(self, columns: Ints) -> "Groups":
        return Groups(self.owners[columns])


class Penalty(NamedTuple):
    """For each group b: lasso |b| + ridge |b|² / 2."""

    groups: Groups
    lasso: Floats
    ridge: Floats

    @classmethod
    def of(cls, groups: Groups, factors: Floats, size: float | Floats, l1_ratio: float) -> "Penalty":
        """A column whose factor is 0 is not penalised."""
        return cls(groups, factors * (size * l1_ratio), np.sign(factors) * (size * (1 - l1_ratio)))

    def value(self, points: Floats) -> Floats:
        directions = points / np.maximum(self.groups.norms(points), 1e-300)
        result: Floats = np.vecdot(points, self.lasso * directions + self.ridge * points / 2)
        return result

    def of_problems(self, chosen: Ints | slice) -> "Penalty":
        return Penalty(self.groups, self.lasso[chosen], self.ridge[chosen])
