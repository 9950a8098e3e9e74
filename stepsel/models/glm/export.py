"""A generalised linear model as a statsmodels results object."""

import math
from typing import Any

import numpy as np
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from stepsel.arrays import Floats
from stepsel.borrowing import ignoring_warnings
from stepsel.design.coding import Coding
from stepsel.design.sample import Batch, Sample
from stepsel.models.glm.predictor import GlmScorer
from stepsel.models.least_squares.export import own_frames, refuse_empty
from stepsel.models.least_squares.solution import Solution


def as_statsmodels(
    scorer: GlmScorer, solution: Solution, sample: Sample, robust_root: Floats | None, df: float, is_separated: bool
) -> Any:
    """It is held at the reported estimates where possible, as statsmodels would run off from separated ones."""
    refuse_empty(solution.estimable)
    batch, coding = sample.whole(), sample.coding
    model = glm_for(coding, batch, *own_frames(solution.estimable, sample, batch), scorer.shape)
    held: dict[str, Any] = {"method": "bfgs", "maxiter": 0, "max_start_irls": 0}
    if coding.family in ("gamma", "negbin") and not is_separated:  # only its iterations give the expected information
        held = {"tol": 1e-12}
    with ignoring_warnings(module="statsmodels|stepsel"):
        results = model.fit(solution.estimates(coding)[solution.estimable], use_t=df < math.inf, **held)
    if robust_root is not None:  # statsmodels has no HC3 for these families
        root = (solution.to_data_units(coding) @ robust_root)[solution.estimable]
        inner = results._results
        inner.cov_params_default, inner.cov_type, inner.df_resid_inference = root @ root.T, "robust", df
    return results


def glm_for(coding: Coding, batch: Batch, y: Any, x: Any, shape: float | None = None) -> Any:
    family = {
        "binomial": families.Binomial,
        "poisson": families.Poisson,
        "negbin": lambda: families.NegativeBinomial(alpha=1 / (shape or 1)),
        "gamma": lambda: families.Gamma(families.links.Log()),
    }[coding.family]()
    target = y if batch.trials is None else (np.column_stack([y, 1 - y]) * batch.trials[:, None]).round()
    weights = {"var_weights" if coding.family == "gamma" else "freq_weights": batch.own_weights()}
    with ignoring_warnings(module="statsmodels|stepsel"):
        return GLM(target, x, family, offset=batch.offsets, **(weights if coding.weights else {}))
