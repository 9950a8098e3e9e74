"""describe and corr: a look at the columns before any model."""

from typing import Any

import numpy as np

from stepsel.commands.outcome import Outcome, new_report
from stepsel.data.candidates import choose_candidates, kind_of, near_levels
from stepsel.data.read import read_table
from stepsel.data.request import numeric_column
from stepsel.data.rows import account, complete_in, drop_constants, is_constant, keep_rows
from stepsel.data.table import Column, Table
from stepsel.data.terms import MOST_DESIGN_COLUMNS
from stepsel.errors import DataError, UsageError
from stepsel.parallel import thread_map
from stepsel.records import note
from stepsel.settings import Settings
from stepsel.stats.correlation import correlations, p_values
from stepsel.stats.summaries import summarise

STRONG_PAIR = 0.8
MOST_PAIRS = 1_000


def _offered(table: Table, settings: Settings) -> tuple[list[Column], set[int]]:
    """The columns that --predictors and --exclude leave, and those that were asked for by name."""
    named = set(table.names.get_all(settings.predictors, "--predictors"))
    excluded = table.names.get_all(settings.exclude, "--exclude")
    return [c for c in table.columns if c.index not in excluded and (not named or c.index in named)], named


def describe(data: Any, settings: Settings) -> Outcome:
    table = read_table(data, settings)
    columns = [c for c in _offered(table, settings)[0] if c.has_header or c.missing < table.rows]
    if not columns:
        raise UsageError("--exclude leaves no column to describe.")
    complete = complete_in(table, [c for c in columns if c.has_header and kind_of(table, c) != "empty"])
    if settings.complete_rows and not complete.used:
        raise DataError(f"{table.name} has no complete row. Drop --complete-rows to see which columns have gaps.")
    rows = complete if settings.complete_rows else complete_in(table, [])._replace(missing=complete.missing)
    report = new_report(settings, account(table, rows, []), table.notes)
    kept = rows.kept if settings.complete_rows else None
    report["columns"] = list(thread_map(lambda column: summarise(table, column, kept), columns))
    report["complete_rows"] = complete.used
    for column, summary in zip(columns, report["columns"], strict=True):
        if summary["kind"] == "categorical" and (message := near_levels(table, column)):
            report["notes"].append(note("near_levels", message))
        if column.fault is not None:
            report["notes"].append(note("bad_cell", f"{table.place(column.fault[0], column)}: {column.fault[1]}"))
    return Outcome(report)


def corr(data: Any, settings: Settings) -> Outcome:
    table = read_table(data, settings)
    target = None if settings.target is None else numeric_column(table, settings.target, "--target")
    offered, named = _offered(table, settings)
    words = [c for c in offered if c.is_text and (c.index in named or kind_of(table, c) == "categorical")]
    columns, ignored = choose_candidates(table, (c for c in offered if c not in (*words, target)), named, settings)
    ignored += [{"column": column.name, "reason": "categorical"} for column in words]
    rows = keep_rows(table, target, columns, settings)
    if target is not None and is_constant(table, target, rows):
        raise DataError(f"The target {target.name} is constant in the rows used, so nothing correlates with it.")
    columns = sorted([*drop_constants(table, columns, rows, ignored), *filter(None, [target])], key=lambda c: c.index)
    if len(columns) < 2 or rows.used < 3:
        raise DataError(f"Correlations need two numeric columns and three complete rows, and {table.name} has fewer.")
    if len(columns) > MOST_DESIGN_COLUMNS:
        raise DataError(f"corr takes at most {MOST_DESIGN_COLUMNS:,} columns. Narrow them with --predictors.")

    names = [column.name for column in columns]
    r = correlations(table, columns, rows.kept, settings.method)
    report = new_report(settings, account(table, rows, ignored), [*table.notes, *rows.notes])
    strong = np.triu(np.abs(r) >= STRONG_PAIR, 1)
    if target is not None:
        at = columns.index(target)
        strong[at] = strong[:, at] = False
        order = [j for j in np.argsort(-np.abs(r[at]), kind="stable") if j != at and abs(r[at, j]) >= settings.min_abs]
        p = p_values(r[at], rows.used)
        report["target"] = target.name
        report["correlations"] = [{"column": names[j], "r": r[at, j], "p_value": p[j]} for j in order[: settings.top]]
    pairs = np.argwhere(strong)[np.argsort(-np.abs(r[strong]), kind="stable")[:MOST_PAIRS]]
    report["pairs"] = [
        {"column": names[i], "other": names[j], "r": r[i, j], "p_value": float(p_values(r[i, j], rows.used))}
        for i, j in pairs
    ]
    report["matrix"] = {name: dict(zip(names, row, strict=True)) for name, row in zip(names, r.tolist(), strict=True)}
    return Outcome(report)
