"""Trees as sets of positions: Wang and Marron's distance and median, and tree-line PCA.

A position is a path from the root, counting each node's children from the last in canonical
order, so that trunks line up. A trie numbers the positions; level-order indices would overflow.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ramiform.display import Tabular, table_of
from ramiform.errors import InputError, UsageError
from ramiform.kernel import kernel
from ramiform.tree.canonical import Forms, canonical_forms
from ramiform.tree.tree import Bools, Floats, Ints, Tree
from ramiform.wording import counted

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Support:
    """The union of the positions of some trees.

    parent: (p,) each position's parent, which precedes it. Siblings rise in rank.
    position: the position of each node of the forms; tree i's are at ``offsets[i]:offsets[i + 1]``.
    """

    parent: Ints
    position: Ints
    offsets: Ints

    @classmethod
    def of(cls, trees: Iterable[Tree] | Forms) -> "Support":
        forms = trees if isinstance(trees, Forms) else canonical_forms(trees)
        if not len(forms):
            raise InputError("there are no trees to summarise")
        trie = np.zeros((3, len(forms.parent)), np.int32)  # pages that stay unused cost nothing
        position = np.empty(len(forms.parent), np.int32)
        size = _insert(forms.parent, forms.offsets, trie, position)
        return cls(trie[0, :size].copy(), position, forms.offsets)

    def counts(self, members: Bools | None = None) -> Ints:
        """Return the number of trees, or of the chosen ones, that hold each position."""
        chosen = slice(None) if members is None else np.repeat(members, np.diff(self.offsets))
        return np.bincount(self.position[chosen], minlength=len(self.parent))

    def held(self, positions: Bools) -> Ints:
        """Return how many of the marked positions each tree holds."""
        return np.add.reduceat(positions[self.position], self.offsets[:-1], dtype=np.int64)

    def median(self, members: Bools | None = None) -> Bools:
        """Mark the positions that more than half of the trees, or of the chosen ones, hold."""
        counts = self.counts(members)
        return 2 * counts > counts[0]

    def distances(self, positions: Bools) -> Ints:
        """Return each tree's distance to the tree of the marked positions."""
        return np.diff(self.offsets) + np.count_nonzero(positions) - 2 * self.held(positions)

    def tree(self, positions: Bools) -> tuple[Tree, Ints]:
        """Return the marked positions as a tree, breadth first, and each point's position."""
        kept = np.flatnonzero(positions)
        parent = np.searchsorted(kept, self.parent[kept])
        children: list[list[int]] = [[] for _ in kept]
        for child, up in enumerate(parent[1:].tolist(), 1):
            children[up].append(child)
        order = [0]
        for node in order:
            order.extend(reversed(children[node]))
        return Tree(np.r_[-1, np.argsort(order)[parent[order[1:]]]]), kept[order]

    def tree_lines(self, n_components: int, context: Bools | None = None) -> "TreeLines":
        """Return :func:`tree_lines`, with the positions of ``context`` added to their tree."""
        if n_components < 1:
            raise UsageError("Tree-line PCA needs at least one component.")
        weight = self.counts()
        weight[0] = 0
        total = weight.sum()
        component = np.zeros(len(weight), np.int32)
        scores: list[Ints] = []
        while len(scores) < n_components and weight.any():
            path = np.zeros(len(weight), bool)
            _heaviest_path(self.parent, weight.copy(), np.zeros_like(self.parent), path)
            path &= weight > 0
            scores.append(self.held(path))
            component[path], weight[path] = len(scores), 0
        covered = component > 0 if context is None else (component > 0) | context
        covered[0] = True
        tree, position = self.tree(covered)
        table = np.array(scores, np.int64).reshape(len(scores), len(self.offsets) - 1).T
        return TreeLines(tree, component[position], table, table.sum(axis=0) / max(int(total), 1))


@dataclass(frozen=True, eq=False, repr=False)
class TreeLines(Tabular):
    """The first k principal tree-lines of n trees.

    Attributes
    ----------
    tree
        Their union.
    component
        For each of its points, the number of the line that adds it, from 1; 0 for the root.
    scores
        (n, k) how many of the positions that each line adds are in each tree.
    explained
        (k,) the share of all the trees' branches that each line adds.
    """

    tree: Tree
    component: Ints
    scores: Ints
    explained: Floats

    def __repr__(self) -> str:
        lines = counted(len(self.explained), "line")
        return f"<TreeLines: {lines} with {self.explained.sum():.0%} of all branches>"

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each tree, with its score on each line."""
        rows = [
            {f"line_{k}": score for k, score in enumerate(own, 1)} for own in self.scores.tolist()
        ]
        return table_of(rows)


def position_distance(a: Tree, b: Tree) -> int:
    """Return Wang and Marron's distance between two trees.

    Parameters
    ----------
    a, b
        The trees.

    Returns
    -------
    int
        The number of positions, or paths from the root, that only one of them holds.
    """
    return int(np.count_nonzero(Support.of([a, b]).counts() == 1))


def median_tree(trees: Iterable[Tree] | Forms) -> Tree:
    """Return the smallest tree with the least summed :func:`position_distance` to the trees.

    Parameters
    ----------
    trees
        Trees, a cohort or their forms.

    Returns
    -------
    Tree
        The positions that more than half of them hold, with siblings in order of position.
    """
    support = Support.of(trees)
    return support.tree(support.median())[0]


def tree_lines(trees: Iterable[Tree] | Forms, n_components: int = 5) -> TreeLines:
    """Return the principal tree-lines (Aydın et al. 2009), grown from the root.

    Each is the path from the root whose positions, less those of earlier lines, the trees
    hold most often.

    Parameters
    ----------
    trees
        Trees, a cohort or their forms.
    n_components
        The number of lines. There are fewer if these already cover every tree.

    Returns
    -------
    TreeLines
        The lines, and each tree's scores.
    """
    return Support.of(trees).tree_lines(n_components)


@kernel
def _insert(parent: Ints, offsets: Ints, trie: Ints, position: Ints) -> int:
    """Fill ``position`` and the trie's rows (parent, first child, next sibling); give its size."""
    trie[0, 0] = -1
    size = 1
    for tree in range(len(offsets) - 1):
        root, end = offsets[tree], offsets[tree + 1]
        position[root] = 0
        start = root + 1
        while start < end:
            stop = start + 1
            while stop < end and parent[stop] == parent[start]:
                stop += 1
            up = at = position[root + parent[start]]
            link = 1
            for node in range(stop - 1, start - 1, -1):
                if trie[link, at] == 0:
                    trie[link, at], trie[0, size] = size, up
                    size += 1
                at = position[node] = trie[link, at]
                link = 2
            start = stop
    return size


@kernel
def _heaviest_path(parent: Ints, weight: Ints, best_child: Ints, path: Bools) -> None:
    """Mark the path from the root of greatest weight. Ties go to the child of lowest rank."""
    for at in range(len(parent) - 1, 0, -1):
        if best_child[at]:
            weight[at] += weight[best_child[at]]
        rival = best_child[parent[at]]
        if rival == 0 or weight[at] >= weight[rival]:
            best_child[parent[at]] = at
    at = best_child[0]
    while at:
        path[at] = True
        at = best_child[at]
