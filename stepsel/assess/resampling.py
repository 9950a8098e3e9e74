"""Selecting afresh on bootstrap samples and half-samples."""

from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from stepsel import progress
from stepsel.arrays import Ints
from stepsel.deadline import Deadline, OutOfTime
from stepsel.errors import StepselError
from stepsel.models.fitted import FittedModel
from stepsel.models.hierarchy import require_error_df
from stepsel.models.protocols import Problem
from stepsel.parallel import process_map
from stepsel.select.selector import Selector, select_again
from stepsel.select.stacked import Chosen, can_stack, select_where_clear

_TASK_CELLS, _STACK_CELLS = 250_000, 25_000_000


class Resamples(NamedTuple):
    """The draws that were made in time; None for each that could not be fitted."""

    bootstraps: list[Chosen | None]
    subsamples: list[Chosen | None]


def draw_counts(n: int, seed: int, number: int, bootstrap: bool) -> Ints:
    """How often each row is drawn. Each resample has a stream of its own, so no result depends on who computes it."""
    random = np.random.default_rng([seed, number, bootstrap])
    drawn = random.integers(n, size=n) if bootstrap else random.permutation(n)[: n // 2]
    return np.bincount(drawn, minlength=n)


def resamples_per_task(selector: Selector, problem: Problem) -> int:
    cells = problem.sample.n * (problem.design.coding.width + 1)
    if can_stack(selector, problem):
        return max(1, min(125, _STACK_CELLS // cells))
    return max(1, min(20, _TASK_CELLS // cells))


def resample(
    problem: Problem,
    selector: Selector,
    full: FittedModel,
    units: Ints | None,
    count: int,
    seed: int,
    deadline: Deadline,
) -> Resamples:
    """`count` of each kind. `full` is the model with every candidate; `units` says which rows are drawn together."""
    sample, candidates = problem.sample, problem.design.terms
    row_ids = sample.row_ids()
    units = None if units is None else np.unique(units, return_inverse=True)[1]  # a holdout may have taken some
    choices = sample.n if units is None else int(units.max()) + 1

    def drawn(number: int, bootstrap: bool) -> Ints:
        counts = draw_counts(choices, seed, number, bootstrap)
        return counts if units is None else counts[units]

    def alone(counts: Ints, bootstrap: bool) -> Chosen | None:
        if not counts.any():
            return None
        try:
            again = problem.taking(counts, distinct_rows=int(np.count_nonzero(np.bincount(row_ids, counts))))
            selection = select_again(selector, again, deadline)
            terms = selection.terms
            places = [0, *(column + 1 for column in candidates.columns_of(terms))]
            if len(places) >= again.distinct_rows and selection.model is None:
                require_error_df(again, again.state(terms))
        except StepselError:
            return None
        if not bootstrap:
            return Chosen(terms, None)
        model, estimates = selection.fitted(again), np.zeros(len(full.estimable))
        own = model.estimates()
        if selection.model is not None or not model.estimable[1:].all():  # as when no row of the base level was drawn
            own[model.redefined(full.estimable[places])] = np.nan
        estimates[places] = own
        return Chosen(terms, estimates)

    def of_task(start: int) -> list[tuple[Chosen | None, Chosen | None]]:
        pairs, numbers = [], range(start, min(start + length, count))
        with suppress(OutOfTime):
            deadline.check()
            counts = np.array([drawn(number, bootstrap) for number in numbers for bootstrap in (True, False)])
            clear = select_where_clear(selector, problem, counts)
            for i in range(0, len(counts), 2):
                pairs.append((clear[i] or alone(counts[i], True), clear[i + 1] or alone(counts[i + 1], False)))
        return pairs

    length = resamples_per_task(selector, problem)
    done = Resamples([], [])
    with progress.task("Resampling") as report, closing(process_map(of_task, range(0, count, length))) as results:
        for pairs in results:
            done.bootstraps.extend(bootstrap for bootstrap, _ in pairs)
            done.subsamples.extend(subsample for _, subsample in pairs)
            report(len(done.bootstraps) / count)
            if len(pairs) < length:
                break
    return done
