"""What a fitted model offers, in any family: scores, predictions, a summary and its rows.

A row is coded as [1, design columns], and arrays of rows are shaped (columns, rows).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.coding import Coding
from stepsel.design.sample import Sample
from stepsel.records.model import (
    AnovaRow,
    Coefficient,
    Diagnostics,
    FamilyFacts,
    FitStatistics,
    SavedPredictor,
    SequentialTest,
    TermSize,
)
from stepsel.records.notes import Note
from stepsel.records.trust import Measures


class Scorer(Protocol):
    """A model's estimates alone: light enough to make in each fold, and to send between processes."""

    @property
    def columns(self) -> Sequence[int]:
        """The design columns that it reads."""

    @property
    def estimates(self) -> Floats:
        """Of the constant and those columns, centred."""

    def can_score(self, rows: Floats) -> Mask: ...

    def predict(self, rows: Floats, offsets: Floats | None = None) -> Floats:
        """The target's mean, less its centre."""

    def working(self, rows: Floats, target: Floats, offsets: Floats | None) -> tuple[Floats, Floats]:
        """Each row's residual on the scale of the estimates, and its precision there."""

    def evidence(self, rows: Floats, target: Floats, offsets: Floats | None) -> Floats:
        """What `measures` needs to know of each row, shaped (any, rows)."""

    def measures(self, evidence: Floats, weights: Floats) -> Measures:
        """The family's own measures of error. The evidence may come from several scorers."""


class Predictor(Protocol):
    """What a report saves of a model."""

    @property
    def coding(self) -> Coding: ...

    @property
    def scorer(self) -> Scorer: ...

    @property
    def covariance_root(self) -> Floats | None:
        """G, where G @ G.T is the covariance of the estimates; None if they have no standard errors."""

    @property
    def error_df(self) -> int | None:
        """Of t; None for the normal distribution."""

    @property
    def smearing(self) -> float | None:
        """For the mean of a transformed target, if it has one."""

    def require(self, interval: str) -> None:
        """Raise an error if the model has no such interval."""

    def interval(self, rows: Floats, offsets: Floats | None, confidence: float, weights: Floats | None) -> list[Floats]:
        """The lower and upper ends: for new rows of these weights or, without any, for the mean."""

    def fitted_loss(self, mean_weight: float = 1.0) -> float:
        """The MSE or mean deviance as fitted. `mean_weight` is used if the model did not save its own."""

    def widened(self, mean_loss: float, parameters: int, rows: int) -> "Predictor":
        """With intervals for new rows that allow for this loss on such rows, if it is more than the fit foresees."""

    def saved(self) -> SavedPredictor: ...


class ErrorKind(NamedTuple):
    """Which standard errors are wanted. By default, the classical ones."""

    hc3: bool = False
    clusters: Ints | None = None  # of each of the model's rows

    @property
    def is_robust(self) -> bool:
        return self.hc3 or self.clusters is not None


CLASSICAL = ErrorKind()


class Summary(NamedTuple):
    """A model as a report gives it."""

    statistics: FitStatistics
    anova: list[AnovaRow]
    coefficients: list[Coefficient]
    robust_p_values: dict[str, float] | None  # of each whole term, by its name
    predictor: Predictor
    notes: list[Note]
    sizes: list[TermSize]
    facts: FamilyFacts = {}  # noqa: RUF012


class RowFits(NamedTuple):
    """Each row's share in a fit. Residuals are weighted; fitted values are in the target's units."""

    lines: Ints
    fitted: Floats
    residuals: Floats
    leverages: Floats
    cooks_d: Floats  # NaN at leverage 1
    studentized: Floats  # likewise
    observed: Floats
    weights: Floats


class Model(Protocol):
    """Some terms with estimates, on some rows. Arrays run over the constant, then the model's columns."""

    @property
    def sample(self) -> Sample:
        """Its rows, coded with its terms alone."""

    @property
    def scorer(self) -> Scorer: ...

    @property
    def estimable(self) -> Mask: ...

    @property
    def error_df(self) -> int: ...

    def estimates(self) -> Floats:
        """For the columns as the data has them; NaN where aliased."""

    def redefined(self, expected: Mask) -> Mask:
        """The coefficients that mean something else, because a column `expected` to be estimable depends on theirs."""

    def coefficients(self, confidence: float = 0.95, errors: ErrorKind = CLASSICAL) -> list[Coefficient]: ...

    def summary(self, confidence: float, errors: ErrorKind) -> Summary: ...

    def rows(self) -> RowFits: ...

    def to_statsmodels(self, errors: ErrorKind) -> Any: ...


class FittedModel(Model, Protocol):
    """One at the maximum of its likelihood, so that it can be tested."""

    @property
    def root(self) -> Floats:
        """G, where G @ G.T is the inverse of the cross-products under the working weights."""

    def sequential(self) -> list[SequentialTest]:
        """Each term's test after those before it."""

    def diagnostics(self) -> Diagnostics: ...

    def refitted(self, sample: Sample) -> "FittedModel":
        """The same terms on other rows, which are coded as its own are."""
