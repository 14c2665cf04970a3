"""The strings of a canonical form, and the way back from a string to a tree."""

from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ramiform.errors import InputError, UsageError
from ramiform.kernel import kernel
from ramiform.runner import Runner
from ramiform.tree.canonical import Form, Forms, canonical_form, canonical_forms, form_of
from ramiform.tree.forest import Forest
from ramiform.tree.ragged import Ragged
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import Ints, Tree

Encoding = Literal["prufer", "dfse"]
BACKTRACK = 0  # no label is 0


def prufer(tree: Tree | Form) -> Ints:
    """Return the paper's Prüfer string: each non-root node's parent's label, in preorder.

    Parameters
    ----------
    tree
        A tree, or its canonical form.

    Returns
    -------
    ndarray of int
        n - 1 labels, for n nodes.

    Examples
    --------
    >>> tree = ramiform.Tree([-1, 0, 1, 1])
    >>> ramiform.prufer(tree).tolist()
    [1, 2, 2]
    """
    form = form_of(tree)
    return form.parent.take(form.preorder[1:]) + 1


def dfse(tree: Tree | Form, *, backtracks: bool = False) -> Ints:
    """Return the depth-first string encoding: the labels in preorder.

    Parameters
    ----------
    tree
        A tree, or its canonical form.
    backtracks
        Add a 0 for each step back up.

    Returns
    -------
    ndarray of int
        n labels for n nodes, or 2n - 1 terms with backtracks.

    Examples
    --------
    >>> tree = ramiform.Tree([-1, 0, 1, 1])
    >>> ramiform.dfse(tree, backtracks=True).tolist()
    [1, 2, 3, 0, 4, 0, 0]
    """
    form = form_of(tree)
    if not backtracks:
        return form.preorder + 1
    depth = sum_from_root(form.parent, np.ones(form.n_nodes)).astype(int)[form.preorder] - 1
    string = np.full(2 * form.n_nodes - 1, BACKTRACK, np.int32)
    string[2 * np.arange(form.n_nodes) - depth] = form.preorder + 1
    return string


def classic_prufer(tree: Tree | Form) -> Ints:
    """Return Prüfer's own code: remove the lowest leaf and note its neighbour, again and again.

    Parameters
    ----------
    tree
        A tree, or its canonical form.

    Returns
    -------
    ndarray of int
        n - 2 labels, for n nodes.
    """
    form = form_of(tree)
    degree = form.n_children() + (form.parent >= 0)
    neighbours = np.bincount(form.parent[1:], np.arange(1, form.n_nodes), form.n_nodes)
    code = np.empty(max(form.n_nodes - 2, 0), np.int32)
    _remove_leaves(degree, neighbours.astype(np.int64) + np.maximum(form.parent, 0), code)
    return code


def encode_strings(
    trees: Iterable[Tree] | Forest | Forms,
    encoding: Encoding = "prufer",
    *,
    runner: Runner | None = None,
) -> Ragged:
    """Return the canonical strings of many trees at once.

    Parameters
    ----------
    trees
        Trees, a cohort, a forest or their forms.
    encoding
        "prufer" or "dfse".
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    Ragged
        A row for each tree.
    """
    if encoding not in ("prufer", "dfse"):
        raise UsageError(f"Unknown encoding {encoding!r}. Choose prufer or dfse.")
    forms = trees if isinstance(trees, Forms) else canonical_forms(trees, runner=runner)
    if encoding == "dfse":
        return Ragged(forms.preorder + 1, forms.offsets)
    terms = np.empty(len(forms.parent) - len(forms), np.int32)
    _parents_in_preorder(forms.parent, forms.preorder, forms.offsets, terms)
    return Ragged(terms, forms.offsets - np.arange(len(forms) + 1))


def decode(string: ArrayLike, encoding: Literal["prufer", "dfse", "classic"] = "prufer") -> Tree:
    """Return the tree that a string encodes.

    Parameters
    ----------
    string
        The whole string; a DFSE needs its backtracks. One that no breadth-first labelled tree
        gives raises :class:`InputError`.
    encoding
        "prufer", "dfse" or "classic".

    Returns
    -------
    Tree
        Point i has label i + 1.

    Examples
    --------
    >>> ramiform.decode([1, 2, 2]).parent.tolist()
    [-1, 0, 1, 1]
    """
    terms = np.asarray(string, np.int64)
    encoders: dict[str, Callable[[Form], Ints]] = {
        "prufer": prufer,
        "classic": classic_prufer,
        "dfse": lambda form: dfse(form, backtracks=True),
    }
    if encoding not in encoders:
        raise UsageError(f"Unknown encoding {encoding!r}. Choose prufer, dfse or classic.")
    # With breadth-first labels, the parent array is the sorted list of all parents' labels.
    parents: Ints = terms
    if encoding == "classic":
        parents = np.append(terms, 1)
    elif encoding == "dfse":
        parents = _parents_on_walk(terms.tolist())
    refusal = InputError(
        f"this is not the {encoding} string of a breadth-first labelled tree",
        "give the whole string, and a DFSE with its backtracks",
    )
    try:
        tree = Tree(np.r_[0, np.sort(parents)] - 1)
    except InputError:
        raise refusal from None
    if not np.array_equal(encoders[encoding](canonical_form(tree, as_given=True)), terms):
        raise refusal
    return tree


def _parents_on_walk(walk: list[int]) -> Ints:
    path: list[int] = []
    parents = []
    for term in walk:
        if term == BACKTRACK:
            del path[-1:]
        else:
            parents += path[-1:]
            path.append(term)
    return np.array(parents, np.int64)


@kernel
def _parents_in_preorder(parent: Ints, preorder: Ints, offsets: Ints, terms: Ints) -> None:
    for tree in range(len(offsets) - 1):
        base = np.uint64(offsets[tree])
        for i in range(base + np.uint64(1), np.uint64(offsets[tree + 1])):
            terms[i - np.uint64(tree + 1)] = parent[base + np.uint64(preorder[i])] + 1


@kernel
def _remove_leaves(degree: Ints, neighbours: Ints, code: Ints) -> None:
    """``neighbours`` holds the sum of each node's neighbours: for a leaf, its only one."""
    lowest = leaf = -1
    for i in range(len(code)):
        if leaf < 0:
            lowest += 1
            while degree[lowest] != 1:
                lowest += 1
            leaf = lowest
        other = neighbours[leaf]
        code[i] = other + 1
        neighbours[other] -= leaf
        degree[other] -= 1
        leaf = other if degree[other] == 1 and other < lowest else -1
