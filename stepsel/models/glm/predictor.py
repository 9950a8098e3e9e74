"""A generalised linear model as it scores new rows, and as a report saves it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.coding import Coding
from stepsel.errors import UsageError
from stepsel.models.glm.distributions import Distribution, distribution_of
from stepsel.models.glm.risks import auc, brier, calibration_slope
from stepsel.models.least_squares.predictor import LinearScorer, loaded_arrays, require_errors, saved_predictor
from stepsel.records.model import SavedPredictor
from stepsel.records.trust import Measures
from stepsel.stats.distributions import t_multiplier


class GlmScorer(NamedTuple):
    """A `Scorer`."""

    linear: LinearScorer
    family: str
    shape: float | None
    null_estimate: float  # the intercept of the model with no terms, which it must beat

    @property
    def columns(self) -> Sequence[int]:
        return self.linear.columns

    @property
    def estimates(self) -> Floats:
        return self.linear.estimates

    @property
    def distribution(self) -> Distribution:
        return distribution_of(self.family, self.shape)

    def can_score(self, rows: Floats) -> Mask:
        return self.linear.can_score(rows)

    def eta(self, rows: Floats, offsets: Floats | None) -> Floats:
        return self.linear.predict(rows) + (0.0 if offsets is None else offsets)

    def predict(self, rows: Floats, offsets: Floats | None = None) -> Floats:
        return self.distribution.mean(self.eta(rows, offsets))

    def working(self, rows: Floats, target: Floats, offsets: Floats | None) -> tuple[Floats, Floats]:
        distribution, eta = self.distribution, np.minimum(self.eta(rows, offsets), 700)  # or the mean overflows
        return (target - distribution.mean(eta)) / distribution.gradient(eta), distribution.information(eta)

    def evidence(self, rows: Floats, target: Floats, offsets: Floats | None) -> Floats:
        eta, deviances = self.eta(rows, offsets), self.distribution.deviances
        null = np.full(len(target), self.null_estimate) + (0.0 if offsets is None else offsets)
        return np.array([eta, target, deviances(eta, target), deviances(null, target)])

    def measures(self, evidence: Floats, weights: Floats) -> Measures:
        eta, target, deviances, null_deviances = evidence
        with np.errstate(all="ignore"):
            found: Measures = {
                "mean_deviance": weights @ deviances / weights.sum(),
                "deviance_explained": 1 - weights @ deviances / (weights @ null_deviances),
            }
            if self.family == "binomial":
                found["auc"] = auc(eta, target, weights)
                found["brier"] = brier(self.distribution.mean(eta), target, weights)
                found["calibration_slope"] = calibration_slope(eta, target, weights)
        return found


class GlmPredictor(NamedTuple):
    """A `Predictor`."""

    coding: Coding
    scorer: GlmScorer
    covariance_root: Floats | None
    error_df: int | None  # of t; None for the normal distribution
    mean_deviance: float
    is_shrunken: bool = False

    @property
    def smearing(self) -> None:
        return None

    def require(self, interval: str) -> None:
        if self.is_shrunken:
            raise UsageError("Shrunken estimates have no standard errors, so this model gives no intervals.")
        if interval == "prediction":
            raise UsageError(f"A {self.coding.family} model predicts means. Pass --interval confidence for theirs.")
        require_errors(self.covariance_root)

    def interval(self, rows: Floats, offsets: Floats | None, confidence: float, weights: Floats | None) -> list[Floats]:
        assert self.covariance_root is not None
        errors = np.sqrt(((self.covariance_root.T @ rows) ** 2).sum(axis=0))
        eta, margins = self.scorer.eta(rows, offsets), t_multiplier(confidence, self.error_df or math.inf) * errors
        return [self.scorer.distribution.mean(eta + sign * margins) for sign in (-1, 1)]

    def fitted_loss(self, mean_weight: float = 1.0) -> float:
        return self.mean_deviance

    def widened(self, mean_loss: float, parameters: int, rows: int) -> "GlmPredictor":
        return self

    def saved(self) -> SavedPredictor:
        return saved_predictor(self.coding, self.scorer.linear, self.covariance_root, None, self.error_df) | {
            "shape": self.scorer.shape,
            "null_estimate": self.scorer.null_estimate,
            "mean_deviance": self.mean_deviance,
            "shrunken": self.is_shrunken,
        }

    @classmethod
    def loaded(cls, saved: SavedPredictor) -> "GlmPredictor":
        coding, linear, root = loaded_arrays(saved)
        shape, error_df = saved["shape"], saved["error_df"]
        if (coding.family == "negbin") != (shape is not None) or any(
            x is not None and x <= 0 for x in (shape, error_df)
        ):
            raise ValueError("its shape or degrees of freedom are impossible")
        if coding.target.levels is not None and (coding.family, len(coding.target.levels)) != ("binomial", 2):
            raise ValueError("its target is impossible")
        scorer = GlmScorer(linear, coding.family, shape, saved["null_estimate"])
        return cls(coding, scorer, root, error_df, saved["mean_deviance"], saved.get("shrunken", False))
