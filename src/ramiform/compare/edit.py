"""Zhang's constrained edit distance between unordered trees, with the matching that attains it.

A matching keeps ancestry, and sends separate subtrees to separate subtrees. Deleting a node or
inserting one costs 1, so pairing two *saves* 2 less the cost of their difference, and the best
matching is the one that saves most. With T(i, j) the saving between the subtrees at i and j, and
F(i, j) that between the forests below them, for children s of i and t of j:

    F(i, j) = max(F(s, j), F(i, t), the best one-to-one assignment of children by T)
    T(i, j) = max(T(s, j), T(i, t), F(i, j) + saving(i, j))

Savings are integers, so that ties are exact and are broken alike on every machine.
"""

import numpy as np

from ramiform.errors import InputError
from ramiform.kernel import kernel
from ramiform.tree.canonical import Form, canonical_forms, tree_of
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Bools, Ints, Tree

FULL_SAVING = 1 << 17  # times the 10,000 pairs of the largest matching, it fits 32 bits
MAX_NODE_PAIRS = 100_000_000  # at 9 bytes each
MAX_CHILDREN = 1000
UNREACHED = 1 << 60


def edit_distance(a: Tree | Form, b: Tree | Form) -> int:
    """Return Zhang's constrained edit distance between two trees, by topology alone.

    Parameters
    ----------
    a, b
        Trees, or their canonical forms.

    Returns
    -------
    int
        The fewest nodes to delete and insert to turn one tree's form into the other's.

    Examples
    --------
    >>> tree = ramiform.Tree([-1, 0, 1, 1])
    >>> ramiform.edit_distance(tree, ramiform.Tree([-1, 0, 1, 1, 1]))
    1
    """
    distance = _count_edits(tree_of(a).parent, tree_of(b).parent)
    if distance < 0:
        check_size(*canonical_forms(Tree.trusted(tree.parent) for tree in (a, b)))
    return distance


def check_size(a: Form, b: Form) -> None:
    """Refuse two trees that would take too much memory or time to match."""
    if a.n_nodes * b.n_nodes > MAX_NODE_PAIRS:
        raise InputError(
            f"trees of {a.n_nodes:,} and {b.n_nodes:,} nodes are too large to match: "
            f"the product of the two counts may be at most {MAX_NODE_PAIRS:,}",
            "prune the finest branches, or compare one subtree at a time",
        )
    if max(a.n_nodes, b.n_nodes) > MAX_CHILDREN:
        widest = int(min(a.n_children().max(), b.n_children().max()))
        if widest > MAX_CHILDREN:
            raise InputError(
                f"both trees have a fork of {widest:,} or more children, "
                f"and at most {MAX_CHILDREN:,} can be matched",
                "check that the files link their points as intended",
            )


def best_pairs(a: Form, b: Form, savings: Ints | None = None) -> Ints:
    """Return the (k, 2) pairs of nodes of the best matching that pairs the roots, roots first.

    savings: (n, m) int32, from 0 to ``FULL_SAVING``, which is the default. It is overwritten.
    """
    shape = (a.n_nodes, b.n_nodes)
    trees = np.full(shape, FULL_SAVING, np.int32) if savings is None else savings
    forests, paired = np.empty(shape, np.int32), np.empty(shape, bool)
    first_a, first_b = (offsets_of(form.n_children()) + 1 for form in (a, b))
    scratch = np.empty((6, max(shape) + 1), np.int64)
    _fill(first_a, first_b, trees, forests, paired, scratch)
    pairs, stack = np.empty((min(shape), 2), np.int64), np.empty((min(shape), 3), np.int64)
    count = _trace_back(first_a, first_b, trees, forests, paired, scratch, stack, pairs)
    return pairs[:count]


