"""The target: which family it calls for, and which of two outcomes is the event."""

import shlex
from typing import NamedTuple

import numpy as np

from stepsel.design.bases import Variable
from stepsel.design.levels import level_labels, ordered_levels
from stepsel.errors import DataError, UsageError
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
            raise constant_target(target)
        raise DataError(
            f"A binomial target has two values, and {target.name} has more. If it counts successes, name the number of "
            "tries with --trials; if one of its values means missing, pass that to --na-values."
        )
    if options.event is None:
        is_reversed = word_key(outcomes[0]) in _YES and word_key(outcomes[1]) not in _YES
    else:
        is_reversed = _place_of(options.event, outcomes, target) == 0
    return Response(family, outcomes[::-1] if is_reversed else outcomes)


def constant_target(target: Column) -> DataError:
    return DataError(f"The target {target.name} is constant in the rows used, so there is nothing to explain.")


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
