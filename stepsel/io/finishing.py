"""What is done to a table once all its rows are read: the rules that need whole columns, and the notes."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

from stepsel.io import spellings
from stepsel.io.blocks import Source
from stepsel.io.cells import is_padded
from stepsel.io.missing import MissingMarks
from stepsel.io.missing_codes import missing_codes
from stepsel.io.scan import Scan
from stepsel.io.table import Column, Fault, Table
from stepsel.phrases import listed
from stepsel.records.notes import Note, note


def finished(
    scan: Scan, source: Source, missing: MissingMarks, verbatim: Set[int], text: Set[int], totals: Sequence[int]
) -> Table:
    """`verbatim` and `text` columns are levels, but only in the latter do a word's spellings merge."""
    table = scan.table
    for column in table.columns:
        if column.is_text:
            _finish_levels(table, column, is_verbatim=column.index in verbatim)
            if column.index in verbatim or column.index in text:
                column.declared = column.declared._replace(kind="categorical")
        else:
            _remark_on_numbers(column, has_unit=column.index in scan.kinds.measures)
    for column, fault in missing_codes(table, source.declared, missing.real_numbers):
        column.blame(fault)
    _blame_repeated_headings(table)
    table.notes += [*source.notes, *_on_lines_left_out(scan, totals)]
    table.sha256 = table.sha256 or source.digest()
    return table


def _finish_levels(table: Table, column: Column, is_verbatim: bool) -> None:
    labels = column.labels
    if (truths := spellings.as_truth_values(labels)) is not None:
        column.labels = truths
    elif column.overflows or column.declared.kind == "date":
        return
    elif is_padded(labels):
        column.is_padded = True
        column.remarks += [] if is_verbatim else [("zeros", "")]
    elif not is_verbatim:
        if column.index == 0:
            _blame_commented_rows(table, column)
        for code, usual in list(spellings.variants(labels, column.counts)):
            if not spellings.is_doubtful(labels[code], labels[usual]):
                column.remarks.append(("spelling", f"{labels[code]!r} as {labels[usual]!r}"))
                labels[code] = labels[usual]
            elif column.fault is None:
                column.blame(
                    Fault(table.first_line(column, code), spellings.doubt(labels[code], labels[usual], column.name))
                )


def _blame_commented_rows(table: Table, column: Column) -> None:
    levels = set(column.labels)
    for code, label in enumerate(column.labels):
        if label.startswith("#") and label[1:] in levels:
            problem = (
                f"is this row, which starts with {label!r}, a comment? If so, put a space after the #; if it is data, "
                f"pass --categorical {shlex.quote(column.name)}."
            )
            column.blame(Fault(table.first_line(column, code), problem))


def _remark_on_numbers(column: Column, has_unit: bool) -> None:
    if has_unit and column.unit:
        column.remarks.append(("unit", column.unit))
    if column.marks:
        column.remarks.append(("marks", " ".join(column.marks)))
    if column.declared.kind in ("labelled numbers", "duration"):
        column.remarks.append((column.declared.kind, ""))


def _blame_repeated_headings(table: Table) -> None:
    by_heading: dict[str, list[Column]] = defaultdict(list)
    repeated = {column.heading for column in table.columns if column.name != column.heading}
    for column in (column for column in table.columns if column.heading in repeated):
        by_heading[column.heading].append(column)
    for heading, columns in by_heading.items():
        if heading and len(columns) > 1:
            problem = (
                f"the header repeats {heading!r} (columns {listed([str(column.index + 1) for column in columns], 4)}). "
                f"Rename all but one or, if none is needed, pass --exclude {shlex.quote(heading)}."
            )
            for column in columns:
                column.blame(Fault(table.reading.get("header_line") or 0, problem, is_of_whole_column=True))


def _on_lines_left_out(scan: Scan, totals: Sequence[int]) -> Iterator[Note]:
    where = scan.table.positions.listed
    if scan.comments:
        yield note("comments", f"Left out as comments: {where(scan.comments)}.")
    if totals:
        yield note("totals_row", f"Left out as totals of the other rows, or notes below them: {where(totals)}.")
    if scan.footnotes:
        yield note("footnotes", f"Left out as notes below the data: {where(scan.footnotes)}.")
