"""A delimited text file as a source of blocks."""

import re
from collections.abc import Iterator, Set
from typing import IO

from stepsel import progress
from stepsel.data.blocks import RawBlock
from stepsel.data.cells import MissingMarks
from stepsel.data.chunks import Chunk, Parser, cut, too_long
from stepsel.data.decimals import decimal_mark
from stepsel.data.files import File, not_text
from stepsel.data.layout import LONGEST_ROW, ONE_COLUMN, find_layout, mostly_numbers
from stepsel.errors import DataError
from stepsel.parallel import thread_map
from stepsel.records import Reading
from stepsel.settings import Settings

MOST_COLUMNS = 100_000
_HEAD_LINES, _HEAD_CHARACTERS = range(30, 120), 1 << 15
_SAMPLE_CELLS = 5_000


class Delimited:
    unit = "line"

    def __init__(self, file: File, settings: Settings) -> None:
        self.name, self._file, self._encoding = file.name, file, settings.encoding
        self._missing = MissingMarks(settings.na_values)
        with file.text(self._encoding) as stream:
            self._skip(stream, settings.skip_rows or 0)
            head = self._head(stream, settings.skip_rows or 0)
        self._layout = layout = find_layout(self.name, head, settings, self._missing)
        self.header = layout.header
        if len(self.header) > MOST_COLUMNS:
            raise DataError(f"{self.name} has {len(self.header):,} columns; stepsel reads at most {MOST_COLUMNS:,}.")

        stride = 1 + len(layout.sample) * len(self.header) // _SAMPLE_CELLS
        sample = [[c for c in cells if c not in self._missing] for cells in zip(*layout.sample[::stride], strict=True)]
        self.likely_text = {j for j, cells in enumerate(sample) if cells and not mostly_numbers(cells, self._missing)}
        self.declared_text: set[int] = set()
        numeric = {j: cells for j, cells in enumerate(sample) if j not in self.likely_text}
        self.decimal = settings.decimal or decimal_mark(self.name, layout, numeric, self._chunks, settings)
        bare = re.compile(rf"[-+0-9eE{self.decimal}]+")
        self._dressed = {j for j, cells in enumerate(sample) if not all(map(bare.fullmatch, cells))}
        self.reading: Reading = {
            "format": "text",
            "encoding": self._encoding,
            "separator": layout.separator.replace(ONE_COLUMN, ""),
            "decimal": self.decimal,
            "header_line": layout.header_line,
        }

    def blocks(self, text: Set[int]) -> Iterator[RawBlock]:
        parser = Parser(self.name, self._layout, self.decimal, self._missing)
        as_text = self._dressed | set(text)
        with progress.task(f"Reading {self.name}") as report:
            for block in thread_map(lambda chunk: parser.parse(chunk, as_text), self._chunks()):
                report(self._file.share_read())
                if len(block.lines):
                    yield block

    def digest(self) -> str:
        return self._file.digest()

    def _chunks(self) -> Iterator[Chunk]:
        with self._file.text(self._encoding) as stream:
            self._skip(stream, self._layout.first_line - 1)
            yield from cut(self.name, stream, self._layout)

    def _skip(self, stream: IO[str], count: int) -> None:
        for line in range(count):
            if not self._line(stream, line + 1):
                return

    def _line(self, stream: IO[str], number: int) -> str:
        line = stream.readline(LONGEST_ROW)
        if len(line) == LONGEST_ROW:
            raise too_long(self.name, number)
        return line

    def _head(self, stream: IO[str], skipped: int) -> list[str]:
        lines: list[str] = []
        size = filled = 0
        while filled < _HEAD_LINES.start or (filled < _HEAD_LINES.stop and size < _HEAD_CHARACTERS):
            if size > LONGEST_ROW // 4 or not (line := self._line(stream, skipped + len(lines) + 1)):
                break
            if "\0" in line.rstrip("\0\n") and not lines:
                raise not_text(self.name, self._encoding)
            lines.append(line.lstrip("\ufeff").removesuffix("\n") + "\n")
            size += len(line)
            filled += bool(line.strip(",;|\t \n"))
        return lines
