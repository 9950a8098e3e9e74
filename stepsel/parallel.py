"""Ordered maps over the cores. Work is cut the same way on any number of cores, so results never depend on it."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice
from typing import Any, TypeVar

from stepsel.borrowing import ONE_BLAS_THREAD
from stepsel.errors import LostWorker

Item = TypeVar("Item")
Value = TypeVar("Value")

MOST_THREADS = 8  # each holds a block of rows, so memory grows with their number
WORTH_FORKING = 0.15  # seconds of work left

jobs: ContextVar[int] = ContextVar("jobs", default=1)  # new threads start from the default, so maps never nest
_calling_threads: list[int] = []
_forked_work: Callable[[Any], Any]


@contextmanager
def cores(count: int | None) -> Iterator[None]:
    """Spread work over `count` cores, or all."""
    available = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    token = jobs.set(min(count or available, available))
    _calling_threads.append(threading.get_ident())
    try:
        with ONE_BLAS_THREAD:
            yield
    finally:
        _calling_threads.remove(threading.get_ident())
        jobs.reset(token)


def on_cores(count: int | None, items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """`cores` for a generator: it holds only while an item is being made, in whichever thread asks for that."""
    context = copy_context()

    def next_item() -> list[Item]:
        with cores(count):
            return list(islice(items, 1))

    try:
        while made := context.run(next_item):
            yield made[0]
    finally:
        context.run(items.close)


def thread_map(work: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """For work that releases the GIL. Only a few items are in flight at once."""
    rest = iter(items)
    first = list(islice(rest, 2))
    threads = min(jobs.get(), MOST_THREADS)
    if threads == 1 or len(first) < 2:
        yield from map(work, chain(first, rest))
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(lambda item: pool.submit(work, item), chain(first, rest), threads + 1)


def process_map(work: Callable[[Item], Value], items: Sequence[Item]) -> Generator[Value, None, None]:
    """For work that holds the GIL. The first item is timed here; the rest go to forked workers if that pays."""
    if not items:
        return
    started = time.monotonic()
    first = work(items[0])
    remaining = (time.monotonic() - started) * (len(items) - 1)
    yield first
    yield from map(work, items[1:]) if remaining < WORTH_FORKING else heavy_map(work, items[1:])


def heavy_map(work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    """For work that holds the GIL, and is known to be worth forking for."""
    if jobs.get() == 1 or len(items) < 2:
        return map(work, items)
    return _forked_map(work, items) if _may_fork() else thread_map(work, items)


def in_order(submit: Callable[[Item], Future[Value]], items: Iterable[Item], ahead: int) -> Iterator[Value]:
    """The result for each item, with only so many `ahead` in flight."""
    pending: deque[Future[Value]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _may_fork() -> bool:
    """Not beside another thread's call, whose locks a worker would inherit held for ever."""
    import multiprocessing

    return sys.platform == "linux" and not multiprocessing.current_process().daemon and len(set(_calling_threads)) <= 1


def _forked_map(work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    watched, lifeline = os.pipe()
    pool = ProcessPoolExecutor(
        min(jobs.get(), len(items)), multiprocessing.get_context("fork"), _start_worker, (work, watched, lifeline)
    )
    try:
        yield from in_order(lambda item: pool.submit(_run_forked, item), items, 3 * jobs.get())
        pool.shutdown()
    except BrokenExecutor:
        raise LostWorker(
            "A worker process was killed, most likely for lack of memory. Run again with --jobs 1, which needs less."
        ) from None
    finally:
        os.close(lifeline)
        os.close(watched)
        pool.shutdown(wait=False, cancel_futures=True)


def _start_worker(work: Callable[[Any], Any], watched: int, lifeline: int) -> None:
    global _forked_work
    _forked_work = work
    jobs.set(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    os.close(lifeline)
    threading.Thread(target=_end_with_parent, args=(watched,), daemon=True).start()


def _end_with_parent(watched: int) -> None:
    """The pipe closes when the parent has no more use for its workers, or is itself killed."""
    os.read(watched, 1)
    os._exit(0)


def _run_forked(item: Any) -> Any:
    return _forked_work(item)
