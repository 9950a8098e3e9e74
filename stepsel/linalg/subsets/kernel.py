"""The depth-first walk. It can stop after any node and go on later, compiled or not."""

from stepsel.linalg.subsets.careful import split_careful, visit_careful
from stepsel.linalg.subsets.fast import split_fast, visit_fast
from stepsel.linalg.subsets.tree import (
    BOTTOM,
    ENOUGH_FOUND,
    FOUND,
    FREE,
    IS_FAST,
    NONE,
    ROWS,
    SHARE,
    TOP,
    Tree,
    branching_term,
)


def explore(tree: Tree, budget: int) -> None:
    """Work on the top node until the stack is empty, enough subsets are found, or about `budget` cells are touched."""
    state = tree.state
    while state[TOP] >= state[BOTTOM] and budget > 0 and state[FOUND] < ENOUGH_FOUND:
        node = state[TOP]
        free = tree.counts[node, FREE]
        position = NONE
        if not tree.counts[node, IS_FAST]:
            budget -= free * state[ROWS] * (1 + free // 2 if free <= state[ROWS] else 1)
            position = visit_careful(tree, node)
        if tree.counts[node, IS_FAST]:
            position = visit_fast(tree, node)
        budget -= free * free + 50
        if position == NONE:
            state[TOP] -= 1
            continue
        term = branching_term(tree, node, position)
        if split_fast(tree, node, term) if tree.counts[node, IS_FAST] else split_careful(tree, node, term):
            tree.sums[node, SHARE] /= 2
            tree.sums[node + 1, SHARE] /= 2
            state[TOP] += 1
