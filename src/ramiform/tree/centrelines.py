"""Build one tree from centrelines that share points or run along one another."""

from collections.abc import Sequence

import numpy as np

from ramiform.tree.assembly import Assembly, Points
from ramiform.tree.forest import offsets_of
from ramiform.tree.graphs import from_edges
from ramiform.tree.linking import walked
from ramiform.tree.paths import from_paths, project
from ramiform.tree.tree import Floats, Ints

SAME_LINE = 0.1  # lines closer than this share of the vessel's radius are one
OVERLAP = 0.02  # lines overlap if more than this share of their edges run along another line
EDGES_TRIED = 5_000


def lines_overlap(points: Points, lines: Sequence[Ints]) -> bool:
    """Tell lines that run along one another from those of a network, which only meet."""
    from scipy.spatial import KDTree

    xyz = points.xyz
    assert xyz is not None
    a, b = _edges(lines)
    if len(lines) < 2 or len(a) < 2:
        return False
    owner = np.repeat(np.arange(len(lines)), [len(line) - 1 for line in lines])
    middle, radius = (xyz[a] + xyz[b]) / 2, _radii(points, lines)[a]
    # At a fork, even the lines of a network lie close together.
    ends = xyz[[line[end] for line in lines for end in (0, -1)]].reshape(-1, 2, 3)
    clear = np.linalg.norm(middle[:, None] - ends[owner], axis=2).min(axis=1) > radius
    tried = np.flatnonzero(clear)
    tried = tried[:: len(tried) // EDGES_TRIED + 1]
    if not len(tried):
        return False
    near = KDTree(middle).query(middle[tried], k=min(len(a), 16))[1]
    gaps = project(middle[tried, None], xyz[a[near]], xyz[b[near]])[1]
    along = (gaps <= SAME_LINE * radius[tried, None]) & (owner[near] != owner[tried, None])
    return bool(along.any(axis=1).mean() > OVERLAP)


def _edges(lines: Sequence[Ints]) -> tuple[Ints, Ints]:
    return np.concatenate([x[:-1] for x in lines]), np.concatenate([x[1:] for x in lines])


def _radii(points: Points, lines: Sequence[Ints]) -> Floats:
    """Return each point's radius, for which the lines' usual step stands in where it is unknown."""
    step = float(np.median(points.distances(*_edges(lines))))
    if points.radius is None:
        return np.full(points.n, step)
    return np.where(points.radius > 0, points.radius, step)


def from_network(
    points: Points, lines: Sequence[Ints], length: Floats | None = None, root: int | None = None
) -> Assembly:
    """Return the tree of polylines, given as indices of points, that meet where points coincide.

    Without ``root``, it is the widest end at which a line begins and none arrives, or that of the
    longest line. ``length`` holds stated lengths of the edge that arrives at each point.
    """
    assert points.xyz is not None
    a, b = _edges(lines)
    stated = None if length is None else length[b]
    used = np.unique(np.concatenate(lines))
    same = np.zeros(points.n, np.int64)
    if len(walked(points.n, a, b, used[:1])[0]) == len(used):
        same[used] = np.arange(len(used))
    else:
        if points.radius is not None:  # of two radii at one place, the larger is kept
            used = used[np.argsort(-points.radius[used], kind="stable")]
        places = points.xyz[used].astype(np.float32) + 0
        _, first, same[used] = np.unique(places, axis=0, return_index=True, return_inverse=True)
        used = used[first]
    owner = np.repeat(np.arange(len(lines)), [len(line) - 1 for line in lines])
    runs = np.bincount(owner, points.distances(a, b), len(lines))
    points, a, b = points.take(used), same[a], same[b]
    assert points.xyz is not None
    heads = same[[line[0] for line in lines]]
    entered = np.bincount(b[a != b], minlength=points.n)[heads] > 0
    width = np.zeros(len(heads)) if points.radius is None else np.nan_to_num(points.radius[heads])
    starts = heads[np.lexsort([*points.xyz[heads].T, -runs, -width, entered])]
    root = None if root is None else int(same[root])
    return from_edges(points, a, b, stated, starts=starts, root=root, directed=True)


def from_overlapping(points: Points, lines: Sequence[Ints]) -> Assembly:
    """Return the tree of lines that each run from an inlet to one outlet, as VMTK's do.

    The longest is kept whole. Each other line is kept from the last place at which it runs along
    one that is already in the tree.
    """
    from scipy.spatial import KDTree

    xyz, radius = points.xyz, _radii(points, lines)
    assert xyz is not None
    scatter = [np.ptp(xyz[[line[end] for line in lines]], axis=0).sum() for end in (0, -1)]
    lines = [line[::-1] for line in lines] if scatter[1] < scatter[0] else list(lines)
    lines.sort(key=lambda line: (-points.distances(line[:-1], line[1:]).sum(), *xyz[line[-1]]))
    kept, joins = [lines[0]], [-1]
    for line in lines[1:]:
        held = np.concatenate(kept)
        before = np.arange(len(held)) - 1
        firsts = offsets_of([len(path) for path in kept])[:-1]
        before[firsts] = np.where(np.array(joins) < 0, firsts, joins)
        # The nearest point, and one of the next nearest, ends the nearest edge.
        near = KDTree(xyz[held]).query(xyz[line], k=range(1, min(len(held), 4) + 1))[1]
        gaps = project(xyz[line][:, None], xyz[held[before[near]]], xyz[held[near]])[1].min(axis=1)
        along = np.flatnonzero(gaps <= SAME_LINE * radius[line])
        if len(along) and along[-1] == len(line) - 1:
            continue
        kept.append(line[along[-1] + 1 :] if len(along) else line)
        joins.append(int(near[along[-1], 0]) if len(along) else -1)
    offsets = offsets_of([len(path) for path in kept])
    return from_paths(points.take(np.concatenate(kept)), offsets, joins, root=0)
