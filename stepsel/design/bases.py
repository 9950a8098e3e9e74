"""Bases: how a term's design columns are made from variables, and what they are called."""

from collections.abc import Iterator, Mapping, Set
from itertools import product
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.transforms import TRANSFORMS

MISSING_LEVEL, OTHER_LEVEL = "(missing)", "(other)"


class Variable(NamedTuple):
    """A column as the model sees it. Numbers are centred so that products and offsets lose no digits."""

    column: str
    transform: str = ""  # one of `TRANSFORMS`
    centre: float = 0.0
    levels: tuple[str, ...] | None = None  # None for a number
    missing_as_level: bool = False
    unit: str | None = None  # as its cells were written, if that is known; empty for none
    is_pooled: bool = False  # any label that is no level counts as OTHER_LEVEL

    @property
    def name(self) -> str:
        return f"{self.transform}({self.column})" if self.transform else self.column

    @property
    def typical(self) -> float:
        """Its centre, in the column's own units."""
        return (
            float(TRANSFORMS[self.transform].undo(np.array(min(self.centre, 700)))) if self.transform else self.centre
        )

    @property
    def magnitude(self) -> float:
        """How large its values were when they were rounded. Centring hides that, and rank must be judged against it."""
        return abs(self.centre) + (1 if self.transform == "log" else 0)


class Ingredient(NamedTuple):
    """A numeric variable, the indicator of one of a variable's levels, or a column of its spline."""

    variable: Variable
    level: int | None = None  # or the spline's column
    knots: tuple[float, ...] = ()


Recipe: TypeAlias = tuple[Ingredient, ...]  # one design column, as the product of these
Blend: TypeAlias = list[tuple[Recipe, float]]  # a sum of multiples of design columns; () is the constant
Values: TypeAlias = Mapping[Variable, Floats]  # by row: centred numbers, or positions among the levels


class Basis(Protocol):
    """The design columns of one term."""

    @property
    def name(self) -> str: ...

    @property
    def variables(self) -> tuple[Variable, ...]: ...

    @property
    def width(self) -> int:
        """The number of columns."""

    def column_names(self) -> list[str]: ...

    def encode(self, values: Values) -> Iterator[Floats | Mask]:
        """Each column, shaped (rows,)."""

    def recipes(self) -> list[Recipe]:
        """Each column in the form in which a report saves it."""

    def uncentred(self) -> list[Blend]:
        """Each column as the data has it, in terms of centred ones: its own, and those of its parents."""

    def magnitude(self, spreads: Mapping[str, float]) -> float:
        """As for a variable, given the spread of each by its name."""


class Number(NamedTuple):
    variable: Variable

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.variable,)

    @property
    def width(self) -> int:
        return 1

    def column_names(self) -> list[str]:
        return [self.name]

    def encode(self, values: Values) -> Iterator[Floats]:
        yield values[self.variable]

    def recipes(self) -> list[Recipe]:
        return [(Ingredient(self.variable),)]

    def uncentred(self) -> list[Blend]:
        return [[((Ingredient(self.variable),), 1.0), ((), self.variable.centre)]]

    def magnitude(self, spreads: Mapping[str, float]) -> float:
        return self.variable.magnitude


class Indicators(NamedTuple):
    variable: Variable
    levels: tuple[int, ...]  # the positions of those that have a column

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.variable,)

    @property
    def width(self) -> int:
        return len(self.levels)

    def column_names(self) -> list[str]:
        labels = self.variable.levels or ()
        return [f"{self.name}[{labels[level]}]" for level in self.levels]

    def encode(self, values: Values) -> Iterator[Mask]:
        positions = values[self.variable]
        return (positions == level for level in self.levels)

    def recipes(self) -> list[Recipe]:
        return [(Ingredient(self.variable, level),) for level in self.levels]

    def uncentred(self) -> list[Blend]:
        return [[(recipe, 1.0)] for recipe in self.recipes()]

    def magnitude(self, spreads: Mapping[str, float]) -> float:
        return 0.0


