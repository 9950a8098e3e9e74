"""Putting a column's dates in order."""

import re
from collections.abc import Sequence

import numpy as np

from stepsel.arrays import Ints
from stepsel.borrowing import ONE_AT_A_TIME, ignoring_warnings
from stepsel.errors import DataError
from stepsel.io.table import Column

_YEAR_FIRST = re.compile(r"\d{4}(?:[-/. ]? ?[QWM]?\d\d?){0,2}(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?Z?)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](?:\d\d|\d{4})\b.*")
_QUARTER_FIRST = re.compile(r"(Q[1-4])[- ](\d{4})")


def order_in_time(labels: Sequence[str], column: Column, flag: str) -> Ints:
    """A number for each label, which rises with the time that it names, or else with its declared place."""
    texts = [_QUARTER_FIRST.sub(r"\2 \1", label) for label in labels]
    if all(map(_YEAR_FIRST.fullmatch, texts)):
        parts = ([float(number) for number in re.findall(r"(?<=:)\d\d\.\d+|\d+", text)] for text in texts)
        keys = [(*each, *[0.0] * (6 - len(each))) for each in parts]  # so that 06:00 is 06:00:00
        place = {key: i for i, key in enumerate(sorted(set(keys)))}
        return np.array([place[key] for key in keys])
    starts = [found for text in texts if (found := _YEAR_LAST.fullmatch(text))]
    possible = [is_day_first for is_day_first in (False, True) if all(int(s[1 + is_day_first]) <= 12 for s in starts)]
    orders = [_parsed(texts, is_day_first) for is_day_first in (possible if starts else [False])]
    if orders and all(order is not None for order in orders):
        if not np.array_equal(orders[0], orders[-1]):  # type: ignore[arg-type]
            raise DataError(
                f"{flag}: in {column.name}, {starts[0][0]!r} could have the day or the month first, and the order "
                "depends on which. Write the dates as 2024-01-31."
            )
        assert orders[0] is not None
        return orders[0]
    if set(labels) <= set(column.declared.order):
        return np.array([list(column.declared.order).index(label) for label in labels])
    raise DataError(
        f"{flag}: {column.name} holds text such as {labels[0]!r}. Give numbers, or dates such as 2024-01-31."
    )


def _parsed(texts: Sequence[str], is_day_first: bool) -> Ints | None:
    import pandas as pd

    if not all(any(map(str.isdigit, text)) for text in texts):
        return None
    with ONE_AT_A_TIME, ignoring_warnings(module="pandas|stepsel|dateutil"):
        cells = pd.Series(texts)
        is_iso = cells.str.match(r"\d{4}")  # with dayfirst, pandas would take 2020-03-10 for October
        moments = pd.concat(
            pd.to_datetime(cells[own], errors="coerce", format="mixed", dayfirst=dayfirst, utc=True)
            for own, dayfirst in ((is_iso, False), (~is_iso, is_day_first))
        ).sort_index()
    return None if moments.isna().any() else moments.rank(method="dense").to_numpy().astype(np.intp)
