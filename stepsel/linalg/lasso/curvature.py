"""A quadratic's curvature, and Newton's equations on some of its columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.linalg.lasso.penalty import Groups

_DAMPING = 1e-13  # of the diagonal, so that dependent columns give a very long step in place of none
_MOST_COLUMNS_STACKED = 64  # with more, it pays to cut each problem down to its own columns
_LEAST_COLUMNS_ITERATED = 400


class Bends(NamedTuple):
    """The penalty's curvature: the ridge's, and in each group that of its norm, which is nil along its direction."""

    groups: Groups
    ridge: Floats
    across: Floats
    directions: Floats

    def own(self, problem: int, columns: Ints) -> "Bends":
        return Bends(
            self.groups if self.groups.are_single else self.groups.only(columns),
            *(each[problem, columns] for each in self[1:]),
        )

    def times(self, vector: Floats) -> Floats:
        along = self.directions * self.groups.sums(self.directions * vector)
        return self.ridge * vector + self.across * (vector - along)

    def add_to(self, matrices: Floats) -> Floats:
        diagonal = np.einsum("...ii->...i", matrices)
        diagonal += self.ridge + _DAMPING * diagonal.max(axis=-1, keepdims=True)
        if not self.groups.are_single:
            owners, scaled = self.groups.owners, self.directions * np.sqrt(self.across)
            diagonal += self.across
            matrices -= (owners[:, None] == owners) * scaled[..., None] * scaled[..., None, :]
        return matrices


class Curvature(NamedTuple):
    """For each problem a symmetric matrix; or, where that would be the larger, rows whose products make it."""

    cells: Floats  # (problems, columns, columns or rows)
    is_rows: bool = False

    def of_problems(self, chosen: Ints | slice) -> "Curvature":
        return Curvature(self.cells[chosen], self.is_rows)

    def times(self, vectors: Floats) -> Floats:
        images = vectors[:, None] @ self.cells
        result: Floats = (images @ self.cells.mT if self.is_rows else images)[:, 0]
        return result

    def among(self, problem: int, columns: Ints) -> Floats:
        own = self.cells[problem].take(columns, axis=0)
        result: Floats = own @ own.T if self.is_rows else own.take(columns, axis=1)
        return result

    def diagonal(self) -> Floats:
        result: Floats = np.vecdot(self.cells, self.cells) if self.is_rows else self.cells.diagonal(axis1=1, axis2=2)
        return result

    def learn(self, moves: Floats, falls: Floats, chosen: Mask) -> None:
        """Change these problems' matrices so that they foresee how far the slopes fell over a move (BFGS)."""
        foreseen = self.times(moves)
        true, own = np.vecdot(moves, falls), np.vecdot(moves, foreseen)
        chosen = chosen & (true > own / 4) & (own > true / 4)
        for vectors, divisors in ((falls[chosen], true[chosen]), (foreseen[chosen], -own[chosen])):
            self.cells[chosen] += vectors[..., None] * (vectors / divisors[:, None])[:, None]

    def solve(self, bends: Bends, moving: Mask, sides: Floats) -> Floats:
        """(This + bends) x = sides in the `moving` columns, with x = 0 in the others."""
        if moving.shape[1] <= _MOST_COLUMNS_STACKED and not self.is_rows:
            matrices = bends.add_to(self.cells.copy())
            matrices *= moving[..., None] & moving[:, None]
            np.einsum("...ii->...i", matrices)[...] += ~moving
            return _solved(matrices, sides * moving)

        steps = np.zeros_like(sides)
        for problem in np.flatnonzero(moving.any(axis=1)).tolist():
            columns = moving[problem].nonzero()[0]
            own, side, found = bends.own(problem, columns), sides[problem, columns], None
            if len(columns) >= _LEAST_COLUMNS_ITERATED:
                found = _by_conjugate_gradients(self._times_among(problem, columns, own), side)
            steps[problem, columns] = (
                _solved(own.add_to(self.among(problem, columns)), side) if found is None else found
            )
        return steps

    def _times_among(self, problem: int, columns: Ints, bends: Bends) -> Callable[[Floats], Floats]:
        own = self.cells[problem, columns] if self.is_rows else self.among(problem, columns)
        return lambda vector: own @ (vector @ own if self.is_rows else vector) + bends.times(vector)


def _solved(matrices: Floats, sides: Floats) -> Floats:
    try:
        return np.linalg.solve(matrices, sides[..., None])[..., 0].astype(np.float64, copy=False)
    except np.linalg.LinAlgError:  # a column with no curvature at all
        result: Floats = (np.linalg.pinv(matrices, hermitian=True) @ sides[..., None])[..., 0]
        return result


def _by_conjugate_gradients(times: Callable[[Floats], Floats], side: Floats) -> Floats | None:
    """To a few digits, as the next step mends the rest. None if a factorisation would be quicker."""
    solution, residual, direction = np.zeros_like(side), side.copy(), side
    size = first = side @ side
    for _ in range(len(side) // 8):
        if size <= 1e-7 * first:
            return solution
        image = times(direction)
        if not (bend := direction @ image) > 0:
            break
        solution += size / bend * direction
        residual -= size / bend * image
        size, before = residual @ residual, size
        direction = residual + size / before * direction
    return None
