"""Carry corrections over to a tree that was traced again, by where they were made."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ramiform.corrections import operations as edits
from ramiform.tree.paths import nearest_point
from ramiform.tree.sums import sum_below
from ramiform.tree.tree import Floats, Ints, Tree

# Repeats one correction on another tree; returns None if it no longer fits.
Carrier = Callable[[Tree], Tree | None]
NEAR = 3.0  # pixels within which a place counts as the same


def carrier(action: Mapping[str, Any], before: Tree, after: Tree) -> Carrier:
    """Return the correction that turned ``before`` into ``after``, free of point numbers."""
    old, new, point = _xyz(before), _xyz(after), action["point"]
    match action["tool"]:
        case "prune":
            return partial(_prune, np.unique(_pixels(old[edits.below(before, point)])))
        case "move":
            moved = np.flatnonzero((old != new).any(axis=1))
            keys, first = np.unique(_pixels(old[moved]), return_index=True)
            return partial(_move, keys, (new - old)[moved[first]])
        case "reattach":
            return partial(_reattach, old[[point, before.parent[point], action["onto"]]])
        case "reroot":
            return partial(_reroot, old[point].copy())
    assert after.radius is not None
    added = slice(before.n_points, None)
    return partial(_extend, old[point].copy(), new[added].copy(), after.radius[added].copy())


def _xyz(tree: Tree) -> Floats:
    assert tree.xyz is not None
    return tree.xyz


def _pixels(xyz: Floats) -> Ints:
    x, y, z = np.rint(xyz).astype(np.int64).T
    return x + (y << 21) + (z << 42)


def _find(tree: Tree, place: Floats) -> int | None:
    point = nearest_point(_xyz(tree), place)
    return point if np.linalg.norm(_xyz(tree)[point] - place) <= NEAR else None


def _prune(pixels: Ints, tree: Tree) -> Tree | None:
    """Delete only what was deleted before, even if other branches now hang from it."""
    deleted = np.isin(_pixels(_xyz(tree)), pixels)
    deleted[0] = False
    keep = sum_below(tree.parent, ~deleted) > 0
    # Vessels that cross the deleted ones share a few pixels with them.
    return tree.subset(keep) if (keep & deleted).sum() <= len(pixels) / 2 + 1 else None


def _move(pixels: Ints, shifts: Floats, tree: Tree) -> Tree | None:
    keys = _pixels(_xyz(tree))
    moved = np.flatnonzero(np.isin(keys, pixels))
    xyz = _xyz(tree).copy()
    xyz[moved] += shifts[np.searchsorted(pixels, keys[moved])]
    return replace(tree, xyz=xyz) if len(moved) or not len(pixels) else None


def _reattach(places: Floats, tree: Tree) -> Tree | None:
    # The old parent's place tells the branch from its siblings, and from itself turned round.
    xyz = _xyz(tree)
    near = np.flatnonzero(np.square(xyz[1:] - places[0]).sum(axis=1) <= NEAR**2) + 1
    near = near[(xyz[near] - xyz[tree.parent[near]]) @ (places[0] - places[1]) >= 0]
    onto = _find(tree, places[2])
    if onto is None or not len(near):
        return None
    edges = np.hstack([xyz[near], xyz[tree.parent[near]]])
    point = int(near[nearest_point(edges, places[:2].ravel())])
    return None if edits.below(tree, point)[onto] else edits.reattach(tree, point, onto)


def _reroot(place: Floats, tree: Tree) -> Tree | None:
    point = _find(tree, place)
    return None if point is None else edits.reroot(tree, point)


def _extend(start: Floats, xyz: Floats, radius: Floats, tree: Tree) -> Tree | None:
    samples = xyz[[len(xyz) // 2, -1]]
    if len(xyz) > 4 * NEAR and all(_find(tree, place) is not None for place in samples):
        return tree  # the new tracing has this branch already
    point = _find(tree, start)
    return None if point is None else edits.extend(tree, point, xyz, radius)
