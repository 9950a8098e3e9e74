"""Shrunken estimates as statsmodels holds its own."""

from typing import Any

import pandas as pd
from statsmodels.base.elastic_net import RegularizedResults
from statsmodels.regression.linear_model import WLS

from stepsel.arrays import Floats, Mask
from stepsel.design.sample import Sample
from stepsel.models.glm.export import glm_for
from stepsel.models.least_squares.export import own_frames, refuse_empty


def as_statsmodels(sample: Sample, estimable: Mask, estimates: Floats) -> Any:
    refuse_empty(estimable)
    batch = sample.whole()
    y, x = own_frames(estimable, sample, batch)
    is_linear = sample.coding.family == "gaussian"
    model = WLS(y, x, batch.weights_or_ones()) if is_linear else glm_for(sample.coding, batch, y, x)
    return RegularizedResults(model, pd.Series(estimates[estimable], x.columns))
