"""Telling a last row of totals or averages from a row of data."""

import re
from copy import copy

import numpy as np

from stepsel.arrays import Floats
from stepsel.errors import DataError
from stepsel.records import Note, note

_LABEL = (
    r"(grand |overall |column )?(totals?|sum|average|mean)( .*)?|totale?s?|totaal|summe|gesamt\w*|somme|suma|soma|summa"
    r"|razem|итого|всего|합 ?계|총 ?계|총합|계|평균|合計|合计|总计|總計"
)


class Sums:
    """The count, sum and range of each column so far."""

    def __init__(self, width: int) -> None:
        self.count = np.zeros(width, dtype=np.int64)
        self.total = np.zeros(width)
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)

    def plus(self, values: Floats) -> "Sums":
        sums = copy(self)
        with np.errstate(all="ignore"):
            total, count = values.sum(axis=1), np.full(len(values), values.shape[1])
            gaps = np.isnan(total)
            total[gaps], count[gaps] = np.nansum(values[gaps], axis=1), (~np.isnan(values[gaps])).sum(axis=1)
            sums.count, sums.total = self.count + count, self.total + total
        sums.low = np.fmin(self.low, np.fmin.reduce(values, axis=1, initial=np.inf))
        sums.high = np.fmax(self.high, np.fmax.reduce(values, axis=1, initial=-np.inf))
        return sums


def summary_note(place: str, labels: list[str], last: Floats, above: Sums) -> Note | None:
    """A note if the last row sums up the rows above it; None if it is data; an error if it could be either."""
    filled = np.isfinite(last) & (above.count > 1) & np.isfinite(above.total) & (above.high > above.low)
    if not filled.any():
        return None
    last, total, count = last[filled], above.total[filled], above.count[filled]
    low, high = above.low[filled], above.high[filled]
    outside = (last < low) | (last > high)
    label = next((label for label in labels if re.fullmatch(_LABEL, label.rstrip(":."), re.IGNORECASE)), None)
    if label is None:
        exact = np.isclose(last, total, rtol=1e-9, atol=0)
        if len(last) > 1 and count.min() > 4 and exact.all() and outside.any():
            return note("totals_row", f"{place} equals the sums of the columns above it, and was left out.")
        return None

    # A spreadsheet adds the values, but saves them rounded as they are shown.
    slack = 0.01 * (high - low)
    is_sum = np.abs(last - total) <= slack + 1e-3 * np.abs(total)
    is_mean = np.abs(last - total / count) <= slack
    if 2 * np.count_nonzero(is_sum | is_mean) > len(last) or (is_sum & outside).any():
        return note("totals_row", f"{place} is labelled {label!r} and sums up the rows above it, so it was left out.")
    if ((last > 2 * high - low) | (last < 2 * low - high)).any():
        raise DataError(
            f"{place}: the row is labelled {label!r} and lies far outside the data, but does not equal the column "
            "sums. Delete it if it is a total, or give it another label if it is data."
        )
    return None
