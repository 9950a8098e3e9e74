"""Finding the table in the first lines of a text file: its separator, header and width."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

from stepsel.borrowing import LONG_CSV_FIELDS
from stepsel.errors import DataError
from stepsel.io.cells import numeral, tidy
from stepsel.io.missing import MissingMarks
from stepsel.io.text.margins import YEAR, Shape, describes_columns, may_be_comment, without_hash
from stepsel.options.reading import ReadOptions

LONGEST_ROW = 16 << 20  # characters, and so also the longest field
SEPARATORS = ("\t", ";", "|", ",", " ")  # the earlier one is less likely to be part of a value
ONE_COLUMN = "\x1f"  # a separator that splits nothing

_MOST_ROWS_UNDER_HEADER = 10


class NoRows(DataError):
    """The text has only blank lines."""


class Record(NamedTuple):
    line: int
    last_line: int
    fields: list[str]


class Layout(NamedTuple):
    separator: str
    header: list[str]  # "" for a column without a name
    header_line: int | None
    first_line: int  # where the rows start
    sample: list[list[str]]  # the first rows, tidied
    shape: Shape
    descriptions: list[Record]  # the rows of groups, units and the like, above and below the header


def split_fields(lines: Sequence[str], separator: str, strict: bool = False) -> list[tuple[list[str], int]]:
    """Each row's fields, and the number of lines up to its end."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip(" \n") + "\n" for line in lines]
    with LONG_CSV_FIELDS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        return [(fields, reader.line_num) for fields in reader]


def records(lines: Sequence[str], separator: str, first_line: int) -> list[Record]:
    """The rows that are not blank, each with the lines that it spans."""
    found, start = [], 0
    for fields, end in split_fields(lines, separator):
        if "".join(fields).strip(" \t\xa0\x1a") or lines[start] == '""\n':
            found.append(Record(first_line + start, first_line + end - 1, fields))
        start = end
    return found


