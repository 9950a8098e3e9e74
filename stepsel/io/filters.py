"""--where and --drop-lines: the rows to leave out. A condition is parsed, and never evaluated as code."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.errors import DataError, UsageError
from stepsel.io.blocks import as_indices
from stepsel.io.cells import numeral, tidy
from stepsel.io.names import NameIndex
from stepsel.io.spellings import is_doubtful, loosely
from stepsel.io.table import Column, Table
from stepsel.io.times import order_in_time
from stepsel.options.reading import RowOptions
from stepsel.phrases import COMPARISONS, listed
from stepsel.records.data import Filtered

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {**COMPARISONS, "=": operator.eq, " in ": operator.eq}
_OPERATOR = re.compile("|".join(_OPERATORS))
_EQUALITIES = (operator.eq, operator.ne)
_DAY = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_TIME_OF_DAY = re.compile(r"(?<=\d)[ T]\d\d?:\d\d.*")
_ITEM = re.compile(r"""(?:^|,)(\s*(?:"[^"]*"|'[^']*')\s*(?=,|$)|[^,]*)""")


class Condition(NamedTuple):
    text: str
    column: int
    operator: str
    values: list[str]  # any one of which may meet it


def parse_condition(text: str, names: NameIndex) -> Condition:
    found = list(_OPERATOR.finditer(text))
    if not found:
        raise UsageError(
            f"--where {text!r}: write a column, one of {' '.join(COMPARISONS)} in, and a value. In a shell, quote it: "
            "--where 'year<2010'."
        )
    at = next((each for each in found if names.find(text[: each.start()]) is not None), found[0])
    values = _ITEM.findall(text[at.end() :]) if at[0] == " in " else [text[at.end() :]]
    unquoted = [re.sub(r"""^(["'])(.*)\1$""", r"\2", tidy(value)) for value in values]
    return Condition(text.strip(), names.get(text[: at.start()], "--where"), at[0], unquoted)


def columns_tested(texts: Sequence[str], names: NameIndex) -> set[int]:
    """Of these conditions, as far as they are among `names`."""
    return {j for text in texts for at in _OPERATOR.finditer(text) if (j := names.find(text[: at.start()])) is not None}


def left_out(table: Table, options: RowOptions, conditions: list[Condition]) -> tuple[Ints, list[Filtered]]:
    """Their lines, and how many rows each filter cost beyond those before it."""
    lines = np.concatenate(table.lines)
    kept = np.ones(len(lines), dtype=bool)
    costs: list[Filtered] = []
    for first, last in options.dropped_ranges():
        if not (is_named := (lines >= first) & (lines <= last)).any():
            raise UsageError(f"--drop-lines: {table.positions.unit} {first:,} of {table.name} is no row of data.")
        kept &= ~is_named
    if options.drop_lines:
        costs.append({"filter": f"--drop-lines {','.join(options.drop_lines)}", "rows": int((~kept).sum())})
    bad: list[tuple[Column, Mask]] = []  # a bad cell is an error only if no other condition leaves its row out
    for condition in conditions:
        column = table.columns[condition.column]
        values = table.values(column)
        if column.unit and column.fault:
            table.refuse_faults([column])
        bad.append((column, is_bad := np.isinf(values)))
        meets = is_bad | _meets(condition, column, np.where(is_bad, np.nan, values), table.decimal) & ~np.isnan(values)
        costs.append({"filter": f"--where {condition.text}", "rows": int((kept & ~meets).sum())})
        kept &= meets
    if undecided := [column for column, is_bad in bad if is_bad[kept].any()]:
        table.refuse_faults(undecided)
    if not kept.any():
        raise DataError(f"No row of {table.name} is left after {listed([cost['filter'] for cost in costs])}.")
    return lines[~kept], costs


def _meets(condition: Condition, column: Column, values: Floats, decimal: str) -> Mask:
    compare = _OPERATORS[condition.operator]
    if not column.is_text:
        return np.asarray(
            np.any([_compared(compare, values, _number(condition, each)) for each in condition.values], 0)
        )
    if column.overflows:
        raise DataError(f"--where: {column.name} has too many different texts to compare.")
    by_label = np.any([_of_labels(condition, each, column, decimal) for each in condition.values], axis=0)
    result: Mask = np.append(by_label, False)[as_indices(values)]
    return result


def _compared(compare: Callable[[Any, Any], Any], values: Floats, bound: float) -> Any:
    """A value that is the bound as stored in 32 bits counts as the bound."""
    with np.errstate(over="ignore"):
        is_bound = (values == float(np.float32(bound))) & (not bound.is_integer())
    return compare(np.where(is_bound, bound, values), bound)


def _number(condition: Condition, text: str) -> float:
    if (found := numeral(text)) is None or np.isnan(found.point) or "," in text:
        raise UsageError(
            f"--where {condition.text!r}: {text!r} is not a number, written with a decimal point. For several "
            "conditions, repeat --where."
        )
    if abs(found.point) >= 2**53 and text.lstrip("+-").isdigit() and _OPERATORS[condition.operator] in _EQUALITIES:
        raise UsageError(f"--where {condition.text!r}: {text} has too many digits to match exactly. Use --drop-lines.")
    return found.point


def _of_labels(condition: Condition, value: str, column: Column, decimal: str) -> Any:
    compare, labels = _OPERATORS[condition.operator], column.labels
    if _DAY.fullmatch(value):  # which stands for all its hours
        labels = [_TIME_OF_DAY.sub("", label) for label in labels]
    if compare in _EQUALITIES:
        key, is_exact = loosely(value, True, "."), column.declared.kind == "categorical" and value in labels
        same = np.array(
            [
                label == value
                or (
                    not is_exact
                    and loosely(label, True, decimal) == key
                    and not (value in labels and is_doubtful(label, value))
                )
                for label in labels
            ]
        )
        if not same.any():
            hint = NameIndex(labels, "level").hint(value)
            raise UsageError(f"--where {condition.text!r}: {column.name} has no level {value!r}. {hint}")
        return compare(same, True)
    numbers = [found.under(decimal) for label in labels if (found := numeral(label))]
    if len(numbers) == len(labels):
        return compare(np.array(numbers), _number(condition, value))
    order = order_in_time([*labels, value], column, "--where")
    return compare(order[:-1], order[-1])
