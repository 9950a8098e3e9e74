"""From a modelling command's input to its design and its plan of validation."""

from typing import Any, TypeVar

from stepsel.borrowing import NO_COLLECTING
from stepsel.commands.gates import needs_validation
from stepsel.commands.planning import Plan, plan_validation
from stepsel.design.building import build_design
from stepsel.design.reading import read_for_design
from stepsel.design.request import Mentions
from stepsel.io.table import Table
from stepsel.models.fitted import ErrorKind
from stepsel.models.protocols import Problem
from stepsel.options.commands import ModellingOptions
from stepsel.options.design import DesignSpec
from stepsel.options.reading import ReadOptions, RowOptions
from stepsel.options.search import Method
from stepsel.records.notes import Note
from stepsel.select.defaults import is_wide, wide_defaults
from stepsel.select.methods import tests_of

Given = TypeVar("Given", bound=ModellingOptions)


def read_input(data: Any, options: ModellingOptions, mentions: Mentions) -> Table:
    reading, spec = options.only(ReadOptions), options.only(DesignSpec)
    with NO_COLLECTING:
        return read_for_design(
            data, reading, options.only(RowOptions), spec, mentions, shares_options=options.validate is not None
        )


def prepare(table: Table, options: ModellingOptions, mentions: Mentions) -> Plan:
    spec = options.only(DesignSpec)
    with NO_COLLECTING:
        design = build_design(table, spec, mentions)
    design = design.flat if mentions.is_flat else design
    return plan_validation(
        design, options, options.only(ReadOptions), spec, tests_of(options), needs_validation(options)
    )


def settled(plan: Plan, options: Given, is_searched: bool) -> tuple[Given, list[Note], dict[str, Any], bool]:
    """The options with the data's own defaults; the notes so far; those defaults; and whether PRESS is fair."""
    design, is_wide_search = plan.problem.design, is_searched and is_wide(plan.problem)
    notes, defaults = [*design.notes, *plan.notes()], dict[str, Any]()
    if is_wide_search and not (isinstance(options, Method) and options.method == "lasso"):
        defaults, explanation = wide_defaults(options, plan.problem)
        options, notes = options.changed(**defaults), [*notes, explanation]
    return (
        options,
        notes,
        {"family": design.coding.family, "event": design.coding.event, **defaults},
        not is_wide_search,
    )


def error_kind(problem: Problem, options: ModellingOptions) -> ErrorKind:
    clusters = problem.design.clusters
    return ErrorKind(options.robust == "hc3", None if clusters is None else problem.sample.of_own_rows(clusters))
