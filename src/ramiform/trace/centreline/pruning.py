"""Remove what a rough outline adds to a centreline: spurs and tiny loops."""

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from ramiform.trace.centreline.graph import (
    Graph,
    adjacency,
    least_of_each,
    norms,
    spanning_forest,
    units,
    within,
)
from ramiform.trace.centreline.voxels import Voxels, ranges
from ramiform.trace.centreline.widths import widths
from ramiform.tree.tree import Bools, Floats, Ints

# A branch stands out from its fork's surface by this many radii plus this many pixels,
SPUR_RADII, SPUR_PIXELS = 0.25, 2.5
# and some end piece of it is this many times as long as it is wide.
SLENDER = 1.0
PROBES = np.linspace(0.2, 1, 9)  # the end pieces that are tried, as shares of the branch
CORNER = 1.6  # radii from the last centre of a blunt end to its corners, with some slack
TINY_LOOP = 8.0  # in a volume, a loop shorter than this many radii is a tunnel through one vessel


def spur_shortfall(
    length: Floats, tip_radius: Floats, fork_radius: Floats, pixel: Floats | float
) -> Floats:
    """Return by how much each tip falls short of standing out; positive for a spur."""
    return (1 + SPUR_RADII) * fork_radius + SPUR_PIXELS * pixel - length - tip_radius


def prune_spurs(graph: Graph, voxels: Voxels, spacing: Floats, pixel: float, rough: float) -> Graph:
    """Remove spurs until none is left; ``rough`` multiplies the allowances in pixels."""
    exposed = ~_buried(graph, pixel) if len(voxels.strides) == 3 else np.ones(len(graph.xyz), bool)
    while len(graph.pairs):
        segments = graph.segments
        degree = graph.degree[segments.node]
        ends = np.flatnonzero(degree == 1)
        ends = ends[degree[ends ^ 1] > 2]
        tip, fork = segments.node[ends], segments.node[ends ^ 1]
        reach = norms(graph.xyz[tip] - graph.xyz[fork])
        grain = norms(units(graph.xyz[tip] - graph.xyz[fork]) * spacing)  # a voxel, that way
        clearance = np.minimum(segments.length[ends >> 1], _clearance(graph, ends))
        low = spur_shortfall(clearance, graph.radius[tip], graph.radius[fork], rough * grain) > 0
        low |= ~np.logical_or.reduceat(exposed[segments.path], segments.offsets[:-1])[ends >> 1]
        spurs = np.flatnonzero(
            low | (_slenderness(graph, ends, voxels, spacing, rough * pixel) < SLENDER)
        )
        # One spur per fork at a time: of two at a blunt end, the better carries the branch on.
        worst = spurs[least_of_each(fork[spurs], (reach + graph.radius[tip])[spurs])]
        if not len(worst):
            break
        graph = graph.keeping(~np.isin(segments.of_pair, ends[worst] >> 1))
    return graph


def _buried(graph: Graph, pixel: float) -> Bools:
    """Say which points lie in the skin of a much thicker vessel, like wisps on its wall."""
    buried = np.zeros(len(graph.xyz), bool)
    thick = np.flatnonzero(graph.radius > 4 * pixel)
    if len(thick):
        skin = CORNER * graph.radius[thick] + SPUR_PIXELS * pixel
        which, point = within(graph.xyz, graph.xyz[thick], skin)
        buried[point[3 * graph.radius[point] < graph.radius[thick[which]]]] = True
    return buried