@dataclass(frozen=True, eq=False, repr=False)
class _Trial:
    """The first lines as one separator splits them."""

    separator: str
    rows: list[Record]  # but for comments and footnotes
    comments: list[Record]
    width: int  # of most rows
    is_table: bool
    usual: list[int]  # the columns that are mostly filled
    numeric: list[int]
    body: list[list[str]]  # some rows that are surely data
    quoted_lines: Set[int]  # that start with a quote
    missing: MissingMarks
    wanted: Set[str]

    @classmethod
    def of(cls, lines: Sequence[str], separator: str, first_line: int, missing: MissingMarks, wanted: Set[str]) -> Self:
        rows = [r._replace(fields=[tidy(f) for f in r.fields]) for r in records(lines, separator, first_line)]
        rows, comments = _rows_and_comments(
            rows, {row.line for row in rows if may_be_comment(lines[row.line - first_line])}
        )
        lower = [row.fields for row in rows[len(rows) // 2 :]]
        width, agreeing = (Counter(map(len, lower)).most_common(1) or [(0, 0)])[0]
        is_table = width > 1 and 2 * agreeing > len(lower)
        body = [fields for fields in lower if len(fields) == width]
        columns = list(zip(*body[:: max(1, len(body) // 7)], strict=True))
        usual = [j for j, cells in enumerate(columns) if 2 * sum(map(bool, cells)) > len(cells)]
        numeric = [j for j, cells in enumerate(columns) if mostly_numbers(cells, missing, _maybe_flagged)]
        quoted_lines = {number for number, line in enumerate(lines, first_line) if line.startswith('"')}
        return cls(separator, rows, comments, width, is_table, usual, numeric, body, quoted_lines, missing, wanted)

    @cached_property
    def shape(self) -> Shape:
        starts_with_hash = not self.comments and may_be_comment(self.rows[-1].fields[0])
        return Shape(self.width, set(self.numeric), self.missing, starts_with_hash)

    def merit(self) -> tuple[bool, bool, bool]:
        """Whether it gives a table, a header that fits, and numbers; in order of importance."""
        fits = self.header is not None and self.names(self.header) is not None
        if self.separator == ONE_COLUMN:  # whose cells may hold commas or spaces, as 10,5 and 5 € do
            named = self.header is not None and "," not in self.header.fields[0]
            is_sound = named and (bool(self.numeric) or self._has_wanted_name(self.header))
            return is_sound, is_sound, is_sound
        # With no numbers to tell a header from data, it counts only if no other separator is in it.
        plain = (
            self.separator != " " and self.header is not None and not set(",;|\t") & set("".join(self.header.fields))
        )
        return self.is_table, fits and (plain or bool(self.numeric)), bool(self.numeric)

    def _is_data(self, fields: list[str]) -> bool:
        if 2 * sum(map(bool, fields)) <= len(self.usual):
            return False
        is_ragged = len(fields) != self.width
        cells = fields if is_ragged else [fields[j] for j in self.numeric]
        cells = [cell for cell in cells if not self.missing.is_gap_among_numbers(cell)]
        numbers = [cell for cell in cells if _maybe_flagged(cell)]
        is_ordered = sorted(set(numbers)) in (numbers, numbers[::-1])
        if len(numbers) > 1 and all(map(YEAR.fullmatch, numbers)) and is_ordered:
            last = self.rows[-1].fields
            if sum(YEAR.fullmatch(cell) is not None for cell in last) < len(numbers) - 1:
                return False  # a column for each year
        if is_ragged:
            return len(numbers) > max(1, len(self.numeric) // 2)
        if len(numbers) == len(cells):
            return bool(numbers) and not describes_columns(fields, self.body, self.shape)
        return 2 * len(numbers) > len(cells) and not all(cell.isdigit() for cell in numbers)

    def _is_years_over_names(self, i: int) -> bool:
        if i + 2 >= len(self.rows) or not all(YEAR.fullmatch(cell) for cell in self.rows[i].fields if numeral(cell)):
            return False
        below = self.rows[i + 1].fields
        return len(below) == self.width and not any(numeral(below[j]) or below[j] in self.missing for j in self.numeric)

    def _has_wanted_name(self, row: Record | None) -> bool:
        return row is not None and not self.wanted.isdisjoint(cell.casefold() for cell in row.fields)

    def _likeness_to_names(self, row: Record) -> float:
        values = [cell for cell in row.fields if cell in self.missing or (numeral(cell) and not YEAR.fullmatch(cell))]
        is_corner = not row.fields[0] and all(row.fields[1:])  # the empty cell above row names
        repeats = sum(map(bool, row.fields)) - len(set(filter(None, row.fields)))  # as in a row of groups or years
        return len(row.fields) - len(values) + 0.4 * sum(map(bool, values)) + is_corner - 0.5 * repeats

    @cached_property
    def header(self) -> Record | None:
        """The fullest row above the first row of data. Titles and notes fill fewer cells."""
        data = (i for i, row in enumerate(self.rows) if self._is_data(row.fields) and not self._is_years_over_names(i))
        first_data = next(data, len(self.rows))
        above = [row for row in self.rows[:first_data] if not re.fullmatch(r"sep=.?", "".join(row.fields))]
        if self.separator == " " or self.width == 1:  # a title has no separators to tell it by, only its length
            above = [row for row in above if self.names(row) is not None] or above
        data_line = self.rows[first_data].line if first_data < len(self.rows) else self.rows[0].line if self.rows else 0
        commented = [row for row in self.commented_headers() if row.line < data_line]
        above += reversed(commented) if self.separator == " " else commented  # between spaces, any sentence may fit
        # A title can be as full as the header, but lacks the names that were asked for, or has a blank line under it.
        starts = {row.line for row in self.rows}
        fullest = max(
            [row for row in above if self._has_wanted_name(row) and self.names(row) is not None] or above,
            key=lambda row: (
                self._likeness_to_names(row),
                row.line in starts,
                row.line in starts and bool(self.numeric) and row.last_line + 1 in starts,
            ),
            default=None,
        )
        if fullest is None or (sum(map(bool, fullest.fields)) < 2 < len(self.usual) and self.names(fullest)):
            return None
        return fullest

    def commented_headers(self) -> list[Record]:
        """The comments that could be the header, as they would then read."""
        rows = (row._replace(fields=without_hash(row.fields, self.width)) for row in self.comments)
        return [row for row in rows if row.fields and self.names(row) is not None]

    def descriptions_under(self, header: Record) -> list[Record]:
        """A row with no cell over the numbers counts only after another, as it may be data with gaps."""
        found: list[Record] = []
        below = [row for row in self.rows if row.line > header.last_line]
        for i, row in enumerate(below[: min(_MOST_ROWS_UNDER_HEADER, len(below) - 1)]):
            body = [later.fields for later in below[i + 1 :] if later.fields in self.body] or self.body
            is_label = len(row.fields) == self.width and not any(row.fields[j] for j in self.numeric)
            if not ((found and is_label) or describes_columns(row.fields, body, self.shape)):
                break
            found.append(row)
        return found

    def names(self, header: Record) -> list[str] | None:
        """One name for each field of a row, if the header can be squared with the rows."""
        names = header.fields
        if len(names) >= self.width:
            return None if any(names[self.width :]) else names[: self.width]
        below = [row.fields for row in self.rows if row.line > header.line and len(row.fields) == self.width]
        if len(names) == self.width - 1 > 1 and len(below) > 1:
            if not any(fields[-1] for fields in below):
                return [*names, ""]
            first = [fields[0] for fields in below]
            counted = all(map(str.isdecimal, first)) and first[0] == "1" and first == sorted(first, key=int)
            worded = 0 not in self.numeric and self.separator in " \t"
            quoted = {header.line, self.rows[-1].line} <= self.quoted_lines
            if len(set(first)) == len(first) and (counted or worded or quoted):  # R writes no name above its row names
                return ["", *names]
        return None


def _rows_and_comments(rows: list[Record], hashed: Set[int]) -> tuple[list[Record], list[Record]]:
    """For judging the table's shape, so without footnotes either. If all rows start with #, none is a comment."""

    def has_number(row: Record) -> bool:
        return any(map(numeral, row.fields))

    plain = [row for row in rows if row.line not in hashed]
    last = next((i for i in reversed(range(len(plain))) if has_number(plain[i])), None)
    if last is None:
        is_commented = len(plain) > len(hashed) or not any(map(has_number, rows[-1:]))
        return (plain, [row for row in rows if row.line in hashed]) if is_commented and plain else (rows, [])
    width = len(plain[last].fields)
    if last and all(len(row.fields) != width or sum(map(bool, row.fields)) < 2 <= width for row in plain[last + 1 :]):
        plain = plain[: last + 1] if len(plain[last - 1].fields) == width else plain
    return plain, [row for row in rows if row.line in hashed]


def _maybe_flagged(cell: str) -> object:
    """A number, which may have a flag such as Eurostat's after it."""
    return numeral(cell) or re.fullmatch(r"-?[0-9]+(\.[0-9]+)? [b-fnprsuz]{1,2}", cell)


def mostly_numbers(cells: Sequence[str], missing: MissingMarks, read: Callable[[str], object] = numeral) -> bool:
    filled = [cell for cell in cells if not missing.is_gap_among_numbers(cell)]
    half = (len(filled) + 1) // 2
    return bool(filled) and len(list(islice(filter(None, map(read, filled)), half))) == half


def find_layout(
    name: str, lines: Sequence[str], options: ReadOptions, expected: Sequence[str], missing: MissingMarks
) -> Layout:
    """Split `lines`, which follow any skipped rows, by each separator; keep the one that makes a table of numbers."""
    text = "".join(lines)
    present = [separator for separator in SEPARATORS if separator in text]
    first_line = (options.skip_rows or 0) + 1
    wanted = {tidy(column).casefold() for column in expected}

    def tried(separator: str) -> _Trial:
        return _Trial.of(lines, separator, first_line, missing, wanted)

    trials = [tried(separator) for separator in ([options.sep] if options.sep else present or [","])]
    trial = max(trials, key=_Trial.merit)
    if present and not options.sep and not all(trial.merit()):
        if not options.no_header and all((single := tried(ONE_COLUMN)).merit()):
            trial = single
        elif not trial.numeric and not set(SEPARATORS) & set(lines[0].strip() or " "):
            trial = tried(ONE_COLUMN)  # of text
        elif not trial.is_table:
            trial = next((other for other in trials if other.separator != " "), None) or tried(",")
    if not trial.rows:
        raise NoRows(f"{name} has no rows." if first_line == 1 else f"{name} has no rows after --skip-rows.")

    if options.no_header:
        return _layout(trial, [f"V{j + 1}" for j in range(len(trial.rows[0].fields))], None, first_line, [])
    header = trial.header
    if options.skip_rows is not None:
        header = min([trial.rows[0], *trial.commented_headers()[:1]], key=lambda row: row.line)
    if header is None:
        line = trial.rows[0].line
        raise DataError(
            f"{name}, line {line}: no row of column names stands above the data. If the file has none, pass "
            f"--no-header. If this line is the header, say so with --skip-rows {line - 1}."
        )
    if header.line < header.last_line >= trial.rows[-1].last_line:
        raise DataError(f"{name}, line {header.line}: a quote opens in the header and is never closed. Close it.")
    names = trial.names(header) or header.fields
    under = trial.descriptions_under(header) if len(names) == trial.width else []
    groups = [row for row in trial.rows if row.last_line + 1 == header.line and sum(map(bool, row.fields)) > 1]
    return _layout(trial, names, header.line, [header, *under][-1].last_line + 1, groups + under)


def _layout(
    trial: _Trial, names: list[str], header_line: int | None, first_line: int, descriptions: list[Record]
) -> Layout:
    sample = [row.fields for row in trial.rows if row.line >= first_line and len(row.fields) == len(names)]
    shape = trial.shape if len(names) == trial.width else trial.shape._replace(width=len(names), numeric=set())
    return Layout(trial.separator, names, header_line, first_line, sample, shape, descriptions)
