"""Very many columns in single precision, which is enough to tell which of them are worth working on."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from stepsel.arrays import Floats

Singles: TypeAlias = np.ndarray[Any, np.dtype[np.float32]]


class Sketch(NamedTuple):
    cells: Singles  # (rows, columns), less an origin and in units
    size: float  # of the target, which residuals are divided by to stay in range

    @classmethod
    def of(cls, columns: Floats, origin: Floats, units: Floats, target: Floats) -> "Sketch":
        """`columns` is (columns, rows)."""
        cells = np.empty(columns.shape[::-1], dtype=np.float32)
        for own in (slice(start, start + 256) for start in range(0, len(columns), 256)):
            cells[:, own] = ((columns[own] - origin[own, None]) / units[own, None]).T
        return cls(cells, float(np.abs(target).max()) or 1.0)

    def products(self, residuals: Floats) -> Singles:
        return (residuals / self.size).astype(np.float32) @ self.cells
