"""Which options each command takes, as the types of its function's keywords."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

if TYPE_CHECKING:
    from stepsel.records import Answer, Question

Names: TypeAlias = str | Sequence[str]
Ask: TypeAlias = Callable[["Question"], "Answer"]

DIRECTIONS = ("backward", "forward", "stepwise")


class ReadOptions(TypedDict, total=False):
    sep: str
    decimal: str
    encoding: str
    skip_rows: int
    no_header: bool
    na_values: Names
    sheet: str
    jobs: int


class ColumnOptions(ReadOptions, total=False):
    predictors: Names
    exclude: Names
    categorical: Names


class DescribeOptions(ColumnOptions, total=False):
    complete_rows: bool


class RowOptions(ColumnOptions, total=False):
    target: str
    max_missing: float
    allow_row_loss: bool


class CorrOptions(RowOptions, total=False):
    method: str
    top: int
    min_abs: float


class DesignOptions(RowOptions, total=False):
    include: Names
    weights: str
    no_intercept: bool
    log: Names
    squares: bool
    interactions: bool
    squares_of: Names
    interactions_of: Names
    missing_as_level: bool


class ValidatedOptions(DesignOptions, total=False):
    validate: Any
    holdout: float
    cv: int | str
    seed: int


class FitOptions(ValidatedOptions, total=False):
    confidence: float
    diagnostics: bool
    robust: str
    require: Names


class LevelOptions(TypedDict, total=False):
    sle: float
    sls: float


class RuleOptions(LevelOptions, total=False):
    criterion: str
    start: Names
    max_steps: int
    max_terms: int


class StepOptions(FitOptions, RuleOptions, total=False):
    details: bool
    interactive: Ask


class SizeOptions(TypedDict, total=False):
    min_size: int
    max_size: int
    time_limit: float


class SubsetOptions(FitOptions, SizeOptions, total=False):
    criterion: str
    best: int
    top: int
    all: bool


class CompareOptions(ValidatedOptions, LevelOptions, total=False):
    models: Mapping[str, Names] | Sequence[str]
    time_limit: float


class StabilityOptions(FitOptions, RuleOptions, SizeOptions, total=False):
    method: str
    resamples: int


class PredictOptions(ReadOptions, total=False):
    interval: str
    confidence: float


class CheckOptions(ReadOptions, total=False):
    require: Names
    same_terms: bool


OPTIONS: dict[str, frozenset[str]] = {
    "describe": DescribeOptions.__optional_keys__,
    "corr": CorrOptions.__optional_keys__,
    "fit": FitOptions.__optional_keys__,
    **dict.fromkeys(DIRECTIONS, StepOptions.__optional_keys__),
    "allsubsets": SubsetOptions.__optional_keys__,
    "compare": CompareOptions.__optional_keys__,
    "stability": StabilityOptions.__optional_keys__,
    "predict": PredictOptions.__optional_keys__,
    "check": CheckOptions.__optional_keys__,
}
