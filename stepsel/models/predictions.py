"""A saved model's value for each row of a table, or the reason why it has none."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.encoding import Encoder, needed_column, refuse_other_units
from stepsel.design.transforms import TRANSFORMS, smeared
from stepsel.io.blocks import Block
from stepsel.io.table import Column, Table
from stepsel.models.fitted import Predictor

_BATCH_CELLS = 1 << 21


class Predicted(NamedTuple):
    values: Floats  # (the numeric output columns, rows)
    reasons: list[str]


class Predictions(NamedTuple):
    predictor: Predictor
    encoder: Encoder
    totals: Sequence[int]  # the lines of rows that are no cases
    interval: str | None
    confidence: float
    weights: Column | None  # if the interval needs them
    exposure: Column | None

    @classmethod
    def of(
        cls, predictor: Predictor, table: Table, totals: Sequence[int], interval: str | None, confidence: float
    ) -> "Predictions":
        if interval:
            predictor.require(interval)
        encoder, name = Encoder.of(predictor.coding, table), predictor.coding.weights
        weights = needed_column(table, name) if name is not None and interval == "prediction" else None
        refuse_other_units(predictor.coding, table, with_target=False)
        exposure = None if predictor.coding.exposure is None else needed_column(table, predictor.coding.exposure)
        table.refuse_faults(filter(None, [exposure]), of_whole_columns_only=True)
        return cls(predictor, encoder, totals, interval, confidence, weights, exposure)

    def column_names(self, taken: Sequence[str]) -> list[str]:
        names = ["prediction", "lower", "upper"] if self.interval else ["prediction"]
        if transform := self.predictor.coding.target.transform:
            names += [f"{transform}_{name}" for name in names]
        if self.predictor.smearing is not None:
            names.append("mean_prediction")
        names.append("reason")
        while set(names) & set(taken):
            names = [f"{name}_new" for name in names]
        return names

    def of_block(self, block: Block) -> Predicted:
        step, is_total = max(1, _BATCH_CELLS // (self.predictor.coding.width + 1)), np.isin(block.lines, self.totals)
        starts = range(0, len(is_total), step)
        parts = [self._predict(block.values[:, i : i + step], is_total[i : i + step]) for i in starts]
        return Predicted(np.hstack([part.values for part in parts]), [r for part in parts for r in part.reasons])

    def _predict(self, block: Floats, is_total: Mask) -> Predicted:
        predictor, target = self.predictor, self.predictor.coding.target
        with np.errstate(all="ignore"):
            rows = self.encoder.matrix(block, with_target=False)
            offsets = None if self.exposure is None else np.log(block[self.exposure.index])
            columns = [predictor.scorer.predict(rows, offsets) + target.centre]
            if self.interval:
                weights = np.ones(1) if self.weights is None else block[self.weights.index]
                of_new_rows = weights if self.interval == "prediction" else None
                columns += predictor.interval(rows, offsets, self.confidence, of_new_rows)
            means = [] if predictor.smearing is None else [smeared(target.transform, columns[0], predictor.smearing)]
            own_units = map(TRANSFORMS[target.transform].undo, columns) if target.transform else ()
            values = np.array([*own_units, *columns, *means])
            obstacles = [
                (is_total, "totals row"),
                *self._unusable_cells(block),
                (~predictor.scorer.can_score(rows), "a combination of values that the model was not fitted on"),
                (~np.isfinite(values[0] + columns[0]), "too large to compute"),
            ]
            values[np.isinf(values)] = np.nan  # an end of an interval
        reasons = np.full(block.shape[1], "", dtype=object)
        for applies, reason in reversed(obstacles):
            reasons[applies], values[:, applies] = reason, np.nan
        return Predicted(values, reasons.tolist())

    def _unusable_cells(self, block: Floats) -> Iterator[tuple[Mask, str]]:
        for variable, column in zip(self.predictor.coding.variables, self.encoder.sources, strict=True):
            unusable, raw = ~np.isfinite(self.encoder.values(variable, block)), block[column.index]
            if unusable.any():
                yield unusable & np.isnan(raw), f"missing {column.name}"
                yield np.isinf(raw), f"not a number in {column.name}"
                lack = f"no {TRANSFORMS[variable.transform].noun} for" if variable.transform else "unseen level of"
                yield unusable, f"{lack} {column.name}"
        for role, source in (("weight", self.weights), ("exposure", self.exposure)):
            if source is not None:
                values = block[source.index]
                yield ~((values > 0) & np.isfinite(values)), f"no positive {role} in {source.name}"
