"""Rows dealt into folds."""

from typing import NamedTuple

import numpy as np

from stepsel.arrays import Ints, Mask
from stepsel.records.trust import Scheme


class Folds(NamedTuple):
    """Forwards, each fold is scored by the rows before it, and the earliest rows are in no fold but the last number."""

    of_rows: Ints
    number: int
    scheme: Scheme

    def learnt_from(self, fold: int) -> Mask:
        """For each number that rows have: whether they are fitted to score this fold. All are, for the fold -1."""
        if self.scheme != "forward":
            return np.asarray(np.arange(max(self.number, 1)) != fold)
        return np.append((np.arange(self.number) < fold) | (fold < 0), True)
