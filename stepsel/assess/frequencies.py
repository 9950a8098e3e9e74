"""What resamples say of each term, model and coefficient."""

from collections import Counter

import numpy as np

from stepsel.design.terms import TermList, Terms
from stepsel.models.fitted import FittedModel
from stepsel.records.trust import Inclusion, ModelFrequency, Spread
from stepsel.select.stacked import Chosen

MODELS_LISTED = 20


def inclusions(
    candidates: TermList, selected: Terms, bootstraps: list[Chosen], subsamples: list[Chosen]
) -> list[Inclusion]:
    in_bootstrap = Counter(term for draw in bootstraps for term in draw.terms)
    in_subsample = Counter(term for draw in subsamples for term in draw.terms)
    return [
        {
            "term": name,
            "selected": term in selected,
            "inclusion_bootstrap": in_bootstrap[term] / len(bootstraps) if bootstraps else None,
            "inclusion_subsample": in_subsample[term] / len(subsamples) if subsamples else None,
        }
        for term, name in enumerate(candidates.names)
    ]


def commonest_models(candidates: TermList, bootstraps: list[Chosen]) -> list[ModelFrequency]:
    counts = Counter(draw.terms for draw in bootstraps)
    commonest = sorted(counts, key=lambda terms: (-counts[terms], terms))[:MODELS_LISTED]
    return [{"terms": candidates.names_of(terms), "frequency": counts[terms] / len(bootstraps)} for terms in commonest]


def spreads(full: FittedModel, bootstraps: list[Chosen]) -> list[Spread]:
    """The measures of Heinze, Wallisch and Dunkler (2018), with an estimate of 0 where a term was not selected."""
    if not bootstraps:
        return []
    rows = full.coefficients()
    estimates = np.array([row["estimate"] if full.error_df > 0 else np.nan for row in rows], dtype=float)
    errors = np.array([row["std_error"] if full.error_df > 0 else np.nan for row in rows], dtype=float)
    drawn = np.array([draw.estimates for draw in bootstraps])
    drawn = drawn[:, drawn.shape[1] - len(rows) :]  # without the constant, if the model has none
    times_estimated, times_selected = (~np.isnan(drawn)).sum(axis=0), (np.abs(drawn) > 0).sum(axis=0)
    points = np.nanpercentile(np.where(times_estimated, drawn, 0), [2.5, 50, 97.5], axis=0)
    low, median, high = np.where(times_estimated, points, np.nan)
    with np.errstate(all="ignore"):
        ratios = np.sqrt(np.nansum((drawn - estimates) ** 2, axis=0) / times_estimated) / errors
        biases = 100 * (np.nansum(drawn, axis=0) / times_selected / estimates - 1)
    return [
        {
            "name": row["name"],
            "term": row["term"],
            "full_estimate": estimates[j],
            "full_std_error": errors[j],
            "median": median[j],
            "low": low[j],
            "high": high[j],
            "rmsd_ratio": ratios[j],
            "conditional_bias": biases[j],
        }
        for j, row in enumerate(rows)
    ]
