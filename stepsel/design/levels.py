"""A categorical candidate's levels: their order, which are pooled, and which is the base."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from stepsel.arrays import Mask
from stepsel.design.bases import MISSING_LEVEL, OTHER_LEVEL, Variable
from stepsel.errors import UsageError
from stepsel.io.cells import number_label
from stepsel.io.spellings import matching_label
from stepsel.io.table import Column, Table
from stepsel.options.design import TermOptions
from stepsel.phrases import listed

_RARE_BASE = 20  # a first level with this many times fewer rows than the commonest is no base


def level_labels(table: Table, column: Column) -> tuple[list[str], bool]:
    """The level that each code stands for, and whether all are numbers."""
    if column.is_padded:
        return column.labels, True
    numbers = []
    for label in column.labels:
        if (number := number_label(label, table.decimal)) is None:
            return column.labels, False
        numbers.append(number)
    return numbers, True


def ordered_levels(table: Table, column: Column, levels: Iterable[str]) -> list[str]:
    """In declared order, or else sorted."""
    numbered = level_labels(table, column)[1]
    declared = [(number_label(level, table.decimal) if numbered else None) or level for level in column.declared.order]
    place = {level: i for i, level in reversed(list(enumerate(declared)))}
    result = sorted(levels)
    result.sort(key=float if numbered else str)
    return sorted(result, key=lambda level: place.get(level, len(declared)))


def categorical(table: Table, column: Column, kept: list[Mask], options: TermOptions, base: str | None) -> Variable:
    """With the levels in the kept rows: the base, the others in order, then the pooled one and missing."""
    labels, counts = level_labels(table, column)[0], Counter[str]()
    codes, rows = np.unique(table.values(column, kept), return_counts=True)
    for code, count in zip(codes.tolist(), rows.tolist(), strict=True):
        counts[labels[int(code)] if code == code else MISSING_LEVEL] += count
    levels = ordered_levels(table, column, counts.keys() - {MISSING_LEVEL})
    chosen = None if base is None else matching_label(base, [*counts, OTHER_LEVEL])
    pooled = {level for level in levels if counts[level] < (options.min_level or 0) and level != chosen}
    if pooled:
        counts[OTHER_LEVEL] = sum(counts[level] for level in {*pooled, OTHER_LEVEL})
        levels = [*(level for level in levels if level not in pooled and level != OTHER_LEVEL), OTHER_LEVEL]
    real = [level for level in levels if level != OTHER_LEVEL] or levels
    levels += [MISSING_LEVEL] if counts[MISSING_LEVEL] else []
    if base is not None and chosen not in levels:
        raise UsageError(
            f"--reference: {column.name} has no level {base!r} in the rows used. It has {listed(levels, 20)}."
        )
    if base is None and real and _RARE_BASE * counts[levels[0]] < max(map(counts.__getitem__, real)):
        chosen = max(real, key=counts.__getitem__)
    levels.sort(key=lambda level: level != chosen)
    return Variable(
        column.name, levels=tuple(levels), missing_as_level=options.missing_as_level, is_pooled=bool(pooled)
    )
