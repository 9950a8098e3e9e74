"""Deciding which columns are numbers. Where the whole input disproves the first rows' guess, it is read again."""

from collections.abc import Sequence, Set
from functools import partial
from typing import NamedTuple

from stepsel.arrays import Ints
from stepsel.io.blocks import Source
from stepsel.io.cells import is_padded, numeral
from stepsel.io.missing import MissingMarks
from stepsel.io.scan import Kinds
from stepsel.io.scanning import Scanned, scan_source
from stepsel.io.table import Column
from stepsel.io.units import are_measures, measure


class KnownKinds(NamedTuple):
    """As in `ColumnHints`, by position."""

    text: Set[int]
    numbers: Set[int]
    amounts: Set[int]
    identifiers: Set[int]


def typed_scan(source: Source, missing: MissingMarks, known: KnownKinds, skipped: Sequence[int] | Ints = ()) -> Scanned:
    """The lines in `skipped`, which are in order, have no say."""
    text, numbers, amounts, identifiers = known
    scan_as = partial(scan_source, source, missing=missing, skipped=skipped)
    found = scan_as(Kinds({*source.likely_text, *text} - numbers, settled=numbers), seeks_padding=True)
    scan = found.scan
    wordy = {j for j, words in enumerate(scan.words) if 2 * words > scan.table.rows - scan.columns[j].missing}
    too_long = {j for j in identifiers - numbers if max(-scan.columns[j].low, scan.columns[j].high) >= 2**53}
    if doubtful := wordy | too_long | (found.padded - numbers - amounts):
        kinds = scan.kinds._replace(text={*scan.kinds.text, *doubtful})
        del scan, found  # before the next one takes as much memory
        scan = (found := scan_as(kinds)).scan

    numeric, measures = set(), set()
    for j in scan.kinds.text - text - too_long:
        cells = _cells(scan.columns[j], missing)
        if are_measures(cells) or (j in numbers and _mostly_have_units(cells)):
            measures.add(j)
        elif j in numbers or (
            _holds_numbers(scan.columns[j], cells) and (j in amounts or not is_padded([c for c, _ in cells]))
        ):
            numeric.add(j)
    if numeric or measures:
        kinds = Kinds(scan.kinds.text - numeric - measures, measures, numbers)
        del scan, found
        return scan_as(kinds)
    return found


def _cells(column: Column, missing: MissingMarks) -> list[tuple[str, int]]:
    """Each label that would not be missing among numbers, with its count."""
    return [
        cell for cell in zip(column.labels, column.counts, strict=True) if not missing.is_gap_among_numbers(cell[0])
    ]


def _holds_numbers(column: Column, cells: Sequence[tuple[str, int]]) -> bool:
    """Numbers are half of the cells, or most of the many distinct values: the text is stray, not a set of levels."""
    counts = [count for label, count in cells if numeral(label)]
    if column.overflows:
        return 2 * len(counts) > len(cells)
    filled = sum(count for _, count in cells)
    return bool(counts) and (2 * sum(counts) >= filled or 2 * len(counts) > max(len(cells), 8))


def _mostly_have_units(cells: Sequence[tuple[str, int]]) -> bool:
    with_unit = sum(count for label, count in cells if measure(label) and not numeral(label))
    return with_unit > 0 and 2 * with_unit >= sum(count for _, count in cells)
