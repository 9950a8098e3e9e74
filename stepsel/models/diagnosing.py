"""What the diagnostics of every family share."""

import math

import numpy as np

from stepsel.io.positions import Positions
from stepsel.models.fitted import RowFits
from stepsel.records.model import DiagnosticTest, InfluentialRow

INFLUENTIAL_ROWS = 5
_LEVEL = 0.05


def judged(name: str, statistic: float, p: float, if_rejected: str, otherwise: str) -> DiagnosticTest:
    meaning = "Not defined for this model." if math.isnan(p) else if_rejected if p < _LEVEL else otherwise
    return {"test": name, "statistic": float(statistic), "p_value": p, "meaning": meaning}


def influential_rows(rows: RowFits, positions: Positions) -> list[InfluentialRow]:
    """The largest Cook's distances, then the first rows of leverage 1, which have none."""
    is_full = np.isnan(rows.cooks_d) & (rows.leverages > 0.5)
    ranked = np.argsort(-rows.cooks_d, kind="stable")
    return [
        {
            **positions.located(int(rows.lines[i])),
            "residual": 0.0 if is_full[i] else rows.residuals[i],
            "studentized": rows.studentized[i],
            "leverage": rows.leverages[i],
            "cooks_d": rows.cooks_d[i],
        }
        for i in [*ranked[~is_full[ranked]][:INFLUENTIAL_ROWS], *np.flatnonzero(is_full)[:2]]
    ]
