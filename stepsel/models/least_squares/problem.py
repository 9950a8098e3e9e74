"""Least squares as a `Problem`: on all the rows, and without each part of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from stepsel.arrays import Ints
from stepsel.deadline import Deadline
from stepsel.design.design import Design
from stepsel.design.sample import Sample
from stepsel.design.terms import Terms
from stepsel.errors import DataError
from stepsel.linalg.downdating import CrossProducts, DowndatedTableau, Imprecise, WholeProducts
from stepsel.linalg.reduction import ReducedRows, merge, reduce, without_each
from stepsel.linalg.triangle import Triangle
from stepsel.models.least_squares.criteria import Criteria, f_test
from stepsel.models.least_squares.model import LeastSquaresModel
from stepsel.models.least_squares.reducing import reduce_parts, reduce_sample
from stepsel.models.least_squares.residuals import press
from stepsel.models.least_squares.solution import Solution
from stepsel.models.least_squares.stack import MOST_COLUMNS, LeastSquaresStack
from stepsel.models.least_squares.state import LeastSquaresState
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.models.protocols import Problem, State, SubsetList, SubsetQuery
from stepsel.options.search import SUBSET_CRITERIA
from stepsel.records.model import FitStatistics
from stepsel.records.notes import Note, note

Value = TypeVar("Value")

LEAST_COLUMNS_TO_DOWNDATE = 60  # with fewer, a new triangle costs little


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquares:
    """Its rows are read when they are first needed, and only to make the triangle that `criteria` holds."""

    design: Design
    sample: Sample
    distinct_rows: int
    reduced: ReducedRows | None = None  # the sample's rows, if they were to be had more cheaply than by reading them

    @cached_property
    def criteria(self) -> Criteria:
        reduced = reduce_sample(self.sample) if self.reduced is None else self.reduced
        triangle = Triangle.of(reduced, self.design.intercept, self.design.magnitudes)
        if triangle.sst <= triangle.noise[-1] ** 2:
            raise DataError(f"The target {self.design.coding.target.name} is constant in the rows to be fitted.")
        return Criteria(triangle, self.design.terms)

    @property
    def criteria_offered(self) -> Sequence[str]:
        return SUBSET_CRITERIA

    @property
    def full(self) -> LeastSquaresState:
        return LeastSquaresState(self.criteria.full, self.criteria)

    def state(self, terms: Iterable[int], among: Terms | None = None) -> LeastSquaresState:
        tableau = TermTableau.among(self.criteria.triangle, self.design.terms, terms, among)
        return LeastSquaresState(tableau, self.criteria)

    def fit(self, terms: Terms) -> LeastSquaresModel:
        columns = self.design.terms.columns_of(terms)
        solution = Solution.of(self._triangle_with(columns), columns)
        return LeastSquaresModel(
            solution, self.sample.only(terms), self.criteria, self.design.magnitudes[[*columns, -1]]
        )

    def statistics(self, states: Sequence[State]) -> list[FitStatistics]:
        tableaus = [state.tableau for state in states if isinstance(state, LeastSquaresState)]
        sse = np.array([each.sse for each in tableaus])
        independent = [sorted(each.tableau.active) for each in tableaus]
        sums = press(self.criteria.triangle, self.sample, self.design.terms, independent)
        return self.criteria.fit_statistics(sse, [each.parameters for each in tableaus], sums)

    def require(self, criterion: str) -> None:
        self.criteria.require(criterion)

    def best_subsets(self, query: SubsetQuery, deadline: Deadline) -> SubsetList:
        from stepsel.models.least_squares.subsets import best_subsets

        return best_subsets(self.criteria, self.sample, self.design.forced, query, deadline)

    def notes(self) -> list[Note]:
        notes, full = [], self.criteria.full
        error_df = self.criteria.n - full.parameters
        if error_df < 1:
            message = "Cp is undefined: the model with every candidate leaves no error degrees of freedom."
            notes.append(note("no_cp", message))
        p = f_test(self.criteria.sst - full.sse, full.tableau.rank, full.sse, error_df)["p_value"]
        if p is not None and p > 0.05:
            message = f"Even all the candidates together fail the overall F test (p = {p:.4f})"
            notes.append(note("full_model_not_significant", f"{message}, so any fit here may be chance."))
        return notes

    def taking(self, counts: Ints, distinct_rows: int) -> "LeastSquares":
        return LeastSquares(self.design, self.sample.taking(counts), distinct_rows, reduce_sample(self.sample, counts))

    @property
    def can_stack(self) -> bool:
        terms = self.design.terms
        is_plain = terms.are_single_columns and not len(terms.children) and len(terms) <= MOST_COLUMNS
        return is_plain and self.sample.is_small and self.criteria.triangle.relative_noise < 1e-10

    def stack(self, counts: Ints) -> LeastSquaresStack:
        return LeastSquaresStack(self.sample, self.criteria, counts)

    def split(self, parts: Ints) -> "ReducedParts":
        reduced = reduce_parts(self.sample, parts)
        is_unread = self.reduced is None and "criteria" not in vars(self)
        return ReducedParts(replace(self, reduced=merge(reduced)) if is_unread else self, parts, reduced)

    def _triangle_with(self, columns: list[int]) -> Triangle:
        """One that is right in these columns at least."""
        return self.criteria.triangle


@dataclass(frozen=True, eq=False, repr=False)
class ReducedParts:
    """A `Partition`. Each part is reduced once, and any set of them is then a merge."""

    whole: LeastSquares
    parts: Ints
    reduced: list[ReducedRows]

    def without_each(self, parts: range, work: Callable[[Problem], Value]) -> Iterator[Value]:
        design, sample = self.whole.design, self.whole.sample
        while parts and design.coding.width >= LEAST_COLUMNS_TO_DOWNDATE:
            try:
                products = CrossProducts.without(self.whole.criteria.triangle, self._products, self.reduced[parts[0]])
                yield work(
                    Downdated(design, sample.taking(self.parts != parts[0]), products.totals.n, products=products)
                )
            except Imprecise:
                break
            parts = parts[1:]
        if parts:
            others = [*self.reduced[: parts.start], *self.reduced[parts.stop :]]
            shared = [reduce(*merge(others))] if others else []
            for part, rest in zip(parts, without_each(self.reduced[parts.start : parts.stop], shared), strict=True):
                yield work(LeastSquares(design, sample.taking(self.parts != part), rest.n, rest))

    @cached_property
    def _products(self) -> WholeProducts:
        return WholeProducts(self.whole.criteria.triangle.matrix)


class _WithoutFullModel(Criteria):
    @cached_property
    def full(self) -> TermTableau:
        raise Imprecise


@dataclass(frozen=True, eq=False, repr=False)
class Downdated(LeastSquares):
    """For searches that keep to small models, of columns far from dependent. For others it raises `Imprecise`."""

    products: CrossProducts = field(kw_only=True)

    @cached_property
    def criteria(self) -> Criteria:
        return _WithoutFullModel(self.products.totals, self.design.terms)

    def state(self, terms: Iterable[int], among: Terms | None = None) -> LeastSquaresState:
        terms = list(terms)
        if 2 * len(terms) > len(self.design.terms):
            raise Imprecise
        tableau = TermTableau(self.products.totals, self.design.terms, DowndatedTableau(self.products))
        tableau.enter(terms)
        return LeastSquaresState(tableau, self.criteria)

    def _triangle_with(self, columns: list[int]) -> Triangle:
        return self.products.triangle_of(columns)