class Spline(NamedTuple):
    """The curved part of a natural cubic spline, in Harrell's form. Each column starts at 0 and ends straight."""

    variable: Variable
    knots: tuple[float, ...]  # not centred
    pieces: tuple[int, ...]  # the knots at which its columns start

    @property
    def name(self) -> str:
        return f"spline({self.variable.name})"

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (self.variable,)

    @property
    def width(self) -> int:
        return len(self.pieces)

    def column_names(self) -> list[str]:
        return [f"{self.name}[{piece + 1}]" for piece in self.pieces]

    def encode(self, values: Values) -> Iterator[Floats]:
        knots, span = np.subtract(self.knots, self.variable.centre), self.knots[-1] - self.knots[0]
        x, (inner, last) = values[self.variable] / span, knots[-2:] / span
        within, beyond = np.minimum(x, last), np.maximum(x - last, 0)
        tail = np.maximum(within - inner, 0) ** 3 / (last - inner)
        for knot in knots[list(self.pieces)] / span:
            yield span * (np.maximum(within - knot, 0) ** 3 + (last - knot) * (3 * (inner - knot) * beyond - tail))

    def recipes(self) -> list[Recipe]:
        return [(Ingredient(self.variable, piece, self.knots),) for piece in self.pieces]

    def uncentred(self) -> list[Blend]:
        return [[(recipe, 1.0)] for recipe in self.recipes()]

    def magnitude(self, spreads: Mapping[str, float]) -> float:
        return 3 * self.variable.magnitude


class Product(NamedTuple):
    """Each column of one basis times each of another. A square is a number times itself."""

    left: Basis
    right: Basis

    @property
    def name(self) -> str:
        return _product_name(self.left.name, self.right.name)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.left.variables + self.right.variables

    @property
    def width(self) -> int:
        return self.left.width * self.right.width

    def column_names(self) -> list[str]:
        return [_product_name(a, b) for a in self.left.column_names() for b in self.right.column_names()]

    def encode(self, values: Values) -> Iterator[Floats | Mask]:
        right = list(self.right.encode(values))
        return (a * b for a in self.left.encode(values) for b in right)

    def recipes(self) -> list[Recipe]:
        return [a + b for a in self.left.recipes() for b in self.right.recipes()]

    def uncentred(self) -> list[Blend]:
        pairs = product(self.left.uncentred(), self.right.uncentred())
        return [[(a + b, times_a * times_b) for a, times_a in left for b, times_b in right] for left, right in pairs]

    def magnitude(self, spreads: Mapping[str, float]) -> float:
        left, right = (spreads[basis.variables[0].name] for basis in self)
        return self.left.magnitude(spreads) * right + self.right.magnitude(spreads) * left


def _product_name(left: str, right: str) -> str:
    return f"{left}^2" if left == right else f"{left}:{right}"


def basis_of(variable: Variable, with_base_level: bool = False) -> Basis:
    """The base level's indicator, if it has one, comes last, so that it is the one found to be aliased."""
    if variable.levels is None:
        return Number(variable)
    others = tuple(range(1, len(variable.levels)))
    return Indicators(variable, (*others, 0) if with_base_level and variable.levels else others)


def basis_from(recipe: Recipe) -> Basis:
    """The basis of one saved column."""
    bases: list[Basis] = [
        Number(variable)
        if level is None
        else Spline(variable, knots, (level,))
        if knots
        else Indicators(variable, (level,))
        for variable, level, knots in recipe
    ]
    return bases[0] if len(bases) == 1 else Product(*bases)


def uncentred(basis: Basis, variables: Set[Variable]) -> Basis:
    """The basis, with no centre for any of these variables."""
    if isinstance(basis, Product):
        return Product(uncentred(basis.left, variables), uncentred(basis.right, variables))
    if isinstance(basis, Number | Spline) and basis.variable in variables:
        return basis._replace(variable=basis.variable._replace(centre=0.0))
    return basis


def is_curve(basis: Basis) -> bool:
    """A spline or a square."""
    return isinstance(basis, Spline) or (isinstance(basis, Product) and basis.left == basis.right)
