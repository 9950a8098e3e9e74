"""Numbers that may stand for "no value", such as -999. They are never dropped on a guess, only asked about."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Set

import numpy as np

from stepsel.arrays import Floats
from stepsel.io.blocks import Declared
from stepsel.io.missing import LARGEST_IN_32_BITS
from stepsel.io.table import Column, Fault, Table

_CODE_DIGITS = re.compile(r"9+[789]|8{3,}|7{3,}|3276[78]|65535|214748364[78]")
_FIRST_DIGITS = re.compile(r"9\.[789]|8\.88|7\.77|3\.276|6\.553|2\.147|1\.000000")  # of those, once rounded
_NEGATIVE_CODES = (-9, -77, -88, -999.25, -6999, -7999)  # the last three are those of well logs and data loggers
_LEAST_FILL_VALUE = 1e20  # netCDF and rasters fill their gaps with numbers as large as this
_MOST_OTHER_CODES = 4
_LEAST_OTHER_ROWS = 8
_FAR, _FAR_BEYOND_A_LONG_TAIL = 2, 10  # times the range of the column's other values


def missing_codes(table: Table, declared: Mapping[int, Declared], real: Set[float]) -> Iterator[tuple[Column, Fault]]:
    numeric = [column for column in table.columns if not column.is_text and not column.bad and column.low < column.high]
    for column in (column for column in numeric if column.index in declared):
        for code, label in declared[column.index].suspect_codes.items():
            if code not in real and (table.values(column) == code).any():
                yield column, _question(table, column, code, f"Its label is {label!r}.")

    ends: dict[float, list[Column]] = defaultdict(list)
    for column in numeric:
        ends[column.low].append(column)
        ends[column.high].append(column)
    for value, columns in ends.items():
        if value in real:
            continue
        if looks_like_code(value):
            for column in columns:
                if _is_far(table, column, value) and not _is_price_list(table.values(column)):
                    yield column, _question(table, column, value, "It lies far outside the rest of the column.")
        elif len(columns) > 1 and value < 0 and value % 10 == 0 and _recurs_far_out(table, columns, value):
            for column in columns:
                yield column, _question(table, column, value, "It lies far outside the rest in several columns.")


def looks_like_code(value: float) -> bool:
    if value in _NEGATIVE_CODES or abs(value) >= _LEAST_FILL_VALUE:
        return True
    if not _FIRST_DIGITS.match(f"{abs(value):.6e}"):  # which spares most numbers the slower test
        return False
    return _CODE_DIGITS.fullmatch(re.sub(r"^-?0?|\.", "", _shown(value))) is not None


def _recurs_far_out(table: Table, columns: list[Column], value: float) -> bool:
    """Asked only of negative values: a high one that columns share is usually a cap."""
    far = [column for column in columns if _is_far(table, column, value)]
    return len(far) > 2 or (len(far) == 2 and all((table.values(column) == value).sum() > 1 for column in far))


def _is_far(table: Table, column: Column, value: float) -> bool:
    # If it is near the first rows it is near them all, which spares most columns a pass.
    if _lies_far_from(table.store[0][column.index, :500], value, _FAR) is False:
        return False
    return bool(_lies_far_from(table.values(column), value, _FAR_BEYOND_A_LONG_TAIL))


def _lies_far_from(values: Floats, value: float, beyond_long_tail: float) -> bool | None:
    """None if the other values are too few to say. Further codes, as 999 beside 9999, are peeled off in turn."""
    others = values[np.isfinite(values) & (values != value)]
    answer = _stands_apart(others, value, beyond_long_tail)
    for _ in range(_MOST_OTHER_CODES):
        if answer is not False:
            break
        end = float(others.min() if value < 0 else others.max())
        is_sibling = end.is_integer() and value.is_integer() and abs(end - value) == 1  # as 96 beside 97
        if end * value <= 0 or not (looks_like_code(end) or is_sibling):
            break
        others, value = others[others != end], end
        answer = _stands_apart(others, value, beyond_long_tail)
    return answer


def _stands_apart(others: Floats, value: float, beyond_long_tail: float) -> bool | None:
    if len(others) < _LEAST_OTHER_ROWS or (low := others.min()) == (high := others.max()):
        return None
    if value < 0 <= low and (looks_like_code(value) or low - value > high - low):  # the only value of its sign
        return True
    near = np.sort(others) if value > high else -np.sort(-others)
    bulk, tail = abs(near[int(0.9 * (len(near) - 1))] - near[0]), high - low
    return bool(abs(value - near[-1]) > (beyond_long_tail if tail > 4 * bulk else _FAR) * tail)


def _is_price_list(values: Floats) -> bool:
    distinct = np.unique(values[np.isfinite(values)])[:1000].tolist()
    return Counter(_shown(value)[-1] for value in distinct)["9"] > max(2, len(distinct) / 2)


def _shown(value: float) -> str:
    """Without the digits that storage in 32 bits adds."""
    if value.is_integer() and abs(value) < 1e15:
        return f"{value:.0f}"
    return str(np.float32(value) if abs(value) <= LARGEST_IN_32_BITS and float(np.float32(value)) == value else value)


def _question(table: Table, column: Column, value: float, evidence: str) -> Fault:
    shown = _shown(value)
    return Fault(
        table.first_line(column, value),
        f"is {shown} a code for missing? If so, pass --na-values {shown}; if it is a real value, "
        f"--not-missing {shown}. {evidence}",
        is_of_whole_column=True,
    )
