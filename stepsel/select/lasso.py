"""The lasso as a selector: which penalty on its path to take."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats
from stepsel.deadline import Deadline
from stepsel.design.folds import Folds
from stepsel.design.sample import Sample
from stepsel.errors import DataError
from stepsel.models.protocols import Problem
from stepsel.models.shrinking import FoldErrors, Path, PathQuery, PathTracer
from stepsel.select.selector import Selection


class Tuning(NamedTuple):
    """What the lasso needs of the layers beside it."""

    trace_path: PathTracer
    folds_of: Callable[[Sample], Folds] | None  # None if no folds are to be made


class Curve(NamedTuple):
    """The cross-validated error at each penalty, and the two that glmnet's rule picks."""

    errors: Floats
    std_errors: Floats
    penalty_min: float
    penalty_1se: float

    @classmethod
    def of(cls, penalties: Floats, folds: FoldErrors | None) -> "Curve | None":
        if folds is None or len(folds.weights) < 2 or not len(penalties):
            return None
        with np.errstate(all="ignore"):  # a fold's error can overflow
            errors = np.average(folds.means, axis=0, weights=folds.weights)
            variances = np.average((folds.means - errors) ** 2, axis=0, weights=folds.weights)
        std_errors = np.sqrt(variances / (len(folds.weights) - 1))
        best = int(np.nan_to_num(errors, nan=np.inf).argmin())
        within = int((errors <= errors[best] + std_errors[best]).argmax())
        return cls(errors, std_errors, float(penalties[best]), float(penalties[within]))


class LassoTrace(NamedTuple):
    path: Path
    penalty: float
    folds: Folds | None
    curve: Curve | None
    is_tuned: bool  # or else the penalty was given


class Lasso(NamedTuple):
    penalty: float | str  # or the rule that chooses it
    l1_ratio: float
    tuning: Tuning
    is_reported: bool = True

    def select(self, problem: Problem, deadline: Deadline) -> Selection:
        given, folds_of = None if isinstance(self.penalty, str) else self.penalty, self.tuning.folds_of
        is_whole = self.is_reported or given is None
        folds = folds_of(problem.sample) if folds_of and is_whole else None
        # Part of a path is no answer, so only repeats heed the deadline.
        query = PathQuery(self.l1_ratio, folds, given, is_whole)
        path = self.tuning.trace_path(problem, query, Deadline() if self.is_reported else deadline)
        curve = Curve.of(path.penalties, path.errors)
        if given is not None:
            penalty = given
        elif curve is not None:
            penalty = curve.penalty_min if self.penalty == "min" else curve.penalty_1se
        else:
            raise DataError("Under two folds can be fitted, too few to choose the penalty. Give --penalty a number.")
        model = path.model(penalty)
        return Selection(model.terms, trace=LassoTrace(path, penalty, folds, curve, given is None), model=model)

    def for_repeats(self) -> "Lasso":
        return self._replace(is_reported=False)
