"""The one way in: any input to a typed table."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from stepsel.data.blocks import Source, column_names
from stepsel.data.cells import MissingMarks, numeral
from stepsel.data.coding import Coding
from stepsel.data.delimited import Delimited
from stepsel.data.files import File
from stepsel.data.names import NameIndex, TermNames
from stepsel.data.scan import Scan
from stepsel.data.table import Column, Table
from stepsel.errors import DataError, UsageError
from stepsel.phrases import listed
from stepsel.records import note
from stepsel.settings import Settings, flag

FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "sas"),
    **dict.fromkeys((".sav", ".zsav"), "spss"),
    ".dta": "stata",
}
_FORMATS_OF_OPTION = {
    "sep": ("text",),
    "encoding": ("text", "sas"),
    "skip_rows": ("text", "xlsx"),
    "no_header": ("text", "xlsx"),
    "sheet": ("xlsx",),
}


@contextmanager
def open_source(data: Any, settings: Settings) -> Iterator[Source]:
    """`data` is a path, "-" for standard input, or a data frame."""
    with ExitStack() as resources:
        source = _source(data, settings, resources)
        repeated = [name for name, count in Counter(source.header).items() if name and count > 1]
        if repeated:
            positions = [str(j + 1) for j, name in enumerate(source.header) if name == repeated[0]]
            line = source.reading.get("header_line")
            raise DataError(
                f"{source.name}{f', {source.unit} {line}' if line else ''}: the header repeats {repeated[0]!r} "
                f"(columns {' and '.join(positions[:2])}). Rename one, or use --skip-rows if this is not the header."
            )
        yield source


def _source(data: Any, settings: Settings, resources: ExitStack) -> Source:
    file = File(os.fsdecode(data), resources) if isinstance(data, str | os.PathLike) else None
    kind = "frame" if file is None else FORMATS.get(file.suffix, "text")
    if file is not None and file.suffix in (".xls", ".ods", ".numbers"):
        raise DataError(f"stepsel does not read {file.suffix} files. Save {file.name} as .xlsx or CSV.")
    if settings.validate is None:  # with two inputs, an option may be meant for the other
        for key, kinds in _FORMATS_OF_OPTION.items():
            if kind not in kinds and getattr(settings, key) != getattr(Settings, key):
                raise UsageError(f"{flag(key)} has no effect on {kind} input.")
    if file is not None and kind == "text":
        return Delimited(file, settings)
    import pandas as pd

    from stepsel.data import frames

    if file is not None:
        return frames.from_file(file, kind, settings, resources)
    if not isinstance(data, pd.DataFrame):
        raise UsageError(f"The data must be a path or a pandas DataFrame, not {type(data).__name__}.")
    return frames.from_frame(data, settings)


def read_table(data: Any, settings: Settings) -> Table:
    with open_source(data, settings) as source:
        _refuse_unknown_names(source, settings)
        return scan_table(source, settings, settings.categorical)


def _refuse_unknown_names(source: Source, settings: Settings) -> None:
    """A misspelling should not have to wait for a large file to be read."""
    names = TermNames(column_names(source), range(len(source.header)))
    for key in ("target", "weights"):
        if (name := getattr(settings, key)) is not None:
            names.get(name, flag(key))
    for key in ("predictors", "exclude", "include", "start", "categorical", "log", "squares_of", "interactions_of"):
        names.terms(getattr(settings, key), flag(key))


def scan_table(source: Source, settings: Settings, text: Sequence[str], numeric: Sequence[str] = ()) -> Table:
    """Type every column. The first rows give a guess; where the whole file proves it wrong, it is read again."""
    names = NameIndex(column_names(source))
    numbers = {j for name in numeric if (j := names.find(name)) is not None}
    declared = {j for name in names.split(text) if (j := names.find(name)) is not None} | source.declared_text
    declared -= numbers
    missing = MissingMarks(settings.na_values)
    for marks in settings.na_values or ():
        if source.decimal == "," and re.fullmatch(r"\s*-?[0-9]+,[0-9]+\s*", marks):
            raise UsageError(
                f"--na-values {marks} could be one number or two, as {source.name} has decimal commas. Write one "
                "number with a point, or repeat the option for two."
            )

    as_text = (source.likely_text | declared) - numbers
    scan = Scan(source, as_text, missing)
    wordy = {j for j, words in enumerate(scan.words) if 2 * words > scan.table.rows - scan.columns[j].missing} - numbers
    if wordy:
        as_text |= wordy
        del scan  # before the next one takes as much memory
        scan = Scan(source, as_text, missing)
    if misread := {j for j in as_text - declared if _holds_numbers(scan.columns[j])}:
        as_text -= misread
        del scan
        scan = Scan(source, as_text, missing)
    if not scan.table.rows and settings.command != "predict":
        raise DataError(f"{source.name} has a header but no rows.")

    if settings.command == "predict":  # an average may well be a case to predict
        scan.table.summary_lines = scan.summaries().labelled_totals() if scan.table.rows else []
    else:
        if totals := scan.summaries().lines():
            del scan
            scan = Scan(source, as_text, missing, totals)
            where = f"{source.unit}{'s' * (len(totals) > 1)} {listed(list(map(str, totals)))}"
            scan.table.notes.append(
                note("totals_row", f"Left out as totals of the other rows, or notes below them: {where}.")
            )
        scan.summaries(ignoring=declared).refuse_stray_totals()
    table = scan.table
    for j in declared:
        table.columns[j].is_declared = True
    table.sha256 = source.digest()
    return table


def _holds_numbers(column: Column) -> bool:
    """Numbers are half of the cells, or most of the many distinct values: the text is stray, not a set of levels."""
    counts = [count for label, count in zip(column.labels, column.counts, strict=True) if numeral(label)]
    if column.overflows:
        return 2 * len(counts) > len(column.labels)
    return bool(counts) and (2 * sum(counts) >= sum(column.counts) or 2 * len(counts) > max(len(column.labels), 8))


def for_model(settings: Settings, coding: Coding, decimal: str | None) -> Settings:
    """How to read new rows: only the model's columns matter, and the decimal mark may well be that of the old rows."""
    needed = (*(variable.column for variable in coding.variables), *filter(None, [coding.weights]))
    return replace(settings, target=coding.target.column, predictors=needed, exclude=(), earlier_decimal=decimal)


def scan_for_model(source: Source, settings: Settings, coding: Coding) -> Table:
    """Read new rows with each column of the kind that it had when the model was fitted."""
    text = [variable.column for variable in coding.variables if variable.levels is not None]
    numeric = [variable.column for variable in (*coding.variables, coding.target) if variable.levels is None]
    return scan_table(source, settings, [*settings.categorical, *text], [*numeric, *filter(None, [coding.weights])])


def read_for_model(data: Any, settings: Settings, coding: Coding, decimal: str | None) -> Table:
    with open_source(data, for_model(settings, coding, decimal)) as source:
        return scan_for_model(source, settings, coding)
