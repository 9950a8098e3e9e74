"""Shares one tree among threads, and stops them all at a deadline or on Ctrl-C."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

from stepsel import progress
from stepsel.linalg.subsets.compiler import ENGINE
from stepsel.linalg.subsets.tree import (
    BOTTOM,
    FOUND,
    FOUND_SIZE,
    HIGH,
    LOW,
    MARGIN,
    NONE,
    SHARE,
    SSE_ALL,
    TOP,
    Tree,
    hand_over,
)

WORTH_SHARING = 0.006  # seconds; a shorter search is over before another worker has paid for itself


class Found(NamedTuple):
    terms: list[int]
    sse: float
    margin: float
    size: int
    is_sure: bool  # that each term adds rank


class Workers:
    """The first tree holds the root. `collect` is called, by one thread at a time, with what the kernel found."""

    def __init__(self, trees: list[Tree], collect: Callable[[list[Found]], None]) -> None:
        self._trees, self._collect = trees, collect
        self._idle: list[Tree] = []
        self._changed = threading.Condition()
        self._stopping = False
        self._share_from = time.monotonic() + WORTH_SHARING

    def run(self, deadline: float) -> None:
        with ThreadPoolExecutor(len(self._trees)) as pool, progress.task("Searching subsets") as report:
            running = [pool.submit(self._work, tree) for tree in self._trees]
            try:
                while not self._stopping and (left := deadline - time.monotonic()) > 0:
                    wait(running, min(left, 0.1), "FIRST_COMPLETED")
                    report(1 - sum(tree.sums[node, SHARE] for tree, node in self._waiting()))
            finally:
                self._stop()
        for worker in running:
            worker.result()

    def unexplored(self) -> Iterator[tuple[range, float]]:
        """For each node that is left, its sizes and the least SSE that it could hold."""
        for tree, node in self._waiting():
            sizes = range(tree.counts[node, LOW], tree.counts[node, HIGH] + 1)
            yield sizes, max(float(tree.sums[node, SSE_ALL] - tree.sums[node, MARGIN]), 0.0)

    def _waiting(self) -> Iterator[tuple[Tree, int]]:
        return ((tree, node) for tree in self._trees for node in range(tree.state[BOTTOM], tree.state[TOP] + 1))

    def _stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def _work(self, tree: Tree) -> None:
        try:
            while self._has_work(tree):
                ENGINE.advance(tree)
                found = _drain(tree)
                with self._changed:
                    if found:
                        self._collect(found)
                    # Uncompiled, a second thread would only wait for the GIL.
                    pays = ENGINE.compiled is not None and time.monotonic() >= self._share_from
                    if pays and self._idle and hand_over(tree, self._idle[-1]):
                        self._idle.pop()
                        self._changed.notify_all()
        finally:
            self._stop()

    def _has_work(self, tree: Tree) -> bool:
        with self._changed:
            if tree.state[TOP] < tree.state[BOTTOM]:
                self._idle.append(tree)
                if len(self._idle) == len(self._trees):
                    return False
                self._changed.wait_for(lambda: self._stopping or tree.state[TOP] >= tree.state[BOTTOM])
            return not self._stopping


def _drain(tree: Tree) -> list[Found]:
    count, tree.state[FOUND] = tree.state[FOUND], 0
    longest = int(tree.found_sums[:count, FOUND_SIZE].max(initial=0))
    rows = zip(tree.found_terms[:count, : longest + 1].tolist(), tree.found_sums[:count].tolist(), strict=True)
    return [
        Found(terms[: terms.index(NONE)], sse, margin, int(size), bool(sure))
        for terms, (sse, margin, size, sure) in rows
    ]
