"""The one loop behind forward, backward and stepwise: a start, the permitted moves, and a rule."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stepsel.deadline import Deadline
from stepsel.design.terms import Terms
from stepsel.errors import UsageError
from stepsel.models.hierarchy import starting_state
from stepsel.models.protocols import Action, Problem, Snapshot
from stepsel.records.search import Candidate, StopReason
from stepsel.select.position import Move, Position
from stepsel.select.rules import Decision, Rule
from stepsel.select.selector import Selection


class TakenStep(NamedTuple):
    """It is put into words only for a report, since resampling never asks."""

    move: Move
    parents: list[int]  # that entered with the term
    is_by_hand: bool
    after: Snapshot
    candidates: list[Candidate] | None


class StepTrace(NamedTuple):
    start: Snapshot
    steps: list[TakenStep]
    stop_reason: StopReason
    nearest: Move | None  # if no move qualifies, the one that came closest
    end: Position
    has_details: bool
    next_level: float  # a logarithm: any SLE = SLS from those used up to this gives the very same steps


class Stepping(NamedTuple):
    """A `Selector`."""

    direction: str  # forward, backward or stepwise
    rule: Rule
    start: Terms | None = None  # by default none, or all for backward
    max_steps: int | None = None
    max_terms: int | None = None
    details: bool = False
    is_reported: bool = True  # else the reason to stop is not looked into

    def for_repeats(self) -> "Stepping":
        return self._replace(rule=self.rule.unattended, details=False, is_reported=False)

    @property
    def actions(self) -> tuple[Action, ...]:
        """In the order in which they are looked at."""
        return (
            ("enter",)
            if self.direction == "forward"
            else ("remove",)
            if self.direction == "backward"
            else ("remove", "enter")
        )

    def first_terms(self, candidates: int) -> Iterable[int]:
        return self.start or (() if "enter" in self.actions else range(candidates))

    def select(self, problem: Problem, deadline: Deadline) -> Selection:
        """Steps are quick, so it ignores the deadline."""
        position, redundant = self._starting_position(problem)
        start, next_level = position.state.snapshot(), math.inf
        steps: list[TakenStep] = []
        reason: StopReason
        while True:
            needless = None
            if (
                position.state.is_perfect
                and (needless := _needless_term(position)) is None
                and not position.is_too_large
            ):
                reason = "perfect_fit"
                break
            if len(steps) == self.max_steps:
                reason = "max_steps"
                break
            decision = self.rule.decide(position) if needless is None else Decision(needless)
            choice, next_level = decision.choice, min(next_level, decision.next_level)
            if choice == "undo":
                del steps[-1], position.visited[-1]
                terms = np.flatnonzero(np.frombuffer(position.visited[-1], dtype=bool)).tolist()
                position = position._replace(state=problem.state(terms))
            elif isinstance(choice, Move) and (decision.is_by_hand or not position.would_cycle(choice)):
                steps.append(self._take(position, choice, decision.is_by_hand))
            else:
                reason = self._reason_to_stop(position, decision)
                break
        nearest = decision.nearest if reason == "none_qualifies" else None
        trace = StepTrace(start, steps, reason, nearest, position, self.details, next_level)
        return Selection(position.state.terms, redundant, trace=trace)

    def _starting_position(self, problem: Problem) -> tuple[Position, list[int]]:
        design, most_terms = problem.design, math.inf if self.max_terms is None else self.max_terms
        problem.require(self.rule.criterion)
        if len(design.forced) > most_terms:
            raise UsageError("--include forces in more terms than --max-terms allows.")
        enters, removes = "enter" in self.actions, "remove" in self.actions
        state, redundant = starting_state(problem, self.first_terms(len(design.terms)))
        is_free = np.ones(len(design.terms), dtype=bool)
        is_free[list(design.forced)] = False
        position = Position(
            design,
            state,
            visited=[state.inside.tobytes()],
            rows=problem.sample.n,
            is_free=is_free,
            enters=enters,
            removes=removes,
            criterion=self.rule.criterion,
            most_terms=most_terms,
        )
        if position.is_too_large and not removes:
            raise UsageError("--start has more terms than --max-terms allows, and forward removes none.")
        return position, redundant

    def _take(self, position: Position, move: Move, is_by_hand: bool) -> TakenStep:
        candidates = position.candidates(position.permitted()) if self.details else None
        state, action, term = position.state, move.among.action, move.term
        parents = position.absent_parents(term) if action == "enter" else []
        state.apply(action, [*parents, term])
        position.visited.append(state.inside.tobytes())
        return TakenStep(move, parents, is_by_hand, state.snapshot(), candidates)

    def _reason_to_stop(self, position: Position, decision: Decision) -> StopReason:
        if decision.choice is not None:
            return "stopped_by_hand" if decision.choice == "stop" else "cycle"
        if self.is_reported and position.enters and len((moves := position.entries_with_rank()).terms):
            if not (moves.parameters < position.rows).any():
                return "no_error_df"
            if self.max_terms is not None:
                unlimited = self.rule.unattended.decide(position._replace(most_terms=math.inf))
                if unlimited.choice is not None or not len(position.entries().terms):
                    return "max_terms"
        return "none_qualifies"


def _needless_term(position: Position) -> Move | None:
    """In a perfect fit, the last term in file order that it can do without."""
    moves = position.state.needless(position.free_to_leave())
    return Move(moves, len(moves.terms) - 1) if len(moves.terms) else None
