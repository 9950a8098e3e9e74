"""Who does the work on each part: this machine's cores, unless a cluster's workers stand in for them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.io.blocks import as_indices
from stepsel.io.store import Store
from stepsel.parallel import thread_map

Item = TypeVar("Item")
Value = TypeVar("Value")
Recoding: TypeAlias = Mapping[int, Floats]  # by column: the table's code for each of a part's own


class PartRows(NamedTuple):
    store: Store
    lines: list[Ints]

    def add_to(self, store: Store, recoding: Recoding) -> None:
        for index in range(len(self.store)):
            block = self.store[index].copy() if recoding else self.store[index]
            for column, codes in recoding.items():
                block[column] = np.append(codes, np.nan)[as_indices(block[column])]
            store.append(block)


class Crew(Protocol):
    def map(self, work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]: ...

    def hold(
        self,
        read: Callable[[Item], tuple[Value, PartRows]],
        items: Sequence[Item],
        merge: Callable[[Value], Recoding],
        lines: list[Ints],
    ) -> Store:
        """Read each part, and keep its rows. `merge` takes the summaries in order, and adds each part's `lines`."""


class Cores:
    """A `Crew`."""

    def map(self, work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        return thread_map(work, items)

    def hold(
        self,
        read: Callable[[Item], tuple[Value, PartRows]],
        items: Sequence[Item],
        merge: Callable[[Value], Recoding],
        lines: list[Ints],
    ) -> Store:
        store = Store()
        for summary, rows in thread_map(read, items):
            rows.add_to(store, merge(summary))
        return store


_CORES = Cores()
crew: ContextVar[Crew] = ContextVar("crew", default=_CORES)
