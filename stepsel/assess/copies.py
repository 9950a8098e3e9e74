"""Rows that are copies of each other. If they fell into different folds, each would be predicted from itself."""

from itertools import islice

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.sample import Sample

_MOST_DISCRETE_VALUES = 10
_MOST_DIFFERING = 0.05


def copy_groups(sample: Sample) -> Ints | None:
    """For each row, a number that only its copies share. None if there are none, or they could well be by chance."""
    numeric = (v for v in (sample.coding.target, *sample.coding.variables) if v.levels is None)
    continuous = list(islice(filter(_is_continuous, map(sample.cells, numeric)), 3))
    if not continuous:
        return None
    # Most tables show that they have no copies in a few columns.
    mixture = sum((cells * np.pi**power for power, cells in enumerate(continuous)), np.zeros(sample.n))
    if len(np.unique(mixture)) == sample.n:
        return None
    groups = sample.row_ids()
    distinct = int(groups.max()) + 1
    if sample.coding.family not in ("gaussian", "gamma"):
        # Rows that merely share their predictors would differ in their counts or outcomes about as often as not.
        differing = distinct - (int(sample.row_ids(with_target=False).max()) + 1)
        if differing > _MOST_DIFFERING * (sample.n - distinct):
            return None
    return groups if 1 < distinct < sample.n else None


def _is_continuous(cells: Floats) -> bool:
    if len(np.unique(cells[:1000])) > _MOST_DISCRETE_VALUES:
        return True
    distinct = np.unique(cells)
    return len(distinct) > _MOST_DISCRETE_VALUES or (len(distinct) > 2 and bool((2 * distinct % 1).any()))
