"""The lines in and around a table that are not data: comments, rows that describe the columns, and footnotes."""

import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from stepsel.io.cells import digit_count, numeral
from stepsel.io.missing import SPREADSHEET_ERRORS, MissingMarks
from stepsel.io.units import measure

YEAR = re.compile(r"(18|19|20)[0-9][0-9]")
_NOTE_OPENING = re.compile(r"(?i)(notes?|sources?|footnotes?|copyright)\b|[*†‡©¹²³]|[(\[]?\w[)\]] |[^:]*\w: ")


class Shape(NamedTuple):
    """What a row of data looks like."""

    width: int
    numeric: Set[int]
    missing: MissingMarks
    starts_with_hash: bool  # as where the first column holds #1, #2 and so on


def _numbers_in(fields: Sequence[str]) -> list[str]:
    return [cell for cell in fields if numeral(cell)]


def may_be_comment(line: str) -> bool:
    return (line := line.lstrip(" \t")).startswith("#") and not line.upper().startswith(SPREADSHEET_ERRORS)


def is_comment(line: str, fields: Sequence[str], shape: Shape) -> bool:
    """A line that starts with #, unless it is a whole row whose first cell is text such as #ff0000."""
    if not may_be_comment(line) or shape.starts_with_hash:
        return False
    if len(fields) != shape.width or (shape.width > 1 and not any(fields[1:])):
        return True
    if not (first := fields[0].strip()).strip("#"):  # which is how a spreadsheet shows a cell that is too narrow
        return not _numbers_in(fields)
    return 0 in shape.numeric or first[1] in " #"


def without_hash(fields: list[str], width: int) -> list[str]:
    """A header that was written as a comment. In "#" alone and in "# of rooms", the sign is part of the name."""
    first = fields[0].lstrip("# ")
    if not first:
        return fields[1:] if len(fields) == width + 1 else fields
    return fields if first.casefold().startswith("of ") else [first, *fields[1:]]


def describes_columns(fields: list[str], body: Sequence[list[str]], shape: Shape) -> bool:
    """Whether a row next to the header holds units, types, questions, codes or years. `body` are rows of data."""
    if len(fields) != shape.width:
        return (
            len(fields) < shape.width
            and bool(shape.numeric)
            and not _numbers_in(fields)
            and not _shares_level(fields, body)
        )
    if _numbers_the_columns(fields, shape):
        return True
    cells = {j: fields[j] for j in shape.numeric if not shape.missing.is_gap_among_numbers(fields[j])}
    numbers = _numbers_in(list(cells.values()))
    if len(numbers) == len(cells) > 1:
        return _are_labels_of_columns(cells, body)
    if len(cells) <= 2 * len(numbers) or any(map(_is_value, numbers)):
        return False
    labels = [cell if j not in shape.numeric else "" for j, cell in enumerate(fields)]
    if 2 * sum(map(_is_value, cells.values())) >= len(cells) or (len(cells) == 1 and _names_a_case(labels, body)):
        return False
    return not _shares_level(labels, body)


def _is_value(cell: str) -> bool:
    """Such as 45, <0.5 or 25 kg. A year is none, nor are the units 1 (of a ratio) and 1000 t."""
    bare = cell.lstrip("<>≤≥=~ ")
    return measure(bare) is not None and not YEAR.fullmatch(cell) and not re.match(r"1(00[0, ]*)?(?![0-9.])", cell)


def _names_a_case(labels: list[str], body: Sequence[list[str]]) -> bool:
    """Whether a label has the form of those below it, as S1 has above S2 and S3."""

    def form(cell: str) -> str:
        return re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", re.sub("[0-9]+", "0", cell)))

    return any(cell and all(form(cell) == form(row[j]) for row in body) for j, cell in enumerate(labels))


def _shares_level(fields: list[str], body: Sequence[list[str]]) -> bool:
    return any(cell and cell == below for row in body for cell, below in zip(fields, row, strict=False))


def _numbers_the_columns(fields: list[str], shape: Shape) -> bool:
    """(1), (2), (3); or 1, 2, 3 if one of those stands over text."""
    if shape.width < 3:
        return False
    counted = [str(j) for j in range(1, shape.width + 1)]
    return fields == [f"({number})" for number in counted] or (fields == counted and len(shape.numeric) < shape.width)


def _are_labels_of_columns(cells: dict[int, str], body: Sequence[list[str]]) -> bool:
    """Years, or series codes of one width, where nothing below is of that kind."""
    labels = [cells[j] for j in sorted(cells)]
    are_years = all(map(YEAR.fullmatch, labels)) and labels == sorted(labels)
    if not are_years and not (digit_count(labels) >= 5 and len(set(labels)) == len(labels)):
        return False
    below = {cell: abs(found.point) for row in body for j in cells if (found := numeral(cell := row[j]))}
    if len(body) < 5 or are_years:
        near = sum(1500 < value < 2500 for value in below.values())
        is_one_year = len(labels) > 2 and len(set(labels)) == 1
        return len(body) >= 5 and (2 * near < len(below) if is_one_year else not near)
    if any(digit_count([cell]) == len(labels[0]) for cell in below):
        return False
    return labels[0].startswith("0") or not any(1000 * value > int(min(labels)) for value in below.values())


def may_be_footnote(fields: Sequence[str], shape: Shape) -> bool:
    """Words that do not fill a row, with hardly a number among them."""
    filled = [cell for cell in fields if cell]
    if shape.width < 2 or not filled or numeral(filled[0]) or filled[0] in shape.missing:
        return False
    numbers = _numbers_in(filled)
    is_worded = any(map(str.isalpha, "".join(filled))) or re.fullmatch(r"([-=_~`])\1\1+", filled[0])  # or a ruled line
    if not is_worded or len(numbers) > max(1, len(shape.numeric) // 3):
        return False
    return (
        len(fields) != shape.width or len(filled) == 1 or (not numbers and bool(shape.numeric) and _opens_note(filled))
    )


def starts_footnotes(fields: Sequence[str], shape: Shape, follows_blank: bool) -> bool:
    """Given that it may be a footnote: that it cannot be a last row of data, cut short or with only its name."""
    filled = [cell for cell in fields if cell]
    if _opens_note(filled):
        return True
    if len(fields) == shape.width:
        is_mark = filled[0].isalpha() and len(filled[0]) <= 7  # such as ND or missing, in place of a number
        return follows_blank or (fields.index(filled[0]) in shape.numeric and not is_mark)
    return len(fields) < shape.width and (follows_blank or not _numbers_in(filled))


def _opens_note(filled: list[str]) -> bool:
    return _NOTE_OPENING.match(" ".join(filled[:2]) + " ") is not None
