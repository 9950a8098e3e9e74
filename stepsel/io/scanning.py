"""A scan of any source. One of several files is scanned a part at a time, and the scans are merged."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from stepsel import progress
from stepsel.arrays import Ints
from stepsel.io.blocks import Coded, Part, Source
from stepsel.io.cells import tidy
from stepsel.io.missing import MissingMarks
from stepsel.io.parts.crew import PartRows, Recoding, crew
from stepsel.io.parts.joining import joint_digest
from stepsel.io.positions import PART_SPAN
from stepsel.io.scan import Kinds, Scan
from stepsel.io.store import Store
from stepsel.io.table import Table

_BUDGET_OF_PART = 96 << 20  # bytes held in memory until it joins the others


class Scanned(NamedTuple):
    scan: Scan
    padded: set[int]  # numeric columns that turn out to have leading zeros, if those were looked for
    totals_of_parts: list[int] = []  # noqa: RUF012
    labelled_totals_of_parts: list[int] = []  # noqa: RUF012

    def totals(self) -> list[int]:
        """The lines that sum up the others: in each file or, failing that, in all."""
        return self.totals_of_parts or (self.scan.summaries().lines() if self.scan.table.rows else [])

    def labelled_totals(self) -> list[int]:
        return self.labelled_totals_of_parts or (
            self.scan.summaries().labelled_totals() if self.scan.table.rows else []
        )


def scan_source(
    source: Source, kinds: Kinds, missing: MissingMarks, skipped: Sequence[int] | Ints = (), seeks_padding: bool = False
) -> Scanned:
    """Without the lines in `skipped`, which are in order."""
    if not source.parts:
        return _of_one_file(source, kinds, missing, skipped, seeks_padding)
    whole, digests = Scanned(Scan(source, kinds, missing), set(), [], []), list[str]()
    shared = source._replace(parts=(), files=(), blocks=lambda _: iter(()))
    by_part = np.split(
        np.asarray(skipped, np.int64), np.searchsorted(skipped, PART_SPAN * np.arange(1, len(source.parts)))
    )

    def merge(summary: tuple[Scanned, str]) -> Recoding:
        part, digest = summary
        whole.padded.update(part.padded)
        whole.totals_of_parts.extend(part.totals_of_parts)
        whole.labelled_totals_of_parts.extend(part.labelled_totals_of_parts)
        digests.append(digest)
        report(len(digests) / len(source.parts))
        return whole.scan.merge(part.scan)

    table, read = whole.scan.table, partial(_of_part, shared, kinds, missing, seeks_padding)
    with progress.task(f"Reading {source.name}") as report:
        table.store = crew.get().hold(read, list(zip(source.parts, by_part, strict=True)), merge, table.lines)
    table.sha256 = joint_digest(source, digests)
    whole.scan.finish()
    return whole


def _of_one_file(
    source: Source,
    kinds: Kinds,
    missing: MissingMarks,
    skipped: Sequence[int] | Ints,
    seeks_padding: bool,
    budget: int | None = None,
) -> Scanned:
    scan = Scan.of(source, kinds, missing, skipped, budget)
    return Scanned(scan, set(_later_padded(source, scan.table) if seeks_padding else ()))


def _of_part(
    shared: Source, kinds: Kinds, missing: MissingMarks, seeks_padding: bool, item: tuple[Part, Ints]
) -> tuple[tuple[Scanned, str], PartRows]:
    """Its scan and digest; and its rows, which stay where they were read."""
    opener, skipped = item
    with opener() as own:
        source = shared._replace(blocks=own.blocks, digit_counts=own.digit_counts)
        found = _of_one_file(source, kinds, missing, skipped, seeks_padding, _BUDGET_OF_PART)
        found = found._replace(totals_of_parts=found.totals(), labelled_totals_of_parts=found.labelled_totals())
        table, digest = found.scan.table, own.digest()
    rows, table.store = PartRows(table.store, table.lines), Store()
    return (found, digest), rows


def _later_padded(source: Source, table: Table) -> Iterator[int]:
    """The columns of one width whose first shorter number is padded with zeros, as in sorted postcodes."""
    first_short = {}
    for j, digits in source.digit_counts.items():
        column = table.columns[j]
        if not column.is_text and 0 <= column.low < 10 ** (digits - 1) and column.high < 10**digits:
            first_short[j] = next(
                int(block.lines[is_short.argmax()])
                for block in table.blocks()
                if (is_short := block.values[j] < 10 ** (digits - 1)).any()
            )
    for block in source.blocks(set(first_short)) if first_short else ():
        for j in [j for j, line in first_short.items() if line in block.lines]:
            raw, row = block.columns[j], block.lines.searchsorted(first_short.pop(j))
            if isinstance(raw, Coded) and len(tidy(raw.labels[raw.codes[row]])) == source.digit_counts[j]:
                yield j
        if not first_short:
            return
