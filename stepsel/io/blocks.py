"""Blocks of rows: as a source gives them, and as they are typed."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.records.data import Reading
from stepsel.records.notes import Note


class Coded(NamedTuple):
    """A column of text: each row's position in `labels`."""

    codes: Ints
    labels: list[str]


class Written(NamedTuple):
    """Rows as delimited text."""

    data: bytes
    separator: str
    order: Sequence[int] | None = None  # in which its fields are wanted, if not as they stand
    added: Sequence[str] = ()  # after the fields of every row


class RawBlock(NamedTuple):
    """Rows as parsed. A column is numbers only if the parser could read every cell in it."""

    lines: Ints
    columns: list[Floats | Coded]
    written: Written | None = None
    comments: Sequence[int] = ()  # lines that were left out
    footnotes: Sequence[int] = ()

    def part(self, rows: slice | Mask) -> "RawBlock":
        columns = [Coded(c.codes[rows], c.labels) if isinstance(c, Coded) else c[rows] for c in self.columns]
        return RawBlock(self.lines[rows], columns)


class Block(NamedTuple):
    """Typed rows, columns by rows. Text is its level's code; NaN is missing; infinity is a bad cell."""

    lines: Ints
    values: Floats
    number: int  # among the table's blocks


class Declared(NamedTuple):
    """What a typed format says of one column, besides the type of its cells."""

    kind: Literal["", "categorical", "date", "nested", "weight", "duration", "labelled numbers"] = ""
    order: Sequence[str] = ()  # of its levels
    suspect_codes: Mapping[float, str] = {}  # with their labels, which say that there is no answer


class Source(NamedTuple):
    """An open input, which gives its rows as often as it is asked."""

    name: str
    unit: str  # what its positions are called: line or row
    header: list[str]
    decimal: str
    reading: Reading
    blocks: Callable[[Set[int]], Iterator[RawBlock]]  # with the columns given as text; a block may have no rows
    digest: Callable[[], str]  # the SHA-256 of the content
    likely_text: Set[int]  # a guess from the first rows, or from the types
    declared: Mapping[int, Declared] = {}
    digit_counts: Mapping[int, int] = {}  # of the columns whose first rows all have the same number of digits
    notes: Sequence[Note] = ()
    decimal_column: str | None = None  # one whose numbers can be read with no other decimal mark
    parts: Sequence["Part"] = ()  # if it is several files
    files: Sequence[tuple[str, str]] = ()  # the path of each, and its name in a report


Part: TypeAlias = Callable[[], AbstractContextManager[Source]]  # opens one file, with the whole table's columns


def as_indices(codes: Floats) -> Ints:
    """For looking up by a level's code. A missing cell takes the last entry."""
    return np.nan_to_num(codes, nan=-1).astype(np.intp)


def column_names(source: Source) -> list[str]:
    """A name for each column that no other has."""
    names: dict[str, None] = {}
    for j, name in enumerate(source.header, 1):
        name = name or f"column {j}"
        while name in names:
            name = f"{name} (column {j})"
        names[name] = None
    return list(names)
