"""Doing the same work without each part of the rows in turn."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from stepsel import progress
from stepsel.design.folds import Folds
from stepsel.errors import StepselError
from stepsel.models.protocols import Partition, Problem
from stepsel.parallel import process_map

Value = TypeVar("Value")

_TASKS, _MOST_PARTS_IN_TASK = 24, 64


def leaving_out_each(
    partition: Partition, parts: int, work: Callable[[Problem], Value], label: str
) -> Iterator[Value | None]:
    """For each of the first `parts`, `work` on the other rows; None where those cannot be fitted."""
    return _in_tasks(parts, lambda task: list(partition.without_each(task, partial(_attempt, work))), label)


def going_forward(
    problem: Problem, folds: Folds, work: Callable[[Problem], Value], label: str
) -> Iterator[Value | None]:
    """For each fold, `work` on the rows before it."""

    def before(fold: int) -> Value | None:
        counts = folds.learnt_from(fold)[folds.of_rows].astype(np.intp)
        return _attempt(work, problem.taking(counts, int(counts.sum())))

    return _in_tasks(folds.number, lambda task: list(map(before, task)), label)


def _attempt(work: Callable[[Problem], Value], rest: Problem) -> Value | None:
    try:
        return work(rest)
    except StepselError:
        return None


def _in_tasks(count: int, of_task: Callable[[range], list[Value]], label: str) -> Iterator[Value]:
    length = min(-(-count // _TASKS), _MOST_PARTS_IN_TASK)
    tasks = [range(start, min(start + length, count)) for start in range(0, count, length)]
    with progress.task(label) as report:
        for task, values in zip(tasks, process_map(of_task, tasks), strict=True):
            report(task.stop / count)
            yield from values
