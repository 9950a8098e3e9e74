"""The client's side: sending a job, and waiting for what it says and returns."""

import pkgutil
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
        _wait_for_worker(client, address, _SECONDS_FOR_FIRST_WORKER)
        _refuse_other_versions(client)
        messages, heard = distributed.Queue(name, client), 0
        future = client.submit(coordinate, job, name, key=name)
        while not (is_done := future.done()) or messages.qsize():
            if messages.qsize():
                number, message = messages.get()
                if number == heard:  # a job that starts again after a loss says the same things again
                    heard += 1
                    yield from _passed_on(message)
            elif not is_done:
                time.sleep(POLL_SECONDS)
                _wait_for_worker(client, address, _SECONDS_FOR_NEW_WORKER)
        value: Value = future.result()
        return value


def _wait_for_worker(client: Any, address: str, seconds: float) -> None:
    end = time.monotonic() + seconds
    while not client.nthreads():
        if time.monotonic() > end:
            raise Unreachable(f"The scheduler at {address} has no workers. Start one: dask worker {address}")
        time.sleep(POLL_SECONDS)


def _refuse_other_versions(client: Any) -> None:
    """Asked by a function that every Python has, since a task that it cannot unpickle kills a worker."""
    question = (pkgutil.resolve_name, "stepsel:__version__")
    answers = client.run(*question, on_error="return") | {"the scheduler": client.run_on_scheduler(*question)}
    for place, answer in answers.items():
        if answer != VERSION and isinstance(answer, str | ImportError):  # any other error is of a worker just lost
            found = f"stepsel {answer}" if isinstance(answer, str) else "no stepsel"
            raise Unreachable(f"The cluster has {found} on {place}. Install stepsel {VERSION} on all its machines.")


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
            f"No Dask scheduler answers at {address}. Check the address, or start one: dask scheduler --host 127.0.0.1"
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
