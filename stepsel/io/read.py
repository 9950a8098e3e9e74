"""The one way in: any input to a typed table."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from stepsel.errors import DataError, UsageError
from stepsel.io.blocks import Source, column_names
from stepsel.io.files import open_file
from stepsel.io.filters import left_out, parse_condition
from stepsel.io.finishing import finished
from stepsel.io.formats import kind_by_extension
from stepsel.io.hints import ColumnHints
from stepsel.io.kinds import KnownKinds, typed_scan
from stepsel.io.missing import MissingMarks
from stepsel.io.names import NameIndex
from stepsel.io.parts.joining import open_parts
from stepsel.io.parts.listing import is_several
from stepsel.io.scanning import scan_source
from stepsel.io.table import Table
from stepsel.io.text.delimited import open_delimited
from stepsel.options.reading import ReadOptions, RowOptions

_FORMATS_OF_OPTION = {
    "sep": ("text",),
    "encoding": ("text", "sas", "spss", "stata"),
    "skip_rows": ("text", "xlsx"),
    "no_header": ("text", "xlsx"),
    "sheet": ("xlsx", "sas"),
}


@contextmanager
def open_source(data: Any, options: ReadOptions, hints: ColumnHints, is_part: bool = False) -> Iterator[Source]:
    """`data` is the path of a file or folder, a pattern, "-" for standard input, or a data frame."""
    if isinstance(data, str | os.PathLike) and is_several(os.fsdecode(data)):
        yield open_parts(
            os.fsdecode(data),
            lambda path, mark: open_source(path, options.changed(decimal=mark or options.decimal), hints, True),
        )
        return
    with ExitStack() as resources:
        if not isinstance(data, str | os.PathLike):
            _refuse_unsuited_options("frame", options, hints)
            yield _from_memory(data, options.decimal or ".")
            return
        file = open_file(os.fsdecode(data), resources)
        is_from_hive = is_part and not file.suffix and file.start().startswith(b"PAR1")  # which gives no extension
        kind = "parquet" if is_from_hive else kind_by_extension(file.name, file.suffix)
        _refuse_unsuited_options(kind, options, hints)
        # Each of the other readers is imported only if it is needed, and brings a large library.
        if kind == "text":
            yield open_delimited(file, options, hints)
        elif kind == "xlsx":
            from stepsel.io.typed import workbook

            yield workbook.from_file(file, options, hints, resources)
        elif kind == "stata":
            from stepsel.io.typed import stata

            yield stata.from_file(file, options)
        elif kind in ("sas", "spss"):
            from stepsel.io.typed import readstat

            yield readstat.from_file(file, kind, options, resources)
        else:
            from stepsel.io.typed import arrow

            yield arrow.from_file(file, kind, options.decimal or ".")


def _refuse_unsuited_options(kind: str, options: ReadOptions, hints: ColumnHints) -> None:
    for key, kinds in _FORMATS_OF_OPTION.items():
        if kind not in kinds and getattr(options, key) != options.declared[key].default and not hints.shares_options:
            raise UsageError(f"{options.flag(key)} has no effect on {kind} input.")


def _from_memory(data: Any, decimal: str) -> Source:
    if is_pandas_frame(data):
        from stepsel.io.typed.frames import from_frame

        return from_frame(data, decimal)
    from stepsel.io.typed.arrow import from_arrow_table

    return from_arrow_table(as_arrow_table(data), decimal)


def is_pandas_frame(data: Any) -> bool:
    return any(kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas") for kind in type(data).__mro__)


def as_arrow_table(data: Any) -> Any:
    import pyarrow as pa

    wanted = "The data must be a path, a pandas DataFrame, or a frame with the Arrow interface"
    if not hasattr(data, "__arrow_c_stream__") and not hasattr(data, "__arrow_c_array__"):
        raise UsageError(f"{wanted}, not {type(data).__name__}.")
    try:
        return pa.table(data)
    except pa.ArrowException as error:
        raise UsageError(f"{wanted}. This {type(data).__name__} gives no table: {error}") from error


def read_table(source: Source, options: ReadOptions, hints: ColumnHints, rows: RowOptions | None = None) -> Table:
    """The rows of data, without any rows of totals, nor those that are filtered out."""
    conditions = [parse_condition(text, NameIndex(column_names(source))) for text in rows.where] if rows else []
    missing, verbatim = _missing_marks(source, options), _verbatim(source, hints)
    if rows and rows.drop_lines and source.parts:
        raise UsageError("--drop-lines cannot tell the lines of several files apart. Use --where.")
    found = typed_scan(source, missing, known := _known_kinds(source, hints))
    if not found.scan.table.rows:
        raise DataError(f"{source.name} has a header but no rows.")
    totals, scan = found.totals(), found.scan
    del found
    if totals:
        kinds = scan.kinds
        del scan
        scan = scan_source(source, kinds, missing, totals).scan
    if rows and (conditions or rows.drop_lines):  # read again, so that what is left out has no say in anything
        lines, costs = left_out(scan.table, rows, conditions)
        del scan
        scan = typed_scan(source, missing, known, np.union1d(lines, np.array(totals, dtype=np.int64))).scan
        scan.table.filtered = costs
    scan.summaries(ignoring=verbatim | _indices_of(source, hints.text)).refuse_stray_totals()
    return finished(scan, source, missing, verbatim, _indices_of(source, hints.text), totals)


def read_every_row(source: Source, options: ReadOptions, hints: ColumnHints) -> tuple[Table, list[int]]:
    """All the rows, even if there are none; and the lines of those that are labelled as totals, and are."""
    missing = _missing_marks(source, options)
    found = typed_scan(source, missing, _known_kinds(source, hints))
    totals = found.labelled_totals()
    return finished(found.scan, source, missing, _verbatim(source, hints), _indices_of(source, hints.text), []), totals


def _missing_marks(source: Source, options: ReadOptions) -> MissingMarks:
    for key in ("na_values", "not_missing"):
        for marks in getattr(options, key):
            if source.decimal == "," and re.fullmatch(r"\s*-?[0-9]+,[0-9]+\s*", marks):
                raise UsageError(
                    f"{options.flag(key)} {marks} could be one number or two. Write one number with a point, or repeat "
                    f"the option for two. {source.name} has decimal commas."
                )
    return MissingMarks.of(options)


def _indices_of(source: Source, names: Sequence[str]) -> set[int]:
    if not names:
        return set()
    index = NameIndex(column_names(source))
    return {j for name in index.split(names) if (j := index.find(name)) is not None}


def _verbatim(source: Source, hints: ColumnHints) -> set[int]:
    declared = {j for j, each in source.declared.items() if each.kind == "categorical"}
    return (_indices_of(source, hints.verbatim) | declared) - _indices_of(source, hints.numbers)


def _known_kinds(source: Source, hints: ColumnHints) -> KnownKinds:
    numbers, amounts = _indices_of(source, hints.numbers), _indices_of(source, hints.amounts)
    dates = {j for j, each in source.declared.items() if each.kind == "date"}
    text = (_verbatim(source, hints) | _indices_of(source, hints.text) | dates) - numbers
    return KnownKinds(text, numbers, amounts, _indices_of(source, hints.identifiers))
