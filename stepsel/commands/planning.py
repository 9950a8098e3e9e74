"""--validate, --holdout and --cv: which rows a model is chosen on, and which it is scored on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from stepsel.assess.copies import copy_groups
from stepsel.assess.residual_checks import Residuals, neighbours_warning, related_neighbours
from stepsel.assess.splits import Splitter
from stepsel.assess.validation import Choose, CrossValidation, NewRows, Scores
from stepsel.deadline import OutOfTime
from stepsel.design.design import Design
from stepsel.design.reading import hints_for_coding, notes_on_new_rows, read_new_rows
from stepsel.design.sample import Sample, scorable_rows
from stepsel.models.families import pose, trace_path
from stepsel.models.protocols import Problem, StepTests
from stepsel.options.design import ColumnOptions
from stepsel.options.reading import ReadOptions
from stepsel.options.search import PenaltyOptions
from stepsel.options.trust import ValidationOptions
from stepsel.records.notes import Note, note, warning
from stepsel.records.report import ReportPart
from stepsel.select.lasso import Tuning
from stepsel.select.selector import Selection

MOST_ROWS_FOR_COLUMN = 200  # with more, a search can hardly flatter PRESS, and no folds are made unless asked for
_LEAST_EVENTS_FOR_COLUMN = 20  # likewise, as rare events tell less than their rows
_MANY_COPIES = 0.1  # as a share of the rows
_FEW_CLUSTERS = 20


class Plan(NamedTuple):
    problem: Problem  # on the rows to choose on: all of them, unless some are held out
    splitter: Splitter
    validator: CrossValidation | NewRows | None = None
    cv: int | str | None = "off"  # the folds to make: "off" for none, and None for the default ones, if any
    reading_notes: Sequence[Note] = ()  # on a file of new rows
    prefers_runs: bool = False  # for any folds, as neighbouring rows are alike

    @property
    def repeats(self) -> int:
        return 0 if self.validator is None else self.validator.repeats

    def in_runs(self) -> "Plan":
        """With folds of neighbouring rows, if it has folds or may have."""
        if self.cv == "off":
            return self._replace(prefers_runs=True)
        validator = CrossValidation.of(self.problem, self.splitter.folds(self.cv, in_runs=True))
        return self._replace(validator=validator, prefers_runs=True)

    def tuning(self, options: ValidationOptions) -> Tuning:
        count = options.tuning_folds if isinstance(options, PenaltyOptions) else None
        folds_of = partial(self.splitter.folds_within, cv=count, in_runs=self.prefers_runs)
        return Tuning(trace_path, folds_of if options.tunes() else None)

    def scores(self, models: Sequence[Selection], choose: Choose) -> Scores | ReportPart:
        """Or, if there are none, the part of a report that says why."""
        try:
            return ReportPart({}) if self.validator is None else self.validator.scores(self.problem, models, choose)
        except OutOfTime:
            message = "Cross-validation did not finish in time. Raise --time-limit."
            if self.cv is None:
                return ReportPart({}, [note("not_validated", message)])
            return ReportPart({"optimal": False}, [warning("not_optimal", message)])

    def notes(self) -> Iterator[Note]:
        yield from self.reading_notes
        groups, n, count = self.splitter.groups, self.splitter.n, self.splitter.units
        if self.splitter.grouped_by == "copies":
            message = f"Rows that repeat another in every column used ({n - count:,} of {n:,}) share its fold."
            if n - count > _MANY_COPIES * n:
                yield warning(
                    "copied_rows", f"{message} If they are no new cases, the p-values are too small: delete them."
                )
            else:
                yield note("copied_rows", message)
        elif groups is not None and count < _FEW_CLUSTERS:
            yield warning(
                "few_clusters", f"With only {count} clusters, errors that allow for them may still be too small."
            )


def plan_validation(
    design: Design,
    options: ValidationOptions,
    reading: ReadOptions,
    choice: ColumnOptions,
    tests: StepTests,
    is_gated: bool,
) -> Plan:
    """`is_gated` says that a requirement needs the error on new rows."""
    sample = design.sample
    events = None
    if design.coding.event is not None:
        events = np.concatenate(list(sample.only(()).map(lambda batch: batch.matrix[-1] == 1)))
    splitter = Splitter(sample.n, options.seed, design.clusters, "clusters", design.moments, events)
    if options.tunes():
        splitter = _minding_copies(splitter, sample)
    if options.validate is not None:
        hints = hints_for_coding(design.coding, sample.table.decimal, choice)._replace(shares_options=True)
        other = read_new_rows(options.validate, reading, hints)
        new_rows = NewRows("file", partial(scorable_rows, table=other), other.rows)
        return Plan(
            pose(design, sample, tests), splitter, new_rows, reading_notes=notes_on_new_rows(design.coding, other)
        )
    if options.holdout is not None:
        splitter = _minding_copies(splitter, sample)
        is_held = splitter.held_out(options.holdout)
        held = sample.taking(is_held)
        new_rows = NewRows("holdout", lambda coding: replace(held, coding=coding), held.n, splitter.scheme)
        return Plan(pose(design, sample.taking(~is_held), tests), splitter, new_rows)

    problem, cv = pose(design, sample, tests), options.cv
    if cv == "off" or (cv is None and not options.validates_by_default() and not _only_orders(options, design)):
        return Plan(problem, splitter)
    has_rows_to_spare = sample.n > MOST_ROWS_FOR_COLUMN * design.coding.width and splitter.scheme == "random"
    if events is not None and min(events.sum(), (~events).sum()) < _LEAST_EVENTS_FOR_COLUMN * design.coding.width:
        has_rows_to_spare = False
    if cv is None and has_rows_to_spare and not is_gated:
        return Plan(problem, splitter, None, cv)
    splitter = _minding_copies(splitter, sample)
    validator = CrossValidation.of(problem, splitter.folds(cv))
    return Plan(problem if validator.partition is None else validator.partition.whole, splitter, validator, cv)


def _only_orders(options: ValidationOptions, design: Design) -> bool:
    """Whether --time would have no effect without folds."""
    return design.moments is not None and options.can_be_repeated() and not options.tunes()


def _minding_copies(splitter: Splitter, sample: Sample) -> Splitter:
    groups = copy_groups(sample) if splitter.scheme == "random" else None
    return splitter if groups is None else splitter._replace(groups=groups, grouped_by="copies")


def minding_neighbours(plan: Plan, residuals: Residuals, tunes: bool) -> tuple[Plan, list[Note]]:
    """Random folds flatter a model whose neighbouring rows are alike."""
    is_told = plan.splitter.scheme in ("clusters", "forward")
    if is_told or (r := related_neighbours(residuals)) is None:
        return plan, []
    plan = plan.in_runs()
    has_runs = tunes or (isinstance(plan.validator, CrossValidation) and plan.validator.folds.scheme == "runs")
    return plan, [neighbours_warning(r, has_runs)]
