"""Chosen rows of a table, coded: what every pass over the rows reads."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.bases import Variable
from stepsel.design.coding import Coding
from stepsel.design.encoding import Encoder, needed_column, refuse_other_units
from stepsel.design.ranges import refuse_impossible_rows
from stepsel.errors import DataError
from stepsel.io.blocks import Block
from stepsel.io.table import Table
from stepsel.parallel import thread_map
from stepsel.phrases import listed

Value = TypeVar("Value")
Array = TypeVar("Array", Floats, Ints)

BATCH_CELLS = 1 << 20
CACHED_CELLS = 1 << 22


class Batch(NamedTuple):
    """Some of a sample's rows, coded."""

    matrix: Floats  # (constant + design columns + target, rows)
    weights: Floats | None
    lines: Ints
    place: slice  # among the sample's rows
    offsets: Floats | None = None  # the logarithms of the exposures
    trials: Floats | None = None  # which the target is a share of, and the weights are multiplied by

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.lines)) if self.weights is None else self.weights

    def own_weights(self) -> Floats:
        """As the data has them."""
        return self.weights_or_ones() if self.trials is None else self.weights_or_ones() / self.trials

    def weighted(self) -> Floats:
        return self.matrix if self.weights is None else self.matrix * np.sqrt(self.weights)


