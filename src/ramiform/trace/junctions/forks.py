"""Put each fork where the axes of its branches meet.

Thinning forks where the outlines part, which at an acute angle is several radii too late.
"""

import numpy as np

from ramiform.trace.centreline.graph import Graph, norms, units
from ramiform.trace.centreline.voxels import ranges
from ramiform.tree.tree import Tree

BULGE, AXIS = 1.5, 4.0  # radii from a fork to where a child is clear of it, and along its axis
MOST_BACK = 0.7  # of the parent branch, so that no fork passes another
INERTIA = 0.015  # a fork stays unless the axes say otherwise
TRIED = np.linspace(0, 1, 16)  # the places that are compared, as shares of the furthest


def move_forks_back(tree: Tree, pixel: float) -> Tree:
    assert tree.xyz is not None and tree.radius is not None
    n = tree.n_points
    is_fork = tree.n_children() > 1
    is_fork[0] = False
    if not is_fork.any():
        return tree
    pairs = np.column_stack([tree.parent[1:], np.arange(1, n)])
    segments = Graph(tree.xyz, tree.radius, pairs, np.arange(n) == 0).segments
    node = segments.node
    ends = np.flatnonzero(is_fork[node])
    above, below = ends[node[ends] > node[ends ^ 1]], ends[node[ends] < node[ends ^ 1]]
    above = above[np.argsort(node[above])]
    forks = node[above]
    fork = np.searchsorted(forks, node[below])

    # A child's axis is taken where it has left the fork's bulge.
    radius, length = tree.radius[forks], segments.length[below >> 1]
    start = np.minimum(BULGE * radius[fork] + pixel, length / 4)
    anchor = segments.position(tree.xyz, below, start)
    axis = units(segments.position(tree.xyz, below, start + AXIS * (radius[fork] + pixel)) - anchor)

    # The root's first step may be the line across a disc, into which no fork may move.
    top = segments.place[above ^ 1]
    first_step = np.abs(segments.arc[top + np.where(above & 1, 1, -1)] - segments.arc[top])
    room = segments.length[above >> 1] - first_step * (node[above ^ 1] == 0)
    furthest = np.minimum(8 * (radius + pixel), MOST_BACK * room)
    tried = furthest[:, None] * TRIED
    places = segments.position(tree.xyz, above[:, None], tried)
    misfit = INERTIA * tried**2
    np.add.at(misfit, fork, norms(np.cross(places[fork] - anchor[:, None], axis[:, None])) ** 2)
    best = np.arange(len(forks)), misfit.argmin(axis=1)

    # The new fork is a point of the parent; the points after it, up to each anchor, are dropped.
    cut = np.append(above, below)
    reach = np.append(tried[best], start)
    first = segments.place[cut]
    last = np.interp(segments.arc_at(cut, reach), segments.arc, np.arange(len(segments.arc)))
    count, step = np.abs(last - first).astype(np.int64), np.where(cut & 1, -1, 1)
    keep = np.ones(n, bool)
    offset = ranges((np.arange(len(cut)) >= len(above)) * 1, count)
    skipped = np.repeat(first, count) + np.repeat(step, count) * offset
    keep[segments.path[skipped]] = False
    kept = np.where(keep, np.arange(n), tree.parent)
    while not keep[kept].all():
        kept = kept[kept]
    parent = np.append(-1, kept[tree.parent[1:]])
    xyz = tree.xyz.copy()
    xyz[kept[forks]] = places[best]
    return Tree.trusted(parent, xyz, tree.radius).subset(keep)
