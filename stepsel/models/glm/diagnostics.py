"""Checks of a generalised linear model's fit."""

import math

import numpy as np

from stepsel.arrays import Floats
from stepsel.design.sample import Batch, Sample
from stepsel.linalg.dense import triangular_factor
from stepsel.linalg.reduction import ReducedRows, merge, reduce
from stepsel.models.diagnosing import influential_rows, judged
from stepsel.models.fitted import RowFits
from stepsel.models.glm.predictor import GlmScorer
from stepsel.models.least_squares.solution import Solution
from stepsel.records.model import Diagnostics, DiagnosticTest
from stepsel.stats.distributions import chi2_tail
from stepsel.stats.ranking import risk_groups


def diagnose(
    scorer: GlmScorer,
    solution: Solution,
    sample: Sample,
    rows: RowFits,
    scale: float,
    dispersion: float,
    cases_left: float,
) -> Diagnostics:
    """`cases_left` are the dispersion's degrees of freedom."""
    family = scorer.family
    tests = [_link_test(scorer, solution, sample, scale)]
    if family == "binomial":
        tests.append(_hosmer_lemeshow(rows))
    if family == "poisson" or sample.coding.trials:
        tests.append(_dispersion(dispersion, cases_left, family))
    if family in ("poisson", "negbin"):
        tests.append(_zeros(rows, scorer.shape))
    return {
        "tests": tests,
        "condition_number": solution.condition_number(sample.coding),
        "influential_rows": influential_rows(rows, sample.table.positions),
        "box_cox": None,
    }


def _link_test(scorer: GlmScorer, solution: Solution, sample: Sample, scale: float) -> DiagnosticTest:
    """Rao's test of the linear predictor's square."""

    def of_batch(batch: Batch) -> ReducedRows:
        x = batch.matrix[:-1]
        errors, information = scorer.working(x, batch.matrix[-1], batch.offsets)
        columns = np.vstack([x[solution.estimable], scorer.linear.predict(x) ** 2, errors])
        return reduce((columns * np.sqrt(batch.weights_or_ones() * information)).T)

    factor, k = triangular_factor(merge(sample.map(of_batch)).rows), solution.parameters
    is_defined = len(factor) > k + 1 and abs(factor[k, k]) > 1e-7 * np.linalg.norm(factor[:, k]) and scale > 0
    statistic = factor[k, k + 1] ** 2 / scale if is_defined else math.nan
    return judged(
        "Link test",
        statistic,
        float(chi2_tail(statistic, 1)),
        "The fit misses a curve. Try --spline, --interactions or --log.",
        "No sign of curvature that the model misses.",
    )


def _hosmer_lemeshow(rows: RowFits) -> DiagnosticTest:
    weights, expected, observed = risk_groups(rows.fitted, rows.observed, rows.weights)
    with np.errstate(all="ignore"):
        statistic = (
            weights @ ((observed - expected) ** 2 / (expected * (1 - expected))) if len(weights) > 2 else math.nan
        )
    return judged(
        "Hosmer-Lemeshow",
        float(statistic),
        float(chi2_tail(statistic, len(weights) - 2)),
        "The predicted risks do not match the event rates. Try --spline or --interactions.",
        "No sign that the predicted risks are off.",
    )


def _dispersion(dispersion: float, error_df: float, family: str) -> DiagnosticTest:
    remedy = "--family negbin" if family == "poisson" else "--robust hc3"
    return judged(
        "Dispersion",
        dispersion,
        float(chi2_tail(dispersion * error_df, error_df)),
        f"The counts vary more than the family allows. Try {remedy}.",
        "No sign that the counts vary more than the family allows.",
    )


def _zeros(rows: RowFits, shape: float | None) -> DiagnosticTest:
    """The ratio of the zeros seen to those expected. The test is cautious, as it takes the estimates as given."""
    chances: Floats = np.exp(-rows.fitted if shape is None else -shape * np.log1p(rows.fitted / shape))
    seen, expected = rows.weights @ (rows.observed == 0), rows.weights @ chances
    with np.errstate(all="ignore"):
        p = chi2_tail((seen - expected) ** 2 / (rows.weights @ (chances * (1 - chances))), 1)
        return judged(
            "Zeros",
            seen / expected,
            float(p),
            f"There are {'more' if seen > expected else 'fewer'} zeros than the model foresees.",
            "About as many zeros as the model foresees.",
        )
