"""Any method of selection as one small value, so that it can be repeated on other rows."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from stepsel.deadline import Deadline, OutOfTime
from stepsel.design.terms import Terms
from stepsel.models.fitted import Model
from stepsel.models.hierarchy import starting_state
from stepsel.models.protocols import Problem
from stepsel.models.shrinking import Shrunken


class Selection(NamedTuple):
    """The terms that a selector chose on some rows."""

    terms: Terms
    redundant: Sequence[int] = ()  # left out at the start, for adding no rank
    is_proven: bool = True  # False if time ran out first
    trace: object = None  # how the terms were arrived at; each selector has a type of its own for that
    model: Shrunken | None = None  # if the selector gives the estimates too

    def fitted(self, problem: Problem) -> Model:
        return problem.fit(self.terms) if self.model is None else self.model


class Selector(Protocol):
    """A method of selection with its settings. It holds no data, so one value serves every fold and resample."""

    def select(self, problem: Problem, deadline: Deadline) -> Selection: ...

    def for_repeats(self) -> "Selector":
        """The same choice of terms, without what only a report needs."""


class Fixed(NamedTuple):
    """No search: these terms, and the forced ones."""

    terms: Terms

    def select(self, problem: Problem, deadline: Deadline) -> Selection:
        state, redundant = starting_state(problem, self.terms)
        return Selection(state.terms, redundant)

    def for_repeats(self) -> "Fixed":
        return self


def select_again(selector: Selector, problem: Problem, deadline: Deadline) -> Selection:
    """For a fold or resample, where an answer that is late or unproven is of no use."""
    deadline.check()
    selection = selector.select(problem, deadline)
    if not selection.is_proven:
        raise OutOfTime
    return selection
