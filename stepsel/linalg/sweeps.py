"""The symmetric sweep operator, on many matrices at once."""

import numpy as np

from stepsel.arrays import Floats, Ints

_MOST_PENDING = 96
_STRIP = 128  # rows, which fit the processor's cache


class Sweeps:
    """A stack of swept matrices. Each sweep is a change of rank one, and these are applied many at a time.

    They are symmetric, so each strip of rows is kept up only from its own columns on.
    """

    def __init__(self, matrices: Floats) -> None:
        count, width, _ = matrices.shape
        self._matrices, self._problems = matrices.copy(), np.arange(count)
        self._pending, self._divisors = np.empty((count, _MOST_PENDING, width)), np.empty((count, _MOST_PENDING))
        self._waiting = 0

    def rows(self, columns: Ints) -> Floats:
        """One of each matrix."""
        pending = self._pending[:, : self._waiting]
        multiples = pending[self._problems, :, columns] / self._divisors[:, : self._waiting]
        result: Floats = self._matrices[self._problems, columns]
        if len(result[0]) > _STRIP:
            for own, matrix, column in zip(result, self._matrices, columns.tolist(), strict=True):
                own[: column - column % _STRIP] = matrix[: column - column % _STRIP, column]
        result -= (multiples[:, None] @ pending)[:, 0]
        return result

    def sweep(self, columns: Ints, rows: Floats, ways: Floats) -> None:
        """Each of `ways` is 1 to sweep in, -1 to sweep out, or 0 to do nothing. `rows` are those of the columns."""
        self._divisors[:, self._waiting] = np.where(ways, rows[self._problems, columns], np.inf)
        self._pending[:, self._waiting] = rows
        self._pending[self._problems, self._waiting, columns] -= ways
        self._matrices[self._problems, columns, columns] -= 2 * ways
        self._waiting += 1
        if self._waiting == _MOST_PENDING:
            self._apply()
            self._waiting = 0

    def _apply(self) -> None:
        for matrix, pending, divisors in zip(self._matrices, self._pending, self._divisors, strict=True):
            scaled = pending.T / divisors
            for start in range(0, len(matrix), _STRIP):
                matrix[start : start + _STRIP, start:] -= scaled[start : start + _STRIP] @ pending[:, start:]
