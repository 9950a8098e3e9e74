"""Nodes whose free columns are well conditioned.

Side 0 holds their cross-products given the fixed columns, which price adding them. Side 1 holds the inverse H and the
coefficients b, which price dropping them. Either move is the same rank-one update, of one side.
"""

from stepsel.arrays import Floats
from stepsel.linalg.subsets.tree import (
    ALL,
    FREE,
    HIGH,
    LOW,
    MARGIN,
    NONE,
    SIZE,
    SSE_ALL,
    SSE_FIXED,
    Tree,
    copy_header,
    copy_rows,
    needs,
    offer,
    release,
    subtract,
)


def rounded_up(length: int) -> int:
    """Loops run on to a whole number of vector registers. The entries past the end are never read as results."""
    return (length + 3) & ~3


def take_out(cells: Floats, position: int, free: int, pivot: Floats, eliminate: bool) -> float:
    """Remove a row and column, eliminating it from the others if asked. Returns the change in SSE if so."""
    last = free - 1
    diagonal, target = cells[position, position], cells[-1, position]
    for j in range(free):
        pivot[j] = cells[position, j]
        cells[position, j] = cells[last, j]
    pivot[position] = pivot[last]
    for i in range(-1, last):
        cells[i, position] = cells[i, last]
    if eliminate:
        length = rounded_up(last)
        for j in range(last, length):
            pivot[j] = 0.0
        for i in range(last):
            subtract(cells[i], pivot[i] / diagonal, pivot, length)
        subtract(cells[-1], target / diagonal, pivot, length)
    return float(target * target / diagonal)


def split_fast(tree: Tree, node: int, term: int) -> bool:
    """Drop the term from this node, and fix it in the next. False if that makes the next too large."""
    counts, pivot, child = tree.counts[node], tree.scratch[0], node + 1
    room = counts[HIGH] - counts[SIZE] - tree.widths[term]
    copy_header(tree, node)
    for side in range(2 if room > 2 else 1):  # a node with room for two more columns needs no bounds
        copy_rows(tree, node, side, rounded_up(counts[FREE]))
    for position in range(counts[FREE] - 1, -1, -1):
        owner = tree.term_of[tree.ids[node, position]]
        if owner == term and room >= 0:
            free = tree.counts[child, FREE]
            tree.sums[child, SSE_FIXED] -= take_out(tree.cells[child, 0], position, free, pivot, True)
            if room > 2:
                take_out(tree.cells[child, 1], position, free, pivot, False)
            tree.counts[child, SIZE] += 1
            release(tree, child, position, True)
        if needs(tree, owner, term):
            take_out(tree.cells[node, 0], position, counts[FREE], pivot, False)
            tree.sums[node, SSE_ALL] += take_out(tree.cells[node, 1], position, counts[FREE], pivot, True)
            release(tree, node, position, False)
    return bool(room >= 0)


def visit_fast(tree: Tree, node: int) -> int:
    """The position of the free column to branch on; NONE if the node is finished."""
    counts, sums, limits = tree.counts[node], tree.sums[node], tree.limits
    free, size, margin, sse = counts[FREE], counts[SIZE], sums[MARGIN], sums[SSE_FIXED]
    if counts[LOW] <= size <= counts[HIGH] and sse - margin < limits[size]:
        offer(tree, node, sse, margin, size, NONE, NONE)
    low, high = max(counts[LOW], size + 1), min(counts[HIGH], size + free)
    if low <= high == size + free:
        if sums[SSE_ALL] - margin < limits[high]:
            offer(tree, node, sums[SSE_ALL], margin, high, ALL, NONE)
        high -= 1
    while high >= low and sums[SSE_ALL] - margin >= limits[high]:
        high -= 1
    counts[LOW], counts[HIGH] = low, high
    if high >= max(low, size + 3):
        narrow_sizes(tree, node)
    if counts[HIGH] < counts[LOW]:
        return NONE

    gram, gains, costs = tree.cells[node, 0], tree.scratch[0], tree.scratch[1]
    for i in range(free):
        gains[i] = gram[-1, i] ** 2 / gram[i, i]
    if counts[LOW] == size + 1:
        for i in range(free):
            if sse - gains[i] - margin < limits[size + 1]:
                offer(tree, node, sse - gains[i], margin, size + 1, i, NONE)
        counts[LOW] += 1
    if counts[HIGH] <= size + 2:
        if counts[HIGH] == size + 2:
            try_pairs(tree, node)
        return NONE
    # A column that matters both to add and to drop leaves the least to search once it is gone.
    choice, best = 0, -1.0
    for i in range(free):
        if gains[i] + costs[i] > best:
            choice, best = i, gains[i] + costs[i]
    return choice


