"""Bridge small gaps in a centreline."""

from dataclasses import replace

import numpy as np

from ramiform.trace.centreline.graph import (
    Graph,
    angles,
    least_of_each,
    norms,
    spanning_forest,
    units,
    within,
)
from ramiform.tree.tree import Ints

# A tip reaches straight ahead by this many of its radii plus this many pixels, and less sideways.
GAP_RADII, GAP_PIXELS = 6.0, 5.0
FACING = 0.6  # radians within which two tips of one piece must point at each other


def bridge_gaps(graph: Graph, pixel: float, *, flat: bool) -> tuple[Graph, Ints]:
    """Return the graph with bridges added, and their (b, 2) points.

    Pieces are joined by their best bridges only. Two tips that face each other are joined even
    within a piece of a projection, where a broken vessel often still touches one that it crosses.
    """
    segments = graph.segments
    ends = np.flatnonzero(graph.degree[segments.node] == 1)
    if not len(ends):
        return graph, np.empty((0, 2), np.int64)
    tips = segments.node[ends]
    calibre = segments.mean(graph.radius, ends, np.zeros(len(ends)), np.full(len(ends), 20 * pixel))
    behind = segments.position(graph.xyz, ends, 4 * calibre + 4 * pixel)
    heading = np.zeros_like(graph.xyz)
    heading[tips] = units(graph.xyz[tips] - behind)
    # No piece reaches further than its own length, or specks would chain into branches.
    extent = np.bincount(graph.piece[graph.pairs[:, 0]], graph.pair_lengths, len(graph.xyz))
    reach = GAP_RADII * calibre + GAP_PIXELS * pixel

    live = np.flatnonzero(graph.degree)
    which, found = within(graph.xyz[live], graph.xyz[tips], reach + 3 * calibre + 2 * pixel)
    a, b = tips[which], live[found]
    apart = graph.piece[a] != graph.piece[b]
    possible = apart | ((graph.degree[b] == 1) & (b != segments.node[ends ^ 1][which]) & (a != b))
    which, a, b, apart = which[possible], a[possible], b[possible], apart[possible]

    step = graph.xyz[b] - graph.xyz[a]
    gap = np.maximum(norms(step) - graph.radius[a] - graph.radius[b], pixel / 2)
    turn = angles(heading[a], units(step))
    to_tip = graph.degree[b] == 1
    facing = to_tip & (apart | flat) & (np.maximum(turn, angles(heading[b], -units(step))) < FACING)
    strain = gap * (1 + 2 * turn**2) / reach[which] * np.where(facing, 0.6, 1)
    small = np.minimum(extent[graph.piece[a]], extent[graph.piece[b]])
    fit = np.flatnonzero((strain < 1) & (apart | facing) & (gap < small))
    best = fit[least_of_each(a[fit], strain[fit])]

    sides = np.sort(graph.piece[np.column_stack([a[best], b[best]])], axis=1)
    links = least_of_each(sides[:, 0] * len(graph.xyz) + sides[:, 1], strain[best])
    links = links[apart[best[links]]]
    links = links[spanning_forest(graph.piece.max() + 1, sides[links], strain[best[links]])]
    chosen = np.union1d(best[links], best[facing[best]])
    bridges = np.unique(np.sort(np.column_stack([a[chosen], b[chosen]]), axis=1), axis=0)
    return replace(graph, pairs=np.vstack([graph.pairs, bridges])), bridges
