"""Standard errors that allow for clusters or unequal variance, and tests of whole terms by any covariance."""

import math
from collections.abc import Callable

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.coding import Coding
from stepsel.design.sample import Batch, Sample
from stepsel.errors import DataError
from stepsel.linalg.dense import triangular_factor
from stepsel.linalg.reduction import merge, reduce
from stepsel.models.least_squares.solution import Solution
from stepsel.stats.distributions import chi2_tail, f_tail


def cluster_root(
    solution: Solution, sample: Sample, clusters: Ints, scores: Callable[[Batch], Floats]
) -> tuple[Floats, int]:
    """A root of the covariance of the centred estimates as Stata has it, and its degrees of freedom.

    `scores` gives each row's term in the estimating equations, times the solution's root.
    """
    root, count = solution.root, int(np.count_nonzero(np.bincount(clusters)))
    if count < 2:
        raise DataError("--cluster needs at least two clusters in the rows to be fitted. Hold out fewer rows.")
    if not solution.parameters or solution.error_df < 1:
        return np.zeros_like(root), count - 1

    def of_batch(batch: Batch) -> tuple[Ints, Floats]:
        own = clusters[batch.place]
        order = np.argsort(own, kind="stable")
        present, starts = np.unique(own[order], return_index=True)
        return present, np.add.reduceat(scores(batch)[order], starts)

    sums = np.zeros((int(clusters.max()) + 1, root.shape[1]))
    for present, part in sample.map(of_batch):
        sums[present] += part
    correction = count / (count - 1) * (sample.n - 1) / solution.error_df
    return root @ triangular_factor(sums).T * np.sqrt(correction), count - 1


def hc3_root(solution: Solution, sample: Sample, scores: Callable[[Batch], Floats]) -> Floats | None:
    """`scores` are as above, but each divided by 1 less the row's leverage; NaN where that is 1, which gives None."""
    if not solution.parameters:
        return solution.root
    meat = merge(sample.map(lambda batch: reduce(scores(batch)))).rows
    return solution.root @ triangular_factor(meat).T if np.isfinite(meat).all() else None


def wald_p_values(solution: Solution, coding: Coding, covariance_root: Floats | None, df: float) -> dict[str, float]:
    """By term, for all its estimable columns being zero; NaN where the covariance cannot tell."""
    ends = 1 + np.cumsum([basis.width for basis in coding.bases], dtype=np.intp)
    found = {}
    for basis, end in zip(coding.bases, ends.tolist(), strict=True):
        own = [j for j in range(end - basis.width, end) if solution.estimable[j]]
        found[basis.name] = np.nan
        if covariance_root is not None and own and (lengths := np.hypot.reduce(covariance_root[own], axis=1)).all():
            scaled = covariance_root[own] / lengths[:, None]
            z, _, rank, _ = np.linalg.lstsq(scaled, solution.scorer.estimates[own] / lengths, rcond=1e-10)
            if rank == len(own):
                found[basis.name] = float(f_tail(z @ z / rank, rank, df) if df < math.inf else chi2_tail(z @ z, rank))
    return found
