"""Cutting text into runs of whole rows, and parsing one run with its true line numbers."""

import csv
import io
import re
from collections.abc import Iterator, Sequence, Set
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from stepsel.arrays import Floats, Ints
from stepsel.errors import DataError
from stepsel.io.blocks import Coded, RawBlock, Written
from stepsel.io.buffers import floats_of
from stepsel.io.cells import tidy
from stepsel.io.text.layout import LONGEST_ROW, Layout, Record, records, split_fields
from stepsel.io.text.long_rows import recast
from stepsel.io.text.margins import is_comment, may_be_footnote, starts_footnotes
from stepsel.phrases import count_of

CHUNK_SIZE = 4 << 20  # characters
# Each column of a chunk has a cost, so a chunk of very many is longer.
_COLUMNS_PER_SIZE, _MOST_SIZES = 10_000, 6
# Arrow parses a few columns an eighth faster in pieces that fit the processor's cache.
_PIECE_SIZE, _MOST_COLUMNS_IN_PIECES = 384 << 10, 150
_MOST_FOOTNOTES = 200
_HASHED_LINE = re.compile(rb"\n[ \t]*#.*")
_TEXT = pa.dictionary(pa.int32(), pa.string())


class Chunk(NamedTuple):
    data: bytes  # UTF-8, ending in a line feed
    first_line: int
    line_count: int
    quotes_close: bool
    footnotes: Sequence[int] = ()  # the lines below it, if it is the last


def too_long(name: str, line: int) -> DataError:
    return DataError(
        f"{name}, line {line}: this row is over {LONGEST_ROW:,} characters, the most that stepsel reads. "
        "Look for a quote that is never closed, and check that the file is a table."
    )


