"""A least-squares model as it scores new rows, and as a report saves it."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.bases import Variable
from stepsel.design.coding import Coding
from stepsel.design.transforms import TRANSFORMS, smeared
from stepsel.errors import DataError, UsageError
from stepsel.records.model import SavedPredictor
from stepsel.records.trust import Measures
from stepsel.stats.distributions import t_multiplier


class LinearScorer(NamedTuple):
    """Predicts the centred target from rows of [1, columns].

    Where a column was aliased, a row can be scored only if it obeys the same dependency, as a new level does not.
    Each row of `constraints` is such a dependency, scaled so that a row which obeys it gives less than 1.
    """

    estimates: Floats
    constraints: Floats
    columns: Sequence[int]
    transformed: Variable | None = None  # the target, if its mean in its own units is known by `smearing`
    smearing: float = math.nan

    def predict(self, rows: Floats, offsets: Floats | None = None) -> Floats:
        result: Floats = self.estimates @ rows
        return result

    def can_score(self, rows: Floats) -> Mask:
        return np.asarray((np.abs(self.constraints @ rows) <= 1).all(axis=0))

    def working(self, rows: Floats, target: Floats, offsets: Floats | None) -> tuple[Floats, Floats]:
        return target - self.predict(rows), np.ones(len(target))

    def evidence(self, rows: Floats, target: Floats, offsets: Floats | None) -> Floats:
        """In a transformed target's own units: its values, and their predicted medians and means."""
        if self.transformed is None:
            return np.zeros((0, len(target)))
        name, centre = self.transformed.transform, self.transformed.centre
        undo, predictions = TRANSFORMS[name].undo, self.predict(rows) + centre
        return np.array([undo(target + centre), undo(predictions), smeared(name, predictions, self.smearing)])

    def measures(self, evidence: Floats, weights: Floats) -> Measures:
        values, medians, means = evidence
        with np.errstate(all="ignore"):
            shares = weights / weights.sum()
            mspr, variance = shares @ (values - means) ** 2, shares @ (values - shares @ values) ** 2
            return {
                "own_rmse": np.sqrt(mspr),
                "own_mae": shares @ np.abs(values - medians),
                "own_r2": 1 - mspr / variance,
            }


class LinearPredictor(NamedTuple):
    """A `Predictor`."""

    coding: Coding
    scorer: LinearScorer
    covariance_root: Floats | None  # G, where G @ G.T is the covariance of the estimates
    mse: float
    error_df: int
    mean_weight: float | None
    widening: float = 1.0  # of the intervals for new rows
    is_shrunken: bool = False  # so that only the error on new rows is known, and not that of the mean

    @property
    def smearing(self) -> float | None:
        return None if self.scorer.transformed is None else self.scorer.smearing

    def require(self, interval: str) -> None:
        if interval == "confidence" and self.is_shrunken:
            raise UsageError("Shrunken estimates have no standard errors. Pass --interval prediction for new rows.")
        if not self.is_shrunken:
            require_errors(self.covariance_root)

    def interval(self, rows: Floats, offsets: Floats | None, confidence: float, weights: Floats | None) -> list[Floats]:
        root = self.covariance_root
        variance = np.zeros(rows.shape[1]) if root is None else ((root.T @ rows) ** 2).sum(axis=0)
        if weights is not None:
            variance = (variance + self.mse / weights) * self.widening**2
        margin = t_multiplier(confidence, self.error_df) * np.sqrt(variance)
        return [self.scorer.predict(rows) + self.coding.target.centre + sign * margin for sign in (-1, 1)]

    def fitted_loss(self, mean_weight: float = 1.0) -> float:
        return self.mse / (self.mean_weight or mean_weight)

    def widened(self, mean_loss: float, parameters: int, rows: int) -> "LinearPredictor":
        expected = self.fitted_loss() * (1 if self.is_shrunken else 1 + parameters / rows)
        return self._replace(widening=math.sqrt(mean_loss / expected)) if 0 < expected < mean_loss < math.inf else self

    def saved(self) -> SavedPredictor:
        return saved_predictor(self.coding, self.scorer, self.covariance_root, self.mse, self.error_df) | {
            "mean_weight": self.mean_weight or 1.0,
            "widening": self.widening,
            "smearing": self.smearing,
            "shrunken": self.is_shrunken,
        }

    @classmethod
    def loaded(cls, saved: SavedPredictor) -> "LinearPredictor":
        coding, scorer, root = loaded_arrays(saved)
        mse, error_df = saved["mse"], saved["error_df"]
        if mse is None or error_df is None or mse < 0 or error_df < 1 or coding.target.levels is not None:
            raise ValueError("its target or error variance is impossible")
        if saved.get("mean_weight", 1) <= 0 or not 1 <= saved.get("widening", 1) < 1e150:
            raise ValueError("its mean weight or widening is impossible")
        if coding.target.transform and (smearing := saved.get("smearing")) is not None:
            scorer = scorer._replace(transformed=coding.target, smearing=smearing)
        return cls(
            coding,
            scorer,
            root,
            mse,
            error_df,
            saved.get("mean_weight"),
            saved.get("widening", 1.0),
            saved.get("shrunken", False),
        )


def require_errors(covariance_root: Floats | None) -> None:
    if covariance_root is None:
        raise DataError("This model has no standard errors, so it gives no intervals. Fit it without --robust.")


def saved_predictor(
    coding: Coding, scorer: LinearScorer, covariance_root: Floats | None, mse: float | None, error_df: int | None
) -> SavedPredictor:
    """What every family saves."""
    saved = cast(SavedPredictor, coding.saved())
    saved |= {
        "estimates": scorer.estimates.tolist(),
        "covariance_root": None if covariance_root is None else covariance_root.tolist(),
        "constraints": scorer.constraints.tolist(),
        "mse": mse,
        "error_df": error_df,
    }
    return saved


def loaded_arrays(saved: SavedPredictor) -> tuple[Coding, LinearScorer, Floats | None]:
    coding, root = Coding.loaded(saved), saved["covariance_root"]
    size = coding.width + 1
    constraints = np.array(saved["constraints"], dtype=float).reshape(len(saved["constraints"]), size)
    scorer = LinearScorer(np.array(saved["estimates"], dtype=float).reshape(size), constraints, range(coding.width))
    return coding, scorer, None if root is None else np.array(root, dtype=float).reshape(size, len(root[0]))
