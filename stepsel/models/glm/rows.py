"""The rows that each iteration passes over: held in memory if they are few, and else coded afresh as they stream by."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.sample import Batch, Sample
from stepsel.design.terms import TermList
from stepsel.parallel import thread_map

Value = TypeVar("Value")

MOST_CELLS_HELD = 1 << 24
_CHUNK_CELLS = 1 << 18  # in one temporary array, which should fit the processor's cache
_CHUNKS_WORTH_THREADS = 6


class Chunk(NamedTuple):
    x: Floats  # (columns, rows)
    y: Floats
    weights: Floats | None
    offsets: Floats | None
    parts: Ints | None = None

    def eta(self, coefficients: Floats) -> Floats:
        """For one vector of coefficients, or for each in a stack."""
        return self.shifted(coefficients @ self.x)

    def shifted(self, eta: Floats) -> Floats:
        return eta if self.offsets is None else eta + self.offsets

    def weighted(self, values: Any) -> Floats:
        result: Floats = values if self.weights is None else values * self.weights
        return result

    def cut(self, load: int) -> list["Chunk"]:
        """`load` is the cells that the work needs for each row."""
        count = len(self.y)
        size = -(-count // -(-count // max(512, _CHUNK_CELLS // max(load, 1))))
        if size == count:
            return [self]
        parts = (slice(start, start + size) for start in range(0, count, size))
        return [Chunk._make(None if array is None else array[..., part] for array in self) for part in parts]


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Some columns of a sample. Column 0 is the constant, and design column j is column j + 1."""

    sample: Sample
    terms: TermList
    columns: Ints  # in rising order
    held: Chunk | None
    parts: Ints | None = None  # of each row, if the work needs to know

    @classmethod
    def of(cls, sample: Sample, terms: TermList, parts: Ints | None = None, most_held: int | None = None) -> "Rows":
        columns, held = np.arange(sample.coding.width + 1), None
        if sample.n * len(columns) <= (MOST_CELLS_HELD if most_held is None else most_held):
            held = _chunk_of(sample.whole(), slice(-1), parts)
        return cls(sample, terms, columns, held, parts)

    def only(self, columns: Ints) -> "Rows":
        if len(columns) == len(self.columns):
            return self
        held = self.held and self.held._replace(x=self.held.x[self.columns.searchsorted(columns)])
        return Rows(self.sample, self.terms, columns, held, self.parts)

    def around(self, columns: Ints) -> "Rows":
        """These columns, or all if that saves a copy of most."""
        return self if self.held and 3 * len(columns) > 2 * len(self.columns) else self.only(columns)

    def spread(self, columns: Ints, values: Floats) -> Floats:
        """Values for some of its columns, along the last axis, with zeros for the others."""
        result = np.zeros((*values.shape[:-1], len(self.columns)))
        result[..., self.columns.searchsorted(columns)] = values
        return result

    def map(self, work: Callable[[Chunk], Value], load: int = 1) -> Iterator[Value]:
        """`work` of each chunk, in order. A trial step may overflow, so floating-point warnings are off."""

        def quietly(chunk: Chunk) -> Value:
            with np.errstate(all="ignore"):
                return work(chunk)

        if self.held is not None:
            chunks = self.held.cut(load)
            return map(quietly, chunks) if len(chunks) < _CHUNKS_WORTH_THREADS else thread_map(quietly, chunks)
        owners = self.terms.owners_of((self.columns[self.columns > 0] - 1).tolist())
        coded = np.array([-1, *self.terms.columns_of(owners)]) + 1
        wanted = slice(-1) if len(coded) == len(self.columns) else coded.searchsorted(self.columns)
        by_batch = self.sample.only(owners).map(
            lambda batch: list(map(quietly, _chunk_of(batch, wanted, self.parts).cut(load)))
        )
        return (value for values in by_batch for value in values)

    def sums(self, work: Callable[[Chunk], Sequence[Any]], load: int = 1) -> Sequence[Any]:
        return reduce(lambda a, b: [x + y for x, y in zip(a, b, strict=True)], self.map(work, load))

    def joined(self, work: Callable[[Chunk], Sequence[Floats]]) -> list[Floats]:
        """Arrays with a value for each row."""
        return list(map(np.concatenate, zip(*self.map(work), strict=True)))


def _chunk_of(batch: Batch, columns: Ints | slice, parts: Ints | None) -> Chunk:
    own = None if parts is None else parts[batch.place]
    return Chunk(batch.matrix[columns], batch.matrix[-1], batch.weights, batch.offsets, own)
