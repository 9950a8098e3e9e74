"""A table that has been read: what is known of each column, and its typed rows."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.errors import DataError
from stepsel.io.blocks import Block, Declared
from stepsel.io.names import NameIndex
from stepsel.io.positions import Positions
from stepsel.io.store import Store
from stepsel.records.data import Filtered, Reading
from stepsel.records.notes import Note

Value = TypeVar("Value")

MOST_LEVELS = 100_000  # a text column with more distinct values is no longer counted


class Fault(NamedTuple):
    line: int
    problem: str  # with its remedy
    is_of_whole_column: bool = False  # so that not even its other cells can be trusted


@dataclass(eq=False, repr=False)
class Column:
    """What is known of one column of the input, over all its rows."""

    index: int
    name: str  # no other column has it
    heading: str  # as the input has it, if it has one
    is_text: bool
    missing: int = 0
    bad: int = 0
    low: float = np.inf
    high: float = -np.inf
    labels: list[str] = field(default_factory=list)  # of a text column, by code; several codes may share a label
    counts: list[int] = field(default_factory=list)
    marks: dict[str, None] = field(default_factory=dict)  # for missing, that were met and might have been values
    unit: str = ""
    declared: Declared = field(default_factory=Declared)  # by the format, or by the user for a categorical one
    is_padded: bool = False  # its levels are digits with leading zeros
    remarks: list[tuple[str, str]] = field(default_factory=list)  # topics and details, for `remarks_on`
    fault: Fault | None = None  # the first, unless a later one is of the whole column

    def blame(self, fault: Fault) -> None:
        if self.fault is None or (not fault.is_of_whole_column, fault.line) < (
            not self.fault.is_of_whole_column,
            self.fault.line,
        ):
            self.fault = fault

    @property
    def overflows(self) -> bool:
        return len(self.labels) > MOST_LEVELS


@dataclass(eq=False, repr=False)
class Table:
    """The input, typed. Block i is `store[i]`, shaped (columns, rows), and `lines[i]` says where its rows stood."""

    positions: Positions
    decimal: str
    reading: Reading
    columns: list[Column]
    lines: list[Ints]
    store: Store
    notes: list[Note]
    sha256: str = ""
    filtered: list[Filtered] = field(default_factory=list)  # rows that it does not hold

    @property
    def name(self) -> str:
        return self.positions.name

    @property
    def short_name(self) -> str:
        """For a report, which is for sharing: folders can be private."""
        return os.path.basename(os.path.normpath(self.name))

    @cached_property
    def rows(self) -> int:
        return sum(map(len, self.lines))

    @cached_property
    def names(self) -> NameIndex:
        return NameIndex(column.name for column in self.columns)

    def block(self, index: int) -> Block:
        """Where the rows are on a cluster this fetches them, so a pass over many belongs in `map`."""
        return Block(self.lines[index], self.store[index], index)

    def blocks(self) -> Iterator[Block]:
        return map(self.block, range(len(self.lines)))

    def map(self, work: Callable[[Block], Value], is_heavy: bool = False) -> Iterator[Value]:
        """`work` of each block, in order, done wherever the rows are. It must change nothing."""
        return self.store.map(lambda item: work(self.block(item[0])), [(i,) for i in range(len(self.lines))], is_heavy)

    def values(self, column: Column, kept: list[Mask] | None = None) -> Floats:
        """One whole column; `kept` has a mask for each block."""
        parts = self.map(lambda block: block.values[column.index].copy())
        return np.concatenate([part if kept is None else part[kept[i]] for i, part in enumerate(parts)])

    def is_trailing_separator(self, column: Column) -> bool:
        return not column.heading and column.missing == self.rows

    def place(self, line: int, column: Column) -> str:
        return f"{self.positions.place(line)}, column {column.name}"

    def first_line(self, column: Column, value: float) -> int:
        return int(np.concatenate(self.lines)[np.argmax(self.values(column) == value)])

    def namesakes(self, columns: Iterable[int]) -> set[int]:
        """These columns, and any others under the same headings."""
        columns = set(columns)
        headings = {self.columns[j].heading for j in columns if self.columns[j].heading == self.columns[j].name}
        return columns | {column.index for column in self.columns if column.heading in headings}

    def refuse_faults(self, columns: Iterable[Column], of_whole_columns_only: bool = False) -> None:
        """Stop at the earliest fault in these columns."""
        faults = [
            (column.fault.line, column.index, column.fault.problem)
            for column in columns
            if column.fault and (column.fault.is_of_whole_column or not of_whole_columns_only)
        ]
        if faults:
            line, index, problem = min(faults)
            raise DataError(f"{self.place(line, self.columns[index])}: {problem}")
