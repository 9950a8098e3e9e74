"""The target: which family it calls for, which of two outcomes is the event, and which values it may have."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.bases import Variable
from stepsel.design.coding import Coding
from stepsel.design.encoding import level_labels, needed_column, ordered_levels
from stepsel.design.transforms import TRANSFORMS, transformed
from stepsel.errors import DataError, UsageError
from stepsel.io.blocks import Block
from stepsel.io.spellings import matching_label, word_key
from stepsel.io.table import Column, Table
from stepsel.options.design import FamilyOptions
from stepsel.records.model import Family

_YES = ("yes", "y", "true", "positive", "present", "success", "ja", "oui", "si", "sí", "예")


class Response(NamedTuple):
    family: Family
    outcomes: tuple[str, ...] | None = None  # of a yes/no target: the other outcome, then the event

    def variable(self, column: Column) -> Variable:
        """For any family but the Gaussian, whose target is centred."""
        return Variable(column.name, levels=self.outcomes, unit=None if self.outcomes else column.unit)


def response_of(table: Table, target: Column, options: FamilyOptions, is_transformed: bool) -> Response:
    outcomes = None if options.trials else _two_outcomes(table, target)
    implied: Family | None = "poisson" if options.exposure else "binomial" if options.trials or options.event else None
    is_yes_or_no = outcomes and not is_transformed and not _has_two_by_chance(table, target)
    family = options.family or implied or ("binomial" if is_yes_or_no else "gaussian")
    if is_transformed and family != "gaussian":
        raise UsageError(f"Do not transform the target of a {family} model, whose link does that job.")
    if family != "binomial" or options.trials:
        return Response(family)
    if outcomes is None:
        if target.low >= target.high or len(set(target.labels)) == 1:
            raise DataError(f"The target {target.name} is constant in the rows used, so there is nothing to explain.")
        raise DataError(
            f"A binomial target has two values, and {target.name} has more. If it counts successes, name the number of "
            "tries with --trials; if one of its values means missing, pass that to --na-values."
        )
    if options.event is None:
        is_reversed = word_key(outcomes[0]) in _YES and word_key(outcomes[1]) not in _YES
    else:
        is_reversed = _place_of(options.event, outcomes, target) == 0
    return Response(family, outcomes[::-1] if is_reversed else outcomes)


def _two_outcomes(table: Table, column: Column) -> tuple[str, ...] | None:
    """In order, if the column has exactly two values."""
    if column.is_text:
        labels = set(level_labels(table, column)[0])
        return tuple(ordered_levels(table, column, labels)) if len(labels) == 2 else None
    ends = (column.low, column.high)
    if column.low >= column.high or not all(
        table.map(lambda block: (np.isin(values := block.values[column.index], ends) | np.isnan(values)).all())
    ):
        return None
    return tuple(repr(end + 0.0).removesuffix(".0") for end in ends)


def _has_two_by_chance(table: Table, column: Column) -> bool:
    """Numbers such as 3, 4, 4 are a few measurements, and no code for yes and no."""
    if column.is_text or (column.low, column.high) == (0, 1):
        return False
    values = table.values(column)
    return any(np.count_nonzero(values == end) == 1 for end in (column.low, column.high))


def _place_of(event: str, outcomes: tuple[str, ...], column: Column) -> int:
    if (label := matching_label(event, outcomes)) is None:
        raise UsageError(
            f"--event must be one of the values of {column.name}: {' or '.join(map(shlex.quote, outcomes))}."
        )
    return outcomes.index(label)


def refuse_impossible_rows(coding: Coding, table: Table, kept: list[Mask]) -> None:
    """Stop at the first weight, exposure, number of trials or target that the model cannot have."""
    roles = {"a weight": coding.weights, "an exposure": coding.exposure, "a number of trials": coding.trials}
    for role, name in roles.items():
        if name is not None:
            refuse_nonpositive(table, name, kept, f"cannot be {role}. Make it positive, or empty it to drop the row.")
    target = needed_column(table, coding.target.column)
    if coding.family == "gamma":
        refuse_nonpositive(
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


def refuse_nonpositive(table: Table, name: str, kept: list[Mask], problem: str) -> None:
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
