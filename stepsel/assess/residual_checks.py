"""Signs in a model's residuals that it is the wrong kind of model, or that its rows are not independent."""

import shlex
from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.bases import Variable, is_curve
from stepsel.design.design import Design
from stepsel.design.encoding import needed_column
from stepsel.design.sample import Batch, Sample
from stepsel.models.fitted import Model
from stepsel.phrases import listed
from stepsel.records.notes import Note, warning
from stepsel.stats.distributions import f_tail

RELATED_NEIGHBOURS = 0.5
MOST_CODES = 10
_MOST_ROWS, _RUNS = 100_000, 20  # of a larger table, these runs of neighbouring rows are enough to judge by
_CLEAR_P, _CLEAR_GAIN = 1e-4, 0.05  # for levels to beat a slope: over all the columns tried, and as a share of SSE


class Residuals(NamedTuple):
    sample: Sample  # the rows that they are of
    targets: Floats
    errors: Floats
    weights: Floats
    error_df: int

    @classmethod
    def of(cls, model: Model) -> "Residuals":
        sample, scorer = model.sample, model.scorer
        if sample.n > _MOST_ROWS:
            sample = sample.taking(np.arange(sample.n) % (sample.n // _RUNS) < _MOST_ROWS // _RUNS)

        def of_batch(batch: Batch) -> Floats:
            errors, precisions = scorer.working(batch.matrix[:-1], batch.matrix[-1], batch.offsets)
            return np.array([batch.matrix[-1], errors, batch.weights_or_ones() * precisions])

        targets, errors, weights = np.hstack(list(sample.map(of_batch)))
        error_df = sample.n - (model.sample.n - model.error_df)
        return cls(sample, targets + sample.coding.target.centre, errors, weights / weights.mean(), error_df)


def related_neighbours(residuals: Residuals) -> float | None:
    """The correlation of each residual with the next, if it is high."""
    e, y = residuals.errors * np.sqrt(residuals.weights), residuals.targets
    e, spread = e - e.mean(), float(residuals.weights @ (y - np.average(y, weights=residuals.weights)) ** 2)
    if e @ e <= 1e-20 * spread:
        return None
    r = float(e[1:] @ e[:-1] / (e @ e))
    # Sorting independent rows by their target makes it the share that is unexplained, and means nothing.
    is_sorted = bool((np.diff(y) >= 0).all() or (np.diff(y) <= 0).all())
    is_explained = is_sorted and (residuals.sample.coding.family != "gaussian" or r < e @ e / spread + 0.15)
    return r if r > RELATED_NEIGHBOURS and not is_explained else None


def neighbours_warning(r: float, has_runs: bool) -> Note:
    folds = " The folds are therefore runs of neighbouring rows." if has_runs else ""
    return warning(
        "related_neighbours",
        f"The errors of neighbouring rows correlate at {r:.2f}, so the p-values are too small. If the rows are in time "
        f"order, pass --time COLUMN; if they come in groups, --cluster COLUMN.{folds}",
    )


def misfit_warnings(design: Design, residuals: Residuals, known_numbers: Set[str]) -> Iterator[Note]:
    """`known_numbers` are the columns that the user has said are numbers."""
    coding = residuals.sample.coding
    curved = {basis.variables[0] for basis in coding.bases if is_curve(basis)}
    plain = (v for v in design.coding.variables if v not in curved and v.column not in known_numbers)
    coded = {v.column: codes for v in plain if (codes := _few_whole_values(residuals.sample, v)) is not None}
    if better := [name for name, codes in coded.items() if _p_for_levels(*codes, residuals) * len(coded) < _CLEAR_P]:
        yield warning(
            "better_as_levels",
            f"{listed(better)} would fit clearly better as levels than as a slope. Pass --categorical "
            f"{shlex.quote(','.join(better[:8]))}, or --numeric to keep the slope.",
        )
    y = residuals.targets
    is_count = (
        coding.family == "gaussian"
        and not coding.target.transform
        and y.min() > -1e-9
        and np.allclose(y, y.round(), rtol=0, atol=1e-9)
    )
    if is_count and (negative := int((y - residuals.errors < -1e-6).sum())):
        yield warning(
            "negative_counts",
            f"{coding.target.name} is a count, but the model predicts a negative one for {negative:,} of "
            f"{len(y):,} rows. Pass --family poisson, or negbin.",
        )


def _few_whole_values(sample: Sample, variable: Variable) -> tuple[Floats, Ints] | None:
    """The values, and each row's position among them."""
    column = needed_column(sample.table, variable.column)
    if variable.levels is not None or variable.transform or not (column.low.is_integer() and column.high.is_integer()):
        return None
    first = sample.table.store[0][column.index, :200]
    if len(np.unique(first)) > 2 * MOST_CODES:  # which spares most columns a pass
        return None
    values, positions = np.unique(sample.cells(variable), return_inverse=True)
    return (values, positions) if 2 < len(values) <= MOST_CODES and not (values % 1).any() else None


def _p_for_levels(values: Floats, positions: Ints, residuals: Residuals) -> float:
    """From the residuals' means by level, beyond a straight line. That understates what a refit would gain."""
    weights = np.bincount(positions, residuals.weights)
    means = np.bincount(positions, residuals.weights * residuals.errors) / weights
    x, means = values - np.average(values, weights=weights), means - np.average(means, weights=weights)
    gain = weights @ means**2 - (weights @ (x * means)) ** 2 / (weights @ x**2)
    sse, df = residuals.weights @ residuals.errors**2, len(values) - 2
    if gain <= _CLEAR_GAIN * sse or residuals.error_df <= df + 1 or sse <= 1e-20 * residuals.targets.var():
        return 1.0
    left = residuals.error_df - df - 1
    return float(f_tail(gain / df / (max(sse - gain, 1e-16 * sse) / left), df, left))
