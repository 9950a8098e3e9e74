"""corr: how the numeric columns go together."""

from typing import Any

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.commands.outcome import Outcome
from stepsel.design.candidates import choose_candidates, kind_of
from stepsel.design.limits import MOST_DESIGN_COLUMNS
from stepsel.design.reading import read_columns
from stepsel.design.request import numeric_column, offered_columns
from stepsel.design.rows import KeptRows, complete_in, data_summary, gaps_beside, is_constant, keep_rows, varying
from stepsel.errors import DataError
from stepsel.io.remarks import remarks_on
from stepsel.io.table import Column, Table
from stepsel.options.commands import CorrOptions
from stepsel.options.design import ColumnOptions
from stepsel.options.reading import ReadOptions, RowOptions
from stepsel.records.data import STRONG_PAIR, Pair
from stepsel.records.notes import note
from stepsel.records.report import Findings, ReportPart
from stepsel.stats.correlation import correlations, correlations_with, p_values, pairwise_correlations

MOST_PAIRS = 1_000
MOST_BESIDE_TARGET, STRONGEST = 1_000, 100  # past so many columns, the matrix is of only so many
MOST_SCATTERED, MOST_POINTS = 7, 400


def run(data: Any, options: CorrOptions) -> Outcome:
    table = read_columns(
        data,
        options.only(ReadOptions),
        options.only(RowOptions),
        options.only(ColumnOptions),
        {"--target": options.target},
    )
    target = None if options.target is None else numeric_column(table, options.target, "--target")
    offered, named = offered_columns(table, options)
    words = [c for c in offered if c.is_text and (c.index in named or kind_of(table, c) == "categorical")]
    numbers = (column for column in offered if column not in (*words, target))
    gaps = gaps_beside(table, target)
    columns, ignored = choose_candidates(table, numbers, named, gaps, options.max_missing)
    ignored += [{"column": column.name, "reason": "categorical"} for column in words]
    if options.pairwise:
        rows = complete_in(table, [])._replace(
            missing={c.name: c.missing for c in (*columns, target) if c and c.missing}
        )
    else:
        rows = keep_rows(table, target, columns, gaps, options.allow_row_loss, ", or pass --pairwise")
    if target is not None and is_constant(table, target, rows):
        raise DataError(f"The target {target.name} is constant in the rows used, so nothing correlates with it.")
    columns, constant = varying(table, columns, rows)
    if target is not None:
        columns = sorted([*columns, target], key=lambda column: column.index)
    if len(columns) < 2 or rows.used < 3:
        raise DataError(f"Correlations need two numeric columns and three complete rows, and {table.name} has fewer.")
    if target is None and len(columns) > MOST_DESIGN_COLUMNS:
        raise DataError(
            f"A matrix takes at most {MOST_DESIGN_COLUMNS:,} columns. Give --target, or narrow them with --predictors."
        )

    notes, is_pairwise = [*table.notes, *remarks_on(columns), *rows.notes], options.pairwise and bool(rows.missing)
    findings: Findings = {}
    if target is not None and len(columns) > MOST_BESIDE_TARGET:
        r, counts = correlations_with(target, table, columns, None if is_pairwise else rows.kept, options.method)
        findings = _ranking(r, [column.name for column in columns], columns.index(target), counts, options)
        strongest = {columns[j].index for j in np.argsort(-np.abs(r), kind="stable")[: STRONGEST + 1]}
        columns = [column for column in columns if column.index in strongest or column is target]
        message = f"The matrix and pairs are of the {len(columns) - 1} columns that go most with {target.name}."
        notes.append(note("strongest_only", message))

    names = [column.name for column in columns]
    if is_pairwise:
        r, counts = pairwise_correlations(table, columns, options.method)
    else:
        r = correlations(table, columns, rows.kept, options.method)
        counts = np.broadcast_to(rows.used, r.shape)
    at = None if target is None else columns.index(target)
    if at is not None and not findings:
        findings = _ranking(r[at], names, at, counts[at], options)
    findings["pairs"] = _strong_pairs(r, names, at, counts)
    findings["matrix"] = {name: dict(zip(names, row, strict=True)) for name, row in zip(names, r.tolist(), strict=True)}
    return Outcome(
        data_summary(table, rows, ignored + constant),
        [ReportPart(findings, notes)],
        scatter=_scatter(table, columns, rows, r, at),
    )


def _scatter(table: Table, columns: list[Column], rows: KeptRows, r: Floats, target: int | None) -> dict[str, Floats]:
    """Evenly spaced rows of the columns that go most with the target, or with any other."""
    strengths = np.nan_to_num(np.abs(r[target]) if target is not None else np.abs(r - np.eye(len(r))).max(axis=1))
    chosen = [columns[j] for j in sorted(np.argsort(-strengths, kind="stable")[:MOST_SCATTERED])]
    step = -(-rows.used // MOST_POINTS)
    return {column.name: table.values(column, rows.kept)[::step].copy() for column in chosen}


def _ranking(r: Floats, names: list[str], target: int, n: Ints, options: CorrOptions) -> Findings:
    order = [j for j in np.argsort(-np.abs(r), kind="stable") if j != target and abs(r[j]) >= options.min_abs]
    p = p_values(r, n)
    return {
        "target": names[target],
        "correlations": [
            {"column": names[j], "r": r[j], "p_value": p[j], "n": int(n[j])} for j in order[: options.top]
        ],
    }


def _strong_pairs(r: Floats, names: list[str], target: int | None, n: Ints) -> list[Pair]:
    strong = np.triu(np.abs(r) >= STRONG_PAIR, 1)
    if target is not None:
        strong[target] = strong[:, target] = False
    pairs = np.argwhere(strong)[np.argsort(-np.abs(r[strong]), kind="stable")[:MOST_PAIRS]]
    return [
        {
            "column": names[i],
            "other": names[j],
            "r": r[i, j],
            "p_value": float(p_values(r[i, j], n[i, j])),
            "n": int(n[i, j]),
        }
        for i, j in pairs
    ]