class _Piece(NamedTuple):
    """Where a batch comes from."""

    block: int
    kept_before: int  # that block
    first: int  # among the sample's rows in the block, as is the next
    end: int
    start: int  # among all the sample's rows


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Rows of a table with a coding. They are coded a batch at a time, as they are asked for."""

    coding: Coding
    table: Table
    kept: list[Mask]  # for each of the table's blocks
    counts: Ints | Mask | None = None  # how often each kept row is in the sample; by default, once

    @cached_property
    def n(self) -> int:
        return sum(int(np.count_nonzero(mask)) for mask in self.kept) if self.counts is None else int(self.counts.sum())

    @property
    def is_small(self) -> bool:
        """So that its coded rows are kept."""
        return self.n * (self.coding.width + 2) <= CACHED_CELLS

    @cached_property
    def weighted_rows(self) -> Floats:
        """Shaped (rows, columns), from which a resample's rows are three times as quick to take."""
        return np.ascontiguousarray(self.whole().weighted().T)

    def only(self, terms: Iterable[int]) -> "Sample":
        """The same rows, coded with these terms alone."""
        return replace(self, coding=self.coding.only(terms))

    def taking(self, counts: Ints | Mask) -> "Sample":
        """Each of this sample's rows as often as `counts` says."""
        if self.counts is not None:
            owners = np.repeat(np.arange(len(self.counts)), self.counts)
            counts = np.bincount(owners, counts, len(self.counts)).astype(np.intp)
        return replace(self, counts=counts)

    def map(self, work: Callable[[Batch], Value]) -> Iterator[Value]:
        """`work` of each batch of rows, in order."""
        if self.is_small:
            return thread_map(work, self._batches)
        return self._coded(work)

    def __getstate__(self) -> dict[str, Any]:
        """Without the coded rows."""
        return {key: value for key, value in vars(self).items() if key not in ("_batches", "_encoder", "weighted_rows")}

    def of_own_rows(self, values: Array) -> Array:
        """From a value for each kept row, one for each of this sample's."""
        return values if self.counts is None else values.repeat(self.counts)

    def cells(self, variable: Variable) -> Floats:
        """A variable's column as the table has it."""
        return self.of_own_rows(self.table.values(needed_column(self.table, variable.column), self.kept))

    def positions(self, variable: Variable) -> Floats:
        """Of each row's level."""
        return self._encoder.positions(variable, self.cells(variable))

    def level_counts(self, variable: Variable) -> Ints:
        return np.bincount(self.positions(variable).astype(np.intp), minlength=len(variable.levels or ()))

    def row_ids(self, with_target: bool = True) -> Ints:
        """A number for each row, from 0, which rows share only if they are copies in every column in use."""
        multipliers = 2 * np.random.default_rng(0).integers(2**63, size=self.coding.width + 2, dtype=np.uint64) + 1
        if not with_target:
            multipliers[-1] = 0

        def hashes(batch: Batch) -> Ints:
            bits = (batch.matrix + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
            result: Ints = ((bits ^ (bits >> np.uint64(29))) * multipliers[:, None]).sum(axis=0)
            for side in (batch.offsets, batch.trials):
                result = result if side is None else result ^ (side + 0.0).view(np.uint64)
            return result

        return np.unique(np.concatenate(list(self.map(hashes))), return_inverse=True)[1]

    def whole(self) -> Batch:
        batches = list(self.map(lambda batch: batch))
        if len(batches) == 1:
            return batches[0]
        fields = zip(*(batch._replace(place=slice(0, self.n)) for batch in batches), strict=True)
        return Batch._make(np.hstack(parts) if isinstance(parts[0], np.ndarray) else parts[0] for parts in fields)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder.of(self.coding, self.table)

    @cached_property
    def _batches(self) -> list[Batch]:
        return list(self._coded(lambda batch: batch, is_heavy=False))

    def _coded(self, work: Callable[[Batch], Value], is_heavy: bool = True) -> Iterator[Value]:
        return self.table.store.map(lambda piece: work(self._batch(*piece)), self._pieces, is_heavy)

    @cached_property
    def _pieces(self) -> list[_Piece]:
        size = max(256, BATCH_CELLS // (self.coding.width + 2))
        pieces, done, kept_before = [], 0, 0
        for index, mask in enumerate(self.kept):
            count = kept = int(np.count_nonzero(mask))
            if self.counts is not None:
                count = int(self.counts[kept_before : kept_before + kept].sum())
            pieces += [_Piece(index, kept_before, i, i + size, done + i) for i in range(0, count, size)]
            done, kept_before = done + count, kept_before + kept
        return pieces

    def _batch(self, index: int, kept_before: int, first: int, end: int, start: int) -> Batch:
        rows = np.flatnonzero(self.kept[index])
        rows = (rows if self.counts is None else rows.repeat(self.counts[kept_before:][: len(rows)]))[first:end]
        is_unbroken = self.counts is None and rows[-1] - rows[0] == len(rows) - 1
        block = self.table.store[index]
        block = block[:, rows[0] : rows[-1] + 1] if is_unbroken else block.take(rows, axis=1)
        weights, exposures, trials = (
            None if name is None else block[needed_column(self.table, name).index]
            for name in (self.coding.weights, self.coding.exposure, self.coding.trials)
        )
        if trials is not None:
            weights = trials if weights is None else weights * trials
        lines, offsets = self.table.lines[index][rows], None if exposures is None else np.log(exposures)
        return Batch(self._encoder.matrix(block), weights, lines, slice(start, start + len(rows)), offsets, trials)


def rows_by_part(parts: Ints) -> Iterator[tuple[int, Ints]]:
    """Each part that has rows, and their positions."""
    order = np.argsort(parts, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
        yield int(parts[rows[0]]), rows


def scorable_rows(coding: Coding, table: Table) -> Sample:
    """The rows of another table that have a target and all that `coding` needs."""
    encoder = Encoder.of(coding, table)
    refuse_other_units(coding, table, with_target=True)
    sides = [needed_column(table, name) for name in coding.side_columns]
    table.refuse_faults([*encoder.sources, needed_column(table, coding.target.column), *sides])
    target = needed_column(table, coding.target.column)

    def is_scorable(block: Block) -> Mask:
        is_unknown = ~np.isfinite(encoder.values(coding.target, block.values)) & ~np.isnan(block.values[target.index])
        if coding.target.levels and is_unknown.any():
            raise DataError(
                f"{table.place(int(block.lines[is_unknown.argmax()]), target)}: the model's outcomes are "
                f"{listed(list(coding.target.levels))}, and this is neither. Write it as one of them."
            )
        values = [encoder.values(variable, block.values) for variable in (*coding.variables, coding.target)]
        values += [block.values[column.index] for column in sides]
        return np.asarray(np.isfinite(values).all(axis=0))

    kept = list(table.map(is_scorable))
    refuse_impossible_rows(coding, table, kept)
    return Sample(coding, table, kept)
