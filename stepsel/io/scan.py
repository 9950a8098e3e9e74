"""One pass over a source: typing its blocks, and counting what each column holds."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.io.blocks import Coded, Declared, RawBlock, Source, column_names
from stepsel.io.cells import Numeral, numeral, tidy
from stepsel.io.missing import MissingMarks
from stepsel.io.positions import Positions
from stepsel.io.store import Store
from stepsel.io.table import Column, Fault, Table
from stepsel.io.totals import Summaries, Sums, is_summary_label
from stepsel.io.units import measure

_MOST_WITNESSES = 100
LARGEST = 1e100  # beyond this, sums of squares could overflow
LARGEST_FRACTION = 1.5  # a bare number up to this, beside percentages, may be a share of 1


class Kinds(NamedTuple):
    """How to read the columns. Those in neither set are plain numbers."""

    text: Set[int]
    measures: Set[int] = frozenset()  # numbers with a unit after them
    settled: Set[int] = frozenset()  # numbers that can be neither left out nor read as levels


class Scan:
    """A table as it fills, with what was learnt of its cells on the way."""

    def __init__(self, source: Source, kinds: Kinds, missing: MissingMarks, budget: int | None = None) -> None:
        self.kinds, self._decimal, self._missing = kinds, source.decimal, missing
        undeclared = Declared()
        self.columns = [
            Column(j, name, source.header[j], is_text=j in kinds.text, declared=source.declared.get(j, undeclared))
            for j, name in enumerate(column_names(source))
        ]
        width = len(self.columns)
        self.words = [0] * width  # cells of a numeric column that look like no number at all
        self.comments: list[int] = []
        self.footnotes: list[int] = []
        self._summary_labels: dict[int, dict[int, str]] = defaultdict(dict)  # by column, then line
        self._sums = Sums(width)
        self._codes: list[dict[str, int]] = [{} for _ in range(width)]
        self._seen: Counter[str] = Counter()
        self._lines_with_unit: dict[int, list[Ints]] = defaultdict(list)
        self._example_with_unit: dict[int, str] = {}
        self._first_with_unit: dict[int, Ints] = {}
        positions = Positions(source.name, source.unit, source.files)
        self.table = Table(positions, source.decimal, source.reading, self.columns, [], Store(budget), [])

    @classmethod
    def of(
        cls,
        source: Source,
        kinds: Kinds,
        missing: MissingMarks,
        skipped: Sequence[int] | Ints,
        budget: int | None = None,
    ) -> "Scan":
        """Read `source`, less the lines in `skipped`, which are in order. `budget` is that of its store."""
        scan, ends = cls(source, kinds, missing, budget), np.append(skipped, np.inf)
        for block in source.blocks(kinds.text):
            scan.comments += block.comments
            scan.footnotes += block.footnotes
            scan._add(block.part(ends[ends.searchsorted(block.lines)] != block.lines) if len(skipped) else block)
        scan.finish()
        return scan

    def merge(self, later: "Scan") -> dict[int, Floats]:
        """Take in a scan of later rows, but not its store. Returns this one's codes for any of its own that differ."""
        recoding: dict[int, Floats] = {}
        for j, (column, other) in enumerate(zip(self.columns, later.columns, strict=True)):
            column.bad, self.words[j] = column.bad + other.bad, self.words[j] + later.words[j]
            column.marks |= other.marks
            if other.fault:
                column.blame(other.fault)
            if other.unit:
                self._example_with_unit.setdefault(j, later._example_with_unit[j])
                self._note_unit(column, other.unit, later._first_with_unit[j])
            codes = [self._counted(column, *level) for level in zip(other.labels, other.counts, strict=True)]
            if codes != list(range(len(codes))):
                recoding[j] = np.array(codes, dtype=np.float64)
                later._sums.low[j], later._sums.high[j] = min(codes), max(codes)
        for j, lines in later._lines_with_unit.items():
            self._lines_with_unit[j] += lines
        for j, labels in later._summary_labels.items():
            for line, label in labels.items():
                self._seen[label] += 1
                self._summary_labels[j] |= {line: label} if self._seen[label] <= _MOST_WITNESSES else {}
        self._sums.merge(later._sums)
        self.comments += later.comments
        self.footnotes += later.footnotes
        self.table.lines += later.table.lines
        return recoding

    def finish(self) -> None:
        for j, column in enumerate(self.columns):
            column.missing = self.table.rows - int(self._sums.count[j])
            column.low, column.high = float(self._sums.low[j]), float(self._sums.high[j])
        for j in self._lines_with_unit:
            self._blame_bare_numbers(self.columns[j])

    def summaries(self, ignoring: Set[int] = frozenset()) -> Summaries:
        """`ignoring` are columns whose labels are known to be levels."""
        by_column = (found for j, found in self._summary_labels.items() if j not in ignoring)
        return Summaries(self.table, {line: label for found in by_column for line, label in found.items()}, self._sums)

    def _add(self, block: RawBlock) -> None:
        if not len(block.lines):
            return
        values = self.table.store.blank(len(self.columns), len(block.lines))
        for column, raw, row in zip(self.columns, block.columns, values, strict=True):
            if not isinstance(raw, Coded):
                row[:] = raw
                continue
            labels = list(map(tidy, raw.labels))
            typed = self._level_codes if column.is_text else self._numbers
            row[:] = typed(column, Coded(raw.codes, labels), block.lines)
        for code in self._missing.codes:
            values[(values == code) & np.array([[not column.is_text] for column in self.columns])] = np.nan

        self._sums.add(values)
        for j in np.flatnonzero((self._sums.high >= LARGEST) | (self._sums.low <= -LARGEST)):
            bad = np.abs(values[j]) >= LARGEST
            if bad.any():
                first, raw, column = int(bad.argmax()), block.columns[j], self.columns[j]
                cell = tidy(raw.labels[raw.codes[first]]) if isinstance(raw, Coded) else str(raw[first])
                column.blame(Fault(int(block.lines[first]), self._problem(column, cell)))
                column.bad += int(bad.sum())
                values[j, bad] = np.inf
        self.table.lines.append(block.lines)
        self.table.store.append(values)

    def _note_labels(self, column: Column, raw: Coded, lines: Ints, codes: Iterable[int]) -> None:
        found = self._summary_labels[column.index]
        for code in codes:
            # A label that recurs this often is a level, and needs no more witnesses.
            if is_summary_label(label := raw.labels[code]) and (room := _MOST_WITNESSES - self._seen[label]) > 0:
                places = lines[raw.codes == code][:room].tolist()
                found.update(dict.fromkeys(places, label))
                self._seen[label] += len(places)

    def _level_codes(self, column: Column, raw: Coded, lines: Ints) -> Floats:
        declared_levels = set(column.declared.order)
        counts = np.bincount(raw.codes, minlength=len(raw.labels))
        codes = np.full(len(raw.labels), np.nan)
        present = np.flatnonzero(counts)
        self._note_labels(column, raw, lines, present.tolist())
        for position, count in zip(present.tolist(), counts[present].tolist(), strict=True):
            label = raw.labels[position]
            if self._missing.is_given(label, self._decimal):
                continue
            if label in self._missing and label not in declared_levels:
                column.marks[label] = None
                continue
            codes[position] = self._counted(column, label, count)
        return codes[raw.codes]

    def _counted(self, column: Column, label: str, count: int) -> int:
        """Returns its code."""
        known = self._codes[column.index]
        code = known.get(label)
        if code is None and not column.overflows:
            code = known[label] = len(known)
            column.labels.append(label)
            column.counts.append(0)
        code = len(known) - 1 if code is None else code
        column.counts[code] += count
        return code

    def _read(self, column: Column, cell: str) -> Numeral | None:
        return measure(cell) if column.index in self.kinds.measures else numeral(cell)

    def _numbers(self, column: Column, raw: Coded, lines: Ints) -> Floats:
        """Infinite for a bad cell."""
        values: list[float] = []
        units: list[str | None] = []  # None for a word
        for label in raw.labels:
            if self._missing.is_gap_among_numbers(label):
                if label not in self._missing:
                    column.marks[label] = None
                values.append(math.nan)
                units.append("")
            else:
                found = self._read(column, label)
                value = math.nan if found is None else found.under(self._decimal)
                values.append(math.inf if math.isnan(value) else value)
                units.append(None if found is None else found.unit)
        self.words[column.index] += int(np.array([unit is None for unit in units])[raw.codes].sum())
        self._note_labels(column, raw, lines, (code for code, unit in enumerate(units) if unit is None))
        for unit in filter(None, dict.fromkeys(units)):
            self._example_with_unit.setdefault(column.index, raw.labels[units.index(unit)])
            self._note_unit(column, unit, lines[np.array([other == unit for other in units])[raw.codes]])
        return np.array(values)[raw.codes]

    def _note_unit(self, column: Column, unit: str, lines: Ints) -> None:
        if not len(lines):
            return
        column.unit = column.unit or unit
        self._first_with_unit.setdefault(column.index, lines[:1])
        if unit != column.unit:
            problem = f"this value is in {unit}, but earlier ones are in {column.unit}. Convert them to one unit."
            column.blame(Fault(int(lines[0]), problem + self._other_remedies(column), is_of_whole_column=True))
        if unit == "%" or column.index in self.kinds.measures:  # a currency sign is often on the first row alone
            self._lines_with_unit[column.index].append(lines)

    def _blame_bare_numbers(self, column: Column) -> None:
        values, lines = self.table.values(column), np.concatenate(self.table.lines)
        is_bare = (
            np.isfinite(values) & (values != 0) & ~np.isin(lines, np.concatenate(self._lines_with_unit[column.index]))
        )
        if column.unit == "%":
            is_bare &= np.abs(values) <= LARGEST_FRACTION
        if is_bare.any():
            row = is_bare.argmax()
            problem = f"{values[row]:g} is bare, unlike {self._example_with_unit[column.index]!r}. Write all one way."
            column.blame(Fault(int(lines[row]), problem + self._other_remedies(column), is_of_whole_column=True))

    def _problem(self, column: Column, cell: str) -> str:
        found = self._read(column, cell)
        shown = repr(cell if len(cell) <= 60 else cell[:57] + "...")
        if cell == column.heading:
            return f"{shown} is not a number. Delete this row, which seems to be a second header."
        if found is None and measure(cell):
            return f"{shown} is a number with a flag or unit after it. Remove such flags.{self._other_remedies(column)}"
        if found is None:
            return (
                f"{shown} is not a number. Correct it or, if it means missing, pass --na-values "
                f"{shlex.quote(cell) if len(cell) <= 60 else 'with it'}.{self._other_remedies(column)}"
            )
        if math.isnan(found.under(self._decimal)):
            mark, other = ("point", ",") if self._decimal == "." else ("comma", ".")
            return (
                f"{shown} does not fit the decimal {mark}. Correct the cell or, if it is right, pass --decimal {other}"
            )
        return f"{shown} is infinite or too large to square. Correct the cell, or empty it to mark it as missing."

    def _other_remedies(self, column: Column) -> str:
        if column.index in self.kinds.settled:
            return ""
        name = shlex.quote(column.name)
        return (
            f" Otherwise pass --exclude {name} to leave the column out, or --categorical {name} to read it as levels."
        )
