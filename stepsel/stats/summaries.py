"""Descriptive statistics of one column."""

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.candidates import kind_of
from stepsel.design.levels import level_labels
from stepsel.io.table import Column, Table
from stepsel.records.data import ColumnSummary

BINS = 8
MOST_LEVELS_LISTED = 100
_QUARTILES, _INNER_EDGES = np.arange(5) / 4, np.arange(1, BINS)


def summarise(table: Table, column: Column, kept: list[Mask] | None) -> ColumnSummary:
    values = table.values(column, kept)
    values.sort()  # bad cells, then missing ones, come last
    count, filled = (int(values.searchsorted(mark)) for mark in (np.inf, np.nan))
    good = values[:count]
    summary: ColumnSummary = {
        "column": column.name,
        "kind": kind_of(table, column),
        "count": count,
        "missing": len(values) - filled,
        "bad": filled - count,
        "distinct": None
        if column.overflows or column.declared.kind == "nested"
        else int(np.count_nonzero(good[1:] != good[:-1])) + bool(count),
        "mean": None,
        "sd": None,
        "min": None,
        "q1": None,
        "median": None,
        "q3": None,
        "max": None,
        "histogram": [],
        "levels": {},
    }
    if column.is_text and summary["kind"] == "categorical" and not column.overflows:
        counts: dict[str, int] = {}
        labels = level_labels(table, column)[0]
        for label, times in zip(labels, np.bincount(good.astype(np.intp)).tolist(), strict=False):
            counts[label] = counts.get(label, 0) + times
        commonest = sorted((item for item in counts.items() if item[1]), key=lambda item: (-item[1], item[0]))
        summary["levels"], summary["distinct"] = dict(commonest[:MOST_LEVELS_LISTED]), len(commonest)
    elif count and not column.is_text and summary["kind"] != "nested":
        _add_numbers(summary, good)
    return summary


def _add_numbers(summary: ColumnSummary, ordered: Floats) -> None:
    count = len(ordered)
    positions = _QUARTILES * (count - 1)
    below, above = ordered[np.floor(positions).astype(np.intp)], ordered[np.ceil(positions).astype(np.intp)]
    quantiles = (below + (above - below) * (positions % 1)).tolist()
    summary["min"], summary["q1"], summary["median"], summary["q3"], summary["max"] = quantiles
    edges = _INNER_EDGES * ((ordered[-1] - ordered[0]) / BINS) + ordered[0]
    summary["histogram"] = np.diff([0, *ordered.searchsorted(edges), count]).tolist()
    summary["mean"] = mean = float(ordered[0] if ordered[0] == ordered[-1] else ordered.mean())
    ordered -= mean
    summary["sd"] = float(np.sqrt(ordered @ ordered / (count - 1))) if count > 1 else None
