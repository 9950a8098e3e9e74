"""Deciding which columns are numbers. Where the whole input disproves the first rows' guess, it is read again."""

from collections.abc import Sequence, Set

from stepsel.io.blocks import Source
from stepsel.io.cells import is_padded, numeral
from stepsel.io.missing import MissingMarks
from stepsel.io.scan import Kinds
from stepsel.io.scanning import Scanned, scanned
from stepsel.io.table import Column
from stepsel.io.units import are_measures, measure


def typed_scan(source: Source, missing: MissingMarks, text: Set[int], numbers: Set[int], amounts: Set[int]) -> Scanned:
    """`text` and `numbers` are settled. `amounts` are numbers if they can be, whatever zeros they start with."""
    found = scanned(source, Kinds({*source.likely_text, *text} - numbers, settled=numbers), missing, seeks_padding=True)
    scan = found.scan
    wordy = {j for j, words in enumerate(scan.words) if 2 * words > scan.table.rows - scan.columns[j].missing}
    if doubtful := wordy | (found.padded - numbers - amounts):
        kinds = scan.kinds._replace(text={*scan.kinds.text, *doubtful})
        del scan, found  # before the next one takes as much memory
        scan = (found := scanned(source, kinds, missing)).scan

    numeric, measures = set(), set()
    for j in scan.kinds.text - text:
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
        return scanned(source, kinds, missing)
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