@kernel
def _assign(trees: Ints, s: int, n: int, t: int, m: int, scratch: Ints) -> int:
    """Assign nodes s .. s + n - 1 to t .. t + m - 1 for the greatest saving, and return it.

    This is the Hungarian method, with the smaller side as its rows. ``scratch[0, c]`` is left
    as the row of column c, both counted from 1, or 0 if it has none.
    """
    owner, row_price, price = scratch[0], scratch[1], scratch[2]
    slack, came_from, seen = scratch[3], scratch[4], scratch[5]
    rows, columns, turned = min(n, m), max(n, m), n > m
    for c in range(columns + 1):
        owner[c] = row_price[c] = price[c] = 0
    for row in range(1, rows + 1):
        owner[0], at = row, 0
        for c in range(columns + 1):
            slack[c], seen[c] = UNREACHED, 0
        while owner[at]:
            seen[at] = 1
            r, least, nearest = owner[at], UNREACHED, 0
            for c in range(1, columns + 1):
                if seen[c]:
                    continue
                saving = trees[s + c - 1, t + r - 1] if turned else trees[s + r - 1, t + c - 1]
                cost = -saving - row_price[r] - price[c]
                if cost < slack[c]:
                    slack[c], came_from[c] = cost, at
                # Among ties a free column ends the search, which keeps equal children quick.
                if slack[c] < least or (slack[c] == least and owner[nearest] and not owner[c]):
                    least, nearest = slack[c], c
            for c in range(columns + 1):
                if seen[c]:
                    row_price[owner[c]] += least
                    price[c] -= least
                else:
                    slack[c] -= least
            at = nearest
        while at:
            owner[at] = owner[came_from[at]]
            at = came_from[at]
    return price[0]


@kernel
def _fill(
    first_a: Ints, first_b: Ints, trees: Ints, forests: Ints, paired: Bools, scratch: Ints
) -> None:
    """Turn ``trees`` from savings into T, and fill ``forests`` with F, from the tips up.

    Node i's children are ``first[i]:first[i + 1]``. ``paired`` marks where T pairs i with j.
    """
    for i in range(trees.shape[0] - 1, -1, -1):
        s, s_end = first_a[i], first_a[i + 1]
        n = s_end - s
        tree_row, forest_row = trees[i], forests[i]
        for j in range(trees.shape[1] - 1, -1, -1):
            t, t_end = first_b[j], first_b[j + 1]
            m = t_end - t
            skip = forest = 0  # the best with i or j left out, and F
            for child in range(np.uint32(s), np.uint32(s_end)):
                skip = max(skip, trees[child, np.uint32(j)])
                forest = max(forest, forests[child, np.uint32(j)])
            for child in range(np.uint32(t), np.uint32(t_end)):
                skip = max(skip, tree_row[child])
                forest = max(forest, forest_row[child])
            if n == 2 and m == 2:
                straight = trees[s, t] + trees[s + 1, t + 1]
                forest = max(forest, straight, trees[s, t + 1] + trees[s + 1, t])
            elif n and m:
                forest = max(forest, _assign(trees, s, n, t, m, scratch))
            saving = tree_row[np.uint32(j)]
            # Nodes that save nothing still pair up where two or more matched subtrees meet.
            paired[i, np.uint32(j)] = forest + saving + (saving > 0) > skip
            tree_row[np.uint32(j)] = max(skip, forest + saving)
            forest_row[np.uint32(j)] = forest


@kernel
def _trace_back(
    first_a: Ints,
    first_b: Ints,
    trees: Ints,
    forests: Ints,
    paired: Bools,
    scratch: Ints,
    stack: Ints,
    pairs: Ints,
) -> int:
    """Fill ``pairs`` and return their number. ``stack`` holds (i, j, whether it is F or T)."""
    pairs[0, 0] = pairs[0, 1] = stack[0, 0] = stack[0, 1] = 0
    count = top = stack[0, 2] = 1
    while top:
        top -= 1
        i, j, in_forest = stack[top, 0], stack[top, 1], stack[top, 2]
        if not in_forest and paired[i, j]:
            pairs[count, 0], pairs[count, 1] = i, j
            count += 1
            in_forest = 1
        table = forests if in_forest else trees
        best = table[i, j]
        if best == 0:
            continue
        s, t = first_a[i], first_b[j]
        n, m = first_a[i + 1] - s, first_b[j + 1] - t
        if in_forest and _assign(trees, s, n, t, m, scratch) == best:
            for c in range(max(n, m)):
                r = scratch[0, c + 1] - 1
                if r >= 0:
                    stack[top, 0] = s + (c if n > m else r)
                    stack[top, 1] = t + (r if n > m else c)
                    stack[top, 2] = 0
                    top += 1
            continue
        for child in range(s, s + n):
            if table[child, j] == best:
                stack[top, 0], stack[top, 1] = child, j
        for child in range(t, t + m):
            if table[i, child] == best:
                stack[top, 0], stack[top, 1] = i, child
        stack[top, 2] = in_forest
        top += 1
    return count


