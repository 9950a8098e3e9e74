"""Refusing the values that a target, a weight, an exposure or a transformed column cannot have."""

from collections.abc import Callable

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.coding import Coding
from stepsel.design.encoding import needed_column
from stepsel.design.transforms import TRANSFORMS, transformed
from stepsel.errors import DataError
from stepsel.io.blocks import Block
from stepsel.io.table import Column, Table


def refuse_impossible_rows(coding: Coding, table: Table, kept: list[Mask]) -> None:
    """Stop at the first weight, exposure, number of trials or target that the model cannot have."""
    roles = {"a weight": coding.weights, "an exposure": coding.exposure, "a number of trials": coding.trials}
    for role, name in roles.items():
        if name is not None:
            _refuse_nonpositive(table, name, kept, f"cannot be {role}. Make it positive, or empty it to drop the row.")
    target = needed_column(table, coding.target.column)
    if coding.family == "gamma":
        _refuse_nonpositive(
            table, target.name, kept, "is not positive, as a gamma target must be. Leave such rows out with --where."
        )
    if coding.family in ("gaussian", "gamma") or coding.target.levels:
        return
    trials = None if coding.trials is None else needed_column(table, coding.trials)
    remedy = "Correct it; for a rate, give the count and --exposure." if trials is None else "Correct it."
    for column in filter(None, (trials, target)):
        _refuse(table, column, kept, lambda x, _: (x < 0) | (x != x.round()), f"is not a count. {remedy}")
    if trials is not None:
        problem = f"is more than the trials in {trials.name}. Correct one of them."
        _refuse(table, target, kept, lambda x, block: x > block[trials.index], problem)


def refuse_undefined(table: Table, column: Column, transform: str, kept: list[Mask]) -> None:
    remedy = f"Correct it, leave such rows out with --where, or do without {transform}."
    if transform == "log" and column.low == 0:
        remedy = f"Name log1p({column.name}) instead, or leave such rows out with --where."
    if column.low <= 0:
        problem = f"has no {TRANSFORMS[transform].noun}. {remedy}"
        _refuse(table, column, kept, lambda x, _: ~np.isfinite(transformed(transform, x)), problem)


def _refuse_nonpositive(table: Table, name: str, kept: list[Mask], problem: str) -> None:
    if (column := needed_column(table, name)).low <= 0:
        _refuse(table, column, kept, lambda x, _: x <= 0, problem)


def _refuse(
    table: Table, column: Column, kept: list[Mask], is_bad: Callable[[Floats, Floats], Mask], problem: str
) -> None:
    """`is_bad` is given a block's values in the column, and in all columns."""

    def first_bad(block: Block) -> str | None:
        values = block.values[column.index]
        if not (found := kept[block.number] & is_bad(values, block.values)).any():
            return None
        return f"{table.place(int(block.lines[found.argmax()]), column)}: {values[found.argmax()]:.15g} {problem}"

    if message := next(filter(None, table.map(first_bad)), None):
        raise DataError(message)
