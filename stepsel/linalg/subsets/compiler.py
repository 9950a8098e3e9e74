"""Runs the kernel as plain Python at first, and compiled once a problem has shown that it needs it."""

import inspect
import os
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from stepsel.linalg.subsets import careful, fast, kernel, tree
from stepsel.linalg.subsets.tree import Tree

_SMALL, _TOO_WIDE_TO_INTERPRET = 24, 70  # columns
_SECONDS_BEFORE_COMPILING, _SECONDS_BEFORE_WAITING, _SECONDS_TO_LOAD = 0.6, 4.0, 0.9
_INTERPRETED_BUDGET, _COMPILED_BUDGET = 5_000, 1_500_000  # a few milliseconds each


class Engine:
    def __init__(self) -> None:
        self.compiled: Callable[[Tree, int], object] | None = None
        self._interpreted = 0.0  # seconds so far, in this process
        self._thread: threading.Thread | None = None
        self._expected_by = 0.0
        self._lock = threading.Lock()

    def advance(self, work: Tree) -> None:
        """Do a slice of the search, or wait as long for the compiler."""
        if self.compiled is not None:
            self.compiled(work, _COMPILED_BUDGET)
            return
        columns = len(work.term_of)
        if columns > _SMALL or self._interpreted > _SECONDS_BEFORE_COMPILING:
            thread = self._compiling()
            is_hopeless = columns > _TOO_WIDE_TO_INTERPRET or self._interpreted > _SECONDS_BEFORE_WAITING
            # If the kernel is cached it comes at once, and interpreting meanwhile would only fight it for the GIL.
            if thread.is_alive() and (is_hopeless or time.monotonic() < self._expected_by):
                thread.join(0.05)
                return
        started = time.monotonic()
        with np.errstate(all="ignore"):
            kernel.explore(work, _INTERPRETED_BUDGET)
        self._interpreted += time.monotonic() - started

    def wait(self) -> None:
        """Until the kernel is compiled."""
        self._compiling().join()

    def _compiling(self) -> threading.Thread:
        with self._lock:
            if self._thread is None:
                self._expected_by = time.monotonic() + _SECONDS_TO_LOAD
                self._thread = threading.Thread(target=self._compile, name="stepsel compiler", daemon=False)
                self._thread.start()
                if hasattr(os, "register_at_fork"):  # a child would inherit the compiler's locks, held for ever
                    os.register_at_fork(before=self._thread.join)
            return self._thread

    def _compile(self) -> None:
        import numba
        from numba.extending import register_jitable

        # Without reference counts, taking a row of an array costs nothing. The kernel allocates no memory.
        options = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}, "_nrt": False}
        modules = (tree, careful, fast, kernel)
        for module in modules:
            for function in vars(module).values():
                if inspect.isfunction(function) and function.__module__ == module.__name__:
                    register_jitable(**options)(function)
        sources = zlib.crc32(b"".join(Path(inspect.getfile(module)).read_bytes() for module in modules))

        def entry(work: Tree, budget: int) -> int:
            kernel.explore(work, budget)
            return sources  # numba keys its cache on this closure, and would miss a change in the other files

        compiled = numba.njit(nogil=True, **options)(entry)
        with suppress(RuntimeError):  # there is nowhere to write a cache
            compiled.enable_caching()
        none = np.zeros(0, dtype=np.int64)
        compiled(tree.empty_tree(1, np.zeros(1), np.zeros(1), none, none, none.reshape(0, 2), 1), 0)
        self.compiled = compiled


ENGINE = Engine()
