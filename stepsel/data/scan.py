"""One pass over a source: typing its blocks, and counting what each column holds."""

import math
from collections.abc import Sequence, Set

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.data.blocks import Coded, RawBlock, Source, Store, column_names
from stepsel.data.cells import MissingMarks, numeral, tidy
from stepsel.data.table import Column, Table
from stepsel.data.totals import Sums, summary_note
from stepsel.records import Note

LARGEST = 1e100  # beyond this, sums of squares could overflow


class Scan:
    """Reads `source` with the columns in `text` as text and the rest as numbers."""

    def __init__(self, source: Source, text: Set[int], missing: MissingMarks, may_end_in_totals: bool) -> None:
        self._decimal, self._missing = source.decimal, missing
        self.columns = [
            Column(j, name, has_header=bool(source.header[j]), is_text=j in text)
            for j, name in enumerate(column_names(source))
        ]
        width = len(self.columns)
        self.words = [0] * width  # cells of a numeric column that look like no number at all
        self._codes: list[dict[str, int]] = [{} for _ in range(width)]
        self._units: dict[int, str] = {}
        self._absent = np.zeros(width, dtype=np.int64)
        self._sums = Sums(width)
        self.table = Table(source.name, source.unit, source.decimal, source.reading, self.columns, [], Store(), [])

        last = None
        for block in source.blocks(text):
            if last is not None:
                self._add(last)
            last = block
        if last is not None:
            if may_end_in_totals and (found := self._totals_note(last)):
                self.table.notes.append(found)
                last = last.part(slice(-1))
            self._add(last)
        for j, column in enumerate(self.columns):
            column.missing = int(self._absent[j])
            column.low, column.high = float(self._sums.low[j]), float(self._sums.high[j])

    def _totals_note(self, block: RawBlock) -> Note | None:
        labels = [tidy(c.labels[c.codes[-1]]) for c in block.columns if isinstance(c, Coded)]
        numeric = [column.index for column in self.columns if not column.is_text]
        values = np.full((len(self.columns), len(block.lines)), np.nan)
        for j in numeric:
            raw = block.columns[j]
            values[j] = self._values_of(raw.labels)[0][raw.codes] if isinstance(raw, Coded) else raw
        values[np.isinf(values)] = np.nan
        place = f"{self.table.name}, {self.table.unit} {block.lines[-1]}"
        return summary_note(place, labels, values[:, -1], self._sums.plus(values[:, :-1]))

    def _add(self, block: RawBlock) -> None:
        if not len(block.lines):
            return
        values = np.empty((len(self.columns), len(block.lines)))
        for column, raw, row in zip(self.columns, block.columns, values, strict=True):
            if not isinstance(raw, Coded):
                row[:] = raw
            elif column.is_text:
                row[:] = self._level_codes(column, raw)
            else:
                row[:] = self._numbers(column, raw, block.lines)
        for mark in self._missing.numbers:
            values[(values == mark) & np.array([[not column.is_text] for column in self.columns])] = np.nan

        sums = self._sums.plus(values)
        for j in np.flatnonzero((sums.high >= LARGEST) | (sums.low <= -LARGEST)):
            bad = np.abs(values[j]) >= LARGEST
            if bad.any():
                first = int(bad.argmax())
                raw = block.columns[j]
                cell = tidy(raw.labels[raw.codes[first]]) if isinstance(raw, Coded) else str(raw[first])
                self._blame(self.columns[j], int(block.lines[first]), self._problem(cell))
                self.columns[j].bad += int(bad.sum())
                values[j, bad] = np.inf
        self._absent += len(block.lines) - (sums.count - self._sums.count)
        self._sums = sums
        self.table.lines.append(block.lines)
        self.table.store.append(values)

    def _level_codes(self, column: Column, raw: Coded) -> Floats:
        known = self._codes[column.index]
        counts = np.bincount(raw.codes, minlength=len(raw.labels))
        codes = np.full(len(raw.labels), np.nan)
        present = np.flatnonzero(counts)
        for position, count in zip(present.tolist(), counts[present].tolist(), strict=True):
            label = tidy(raw.labels[position])
            if label in self._missing:
                continue
            code = known.get(label)
            if code is None and not column.overflows:
                code = known[label] = len(known)
                column.labels.append(label)
                column.counts.append(0)
            code = len(known) - 1 if code is None else code
            column.counts[code] += count
            codes[position] = code
        return codes[raw.codes]

    def _values_of(self, labels: Sequence[str]) -> tuple[Floats, list[str | None]]:
        """Each label's value, infinite if it is bad; and its unit, None if it is a word."""
        values: list[float] = []
        units: list[str | None] = []
        for label in map(tidy, labels):
            if label in self._missing:
                values.append(math.nan)
                units.append("")
            else:
                found = numeral(label)
                value = math.nan if found is None else found.under(self._decimal)
                values.append(math.inf if math.isnan(value) else value)
                units.append(None if found is None else found.unit)
        return np.array(values), units

    def _numbers(self, column: Column, raw: Coded, lines: Ints) -> Floats:
        values, units = self._values_of(raw.labels)
        self.words[column.index] += int(np.array([unit is None for unit in units])[raw.codes].sum())
        for unit in filter(None, dict.fromkeys(units)):
            rows = np.array([other == unit for other in units])[raw.codes]
            if rows.any() and (first := self._units.setdefault(column.index, unit)) != unit:
                problem = f"this value is in {unit}, but earlier ones are in {first}. Convert them to one unit."
                self._blame(column, int(lines[rows.argmax()]), problem)
        return values[raw.codes]

    @staticmethod
    def _blame(column: Column, line: int, problem: str) -> None:
        if column.fault is None or line < column.fault[0]:
            column.fault = line, problem

    def _problem(self, cell: str) -> str:
        found = numeral(cell)
        shown = repr(cell if len(cell) <= 60 else cell[:57] + "...")
        if found is None:
            return (
                f"{shown} is not a number, but this is a column of numbers. Correct the cell, or delete the row if it "
                "holds units, a title or a second header. If the text means missing, pass it to --na-values; "
                "to read the column as levels use --categorical, and to leave it out --exclude."
            )
        if math.isnan(found.under(self._decimal)):
            mark = "point" if self._decimal == "." else "comma"
            return f"{shown} does not fit the file's decimal {mark}. Correct the cell, or pass --decimal."
        return f"{shown} is infinite or too large to square. Correct the cell, or empty it to mark it as missing."
