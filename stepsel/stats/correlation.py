"""Correlation matrices, from the same triangle as the regressions."""

from collections.abc import Iterable, Sequence
from functools import reduce as accumulated

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.rows import first_rows
from stepsel.errors import DataError
from stepsel.io.blocks import Block
from stepsel.io.store import MEMORY_BUDGET, Store
from stepsel.io.table import Column, Table
from stepsel.linalg.reduction import ReducedRows, merge, reduce
from stepsel.linalg.triangle import Triangle
from stepsel.parallel import thread_map
from stepsel.stats.distributions import f_tail

_RANK_CELLS = 1 << 20
_MOST_RANKED = 5e8


def correlations(table: Table, columns: Sequence[Column], kept: list[Mask], method: str) -> Floats:
    def reduced(values: Floats) -> ReducedRows:
        rows = np.ones((len(values) + 1, values.shape[1]))
        np.subtract(values, centres[:, None], out=rows[1:])
        return reduce(rows.T)

    def of_block(block: Block) -> ReducedRows:
        values, mask = block.values[positions], kept[block.number]
        return reduced(values if mask.all() else values[:, mask])

    positions = [column.index for column in columns]
    if method == "spearman":
        centres = np.full(len(columns), sum(map(np.count_nonzero, kept)) / 2)
        parts = thread_map(reduced, _rank_blocks(table, columns, kept))
    else:
        centres = first_rows(table, kept)[positions].mean(axis=1)
        parts = table.map(of_block, is_heavy=True)
    matrix = Triangle.of(merge(parts), True, np.zeros(len(columns))).matrix
    unit = matrix / np.linalg.norm(matrix, axis=0)
    result: Floats = np.clip(unit.T @ unit, -1, 1)
    np.fill_diagonal(result, 1)
    return result


def correlations_with(
    target: Column, table: Table, columns: Sequence[Column], kept: list[Mask] | None, method: str
) -> tuple[Floats, Ints]:
    """One row of the matrix, with its counts. Without `kept`, each is on its own complete rows."""
    r, n, whole_y = np.full(len(columns), np.nan), np.zeros(len(columns), np.intp), table.values(target, kept)
    complete_y = _unit(whole_y, method)
    for j, column in enumerate(columns):
        x = table.values(column, kept)
        n[j] = np.count_nonzero(both := ~np.isnan(x + whole_y))
        if n[j] > 2:
            r[j] = _unit(x[both], method) @ (complete_y if n[j] == len(x) else _unit(whole_y[both], method))
    return np.clip(r, -1, 1), n


def _unit(values: Floats, method: str) -> Floats:
    """Centred, and of length 1; NaN if constant."""
    centred = _ranks(values) if method == "spearman" else values - values[0]
    centred -= centred.sum() / len(centred)
    centred /= np.abs(centred).max() or np.nan
    result: Floats = centred / np.sqrt(centred @ centred)
    return result


def pairwise_correlations(table: Table, columns: Sequence[Column], method: str) -> tuple[Floats, Ints]:
    """Each pair's on its own complete rows, and the numbers of those. NaN where they are too few, or constant."""
    positions = [column.index for column in columns]
    centres = np.array([np.nanmedian(table.values(column)) for column in columns])
    scales = np.array([(column.high - column.low) or 1 for column in columns])

    def sums(block: Block) -> Floats:
        x = (block.values[positions] - centres[:, None]) / scales[:, None]
        present, x = (~np.isnan(x)).astype(float), np.nan_to_num(x)
        return np.array([present @ present.T, x @ present.T, x**2 @ present.T, x @ x.T])

    n, totals, squares, products = accumulated(np.add, table.map(sums, is_heavy=True))
    with np.errstate(all="ignore"):
        spreads = squares - totals**2 / n
        spreads = np.where((spreads > 1e-12 * squares) & (n > 2), spreads, np.nan)
        r = np.clip((products - totals * totals.T / n) / np.sqrt(spreads * spreads.T), -1, 1)
    if method == "spearman":
        _rank_each_pair(table, columns, r)
    np.fill_diagonal(r, 1)
    return r, n.astype(np.intp)


def _rank_each_pair(table: Table, columns: Sequence[Column], r: Floats) -> None:
    """Replace those that are defined with Spearman's."""
    if len(columns) ** 2 * table.rows > _MOST_RANKED:
        raise DataError("--pairwise ranks each pair afresh, and these are too many. Narrow them with --predictors.")
    for i, column in enumerate(columns):
        x = table.values(column)
        for j in np.flatnonzero(~np.isnan(r[i, :i])).tolist():
            both = ~np.isnan(x + (y := table.values(columns[j])))
            r[i, j] = r[j, i] = np.corrcoef(_ranks(x[both]), _ranks(y[both]))[0, 1]


def _ranks(values: Floats) -> Floats:
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    result: Floats = (np.cumsum(ties) - (ties - 1) / 2)[place]
    return result


def _rank_blocks(table: Table, columns: Sequence[Column], kept: list[Mask]) -> Iterable[Floats]:
    store = Store(MEMORY_BUDGET // 4)
    for ranked in thread_map(lambda column: _ranks(table.values(column, kept)), columns):
        store.append(ranked)
    step = max(1, _RANK_CELLS // len(columns))
    for start in range(0, len(store[0]), step):
        yield np.array([store[j][start : start + step].copy() for j in range(len(store))])


def p_values(r: Floats, n: Ints) -> Floats:
    """Two-sided, from t on n - 2 degrees of freedom."""
    with np.errstate(all="ignore"):
        return f_tail(r**2 * (n - 2) / ((1 - r) * (1 + r)), 1, n - 2)