def cut(name: str, stream: IO[str], layout: Layout) -> Iterator[Chunk]:
    """Chunks from the stream's position on. A chunk never ends inside a quoted field, unless the file does."""
    before = re.escape(layout.separator + ("\t" if layout.separator == " " else "")) + r"\n"
    opens = rf"(?:(?<![^{before}])|(?<=[{before}] ))"
    closed = re.compile(rf'(?:[^"]++|{opens}"(?:[^"]++|"")*+"|(?!{opens})")*+')
    line, text = layout.first_line, ""
    size = CHUNK_SIZE * min(1 + len(layout.header) // _COLUMNS_PER_SIZE, _MOST_SIZES)
    while True:
        more = stream.read(max(size, len(text)))
        rest_of_line = stream.readline(LONGEST_ROW)
        text = "".join((text, more, rest_of_line))
        if len(rest_of_line) == LONGEST_ROW:
            raise too_long(name, line + text.count("\n", 0, -1))
        if not text:
            return
        if not text.endswith("\n"):
            text += "\n"
        end = len(text)
        while '"' in text and (found := closed.match(text, 0, end)) and found.end() < end:
            end = text.rfind("\n", 0, found.end()) + 1
        if end == 0 and more:
            if len(text) > LONGEST_ROW:
                raise too_long(name, line)
            continue
        quotes_close, end = end > 0, end or len(text)
        tail = _wordy_tail(text, layout) if quotes_close and end == len(text) else []
        footnotes = [] if more else _footnotes(tail, layout)
        end -= sum(map(len, tail if more else footnotes))  # until the file ends, rows may yet follow such lines
        data, text = text[:end].encode(errors="replace"), "" if footnotes else text[end:]
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        filled = [number for number, each in enumerate(footnotes, line + count) if any(_fields(each, layout))]
        yield Chunk(data, line, count, quotes_close, filled)
        line += count


def _fields(line: str, layout: Layout) -> list[str]:
    return [tidy(field) for field in split_fields([line], layout.separator)[0][0]]


def _wordy_tail(text: str, layout: Layout) -> list[str]:
    """The last lines, as far up as they are blank, comments or like footnotes, and surely outside any quotes."""
    tail: list[str] = []
    end = len(text)
    while end and len(tail) < _MOST_FOOTNOTES:
        line = text[text.rfind("\n", 0, end - 1) + 1 : end]
        if len(line) > 10_000 or line.count('"') % 2 or line == '""\n':
            break
        fields = _fields(line, layout)
        if any(fields) and not is_comment(line, fields, layout.shape) and not may_be_footnote(fields, layout.shape):
            break
        tail.append(line)
        end -= len(line)
    return tail[::-1]


def _footnotes(tail: list[str], layout: Layout) -> list[str]:
    follows_blank = False
    for i, line in enumerate(tail):
        if not any(fields := _fields(line, layout)):
            follows_blank = True
        elif not is_comment(line, fields, layout.shape):
            if starts_footnotes(fields, layout.shape, follows_blank):
                return tail[i:]
            follows_blank = False
    return []


class Parser:
    """Arrow parses a chunk in which each line is one row. Any other chunk is first checked and rewritten row by row."""

    def __init__(self, name: str, layout: Layout, decimal: str) -> None:
        self._name, self._layout, self._decimal = name, layout, decimal
        self._keys = [str(j) for j in range(len(layout.header))]

    def parse(self, chunk: Chunk, text: Set[int]) -> RawBlock:
        """The chunk's rows, with numbers in each column that is not in `text` and holds nothing else."""
        separator = self._layout.separator
        padded_quote = b'"' in chunk.data and any(f'{c} "'.encode() in chunk.data for c in (separator, " ", "\n"))
        if chunk.data and chunk.quotes_close and separator != " " and not padded_quote and not self._has_comment(chunk):
            lines: Ints = np.arange(chunk.first_line, chunk.first_line + chunk.line_count)
            block = self._block(chunk.data, separator, lines, text)
            if block is not None and not _may_have_blank_row(block):
                return block._replace(footnotes=chunk.footnotes)
        data, lines, comments = self._rewritten(chunk)
        block = self._block(data, ",", lines, text) if data else RawBlock(lines, [Coded(lines, []) for _ in self._keys])
        if block is None:
            raise DataError(f"{self._name}, from line {chunk.first_line}: this is not a table. Check --sep.")
        return block._replace(comments=comments, footnotes=chunk.footnotes)

    def _has_comment(self, chunk: Chunk) -> bool:
        if b"#" not in chunk.data:
            return False
        lines = (found[0][1:].decode() for found in _HASHED_LINE.finditer(b"\n" + chunk.data))
        return any(is_comment(line, _fields(line, self._layout), self._layout.shape) for line in lines)

    def _block(self, data: bytes, separator: str, lines: Ints, text: Set[int]) -> RawBlock | None:
        if (columns := self._of_long_rows(data, separator, len(lines), text)) is not None:
            return RawBlock(lines, columns, Written(data, separator))
        in_pieces = len(self._keys) <= _MOST_COLUMNS_IN_PIECES and b'"' not in data
        table = self._read(data, separator, text, in_pieces=in_pieces)
        if table is None and (guessed := self._read(data, separator, None)) is not None:
            numbers = (pa.float64(), pa.int64(), pa.null())
            worded = {j for j, kind in enumerate(guessed.schema.types) if kind not in numbers}
            table = self._read(data, separator, worded | set(text))
            if table is None:  # Arrow guesses "integer" for hexadecimal too
                table = self._read(data, separator, set(range(len(self._keys))))
        if table is None or table.num_rows != len(lines):
            return None
        return RawBlock(lines, _columns_of(table), Written(data, separator))

    def _of_long_rows(self, data: bytes, separator: str, rows: int, text: Set[int]) -> list[Floats | Coded] | None:
        if (parts := recast(data, separator.encode(), len(self._keys), text)) is None:
            return None
        edges = self._read(parts.edges, separator, text, parts.edge_columns)
        middle = None if edges is None else self._read(parts.middle, separator, text, [parts.start])
        if middle is None or edges.num_rows != rows or middle.num_rows != rows * (len(self._keys) - edges.num_columns):
            return None
        outer, inner = _columns_of(edges), floats_of(middle.combine_chunks().column(0).chunk(0)).reshape(rows, -1)
        return [*outer[: parts.start], *np.ascontiguousarray(inner.T), *outer[parts.start :]]

    def _read(
        self, data: bytes, separator: str, text: Set[int] | None, held: Sequence[int] = (), in_pieces: bool = False
    ) -> Any:
        """`held` are the columns in `data`, if not all. Then an empty line is an empty cell.

        None if a cell or a row does not fit, or is longer than a piece.
        """
        size = _PIECE_SIZE if in_pieces else len(data) + 1
        keys = {j: self._keys[j] for j in held or range(len(self._keys))}
        types = None if text is None else {key: _TEXT if j in text else pa.float64() for j, key in keys.items()}
        try:
            return pa.csv.read_csv(
                pa.py_buffer(data),
                pa.csv.ReadOptions(use_threads=False, block_size=size, column_names=list(keys.values())),
                pa.csv.ParseOptions(delimiter=separator, newlines_in_values=not in_pieces, ignore_empty_lines=not held),
                pa.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    null_values=self._layout.shape.missing.spellings,
                    decimal_point=self._decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _rewritten(self, chunk: Chunk) -> tuple[bytes, Ints, list[int]]:
        """The rows as plain CSV, their lines, and the lines of comments."""
        lines = io.StringIO(chunk.data.decode()).readlines()
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        numbers, comments = [], []
        for record in records(lines, self._layout.separator, chunk.first_line):
            line = lines[record.line - chunk.first_line]
            if record.last_line == record.line and is_comment(line, record.fields, self._layout.shape):
                comments.append(record.line)
                continue
            if record.last_line > record.line or record.fields[-1].endswith("\n"):
                self._check_quotes(
                    record, lines[record.line - chunk.first_line : record.last_line - chunk.first_line + 1]
                )
            if len(record.fields) != len(self._keys):
                raise self._ragged(record)
            writer.writerow(record.fields)
            numbers.append(record.line)
        return out.getvalue().encode(), np.array(numbers, dtype=np.int64), comments

    def _check_quotes(self, record: Record, lines: list[str]) -> None:
        """A field may span lines, unless its quote never closes properly or the lines are whole rows themselves."""
        separator = self._layout.separator
        try:
            split_fields(lines, separator, strict=True)
            bare = split_fields([line.replace('"', "") for line in lines], separator)
            swallowed = all(len(fields) == len(self._keys) for fields, _ in bare)
        except csv.Error:
            swallowed = True
        if swallowed:
            position = next((j for j, field in enumerate(record.fields) if "\n" in field), len(self._keys))
            raise DataError(
                f"{self._name}, line {record.line}{self._column(position)}: a quote opens here and is not closed. "
                'Close it or remove it. Inside a quoted field, write a quote twice ("").'
            )

    def _ragged(self, record: Record) -> DataError:
        found, wanted = len(record.fields), len(self._keys)
        if found > wanted:
            remedy = "Remove the extra field, or put quotes around a value that holds the separator."
        else:
            remedy = "Give the row every field, empty if unknown, or delete it if it is not data."
        header = self._layout.header_line
        return DataError(
            f"{self._name}, line {record.line}{self._column(min(found, wanted - 1))}: the row has "
            f"{count_of(found, 'field')}, but {f'the header on line {header}' if header else 'the first row'} has "
            f"{wanted}. {remedy}"
        )

    def _column(self, position: int) -> str:
        names = self._layout.header
        return f", column {names[position] or position + 1}" if position < len(names) else ""


def _columns_of(table: Any) -> list[Floats | Coded]:
    return [_from_arrow(column.chunk(0)) for column in table.combine_chunks().columns]


def _from_arrow(array: Any) -> Floats | Coded:
    if array.type == _TEXT:
        return Coded(np.frombuffer(array.indices.buffers()[1], np.int32, len(array)), array.dictionary.to_pylist())
    return floats_of(array)


def _may_have_blank_row(block: RawBlock) -> bool:
    blank = np.ones(len(block.lines), dtype=bool)
    for column in block.columns:
        if isinstance(column, Coded):
            blank &= np.array([not tidy(label) for label in column.labels])[column.codes]
        else:
            blank &= np.isnan(column)
        if not blank.any():
            return False
    return True
