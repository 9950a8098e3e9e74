"""What the lasso's selector sees of a path, in any family."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

from stepsel.arrays import Floats
from stepsel.deadline import Deadline
from stepsel.design.folds import Folds
from stepsel.design.terms import Terms
from stepsel.models.fitted import Model, Scorer
from stepsel.models.protocols import Problem
from stepsel.records.model import FitStatistics


class PathQuery(NamedTuple):
    l1_ratio: float
    folds: Folds | None
    penalty: float | None  # one that must be reached, whether or not it lies on the path
    is_whole: bool  # False if only that one is wanted


class FoldErrors(NamedTuple):
    """Of the folds that could be fitted."""

    means: Floats  # (folds, penalties): the mean deviance
    weights: Floats


class Shrunken(Model, Protocol):
    @property
    def terms(self) -> Terms: ...

    @property
    def degrees_of_freedom(self) -> float: ...

    def statistics(self) -> FitStatistics: ...


class Path(Protocol):
    """The fits at falling penalties. A `penalty` is one of those, or the query's."""

    @property
    def penalties(self) -> Floats: ...

    @property
    def errors(self) -> FoldErrors | None: ...

    @property
    def explained(self) -> Floats:
        """At each penalty: the share of the deviance that the forced terms leave."""

    def sizes(self) -> tuple[Terms, Floats]:
        """The penalised terms that are ever in, and their standardised coefficients, shaped (terms, penalties).

        For a term of several columns that is their norm.
        """

    def model(self, penalty: float) -> Shrunken: ...

    def scorers(self, penalty: float) -> list[Scorer | None]:
        """For each fold, from the other rows."""


PathTracer: TypeAlias = Callable[[Problem, PathQuery, Deadline], Path]
