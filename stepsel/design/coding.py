"""A coding: all that is needed to turn any table's rows into a target, weights and design columns."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stepsel.arrays import Floats
from stepsel.design.bases import OTHER_LEVEL, Basis, Ingredient, Number, Recipe, Spline, Variable, basis_from
from stepsel.design.transforms import TRANSFORMS
from stepsel.records.model import Family, SavedCoding, SavedPart, SavedVariable


@dataclass(frozen=True, eq=False, repr=False)
class Coding:
    """The design columns are those of `bases`, in order. In a design, basis i is that of term i."""

    target: Variable
    weights: str | None  # a column's name
    bases: tuple[Basis, ...]
    family: Family = "gaussian"
    exposure: str | None = None
    trials: str | None = None

    @property
    def event(self) -> str | None:
        return None if self.target.levels is None else self.target.levels[1]

    @property
    def side_columns(self) -> list[str]:
        """Those that fitting needs, besides the target and the variables."""
        return [name for name in (self.weights, self.exposure, self.trials) if name is not None]

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(variable for basis in self.bases for variable in basis.variables))

    @cached_property
    def width(self) -> int:
        return sum(basis.width for basis in self.bases)

    @cached_property
    def recipes(self) -> list[Recipe]:
        return [recipe for basis in self.bases for recipe in basis.recipes()]

    def column_names(self) -> list[str]:
        return [name for basis in self.bases for name in basis.column_names()]

    def column_terms(self) -> list[str]:
        """For each design column, the name of its term."""
        return [basis.name for basis in self.bases for _ in range(basis.width)]

    def curves(self) -> dict[str, str]:
        """The terms that cannot change alone, so that their own coefficients say little; each with the one it follows.

        A square or spline follows its parent or, in a lasso without that, the first of them. Others follow themselves.
        """
        forms = Counter(variable.column for variable in self.variables)
        found = {b.name: b.name for b in self.bases if all(forms[variable.column] > 1 for variable in b.variables)}
        leaders = {basis.variable: basis.name for basis in self.bases if isinstance(basis, Number)}
        for basis in self.bases:
            if isinstance(basis, Spline) or basis.variables[1:] == basis.variables[:1]:
                leader = leaders.setdefault(basis.variables[0], basis.name)
                found |= {leader: leader, basis.name: leader}
        return found

    def only(self, bases: Iterable[int]) -> "Coding":
        """Without the other bases, nor those that have no column."""
        return replace(self, bases=tuple(self.bases[i] for i in sorted(bases) if self.bases[i].width))

    def uncentring(self) -> Floats:
        """M such that [1, columns] @ M is the same columns made from values that were not centred."""
        position = {recipe: j + 1 for j, recipe in enumerate(self.recipes)} | {(): 0}
        matrix = np.zeros((len(position), len(position)))
        matrix[0, 0] = 1
        for j, blend in enumerate((blend for basis in self.bases for blend in basis.uncentred()), 1):
            for recipe, multiple in blend:
                if multiple:
                    matrix[position[recipe], j] += multiple
        return matrix

    def magnitudes(self, spreads: Mapping[str, float]) -> Floats:
        """Of each design column and the target."""
        by_basis = np.array([basis.magnitude(spreads) for basis in self.bases])
        return np.append(by_basis.repeat([basis.width for basis in self.bases]), self.target.magnitude)

    def saved(self) -> SavedCoding:
        place = {variable: i for i, variable in enumerate(self.variables)}
        return {
            "family": self.family,
            "target": _saved_variable(self.target),
            "weights": self.weights,
            "exposure": self.exposure,
            "trials": self.trials,
            "variables": list(map(_saved_variable, self.variables)),
            "columns": [[_saved_part(part, place) for part in recipe] for recipe in self.recipes],
        }

    @classmethod
    def loaded(cls, saved: SavedCoding) -> "Coding":
        """With a basis for each column. Raises ValueError or LookupError if the record does not hang together."""
        variables = list(map(_loaded_variable, saved["variables"]))
        if any(len(column) not in (1, 2) for column in saved["columns"]):
            raise ValueError("a column has the wrong number of parts")
        recipes = [tuple(_loaded_part(part, variables) for part in column) for column in saved["columns"]]
        target, bases = _loaded_variable(saved["target"]), tuple(map(basis_from, recipes))
        return cls(target, saved["weights"], bases, saved["family"], saved["exposure"], saved["trials"])


def _saved_variable(variable: Variable) -> SavedVariable:
    return {
        "column": variable.column,
        "log": variable.transform == "log",
        "transform": variable.transform or None,
        "centre": variable.centre,
        "levels": None if variable.levels is None else list(variable.levels),
        "missing_as_level": variable.missing_as_level,
        "unit": variable.unit,
        "pooled": variable.is_pooled,
    }


def _saved_part(part: Ingredient, place: Mapping[Variable, int]) -> SavedPart:
    saved: SavedPart = {"variable": place[part.variable], "level": part.level}
    return saved | {"knots": list(part.knots)} if part.knots else saved


def _loaded_variable(saved: SavedVariable) -> Variable:
    levels = None if saved["levels"] is None else tuple(saved["levels"])
    transform, is_pooled = "log" if saved["log"] else saved.get("transform") or "", saved.get("pooled", False)
    if (transform and transform not in TRANSFORMS) or (is_pooled and OTHER_LEVEL not in (levels or ())):
        raise ValueError(f"the transform or levels of {saved['column']} are impossible")
    return Variable(
        saved["column"], transform, saved["centre"], levels, saved["missing_as_level"], saved.get("unit"), is_pooled
    )


def _loaded_part(saved: SavedPart, variables: list[Variable]) -> Ingredient:
    variable, knots = variables[saved["variable"]], tuple(saved.get("knots", ()))
    possible = range(len(knots) - 2) if knots else (None,) if variable.levels is None else range(len(variable.levels))
    if saved["variable"] < 0 or saved["level"] not in possible or (np.diff(knots) <= 0).any():
        raise ValueError("a column refers to a level or knot that is not there")
    return Ingredient(variable, saved["level"], knots)
