"""Residual tests and robust standard errors, by statsmodels.

It is handed orthonormal columns with the model's span, on which it loses no digits.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import chdtri
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.stattools import durbin_watson, jarque_bera

from stepsel.arrays import Floats
from stepsel.design.sample import Sample
from stepsel.errors import DataError
from stepsel.linalg.tableau import Tableau
from stepsel.models.diagnosing import influential_rows, judged
from stepsel.models.fitted import RowFits
from stepsel.models.least_squares.export import orthonormal_fit
from stepsel.models.least_squares.residuals import FULL_LEVERAGE
from stepsel.models.least_squares.solution import Solution
from stepsel.records.model import BoxCox, Diagnostics, DiagnosticTest

MOST_CELLS = 100_000_000
_LARGEST_POWER = 5.0


def _basis(solution: Solution, sample: Sample) -> tuple[Floats, Floats]:
    """The weighted rows in orthonormal coordinates, and the weighted target."""
    if sample.n * solution.parameters > MOST_CELLS:
        raise DataError(
            f"--diagnostics and --robust hold the model's columns in memory, up to {MOST_CELLS:,} numbers; this model "
            f"has {sample.n * solution.parameters:,}. Run them on a sample of the rows."
        )
    batches = list(sample.map(lambda batch: ((rows := batch.weighted())[:-1].T @ solution.root, rows[-1])))
    return np.concatenate([basis for basis, _ in batches]), np.concatenate([target for _, target in batches])


def hc3_root(solution: Solution, sample: Sample) -> Floats | None:
    """A root of the HC3 covariance of the centred estimates; None if a row has leverage 1."""
    if not solution.parameters:
        return solution.root
    basis, target = _basis(solution, sample)
    if np.einsum("ij,ij->i", basis, basis).max() >= FULL_LEVERAGE:
        return None
    variances, axes = np.linalg.eigh(orthonormal_fit(target, basis).cov_HC3)
    result: Floats = solution.root @ axes * np.sqrt(np.maximum(variances, 0) * (solution.sse > 0))
    return result


def diagnose(solution: Solution, sample: Sample, rows: RowFits) -> Diagnostics:
    basis, _ = _basis(solution, sample)
    e = rows.residuals
    weights = 1.0 if sample.coding.weights is None else np.concatenate(list(sample.map(lambda b: b.weighted()[0])))

    def breusch_pagan() -> Any:
        columns = np.ones((len(e), 1 + solution.parameters - solution.triangle.intercept))
        columns[:, 1:] = basis[:, int(solution.triangle.intercept) :] / np.reshape(weights, (-1, 1))
        if not solution.triangle.intercept:  # all the levels of a category may add up to the constant
            tableau = Tableau.of(
                np.column_stack([columns, e]), np.full(columns.shape[1] + 1, 1e-10), range(columns.shape[1])
            )
            columns = columns[:, tableau.active]
        return het_breuschpagan(e, columns)[:2] if columns.shape[1] > 1 else (np.nan, np.nan)

    def reset() -> Any:
        fitted = rows.fitted - rows.fitted.mean() * solution.triangle.intercept
        powers = np.column_stack([weights * (fitted / np.abs(fitted).max()) ** power for power in (2, 3)])
        powers -= basis @ (basis.T @ powers)
        directions, lengths, _ = np.linalg.svd(powers, full_matrices=False)
        directions = directions[:, lengths > 1e-9 * np.linalg.norm(np.broadcast_to(weights, len(e)))]
        if not 0 < directions.shape[1] < solution.error_df:
            return np.nan, np.nan
        larger = orthonormal_fit(e, np.column_stack([basis, directions]))
        return larger.compare_f_test(orthonormal_fit(e, basis))[:2]

    has_slopes = solution.parameters > solution.triangle.intercept
    tests = [
        _test(
            "Breusch-Pagan",
            breusch_pagan if solution.sse and has_slopes else None,
            "The spread of the errors varies with the predictors. Try --robust hc3"
            + ("." if sample.coding.target.transform else ", or --log on the target."),
            "No sign that the spread of the errors varies with the predictors.",
        ),
        _test(
            "Jarque-Bera",
            (lambda: jarque_bera(e)[:2]) if solution.sse else None,
            "The errors are skewed or heavy-tailed, so prediction intervals may mislead.",
            "No sign that the errors are far from normal.",
        ),
        _durbin_watson(e if solution.sse else None),
        _test(
            "RESET",
            reset if solution.sse and has_slopes else None,
            "The residuals curve. Try --spline, --interactions or --log.",
            "No sign of curvature that the model misses.",
        ),
    ]
    return {
        "tests": tests,
        "condition_number": solution.condition_number(sample.coding),
        "influential_rows": influential_rows(rows, sample.table.positions) if solution.sse else [],
        "box_cox": _box_cox(solution, sample, basis, rows),
    }


def _box_cox(solution: Solution, sample: Sample, basis: Floats, rows: RowFits) -> BoxCox | None:
    """The power of the target's own values that fits best, with its 95% profile-likelihood interval."""
    values = sample.cells(sample.coding.target)
    if not solution.triangle.intercept or not solution.sse or values.min() <= 0:
        return None
    logs, roots = np.log(values) - np.log(values).mean(), np.sqrt(rows.weights)

    def loss(power: float) -> float:
        z = roots * (np.expm1(np.clip(power * logs, -300, 300)) / power if power else logs)
        return float(len(z) * np.log(max(((z - basis @ (z @ basis)) ** 2).sum(), 1e-300)))

    best = minimize_scalar(loss, bounds=(-_LARGEST_POWER, _LARGEST_POWER), options={"xatol": 1e-7})
    cut = best.fun + chdtri(1, 0.05)
    low, high = (
        brentq(lambda power: loss(power) - cut, best.x, end, xtol=1e-7) if loss(end) > cut else None
        for end in (-_LARGEST_POWER, _LARGEST_POWER)
    )
    return {"power": float(best.x), "low": low, "high": high}


def _test(name: str, run: Callable[[], Any] | None, if_rejected: str, otherwise: str) -> DiagnosticTest:
    with np.errstate(all="ignore"):
        statistic, p = map(float, run()) if run else (np.nan, np.nan)
    return judged(name, statistic, p, if_rejected, otherwise)


def _durbin_watson(residuals: Floats | None) -> DiagnosticTest:
    statistic, meaning = np.nan, "Not defined for this model."
    if residuals is not None:
        statistic = float(durbin_watson(residuals))
        meaning = "Near 2: no sign that neighbouring rows' errors are related."
        if abs(statistic - 2) > 4 / np.sqrt(len(residuals)):  # about two standard errors
            kind = "are alike" if statistic < 2 else "alternate"
            meaning = f"Neighbouring rows' errors {kind}. If the rows are in time order, the standard errors are off."
    return {"test": "Durbin-Watson", "statistic": statistic, "p_value": None, "meaning": meaning}
