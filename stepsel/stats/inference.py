"""The ANOVA and coefficient tables of a fitted model."""

from collections.abc import Sequence

import numpy as np

from stepsel.arrays import Floats
from stepsel.data.coding import Coding
from stepsel.records import AnovaRow, Coefficient
from stepsel.stats.criteria import f_test
from stepsel.stats.distributions import t_multiplier, t_tails
from stepsel.stats.regression import Regression

INTERCEPT = "Intercept"


def anova(fit: Regression) -> list[AnovaRow]:
    sst, model_df = fit.factor.sst, fit.parameters - fit.factor.intercept
    explained = max(sst - fit.sse, 0.0) if model_df else 0.0
    test = f_test(explained, model_df, fit.sse, fit.error_df)
    return [
        {"source": "model", "df": model_df, "ss": explained, "ms": explained / model_df if model_df else None}
        | {"f": test["f"], "p_value": test["p_value"]},  # type: ignore[list-item]
        {"source": "error", "df": fit.error_df, "ss": fit.sse, "ms": fit.mse, "f": None, "p_value": None},
        {"source": "total", "df": model_df + fit.error_df, "ss": sst, "ms": None, "f": None, "p_value": None},
    ]


def _lengths(rows: Floats) -> Floats:
    """Without squaring, which would overflow for a column in extreme units."""
    result: Floats = np.hypot.reduce(rows, axis=1, initial=0)
    return result


def coefficients(
    fit: Regression, coding: Coding, terms: Sequence[str], confidence: float, covariance_root: Floats | None
) -> list[Coefficient]:
    """`coding` and `terms` are those of the model's columns. Without a covariance there are no standard errors."""
    change = fit.to_data_units(coding)
    estimates = fit.estimates(coding, change)
    errors = np.full(len(estimates), np.nan)
    if covariance_root is not None:
        errors = np.where(fit.estimable, _lengths(change @ covariance_root), np.nan)
    t = estimates / np.where(errors > 0, errors, np.nan)
    margin = t_multiplier(confidence, fit.error_df) * errors
    spreads = np.where(fit.estimable, fit.spreads(coding), np.nan)
    columns = zip(
        [INTERCEPT, *map(coding.name, range(len(coding.columns)))],
        [INTERCEPT, *terms],
        estimates,
        errors,
        t,
        t_tails(t, fit.error_df),
        estimates - margin,
        estimates + margin,
        estimates * spreads / (np.sqrt(fit.factor.sst) or np.nan),
        (spreads * _lengths(change @ fit.root)) ** 2,
        strict=True,
    )
    rows = [dict(zip(Coefficient.__annotations__, row, strict=True)) for row in columns]
    return rows if fit.factor.intercept else rows[1:]  # type: ignore[return-value]
