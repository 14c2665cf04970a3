"""Ramification matrices: how forks of each Strahler order split."""

from collections.abc import Iterable

import numpy as np

from ramiform.kernel import kernel
from ramiform.tree.canonical import Form, form_of
from ramiform.tree.tree import Floats, Ints, Tree

MAX_ORDER = 12  # rows kept as features; a tree of order 13 has at least 4,096 tips
ELEMENTS = [(k, j) for k in range(2, MAX_ORDER + 1) for j in range(1, k + 1)]


def fork_counts(form: Form) -> Floats:
    """Return (S - 1, S) counts for a tree of Strahler order S.

    Row k - 2 counts the forks of order k: children (k, j) in column j - 1, and (k - 1, k - 1) in
    column k - 1. A multi-way fork counts by its two highest children.
    """
    top = int(form.strahler[0])
    counts = np.zeros((top - 1, top))
    _count_forks(form.parent, form.strahler, counts)
    return counts


def r_matrix(tree: Tree | Form) -> Floats:
    """Return the ramification matrix: how the forks of each Strahler order split.

    Parameters
    ----------
    tree
        A tree, or its canonical form.

    Returns
    -------
    ndarray
        (S - 1, S) shares, for a tree of order S. Row k - 2 is for the forks of order k:
        children of orders (k, j) count in column j - 1, and (k - 1, k - 1) in column k - 1. A
        multi-way fork counts by its two highest children.

    Examples
    --------
    >>> tree = ramiform.Tree([-1, 0, 1, 1])
    >>> ramiform.r_matrix(tree)
    array([[0., 1.]])
    """
    counts = fork_counts(form_of(tree))
    return counts / counts.sum(axis=1, keepdims=True)


def pooled_r_matrix(forms: Iterable[Form]) -> Floats:
    """Return one ramification matrix for the forks of many trees."""
    total = np.zeros((0, 1))
    for form in forms:
        counts = fork_counts(form)
        total = np.pad(total, (0, max(len(counts) - len(total), 0)))
        total[: len(counts), : len(counts) + 1] += counts
    return total / total.sum(axis=1, keepdims=True)


def r_matrix_rows(form: Form) -> list[list[float]]:
    """Return the rows of the ramification matrix; the row for order k has k entries."""
    rows = []
    for order, counts in enumerate(fork_counts(form).tolist(), 2):
        total = sum(counts)
        rows.append([count / total for count in counts[:order]])
    return rows


def r_vector(form: Form) -> Floats:
    """Return the matrix's ``ELEMENTS``, with zeros for the orders that the tree lacks."""
    entries = [entry for row in r_matrix_rows(form) for entry in row][: len(ELEMENTS)]
    return np.array(entries + [0.0] * (len(ELEMENTS) - len(entries)))


@kernel
def _count_forks(parent: Ints, strahler: Ints, counts: Floats) -> None:
    """Go through the nodes, in which siblings are consecutive, keeping their two highest orders."""
    highest = second = 0
    for node in range(1, len(parent)):
        order = int(np.int64(strahler[node]))
        second = max(second, min(highest, order))
        highest = max(highest, order)
        if node + 1 < len(parent) and parent[node + 1] == parent[node]:
            continue
        if second:
            own = strahler[parent[node]]
            counts[own - 2, (second if highest == own else own) - 1] += 1
        highest = second = 0
