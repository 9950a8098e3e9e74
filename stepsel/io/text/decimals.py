"""Deciding a text file's decimal mark."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from stepsel.errors import DataError
from stepsel.io.blocks import Coded
from stepsel.io.cells import tidy
from stepsel.io.hints import ColumnHints
from stepsel.io.text.chunks import Chunk, Parser
from stepsel.io.text.layout import Layout, mostly_numbers
from stepsel.io.units import measure
from stepsel.records.notes import Note, note


class DoubtfulMark(DataError):
    """No number in the file settles it."""


class Mark(NamedTuple):
    sign: str
    column: str | None = None  # whose numbers prove it
    notes: Sequence[Note] = ()


def decimal_mark(
    name: str,
    layout: Layout,
    sample: Mapping[int, Sequence[str]],
    chunks: Callable[[], Iterator[Chunk]],
    hints: ColumnHints,
) -> Mark:
    """From the first cells of the numeric columns or, if those fit both marks, from as much of the file as it takes."""
    used = hints.in_use(layout.header)
    between_commas = layout.separator == "," and len(layout.header) > 1

    def proven(columns: Mapping[int, Sequence[str]]) -> Mark | None:
        if (sign := _vote((cells for j, cells in columns.items() if j in used), between_commas)) is None:
            return None
        voters = (j for j, cells in columns.items() if j in used and _vote([cells], between_commas) == sign)
        return Mark(sign, layout.header[next(voters, min(used))])

    if mark := proven(sample):
        return mark
    usual = "," if layout.separator == ";" else "."
    doubts_points = "," in (usual, hints.earlier_decimal)  # otherwise 1.234 is what it looks like
    sign_of_comma = b'"' if layout.separator == "," else b","
    if not doubts_points and not any(sign_of_comma in chunk.data for chunk in chunks()):
        return Mark(".")

    parser = Parser(name, layout, ".")
    doubt, is_confirmed, are_thousands = None, False, False
    for chunk in chunks():
        block = parser.parse(chunk, set(range(len(layout.header))))
        columns = {
            j: (column.codes, cells)
            for j, column in enumerate(block.columns)
            if isinstance(column, Coded)
            and re.search(r"\d[.,]\d", " ".join(column.labels))
            and mostly_numbers(cells := [tidy(label) for label in column.labels], layout.shape.missing, measure)
        }
        if mark := proven({j: cells for j, (_, cells) in columns.items()}):
            return mark
        # A column that is not in use may hold codes such as 1.10, so it can only confirm the separator's usual mark.
        is_confirmed |= _vote((cells for j, (_, cells) in columns.items() if j not in used), between_commas) == usual
        doubts = (
            (int(block.lines[(codes == code).argmax()]), layout.header[j], cell)
            for j, (codes, cells) in columns.items()
            for code, cell in enumerate(cells)
            if j in used and ("," in cell or ("." in cell and doubts_points)) and measure(cell)
        )
        doubt = doubt or next(doubts, None)
        are_thousands |= between_commas and any(
            _hold_thousands(cells) for j, (_, cells) in columns.items() if j in used
        )
    if is_confirmed or doubt is None:
        return Mark(usual if is_confirmed else ".")
    line, heading, cell = doubt
    if are_thousands:
        return Mark(".", notes=[note("thousands", f"Commas in numbers such as {cell} were read as marking thousands.")])
    raise _doubt(f"{name}, line {line}, column {heading}", cell)


def refuse_doubtful_commas(name: str, texts: Mapping[str, Mapping[int, str]]) -> None:
    """For a workbook, whose numeric cells have no mark to go by. `texts` has the others, by column and row."""
    if _vote((list(cells.values()) for cells in texts.values()), between_commas=False):
        return
    for heading, cells in texts.items():
        for row, cell in cells.items():
            if "," in cell and measure(cell) and not _hold_thousands(list(cells.values())):
                raise _doubt(f"{name}, row {row}, column {heading}", cell)


def _doubt(place: str, cell: str) -> DoubtfulMark:
    return DoubtfulMark(
        f"{place}: {cell!r} could hold a decimal mark or a thousands mark. Pass --decimal . or --decimal , to say "
        "which marks decimals. No other number in the file settles it."
    )


def _hold_thousands(cells: Sequence[str]) -> bool:
    """As 2,029 does beside 815: read as decimals, the numbers with commas would all be far below a bare one."""
    found = [each for each in map(measure, cells) if each]
    as_decimals = [abs(each.comma) for each in found if each.comma != each.point]
    bare = [abs(each.point) for each in found if each.comma == each.point]
    return bool(as_decimals and bare) and max(bare) >= min(100, 10 * max(as_decimals))


def _vote(columns: Iterable[Sequence[str]], between_commas: bool) -> str | None:
    """The decimal mark of most cells that can be read only one way. Between commas, 1.234 is such a cell."""
    votes: Counter[str] = Counter()
    every = [cell for cells in columns for cell in cells]
    has_comma = any("," in cell for cell in every)
    for cell in every:
        if votes["."] > 100 and not has_comma:  # the rest could hardly outvote these
            break
        if found := measure(cell):
            if math.isnan(found.point):
                votes[","] += 1
            elif math.isnan(found.comma) or (between_commas and "." in cell and found.point != found.comma):
                votes["."] += 1
    return max(".,", key=votes.__getitem__) if votes.total() else None
