"""What the two ways of walking down a path share. Column 0 is the constant, and design column j is column j + 1."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.deadline import Deadline
from stepsel.design.design import Design
from stepsel.linalg.lasso.curvature import Curvature
from stepsel.linalg.lasso.penalty import Groups
from stepsel.linalg.lasso.scaling import Scaling

# From the share of the deviance that is explained so far along the path, and the columns now in: whether it has ended.
Ending: TypeAlias = Callable[[Sequence[float], int], bool]


class Layout(NamedTuple):
    groups: Groups
    is_free: Mask  # not penalised
    terms: Ints  # of each column; -1 for the constant
    magnitudes: Floats
    intercept: bool

    @classmethod
    def of(cls, design: Design) -> "Layout":
        terms = np.append(-1, np.arange(len(design.terms)).repeat(design.terms.widths))
        is_free = np.isin(terms, [-1, *design.forced])
        return cls(Groups(terms + 1), is_free, terms, np.append(0, design.magnitudes[:-1]), design.intercept)

    def scaling(self, means: Floats, variances: Floats, noise: Floats, among: Callable[[Ints], Floats]) -> Scaling:
        """Without an intercept, `means` are 0 and the moments are about zero. `noise` is a variance."""
        means, variances = means.copy(), np.where(variances > noise, variances, 0)
        means[:, 0], variances[:, 0] = 0, self.intercept
        return Scaling.of(self.groups, self.is_free, means, variances, among)

    def rounding(self, units: Floats) -> Floats:
        """The variance that rounding in the input can give each column."""
        result: Floats = (16 * np.finfo(float).eps * self.magnitudes / units) ** 2
        return result


def strides(penalties: Floats) -> Floats:
    """The fall to each penalty, as a multiple of the fall before it; 0 where there was none, or it says too little."""
    falls = np.diff(penalties)
    ratios = np.concatenate([[0, 0], falls[1:] / falls[:-1]])[: len(penalties)]
    return np.where(ratios < 2, ratios, 0)


class Trail(NamedTuple):
    """Some fits along the path, in the columns that any of them uses."""

    columns: Ints
    points: Floats  # (fits, columns, penalties), of the standardised columns
    explained: Floats  # by the first fit at each penalty: the share of the deviance that the free columns leave


class Walker(Protocol):
    """Several fits, each on its own parts of the rows, that go down the path together."""

    @property
    def scaling(self) -> Scaling: ...

    @property
    def start(self) -> tuple[Floats, Floats]:
        """The points and the slopes with the free columns alone."""

    def walk(self, penalties: Floats, l1_ratio: float, has_ended: Ending, deadline: Deadline) -> Trail: ...

    def refined(self, point: Floats, size: float, l1_ratio: float) -> Floats:
        """The first fit's minimum to the last digit, from a point close to it. Both are (1, columns)."""

    def curvature(self, point: Floats, columns: Ints) -> Curvature:
        """Of the first fit."""


class Ground(Protocol):
    """A sample's rows, dealt into parts."""

    @property
    def cells_for_fit(self) -> int:
        """About how many it takes to walk one."""

    @property
    def is_heavy(self) -> bool:
        """Whether its steps take long enough to share the fits among the cores."""

    def can_fit(self, learns: Mask) -> Mask:
        """`learns` is (fits, parts), and says which parts each fit learns from."""

    def levels(self, learns: Mask) -> Floats:
        """The intercept of each fit with no terms."""

    def walker(self, learns: Mask) -> Walker: ...

    def losses(self, parts: Ints, columns: Ints, estimates: Floats) -> tuple[Floats, Floats]:
        """Each fit's deviance on one part, shaped (fits, penalties); and that part's weight."""
