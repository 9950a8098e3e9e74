"""The boundary between searching and fitting. Searches and assessments use these, and know no family."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from stepsel.arrays import Floats, Ints, Mask
from stepsel.deadline import Deadline
from stepsel.design.design import Design
from stepsel.design.sample import Sample
from stepsel.design.terms import Terms
from stepsel.models.fitted import FittedModel
from stepsel.models.unseen import Unseen
from stepsel.records.model import (
    FitStatistics,
    StepStatistics,
    Test,
)
from stepsel.records.notes import Note

Action: TypeAlias = Literal["enter", "remove"]
Value = TypeVar("Value")


class StepTests(NamedTuple):
    """Which test gives a move's p-value: lr, score or wald. In least squares they are all the F test."""

    entry: str = "lr"
    stay: str = "lr"


class Problem(Protocol):
    """A design's candidate terms, a family, and the rows to choose on."""

    @property
    def design(self) -> Design: ...

    @property
    def sample(self) -> Sample:
        """The design's rows, or those of a fold or resample."""

    @property
    def distinct_rows(self) -> int:
        """A model needs fewer parameters than this. A search goes by the rows as drawn, and fails if it gets there."""

    @property
    def criteria_offered(self) -> Sequence[str]:
        """Those that its models can be ranked by."""

    @property
    def full(self) -> "State":
        """The model with every candidate. It is shared, so no move may be applied to it."""

    def state(self, terms: Iterable[int], among: Terms | None = None) -> "State":
        """Of dependent columns, those of the earlier of `terms` count. Only terms `among` will be moved."""

    def fit(self, terms: Terms) -> FittedModel: ...

    def statistics(self, states: Sequence["State"]) -> list[FitStatistics]: ...

    def require(self, criterion: str) -> None:
        """Raise DataError if no model of these rows has this criterion."""

    def best_subsets(self, query: "SubsetQuery", deadline: Deadline) -> "SubsetList": ...

    def notes(self) -> list[Note]:
        """On the candidates as a whole."""

    def taking(self, counts: Ints, distinct_rows: int) -> "Problem":
        """The same with each row as often as `counts` says."""

    @property
    def can_stack(self) -> bool: ...

    def stack(self, counts: Ints) -> "Stack":
        """The same for each row of `counts`, if it can."""

    def split(self, parts: Ints) -> "Partition":
        """`parts` gives each row's part, numbered from 0."""


class Partition(Protocol):
    """A problem whose rows are dealt into parts, with whatever work the parts can share."""

    @property
    def whole(self) -> Problem: ...

    def without_each(self, parts: range, work: Callable[[Problem], Value]) -> Iterator[Value]:
        """`work` on the rows without each of these parts. It must change nothing, as it may be started twice."""


class State(Protocol):
    """The model at hand in a search. It prices moves and applies them, and reports no estimates."""

    @property
    def inside(self) -> Mask:
        """For each candidate term, whether it is in."""

    @property
    def terms(self) -> Terms: ...

    @property
    def parameters(self) -> int:
        """The number that can be estimated, with the intercept."""

    @property
    def is_perfect(self) -> bool: ...

    @property
    def has_aliased_columns(self) -> bool: ...

    def rank_of(self, term: int) -> int:
        """How many of its columns count."""

    def depends_on(self, term: int) -> list[int]:
        """The terms in the model that together span a term which adds no rank."""

    def score(self, criterion: str) -> float:
        """Lower for a better model by the criterion, and infinite where that is undefined."""

    def entries(self, terms: Ints) -> "Moves":
        """Each of these entering alone, but for any parents that it lacks."""

    def removals(self, terms: Ints) -> "Moves": ...

    def needless(self, terms: Ints) -> "Moves":
        """The removals, among these, that leave a perfect fit perfect."""

    def test_against(self, smaller: "State") -> Test: ...

    def apply(self, action: Action, terms: Sequence[int]) -> None: ...

    def snapshot(self) -> "Snapshot": ...


class Snapshot(Protocol):
    """What is kept of a state once the search has moved on."""

    def statistics(self) -> StepStatistics: ...


class Moves(Protocol):
    """Entries, or removals, from one state. Arrays run over the moves, in file order.

    A `criterion` may be "p", whose score is log p: the best entry has the lowest, and the best removal the highest.
    A search calls only `best` and `may_reach`, so a family need price no more than those take.
    """

    @property
    def action(self) -> Action: ...

    @property
    def terms(self) -> Ints: ...

    @property
    def df(self) -> Ints:
        """The rank gained or lost; 0 for an entry whose own term adds none."""

    @property
    def parameters(self) -> Ints:
        """After the move."""

    def only(self, chosen: Mask) -> "Moves": ...

    def best(self, criterion: str) -> tuple[int, float]:
        """The best move's place, with ties going to file order; and its score, as `State.score` would be after it."""

    def may_reach(self, criterion: str, score: float) -> bool:
        """False only if no move is as good as this score. It may be far cheaper than finding the best."""

    def ranking(self, criterion: str) -> Ints:
        """All the places, the best first."""

    def tests(self) -> list[Test]: ...

    def values(self, criterion: str) -> Floats:
        """The p-value of each move, or the criterion after it."""


class BestMoves(NamedTuple):
    """Arrays over a stack."""

    exists: Mask
    terms: Ints
    scores: Floats  # as `Moves.best` has them
    is_alone: Mask  # no other move is nearly as good


class Stack(Protocol):
    """The models at hand in many resamples, which start with no terms. It is quick, but settles only what is clear."""

    @property
    def is_sure(self) -> Mask:
        """For each resample. Of one that is not, nothing else has a meaning."""

    def score(self, criterion: str) -> tuple[Floats, Floats]:
        """With how far rounding could move it."""

    def best(self, action: Action, criterion: str, is_free: Mask) -> BestMoves: ...

    def apply(self, terms: Ints, moves: Mask) -> None:
        """Where `moves`, the term enters if it is out, and leaves if it is in."""

    @property
    def inside(self) -> Mask:
        """(resamples, terms)."""

    def estimates(self) -> Floats:
        """Of the constant and every design column, as the data has them; 0 for a column that is out."""


class SubsetQuery(NamedTuple):
    sizes: range  # in rank, besides the intercept
    places: int | None  # how many are wanted; None for every subset
    overall_by: str | None  # the criterion, if those are the best overall and not the best of each size
    is_reported: bool  # so that it needs every statistic, and takes Ctrl-C as it does the deadline
    repeats: int  # how many searches like it are to follow


class ListedSubset(NamedTuple):
    terms: Terms
    size: int
    standing: int  # 1 for the best of its size, or overall; a report calls it the rank


class SubsetList(Protocol):
    """Subsets by size and then standing. The model with no terms always comes first, with standing 0."""

    @property
    def subsets(self) -> list[ListedSubset]: ...

    @property
    def unseen(self) -> Unseen | None:
        """None if they are proven the best."""

    @property
    def is_whole(self) -> bool:
        """False if time ran out before the lower standings were listed."""

    def losses(self, criterion: str) -> Floats:
        """Lower is better. They are in no unit of the data, so that ties can be judged alike everywhere."""

    def best_unseen(self, criterion: str) -> Floats:
        """The same for the best that each size not yet seen could be."""

    def statistics(self) -> list[FitStatistics]: ...
