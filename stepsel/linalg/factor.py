"""Reducing rows to a triangular factor, which has the same sums of squares and products in far fewer rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats
from stepsel.linalg.dense import triangle

_INPUT_ERROR = 16 * float(np.finfo(float).eps)  # covers numbers that were saved with 15 digits
_ARITHMETIC_ERROR = 1e-13
_WORTH_MERGING = 50_000  # cells


class Reduced(NamedTuple):
    """Stands for `n` rows of [1, X, y]: `rows` has the same cross-products."""

    rows: Floats
    n: int


def reduce(rows: Floats, n: int | None = None) -> Reduced:
    """Shrink the rows if that pays. `n` is how many they stand for, if some count twice."""
    return Reduced(triangle(rows) if len(rows) > 3 * rows.shape[1] else rows, len(rows) if n is None else n)


def merge(parts: Iterable[Reduced]) -> Reduced:
    pending: list[Floats] = []
    n = height = 0
    for part in parts:
        pending.append(part.rows)
        n, height = n + part.n, height + len(part.rows)
        if height > 6 * part.rows.shape[1] and height * part.rows.shape[1] > _WORTH_MERGING:
            pending = [triangle(_stacked(pending))]
            height = len(pending[0])
    return Reduced(_stacked(pending), n)


def _stacked(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def without_each(parts: Sequence[Reduced], rest: Sequence[Reduced]) -> Iterator[Reduced]:
    """For each part, all the others and `rest` merged. Halving takes K log K merges where the plain way takes K²."""
    if len(parts) == 1:
        yield merge(rest)
        return
    half = len(parts) // 2
    for these, others in ((parts[:half], parts[half:]), (parts[half:], parts[:half])):
        yield from without_each(these, [reduce(*merge([*rest, *others]))])


class Factor:
    """The triangular factor of [X y], centred if there is an intercept, with X's columns scaled to about unit length.

    `noise` is the length of the rounding error in each column: a column whose residual is within it adds no rank.
    """

    def __init__(self, reduced: Reduced, intercept: bool, grain: Floats) -> None:
        whole = triangle(reduced.rows)
        width = whole.shape[1] - 1
        self.n, self.intercept = reduced.n, intercept
        self.weight = float(whole[0, 0] ** 2)
        self.means: Floats = whole[0, 1:] / whole[0, 0] if intercept else np.zeros(width)
        matrix = whole[1:, 1:] if intercept else triangle(whole[:, 1:])
        noise = _ARITHMETIC_ERROR * np.abs(whole[:, 1:]).max(axis=0) + _INPUT_ERROR * abs(whole[0, 0]) * grain
        # Powers of two scale without rounding.
        self.scale: Floats = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=0, initial=0) + noise)[1])
        self.scale[-1] = 1
        self.matrix: Floats = matrix / self.scale
        self.noise: Floats = noise / self.scale
        # How far rounding in the input can move a sum of squares, as a share. Constant columns are all noise.
        self.blur = float(self.noise[:-1].max(initial=0, where=self.noise[:-1] < 1e-4))
        self.sst = float(matrix[:, -1] @ matrix[:, -1])
