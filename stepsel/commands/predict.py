"""predict: new rows with a saved model's predictions beside them, as CSV or as a data frame."""

import csv
import io
import math
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from stepsel import progress
from stepsel.borrowing import LONG_CSV_FIELDS, ONE_AT_A_TIME
from stepsel.commands.saved import SavedModel
from stepsel.design.reading import hints_for_coding, notes_on_new_rows
from stepsel.io.blocks import Coded, RawBlock, Source
from stepsel.io.cells import numeral, spreadsheet_safe, tidy
from stepsel.io.positions import PART_SPAN
from stepsel.io.read import as_arrow_table, is_pandas_frame, open_source, read_every_row
from stepsel.io.table import Table
from stepsel.models.predictions import Predictions
from stepsel.options.commands import PredictOptions

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def _opened(saved: SavedModel, data: Any, options: PredictOptions) -> Iterator[tuple[Source, Table, Predictions]]:
    """The whole input is read and checked before anything is scored, so an error never follows half an output."""
    reading, hints = saved.reading(options), hints_for_coding(saved.predictor.coding, saved.decimal, saved.options)
    with open_source(data, reading, hints) as source:
        table, totals = read_every_row(source, reading, hints)
        predictions = Predictions.of(saved.predictor, table, totals, options.interval, options.confidence)
        for item in notes_on_new_rows(saved.predictor.coding, table):
            progress.announce(item["message"])
        if saved.predictor.smearing is not None:
            progress.announce("The target was transformed, so prediction is a median. Add up mean_prediction instead.")
        yield source, table, predictions


def as_csv(saved: SavedModel, data: Any, options: PredictOptions) -> Generator[bytes, None, None]:
    """UTF-8 CSV, a block at a time: the input's cells as they were written, then the predictions."""
    with _opened(saved, data, options) as (source, table, predictions):
        yield _csv([map(spreadsheet_safe, [*source.header, *predictions.column_names(source.header)])]).encode()
        is_written = source.reading["format"] in ("text", "xlsx")
        respelt = [column.index for column in table.columns if source.decimal == "," and not column.is_text]
        as_text = {column.index for column in table.columns if column.is_text or not is_written}

        def of_file(own: Source, first_block: int) -> Iterator[bytes]:
            for index, block in enumerate(_filled_blocks(own, as_text), first_block):
                predicted = predictions.of_block(table.block(index))
                numbers = (
                    ["" if value != value else repr(value) for value in row] for row in predicted.values.tolist()
                )
                quoted = {reason: _csv([[reason]]).rstrip("\n") if reason else "" for reason in set(predicted.reasons)}
                fields = zip(_echo(block, respelt), *numbers, map(quoted.__getitem__, predicted.reasons), strict=True)
                yield ("\n".join(map(",".join, fields)) + "\n").encode(errors="replace")

        def of_part(item: tuple[int, int]) -> Iterator[bytes]:
            with parts[item[1]]() as own:
                yield from of_file(own, item[0])

        parts = source.parts
        numbers, firsts = np.unique([lines[0] // PART_SPAN for lines in table.lines], return_index=True)
        yield from (
            table.store.stream(of_part, list(zip(firsts.tolist(), numbers.tolist(), strict=True)))
            if parts
            else of_file(source, 0)
        )


def _filled_blocks(source: Source, text: set[int]) -> Iterator[RawBlock]:
    return (block for block in source.blocks(text) if len(block.lines))


def _echo(block: RawBlock, respelt: list[int]) -> list[str]:
    """Each row as comma-separated text. Lines that are already so, and safe in a spreadsheet, pass untouched."""
    coded = [column for column in block.columns if isinstance(column, Coded)]
    rows: Iterable[Any]
    if block.written is None:
        rows = zip(*([column.labels[code] for code in column.codes.tolist()] for column in coded), strict=True)
    else:
        text, (_, separator, order, added) = block.written.data.decode(), block.written
        lines = text.split("\n")[:-1]
        is_safe = all(spreadsheet_safe(label) is label for column in coded for label in column.labels)
        if is_safe and separator == "," and not respelt and order is None and len(lines) == len(block.lines):
            return lines
        with LONG_CSV_FIELDS:
            rows = list(csv.reader(io.StringIO(text), delimiter=separator))
        rows = rows if order is None else ([*(row[j] for j in order), *added] for row in rows)
    echoed = []
    for row in rows:
        cells = [spreadsheet_safe(cell) for cell in row]
        for j in respelt:  # the output has decimal points throughout
            if (found := numeral(tidy(cells[j]))) and not math.isnan(found.comma) and found.comma != found.point:
                cells[j] = f"{found.comma:.15g}"
        echoed.append(_csv([cells])[:-1])
    return echoed


def _csv(rows: Iterable[Iterable[str]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()


def as_frame(saved: SavedModel, data: Any, options: PredictOptions) -> "pd.DataFrame":
    import pandas as pd

    is_path = isinstance(data, str | os.PathLike)
    if not is_path and not is_pandas_frame(data):
        data = as_arrow_table(data)  # which may be a stream, to be read only once
    with _opened(saved, data, options) as (source, table, predictions):
        with ONE_AT_A_TIME:
            frame = (
                _input_frame(source, table) if is_path else data.copy() if is_pandas_frame(data) else _from_arrow(data)
            )
        names, parts = predictions.column_names(source.header), list(table.map(predictions.of_block))
    values = np.hstack([np.zeros((len(names) - 1, 0)), *(part.values for part in parts)])
    reasons = [reason or None for part in parts for reason in part.reasons]
    with ONE_AT_A_TIME:
        columns: list[Any] = [*values, pd.array(reasons, dtype=pd.StringDtype())]
        return frame.assign(**dict(zip(names, columns, strict=True)))


def _from_arrow(table: Any) -> "pd.DataFrame":
    """Arrow before version 23 cannot hand pandas the unsigned codes that polars gives its categories."""
    import pyarrow as pa

    for j, field in enumerate(table.schema):
        if pa.types.is_dictionary(kind := field.type) and pa.types.is_unsigned_integer(kind.index_type):
            signed = pa.dictionary(pa.int64(), kind.value_type, kind.ordered)
            table = table.set_column(j, field.name, table.column(j).cast(signed))
    frame: pd.DataFrame = table.to_pandas()
    return frame


def _input_frame(source: Source, table: Table) -> "pd.DataFrame":
    import pandas as pd

    as_text = {column.index for column in table.columns if column.is_text or column.declared.kind == "nested"}
    blocks, columns = list(_filled_blocks(source, as_text)), {}
    for column in table.columns:
        if column.index in as_text or not table.rows:
            coded = [raw for block in blocks if isinstance(raw := block.columns[column.index], Coded)]
            columns[column.name] = pd.Series([raw.labels[code] or None for raw in coded for code in raw.codes.tolist()])
        else:
            columns[column.name] = pd.Series(table.values(column)).replace(np.inf, np.nan)
    return pd.DataFrame(columns, index=range(sum(len(block.lines) for block in blocks)))
