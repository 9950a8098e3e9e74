"""What a report says of how far a model can be trusted."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from stepsel.records.model import Located
from stepsel.records.values import Statistic

Scheme: TypeAlias = Literal["random", "clusters", "copies", "runs", "forward"]  # how rows were dealt


class RefittedCoefficient(TypedDict):
    name: str
    estimate: Statistic
    std_error: Statistic
    new_estimate: Statistic
    new_std_error: Statistic


class FamilyMeasures(TypedDict, total=False):
    """Of a generalised linear model, on new rows. The last three are for a binomial one."""

    mean_deviance: Statistic
    deviance_explained: Statistic
    auc: Statistic
    brier: Statistic
    calibration_slope: Statistic


class Measures(FamilyMeasures, total=False):
    """With those of a transformed target, in the column's own units."""

    own_rmse: Statistic
    own_mae: Statistic
    own_r2: Statistic


class Validation(Measures):
    kind: Literal["file", "holdout", "cv"]
    n: int
    n_unscored: int
    mspr: Statistic
    r2: Statistic
    sse: NotRequired[Statistic]
    rmse: NotRequired[Statistic]
    mae: NotRequired[Statistic]
    scheme: NotRequired[Scheme]
    fitted_mse: NotRequired[Statistic]
    fitted_mean_deviance: NotRequired[Statistic]
    folds: NotRequired[int]
    failed_folds: NotRequired[int]
    tuning: NotRequired[bool]  # whether these folds also chose the penalty
    coefficients: NotRequired[list[RefittedCoefficient]]


class Inclusion(TypedDict):
    term: str
    selected: bool
    inclusion_bootstrap: Statistic
    inclusion_subsample: Statistic


class Spread(TypedDict):
    name: str
    term: str
    full_estimate: Statistic
    full_std_error: Statistic
    median: Statistic
    low: Statistic
    high: Statistic
    rmsd_ratio: Statistic
    conditional_bias: Statistic


class ModelFrequency(TypedDict):
    terms: list[str]
    frequency: float


class LevelRange(TypedDict):
    low: float
    high: float
    terms: list[str]


class DecidingRow(Located):
    terms: list[str]


class Stability(TypedDict):
    bootstraps: int
    subsamples: int
    failed_bootstraps: int
    failed_subsamples: int
    selected_frequency: Statistic
    rows_tried: int
    terms: list[Inclusion]
    coefficients: list[Spread]
    models: list[ModelFrequency]
    levels: list[LevelRange]
    deciding_rows: list[DecidingRow]
    verdict: str


class Check(TypedDict):
    saved_terms: list[str]
    saved_mse: Statistic
    same_data: bool
    same_terms: bool
    added: list[str]
    removed: list[str]


class Gate(TypedDict):
    requirement: str
    value: Statistic
    passed: bool
