"""Rows dealt into folds."""

from typing import NamedTuple

import numpy as np

from stepsel.arrays import Ints, Mask
from stepsel.records.trust import Scheme


class Folds(NamedTuple):
    """In the forward scheme, the earliest rows have the label `number`: they are always fitted, and never scored."""

    of_rows: Ints  # each row's label, which is its fold
    number: int  # of folds
    scheme: Scheme

    def learnt_from(self, fold: int) -> Mask:
        """For each label, whether its rows are fitted to score this fold. The fold -1 learns from all."""
        if self.scheme != "forward":
            return np.asarray(np.arange(max(self.number, 1)) != fold)
        return np.append((np.arange(self.number) < fold) | (fold < 0), True)
