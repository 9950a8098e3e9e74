"""A cluster's workers as the `Crew` that reads the parts, and the store of the rows that they then hold."""

import io
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

import cloudpickle
from dask.sizeof import sizeof

from stepsel import parallel
from stepsel.arrays import Floats, Ints
from stepsel.io.parts.crew import PartRows, Recoding
from stepsel.io.store import Item as BlockItem
from stepsel.io.store import Store
from stepsel.parallel import in_order

Item = TypeVar("Item")
Value = TypeVar("Value")

_LARGE_WORK = 100_000  # bytes, from which it goes straight to the workers and not through the scheduler


class _Held:
    """A part on a worker. It is no tuple, or Dask would look inside it."""

    def __init__(self, rows: PartRows, summary: bytes = b"") -> None:
        self.rows, self.summary = rows, summary


def _size_of(held: _Held) -> int:
    """So that Dask moves the work to the rows, and knows when to put them on disk."""
    return sum(lines.nbytes * (1 + len(held.rows.store[0])) for lines in held.rows.lines)


sizeof.register(_Held, _size_of)


class Workers(NamedTuple):
    """A `Crew`."""

    client: Any
    own_address: str
    check: Callable[[], None]  # raises if the work is no longer wanted
    held: WeakSet[Any]  # the futures of the parts

    def map(self, work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        packed = self.packed(work)
        return chain.from_iterable(self.in_order((packed, cloudpickle.dumps([item])) for item in items))

    def hold(
        self,
        read: Callable[[Item], tuple[Value, PartRows]],
        items: Sequence[Item],
        merge: Callable[[Value], Recoding],
        lines: list[Ints],
    ) -> Store:
        self.check()
        packed, submit = cloudpickle.dumps(read), self.client.submit  # not scattered, as a lost part is read again
        scanned = deque(submit(_read, packed, cloudpickle.dumps(item), pure=False) for item in items)
        self.held.update(scanned)
        summaries, parts, ends = deque(submit(_summary, held) for held in scanned), [], []
        while scanned:
            recoding, held = merge(pickle.loads(summaries.popleft().result())), scanned.popleft()
            parts.append(submit(_recoded, held, pickle.dumps(recoding), pure=False) if recoding else held)
            ends.append(len(lines))
            self.held.add(parts[-1])
        return ClusterStore(self, parts, ends, lines)

    def packed(self, work: Callable[..., Any], store: "ClusterStore | None" = None) -> Any:
        file = io.BytesIO()
        _Packer(file, store).dump(work)
        if file.tell() < _LARGE_WORK:
            return file.getvalue()
        return self.client.scatter(file.getvalue(), workers=[self.own_address], direct=True, hash=False)

    def in_order(self, tasks: Iterable[tuple[Any, ...]]) -> Iterator[list[Any]]:
        """The results of `_run` for these arguments. Only a few are in flight at once."""
        self.check()
        ahead = 2 * sum(self.client.nthreads().values())
        yield from in_order(lambda arguments: self.client.submit(_run, *arguments, pure=False), tasks, ahead)


class ClusterStore(Store):
    def __init__(self, workers: Workers, parts: list[Any], ends: list[int], lines: list[Ints]) -> None:
        """`ends` counts the blocks up to the end of each part."""
        self._workers, self._parts, self.lines = workers, parts, lines
        self._starts = [0, *ends]
        self._part_of = [part for part, end in enumerate(ends) for _ in range(self._starts[part], end)]
        self._fetched: dict[int, Floats] = {}  # the last one asked for, as the first is again and again

    def __len__(self) -> int:
        return len(self._part_of)

    def __getitem__(self, index: int) -> Floats:
        if index not in self._fetched:
            self._fetched = {index: next(self.map(lambda item: self[item[0]], [(index,)]))}
        return self._fetched[index]

    def map(
        self, work: Callable[[BlockItem], Value], items: Sequence[BlockItem], is_heavy: bool = False
    ) -> Iterator[Value]:
        packed = self._workers.packed(work, self)
        by_part = groupby(items, lambda item: self._part_of[item[0]])
        tasks = ((packed, pickle.dumps(list(own)), self._parts[part], self._starts[part]) for part, own in by_part)
        return chain.from_iterable(self._workers.in_order(tasks))

    def stream(self, work: Callable[[BlockItem], Iterable[Value]], items: Sequence[BlockItem]) -> Iterator[Value]:
        return chain.from_iterable(self.map(lambda item: list(work(item)), items))


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out a table's rows. On a worker, the part that it holds takes their place."""

    def __init__(self, file: io.BytesIO, store: ClusterStore | None) -> None:
        super().__init__(file)
        self._store = store

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, ClusterStore):
            return "store" if value is self._store else "other"
        return "lines" if self._store is not None and value is self._store.lines else None


class _Shifted:
    """A part's blocks or lines, under their numbers in the whole table."""

    def __init__(self, own: Any, start: int) -> None:
        self._own, self._start = own, start

    def __getitem__(self, index: int) -> Any:
        if index < self._start:
            raise IndexError(index)
        return self._own[index - self._start]


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, rows: PartRows | None, start: int) -> None:
        super().__init__(io.BytesIO(packed))
        self._stand_ins = (
            {} if rows is None else {"store": _Shifted(rows.store, start), "lines": _Shifted(rows.lines, start)}
        )

    def persistent_load(self, name: str) -> Any:
        return self._stand_ins.get(name)


def _run(packed: bytes, items: bytes, held: _Held | None = None, start: int = 0) -> list[Any]:
    work = _Unpacker(packed, None if held is None else held.rows, start).load()
    with parallel.cores(1):
        return list(map(work, pickle.loads(items)))


def _read(read: bytes, item: bytes) -> _Held:
    summary, rows = pickle.loads(read)(pickle.loads(item))
    return _Held(rows, pickle.dumps(summary))


def _summary(held: _Held) -> bytes:
    """Packed, since the coordinator changes it, and on one worker Dask makes no copy."""
    return held.summary


def _recoded(held: _Held, recoding: bytes) -> _Held:
    held.rows.add_to(store := Store(), pickle.loads(recoding))
    return _Held(PartRows(store, held.rows.lines))
