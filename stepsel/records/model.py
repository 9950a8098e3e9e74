"""What a report says of one model, and what it saves for scoring new rows."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from stepsel.records.values import Statistic

INTERCEPT = "Intercept"
HIGH_VIF = 10
LARGEST_POWER = 5.0  # in size, that Box-Cox tries
STANDS_OUT = 0.05  # the adjusted p-value below which a term is not put down to chance
HIGHER_IS_BETTER = ("r2", "adj_r2", "pred_r2", "pseudo_r2", "auc", "validation_auc")

Family: TypeAlias = Literal["gaussian", "binomial", "poisson", "negbin", "gamma"]
Estimator: TypeAlias = Literal["maximum_likelihood", "firth", "penalised"]
SHRINKABLE = ("gaussian", "binomial", "poisson")  # the families that have a lasso


class StepStatistics(TypedDict):
    n: int
    parameters: int
    sse: Statistic
    rmse: Statistic
    r2: Statistic
    adj_r2: Statistic
    cp: Statistic
    aic: Statistic
    aicc: Statistic
    sbc: Statistic
    ebic: NotRequired[Statistic]
    deviance: NotRequired[Statistic]
    log_likelihood: NotRequired[Statistic]
    pseudo_r2: NotRequired[Statistic]


class FitStatistics(StepStatistics):
    press: Statistic
    pred_r2: Statistic
    auc: NotRequired[Statistic]
    brier: NotRequired[Statistic]


def without_press(statistics: FitStatistics) -> FitStatistics:
    return {**statistics, "press": None, "pred_r2": None}


class Test(TypedDict):
    df: int
    f: Statistic
    chi2: NotRequired[Statistic]
    p_value: Statistic


class TermTest(Test):
    term: str


class FinalTest(TermTest):
    p_adjusted: NotRequired[Statistic]
    p_robust: NotRequired[Statistic]
    gvif: NotRequired[Statistic]


class SequentialTest(TermTest):
    ss: Statistic
    deviance: NotRequired[Statistic]


class TermSize(TypedDict):
    """A whole term's share in the fit."""

    term: str
    df: int
    gvif: Statistic
    std_estimate: Statistic


class AnovaRow(Test):
    source: Literal["model", "error", "total"]
    ss: Statistic
    ms: Statistic
    deviance: NotRequired[Statistic]


class Coefficient(TypedDict):
    name: str
    term: str
    estimate: Statistic
    std_error: Statistic
    t: Statistic
    z: NotRequired[Statistic]
    p_value: Statistic
    ci_low: Statistic
    ci_high: Statistic
    std_estimate: Statistic
    vif: Statistic
    ratio: NotRequired[Statistic]
    ratio_low: NotRequired[Statistic]
    ratio_high: NotRequired[Statistic]
    percent: NotRequired[Statistic]
    percent_low: NotRequired[Statistic]
    percent_high: NotRequired[Statistic]


def is_inflated(size: TermSize) -> bool:
    """Its GVIF for each column is on the scale of a VIF."""
    return bool((size["gvif"] or 0) ** (1 / max(size["df"], 1)) > HIGH_VIF)


class SavedVariable(TypedDict):
    column: str
    log: bool
    centre: float
    levels: list[str] | None
    missing_as_level: bool
    unit: NotRequired[str | None]
    transform: NotRequired[str | None]
    pooled: NotRequired[bool]


class SavedPart(TypedDict):
    variable: int
    level: int | None
    knots: NotRequired[list[float]]


class SavedCoding(TypedDict):
    family: Family
    target: SavedVariable
    weights: str | None
    exposure: str | None
    trials: str | None
    variables: list[SavedVariable]
    columns: list[list[SavedPart]]


class SavedPredictor(SavedCoding):
    """All that scoring new rows needs. The arrays run over the constant, then `columns`."""

    estimates: list[float]
    covariance_root: list[list[float]] | None
    constraints: list[list[float]]
    mse: float | None
    error_df: int | None
    mean_weight: NotRequired[float]
    widening: NotRequired[float]
    smearing: NotRequired[float | None]
    shape: NotRequired[float | None]
    null_estimate: NotRequired[float]
    mean_deviance: NotRequired[float]
    shrunken: NotRequired[bool]


class FamilyFacts(TypedDict, total=False):
    """What a plain least-squares model lacks."""

    events: Statistic
    cases: Statistic
    dispersion: Statistic
    shape: Statistic
    estimator: Estimator


class ModelSummary(FamilyFacts):
    target: str
    family: Family
    event: str | None
    terms: list[str]
    curves: NotRequired[dict[str, str]]
    forced: list[str]
    candidate_columns: list[str]
    fit: FitStatistics
    anova: list[AnovaRow]
    coefficients: list[Coefficient]
    term_tests: list[FinalTest]
    term_sizes: NotRequired[list[TermSize]]
    sequential: NotRequired[list[SequentialTest] | None]
    predictor: SavedPredictor


class DiagnosticTest(TypedDict):
    test: str
    statistic: Statistic
    p_value: Statistic
    meaning: str


class Located(TypedDict):
    file: NotRequired[str]  # if the input has several
    line: int


class InfluentialRow(Located):
    residual: Statistic
    studentized: Statistic
    leverage: Statistic
    cooks_d: Statistic


class BoxCox(TypedDict):
    power: float
    low: Statistic
    high: Statistic


class Diagnostics(TypedDict):
    tests: list[DiagnosticTest]
    condition_number: Statistic
    influential_rows: list[InfluentialRow]
    box_cox: NotRequired[BoxCox | None]
