"""A Dask cluster on the loopback, and a folder of parts for it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from timing import INPUTS

DASK = Path(sys.executable).with_name("dask")
ROWS_IN_PART = 125_000


@contextmanager
def parts_of(path, times):
    """A folder with the file's rows, `times` over."""
    with tempfile.TemporaryDirectory(dir=INPUTS) as folder, open(path) as lines:
        header, number = next(lines), 0
        while first := next(lines, None):
            number += 1
            with open(part := Path(folder, f"0-{number}.csv"), "w") as file:
                file.writelines([header, first])
                file.writelines(islice(lines, ROWS_IN_PART - 1))
            for copy in range(1, times):
                os.link(part, Path(folder, f"{copy}-{number}.csv"))
        yield folder


@contextmanager
def cluster(workers):
    """Its address, and a function that gives the largest peak memory of a worker in MB. Each has one thread."""
    with ExitStack() as running:
        found = Path(running.enter_context(tempfile.TemporaryDirectory()), "scheduler.json")

        def start(*arguments):
            local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
            process = subprocess.Popen([DASK, *arguments, *local, "--scheduler-file", found], stderr=subprocess.DEVNULL)
            running.callback(process.wait)
            running.callback(process.kill)
            return process.pid

        def peak():
            lines = (line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines())
            return max(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) >> 10

        start("scheduler", "--port", "0")
        pids = [start("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0") for _ in range(workers)]
        time.sleep(6)
        yield json.loads(found.read_text())["address"], peak
