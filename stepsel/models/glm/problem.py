"""A generalised linear model as a `Problem`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, NoReturn, TypeVar

import numpy as np

from stepsel.arrays import Ints
from stepsel.deadline import Deadline
from stepsel.design.design import Design
from stepsel.design.sample import Sample
from stepsel.design.terms import Terms
from stepsel.errors import UsageError
from stepsel.linalg.triangle import Triangle
from stepsel.models.glm.fitter import Fitter
from stepsel.models.glm.likelihood import Likelihood
from stepsel.models.glm.model import GlmModel
from stepsel.models.glm.rows import Rows
from stepsel.models.glm.state import GlmState
from stepsel.models.least_squares.reducing import reduce_sample
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.models.protocols import Problem, State, StepTests, SubsetList, SubsetQuery
from stepsel.phrases import count_of, listed
from stepsel.records.model import FitStatistics
from stepsel.records.notes import Note, warning

Value = TypeVar("Value")

CRITERIA = ("aic", "aicc", "sbc", "ebic")
FEW_EVENTS = 10  # for each candidate column


@dataclass(frozen=True, eq=False, repr=False)
class Generalised:
    design: Design
    sample: Sample
    rows_apart: int  # that are not copies of each other
    tests: StepTests

    @property
    def distinct_rows(self) -> int:
        """Counts have a known variance, so a model of them may have a coefficient for every row."""
        coding = self.design.coding
        has_known_variance = coding.family == "poisson" or coding.trials is not None
        return self.rows_apart + (has_known_variance and coding.width < self.rows_apart)

    @property
    def criteria_offered(self) -> Sequence[str]:
        return CRITERIA

    @cached_property
    def fitter(self) -> Fitter:
        design = self.design
        likelihood = Likelihood.of(design.coding.family, Rows.of(self.sample, design.terms), design.intercept)
        triangle = Triangle.of(reduce_sample(self.sample), design.intercept, design.magnitudes)
        return Fitter(likelihood, triangle, design.magnitudes)

    @cached_property
    def full(self) -> GlmState:
        return self.state(range(len(self.design.terms)))

    def state(self, terms: Iterable[int], among: Terms | None = None) -> GlmState:
        return GlmState(
            self.fitter, TermTableau.among(self.fitter.triangle, self.design.terms, terms, among), self.tests
        )

    def fit(self, terms: Terms) -> GlmModel:
        return GlmModel.of(self.fitter, terms)

    def statistics(self, states: Sequence[State]) -> list[FitStatistics]:
        return [self.fitter.fit_statistics(self.fitter.fit(state.terms)) for state in states]

    def require(self, criterion: str) -> None:
        if criterion not in ("p", *CRITERIA):
            raise UsageError(
                f"--criterion {criterion} is for least squares, and this model is {self.design.coding.family}. Use "
                f"{listed(list(CRITERIA), last='or')}; or pass --family gaussian."
            )

    def best_subsets(self, query: SubsetQuery, deadline: Deadline) -> SubsetList:
        from stepsel.models.glm.subsets import best_subsets

        return best_subsets(self.fitter, self.design.forced, query, deadline)

    def notes(self) -> list[Note]:
        likelihood, coding = self.fitter.likelihood, self.design.coding
        events, noun = likelihood.events, "event"
        if coding.family == "binomial" and 2 * events > likelihood.weight:
            events, noun = likelihood.weight - events, "non-event"
        notes = []
        if coding.family != "gamma" and events < FEW_EVENTS * coding.width:
            message = (
                f"With {count_of(round(events), noun)} for {count_of(coding.width, 'candidate column')}, under "
                f"{FEW_EVENTS} each, the estimates are likely to be too large. Offer fewer candidates."
            )
            notes.append(warning("few_events", message))
        if coding.family != "gamma" and coding.weights is not None:
            weights = np.concatenate(list(self.sample.only(()).map(lambda batch: batch.own_weights())))
            if np.abs(weights - weights.round()).max() > 1e-9 and not 0.9 < weights.mean() < 1.1:
                message = (
                    f"Each row counts as often as its weight says, so the tests take these {len(weights):,} rows for "
                    f"{weights.sum():,.6g}. If {coding.weights} holds sampling weights, divide them by their mean."
                )
                notes.append(warning("weights_as_counts", message))
        return notes

    def taking(self, counts: Ints, distinct_rows: int) -> "Generalised":
        return Generalised(self.design, self.sample.taking(counts), distinct_rows, self.tests)

    @property
    def can_stack(self) -> bool:
        return False

    def stack(self, counts: Ints) -> NoReturn:
        raise TypeError("Only least squares can be stacked.")

    def split(self, parts: Ints) -> "Parts":
        return Parts(self, parts)


class Parts(NamedTuple):
    """A `Partition`."""

    whole: Generalised
    parts: Ints

    def without_each(self, parts: range, work: Callable[[Problem], Value]) -> Iterator[Value]:
        for counts in ((self.parts != part).astype(np.intp) for part in parts):
            yield work(self.whole.taking(counts, int(counts.sum())))
