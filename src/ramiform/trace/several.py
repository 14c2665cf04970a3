"""Trace several trees at once, so that where they cross is read like any other crossing.

All their origins count as one root. The tree that grows from it is then taken apart.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from ramiform.trace.centreline.graph import Graph, norms
from ramiform.trace.centreline.roots import Origin, Root, place_root
from ramiform.trace.junctions.decisions import Decision
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import Floats, Tree

MINOR = 0.05  # a tree with less than this share of the longest one's length is left out


def place_roots(graph: Graph, origins: Sequence[Origin], pixel: float) -> tuple[Graph, Root]:
    inside = np.zeros(len(graph.xyz), bool)
    for origin in origins:
        graph, root = place_root(graph, origin.xyz, origin.radius, pixel)
        inside |= root.inside
    return graph, Root(origins[0].xyz, inside & (graph.degree > 0), is_disc=True)


def split_at_origins(
    whole: Tree, origins: Sequence[Origin], decisions: Sequence[Decision], scale: Floats
) -> list[tuple[Origin, Tree, list[Decision]]]:
    """Return each origin with its tree and the decisions on it, the longest tree first."""
    assert whole.xyz is not None and whole.radius is not None
    trunks = np.flatnonzero(whole.parent == 0)
    gaps = [norms(whole.xyz[trunks] - origin.xyz) - origin.radius for origin in origins]
    marks = np.zeros(whole.n_points)
    marks[trunks] = np.argmin(gaps, axis=0)
    owner = sum_from_root(whole.parent, marks).astype(int)
    lengths = np.bincount(owner, np.asarray(whole.edge_lengths()) * (whole.parent > 0))
    places = np.reshape([one.position for one in decisions], (-1, len(scale))) * scale
    decided = owner[1:][KDTree(whole.xyz[1:, : len(scale)]).query(places)[1]]

    trees = []
    for number in np.argsort(-lengths, kind="stable").tolist():
        if lengths[number] >= MINOR * lengths.max() > 0:
            own = whole.subset((owner == number) | (whole.parent < 0))
            assert own.xyz is not None and own.radius is not None
            xyz, radius = own.xyz.copy(), own.radius.copy()
            xyz[0], radius[0] = origins[number].xyz, radius[own.parent == 0].max()
            on_it = [one for one, tree in zip(decisions, decided, strict=True) if tree == number]
            trees.append((origins[number], Tree.trusted(own.parent, xyz, radius), on_it))
    return trees
