"""Very many columns in single precision, which is enough to tell which of them are worth working on."""

from typing import Any, NamedTuple

import numpy as np

from stepsel.arrays import Floats


class Sketch(NamedTuple):
    cells: np.ndarray[Any, np.dtype[np.float32]]  # (rows, columns), less `origin` and in `units`
    origin: Floats
    units: Floats

    @classmethod
    def of(cls, columns: Floats, origin: Floats, units: Floats) -> "Sketch":
        """`columns` is (columns, rows)."""
        cells = np.empty(columns.shape[::-1], dtype=np.float32)
        for own in (slice(start, start + 256) for start in range(0, len(columns), 256)):
            cells[:, own] = ((columns[own] - origin[own, None]) / units[own, None]).T
        return cls(cells, origin, units)

    def products(self, residuals: Floats) -> Floats:
        """Of each row of `residuals` with each column, to about six digits."""
        sizes = np.abs(residuals).max(axis=1, keepdims=True) + 1e-300
        result: Floats = ((residuals / sizes).astype(np.float32) @ self.cells) * self.units
        result *= sizes
        result += residuals.sum(axis=1, keepdims=True) * self.origin
        return result