def try_pairs(tree: Tree, node: int) -> None:
    gram, diagonal, gains = tree.cells[node, 0], tree.scratch[2], tree.scratch[0]
    free, size = tree.counts[node, FREE], tree.counts[node, SIZE]
    sse, margin, with_target = tree.sums[node, SSE_FIXED], tree.sums[node, MARGIN], gram[-1]
    for i in range(free):
        diagonal[i] = gram[i, i]
    for i in range(1, free):
        row, reciprocal = gram[i], 1 / diagonal[i]
        slope, needed = with_target[i] * reciprocal, sse - margin - gains[i] - tree.limits[size + 2]
        hits = 0
        for j in range(i):  # counting first keeps this loop free of branches and divisions
            hits += (with_target[j] - slope * row[j]) ** 2 > needed * (diagonal[j] - row[j] * row[j] * reciprocal)
        for j in range(i if hits else 0):
            gain = (with_target[j] - slope * row[j]) ** 2 / (diagonal[j] - row[j] * row[j] * reciprocal)
            if gain > needed:
                offer(tree, node, sse - gains[i] - gain, margin, size + 2, j, i)


def narrow_sizes(tree: Tree, node: int) -> None:
    """Rule out sizes at either end of the node's range, by two bounds on the cost of dropping a set D of columns.

    Dropping column i alone costs d_i = b_i² / H_ii, so D costs at least its largest d_i. And with u_i = b_i / H_ii,
    D costs at least the sum over it of c_i = d_i² / Σ_j max(u_i u_j H_ij, 0): docs/subsets.md has the proof.
    """
    counts, inverse = tree.counts[node], tree.cells[node, 1]
    free, size = counts[FREE], counts[SIZE]
    costs, ratios, shares, ranked = tree.scratch[1], tree.scratch[2], tree.scratch[3], tree.scratch[4]
    floor = tree.sums[node, SSE_ALL] - tree.sums[node, MARGIN]
    length = rounded_up(free)
    for i in range(length):
        ratios[i] = inverse[-1, i] / inverse[i, i] if i < free else 0.0
        costs[i] = ratios[i] * inverse[-1, i]
        shares[i] = 1e-300
    while counts[HIGH] >= counts[LOW]:
        slack, dear = tree.limits[counts[HIGH]] - floor, 0
        for i in range(free):
            dear += costs[i] >= slack
        if dear <= counts[HIGH] - size:
            break
        counts[HIGH] -= 1
    if counts[HIGH] < max(counts[LOW], size + 3):
        return

    for i in range(free):
        row, ratio = inverse[i], ratios[i]
        for j in range(length):
            shares[j] += max(ratio * ratios[j] * row[j], 0.0)
    for i in range(free):
        shares[i] = costs[i] * (costs[i] / shares[i])
    if len(tree.widths) < len(tree.term_of):
        spread_over_terms(tree, node, shares)
    # The subsets of a size keep at best the dearest columns, so only those need ranking.
    kept, total = counts[HIGH] - size, 0.0
    for k in range(kept):
        ranked[k] = 0.0
    for i in range(free):
        value = shares[i]
        total += value
        if value > ranked[kept - 1]:
            k = kept - 1
            while k > 0 and ranked[k - 1] < value:
                ranked[k] = ranked[k - 1]
                k -= 1
            ranked[k] = value
    low, high = counts[HIGH] + 1, 0
    for k in range(kept):
        total -= ranked[k]
        if size + k + 1 >= counts[LOW] and floor + total < tree.limits[size + k + 1]:
            low, high = min(low, size + k + 1), size + k + 1
    counts[LOW], counts[HIGH] = low, high


def spread_over_terms(tree: Tree, node: int, shares: Floats) -> None:
    """A term's columns go together, so giving each the mean of their costs keeps the bound and tightens it."""
    totals, ids = tree.scratch[5], tree.ids[node]
    for term in range(len(tree.widths)):
        totals[term] = 0.0
    for i in range(tree.counts[node, FREE]):
        totals[tree.term_of[ids[i]]] += shares[i]
    for i in range(tree.counts[node, FREE]):
        shares[i] = totals[tree.term_of[ids[i]]] / tree.widths[tree.term_of[ids[i]]]
