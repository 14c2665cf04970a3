"""From foreground voxels to a smooth centreline with radii and without spurs."""

from dataclasses import replace

import numpy as np

from ramiform.errors import InputError
from ramiform.trace.centreline.graph import Graph, pieces, units
from ramiform.trace.centreline.pruning import open_tiny_loops, prune_spurs, trim_hooks
from ramiform.trace.centreline.thinning import thin, touching
from ramiform.trace.centreline.voxels import Voxels, depths
from ramiform.trace.centreline.widths import widths
from ramiform.tree.tree import Floats, Ints

# The width of a smooth tube's mask wavers by this many pixels from place to place. Each pixel
# more makes the pixel allowances for spurs this many times larger.
SMOOTH, ROUGH = 0.7, 1.5
MOST_JUNCTIONS, MOST_ARMS = 500_000, 200


def centreline(voxels: Voxels, spacing: Floats, pixel: float) -> tuple[Graph, Ints]:
    """Return the centreline, and the pairs of its points that were pruned as spurs."""
    depth = depths(voxels, spacing)
    kept = thin(voxels, depth, pixel)
    keys = voxels.keys[kept]
    graph = _merge_touching_forks(
        voxels.positions(keys) * spacing, depth[kept] - pixel / 2, touching(keys, voxels.strides)
    )
    _refuse_sponge(graph)
    opened = open_tiny_loops(graph, pixel) if len(voxels.strides) == 3 else graph
    rough = 1.0
    for _ in range(2):  # a rough outline, once it is seen, calls for harder pruning
        pruned = trim_hooks(prune_spurs(opened, voxels, spacing, pixel, rough))
        if not len(pruned.pairs):
            return pruned, opened.pairs
        measured, roughness = _measure_radii(_smooth(pruned, pixel), voxels, spacing, pixel)
        if (rough := 1 + ROUGH * (roughness - SMOOTH)) < 1.2:
            break
    code = np.array([len(graph.xyz), 1])
    spurs = opened.pairs[~np.isin(opened.pairs @ code, pruned.pairs @ code, assume_unique=True)]
    return measured, spurs


def _refuse_sponge(graph: Graph) -> None:
    arms, junctions = graph.degree.max(), np.count_nonzero(graph.degree > 2)
    if arms > MOST_ARMS or junctions > MOST_JUNCTIONS:
        raise InputError(
            f"the mask is a sponge or noise, not a tree ({junctions:,} junctions, with up to "
            f"{arms:,} arms; the limits are {MOST_JUNCTIONS:,} and {MOST_ARMS})",
            "check the threshold, or smooth or crop the image",
        )


def _merge_touching_forks(xyz: Floats, radius: Floats, pairs: Ints) -> Graph:
    """Make one point of each clump of voxels that have three or more neighbours."""
    busy = np.bincount(pairs.ravel(), minlength=len(xyz)) > 2
    inner = busy[pairs].all(axis=1)
    point = pieces(len(xyz), pairs[inner])
    count = np.bincount(point)
    centre = np.column_stack([np.bincount(point, axis) / count for axis in xyz.T])
    widest = np.zeros(len(count))
    np.maximum.at(widest, point, radius.astype(float))
    joined = point[pairs[~inner]]
    code = np.sort(np.minimum(*joined.T) * len(count) + np.maximum(*joined.T))
    code = code[np.diff(code, prepend=-1) > 0]
    pairs = np.column_stack(np.divmod(code, len(count)))
    return Graph(centre, widest, pairs, np.zeros(len(count), bool))


def _window(graph: Graph, pixel: float) -> tuple[Ints, Ints]:
    """Return the span of about one radius around each entry of the path, within its segment."""
    segments = graph.segments
    here = np.arange(len(segments.path))
    half = np.maximum(graph.radius[segments.path] / pixel, 2).astype(np.int64)
    first, stop = segments.offsets[segments.owner], segments.offsets[segments.owner + 1]
    return np.maximum(here - half, first), np.minimum(here + half, stop - 1)


def _running_mean(values: Floats, low: Ints, high: Ints) -> Floats:
    total = np.append(0, np.cumsum(values))
    return (total[high + 1] - total[low]) / (high + 1 - low)


def _smooth(graph: Graph, pixel: float) -> Graph:
    """Take the voxel staircase out of each segment; it would add a tenth to every length."""
    path = graph.segments.path
    here = np.arange(len(path))
    low, high = _window(graph, pixel)
    half = np.minimum(here - low, high - here)
    xyz = graph.xyz.copy()
    for axis in xyz.T:
        axis[path] = np.where(half, _running_mean(axis[path], here - half, here + half), axis[path])
    return replace(graph, xyz=xyz)


def _measure_radii(
    graph: Graph, voxels: Voxels, spacing: Floats, pixel: float
) -> tuple[Graph, float]:
    """Return the graph with its radii, and by how many pixels its widths waver.

    Widths are measured across the vessel: depth comes in whole pixels, too coarse for thin ones.
    """
    path = graph.segments.path
    low, high = _window(graph, pixel)
    xyz = graph.xyz.take(path, axis=0)
    along = units(xyz.take(high, axis=0) - xyz.take(low, axis=0))
    limit = 1.25 * graph.radius[path] + pixel  # at a fork, a ray may run down another branch
    chords = widths(voxels, spacing, xyz, along, limit)
    measured = _running_mean(chords.mean(axis=0) / 2, low, high)
    owner = graph.segments.owner
    steps = np.abs(chords[:, 3:] - chords[:, :-3])[:, owner[3:] == owner[:-3]]
    steps = np.minimum(steps / spacing[: len(voxels.strides)].mean(), 4)
    roughness = float(steps.sum() / max(steps.size, 1))
    radius = graph.radius.copy()
    inner = graph.degree[path] <= 2
    radius[path[inner]] = np.maximum(measured[inner], 0.35 * pixel)
    return replace(graph, radius=radius), roughness
