"""What a report does not hold, but its plots and its table of residuals need: the rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.models.fitted import FittedModel, Model, Predictor


class Evidence(NamedTuple):
    model: Model | None = None
    predictor: Predictor | None = None
    scatter: Mapping[str, Floats] = {}
    unpenalised: FittedModel | None = None  # the model, or else its refit


def residual_columns(model: Model) -> dict[str, Floats | Ints]:
    rows, coding = model.rows(), model.sample.coding
    is_weighted = coding.family == "gaussian" and coding.weights is not None
    with np.errstate(all="ignore"):
        dffits = rows.studentized * np.sqrt(rows.leverages / (1 - rows.leverages))
    return {
        "line": rows.lines,
        "fitted": rows.fitted,
        "residual": rows.observed - rows.fitted if is_weighted else rows.residuals,
        "studentized": rows.studentized,
        "leverage": rows.leverages,
        "cooks_d": rows.cooks_d,
        "dffits": dffits,
    }
