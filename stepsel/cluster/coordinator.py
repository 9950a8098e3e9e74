"""The task that runs a command on one of the workers."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import Context
from itertools import count
from typing import TypeAlias, TypeVar
from weakref import WeakSet

import distributed

from stepsel import progress
from stepsel.cluster.workers import Workers
from stepsel.io.parts.crew import crew

Value = TypeVar("Value")
Send: TypeAlias = Callable[[str | bytes], None]  # a message for the user, or a piece of the output

POLL_SECONDS = 0.02
_MOST_WAITING = 4  # messages, so that a slow reader holds the job back


def coordinate(job: Callable[[Send], Value], name: str) -> Value:
    """`name` is that of this task, and of the queue to its client."""
    with distributed.worker_client() as client:  # which frees this task's thread for others
        messages, numbers = distributed.Queue(name, client), count()

        def stop_if_unwanted() -> None:
            """Dask cannot stop a running task, but it forgets one whose client has gone."""
            if not any(name in keys for keys in client.processing().values()):
                raise CancelledError

        def send(message: str | bytes) -> None:
            while messages.qsize() >= _MOST_WAITING:
                stop_if_unwanted()
                time.sleep(POLL_SECONDS)
            messages.put((next(numbers), message))

        def work() -> Value:
            crew.set(workers)
            progress.announcer.set(send)
            return job(send)

        workers = Workers(client, distributed.get_worker().address, stop_if_unwanted, WeakSet())
        try:
            return Context().run(work)  # so that nothing is left set in the worker's thread
        finally:
            client.cancel(list(workers.held))  # at once, and not when the collector gets round to them
