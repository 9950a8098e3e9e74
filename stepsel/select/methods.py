"""From a command's options to its selector."""

import math

from stepsel.design.design import Design
from stepsel.design.request import Mentions
from stepsel.errors import UsageError
from stepsel.models.protocols import StepTests
from stepsel.options.commands import StabilityOptions
from stepsel.options.declaring import Options
from stepsel.options.search import (
    DIRECTIONS,
    LevelOptions,
    ListingOptions,
    Method,
    PenaltyOptions,
    RuleOptions,
    SizeOptions,
    WatchingOptions,
)
from stepsel.select.lasso import Lasso, Tuning
from stepsel.select.rules import ByCriterion, ByHand, ByPValue, Rule
from stepsel.select.selector import Fixed, Selector
from stepsel.select.stepping import Stepping
from stepsel.select.subsets import Subsets


def mentions_of(options: Method) -> Mentions:
    """The terms that must be built for the selector's sake."""
    # However stability searches, it compares the resamples with the model of every candidate.
    builds_up = options.method in ("forward", "stepwise", "lasso") and not isinstance(options, StabilityOptions)
    by_flag = {"--start": options.start} if isinstance(options, RuleOptions) else {}
    return Mentions(by_flag, builds_up=builds_up, is_flat=options.method == "lasso")


def selector_for(options: Method, design: Design, repeats: int, tuning: Tuning) -> Selector:
    """`repeats` is about how often it will be made to select again."""
    if isinstance(options, PenaltyOptions) and options.method == "lasso":
        if len(design.forced) == len(design.terms):
            raise UsageError(
                "--include forces in every candidate, so the lasso has none to shrink. Use the fit command."
            )
        return Lasso(options.penalty, options.l1_ratio, tuning)
    if isinstance(options, RuleOptions) and options.method in DIRECTIONS:
        return _stepping(options, design)
    if isinstance(options, SizeOptions):
        return _subsets(options, repeats)
    return every_term(design)


def tests_of(options: Options) -> StepTests:
    return StepTests(options.entry_test, options.stay_test) if isinstance(options, LevelOptions) else StepTests()


def every_term(design: Design) -> Fixed:
    return Fixed(tuple(range(len(design.terms))))


def by_p_value(levels: LevelOptions) -> ByPValue:
    return ByPValue(math.log(levels.sle), math.log(levels.sls))


def _stepping(options: RuleOptions, design: Design) -> Stepping:
    rule: Rule = by_p_value(options) if options.criterion == "p" else ByCriterion(options.criterion)
    start = design.terms.with_parents(design.find(options.start, "--start")) or None
    selector = Stepping(options.method, rule, start, options.max_steps, options.max_terms)
    if isinstance(options, WatchingOptions):
        rule = rule if options.interactive is None else ByHand(rule, options.interactive)
        return selector._replace(rule=rule, details=options.details)
    return selector


def _subsets(options: SizeOptions, repeats: int) -> Selector:
    """Without options for a list, it finds only the winner."""
    assert isinstance(options, ListingOptions | RuleOptions)
    selector = Subsets(
        options.criterion,
        is_overall=True,
        is_reported=True,
        repeats=repeats,
        min_size=options.min_size,
        max_size=options.max_size,
    )
    if isinstance(options, ListingOptions):
        places = None if options.all else options.top or options.best
        return selector._replace(places=places, is_overall=options.top is not None)
    return selector
