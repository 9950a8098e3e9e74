"""What a report says of a search, and what passes between a search and an analyst who steers it."""

from typing import Literal, NamedTuple, NotRequired, TypeAlias, TypedDict

from stepsel.records.model import Coefficient, Estimator, FitStatistics, StepStatistics, TermTest, Test
from stepsel.records.trust import Scheme
from stepsel.records.values import Statistic

StopReason: TypeAlias = Literal[
    "none_qualifies", "perfect_fit", "cycle", "no_error_df", "max_steps", "max_terms", "stopped_by_hand"
]


class Candidate(TermTest):
    action: Literal["enter", "remove"]
    with_terms: list[str]
    score: Statistic


class Step(Candidate, StepStatistics):
    step: int
    by_hand: bool
    candidates: NotRequired[list[Candidate]]


class Subset(FitStatistics):
    size: int
    rank: int
    terms: list[str]


class PathPoint(TypedDict):
    penalty: float
    terms: list[str]
    cv_error: Statistic
    cv_std_error: Statistic
    explained: Statistic
    std_estimates: list[Statistic]  # for each of `terms`; None for a forced one


class Entry(TypedDict):
    """A term's first place on the path."""

    step: int
    term: str
    penalty: float
    selected: bool


class Refit(TypedDict):
    """The lasso's terms, with no penalty."""

    estimator: Estimator
    fit: FitStatistics
    coefficients: list[Coefficient]


class LassoSummary(TypedDict):
    penalty: float
    penalty_min: Statistic
    penalty_1se: Statistic
    df: float
    folds: int
    scheme: Scheme | None
    path: list[PathPoint]
    entries: list[Entry]
    refit: Refit | None


class NewRowScores(TypedDict):
    mspr: Statistic
    mean_deviance: NotRequired[Statistic]
    validation_auc: NotRequired[Statistic]


class ComparedCoefficient(Coefficient):
    is_base: bool


class ComparedModel(FitStatistics, NewRowScores):
    name: str
    terms: list[str]
    curves: NotRequired[dict[str, str]]
    coefficients: NotRequired[list[ComparedCoefficient]]
    penalty: NotRequired[Statistic]


class NestedTest(Test):
    reduced: str
    full: str


class Question(NamedTuple):
    """What an analyst is shown before each step of a search by hand."""

    step: int
    terms: list[str]
    candidates: list[Candidate]
    proposed: Candidate | None
    complaint: str  # why the last answer could not be used, if it could not


class Answer(NamedTuple):
    action: Literal["accept", "move", "undo", "stop"]
    term: str = ""
