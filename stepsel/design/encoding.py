"""Applying a coding to one table's rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.bases import MISSING_LEVEL, OTHER_LEVEL, Basis, Number, Variable
from stepsel.design.coding import Coding
from stepsel.design.transforms import transformed
from stepsel.errors import DataError
from stepsel.io.blocks import as_indices
from stepsel.io.cells import number_label
from stepsel.io.scan import LARGEST_FRACTION
from stepsel.io.spellings import is_doubtful, loosely
from stepsel.io.table import Column, Table
from stepsel.io.units import keeps_scale


def needed_column(table: Table, name: str) -> Column:
    index = table.names.find(name)
    if index is None:
        raise DataError(f"{table.name} has no column {name!r}, which the model needs. {table.names.hint(name)}")
    return table.columns[index]


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """A coding, matched to the columns and labels of a table, which need not be the one that it was made from."""

    coding: Coding
    table: Table
    sources: list[Column]  # of each of the coding's variables
    level_by_code: dict[str, Floats]  # by column; infinite for a new level, and last for a missing cell

    @classmethod
    def of(cls, coding: Coding, table: Table) -> "Encoder":
        sources = [needed_column(table, variable.column) for variable in coding.variables]
        pairs = list(zip(coding.variables, sources, strict=True))
        if coding.target.levels is not None and (index := table.names.find(coding.target.column)) is not None:
            pairs.append((coding.target, table.columns[index]))
        level_by_code = {
            variable.column: _level_positions(variable, column, table.decimal)
            for variable, column in pairs
            if variable.levels is not None
        }
        return cls(coding, table, sources, level_by_code)

    def values(self, variable: Variable, block: Floats) -> Floats:
        """Centred numbers or level positions; not finite where the cell cannot be used."""
        column = needed_column(self.table, variable.column)
        raw: Floats = block[column.index]
        if variable.levels is not None and not column.is_text:  # a target with two values
            is_other, is_event = (raw == float(level) for level in variable.levels)
            positions: Floats = is_event.astype(np.float64)
            positions[~(is_other | is_event)] = np.nan
            return positions
        if variable.levels is not None:
            return self.positions(variable, raw)
        return transformed(variable.transform, raw) - variable.centre

    def positions(self, variable: Variable, codes: Floats) -> Floats:
        return self.level_by_code[variable.column][as_indices(codes)]

    @cached_property
    def _places(self) -> tuple[list[tuple[slice, Ints | slice, Floats]], list[tuple[int, Basis]]]:
        """Where the bases go in the matrix. Runs of plain numbers, with their sources and centres, go at one stroke."""
        runs: list[tuple[slice, Ints | slice, Floats]] = []
        others, start = [], 1
        for is_plain, bases in groupby(self.coding.bases, lambda b: isinstance(b, Number) and not b.variable.transform):
            if is_plain:
                variables = [basis.variables[0] for basis in bases]
                at = np.array([needed_column(self.table, variable.column).index for variable in variables])
                sources = slice(at[0], at[-1] + 1) if (np.diff(at) == 1).all() else at
                runs.append((slice(start, start + len(at)), sources, np.array([v.centre for v in variables])[:, None]))
                start += len(at)
            for basis in () if is_plain else bases:
                others.append((start, basis))
                start += basis.width
        return runs, others

    def matrix(self, block: Floats, with_target: bool = True) -> Floats:
        """The constant, the design columns and the target, shaped (columns, rows)."""
        coding = self.coding
        matrix = np.empty((coding.width + (2 if with_target else 1), block.shape[1]))
        matrix[0] = 1
        runs, others = self._places
        for rows, sources, centres in runs:
            np.subtract(block[sources], centres, out=matrix[rows])
        needed = {variable for _, basis in others for variable in basis.variables}
        values = {variable: self.values(variable, block) for variable in needed}
        for start, basis in others:
            for j, column in enumerate(basis.encode(values), start):
                matrix[j] = column
        if with_target:
            matrix[-1] = self.values(coding.target, block)
            if coding.trials is not None:
                matrix[-1] /= block[needed_column(self.table, coding.trials).index]
        return matrix


def _level_positions(variable: Variable, column: Column, decimal: str) -> Floats:
    """For each of the column's codes, and last for a missing cell."""
    levels = {level: float(i) for i, level in enumerate(variable.levels or ())}
    missing = levels.get(MISSING_LEVEL, np.nan) if variable.missing_as_level else np.nan
    if all(label in levels for label in column.labels):
        return np.array([*map(levels.__getitem__, column.labels), missing])
    real = [level for level in levels if level not in (MISSING_LEVEL, OTHER_LEVEL)]
    are_numbers = all(number_label(level, ".") for level in real)
    by_key = {loosely(level, are_numbers, "."): level for level in real}
    keys_are_unique, unseen = len(by_key) == len(real), levels[OTHER_LEVEL] if variable.is_pooled else np.inf

    def position_of(label: str) -> float:
        """A label is a level if it is spelt the same, or is another spelling of its number, word or truth value."""
        if label in levels and not are_numbers:  # a number's spelling depends on the decimal mark
            return levels[label]
        level = by_key.get(loosely(label, are_numbers, decimal))
        if level is not None and keys_are_unique and not is_doubtful(label, level):
            return levels[level]
        return levels.get(label, unseen)

    return np.array([*map(position_of, column.labels), missing])


def refuse_other_units(coding: Coding, table: Table, with_target: bool) -> None:
    """New rows must not be on another scale than those that a model was fitted on."""
    for variable in (*coding.variables, coding.target) if with_target else coding.variables:
        column = needed_column(table, variable.column)
        table.refuse_faults([column], of_whole_columns_only=True)
        if variable.unit is None or variable.unit == column.unit or column.is_text or column.low > column.high:
            continue
        if column.unit:
            typical = variable.typical
            was_share = column.unit == "%" and abs(typical) <= LARGEST_FRACTION
            differs = bool(variable.unit) or was_share or not keeps_scale(column.unit)
        else:
            differs = variable.unit == "%" and 0 < max(abs(column.low), abs(column.high)) <= LARGEST_FRACTION
        if differs:
            then, now = (f"in {unit}" if unit else "without a unit" for unit in (variable.unit, column.unit))
            raise DataError(
                f"{table.place(table.first_line(column, column.high), column)}: these values are {now}, but the model "
                f"was fitted on values {then}. Write them as those were."
            )
