"""describe: each column's kind, gaps and distribution."""

from collections.abc import Iterator
from typing import Any

from stepsel.commands.outcome import Outcome
from stepsel.design.candidates import kind_of
from stepsel.design.reading import read_columns
from stepsel.design.request import offered_columns
from stepsel.design.rows import complete_in, data_summary
from stepsel.errors import DataError, UsageError
from stepsel.io.remarks import remarks_on
from stepsel.io.table import Column, Table
from stepsel.options.commands import DescribeOptions
from stepsel.options.design import ColumnOptions
from stepsel.options.reading import ReadOptions, RowOptions
from stepsel.parallel import thread_map
from stepsel.records.data import ColumnSummary
from stepsel.records.notes import Note, warning
from stepsel.records.report import ReportPart
from stepsel.stats.summaries import summarise

_WORTH_THREADS = 10_000  # rows


def run(data: Any, options: DescribeOptions) -> Outcome:
    table = read_columns(data, options.only(ReadOptions), options.only(RowOptions), options.only(ColumnOptions))
    columns = [c for c in offered_columns(table, options)[0] if not table.is_trailing_separator(c)]
    if not columns:
        raise UsageError("--exclude leaves no column to describe.")
    complete = complete_in(table, [c for c in columns if c.heading and kind_of(table, c) != "empty"])
    if options.complete_rows and not complete.used:
        raise DataError(f"{table.name} has no complete row. Drop --complete-rows to see which columns have gaps.")
    rows = complete if options.complete_rows else complete_in(table, [])._replace(missing=complete.missing)
    kept = rows.kept if options.complete_rows else None
    each = thread_map if table.rows > _WORTH_THREADS else map
    summaries = list(each(lambda column: summarise(table, column, kept), columns))
    used = (column for column, summary in zip(columns, summaries, strict=True) if summary["kind"] != "identifier")
    notes = [*table.notes, *remarks_on(used), *_faults(table, columns, summaries)]
    return Outcome(
        data_summary(table, rows, []), [ReportPart({"columns": summaries, "complete_rows": complete.used}, notes)]
    )


def _faults(table: Table, columns: list[Column], summaries: list[ColumnSummary]) -> Iterator[Note]:
    """What a model would refuse."""
    for column, summary in zip(columns, summaries, strict=True):
        if column.fault is not None and summary["kind"] in ("numeric", "categorical"):
            message = f"{table.place(column.fault.line, column)}: {column.fault.problem}"
            is_of_levels = column.is_text and not column.fault.is_of_whole_column
            yield warning("near_levels", message) if is_of_levels else warning("bad_cell", message)
