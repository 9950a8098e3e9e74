"""Which columns are candidates, and why the others are set aside."""

import re
from collections.abc import Iterable, Set

import numpy as np

from stepsel.design.rows import Gaps
from stepsel.errors import DataError
from stepsel.io.cells import is_date
from stepsel.io.table import MOST_LEVELS, Column, Table
from stepsel.records.data import Ignored

MANY_LEVELS, FEW_ROWS_EACH = 50, 5
_NAME_OF_ROW_NUMBERS = r"(?i)((run|std|sort|row|obs)[ _.-]*)?(order|seq|sequence|line|num|number)"
_LONG_NUMBER = 10**6
_NAME_OF_LONG_NUMBERS = (
    r"(?i)(.*[ _.-])?((tele|cell|mobile|home|work)?phone|tel|mobile|cell|fax|contact|account|acct|card|iban|ssn"
    r"|passport|isbn|barcode|ean|upc|sku|serial|policy|invoice|ticket|tracking|licen[cs]e)"
    r"[ _.-]*(no\.?|num|number|nr|id|#|\d)?"
)
_IDENTIFIER_NAME = (
    r"(?i:(.*[ _.-])?(id|pid|uid)|(case|index|idx|obs|observation|row|rownames|subject|serial|no|nr)\.?"
    r"|(case|obs|row|subject|serial|record|patient|customer|user|sample|student|sl|sr)"
    r"[ _.-]*(id|index|num|number|no)\.?"
    r"|unnamed: \d+|#|번호|순번|연번)|.*[a-z](Id|ID)"
)


def kind_of(table: Table, column: Column) -> str:
    """One of numeric, categorical, identifier (free text too), date, nested and empty."""
    filled = table.rows - column.missing
    if not filled:
        return "empty"
    if column.declared.kind == "nested" or (column.is_text and column.declared.kind in ("categorical", "date")):
        return column.declared.kind
    if not column.is_text:
        return "identifier" if filled > 2 and _is_identifier(table, column) else "numeric"
    levels = sorted(set(column.labels))
    sample = levels[:: 1 + len(levels) // 50]
    if 2 * sum(any(map(str.isdigit, label)) and is_date(label) for label in sample) > len(sample):
        return "date"
    return "identifier" if column.overflows or 2 * len(levels) > max(filled, 2) else "categorical"


def _is_identifier(table: Table, column: Column) -> bool:
    """All-distinct whole numbers, under a name that says so; for some names, only if they look the part."""
    if not column.bad and not (column.low.is_integer() and column.high.is_integer()):
        return False
    names = [_IDENTIFIER_NAME]
    if column.high - column.low < table.rows - column.missing + sum(cost["rows"] for cost in table.filtered):
        names.append(_NAME_OF_ROW_NUMBERS)
    if _LONG_NUMBER <= column.low <= column.high < np.inf and len(f"{column.low:.0f}") == len(f"{column.high:.0f}"):
        names.append(_NAME_OF_LONG_NUMBERS)
    if not any(re.fullmatch(name, column.name) for name in names):
        return False
    values = table.values(column)
    values = values[np.isfinite(values)]
    return bool((values == values.round()).all() and len(np.unique(values)) == len(values))


def choose_candidates(
    table: Table,
    offered: Iterable[Column],
    named: Set[int],
    gaps: Gaps,
    max_missing: float,
    missing_as_level: bool = False,
) -> tuple[list[Column], list[Ignored]]:
    """Split the offered columns into candidates and the rest. A column that the user named is always a candidate."""
    candidates: list[Column] = []
    ignored: list[Ignored] = []
    for column in offered:
        reason = (
            None if column.index in named else _reason_to_ignore(table, column, gaps, max_missing, missing_as_level)
        )
        if reason is None:
            candidates.append(column)
        elif not table.is_trailing_separator(column):
            ignored.append({"column": column.name, "reason": reason})
    table.refuse_faults(candidates)
    for column in candidates:
        refuse_nested(column)
        if column.overflows:
            raise DataError(f"{column.name} has over {MOST_LEVELS:,} levels. Leave it out with --exclude.")
    return candidates, ignored


def refuse_nested(column: Column) -> None:
    if column.declared.kind == "nested":
        raise DataError(f"{column.name} holds lists or records. Leave it out, or spread it over plain columns first.")


def _reason_to_ignore(
    table: Table, column: Column, gaps: Gaps, max_missing: float, missing_as_level: bool
) -> str | None:
    if not column.heading:
        return "no header"
    if column.declared.kind == "weight":
        return "the file's weight"
    kind = kind_of(table, column)
    if kind == "identifier":
        return "identifier or free text" if column.is_text else "identifier"
    if kind in ("date", "nested", "empty"):
        return kind
    as_level = missing_as_level and column.is_text and column.missing > 0
    if not as_level and gaps.counts[column.index] > max_missing * gaps.rows:
        return f"{gaps.counts[column.index] / gaps.rows:.0%} missing"
    has_two_units = bool(column.unit and column.fault)  # as 1 day beside 1 week
    if column.low == column.high and not (as_level or column.bad or has_two_units):
        return "constant"
    levels = len(set(column.labels))
    if not column.declared.kind and levels > MANY_LEVELS and table.rows - column.missing < FEW_ROWS_EACH * levels:
        return f"{levels:,} levels, with under {FEW_ROWS_EACH} rows each"
    return None
