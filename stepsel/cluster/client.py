"""The client's side: sending a job, and waiting for what it says and returns."""

import time
import uuid
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar

from stepsel import progress
from stepsel.errors import LostWorker, Unreachable, UsageError
from stepsel.version import VERSION

try:
    import distributed
except ImportError:
    raise UsageError("--scheduler needs Dask. Install stepsel with its extra: pip install '.[dask]'") from None

from stepsel.cluster.coordinator import POLL_SECONDS, Send, coordinate

Value = TypeVar("Value")

_SECONDS_TO_CONNECT, _SECONDS_FOR_FIRST_WORKER, _SECONDS_FOR_NEW_WORKER = 3, 5, 30


def call(address: str, job: Callable[[], Value]) -> Value:
    try:
        next(stream(address, lambda _: job()))
    except StopIteration as end:
        value: Value = end.value
        return value
    raise AssertionError("A job that has no way to send cannot have sent anything.")


def stream(address: str, job: Callable[[Send], Value]) -> Generator[bytes, None, Value]:
    """What the job sends, and at the end its result."""
    name = f"stepsel-{uuid.uuid4().hex}"
    with _connected(address) as client:
        messages = distributed.Queue(name, client)
        future = client.submit(coordinate, job, name, VERSION, key=name)
        heard, patience, last_staffed = 0, _SECONDS_FOR_FIRST_WORKER, time.monotonic()
        while not (is_done := future.done()) or messages.qsize():
            if messages.qsize():
                number, message = messages.get()
                if number == heard:  # a job that starts again after a loss says the same things again
                    heard += 1
                    yield from _passed_on(message)
            elif not is_done:
                time.sleep(POLL_SECONDS)
                if client.nthreads():
                    patience, last_staffed = _SECONDS_FOR_NEW_WORKER, time.monotonic()
                elif time.monotonic() > last_staffed + patience:
                    raise Unreachable(f"The scheduler at {address} has no workers. Start one: dask worker {address}")
        value: Value = future.result()
        return value


def _passed_on(message: str | bytes) -> Iterator[bytes]:
    if isinstance(message, str):
        progress.announce(message)
    else:
        yield message


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except ValueError:
        raise UsageError(f"--scheduler {address} is no address. Give one such as tcp://127.0.0.1:8786.") from None
    except (OSError, TypeError, RuntimeError, EOFError):
        raise Unreachable(
            f"No Dask scheduler answers at {address}. Check the address, or start one: dask scheduler"
        ) from None
    try:
        with client:
            yield client
    except distributed.KilledWorker:
        raise LostWorker(
            "Several workers were lost on the same task, most likely for lack of memory. Give each more, or split the "
            "data into smaller files."
        ) from None
    except ImportError as error:
        raise Unreachable(
            f"The cluster lacks {error.name}. Install the same stepsel on its scheduler and workers."
        ) from None
    except (OSError, CancelledError):
        raise Unreachable(f"The connection to the Dask scheduler at {address} was lost.") from None
