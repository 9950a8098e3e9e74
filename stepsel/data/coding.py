"""How a table's columns become design columns: logarithms, centring, indicators and products."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from stepsel.arrays import Floats
from stepsel.data.cells import number_label
from stepsel.data.table import Column, Table
from stepsel.errors import DataError

MISSING_LEVEL = "(missing)"


class Variable(NamedTuple):
    """A column as the model sees it. Numbers are centred so that products and offsets lose no digits."""

    column: str
    log: bool = False
    centre: float = 0.0
    levels: tuple[str, ...] | None = None
    missing_as_level: bool = False

    @property
    def name(self) -> str:
        return f"log({self.column})" if self.log else self.column


class Part(NamedTuple):
    """A numeric variable, or the indicator of one of a variable's levels."""

    variable: int
    level: int | None = None


DesignColumn: TypeAlias = tuple[Part, ...]  # the product of one or two parts


class Coding(NamedTuple):
    target: Variable
    weights: str | None
    variables: tuple[Variable, ...]
    columns: tuple[DesignColumn, ...]

    def name(self, column: int) -> str:
        parts = self.columns[column]
        names = []
        for part in parts:
            variable = self.variables[part.variable]
            names.append(variable.name + ("" if part.level is None else f"[{(variable.levels or ())[part.level]}]"))
        return product_name(names)

    def only(self, columns: Sequence[int]) -> "Coding":
        """The coding of these design columns alone."""
        used = sorted({part.variable for j in columns for part in self.columns[j]})
        position = {old: new for new, old in enumerate(used)}
        kept = [tuple(Part(position[part.variable], part.level) for part in self.columns[j]) for j in columns]
        return self._replace(variables=tuple(self.variables[v] for v in used), columns=tuple(kept))

    def uncentring(self) -> Floats:
        """M such that [1, columns] @ M is the same columns made from values that were not centred."""
        position = {column: j + 1 for j, column in enumerate(self.columns)} | {(): 0}
        matrix = np.eye(len(position))
        for column, j in position.items():
            centres = [0.0 if part.level is not None else self.variables[part.variable].centre for part in column]
            for i, centre in enumerate(centres):
                if centre:
                    matrix[position[column[:i] + column[i + 1 :]], j] += centre
            if len(column) == 2:
                matrix[0, j] += centres[0] * centres[1]
        return matrix


def product_name(names: Sequence[str]) -> str:
    return f"{names[0]}^2" if len(names) == 2 and names[0] == names[1] else ":".join(names)


def level_labels(table: Table, column: Column) -> tuple[list[str], bool]:
    """The level that each code stands for, and whether all are numbers."""
    numbers = []
    for label in column.labels:
        if (number := number_label(label, table.decimal)) is None:
            return column.labels, False
        numbers.append(number)
    return numbers, True


class Encoder:
    """Applies a coding to one table's blocks."""

    def __init__(self, coding: Coding, table: Table) -> None:
        self.coding, self.table = coding, table
        self._levels: dict[str, Floats] = {}
        self.sources = [self.column(variable.column) for variable in coding.variables]
        for variable, column in zip(coding.variables, self.sources, strict=True):
            if variable.levels is not None:
                self._levels[variable.column] = np.array(list(self._lookup(variable, column)))

    def column(self, name: str) -> Column:
        index = self.table.names.find(name)
        if index is None:
            hint = self.table.names.hint(name)
            raise DataError(f"{self.table.name} has no column {name!r}, which the model needs. {hint}")
        return self.table.columns[index]

    def _lookup(self, variable: Variable, column: Column) -> Iterator[float]:
        """Each code's place among the variable's levels, then that of a missing cell. Infinity marks a new level."""
        levels = {level: float(i) for i, level in enumerate(variable.levels or ())}
        numbered = all(number_label(level, ".") == level for level in levels if level != MISSING_LEVEL)
        for label in column.labels:
            yield levels.get((numbered and number_label(label, self.table.decimal)) or label, np.inf)
        yield levels.get(MISSING_LEVEL, np.nan) if variable.missing_as_level else np.nan

    def values(self, variable: Variable, block: Floats) -> Floats:
        """Centred numbers or level positions; not finite where the cell cannot be used."""
        raw: Floats = block[self.column(variable.column).index]
        if variable.levels is not None:
            return self.positions(variable, raw)
        if variable.log:
            with np.errstate(all="ignore"):
                raw = np.log(raw)
        return raw - variable.centre

    def positions(self, variable: Variable, codes: Floats) -> Floats:
        return self._levels[variable.column][np.nan_to_num(codes, nan=-1).astype(np.intp)]

    def matrix(self, block: Floats, with_target: bool = True) -> Floats:
        """The constant, the design columns and the target, each as a row."""
        coding = self.coding
        matrix = np.empty((1 + len(coding.columns) + with_target, block.shape[1]))
        matrix[0] = 1
        values = [self.values(variable, block) for variable in coding.variables]
        for row, parts in zip(matrix[1:], coding.columns, strict=False):
            factors = [values[v] if level is None else values[v] == level for v, level in parts]
            row[:] = factors[0] if len(factors) == 1 else factors[0] * factors[1]
        if with_target:
            matrix[-1] = self.values(coding.target, block)
        return matrix
