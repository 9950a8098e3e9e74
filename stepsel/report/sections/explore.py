"""The elements of describe and corr."""

import math
from collections.abc import Iterator

from stepsel.phrases import listed
from stepsel.records.data import STRONG_PAIR, ColumnSummary
from stepsel.records.report import Report
from stepsel.report.document import (
    Cell,
    Element,
    Figure,
    Grid,
    GridColumn,
    Heading,
    Text,
    bar,
    column,
    first_rows,
    grid,
)
from stepsel.report.glossary import NULL

MOST_IN_HEAT_MAP, MOST_WITH_DECIMALS = 32, 10


def columns(report: Report) -> Iterator[Element]:
    summaries, rows = report["columns"], report["data"]["rows_used"] + report["data"]["rows_dropped"]
    shown, rest = first_rows(summaries, "columns", 200)
    keys = f"column kind count missing {'bad' if any(row['bad'] for row in summaries) else ''} distinct"
    spreads = [Cell(_histogram(row), "accent") for row in summaries[: len(shown)]]
    yield Heading("Contents")
    yield Grid([*grid(shown, keys).columns, GridColumn("Histogram", True, spreads)])
    yield from rest
    complete = f"{report['complete_rows']:,} of {rows:,} rows are complete."
    if 2 * report["complete_rows"] < rows:
        complete += " A model needs complete rows only in its own candidates: see --exclude, --max-missing and "
        complete += "--missing-as-level."
    yield Text(complete)
    if numeric := [row for row in shown if row["mean"] is not None and row["kind"] == "numeric"]:
        yield Heading("Numbers")
        yield grid(numeric, "column mean sd min q1 median q3 max")
    if categorical := [row for row in shown if row["levels"]]:
        yield Heading("Levels")
        cells = []
        for row in categorical:
            levels = [f"{level} ({count:,})" for level, count in list(row["levels"].items())[:10]]
            others = row["distinct"] - len(levels)
            cells.append(Cell(listed([*levels, f"{others:,} more"], 11) if others else ", ".join(levels)))
        yield Grid([column("column", categorical), GridColumn("Commonest first", True, cells)])


def _histogram(summary: ColumnSummary) -> str:
    tallest = max(summary["histogram"], default=0)
    return "".join(" ▁▂▃▄▅▆▇█"[math.ceil(8 * count / tallest)] for count in summary["histogram"])


def heat_map_columns(report: Report) -> list[str]:
    """All the columns if they can be read; else those with the strongest correlations, in file order."""
    names = list(report["matrix"])
    if len(names) <= MOST_IN_HEAT_MAP:
        return names
    if "target" in report:
        ranked = sorted(names, key=lambda name: -abs(report["matrix"][report["target"]][name] or 0))
    else:
        ranked = [*(name for pair in report["pairs"] for name in (pair["column"], pair["other"])), *names]
    chosen = list(dict.fromkeys(ranked))[: MOST_IN_HEAT_MAP // 2]
    return [name for name in names if name in chosen]


def correlations(report: Report) -> Iterator[Element]:
    matrix, names = report["matrix"], heat_map_columns(report)
    is_compact = len(names) > MOST_WITH_DECIMALS
    yield Heading(f"{report['settings']['method'].capitalize()} correlations")
    yield Figure("heat_map")
    labels = GridColumn(
        "r × 100" if is_compact else "r",
        True,
        [Cell(f"{i:>{len(str(len(names)))}} {name}") for i, name in enumerate(names, 1)],
    )
    cells = [
        GridColumn(
            str(j + 1),
            False,
            [_heat(matrix[name][other], is_compact) if i > j else Cell("") for i, name in enumerate(names)],
        )
        for j, other in enumerate(names[:-1])
    ]
    yield Grid([labels, *cells], is_dense=True)
    if len(names) < len(matrix):
        yield Text(f"This shows {len(names)} of {len(matrix):,} columns: see --format csv --table matrix.", "muted")
    counted = "n" if report["settings"]["pairwise"] else ""
    if counted:
        yield Text("Each pair has its own complete rows.", "muted")
    if "correlations" in report:
        yield Heading(f"Ranked against {report['target']}")
        shown, rest = first_rows(report["correlations"], "correlations", report["settings"]["top"] or 40)
        bars = GridColumn("Strength", True, [bar(abs(row["r"])) for row in shown])
        yield (
            Grid([*grid(shown, f"column {counted} r p_value").columns, bars])
            if shown
            else Text("None reaches --min-abs.")
        )
        yield from rest
    yield Heading("Strongly correlated pairs")
    shown, rest = first_rows(report["pairs"], "pairs", 20)
    yield (
        grid(shown, f"column other {counted} r p_value")
        if shown
        else Text(f"No two predictors correlate at {STRONG_PAIR} or more.")
    )
    yield from rest
    yield Figure("scatter_matrix")


def _heat(r: float | None, is_compact: bool) -> Cell:
    if r is None:
        return Cell(NULL)
    return Cell(f"{100 * r:z.0f}" if is_compact else f"{r:z.2f}", heat=r)
