"""Where typed rows are kept: in memory, and past a budget on disk."""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import IO, Any, TypeVar

import numpy as np

from stepsel.arrays import Floats
from stepsel.errors import DataError
from stepsel.parallel import thread_map

Item = TypeVar("Item", bound=tuple[int, ...])
Value = TypeVar("Value")

MEMORY_BUDGET = 480 << 20  # bytes of typed rows held in memory; the rest go to a temporary file
_MOST_CELLS_SHARED = 1 << 23


class Store:
    """A list of matrices that moves to disk past a memory budget. The file has no name, so it cannot be left behind."""

    def __init__(self, budget: int | None = None) -> None:
        self._room = MEMORY_BUDGET if budget is None else budget
        self._spare: Floats = np.empty(0)
        self._cells_made = 0
        self._items: list[Floats | tuple[int, tuple[int, ...]]] = []

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the store
        weakref.finalize(self, file.close)
        return file

    def blank(self, height: int, width: int) -> Floats:
        """A matrix to fill and append. Many share one array, whose huge pages are five times as quick to fill."""
        cells = height * width
        if len(self._spare) < cells:
            self._spare = np.empty(max(cells, min(self._cells_made, _MOST_CELLS_SHARED, self._room // 8)))
        matrix, self._spare = self._spare[:cells], self._spare[cells:]
        self._cells_made += cells
        return matrix.reshape(height, width)

    def append(self, matrix: Floats) -> None:
        self._room -= matrix.nbytes
        if self._room >= 0 or not matrix.size:
            self._items.append(matrix)
            return
        try:
            end = self._file.tell()
            offset = self._file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
            self._file.write(np.ascontiguousarray(matrix).data)
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"The rows do not fit in {tempfile.gettempdir()} ({error.strerror}). Set TMPDIR to a larger disk."
            ) from error
        self._items.append((offset, matrix.shape))

    def map(self, work: Callable[[Item], Value], items: Sequence[Item], is_heavy: bool = False) -> Iterator[Value]:
        """`work` of each item, in order. An item starts with the index of the one matrix that it needs."""
        return thread_map(work, items) if is_heavy else map(work, items)

    def stream(self, work: Callable[[Item], Iterable[Value]], items: Sequence[Item]) -> Iterator[Value]:
        """The same for work that gives many values, from the matrices of one file."""
        return chain.from_iterable(map(work, items))

    def __reduce__(self) -> tuple[Any, ...]:
        """A file cannot be pickled, so the matrices are, one by one."""
        return Store, (), None, (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Floats:
        item = self._items[index]
        if isinstance(item, np.ndarray):
            return item
        offset, shape = item
        mapped = mmap.mmap(self._file.fileno(), 8 * int(np.prod(shape)), offset=offset, access=mmap.ACCESS_READ)
        return np.frombuffer(mapped).reshape(shape)
