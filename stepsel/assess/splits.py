"""Dealing a sample's rows into folds, a holdout or resamples, so that rows which belong together stay so."""

import math
from typing import Literal, NamedTuple

import numpy as np

from stepsel.arrays import Ints, Mask
from stepsel.design.folds import Folds
from stepsel.design.sample import Sample
from stepsel.errors import DataError, UsageError
from stepsel.records.trust import Scheme

DEFAULT_FOLDS, MOST_FOLDS = 10, 50_000
_TUNING, _MOST_TUNING_FOLDS = "--tuning-folds", 2_000  # each keeps its whole path


class Splitter(NamedTuple):
    n: int
    seed: int
    groups: Ints | None = None  # for each row, numbered from 0: those that stay together
    grouped_by: Literal["clusters", "copies"] = "clusters"
    moments: Ints | None = None  # for each row, its place in time
    events: Mask | None = None  # for each row of a yes/no target, which folds and holdouts balance

    @property
    def scheme(self) -> Scheme:
        if self.moments is not None:
            return "forward"
        return "random" if self.groups is None else self.grouped_by

    @property
    def units(self) -> int:
        """The number of groups, or of rows if each is dealt alone."""
        return self.n if self.groups is None else int(self.groups.max()) + 1

    def folds(self, cv: int | str | None, in_runs: bool = False, flag: str = "--cv") -> Folds:
        """`cv` is their number, "loo" for as many as can be, or None for the default. A run is of neighbouring rows."""
        if self.moments is not None:
            return _forward_folds(self.moments, cv, flag)
        units = self.units
        count = _fold_count(
            cv, units, {"random": "rows", "clusters": "clusters"}.get(self.scheme, "different rows"), flag
        )
        scheme = self.scheme
        if count == units and not isinstance(cv, int):
            dealt: Ints = np.arange(units)
        elif in_runs:
            first_rows = np.arange(units) if self.groups is None else np.unique(self.groups, return_index=True)[1]
            dealt, scheme = first_rows.argsort().argsort() * count // units, "runs"
        else:
            dealt = self._random_turns()[0] % count
        return Folds((dealt if self.groups is None else dealt[self.groups]).astype(np.uint16), count, scheme)

    def folds_within(self, sample: Sample, cv: int | str | None, in_runs: bool) -> Folds:
        """For some of the rows, as in a fold or resample. Each keeps its fold, so a row drawn twice is in only one."""
        if self.moments is not None:
            return _forward_folds(np.unique(sample.of_own_rows(self.moments), return_inverse=True)[1], cv, _TUNING)
        folds = self.folds(cv, in_runs, _TUNING)
        own = sample.of_own_rows(folds.of_rows)
        numbers = (np.bincount(own, minlength=folds.number) > 0).cumsum()
        return Folds((numbers - 1).astype(np.uint16)[own], int(numbers[-1]), folds.scheme)

    def held_out(self, share: float) -> Mask:
        """The latest rows, or else random ones; as near to that share as whole groups allow."""
        if self.moments is not None:
            turns: Ints = self.moments.max() - self.moments
        else:
            turns = self._random_turns()[1]
            turns = turns if self.groups is None else turns[self.groups]
        taken = np.concatenate([[0], np.bincount(turns).cumsum()])
        held: Mask = turns < np.abs(taken - round(share * self.n)).argmin()
        if not 0 < held.sum() < self.n - 1:
            raise DataError(f"--holdout {share} of {self.n} rows leaves too few on one side.")
        return held

    def _random_turns(self) -> tuple[Ints, Ints]:
        """The units' random turns, changed so that the events come last; and so that they are evenly spread."""
        turns = np.random.default_rng(self.seed).permutation(self.units)
        if self.events is None:
            return turns, turns
        has_event = self.events if self.groups is None else np.bincount(self.groups, self.events) > 0
        last = np.lexsort((turns, has_event)).argsort()
        events = int(has_event.sum())
        others = len(turns) - events
        shares = np.where(has_event, (last - others + 0.5) / max(events, 1), (last + 0.5) / max(others, 1))
        return last, shares.argsort(kind="stable").argsort()

    def resampling_units(self) -> Ints | None:
        """For each row, what it is drawn with: its cluster, or its stretch of time. None if rows are drawn singly."""
        if self.groups is not None and self.grouped_by == "clusters":
            return self.groups
        if self.moments is None:
            return None
        times = int(self.moments.max()) + 1
        return self.moments.astype(np.int64) * min(times, max(10, math.isqrt(times))) // times


def _fold_count(cv: int | str | None, units: int, noun: str, flag: str) -> int:
    count = min(DEFAULT_FOLDS, units) if cv is None else units if isinstance(cv, str) else cv
    if count > units:
        raise UsageError(f"{flag} {cv} needs at least {cv} {noun}, and there are {units}. Use fewer folds, or loo.")
    if count > (most := _MOST_TUNING_FOLDS if flag == _TUNING else MOST_FOLDS):
        raise UsageError(f"{flag} would make {count:,} folds; the most is {most:,}. Use {flag} 10.")
    return count


def _forward_folds(moments: Ints, cv: int | str | None, flag: str) -> Folds:
    """The earlier half of the times is only learnt from."""
    times = int(moments.max()) + 1
    first, later = (times + 1) // 2, times // 2
    count = _fold_count(cv, later, "different times in the later half of the rows", flag)
    of_rows = np.where(moments < first, count, (moments.astype(np.int64) - first) * count // max(later, 1))
    return Folds(of_rows.astype(np.uint16), count, "forward")
