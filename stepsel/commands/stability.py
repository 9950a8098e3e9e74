"""stability: how far a selection can be trusted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stepsel.assess.frequencies import commonest_models, inclusions, spreads
from stepsel.assess.resampling import resample
from stepsel.assess.sensitivity import HIGHEST_LEVEL, RowTrials, deciding_rows, level_map
from stepsel.assess.verdict import verdict
from stepsel.commands.modelling import Modelled, select_and_fit
from stepsel.commands.outcome import Outcome
from stepsel.commands.preparing import read_input
from stepsel.models.protocols import Problem
from stepsel.options.commands import StabilityOptions
from stepsel.phrases import count_of, listed
from stepsel.records.notes import Note, note, warning
from stepsel.records.report import ReportPart
from stepsel.records.trust import Stability
from stepsel.select.methods import every_term, mentions_of
from stepsel.select.stacked import Chosen


def run(data: Any, options: StabilityOptions) -> Outcome:
    done = select_and_fit(read_input(data, options, mentions_of(options)), options, later_repeats=2 * options.resamples)
    return done.outcome._replace(parts=[*done.outcome.parts, _stability(done, options)])


def _stability(done: Modelled, options: StabilityOptions) -> ReportPart:
    problem, selector, deadline, design = done.plan.problem, done.repeatable, done.deadline, done.plan.problem.design
    levels = level_map(problem, selector, deadline.share(0.2))
    trials = deciding_rows(problem, selector, done.terms, deadline.share(0.25))
    full = problem.fit(every_term(design).terms)
    units = done.plan.splitter.resampling_units()
    units = None if units is None else problem.sample.of_own_rows(units)
    draws = resample(problem, selector, full, units, options.resamples, options.seed, deadline)
    bootstraps = [draw for draw in draws.bootstraps if draw is not None]
    subsamples = [draw for draw in draws.subsamples if draw is not None]
    times_selected = sum(draw.terms == done.terms for draw in bootstraps)
    record: Stability = {
        "bootstraps": len(draws.bootstraps),
        "subsamples": len(draws.subsamples),
        "failed_bootstraps": len(draws.bootstraps) - len(bootstraps),
        "failed_subsamples": len(draws.subsamples) - len(subsamples),
        "selected_frequency": times_selected / len(bootstraps) if bootstraps else None,
        "rows_tried": trials.tried,
        "terms": inclusions(design.terms, done.terms, bootstraps, subsamples),
        "coefficients": spreads(full, bootstraps),
        "models": commonest_models(design.terms, bootstraps),
        "levels": levels or [],
        "deciding_rows": trials.deciding,
        "verdict": "",
    }
    record["verdict"] = verdict(record, design.terms.names_of(design.forced))

    unfinished = []
    if len(draws.bootstraps) < options.resamples:
        unfinished.append(f"the resamples ({len(draws.bootstraps):,} of {options.resamples:,})")
    if trials.tried < trials.planned:
        unfinished.append(f"the deciding rows ({trials.tried:,} of {trials.planned:,})")
    if levels is not None and not (levels and levels[-1]["high"] == HIGHEST_LEVEL):
        unfinished.append("the level map")
    notes = list(_notes(record, problem, bootstraps, trials))
    if unfinished:
        notes.insert(0, warning("not_optimal", f"The time limit cut short {listed(unfinished)}. Raise --time-limit."))
    return ReportPart({"stability": record, "optimal": not unfinished}, notes)


def _notes(record: Stability, problem: Problem, bootstraps: list[Chosen], trials: RowTrials) -> Iterator[Note]:
    failures = {
        "bootstrap": record["failed_bootstraps"],
        "half-sample": record["failed_subsamples"],
        "one-row deletion": trials.failed,
    }
    if failed := [count_of(count, kind) for kind, count in failures.items() if count]:
        message = f"No model could be fitted in {listed(failed)}, for too few distinct rows or a constant target."
        yield note("failed_resamples", f"{message} The frequencies are of the others.")
    if bootstraps:
        gaps = np.isnan(np.array([draw.estimates for draw in bootstraps])[:, 1:]).sum(axis=0).tolist()
        names = problem.design.coding.column_names()
        if rare := [f"{name} ({count:,})" for name, count in zip(names, gaps, strict=True) if count]:
            message = f"Some bootstraps lacked the rows to estimate {listed(rare)}, and are left out of those spreads."
            yield note("rare_in_resamples", message)
    if trials.planned < problem.sample.n:
        yield note(
            "influential_rows_only", f"Only the {trials.planned} most influential rows were tried as deciding rows."
        )
