"""Stand-in positions for formats that cannot do without, and the marks that our files carry."""

from dataclasses import replace

import numpy as np

from ramiform.tree.assembly import Assembly
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import SOMA, Floats, Tree

# Files carry these marks, so that the stand-ins are never read back as measurements.
NO_POSITIONS = "Positions are schematic."
NO_LENGTHS = "Lengths are unknown."
# And this one, so that a tree that was rooted elsewhere is not rooted at its soma again.
ROOT_AS_GIVEN = "root: as given"


def root_marks(tree: Tree) -> list[str]:
    if tree.kind is None or tree.kind[0] == SOMA or SOMA not in tree.kind:
        return []
    return [ROOT_AS_GIVEN]


def schematic_marks(tree: Tree) -> list[str]:
    if tree.xyz is not None:
        return []
    return [NO_POSITIONS] if tree.length is not None else [NO_POSITIONS, NO_LENGTHS]


def without_schematic(made: Assembly, header: str) -> Assembly:
    """Return the tree without the stand-ins that its file's header marks."""
    if NO_POSITIONS not in header:
        return made
    lengths = None if NO_LENGTHS in header else made.tree.edge_lengths()
    return Assembly(replace(made.tree, xyz=None, length=lengths), made.repairs)


def positions(tree: Tree) -> Floats:
    """Return the tree's positions, or fan it out in the plane with its edges' lengths."""
    if tree.xyz is not None:
        return tree.xyz
    tips = sum_below(tree.parent, tree.n_children() == 0)
    by_parent = np.argsort(tree.parent, kind="stable")
    before = np.cumsum(tips[by_parent]) - tips[by_parent]
    shift = np.empty(tree.n_points)
    shift[by_parent] = (
        before - before[np.searchsorted(tree.parent[by_parent], tree.parent[by_parent])]
    )
    angle = np.pi * (sum_from_root(tree.parent, shift) + tips / 2) / tips[0]
    lengths = tree.edge_lengths()
    step = np.minimum(np.arange(tree.n_points), 1) if lengths is None else lengths
    x, y = (sum_from_root(tree.parent, step * wave(angle)) for wave in (np.cos, np.sin))
    return np.column_stack([x, y, np.zeros_like(x)])
