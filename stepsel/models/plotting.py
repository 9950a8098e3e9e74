"""The rows behind a model's plots, in any family. Of many rows, only some are taken."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats
from stepsel.design.bases import is_curve
from stepsel.design.coding import Coding
from stepsel.design.sample import Sample
from stepsel.design.transforms import TRANSFORMS, transformed
from stepsel.models.fitted import FittedModel, Model, Predictor
from stepsel.stats.distributions import t_multiplier

MOST_POINTS = 1_000


class Cloud(NamedTuple):
    name: str
    x: Floats
    y: Floats
    slope: float = 0.0  # of the line that the points should follow
    levels: tuple[str, ...] | None = None  # if x is positions among them


class Curve(NamedTuple):
    """How the prediction differs from that at the variable's median, on the scale of the estimates."""

    name: str
    x: Floats  # in the column's own units, as are the next two
    median: float
    values: Floats  # of some rows
    effects: Floats
    margins: Floats
    has_products: bool  # whose other variables are held at their centres or base levels


def _thinned(sample: Sample) -> Sample:
    if sample.n <= MOST_POINTS:
        return sample
    return sample.taking(np.bincount(np.linspace(0, sample.n - 1, MOST_POINTS).astype(np.intp), minlength=sample.n))


def _working(model: FittedModel, sample: Sample) -> tuple[Floats, Floats]:
    """The coded rows and the residuals, under the working weights."""
    batch = sample.whole()
    errors, precisions = model.scorer.working(batch.matrix[:-1], batch.matrix[-1], batch.offsets)
    roots = np.sqrt(precisions * batch.weights_or_ones())
    return batch.matrix[:-1] * roots, errors * roots


def by_predictor(model: FittedModel) -> Iterator[Cloud]:
    sample = _thinned(model.sample)
    residuals = _working(model, sample)[1]
    for variable in sample.coding.variables:
        x = sample.positions(variable) if variable.levels else transformed(variable.transform, sample.cells(variable))
        yield Cloud(variable.name, x, residuals, levels=variable.levels)


def added_variables(model: FittedModel) -> Iterator[Cloud]:
    """For each term of one column: it and the target, each without what the other columns explain."""
    sample = _thinned(model.sample)
    (rows, residuals), root, place = _working(model, sample), model.root, 1
    for basis in sample.coding.bases:
        if basis.width == 1 and model.estimable[place]:
            x, slope = root @ root[place] @ rows / (root[place] @ root[place]), model.scorer.estimates[place]
            yield Cloud(basis.name, x, residuals + slope * x, slope)
        place += basis.width


def curves(model: Model, predictor: Predictor, confidence: float) -> Iterator[Curve]:
    """For each column that has a square or spline, or enters in several forms."""
    sample, coding = _thinned(model.sample), model.sample.coding
    forms = Counter(variable.column for variable in coding.variables)
    curved = (b.variables[0] for b in coding.bases if is_curve(b) or forms[b.variables[0].column] > 1)
    for column, variable in {variable.column: variable for variable in curved}.items():
        cells = sample.cells(variable)
        ends = transformed(variable.transform, np.quantile(cells, [0.01, 0.99, 0.5]))
        grid = np.append(np.linspace(ends[0], ends[1], 120), ends[2])
        x = TRANSFORMS[variable.transform].undo(grid) if variable.transform else grid
        rows = _along(column, x, coding)
        rows, root = rows[:, :-1] - rows[:, -1:], predictor.covariance_root
        errors = np.zeros(len(grid) - 1) if root is None else np.linalg.norm(root.T @ rows, axis=0)
        margins = t_multiplier(confidence, predictor.error_df or np.inf) * errors
        has_products = any({each.column for each in basis.variables} > {column} for basis in coding.bases)
        yield Curve(column, x[:-1], x[-1], cells, predictor.scorer.estimates @ rows, margins, has_products)


def _along(column: str, x: Floats, coding: Coding) -> Floats:
    """Coded rows in which only this column moves, in all its forms."""
    values = {
        v: transformed(v.transform, x) - v.centre if v.column == column else np.zeros(len(x)) for v in coding.variables
    }
    return np.array([np.ones(len(x)), *(each for basis in coding.bases for each in basis.encode(values))])
