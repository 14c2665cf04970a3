"""Build a tree from polylines, each of which starts on another or is a piece of its own."""

from collections.abc import Sequence

import numpy as np

from ramiform.tree.assembly import FAR_END, Assembly, Points, assemble
from ramiform.tree.tree import Floats, Ints


def nearest_point(xyz: Floats, place: Floats) -> int:
    """Return the index of the point nearest to ``place``."""
    return int(np.square(xyz - place).sum(axis=1).argmin())


def project(place: Floats, start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Return how far along each edge (0 to 1) it comes nearest to ``place``, and how near."""
    step = end - start
    share = ((place - start) * step).sum(axis=-1) / np.maximum((step * step).sum(axis=-1), 1e-300)
    share = share.clip(0, 1)
    return share, np.linalg.norm(start + share[..., None] * step - place, axis=-1)


def from_paths(
    points: Points, offsets: Ints, joins: Sequence[int], root: int | None = None
) -> Assembly:
    """Return the tree of paths that span ``offsets[i]:offsets[i + 1]`` of the points.

    Path i hangs from point ``joins[i]``, or from none if that is -1. A first point that only
    repeats the point from which it hangs is dropped, so that paths from one place form one fork.
    """
    assert points.xyz is not None
    starts, above = offsets[:-1], np.array(joins, np.int64)
    parent = np.arange(points.n) - 1
    parent[starts] = above
    repeats = (above >= 0) & (points.xyz[starts] == points.xyz[above]).all(axis=1)
    stand_in = np.arange(points.n)
    stand_in[starts[repeats]] = above[repeats]
    for _ in range(len(starts).bit_length()):
        stand_in = stand_in[stand_in]
    keep = stand_in == np.arange(points.n)
    keep |= ~keep[stand_in]  # paths that start on each other stay, to be refused as a loop
    place = np.cumsum(keep) - 1
    parent = np.where(parent < 0, -1, place[stand_in[parent]])[keep]
    kept = points.take(np.flatnonzero(keep))
    root = None if root is None else int(place[stand_in[root]])
    return assemble(kept, parent, root=root, outward=FAR_END)
