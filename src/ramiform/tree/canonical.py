"""The canonical form: a tree's root, forks and tips, in an order that only its shape decides."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ramiform.runner import Runner
from ramiform.tree import ordering
from ramiform.tree.forest import Forest, offsets_of
from ramiform.tree.sums import sum_below
from ramiform.tree.tree import Floats, Ints, Tree, check_tree, frozen

TASK_POINTS = 1 << 20
NO_WEIGHT = np.empty(0)


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Form:
    """A tree's n nodes, breadth first. Node i has label i + 1, and branch i is the one above it.

    Attributes
    ----------
    parent
        (n,) each node's parent node, -1 for the root. It never decreases.
    preorder
        (n,) the nodes in depth-first order.
    point
        (n,) each node's index among the tree's points.
    strahler
        (n,) each node's Strahler order.
    """

    parent: Ints
    preorder: Ints
    point: Ints
    strahler: Ints

    @property
    def n_nodes(self) -> int:
        """The number of nodes: the root, the forks and the tips."""
        return len(self.parent)

    @property
    def n_tips(self) -> int:
        """The number of tips."""
        return int(np.count_nonzero(self.n_children() == 0))

    def __repr__(self) -> str:
        return f"<Form of {self.n_nodes:,} nodes, Strahler order {self.strahler[0]}>"

    def n_children(self) -> Ints:
        """Return each node's number of children. Siblings are consecutive nodes."""
        return np.bincount(self.parent[1:], minlength=self.n_nodes)


@dataclass(frozen=True, eq=False, repr=False)
class Forms:
    """A sequence of canonical forms, in a few flat arrays.

    Attributes
    ----------
    parent, preorder, point, strahler
        The arrays of each :class:`Form`, one after another.
    offsets
        Form i spans ``offsets[i]:offsets[i + 1]``.
    """

    parent: Ints
    preorder: Ints
    point: Ints
    strahler: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Forms of {len(self):,} trees>"

    def __getitem__(self, index: int) -> Form:
        index = range(len(self))[index]
        return self._between(self.offsets[index], self.offsets[index + 1])

    def __iter__(self) -> Iterator[Form]:
        for start, stop in pairwise(self.offsets.tolist()):
            yield self._between(start, stop)

    def _between(self, start: int, stop: int) -> Form:
        span = slice(start, stop)
        return Form(self.parent[span], self.preorder[span], self.point[span], self.strahler[span])

    def take(self, rows: Ints) -> "Forms":
        """Return the given forms."""
        sizes = np.diff(self.offsets)[rows]
        offsets = offsets_of(sizes)
        at = np.repeat(self.offsets[rows] - offsets[:-1], sizes) + np.arange(offsets[-1])
        arrays = (self.parent, self.preorder, self.point, self.strahler)
        parent, preorder, point, strahler = (frozen(values[at]) for values in arrays)
        return Forms(parent, preorder, point, strahler, offsets)


def canonical_form(tree: Tree | Form, *, as_given: bool = False, binary: bool = False) -> Form:
    """Return a tree's root, forks and tips, in an order that only its shape decides.

    Siblings of equal shape go by the cable that they carry, then by position, so that even
    the mapping from nodes to points is free of the order of rows.

    Parameters
    ----------
    tree
        A tree, or a form.
    as_given
        Keep siblings in the order of the tree's points.
    binary
        Split each multi-way fork into a series of bifurcations, smallest child first.

    Returns
    -------
    Form
        Points with one child are no nodes, except for the root.

    Examples
    --------
    >>> ramiform.canonical_form(ramiform.Tree([-1, 0, 1, 2, 2]))
    <Form of 4 nodes, Strahler order 2>
    """
    tree = tree_of(tree)
    forest = Forest(tree.parent, frozen([0, tree.n_points], np.int64))
    lengths = None if as_given else tree.edge_lengths()
    weight = NO_WEIGHT if lengths is None else _tie_ranks(tree, lengths)
    form = _order(forest, weight, as_given, Runner(jobs=1))[0]
    return split_forks(form, as_given=as_given) if binary else form


def tree_of(tree: Tree | Form) -> Tree:
    """Return a form as a tree of its links; pass a tree through."""
    if isinstance(tree, Form):
        return Tree.trusted(tree.parent)
    check_tree(tree)
    return tree


def form_of(tree: Tree | Form) -> Form:
    """Return a tree's canonical form, from its links alone; pass a form through."""
    return tree if isinstance(tree, Form) else canonical_form(Tree.trusted(tree_of(tree).parent))


