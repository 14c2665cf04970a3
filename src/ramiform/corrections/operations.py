"""A person's corrections to a tree. Each takes a tree and returns a new one."""

from dataclasses import replace

import numpy as np

from ramiform.errors import InputError
from ramiform.tree.linking import walked
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import POINT_ARRAYS, SOMA, Bools, Floats, Ints, Tree

DRAG_REACH = 3.0  # a moved point pulls the cable within this many times its displacement


def below(tree: Tree, point: int) -> Bools:
    """Return which points are ``point`` or descend from it."""
    return sum_from_root(tree.parent, np.arange(tree.n_points) == point) > 0


def prune(tree: Tree, point: int) -> Tree:
    """Remove ``point`` and all that descends from it."""
    if point == 0:
        raise InputError("the root cannot be deleted", "choose another root first")
    return tree.subset(~below(tree, point))


def move(tree: Tree, point: int, to: Floats) -> Tree:
    """Move a point. The cable near it follows, less and less, so that no spike is left."""
    if tree.xyz is None:
        raise InputError("this tree has no positions to move")
    shift = to - tree.xyz[point]
    tree = replace(tree, length=None)
    assert tree.xyz is not None
    edges = tree.edge_lengths()
    assert edges is not None
    from_root = sum_from_root(tree.parent, edges)
    shared = sum_from_root(tree.parent, edges * _above(tree, point))
    away = from_root + from_root[point] - 2 * shared
    share = np.clip(away / (DRAG_REACH * np.linalg.norm(shift) or 1), 0, 1)
    pulled = np.flatnonzero((share < 1) & (np.arange(tree.n_points) > 0))
    xyz = tree.xyz.copy()
    xyz[pulled] += (1 + np.cos(np.pi * share[pulled, None])) / 2 * shift
    xyz[point] = to
    return replace(tree, xyz=xyz)


def reattach(tree: Tree, point: int, onto: int) -> Tree:
    """Make ``point``, with all that descends from it, a child of ``onto``."""
    if below(tree, point)[onto]:
        raise InputError(
            "a branch cannot be attached to itself or to its own descendants",
            "choose a place on the rest of the tree",
        )
    parent = tree.parent.copy()
    parent[point] = onto
    return _relinked(tree if tree.xyz is None else replace(tree, length=None), parent, 0)


def reroot(tree: Tree, point: int) -> Tree:
    """Return the same links, seen from ``point``."""
    if point and tree.kind is not None:  # or reading the saved tree would go back to the soma
        tree = replace(tree, kind=np.where(tree.kind == SOMA, 0, tree.kind))
    return _relinked(tree, tree.parent, point)


def extend(tree: Tree, point: int, xyz: Floats, radius: Floats) -> Tree:
    """Add a run of new points that starts at ``point``."""
    if tree.xyz is None:
        raise InputError("this tree has no positions to draw on")
    n, added = tree.n_points, len(xyz)
    radii = np.full(n, np.nan) if tree.radius is None else tree.radius
    return Tree(
        np.r_[tree.parent, point, n + np.arange(added - 1)],
        np.vstack([tree.xyz, xyz]),
        np.r_[radii, radius],
        None if tree.kind is None else np.r_[tree.kind, np.full(added, tree.kind[point])],
        unit=tree.unit,
    )


def _above(tree: Tree, point: int) -> Bools:
    """Return which points are ``point`` or its ancestors, the root aside."""
    path = []
    while point > 0:
        path.append(point)
        point = tree.parent.item(point)
    above = np.zeros(tree.n_points, bool)
    above[path] = True
    return above


def _relinked(tree: Tree, parent: Ints, root: int) -> Tree:
    n = tree.n_points
    order, above, edge, _ = walked(n, parent[1:], np.arange(1, n), np.array([root]))
    place = np.empty(n, np.int64)
    place[order] = np.arange(n)
    arrays = {name: getattr(tree, name) for name in POINT_ARRAYS}
    moved = {name: values[order] for name, values in arrays.items() if values is not None}
    if tree.length is not None:  # a stated length belongs to the edge, whichever way it points
        moved["length"] = np.r_[0, tree.length[edge[order[1:]] + 1]]
    return Tree.trusted(np.r_[-1, place[above[order[1:]]]], **moved, unit=tree.unit)
