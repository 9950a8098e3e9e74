"""Correlation matrices, from the same factor as the regressions."""

from collections.abc import Iterable, Sequence

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.data.blocks import MEMORY_BUDGET, Store
from stepsel.data.table import Column, Table
from stepsel.linalg.factor import Factor, Reduced, merge, reduce
from stepsel.parallel import thread_map
from stepsel.stats.distributions import f_tail

_RANK_CELLS = 1 << 20


def correlations(table: Table, columns: Sequence[Column], kept: list[Mask], method: str) -> Floats:
    positions = [column.index for column in columns]
    if method == "spearman":
        blocks = _rank_blocks(table, columns, kept)
    else:
        blocks = (b.values[positions].compress(m, axis=1) for b, m in zip(table.blocks(), kept, strict=True))
    centres = np.array([0.0 if method == "spearman" else column.low / 2 + column.high / 2 for column in columns])

    def reduced(values: Floats) -> Reduced:
        return reduce(np.vstack([np.ones(values.shape[1]), values - centres[:, None]]).T)

    matrix = Factor(merge(thread_map(reduced, blocks)), True, np.zeros(len(columns))).matrix
    unit = matrix / np.linalg.norm(matrix, axis=0)
    result: Floats = np.clip(unit.T @ unit, -1, 1)
    np.fill_diagonal(result, 1)
    return result


def _rank_blocks(table: Table, columns: Sequence[Column], kept: list[Mask]) -> Iterable[Floats]:
    def ranks(column: Column) -> Floats:
        _, place, ties = np.unique(table.values(column, kept), return_inverse=True, return_counts=True)
        result: Floats = (np.cumsum(ties) - (ties - 1) / 2)[place]
        return result

    store = Store(MEMORY_BUDGET // 4)
    for ranked in thread_map(ranks, columns):
        store.append(ranked)
    step = max(1, _RANK_CELLS // len(columns))
    for start in range(0, len(store[0]), step):
        yield np.array([store[j][start : start + step].copy() for j in range(len(store))])


def p_values(r: Floats, n: int) -> Floats:
    """Two-sided, from t on n - 2 degrees of freedom."""
    with np.errstate(all="ignore"):
        return f_tail(r**2 * (n - 2) / ((1 - r) * (1 + r)), 1, n - 2)
