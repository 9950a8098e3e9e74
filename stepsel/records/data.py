"""What a report says of the input, and of its columns."""

from typing import NotRequired, TypedDict

from stepsel.records.values import Statistic

STRONG_PAIR = 0.8  # the correlation from which two predictors are listed


class Ignored(TypedDict):
    column: str
    reason: str


class Filtered(TypedDict):
    filter: str
    rows: int


class Reading(TypedDict):
    format: str
    encoding: NotRequired[str]
    separator: NotRequired[str]
    decimal: NotRequired[str]
    header_line: NotRequired[int | None]
    sheet: NotRequired[str]
    files: NotRequired[int]


class DataSummary(TypedDict):
    file: str
    sha256: str
    reading: Reading
    rows_read: int
    rows_used: int
    rows_dropped: int
    missing: dict[str, int]
    ignored: list[Ignored]
    filtered: NotRequired[list[Filtered]]


class ColumnSummary(TypedDict):
    column: str
    kind: str
    count: int
    missing: int
    bad: int
    distinct: int | None
    mean: Statistic
    sd: Statistic
    min: Statistic
    q1: Statistic
    median: Statistic
    q3: Statistic
    max: Statistic
    histogram: list[int]
    levels: dict[str, int]


class Correlation(TypedDict):
    column: str
    r: Statistic
    p_value: Statistic
    n: NotRequired[int]


class Pair(Correlation):
    other: str
