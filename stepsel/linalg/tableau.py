"""A least-squares fit that columns can join and leave, by orthogonal updates of the factor.

The rows are kept rotated so that the first `rank` of them span the active columns. Below them lies every column's
residual, which prices each entry. Beside them lies the inverse of the active block, which prices each removal.
Unlike sweeping cross-products, this never squares the condition number.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.linalg.dense import by_length, householder, inverted, reflect, rotated_to

_STALE_INVERSE = 1e7  # removing a column this inflated leaves too few digits in the inverse
_MISSES_BEFORE_WEEDING = 20
_WORTH_PARTING = 200_000  # cells


class Tableau:
    """The fit of a matrix's last column on those that are `active`.

    `data` is the matrix, rotated. `inverse` has the same shape: its first `rank` rows hold, in the active columns, the
    transposed inverse of the active block, and all else in it is zero. `noise` is each column's rounding error.
    """

    def __init__(self, matrix: Floats, noise: Floats, is_triangular: bool) -> None:
        self._matrix, self.noise, self._is_triangular = matrix, noise, is_triangular
        self._sheets: list[Floats] = []  # which hold `data` and `inverse`

    @classmethod
    def of(cls, matrix: Floats, noise: Floats, columns: Sequence[int], is_triangular: bool = False) -> "Tableau":
        """`columns` become active in order, if they add rank."""
        tableau = cls(matrix, noise, is_triangular)
        tableau._start(list(columns))
        return tableau

    def _start(self, columns: list[int]) -> None:
        height, width = self._matrix.shape
        depth = min(height, width) if columns else height
        if depth * width > _WORTH_PARTING:  # then adding a column need not pass over the inverse's zeros
            self.data, self.inverse = self._sheets = [np.zeros((depth, width)), np.zeros((depth, width))]
        else:
            self._sheets = [cells := np.zeros((depth, 2 * width))]
            self.data, self.inverse = cells[:, :width], cells[:, width:]
        self.active: list[int] = []
        self.rank = 0
        if not columns:
            self.data[:] = self._matrix
            return
        is_ready = self._is_triangular and columns == list(range(len(columns)))
        self.data[:] = self._matrix if is_ready else rotated_to(self._matrix, columns)
        rotated, noise = self.data[:, : len(columns)] if is_ready else self.data[:, columns], self.noise[columns]
        size = _leading(np.abs(rotated.diagonal()) > noise[:height])
        with np.errstate(all="ignore"):  # past the first dependent column the inverse is meaningless, and unused
            inverse = inverted(rotated[:size, :size])
            size = _leading(noise[:size] @ np.abs(inverse) < 1)
        self.active, self.rank = columns[:size], size
        self.inverse[:size, slice(size) if is_ready else self.active] = inverse[:size, :size].T
        self.add_all(columns[size:])

    @property
    def sse(self) -> float:
        residual = self.data[self.rank :, -1]
        return float(residual.dot(residual))

    @cached_property
    def _most_noise(self) -> float:
        return float(self.noise[:-1].max(initial=0))

    def coefficients(self, columns: int | Ints | Sequence[int] = -1) -> Floats:
        """Of these columns on the active ones, with a zero for each of the others."""
        result: Floats = self.data[: self.rank, columns].T @ self.inverse[: self.rank]
        return result

    def on_active(self, columns: int | Ints | Sequence[int] = -1) -> Floats:
        """The same without the zeros, in the order of `active`."""
        result: Floats = self.data[: self.rank, columns].T @ self.inverse[: self.rank].take(self.active, axis=1)
        return result

    def residual_noise(self, columns: int | Ints | Sequence[int] = -1) -> Floats:
        """The rounding error that these columns' residuals may hold: their own, and that of what was subtracted."""
        result: Floats = self.noise[columns] + np.abs(self.on_active(columns)) @ self.noise[self.active]
        return result

    def add_all(self, columns: Sequence[int]) -> None:
        """Add each in turn. Those that the others already span are weeded out together, as they may be thousands."""
        waiting, misses = list(reversed(columns)), 0
        while waiting and self.rank < len(self.data):
            misses += not self.add(waiting.pop())
            if misses == _MISSES_BEFORE_WEEDING:
                lengths = np.linalg.norm(self.data[self.rank :, waiting], axis=0)
                waiting, misses = np.array(waiting)[lengths > self.residual_noise(waiting)].tolist(), 0

    def add(self, column: int) -> bool:
        """Make a column active, unless it depends on those that are."""
        rank = self.rank
        residual = self.data[rank:, column]
        on_active = self.coefficients(column)
        if math.sqrt(residual.dot(residual)) <= self.noise[column] + np.abs(on_active) @ self.noise:
            return False
        end = rank + int(residual.nonzero()[0][-1]) + 1
        reflect(self._sheets[0][rank:end], self.data[rank:end, column].copy(), 0)
        self.data[rank + 1 : end, column] = 0
        self._activate(column, on_active)
        return True

    def _activate(self, column: int, coefficients: Floats) -> None:
        """Once the next row of `data` is the column's own, extend the inverse by it."""
        coefficients[column] = -1
        self.inverse[self.rank] = coefficients / -self.data[self.rank, column]
        self.active.append(column)
        self.rank += 1

    def drop(self, column: int) -> None:
        last = self.rank = self.rank - 1
        self.active.remove(column)
        direction = self.inverse[: last + 1, column].copy()
        if direction.dot(direction) > _STALE_INVERSE:
            self._start(self.active)
            return
        for sheet in self._sheets:
            reflect(sheet[: last + 1], direction.copy(), last)
        self.inverse[last] = 0
        self.inverse[:last, column] = 0

    def entry_gains(self, columns: Ints) -> Floats:
        """The fall in SSE if each column alone were added; NaN where it adds no rank."""
        residuals = self.data[self.rank :]
        lengths = np.einsum("ij,ij->j", residuals, residuals)[columns]
        # Working out a column's noise costs as much as adding it, so only short residuals are put to the test.
        doubtful = (lengths < (1e-5 + 1e3 * self._most_noise) ** 2).nonzero()[0]
        if len(doubtful):
            lengths[doubtful[lengths[doubtful] <= self.residual_noise(columns[doubtful]) ** 2]] = np.nan
        result: Floats = (residuals[:, -1] @ residuals)[columns] ** 2 / lengths
        return result

    def remainders(self, columns: Ints) -> Floats:
        """The SSE left if each column alone were added, worked out without subtraction; 0 if it is only rounding."""
        residuals, target = self.data[self.rank :, columns], self.data[self.rank :, -1]
        slopes = target @ residuals / np.einsum("ij,ij->j", residuals, residuals)
        lengths = np.linalg.norm(target[:, None] - residuals * slopes, axis=0)
        others = self.on_active() - slopes[:, None] * self.on_active(columns)
        noise = self.noise[-1] + np.abs(slopes) * self.noise[columns] + np.abs(others) @ self.noise[self.active]
        return np.where(lengths > noise, lengths**2, 0.0)

    def removal_costs(self, columns: Ints) -> Floats:
        """The rise in SSE if each active column alone were dropped."""
        inverse = self.inverse[: self.rank].take(columns, axis=1)
        result: Floats = self.data[: self.rank, -1].dot(inverse) ** 2 / np.add.reduce(inverse * inverse)
        return result

    def block_gains(self, blocks: Sequence[Sequence[int]]) -> Floats:
        """The fall in SSE if each block of columns alone were added; NaN where its rank needs a closer look."""
        residuals = self.data[self.rank :]
        gains, shortest = _projections(residuals, residuals[:, -1], blocks)
        return np.where(shortest > 1e-3 + 1e3 * self._most_noise, gains, np.nan)

    def block_costs(self, blocks: Sequence[Sequence[int]]) -> Floats:
        """The rise in SSE if each block of active columns alone were dropped."""
        return _projections(self.inverse[: self.rank], self.data[: self.rank, -1], blocks)[0]

    def after_adding(self, columns: Sequence[int]) -> "Tableau":
        """A small tableau of what these columns would add, in which they are numbered from 0."""
        chosen = [*columns, -1]
        return Tableau.of(self.data[self.rank :, chosen], self.residual_noise(chosen), range(len(columns)))

    def block_removal(self, columns: Sequence[int], standby: Sequence[int]) -> tuple[int, float]:
        """The rank lost and the rise in SSE if these active columns were dropped and the standby ones then added."""
        chosen = [*standby, -1]
        lost = np.linalg.qr(self.inverse[: self.rank, columns])[0].T @ self.data[: self.rank, chosen]
        regained = Tableau.of(lost, self.residual_noise(chosen), range(len(standby)))
        return len(columns) - regained.rank, regained.sse


def _projections(matrix: Floats, target: Floats, blocks: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
    """For each block of columns, the target's sum of squares in its span, and the block's shortest pivot."""
    sums, shortest = np.zeros(len(blocks)), np.zeros(len(blocks))
    for places, columns in by_length(blocks, len(matrix)):
        size = columns.shape[1]
        if 0 < size <= len(matrix):
            stack = np.empty((len(places), size + 1, len(matrix)))
            stack[:, :size], stack[:, size] = matrix.T[columns], target
            triangles = householder(stack.transpose(0, 2, 1))[:, :size]
            sums[places] = (triangles[:, :, size] ** 2).sum(axis=1)
            shortest[places] = np.abs(triangles.diagonal(axis1=1, axis2=2)).min(axis=1)
    return sums, shortest


def _leading(passed: Mask) -> int:
    return len(passed) if passed.all() else int(passed.argmin())
