"""A delimited text file as a source of blocks."""

import re
from collections.abc import Iterator, Set
from functools import partial
from textwrap import shorten
from typing import IO

from stepsel import progress
from stepsel.errors import DataError
from stepsel.io.blocks import RawBlock, Source
from stepsel.io.cells import digit_count, is_padded
from stepsel.io.files import File, not_text
from stepsel.io.formats import refuse_other_than_text
from stepsel.io.hints import ColumnHints
from stepsel.io.missing import MissingMarks
from stepsel.io.text.chunks import Chunk, Parser, cut, too_long
from stepsel.io.text.decimals import Mark, decimal_mark
from stepsel.io.text.layout import LONGEST_ROW, ONE_COLUMN, Layout, find_layout, mostly_numbers
from stepsel.io.text.margins import may_be_comment
from stepsel.io.units import measure
from stepsel.options.reading import ReadOptions
from stepsel.parallel import thread_map
from stepsel.phrases import listed, plural
from stepsel.records.data import Reading
from stepsel.records.notes import Note, note

MOST_COLUMNS = 100_000
_HEAD_LINES, _HEAD_CHARACTERS = range(30, 120), 1 << 15
_LEAST_LONG_LINES = 8
_MOST_COMMENT_LINES = 2_000
_SAMPLE_CELLS = 5_000


def open_delimited(file: File, options: ReadOptions, hints: ColumnHints) -> Source:
    refuse_other_than_text(file.name, file.start(), file.is_packed)
    missing, encoding = MissingMarks.of(options), file.encoding(options.encoding)
    layout = find_layout(file.name, _head(file, encoding, options.skip_rows or 0), options, hints.expected, missing)
    if len(layout.header) > MOST_COLUMNS:
        raise DataError(f"{file.name} has {len(layout.header):,} columns; stepsel reads at most {MOST_COLUMNS:,}.")

    stride = 1 + len(layout.sample) * len(layout.header) // _SAMPLE_CELLS
    sample = [[cell for cell in cells if cell not in missing] for cells in zip(*layout.sample[::stride], strict=True)]
    wordy = {j for j, cells in enumerate(sample) if cells and not mostly_numbers(cells, missing)}
    numeric = {j: cells for j, cells in enumerate(sample) if j not in wordy or mostly_numbers(cells, missing, measure)}
    chunks = partial(_chunks, file, encoding, layout)
    decimal, proof, notes = (
        Mark(options.decimal) if options.decimal else decimal_mark(file.name, layout, numeric, chunks, hints)
    )
    bare = re.compile(rf"[-+0-9eE{decimal}]+")
    formatted = {j for j, cells in enumerate(sample) if not all(map(bare.fullmatch, cells))}  # so not for Arrow to read

    def blocks(text: Set[int]) -> Iterator[RawBlock]:
        parser, as_text = Parser(file.name, layout, decimal), formatted | set(text)
        with progress.task(f"Reading {file.name}") as report:
            for block in thread_map(lambda chunk: parser.parse(chunk, as_text), chunks()):
                report(file.share_read())
                yield block

    reading: Reading = {
        "format": "text",
        "encoding": encoding,
        "separator": layout.separator.replace(ONE_COLUMN, ""),
        "decimal": decimal,
        "header_line": layout.header_line,
    }
    return Source(
        file.name,
        "line",
        layout.header,
        decimal,
        reading,
        blocks,
        file.digest,
        likely_text=wordy | {j for j, cells in enumerate(sample) if is_padded(cells)},
        digit_counts={j: digits for j, cells in enumerate(sample) if (digits := digit_count(cells)) > 1},
        notes=[*_on_descriptions(layout), *notes],
        decimal_column=proof,
    )


def _on_descriptions(layout: Layout) -> Iterator[Note]:
    if layout.descriptions:
        rows = [
            f"{row.line} ({shorten(', '.join(filter(None, row.fields)), 30, placeholder='...')})"
            for row in layout.descriptions
        ]
        yield note(
            "header_rows",
            f"Left out as describing the columns, and not data: {plural('row', len(rows))} {listed(rows)}.",
        )


def _chunks(file: File, encoding: str, layout: Layout) -> Iterator[Chunk]:
    with file.text(encoding) as stream:
        _skip(file.name, stream, layout.first_line - 1)
        yield from cut(file.name, stream, layout)


def _skip(name: str, stream: IO[str], count: int) -> None:
    for number in range(1, count + 1):
        if not _line(name, stream, number):
            return


def _line(name: str, stream: IO[str], number: int) -> str:
    line = stream.readline(LONGEST_ROW)
    if len(line) == LONGEST_ROW:
        raise too_long(name, number)
    return line


def _head(file: File, encoding: str, skipped: int) -> list[str]:
    """Enough lines after those skipped to find the layout in."""
    lines: list[str] = []
    size = filled = 0
    with file.text(encoding) as stream:
        _skip(file.name, stream, skipped)
        while filled < _HEAD_LINES.start or (filled < _HEAD_LINES.stop and size < _HEAD_CHARACTERS):
            is_enough = size > LONGEST_ROW // (16 if filled >= _LEAST_LONG_LINES else 4)
            if is_enough or not (line := _line(file.name, stream, skipped + len(lines) + 1)):
                break
            if "\0" in line.rstrip("\0\n") and not lines:
                raise not_text(file.name, encoding)
            lines.append(line.lstrip("\ufeff").removesuffix("\n") + "\n")
            size += len(line)
            filled += bool(line.strip(",;|\t \n")) and (len(lines) > _MOST_COMMENT_LINES or not may_be_comment(line))
    return lines
