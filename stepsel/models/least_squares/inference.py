"""The ANOVA and coefficient tables of a fitted model."""

import numpy as np

from stepsel.arrays import Floats
from stepsel.design.coding import Coding
from stepsel.design.terms import TermList
from stepsel.linalg.dense import householder, lengths_of
from stepsel.models.least_squares.criteria import f_test
from stepsel.models.least_squares.solution import Solution
from stepsel.records.model import INTERCEPT, AnovaRow, Coefficient, SequentialTest, TermSize
from stepsel.stats.distributions import t_multiplier, t_tails

_LOGS = ("log", "log1p")


def anova(solution: Solution) -> list[AnovaRow]:
    sst, sse, error_df = solution.triangle.sst, solution.sse, solution.error_df
    df = solution.parameters - solution.triangle.intercept
    explained = max(sst - sse, 0.0) if df else 0.0
    test, mean_square = f_test(explained, df, sse, error_df), explained / df if df else None
    return [
        {"source": "model", "df": df, "ss": explained, "ms": mean_square, "f": test["f"], "p_value": test["p_value"]},
        {"source": "error", "df": error_df, "ss": sse, "ms": solution.mse, "f": None, "p_value": None},
        {"source": "total", "df": df + error_df, "ss": sst, "ms": None, "f": None, "p_value": None},
    ]


def term_sizes(solution: Solution, coding: Coding) -> list[TermSize]:
    """Fox and Monette's inflation of each whole term, and the spread of its part of the fit over that of the target."""
    change, columns = solution.to_data_units(coding), solution.own_columns(coding)
    root, estimates = (change @ solution.root)[1:], np.nan_to_num(solution.estimates(coding, change)[1:])
    lengths, sizes, end = lengths_of(columns.T), list[TermSize](), 0
    for basis in coding.bases:
        own, end = end + np.flatnonzero(solution.estimable[end + 1 :][: basis.width]), end + basis.width
        parts = (columns[:, own] / lengths[own], (root[own] * lengths[own, None]).T)
        volumes = [np.abs(householder(part).diagonal()) if len(own) > 1 else lengths_of(part.T) for part in parts]
        spread = float(np.linalg.norm(columns[:, own] @ estimates[own])) / (np.sqrt(solution.triangle.sst) or np.nan)
        with np.errstate(over="ignore"):
            gvif = float(np.prod(volumes[0] * volumes[1]) ** 2) if len(own) else np.nan
        sizes.append({"term": basis.name, "df": len(own), "gvif": gvif, "std_estimate": spread})
    return sizes


def sequential(solution: Solution, coding: Coding) -> list[SequentialTest]:
    triangle, terms = solution.triangle.only(solution.columns), TermList.of(coding.bases)
    independent = np.flatnonzero(solution.estimable[1:])
    gains = np.zeros(len(solution.columns))
    gains[independent] = householder(triangle.matrix[:, [*independent, -1]])[: len(independent), -1] ** 2
    rows: list[SequentialTest] = []
    for name, own in zip(terms.names, terms.columns, strict=True):
        ss, df = float(gains[own].sum()), int(solution.estimable[1:][own].sum())
        test = f_test(ss, df, solution.sse, solution.error_df)
        rows.append({"term": name, "df": df, "ss": ss, "f": test["f"], "p_value": test["p_value"]})
    return rows


def with_percentages(rows: list[Coefficient], coding: Coding) -> list[Coefficient]:
    """For a logged target: its change for one unit more, or for 1% more of a logged predictor."""
    logged = {basis.name: sum(v.transform in _LOGS for v in basis.variables) for basis in coding.bases}
    constants = len(rows) - coding.width  # known by its place, as a column may have its name
    for i, row in enumerate(rows if coding.target.transform in _LOGS else ()):
        step = np.nan if i < constants else np.log(1.01) ** logged[row["term"]]
        with np.errstate(over="ignore"):
            ends = 100 * np.expm1(step * np.array([row["estimate"], row["ci_low"], row["ci_high"]], dtype=float))
        row["percent"], row["percent_low"], row["percent_high"] = ends.tolist()
    return rows


def coefficients(
    solution: Solution, coding: Coding, confidence: float, covariance_root: Floats | None, df: float
) -> list[Coefficient]:
    """`coding` is that of the model's terms. Without a covariance there are no standard errors."""
    change = solution.to_data_units(coding)
    estimates = solution.estimates(coding, change)
    errors = np.full(len(estimates), np.nan)
    if covariance_root is not None:
        errors = np.where(solution.estimable, lengths_of(change @ covariance_root), np.nan)
    t = estimates / np.where(errors > 0, errors, np.nan)
    p_values = t_tails(t, df)
    margins = t_multiplier(confidence, df) * errors
    spreads = np.where(solution.estimable, solution.spreads(coding), np.nan)
    standardised = estimates * spreads / (np.sqrt(solution.triangle.sst) or np.nan)
    vifs = (spreads * lengths_of(change @ solution.root)) ** 2
    names, terms = [INTERCEPT, *coding.column_names()], [INTERCEPT, *coding.column_terms()]
    return [
        {
            "name": names[j],
            "term": terms[j],
            "estimate": estimates[j],
            "std_error": errors[j],
            "t": t[j],
            "p_value": p_values[j],
            "ci_low": estimates[j] - margins[j],
            "ci_high": estimates[j] + margins[j],
            "std_estimate": standardised[j],
            "vif": vifs[j],
        }
        for j in range(0 if solution.triangle.intercept else 1, len(names))
    ]
