"""What a report does not hold, but its plots and its table of residuals need: the rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from stepsel.arrays import Floats
from stepsel.io.positions import PART_SPAN
from stepsel.models.fitted import FittedModel, Model, Predictor

ROWS_ON_CLUSTER = "With --scheduler the rows stay on the cluster, so nothing has a value for each. Use predict."


class Evidence(NamedTuple):
    model: Model | None = None
    predictor: Predictor | None = None
    scatter: Mapping[str, Floats] = {}
    unpenalised: FittedModel | None = None  # the model, or else its refit


def residual_columns(model: Model) -> dict[str, np.ndarray[Any, Any]]:
    rows, coding = model.rows(), model.sample.coding
    is_weighted = coding.family == "gaussian" and coding.weights is not None
    with np.errstate(all="ignore"):
        dffits = rows.studentized * np.sqrt(rows.leverages / (1 - rows.leverages))
    positions = model.sample.table.positions
    return {
        **({"file": np.array(list(map(positions.file, rows.lines.tolist())), dtype=object)} if positions.files else {}),
        "line": rows.lines % PART_SPAN,
        "fitted": rows.fitted,
        "residual": rows.observed - rows.fitted if is_weighted else rows.residuals,
        "studentized": rows.studentized,
        "leverage": rows.leverages,
        "cooks_d": rows.cooks_d,
        "dffits": dffits,
    }
