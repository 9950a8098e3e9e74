"""Fixing the rows once, and accounting for those that go."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.data.candidates import counts_missing_as_level
from stepsel.data.table import Column, Table
from stepsel.errors import DataError
from stepsel.phrases import listed
from stepsel.records import Data, Ignored, Note, note
from stepsel.settings import Settings

WARNING_LOSS, REFUSED_LOSS = 0.1, 0.5


class Rows(NamedTuple):
    kept: list[Mask]  # a mask for each block
    missing: dict[str, int]
    notes: list[Note]

    @property
    def used(self) -> int:
        return sum(int(np.count_nonzero(mask)) for mask in self.kept)


def complete_in(table: Table, columns: Sequence[Column]) -> Rows:
    gappy = [column for column in columns if column.missing or column.bad]
    positions = [column.index for column in gappy]
    kept = [np.asarray(np.isfinite(block.values[positions]).all(axis=0)) for block in table.blocks()]
    return Rows(kept, {column.name: column.missing + column.bad for column in gappy}, [])


def keep_rows(table: Table, target: Column | None, others: Sequence[Column], settings: Settings) -> Rows:
    """The rows complete in these columns. Heavy loss is warned of or refused."""
    costly = [column for column in others if not counts_missing_as_level(column, settings)]
    rows = complete_in(table, sorted([*costly, *filter(None, [target])], key=lambda column: column.index))
    possible = table.rows - (target.missing if target else 0)
    lost = possible - rows.used
    if lost <= WARNING_LOSS * possible:
        return rows
    costliest = sorted((column for column in costly if column.missing), key=lambda column: -column.missing)
    as_level = ", or keep categorical ones with --missing-as-level"
    as_level *= settings.command != "corr" and not settings.missing_as_level
    message = (
        f"Missing values cost {lost:,} of {possible:,} rows ({lost / possible:.0%}), most in "
        f"{listed([f'{column.name} ({column.missing:,})' for column in costliest], 6)}. Leave such columns out with "
        f"--exclude or a lower --max-missing{as_level}"
    )
    if lost == possible:
        raise DataError(f"{message}. No row is left, so --allow-row-loss cannot help.")
    if lost > REFUSED_LOSS * possible and not settings.allow_row_loss:
        raise DataError(f"{message}. To accept the loss, pass --allow-row-loss.")
    return rows._replace(notes=[note("row_loss", f"{message}. A loss of over half needs --allow-row-loss.")])


def first_rows(table: Table, kept: list[Mask]) -> Floats:
    """The first kept rows, columns by rows: enough to find a centre and a spread."""
    parts, wanted = [], 255
    for block, mask in zip(table.blocks(), kept, strict=True):
        parts.append(block.values[:, np.flatnonzero(mask)[:wanted]])
        if not (wanted := wanted - parts[-1].shape[1]):
            break
    return np.nan_to_num(np.concatenate(parts, axis=1), posinf=0.0)


def is_constant(table: Table, column: Column, rows: Rows) -> bool:
    """Whether the kept rows have one value; missing, if it is kept as a level, counts as one."""
    if not rows.missing and not column.missing:
        return column.low == column.high
    values = table.values(column, rows.kept)
    return bool(values.min() == values.max() or np.isnan(values).all())


def drop_constants(table: Table, columns: list[Column], rows: Rows, ignored: list[Ignored]) -> list[Column]:
    """Move to `ignored` the columns that vary only in rows that were dropped."""
    constant = [column for column in columns if is_constant(table, column, rows)]
    ignored.extend({"column": column.name, "reason": "constant in the rows used"} for column in constant)
    return [column for column in columns if column not in constant]


def account(table: Table, rows: Rows, ignored: list[Ignored]) -> Data:
    return {
        "file": os.path.basename(table.name),  # a report is for sharing, and folders can be private
        "sha256": table.sha256,
        "reading": table.reading,
        "rows_read": table.rows,
        "rows_used": rows.used,
        "rows_dropped": table.rows - rows.used,
        "missing": rows.missing,
        "ignored": ignored,
    }
