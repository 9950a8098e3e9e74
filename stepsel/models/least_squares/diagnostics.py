"""Tests of a linear model's residuals, and the Box-Cox power. Each regression on them is a pass over the rows."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import chdtri
from statsmodels.stats.stattools import durbin_watson, jarque_bera

from stepsel.arrays import Floats
from stepsel.design.sample import Batch, Sample
from stepsel.linalg.dense import triangular_factor
from stepsel.linalg.reduction import ReducedRows, merge, reduce
from stepsel.linalg.tableau import Tableau
from stepsel.linalg.triangle import Triangle
from stepsel.models.diagnosing import influential_rows, judged
from stepsel.models.fitted import RowFits
from stepsel.models.least_squares.criteria import f_test
from stepsel.models.least_squares.solution import Solution
from stepsel.records.model import LARGEST_POWER, BoxCox, Diagnostics, DiagnosticTest
from stepsel.stats.distributions import chi2_tail

_UNDEFINED = (np.nan, np.nan)


class _Weighted(NamedTuple):
    """Some rows. The basis and the residuals are weighted."""

    basis: Floats  # orthonormal columns with the model's span, on which no digits are lost
    roots: Floats  # of the weights
    fitted: Floats  # less the target's centre
    residuals: Floats  # with a mean square of 1


def _reduced(solution: Solution, sample: Sample, columns: Callable[[_Weighted], list[Floats]]) -> ReducedRows:

    def of_batch(batch: Batch) -> ReducedRows:
        rows, fitted = batch.weighted(), solution.scorer.predict(batch.matrix[:-1])
        residuals = (rows[-1] - rows[0] * fitted) / np.sqrt(solution.sse / sample.n)
        return reduce(np.vstack(columns(_Weighted(solution.root.T @ rows[:-1], rows[0], fitted, residuals))).T)

    return merge(sample.map(of_batch))


def _breusch_pagan(solution: Solution, sample: Sample) -> tuple[float, float]:
    """Koenker's form. Without an intercept, all the levels of a category may add up to the constant."""
    first = int(solution.triangle.intercept)
    reduced = _reduced(
        solution, sample, lambda rows: [np.ones(len(rows.roots)), rows.basis[first:] / rows.roots, rows.residuals**2]
    )
    triangle = Triangle.of(reduced, True, np.zeros(reduced.rows.shape[1] - 1))
    noise = np.append(np.maximum(triangle.noise[:-1], 1e-10), triangle.noise[-1])
    tableau = Tableau.of(triangle.matrix, noise, range(len(noise) - 1))
    if not tableau.rank or triangle.sst <= (1e3 * noise[-1]) ** 2:
        return _UNDEFINED
    statistic = sample.n * max(1 - tableau.sse / triangle.sst, 0)
    return statistic, float(chi2_tail(statistic, tableau.rank))


def _reset(solution: Solution, sample: Sample, rows: RowFits) -> tuple[float, float]:
    """Of the square and cube of the fitted values."""
    centre, k = rows.fitted.mean() * solution.triangle.intercept, solution.parameters
    size, shift = np.abs(rows.fitted - centre).max() or 1.0, sample.coding.target.centre - centre

    def columns(some: _Weighted) -> list[Floats]:
        fitted = (some.fitted + shift) / size
        return [some.basis, square := some.roots * fitted * fitted, square * fitted, some.residuals]

    beyond = triangular_factor(_reduced(solution, sample, columns).rows)[k:, k:]
    directions, lengths, _ = np.linalg.svd(beyond[:, :2], full_matrices=False)
    directions = directions[:, lengths > 1e-9 * np.sqrt(solution.triangle.weight)]
    if not 0 < (df := directions.shape[1]) < solution.error_df:
        return _UNDEFINED
    gains = beyond[:, 2] @ directions
    test = f_test(gains @ gains, df, ((beyond[:, 2] - directions @ gains) ** 2).sum(), solution.error_df - df)
    return cast(tuple[float, float], (test["f"], test["p_value"]))


def diagnose(solution: Solution, sample: Sample, rows: RowFits) -> Diagnostics:
    e = rows.residuals
    has_slopes = solution.parameters > solution.triangle.intercept
    tests = [
        _test(
            "Breusch-Pagan",
            (lambda: _breusch_pagan(solution, sample)) if solution.sse and has_slopes else None,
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
            (lambda: _reset(solution, sample, rows)) if solution.sse and has_slopes else None,
            "The residuals curve. Try --spline, --interactions or --log.",
            "No sign of curvature that the model misses.",
        ),
    ]
    return {
        "tests": tests,
        "condition_number": solution.condition_number(sample.coding),
        "influential_rows": influential_rows(rows, sample.table.positions) if solution.sse else [],
        "box_cox": _box_cox(solution, sample),
    }


def _box_cox(solution: Solution, sample: Sample) -> BoxCox | None:
    """The power of the target's own values that fits best, with its 95% profile-likelihood interval."""
    values = sample.cells(sample.coding.target)
    if not solution.triangle.intercept or not solution.sse or values.min() <= 0:
        return None
    logs, root = np.log(values) - np.log(values).mean(), solution.root

    def sums(power: float, estimates: Floats | None) -> Floats:
        """Of the transformed target, less any fit: its products with the columns, and its sum of squares."""

        def of_batch(batch: Batch) -> Floats:
            z = np.expm1(np.clip(power * logs[batch.place], -300, 300)) / power if power else logs[batch.place]
            z = z if estimates is None else z - estimates @ batch.matrix[:-1]
            weighted = z if batch.weights is None else z * batch.weights
            return np.append(batch.matrix[:-1] @ weighted, z @ weighted)

        return sum(sample.map(of_batch), np.zeros(len(root) + 1))

    @cache
    def loss(power: float) -> float:
        found = sums(power, None)
        coordinates = found[:-1] @ root
        if (sse := found[-1] - coordinates @ coordinates) < 1e-4 * found[-1]:  # too few digits are left
            sse = sums(power, root @ coordinates)[-1]
        return float(sample.n * np.log(max(sse, 1e-300)))

    best = minimize_scalar(loss, bounds=(-LARGEST_POWER, LARGEST_POWER), options={"xatol": 1e-7})
    cut = best.fun + chdtri(1, 0.05)
    low, high = (
        brentq(lambda power: loss(power) - cut, best.x, end, xtol=1e-7) if loss(end) > cut else None
        for end in (-LARGEST_POWER, LARGEST_POWER)
    )
    return {"power": float(best.x), "low": low, "high": high}


def _test(name: str, run: Callable[[], Any] | None, if_rejected: str, otherwise: str) -> DiagnosticTest:
    with np.errstate(all="ignore"):
        statistic, p = map(float, run()) if run else _UNDEFINED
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
