"""A sample's rows, reduced: all of them, a resample of them, or each part of them."""

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.sample import Batch, Sample, rows_by_part
from stepsel.linalg.reduction import ReducedRows, merge, reduce


def reduce_sample(sample: Sample, counts: Ints | None = None) -> ReducedRows:
    """All the rows, or each as many times as `counts` says."""

    def of_batch(batch: Batch) -> ReducedRows:
        if counts is None:
            return reduce(batch.weighted().T)
        return _reduce_drawn(batch.weighted().T, counts[batch.place])

    if counts is not None and sample.is_small:
        return _reduce_drawn(sample.weighted_rows, counts)
    return merge(sample.map(of_batch))


def _reduce_drawn(rows: Floats, counts: Ints) -> ReducedRows:
    return reduce(drawn_rows(rows, counts), int(counts.sum()))


def drawn_rows(rows: Floats, counts: Ints) -> Floats:
    """Those that were drawn, each once, but with the cross-products of all its draws."""
    drawn = counts.nonzero()[0]
    taken, own = rows[drawn], counts[drawn]
    if own.sum() > len(drawn):
        taken *= np.sqrt(own)[:, None]
    return taken


def reduce_parts(sample: Sample, parts: Ints) -> list[ReducedRows]:
    """Each part's rows, in one pass. Merged, they stand for all the rows."""

    def of_batch(batch: Batch) -> list[tuple[int, ReducedRows]]:
        rows = batch.weighted()
        return [(part, reduce(rows.take(chosen, axis=1).T)) for part, chosen in rows_by_part(parts[batch.place])]

    merged: dict[int, ReducedRows] = {}
    for found in sample.map(of_batch):
        for part, reduced in found:
            merged[part] = merge([merged[part], reduced]) if part in merged else reduced
    return [reduce(*merged[part]) for part in sorted(merged)]
