"""The errors of models on rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.sample import Batch, Sample, rows_by_part
from stepsel.models.fitted import Scorer
from stepsel.records.trust import Measures


class Errors(NamedTuple):
    """Of several models, over the rows that every one of them can score. The arrays run over the models."""

    n: int
    weight: float  # of those rows together
    mspr: Floats
    r2: Floats
    mae: Floats
    measures: list[Measures]


def score(
    sample: Sample,
    among: Sequence[int],
    scorers: Sequence[Sequence[Scorer] | None],
    count: int,
    folds: Ints | None = None,
) -> Errors:
    """Score each fold's rows with that fold's `count` scorers, if it has any. Without `folds`, all rows are one fold.

    `among` are the design columns that the sample is coded with.
    """
    columns = np.asarray(among)
    origin = next(sample.map(lambda batch: batch.matrix[-1, 0]), 0.0)  # keeps an offset out of the target's variance

    def of_batch(batch: Batch) -> tuple[Floats, list[Floats]]:
        """Sums; and the evidence, shaped (models, any and then the weights, rows)."""
        sums, evidence = np.zeros(4 + 2 * count), []
        for fold, rows in [(0, np.arange(len(batch.lines)))] if folds is None else rows_by_part(folds[batch.place]):
            if (own := scorers[fold]) is None:
                continue
            matrix = batch.matrix if folds is None else batch.matrix.take(rows, axis=1)
            inputs = [(scorer, matrix[[0, *(columns.searchsorted(scorer.columns) + 1)]]) for scorer in own]
            scorable = np.all([scorer.can_score(x) for scorer, x in inputs], axis=0)
            if not scorable.all():
                rows, inputs = rows[scorable], [(scorer, x[:, scorable]) for scorer, x in inputs]
            weights, y = batch.weights_or_ones()[rows], batch.matrix[-1, rows]
            offsets = None if batch.offsets is None else batch.offsets[rows]
            with np.errstate(all="ignore"):
                misses = np.abs([y - scorer.predict(x, offsets) for scorer, x in inputs])
                totals = [len(rows), weights.sum(), weights @ (y - origin), weights @ (y - origin) ** 2]
                sums += [*totals, *(misses**2 @ weights), *(misses @ weights)]
                if len((found := [scorer.evidence(x, y, offsets) for scorer, x in inputs])[0]):
                    evidence.append(np.array([[*each, weights] for each in found]))
        return sums, evidence

    by_batch = list(sample.map(of_batch))
    sums = sum((each for each, _ in by_batch), np.zeros(4 + 2 * count))
    (n, weight, total, squares), (losses, misses) = sums[:4], sums[4:].reshape(2, count)
    measures: list[Measures] = [{} for _ in range(count)]
    if evidence := [part for _, parts in by_batch for part in parts]:
        judge = next(filter(None, scorers))[0]
        measures = [judge.measures(each[:-1], each[-1]) for each in np.concatenate(evidence, axis=2)]
    with np.errstate(all="ignore"):
        spread = squares - total**2 / weight
        r2 = 1 - losses / (spread if spread > 1e-12 * squares else np.nan)
        return Errors(int(n), weight, losses / weight, r2, misses / weight, measures)
