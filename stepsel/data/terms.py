"""Terms: the groups of design columns that enter and leave a model whole."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations, product
from typing import NamedTuple

from stepsel.data.coding import DesignColumn, Part, Variable, product_name
from stepsel.errors import DataError
from stepsel.phrases import listed

MOST_DESIGN_COLUMNS = 5_000


class Term(NamedTuple):
    name: str
    columns: range
    parents: tuple[int, ...] = ()  # the terms that a square or product is made from


def width(variable: Variable) -> int:
    return 1 if variable.levels is None else len(variable.levels) - 1


def refuse_too_wide(variables: Sequence[Variable], built: int) -> None:
    """`built` counts the columns of squares and products."""
    total = sum(map(width, variables)) + built
    if total <= MOST_DESIGN_COLUMNS:
        return
    widest = [f"{v.name} ({width(v) + 1:,} levels)" for v in sorted(variables, key=width)[::-1][:3] if width(v) > 20]
    raise DataError(
        f"The candidates make {total:,} design columns; stepsel takes at most {MOST_DESIGN_COLUMNS:,}. "
        + (f"The widest: {listed(widest)}. " if widest else "")
        + "Narrow them with --predictors or --exclude"
        + (", or build fewer with --interactions-of and --squares-of." if built else ".")
    )


def pairs_among(variables: Sequence[Variable], chosen: Collection[int]) -> Iterable[tuple[int, ...]]:
    """Every pair of the chosen variables; for a single one, its pairs with all the others."""
    if len(chosen) == 1:
        return [tuple(sorted((*chosen, other))) for other in range(len(variables)) if other not in chosen]
    widths = [width(variables[v]) for v in chosen]
    refuse_too_wide(variables, (sum(widths) ** 2 - sum(w * w for w in widths)) // 2)
    return combinations(sorted(chosen), 2)


def build_terms(
    variables: Sequence[Variable], built: Collection[tuple[int, ...]], intercept: bool
) -> tuple[dict[tuple[int, ...], Term], tuple[DesignColumn, ...]]:
    """A term for each variable, then the squares, then the products, keyed by their variables; and their columns."""
    refuse_too_wide(variables, sum(width(variables[a]) * width(variables[b]) for a, b in built))
    terms: dict[tuple[int, ...], Term] = {}
    columns: list[DesignColumn] = []
    for key in [*((v,) for v in range(len(variables))), *sorted(built, key=lambda pair: (pair[0] != pair[1], pair))]:
        made = list(product(*(_parts(v, variables[v]) for v in key)))
        if len(key) == 1 and variables[key[0]].levels and not intercept:
            made.append((Part(key[0], 0),))  # nothing else stands for the base level; last, so it is the one aliased
        name = product_name([variables[v].name for v in key])
        parents = tuple(dict.fromkeys(key)) if len(key) > 1 else ()
        terms[key] = Term(name, range(len(columns), len(columns) + len(made)), parents)
        columns += made
    return terms, tuple(columns)


def _parts(index: int, variable: Variable) -> list[Part]:
    return [Part(index)] if variable.levels is None else [Part(index, i) for i in range(1, len(variable.levels))]
