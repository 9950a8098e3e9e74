"""Best subsets of a generalised linear model, by branch and bound from the full model down.

A node is a model, and stands for every model that lacks some of its free terms. Its children each drop one free term,
and keep for good those that are costlier to drop. Nodes are bounded many at a time, and few are fitted to the end.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.deadline import Deadline
from stepsel.design.terms import Terms
from stepsel.models import hierarchy
from stepsel.models.glm.board import Board, FittedSubsets
from stepsel.models.glm.fitter import Fitter
from stepsel.models.glm.newton import Fit
from stepsel.models.glm.state import GlmState
from stepsel.models.glm.subset_bounds import Bounds, Quadratics
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.models.protocols import StepTests, SubsetQuery
from stepsel.models.unseen import Unseen
from stepsel.parallel import thread_map

_BATCH_CELLS, _PARTS = 1 << 22, 4  # the parts of a batch go to threads
_NEAR_ENOUGH = 0.1  # the gain that may be left in a node's fit when it is bounded
_MOST_TRIES = 8


class Nodes(NamedTuple):
    """Arrays over the nodes."""

    inside: Mask  # (nodes, terms)
    free: Mask  # (nodes, terms)
    points: Floats  # (nodes, the constant and every design column): coefficients to start from
    floors: Floats  # under the loss of every model that it stands for
    least: Ints  # the size of the smallest of those, or less
    tries: Ints  # the Newton steps taken so far

    def only(self, chosen: Mask | Ints | slice) -> "Nodes":
        return Nodes._make(array[chosen] for array in self)


class Bounded(NamedTuple):
    """Arrays over nodes. Their free terms are padded with terms of no width."""

    columns: Ints
    terms: Ints
    widths: Ints
    bounds: Bounds


def best_subsets(fitter: Fitter, forced: Terms, query: SubsetQuery, deadline: Deadline) -> FittedSubsets:
    board = Board(fitter, query, forced)
    search = _Search(fitter, forced, board)
    try:
        search.start_forward(deadline)
        search.run(deadline)
    except KeyboardInterrupt:
        if not query.is_reported:
            raise
    return board.listed(search.unseen())


class _Search:
    def __init__(self, fitter: Fitter, forced: Terms, board: Board) -> None:
        self._fitter, self._forced, self._board, candidates = fitter, forced, board, fitter.candidates
        self._widths, self._intercept = candidates.widths, fitter.triangle.intercept
        self._owners = np.arange(len(candidates)).repeat(self._widths)
        self._needs = np.zeros((len(candidates),) * 2 if len(candidates.children) else (0, 0), dtype=bool)
        self._needs[candidates.children[:, None], candidates.parent_pairs] = True  # by child, then parent
        self._merit = np.zeros(len(candidates))  # higher for the terms that enter sooner
        self._waiting: dict[int, list[Nodes]] = defaultdict(list)  # by the number of columns
        self._in_hand: Nodes | None = None
        is_forced = np.isin(np.arange(len(candidates)), forced)[None]
        inside, zero = is_forced | (self._widths > 0), np.zeros(1, dtype=np.intp)
        start = np.zeros((1, len(self._owners) + 1))
        start[0, 0] = fitter.likelihood.level
        self._queue(Nodes(inside, inside & ~is_forced, start, np.zeros(1), zero, zero))

    def start_forward(self, deadline: Deadline) -> None:
        """Fill the board along the path of forward selection, so that pruning starts at once."""
        fitter, misses = self._fitter, 0
        state = GlmState(fitter, TermTableau.of(fitter.triangle, fitter.candidates, self._forced), StepTests())
        self._board.add(state.terms)
        while state.parameters - self._intercept < self._board.largest and misses < 2:
            moves = hierarchy.entries(fitter.candidates, state, bring_parents=False)
            if not len((moves := moves.only(moves.df > 0)).terms):
                return
            term = int(moves.terms[moves.best("aic")[0]])
            state.apply("enter", [*hierarchy.absent_parents(fitter.candidates, state.inside, term), term])
            self._merit[term] = len(self._merit) - state.parameters
            misses = 0 if self._board.add(state.terms) or state.parameters <= self._board.smallest else misses + 1
            if deadline.has_passed():
                return

    def run(self, deadline: Deadline) -> None:
        likelihood = self._fitter.likelihood
        while self._waiting and not deadline.has_passed():
            count, nodes = self._next_batch()
            self._in_hand = nodes
            nodes = nodes.only(self._is_open(nodes.floors, nodes.least, np.full(len(nodes.least), count)))
            is_hard = (nodes.tries >= _MOST_TRIES) | (likelihood.family == "negbin" or not 0 < count < likelihood.n - 1)
            easy = np.flatnonzero(~is_hard)
            parts = np.array_split(easy, -(-len(easy) * _PARTS // self._room(count))) if len(easy) else []
            for visited in list(thread_map(self._visited, map(nodes.only, parts))):
                self._follow(*visited)
            for place in np.flatnonzero(is_hard):
                if deadline.has_passed():
                    return
                self._visit_alone(nodes.only(slice(place, place + 1)))
            self._in_hand = None

    def unseen(self) -> Unseen | None:
        left = [nodes for some in self._waiting.values() for nodes in some] + ([self._in_hand] if self._in_hand else [])
        if not left:
            return None
        floors = np.full(len(self._board.limits), np.inf)
        for nodes in left:
            np.minimum.at(floors, nodes.least, nodes.floors.clip(0))
        return Unseen.of(np.minimum.accumulate(floors), self._board.limits, self._intercept)

    def _queue(self, nodes: Nodes) -> None:
        counts = nodes.inside @ self._widths
        for count in np.unique(counts).tolist():
            self._waiting[count].append(nodes.only(counts == count))

    def _room(self, count: int) -> int:
        """How many nodes with this many columns make a batch."""
        n = self._fitter.likelihood.n
        is_alone = self._fitter.likelihood.family == "negbin" or count >= n - 1
        return 1 if is_alone else max(1, _BATCH_CELLS // ((count + 10) * max(n, count, 300)))

    def _next_batch(self) -> tuple[int, Nodes]:
        """The smallest models that make a full batch, which keeps the queue short; or else the largest."""
        full = (count for count, some in self._waiting.items() if sum(len(n.least) for n in some) >= self._room(count))
        count = min(full, default=max(self._waiting))
        nodes, room = Nodes._make(map(np.concatenate, zip(*self._waiting.pop(count), strict=True))), self._room(count)
        if len(nodes.least) > room:
            self._waiting[count].append(nodes.only(slice(room, None)))
        return count, nodes.only(slice(room))

    def _is_open(self, floors: Floats, least: Ints, most: Ints) -> Mask:
        sizes = np.arange(len(self._board.limits))
        beats = (floors[:, None] < self._board.limits) & (sizes >= least[:, None]) & (sizes <= most[:, None])
        return np.asarray(beats.any(axis=1))

    def _visited(self, nodes: Nodes) -> tuple[Nodes, Nodes, Bounded | None]:
        """After one Newton step each: those that need another, those that do not, and their bounds."""
        is_in = np.column_stack([np.full(len(nodes.least), self._intercept), nodes.inside[:, self._owners]])
        columns = is_in.nonzero()[1].reshape(len(is_in), -1)
        at = Quadratics.of(self._fitter.likelihood, columns, nodes.points * is_in)
        nodes = nodes._replace(
            points=np.where(at.is_sound[:, None], at.next_points(), 0),
            floors=np.where(at.is_sound, np.fmax(nodes.floors, at.rough_floors()), nodes.floors),
            tries=np.where(at.is_sound, nodes.tries + 1, _MOST_TRIES),
        )
        is_open = self._is_open(nodes.floors, nodes.least, np.full(len(is_in), columns.shape[1] - self._intercept))
        is_near = at.is_sound & (at.gains < _NEAR_ENOUGH)
        again, near, at = nodes.only(is_open & ~is_near), nodes.only(is_open & is_near), at.only(is_open & is_near)
        if not len(near.least):
            return again, near, None
        terms = np.argsort(~near.free, axis=1, kind="stable")[:, : near.free.sum(axis=1).max()]
        is_free = np.take_along_axis(near.free, terms, axis=1)
        members = (np.append(-1, self._owners)[at.columns][:, None] == terms[..., None]) & is_free[..., None]
        return (
            again,
            near,
            Bounded(at.columns, terms, self._widths[terms] * is_free, at.bounds(members, self._board.price)),
        )

    def _follow(self, again: Nodes, near: Nodes, found: Bounded | None) -> None:
        self._queue(again)
        if found is None:
            return
        size = found.columns.shape[1] - self._intercept
        for i in np.flatnonzero(found.bounds.own < self._board.limits[size]):
            start = Fit(found.columns[i], near.points[i, found.columns[i]], math.nan)
            self._board.add(tuple(np.flatnonzero(near.inside[i]).tolist()), start)
        if found.terms.shape[1]:
            self._branch(near, size, found.terms, found.widths, found.bounds)

    def _branch(self, nodes: Nodes, size: int, terms: Ints, widths: Ints, bounds: Bounds) -> None:
        order = np.argsort(np.where(widths > 0, -bounds.estimates, np.inf), axis=1, kind="stable")
        terms, widths = (np.take_along_axis(each, order, axis=1) for each in (terms, widths))
        alone, shares = (np.take_along_axis(each, order, axis=1) for each in (bounds.alone, bounds.shares))
        later = widths.sum(axis=1, keepdims=True) - widths.cumsum(axis=1)
        # The least that dropping each number of further columns can add, as if terms could be split.
        by_column = np.where(
            np.arange(widths.max()) < widths[..., None], (shares / np.maximum(widths, 1))[..., None], np.inf
        )
        cheapest = np.sort(by_column.reshape(len(terms), -1), axis=1)[:, : later.max()].cumsum(axis=1)
        cheapest, further = np.column_stack([np.zeros(len(terms)), cheapest]), np.arange(later.max() + 1)
        with np.errstate(invalid="ignore"):  # no bound, for more columns than there are
            floors = (bounds.base[:, None] + shares)[..., None] + cheapest[:, None]
        floors = np.fmax(floors, np.fmax(alone, nodes.floors[:, None])[..., None])
        sizes = np.maximum(size - widths[..., None] - further, 0)
        is_open = (floors < self._board.limits[sizes]) & (further <= later[..., None]) & (widths > 0)[..., None]
        node, place = is_open.any(axis=2).nonzero()
        if not len(node):
            return
        free = np.zeros((len(node), len(self._widths)), dtype=bool)
        np.put_along_axis(free, terms[node], (np.arange(terms.shape[1]) > place[:, None]) & (widths[node] > 0), axis=1)
        children = nodes.only(node)._replace(
            free=free,
            points=nodes.points[node] + bounds.steps[node, order[node, place]],
            floors=floors.min(axis=2, where=is_open, initial=np.inf)[node, place],
            least=sizes.min(axis=2, where=is_open, initial=size)[node, place],
        )
        self._queue_without(children, terms[node, place])

    def _visit_alone(self, node: Nodes) -> None:
        """For a model whose only sound bound is its own loss: one with dependent columns, separation or a shape."""
        fitter, candidates = self._fitter, self._fitter.candidates
        inside, free = np.flatnonzero(node.inside[0]).tolist(), np.flatnonzero(node.free[0])
        merits, most = self._merit[free], int(self._widths[inside].sum())
        if most < fitter.likelihood.n - 1 or not len(free):
            columns = np.flatnonzero(node.points[0])
            found = fitter.fit(inside, Fit(columns, node.points[0, columns], math.nan))
            most = len(found.columns) - self._intercept
            if found.loss < self._board.limits[most]:
                self._board.add(tuple(inside))
            points = fitter.likelihood.rows.spread(found.columns, found.coefficients * (not found.diverges))
            node = node._replace(points=points[None], floors=np.array([found.loss - fitter.likelihood.slack]))
            if len(free) and not found.diverges:
                merits = fitter.working_tableau(found, tuple(inside), tuple(inside)).removals(free)[1]
        free = free[np.argsort(-merits, kind="stable")]
        kept, least = TermTableau.of(fitter.triangle, candidates, sorted(set(inside).difference(free.tolist()))), []
        for term in free.tolist():
            if kept.tableau.rank > self._board.largest:
                break
            least.append(max(kept.tableau.rank, int(node.least[0])))
            kept.enter([term])
        children = node.only(np.zeros(len(least), dtype=np.intp))._replace(least=np.array(least, dtype=np.intp))
        children.free[:, free] = np.arange(len(free)) > np.arange(len(least))[:, None]
        is_open = self._is_open(children.floors, children.least, np.full(len(least), most))
        self._queue_without(children.only(is_open), free[: len(least)][is_open])

    def _queue_without(self, nodes: Nodes, dropped: Ints) -> None:
        """A term takes its squares and products with it, and one that stays keeps its parents."""
        nodes.inside[np.arange(len(dropped)), dropped] = False
        nodes = nodes._replace(tries=np.zeros(len(dropped), dtype=np.intp))
        if len(self._needs):
            orphans = self._needs[:, dropped].T & nodes.inside
            inside, kept = nodes.inside & ~orphans, nodes.inside & ~nodes.free
            nodes = nodes._replace(inside=inside, free=nodes.free & inside & ~(kept @ self._needs))
            nodes = nodes.only(np.flatnonzero(~(orphans & kept).any(axis=1)))
        self._queue(self._with_last_terms_listed(nodes))

    def _with_last_terms_listed(self, nodes: Nodes) -> Nodes:
        """Where there is room for just one of many free terms, the small models are quicker to try than to bound."""
        if self._board.has_dependent_terms:
            return nodes
        kept = nodes.inside & ~nodes.free
        is_last = (kept @ self._widths + 1 >= self._board.largest) & (nodes.free.sum(axis=1) > 3)
        if not is_last.any():
            return nodes
        has_room = is_last & (kept @ self._widths < self._board.largest)
        allowed = nodes.free & has_room[:, None]
        node, term = (allowed & ~(~kept @ self._needs.T) if len(self._needs) else allowed).nonzero()
        leaves = nodes._replace(inside=kept, free=np.zeros_like(kept)).only(np.append(node, np.flatnonzero(is_last)))
        leaves.inside[np.arange(len(node)), term] = True
        leaves.points[:], leaves.points[:, 0] = 0, self._fitter.likelihood.level
        return Nodes._make(map(np.concatenate, zip(nodes.only(~is_last), leaves, strict=True)))
