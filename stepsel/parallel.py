"""Ordered maps over the cores. Work is cut the same way on any number of cores, so results never depend on it."""

import os
import signal
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

MOST_THREADS = 8  # each holds a block of rows, so memory grows with their number
WORTH_FORKING = 0.15  # seconds of work left

jobs: ContextVar[int] = ContextVar("jobs", default=1)  # new threads start from the default, so maps never nest
_forked_work: Callable[[Any], Any]


@cache
def _blas(has_scipy: bool) -> Any:
    import numpy  # noqa: F401 - the controller sees only libraries that are loaded
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """A context in which each BLAS that is loaded keeps to one thread, since its rounding varies with its threads."""
    return _blas("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")


@contextmanager
def cores(count: int | None) -> Iterator[None]:
    """Spread work over `count` cores, or all."""
    available = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    token = jobs.set(min(count or available, available))
    try:
        with one_blas_thread():
            yield
    finally:
        jobs.reset(token)


def thread_map(work: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """For work that releases the GIL. Only a few items are in flight at once."""
    rest = iter(items)
    first = list(islice(rest, 2))
    threads = min(jobs.get(), MOST_THREADS)
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, rest))
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Value]] = deque()
        for item in chain(first, rest):
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def process_map(work: Callable[[Item], Value], items: Sequence[Item]) -> Generator[Value, None, None]:
    """For work that holds the GIL. The first item is timed here; the rest go to forked workers if that pays."""
    if not items:
        return
    started = time.monotonic()
    first = work(items[0])
    remaining = (time.monotonic() - started) * (len(items) - 1)
    yield first
    if jobs.get() == 1 or remaining < WORTH_FORKING:
        yield from map(work, items[1:])
        return
    import multiprocessing

    if sys.platform != "linux" or multiprocessing.current_process().daemon:  # forking is unsafe or not allowed
        yield from thread_map(work, items[1:])
        return
    with warnings.catch_warnings():
        # Python warns about forking beside any thread. Ours are idle, and the workers use none of their locks.
        warnings.simplefilter("ignore", DeprecationWarning)
        pool = multiprocessing.get_context("fork").Pool(jobs.get(), _start_worker, (work,))
    with pool:
        yield from pool.imap(_run_forked, items[1:])


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _forked_work
    _forked_work = work
    jobs.set(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _run_forked(item: Any) -> Any:
    return _forked_work(item)