def canonical_forms(
    trees: Iterable[Tree] | Forest, *, as_given: bool = False, runner: Runner | None = None
) -> Forms:
    """Return the forms of many trees at once, from their links alone.

    Use :func:`canonical_form` where it matters which of two equal subtrees has which points.

    Parameters
    ----------
    trees
        Trees, a cohort or a forest.
    as_given
        Keep siblings in the order of the tree's points.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    Forms
        A form for each tree.
    """
    forest = trees if isinstance(trees, Forest) else Forest.of(trees)
    return _order(forest, NO_WEIGHT, as_given, (runner or Runner()).local())


def point_branches(tree: Tree, form: Form) -> Ints:
    """Return, for each point, the branch on which its edge to its parent lies; 0 for the root."""
    branch = np.full(tree.n_points, -1, np.int32)
    branch[form.point[::-1]] = np.arange(form.n_nodes)[::-1]  # a split fork's first node wins
    ordering.spread_to_points(tree.parent, branch)
    return branch


def split_forks(form: Form, *, as_given: bool = False) -> Form:
    """Turn each fork of d > 2 children into d - 1 bifurcations that share its point."""
    degree = form.n_children()
    if degree.max() <= 2:
        return form
    copies = np.maximum(degree - 1, 1)
    start = offsets_of(copies)
    up = form.parent[1:]
    rank = np.arange(form.n_nodes - 1) - offsets_of(degree)[up]
    parent = np.arange(start[-1]) - 1
    parent[start[1:-1]] = start[up] + np.minimum(rank, copies[up] - 1)
    point = np.repeat(form.point, copies)
    # Each added node must follow the child that leaves just before it, to keep a given order.
    place = np.empty(form.n_nodes, np.int64)
    place[form.preorder] = 2 * np.arange(form.n_nodes)
    step = np.arange(start[-1]) - np.repeat(start[:-1], copies)
    owner = np.repeat(np.arange(form.n_nodes), copies)
    next_child = np.minimum(offsets_of(degree)[owner] + 1 + step, form.n_nodes - 1)
    visit = np.argsort(np.where(step > 0, place[next_child] - 1, place[owner]))
    parent = np.argsort(visit)[parent[visit]]
    parent[0] = -1
    split = canonical_form(Tree.trusted(parent), as_given=as_given)
    return Form(split.parent, split.preorder, frozen(point[visit][split.point]), split.strahler)


def _tie_ranks(tree: Tree, lengths: Floats) -> Floats:
    """Rank each node's point by the cable in its branch and below it, then by its position."""
    branch = np.where(tree.n_children() == 1, -1, np.arange(tree.n_points)).astype(np.int32)
    branch[0] = 0
    nodes = np.flatnonzero(branch >= 0)
    ordering.spread_to_points(tree.parent, branch)
    cable = (sum_below(tree.parent, lengths) - lengths + np.bincount(branch, lengths))[nodes]
    # Single precision hides the last bits of a sum, which depend on the order of rows.
    keys = [*([] if tree.xyz is None else tree.xyz[nodes].T[::-1]), cable.astype(np.float32)]
    ranks = np.zeros(tree.n_points)
    ranks[nodes[np.lexsort(keys)]] = np.arange(len(nodes))
    return ranks


def _order(forest: Forest, weight: Floats, as_given: bool, runner: Runner) -> Forms:
    offsets = forest.offsets
    cuts = [bisect_left(offsets, point) for point in range(0, offsets[-1], TASK_POINTS)]
    spans = [(a, b) for a, b in pairwise([*cuts, len(forest)]) if a < b]
    widest = int((offsets[1:] - offsets[:-1]).max(initial=0))
    counts = np.empty(len(forest), np.int64)

    def count(span: tuple[int, int]) -> None:
        a, b = span
        degree = np.empty(widest, np.int32)
        ordering.count_nodes(forest.parent, offsets[a : b + 1], counts[a:b], degree)

    list(runner.map(count, spans))
    node_offsets = offsets_of(counts)
    out = np.empty((3, node_offsets[-1]), np.int32)
    strahler = np.empty(node_offsets[-1], np.int8)

    def order(span: tuple[int, int]) -> None:
        part = slice(span[0], span[1] + 1)
        scratch, key = np.empty((8, widest + 1), np.int32), np.empty(widest, np.int64)
        ordering.order_nodes(
            forest.parent, offsets[part], node_offsets[part], weight, as_given,
            out, strahler, scratch, key,
        )  # fmt: skip

    list(runner.map(order, spans))
    out.flags.writeable = strahler.flags.writeable = False
    return Forms(out[0], out[1], out[2], strahler, node_offsets)
