"""A pandas data frame as a source of blocks."""

from collections.abc import Iterator, Set
from typing import Any

import numpy as np
import pandas as pd

from stepsel.arrays import Floats, Ints
from stepsel.borrowing import ONE_AT_A_TIME
from stepsel.io.blocks import Coded, Declared, RawBlock, Source
from stepsel.io.cells import tidy
from stepsel.io.typed.memory import in_memory, rows_in_block


def from_frame(frame: pd.DataFrame, decimal: str) -> Source:
    with ONE_AT_A_TIME:
        types = list(frame.dtypes)
    declared = {j: _declared(frame.iloc[:, j]) for j, dtype in enumerate(types) if dtype.kind not in "fiub"}
    if durations := [j for j, each in declared.items() if each.kind == "duration"]:
        frame = frame.copy(deep=False)
        for j in durations:
            frame.isetitem(j, frame.iloc[:, j].dt.total_seconds().to_numpy(np.float64, na_value=np.nan))
            types[j] = np.dtype(np.float64)
    nested = {j for j, each in declared.items() if each.kind == "nested"}

    def blocks(text: Set[int]) -> Iterator[RawBlock]:
        numeric = [j for j, dtype in enumerate(types) if dtype.kind in "fiub" and j not in text]
        unread = nested - text
        coded = {j: _coded(frame.iloc[:, j], j in nested) for j in set(range(len(types))).difference(numeric, unread)}
        step = rows_in_block(len(types))
        for rows in (slice(start, start + step) for start in range(0, len(frame), step)):
            numbers = frame.iloc[rows].take(numeric, axis=1).to_numpy(dtype=np.float64, na_value=np.nan)
            columns: dict[int, Floats | Coded] = dict(zip(numeric, numbers.T, strict=True))
            columns |= {j: _used(column.codes[rows], column.labels) for j, column in coded.items()}
            columns |= {j: np.zeros(len(numbers)) for j in unread}
            yield RawBlock(np.arange(len(numbers)) + rows.start + 1, [columns[j] for j in sorted(columns)])

    likely_text = {j for j, dtype in enumerate(types) if dtype.kind not in "fiu"} - nested
    return in_memory([tidy(str(label)) for label in frame.columns], decimal, blocks, likely_text, declared)


def _declared(series: "pd.Series[Any]") -> Declared:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return Declared("categorical", [tidy(str(level)) for level in series.dtype.categories])
    if series.dtype.kind in "mM" or isinstance(series.dtype, pd.PeriodDtype):
        return Declared("duration" if series.dtype.kind == "m" else "date")
    first = series.iloc[int(series.notna().to_numpy().argmax())] if len(series) else None
    return Declared("nested" if isinstance(first, list | tuple | dict | set | np.ndarray) else "")


def _used(codes: Ints, labels: list[str]) -> Coded:
    """Without the labels of other blocks, which for a column of identifiers would be nearly all."""
    present, codes = np.unique(codes, return_inverse=True)
    return Coded(codes, [labels[code] for code in present.tolist()])


def _coded(series: "pd.Series[Any]", is_nested: bool) -> Coded:
    try:
        codes, labels = pd.factorize(series.map(str, na_action="ignore") if is_nested else series)
    except TypeError:  # a list among other cells
        return _coded(series, is_nested=True)
    return Coded(np.where(codes < 0, len(labels), codes), [*map(str, labels), ""])
