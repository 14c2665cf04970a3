"""A person's corrections to a tree. Each takes a tree and returns a new one."""

from dataclasses import replace

import numpy as np

from ramiform.errors import InputError
from ramiform.tree.linking import walked
from ramiform.tree.paths import nearest_point
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import POINT_ARRAYS, Bools, Floats, Ints, Tree

DRAG_REACH = 3.0  # a moved point pulls the cable within this many times its displacement
MAX_DRAWN = 100_000  # points in one drawn line
ON_TREE = 3.0  # pixels
DETOUR = 1.3  # how much longer the cable may be than a path that follows it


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
    away = _along_cable(tree, point)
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
    """Return the same links, seen from ``point``. A soma stays a soma."""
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


def joined_line(tree: Tree, line: Floats, anchor: int | None = None) -> tuple[int, Floats]:
    """Return where a drawn line joins the tree, and its course with a point at every pixel.

    Without an ``anchor``, it is joined by its nearer end.
    """
    from ramiform.trace.snap import join_point

    assert tree.xyz is not None
    if not len(line):
        raise InputError("the line has no points")
    if anchor is None:
        gaps = [np.linalg.norm(tree.xyz[nearest_point(tree.xyz, p)] - p) for p in line[[0, -1]]]
        line = line[::-1] if gaps[1] < gaps[0] else line
        anchor = join_point(tree, line[0])
        line = line[1:] if line[1:].size and min(gaps) < ON_TREE else line
    line = np.vstack([tree.xyz[anchor], line])
    arc = np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()]
    if not 1 <= arc[-1] <= MAX_DRAWN:
        raise InputError(f"that line is too {'short' if arc[-1] < 1 else 'long'}")
    along = np.linspace(0, arc[-1], int(arc[-1]) + 1)[1:]
    return anchor, np.column_stack([np.interp(along, arc, values) for values in line.T])


def without_doubling(tree: Tree, anchor: int, path: Floats) -> tuple[int, Floats]:
    """Start a path from ``anchor`` only where it stops following the anchor's own cable.

    Or it would lie hidden under that cable. It may still run along a vessel that it crosses.
    """
    from scipy.spatial import KDTree

    assert tree.xyz is not None
    steps = np.linalg.norm(np.diff(np.vstack([tree.xyz[anchor], path]), axis=0), axis=1)
    arc, away = steps.cumsum(), _along_cable(tree, anchor)
    own = np.flatnonzero(away <= DETOUR * arc[-1] + ON_TREE)
    gaps, nearest = KDTree(tree.xyz[own]).query(path)
    points = own[nearest]
    # A fork is put where the axes meet, so near one the tree strays from the duct's middle.
    width = 0.0 if tree.radius is None else np.nan_to_num(tree.radius[points])
    follows = (gaps <= ON_TREE + width) & (away[points] <= DETOUR * arc + ON_TREE)
    if follows.all():
        if away[points[-1]] > ON_TREE or gaps[-1] < 1:
            raise InputError("that place is on the tree already", "click the tip of a new branch")
        return anchor, path
    on_tree = np.flatnonzero(gaps[: follows.argmin()] <= ON_TREE / 2)
    if not len(on_tree) or away[points[on_tree[-1]]] <= 2 * ON_TREE:
        return anchor, path
    return int(points[on_tree[-1]]), path[on_tree[-1] + 1 :]


def _along_cable(tree: Tree, point: int) -> Floats:
    """Return each point's distance from ``point`` along the tree."""
    edges = tree.edge_lengths()
    assert edges is not None
    from_root = sum_from_root(tree.parent, edges)
    shared = sum_from_root(tree.parent, edges * _above(tree, point))
    return from_root + from_root[point] - 2 * shared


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
