"""The penalties along a path, and where it ends. Both are as glmnet has them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.limits import MOST_DESIGN_COLUMNS
from stepsel.errors import DataError
from stepsel.models.shrinking import PathQuery

MOST_PENALTIES, _LEAST_PENALTIES = 100, 5
_LOWEST, _LOWEST_IF_WIDE = 1e-4, 1e-2  # as shares of the highest penalty
_LEAST_RATIO = 1e-3  # under which the path starts as for this one, since a ridge never leaves out every term
_HEAVY_RIDGE = 100.0  # which leaves a standardised column a hundredth of its coefficient
_LEAST_GAIN, _SATURATED = 1e-5, 0.999
_STRIDE = 0.6  # from one penalty to the next, where they only lead to one that was asked for


class Grid(NamedTuple):
    values: Floats  # falling
    is_own: Mask  # on the path proper, and not only asked for or on the way there
    needed: int  # how many must be reached
    family: str
    l1_ratio: float

    @classmethod
    def of(cls, highest: float, is_wide: bool, family: str, query: PathQuery) -> "Grid":
        highest = max(highest / max(query.l1_ratio, _LEAST_RATIO), 1e-100)
        share = _LOWEST_IF_WIDE if is_wide else _LOWEST
        lowest = highest * share
        if family == "gaussian" and query.l1_ratio < 1:  # those two are in the target's units, but a ridge has none
            highest = max(highest, _HEAVY_RIDGE) if query.l1_ratio < _LEAST_RATIO else highest
            if highest * (1 - query.l1_ratio) >= _HEAVY_RIDGE:
                lowest = share / (1 - query.l1_ratio)
        own = highest * (lowest / highest) ** np.linspace(0, 1, MOST_PENALTIES)
        values = own = own if query.is_whole else own[:1]
        if query.penalty is not None:
            strides = min(60, math.floor(math.log(query.penalty / own[-1], _STRIDE)))
            values = np.unique([*own, *(own[-1] * _STRIDE ** np.arange(1, strides + 1)), query.penalty])[::-1]
        needed = int((values >= (query.penalty or math.inf)).sum())
        return cls(values, np.isin(values, own), needed, family, query.l1_ratio)

    def place(self, penalty: float) -> int:
        return int((self.values > penalty).sum())

    def has_ended(self, explained: Sequence[float], columns: int) -> bool:
        """An `Ending`."""
        if len(explained) < self.needed or columns > MOST_DESIGN_COLUMNS:
            return columns > MOST_DESIGN_COLUMNS
        return bool(self._is_spent(np.array(explained)[self.is_own[: len(explained)]]).any())

    def ended(self, explained: Floats, columns: Ints) -> tuple[int, "Grid"]:
        """After a walk: the length of the path proper, and the grid as far as it is needed."""
        reached = int(np.append(columns > MOST_DESIGN_COLUMNS, True).argmax())
        if reached < max(self.needed, 1):
            raise DataError(
                f"The model would have over {MOST_DESIGN_COLUMNS:,} coefficients. Raise --l1-ratio"
                + (" or --penalty." if self.needed else ".")
            )
        places = self.is_own[:reached].nonzero()[0]
        length = min(int(np.append(self._is_spent(explained[places]), True).argmax()) + 1, len(places))
        end = max(self.needed, int(places[length - 1]) + 1 if length else 0)
        return length, self._replace(values=self.values[:end], is_own=self.is_own[:end])

    def _is_spent(self, explained: Floats) -> Mask:
        """At each penalty, whether the fit has stopped improving."""
        lag, least = (_LEAST_PENALTIES - 1, 10 * _LEAST_GAIN) if self.family == "poisson" else (1, _LEAST_GAIN)
        gains = explained - np.append(np.zeros(lag), explained)[: len(explained)]
        is_spent: Mask = (gains < least * (1 if self.family == "binomial" else explained)) | (explained > _SATURATED)
        is_spent[: _LEAST_PENALTIES - 1] = False
        return is_spent
