"""Telling rows of totals or averages from rows of data."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import reduce

import numpy as np

from stepsel.arrays import Floats
from stepsel.errors import DataError
from stepsel.io.blocks import Block
from stepsel.io.table import Table

_TOTAL = re.compile(
    r"(.* )?(sub-?)?totals?( .*)?|sum|totale?s?|totaal|summe|gesamt\w*|somme|suma|soma|summa|razem|итого|всего"
    r"|합 ?계|총 ?계|소 ?계|총합|계|合計|合计|总计|總計",
    re.IGNORECASE,
)
_OTHER = re.compile(
    r"(overall )?(average|avg|mean)|평균|median|min(imum)?|max(imum)?|count|n"
    r"|sd|st(an)?d(ard)?\.? ?(dev(iation)?)?|stdev",
    re.IGNORECASE,
)
_MARKS = ":.*†¹²³ "
_FAR = 0.5  # of a column's range, beyond either end


def is_summary_label(label: str) -> bool:
    return _says_total(label) or _OTHER.fullmatch(label.rstrip(_MARKS)) is not None


def _says_total(label: str) -> bool:
    return _TOTAL.fullmatch(label.rstrip(_MARKS)) is not None


class Sums:
    """The count, sum and range of each column so far."""

    def __init__(self, width: int) -> None:
        self.count = np.zeros(width, dtype=np.int64)
        self.total = np.zeros(width)
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)

    def add(self, values: Floats) -> None:
        with np.errstate(all="ignore"):
            total, count = values.sum(axis=1), np.full(len(values), values.shape[1])
            gaps = np.isnan(total)
            total[gaps], count[gaps] = np.nansum(values[gaps], axis=1), (~np.isnan(values[gaps])).sum(axis=1)
            self.count += count
            self.total += total
        self.low = np.fmin(self.low, np.fmin.reduce(values, axis=1, initial=np.inf))
        self.high = np.fmax(self.high, np.fmax.reduce(values, axis=1, initial=-np.inf))

    def merge(self, other: "Sums") -> "Sums":
        with np.errstate(all="ignore"):
            self.count, self.total = self.count + other.count, self.total + other.total
        self.low, self.high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return self


class Summaries:
    """`labels` has, by line, the cells that read like Total or Average; `sums` is over every row."""

    def __init__(self, table: Table, labels: Mapping[int, str], sums: Sums) -> None:
        self._table, self._labels, self._sums = table, labels, sums
        self._numeric = [column.index for column in table.columns if not column.is_text]

    def lines(self) -> list[int]:
        """The rows at the foot, or the top one, that sum up the others; with any footnotes below them."""
        times = Counter(self._labels.values())
        lone = {line for line, label in self._labels.items() if times[label] == 1}  # Average may be an ordinary level
        foot, last = self._foot(lone)
        first = int(self._table.lines[0][0])
        labelled = [line for line in (first, *foot) if line in lone]
        rest = self._sums.total[self._numeric] - sum(np.nan_to_num(self._row(line)) for line in labelled)
        suspects = [line for line in {first, last or first} - lone if _is_half_of(rest, self._row(line))]
        if not labelled and not suspects:
            return []
        others = self._sums_without([*labelled, *suspects])
        matching = {line for line in labelled if _sums_up(self._row(line), others)}
        matching |= {line for line in suspects if _is_unlabelled_total(self._row(line), others)}
        return sorted(matching.union(foot) if matching - {first} else matching)

    def labelled_totals(self) -> list[int]:
        lines = self.lines()
        others = self._sums_without(lines) if lines else self._sums
        return [line for line in lines if _says_total(self._labels.get(line, "")) and _sums_up(self._row(line), others)]

    def refuse_stray_totals(self) -> None:
        """Subtotals, and totals that do not add up, would wreck a fit, but can be told only by their size."""
        totals = [line for line, label in self._labels.items() if _says_total(label)]
        if not totals:
            return
        others = self._sums_without(totals)
        with np.errstate(invalid="ignore"):
            reach = np.where(others.high > others.low, _FAR * (others.high - others.low), np.inf)[:, None]
            for block in (
                self._table.block(i) for i, own in enumerate(self._table.lines) if np.isin(own, totals).any()
            ):
                lines = block.lines[labelled := np.isin(block.lines, totals)]
                values = self._finite(block.values[:, labelled])
                far = ((values > others.high[:, None] + reach) | (values < others.low[:, None] - reach)).any(axis=0)
                if far.any():
                    line = int(lines[far.argmax()])
                    raise DataError(
                        f"{self._table.positions.place(line)}: the row is labelled {self._labels[line]!r} "
                        "and lies far outside the data, but is not the sum of the columns. Delete it if it is a total "
                        "or subtotal. If it is data, name the label's column in --categorical."
                    )

    def _foot(self, labelled: Collection[int]) -> tuple[list[int], int | None]:
        """The lines below the last ordinary row with a number in it, and that row's line."""
        foot: list[int] = []
        for index in reversed(range(len(self._table.lines))):
            values = self._table.store[index]
            for row in reversed(range(values.shape[1])):
                line = int(self._table.lines[index][row])
                if line not in labelled and np.isfinite(values[self._numeric, row]).any():
                    return foot, line
                foot.append(line)
                if len(foot) > 50:
                    return [], None
        return [], None

    def _finite(self, values: Floats) -> Floats:
        numbers = values[self._numeric]
        return np.where(np.isinf(numbers), np.nan, numbers)

    def _row(self, line: int) -> Floats:
        block = self._table.block(next(i for i, lines in enumerate(self._table.lines) if lines[-1] >= line))
        return self._finite(block.values[:, block.lines.searchsorted(line)])

    def _sums_without(self, lines: list[int]) -> Sums:
        def of_block(block: Block) -> Sums:
            sums = Sums(len(self._numeric))
            sums.add(self._finite(block.values[:, ~np.isin(block.lines, lines)]))
            return sums

        return reduce(Sums.merge, self._table.map(of_block))


def _is_half_of(totals: Floats, row: Floats) -> bool:
    """A cheap first test for a total with no label that says so. Of very many columns, a few pass it by chance."""
    return int((np.isclose(2 * row, totals, rtol=1e-3, atol=0) & (row != 0)).sum()) > max(
        1, np.isfinite(row).sum() / 20
    )


def _is_unlabelled_total(row: Floats, others: Sums) -> bool:
    """With no label to go by, most of its cells must be the sum of several rows, and larger than any of them."""
    is_sum = np.isclose(row, others.total, rtol=1e-3, atol=0) & (others.count > 4)
    outside = (row < others.low) | (row > others.high)
    return bool(2 * is_sum.sum() > np.isfinite(row).sum() and (is_sum & outside).sum() > 1)


def _sums_up(row: Floats, others: Sums) -> bool:
    filled = np.isfinite(row) & (others.count > 1) & (others.high > others.low)
    row, total, count = row[filled], others.total[filled], others.count[filled]
    low, high = others.low[filled], others.high[filled]
    # A spreadsheet adds the values, but saves them rounded as they are shown.
    last_digit = np.select([row == row.round(places) for places in range(3)], [1, 0.1, 0.01], 0)
    slack = 0.01 * (high - low) + last_digit / 2
    is_sum = np.abs(row - total) <= slack + 1e-3 * np.abs(total)
    is_mean = np.abs(row - total / count) <= slack
    return bool(2 * np.count_nonzero(is_sum | is_mean) > len(row) or (is_sum & ((row < low) | (row > high))).any())