def trim_hooks(graph: Graph) -> Graph:
    """End a blunt vessel on its axis: thinning goes on from there into a corner of the outline."""
    if not len(graph.pairs):
        return graph
    segments = graph.segments
    hook = np.zeros(len(graph.xyz), bool)
    here = np.arange(len(segments.path))
    for side in range(2):
        ends = 2 * segments.owner + side
        near = (
            np.abs(segments.arc - segments.arc[segments.place[ends]])
            < segments.length[ends >> 1] / 2
        )
        at = np.flatnonzero(near & (graph.degree[segments.node[ends]] == 1))
        point, tip = segments.path[at], segments.node[ends[at]]
        reach = norms(graph.xyz[point] - graph.xyz[tip]) + graph.radius[tip]
        steps = np.abs(here - segments.place[ends])
        covers = at[reach < CORNER * graph.radius[point]]
        count = np.zeros(len(segments), np.int64)
        np.maximum.at(count, segments.owner[covers], steps[covers])
        hook[segments.path[steps < count[segments.owner]]] = True
    return graph.keeping(~(hook[graph.pairs[:, 0]] | hook[graph.pairs[:, 1]]))


def _clearance(graph: Graph, ends: Ints) -> Floats:
    """Return how far each tip's segment gets from the others at its fork, which a spur may hug."""
    segments = graph.segments
    by_node = np.argsort(segments.node, kind="stable")
    fork = segments.node[ends ^ 1]
    count = graph.degree[fork]
    tip = np.repeat(np.arange(len(ends)), count)
    other = by_node[ranges(np.searchsorted(segments.node[by_node], fork), count)]
    tip, other = tip[other != ends[tip] ^ 1], other[other != ends[tip] ^ 1]
    distance = segments.length[ends >> 1, None] * PROBES
    own = segments.position(graph.xyz, ends[:, None] ^ 1, distance)
    theirs = segments.position(graph.xyz, other[:, None], distance[tip])
    gap = norms(own - graph.xyz[fork, None])
    np.minimum.at(gap, tip, norms(own[tip, :, None] - theirs[:, None]).min(axis=2))
    return gap.max(axis=1)


def _slenderness(graph: Graph, ends: Ints, voxels: Voxels, spacing: Floats, pixel: float) -> Floats:
    """Return the greatest ratio of length to width among the end pieces of each tip.

    Depth cannot tell a branch from a rib of a flattened vessel, but a rib is wider than long.
    """
    segments = graph.segments
    distance = (segments.length[ends >> 1, None] * PROBES).ravel()
    each = np.repeat(ends, len(PROBES))
    xyz = segments.position(graph.xyz, each, distance)
    tip = segments.node[each]
    along = graph.xyz[tip] - xyz
    length = norms(along) + graph.radius[tip]
    width = widths(voxels, spacing, xyz, units(along), length / SLENDER).max(axis=0)
    return (length / (np.maximum(width, pixel) + pixel)).reshape(-1, len(PROBES)).max(axis=1)


def open_tiny_loops(graph: Graph, pixel: float) -> Graph:
    """Cut each tiny loop at its thinnest pair; what is left of it can then be pruned."""
    n = len(graph.xyz)
    keep = np.zeros(len(graph.pairs), bool)
    keep[spanning_forest(n, graph.pairs, -graph.radius[graph.pairs].sum(axis=1))] = True
    closing = np.flatnonzero(~keep)
    if not len(closing):
        return graph
    tops = np.unique(graph.piece, return_index=True)[1]
    forest = np.vstack([graph.pairs[keep], np.column_stack([np.full(len(tops), n), tops])])
    order, parent = breadth_first_order(adjacency(n + 1, forest), n, directed=False)
    rank = np.argsort(order)
    a, b = graph.pairs[closing].T
    length, widest = np.zeros(len(a)), graph.radius[a]
    longest = TINY_LOOP * (graph.radius.max() + pixel)
    while len(closing):  # climb from both ends of each closing pair until they meet
        a, b = np.where(rank[a] > rank[b], (a, b), (b, a))
        length += norms(graph.xyz[a] - graph.xyz[parent[a]])
        a = parent[a]
        widest = np.maximum(widest, graph.radius[a])
        keep[closing] = length > TINY_LOOP * (widest + pixel)
        going = (a != b) & (length <= longest)
        closing, a, b, length, widest = (x[going] for x in (closing, a, b, length, widest))
    return graph.keeping(keep)
