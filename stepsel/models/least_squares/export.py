"""A solution as a statsmodels results object."""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS, WLS, OLSResults, RegressionResults, RegressionResultsWrapper

from stepsel.arrays import Floats, Mask
from stepsel.design.sample import Batch, Sample
from stepsel.errors import UsageError
from stepsel.models.fitted import ErrorKind
from stepsel.models.least_squares.solution import Solution
from stepsel.records.model import INTERCEPT


def as_statsmodels(solution: Solution, sample: Sample, errors: ErrorKind) -> Any:
    """The fit as a statsmodels results object, on the columns as the data has them."""
    batch, coding = sample.whole(), sample.coding
    y, x = own_frames(solution.estimable, sample, batch)
    constant = solution.triangle.intercept
    model = OLS(y, x, hasconst=constant) if batch.weights is None else WLS(y, x, batch.weights, hasconst=constant)
    root = (solution.to_data_units(coding) @ solution.root)[solution.estimable]
    pseudo_inverse = root @ (solution.root.T @ batch.weighted()[:-1])
    covariance: dict[str, Any] = {"cov_type": "HC3" if errors.hc3 else "nonrobust"}
    if errors.clusters is not None:
        covariance = {"cov_type": "cluster", "cov_kwds": {"groups": np.unique(errors.clusters, return_inverse=True)[1]}}
    return _solved(model, solution.estimates(coding)[solution.estimable], root, pseudo_inverse, **covariance)


def refuse_empty(estimable: Mask) -> None:
    if not estimable.any():
        raise UsageError("statsmodels has no model without any coefficient.")


def own_frames(estimable: Mask, sample: Sample, batch: Batch) -> "tuple[pd.Series[float], pd.DataFrame]":
    """The target and the estimable columns, as the data has them."""
    coding, positions = sample.coding, sample.table.positions
    index = pd.Index(
        list(map(positions.label, batch.lines.tolist())) if positions.files else batch.lines, name=positions.unit
    )
    names = np.array([INTERCEPT, *coding.column_names()])[estimable]
    x = pd.DataFrame((batch.matrix[:-1].T @ coding.uncentring())[:, estimable], index, names)
    return pd.Series(batch.matrix[-1] + coding.target.centre, index, name=coding.target.name), x


def _solved(model: Any, estimates: Floats, root: Floats, pseudo_inverse: Floats, **covariance: Any) -> Any:
    """Results from a known solution. Its own solver is slow on many rows, and drops a column with a large offset."""
    model.pinv_wexog, model.normalized_cov_params, model.rank = pseudo_inverse, root @ root.T, len(estimates)
    kind = OLSResults if isinstance(model, OLS) else RegressionResults
    return RegressionResultsWrapper(kind(model, estimates, model.normalized_cov_params, use_t=True, **covariance))