@kernel
def _shapes(parent: Ints) -> tuple[Ints, Ints, int, int]:
    """List a tree's subtrees, children first, with equal binary ones listed once.

    Returns ``first`` and ``children`` (shape k has ``children[first[k]:first[k + 1]]``; shape 0 is
    a tip and the last is the whole tree), the number of nodes and the most children of any.
    """
    n = len(parent)
    # A point's head is the last shape found below it, and the rest of them are linked from there.
    head = np.zeros(n, np.int32)
    n_nodes = 1
    for i in range(1, n):
        head[np.uint32(parent[i])] += 1
    for i in range(1, n):
        n_nodes += head[i] != 1
        head[i] = 0
    head[0] = 0
    slots = 8
    while slots < n_nodes:
        slots *= 2
    work = np.zeros((5, slots + 2), np.int32)
    first, children, shape_of, link, seen = work[0], work[1], work[2], work[3], work[4]
    n_shapes = n_links = widest = 1
    for i in range(n - 1, -1, -1):
        at = head[i]
        if i == 0 or at == 0 or link[at]:
            shape, start = 0, first[n_shapes]
            end = start
            while at:
                children[end], at = shape_of[at], link[at]
                end += 1
            if end - start == 2 and i:
                low = min(children[start], children[start + 1])
                high = max(children[start], children[start + 1])
                children[start], children[start + 1] = low, high
                slot = (low * 7919 + high * 40503) & (slots - 1)
                while seen[slot] and not shape:
                    other = first[seen[slot]]
                    if children[other] == low and children[other + 1] == high:
                        shape = seen[slot]
                    slot = (slot + 1) & (slots - 1)
                if not shape:
                    seen[slot] = n_shapes
            if not shape and end > start:
                shape, widest = n_shapes, max(widest, end - start)
                n_shapes += 1
                first[n_shapes] = end
            at = n_links
            n_links += 1
            shape_of[at] = shape
        if i:
            up = np.uint32(parent[i])
            link[at], head[up] = head[up], at
    return first[: n_shapes + 1], children, n_nodes, widest


@kernel
def _count_edits(parent_a: Ints, parent_b: Ints) -> int:
    """Return the distance when all pairs save alike, or -1 for trees past the limits.

    T is then always F and one pair more, and equal subtrees have equal rows, so one table over
    distinct shapes is enough. It counts pairs.
    """
    first_a, children_a, n_a, widest_a = _shapes(parent_a)
    first_b, children_b, n_b, widest_b = _shapes(parent_b)
    if n_a * n_b > MAX_NODE_PAIRS or min(widest_a, widest_b) > MAX_CHILDREN:
        return -1
    table = np.ones((len(first_a) - 1, len(first_b) - 1), np.int32)
    block = np.empty((widest_a, widest_b), np.int32)
    scratch = np.empty((6, max(widest_a, widest_b) + 1), np.int64)
    for i in range(1, table.shape[0]):
        s, n = first_a[i], first_a[i + 1] - first_a[i]
        row, left, right = table[i], table[children_a[s]], table[children_a[s + n - 1]]
        for j in range(1, table.shape[1]):
            t, m = np.uint32(first_b[j]), first_b[j + 1] - first_b[j]
            x, y = np.uint32(children_b[t]), np.uint32(children_b[np.uint32(t + m - 1)])
            best = max(max(left[j], right[j]), max(row[x], row[y]))
            if n == 2 and m == 2:
                both = max(left[x] + right[y], left[y] + right[x])
            elif n <= 2 and m <= 2:
                both = max(max(left[x], right[y]), max(left[y], right[x]))
            else:
                for r in range(n):
                    best = max(best, table[children_a[s + r], j])
                    for c in range(m):
                        block[r, c] = table[children_a[s + r], children_b[t + c]]
                for c in range(m):
                    best = max(best, row[children_b[t + c]])
                both = _assign(block, 0, n, 0, m, scratch)
            row[j] = max(best, both + 1)
    return n_a + n_b - 2 * table[-1, -1]
