"""Fixing the rows once, and accounting for those that go."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.errors import DataError
from stepsel.io.blocks import as_indices
from stepsel.io.table import Column, Table
from stepsel.phrases import listed
from stepsel.records.data import DataSummary, Ignored
from stepsel.records.notes import Note, warning

WARNING_LOSS, REFUSED_LOSS = 0.1, 0.5


class KeptRows(NamedTuple):
    kept: list[Mask]  # a mask for each block
    missing: dict[str, int]
    notes: list[Note]

    @property
    def used(self) -> int:
        return sum(int(np.count_nonzero(mask)) for mask in self.kept)


def complete_in(table: Table, columns: Sequence[Column]) -> KeptRows:
    gappy = [column for column in columns if column.missing or column.bad]
    positions = [column.index for column in gappy]
    kept = list(table.map(lambda block: np.asarray(np.isfinite(block.values[positions]).all(axis=0))))
    return KeptRows(kept, {column.name: column.missing + column.bad for column in gappy}, [])


class Gaps(NamedTuple):
    """Among the rows that have a target: how many they are, and how many of them each column lacks."""

    rows: int
    counts: list[int]


def gaps_beside(table: Table, target: Column | None) -> Gaps:
    if target is None or not target.missing:
        return Gaps(table.rows, [column.missing for column in table.columns])
    by_block = table.map(lambda block: np.isnan(block.values[:, ~np.isnan(block.values[target.index])]).sum(axis=1))
    return Gaps(table.rows - target.missing, sum(by_block, np.zeros(len(table.columns), dtype=int)).tolist())


def keep_rows(
    table: Table, target: Column | None, others: Sequence[Column], gaps: Gaps, allow_loss: bool, other_remedy: str = ""
) -> KeptRows:
    """The rows complete in these columns. Heavy loss is warned of or refused."""
    needed = [*others] if target is None else [*others, target]
    rows = complete_in(table, sorted(needed, key=lambda column: column.index))
    lost = gaps.rows - rows.used
    costliest = sorted((c for c in others if gaps.counts[c.index]), key=lambda column: -gaps.counts[column.index])
    if lost <= WARNING_LOSS * gaps.rows:
        likely = _on_lost_level([column for column in costliest if _has_codes_like_na(column)])
        return rows._replace(notes=[warning("lost_level", likely.strip())] if likely else [])
    message = (
        f"Missing values cost {lost:,} of {gaps.rows:,} rows ({lost / gaps.rows:.0%}), most in "
        f"{listed([f'{column.name} ({gaps.counts[column.index]:,})' for column in costliest], 6)}."
        f"{_on_lost_level(costliest)} Leave such columns out with --exclude or a lower --max-missing{other_remedy}"
    )
    if lost == gaps.rows:
        raise DataError(f"{message}. No row is left, so --allow-row-loss cannot help.")
    if lost > REFUSED_LOSS * gaps.rows and not allow_loss:
        raise DataError(f"{message}. To accept the loss, pass --allow-row-loss.")
    return rows._replace(notes=[warning("row_loss", f"{message}. A loss of over half needs --allow-row-loss.")])


def _has_codes_like_na(column: Column) -> bool:
    """As where NA is North America, beside EU and APAC."""
    return "NA" in column.marks and all(1 < len(label) <= 5 and label.isupper() for label in column.labels)


def _on_lost_level(columns: Sequence[Column]) -> str:
    for column in columns:
        if column.is_text and (marks := [mark for mark in column.marks if not mark.startswith("#")]):
            return f" If {marks[0]} is a level of {column.name}, pass --not-missing {shlex.quote(marks[0])}."
    return ""


def first_rows(table: Table, kept: list[Mask]) -> Floats:
    """The first kept rows, columns by rows: enough to find a centre and a spread."""
    parts, wanted = [], 255
    for block, mask in zip(table.blocks(), kept, strict=True):
        parts.append(block.values.take(np.flatnonzero(mask)[:wanted], axis=1))
        if not (wanted := wanted - parts[-1].shape[1]):
            break
    values = np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]
    values[~np.isfinite(values)] = 0
    return values


def is_constant(table: Table, column: Column, rows: KeptRows) -> bool:
    """Whether the kept rows have one value; missing, if it is kept as a level, counts as one."""
    has_spellings = len(set(column.labels)) < len(column.labels)  # of one level, each with a code of its own
    if not rows.missing and not column.missing and not has_spellings:
        return column.low == column.high
    values = table.values(column, rows.kept)
    if has_spellings:
        values = np.append(np.unique(column.labels, return_inverse=True)[1], np.nan)[as_indices(values)]
    return bool(values.min() == values.max() or np.isnan(values).all())


def varying(table: Table, columns: list[Column], rows: KeptRows) -> tuple[list[Column], list[Ignored]]:
    """Split off the columns that vary only in rows that were dropped."""
    constant = {column.index for column in columns if is_constant(table, column, rows)}
    ignored: list[Ignored] = [
        {"column": c.name, "reason": "constant in the rows used"} for c in columns if c.index in constant
    ]
    return [column for column in columns if column.index not in constant], ignored


def data_summary(table: Table, rows: KeptRows, ignored: list[Ignored]) -> DataSummary:
    return {
        "file": table.short_name,
        "sha256": table.sha256,
        "reading": table.reading,
        "rows_read": table.rows + sum(cost["rows"] for cost in table.filtered),
        "rows_used": rows.used,
        "rows_dropped": table.rows - rows.used,
        "missing": rows.missing,
        "ignored": ignored,
        "filtered": table.filtered,
    }
