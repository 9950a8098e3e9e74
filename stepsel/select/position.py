"""Where a stepwise search stands, and which moves are open from there."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Ints, Mask
from stepsel.design.design import Design
from stepsel.models import hierarchy
from stepsel.models.protocols import Moves, State
from stepsel.records.search import Candidate


class Move(NamedTuple):
    among: Moves
    place: int

    @property
    def term(self) -> int:
        return int(self.among.terms.item(self.place))

    def alone(self) -> Moves:
        return self.among.only(np.arange(len(self.among.terms)) == self.place)


class Position(NamedTuple):
    """What a rule sees. It only answers questions: the loop alone moves `state` and adds to `visited`."""

    design: Design
    state: State
    visited: list[bytes]  # each model so far, as the bytes of `state.inside`
    rows: int
    is_free: Mask  # for each term, that it is not forced
    enters: bool
    removes: bool
    criterion: str
    most_terms: float  # infinite if there is no limit

    @property
    def is_too_large(self) -> bool:
        return self.most_terms < math.inf and int(self.state.inside.sum()) > self.most_terms

    def absent_parents(self, term: int) -> list[int]:
        return hierarchy.absent_parents(self.design.terms, self.state.inside, term)

    def would_cycle(self, move: Move) -> bool:
        if move.among.action == "remove":
            return False
        after = self.state.inside.copy()
        after[[*self.absent_parents(move.term), move.term]] = True
        return after.tobytes() in self.visited

    def free_to_leave(self) -> Ints:
        removable = hierarchy.removable(self.design.terms, self.state.inside)
        return (removable & self.is_free if self.design.forced else removable).nonzero()[0]

    def removals(self) -> Moves:
        return self.state.removals(self.free_to_leave())

    def entries_with_rank(self) -> Moves:
        moves = hierarchy.entries(self.design.terms, self.state, bring_parents=self.criterion == "p")
        return moves if np.count_nonzero(moves.df) == len(moves.df) else moves.only(moves.df > 0)

    def entries(self) -> Moves:
        """Those that leave an error degree of freedom, and keep within the limit on terms."""
        moves = self.entries_with_rank()
        allowed = moves.parameters < self.rows
        if self.most_terms < math.inf and allowed.any():
            joining = np.array([1 + len(self.absent_parents(term)) for term in moves.terms])
            allowed &= self.state.inside.sum() + joining <= self.most_terms
        return moves if np.count_nonzero(allowed) == len(allowed) else moves.only(allowed)

    def permitted(self) -> Iterator[Moves]:
        if self.removes:
            yield self.removals()
        if self.enters:
            yield self.entries()

    def candidates(self, groups: Iterable[Moves]) -> list[Candidate]:
        """Moves from here as a report lists them, the likeliest of each group first."""
        found = []
        for moves in groups:
            described = describe(self.design, self.criterion, moves, map(self.absent_parents, moves.terms))
            found += [described[place] for place in moves.ranking(self.criterion)]
        return found


def describe(design: Design, criterion: str, moves: Moves, parents: Iterable[list[int]]) -> list[Candidate]:
    """`parents` has, for each move, those that enter with it."""
    rows = zip(moves.terms, parents, moves.tests(), moves.values(criterion).tolist(), strict=True)
    return [
        {
            "action": moves.action,
            "term": design.terms.names[term],
            "with_terms": design.terms.names_of(brought),
            **test,
            "score": score,
        }
        for term, brought, test, score in rows
    ]
