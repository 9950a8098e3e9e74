"""Settings of the whole process that a call must change for a while. Each is put back when its last borrower ends."""

import csv
import gc
import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any


class Loan:
    """A context that any number of threads may be in. `change` runs on each entry, and returns how to undo itself."""

    def __init__(self, change: Callable[[], Callable[[], object] | None]) -> None:
        self._change = change
        self._undo: list[Callable[[], object]] = []
        self._borrowers = 0
        self._new_lock()
        if hasattr(os, "register_at_fork"):  # another thread may hold the lock at the moment of forking
            os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if (undo := self._change()) is not None:
                self._undo.append(undo)
            self._borrowers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._borrowers -= 1
            while self._undo and not self._borrowers:
                self._undo.pop()()


@cache
def _blas_libraries(has_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, so they are looked for again once it is loaded."""
    import numpy  # noqa: F401 - the controller sees only libraries that are loaded
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _limit_blas() -> Callable[[], object] | None:
    libraries = _blas_libraries("scipy.linalg" in sys.modules)
    if all(library["num_threads"] == 1 for library in libraries.info()):
        return None
    undo: Callable[[], object] = libraries.limit(limits=1).restore_original_limits
    return undo


def _lift_field_limit() -> Callable[[], object] | None:
    before = csv.field_size_limit(2**31 - 1)
    return None if before == 2**31 - 1 else lambda: csv.field_size_limit(before)


def _pause_collector() -> Callable[[], object] | None:
    undo = gc.enable if gc.isenabled() else None
    gc.disable()
    return undo


ONE_BLAS_THREAD = Loan(_limit_blas)  # its rounding varies with its threads
LONG_CSV_FIELDS = Loan(_lift_field_limit)
NO_COLLECTING = Loan(_pause_collector)  # 0.2 s of the 0.7 s that a design of 20,000 columns takes, which has no garbage
# Some calls into pandas and Matplotlib change the warning filters or the style for a moment, and so must not overlap.
ONE_AT_A_TIME = threading.RLock()


@contextmanager
def ignoring_warnings(message: str = "", module: str = "") -> Iterator[None]:
    """Both are patterns. `catch_warnings` swaps the whole list of filters, which threads then restore out of order."""
    filters: Any = warnings.filters
    entry = ("ignore", re.compile(message), Warning, re.compile(module), 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(entry)
