"""Find where the trees of a grey image start.

The network gives the direction towards the root all along a tree, from its taper and the way its
forks open. Summing that direction along the centreline gives each point a height, and the root is
at the top. Where the network also sees a tree's beginning, that settles the exact place.
"""

from dataclasses import replace

import numpy as np

from ramiform.trace.centreline.graph import Graph, least_of_each, norms, units
from ramiform.trace.centreline.roots import Origin, guess_root
from ramiform.trace.centreline.spanning import spanning_tree
from ramiform.trace.guide import Guide
from ramiform.trace.several import MINOR
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import Bools, Floats

CLIMB = 40.0  # working pixels towards the root that count as much as a factor of e in the start
UNSEEN = 0.01  # the chance of a start where the network sees none
THICK = 1.0  # the power of its calibre by which a place is likelier to be the start
BODY_REACH = 1.2  # radii from a body's centre within which its tubes must begin
FEWEST_FROM_DISC = 5  # trunks; a bright patch that fewer leave is no disc
EDGE = 6.0  # working pixels from the picture's edge within which a tube leaves it
LEAVING = 0.3  # how surely a tube that leaves the picture must lead towards its root


def find_origin(graph: Graph, guide: Guide, spacing: Floats, among: Bools) -> Origin:
    """Return the likeliest start of the piece of centreline that ``among`` marks."""
    for body in guide.bodies:
        if (origin := body_on(graph, body, spacing, among)) is not None:
            return origin
    pixel = float((guide.window.step * spacing)[:2].mean())
    points = np.flatnonzero(among)
    seen = guide.coarse(guide.evidence.root, graph.xyz[points] / spacing)
    height = heights(graph, among)[points] / pixel
    score = height / CLIMB + np.log(seen + UNSEEN) + THICK * np.log(graph.radius[points])
    return Origin(graph.xyz[points[score.argmax()]])


def body_on(graph: Graph, body: Origin, spacing: Floats, among: Bools) -> Origin | None:
    """Return a disc or soma in the graph's units, if the marked points reach it."""
    centre, radius = body.xyz * spacing, body.radius * float(spacing[:2].mean())
    near = among & (norms((graph.xyz - centre)[:, :2]) < BODY_REACH * radius)
    rim = np.count_nonzero(near[graph.pairs].sum(axis=1) == 1)
    if rim < (FEWEST_FROM_DISC if body.kind == "disc" else 1):
        return None
    centre[2] = graph.xyz[np.argmax(graph.radius * near), 2]  # a projection gives no depth
    return replace(body, xyz=centre, radius=radius)


def heights(graph: Graph, among: Bools) -> Floats:
    """Return how far towards the root each marked point lies, along the widest way to it."""
    assert graph.rootward is not None
    points, parent = spanning_tree(graph, int(among.argmax()), graph.radius)
    step = graph.xyz[points] - graph.xyz[points[parent.clip(0)]]
    climb = np.einsum("ij,ij->i", step, graph.rootward[points])
    # A trunk's word counts for more than a twig's, which is more often a stray line.
    climb *= graph.radius[points] / np.quantile(graph.radius[points], 0.95)
    height = np.zeros(len(among))
    height[points] = sum_from_root(parent, climb)
    return height


def all_origins(graph: Graph, guide: Guide | None, spacing: Floats) -> list[Origin]:
    """Return the start of every tree: bodies, entries at the picture's edge, and one per piece."""
    live = graph.degree > 0
    lengths = np.bincount(graph.piece[graph.pairs[:, 0]], graph.pair_lengths, len(live))
    live &= lengths[graph.piece] >= MINOR * lengths.max()
    origins = []
    if guide is not None:
        origins = [found for body in guide.bodies if (found := body_on(graph, body, spacing, live))]
        if not any(origin.kind == "disc" for origin in origins):
            origins += [Origin(xyz) for xyz in _entries(graph, guide, spacing)]
    served = np.zeros(len(live), bool)
    for origin in origins:
        served |= norms(graph.xyz - origin.xyz) <= BODY_REACH * origin.radius
    for piece in np.setdiff1d(graph.piece[live], graph.piece[served & live]).tolist():
        own = live & (graph.piece == piece)
        if guide is None:
            origins.append(Origin(guess_root(graph.keeping(own[graph.pairs[:, 0]]))))
        else:
            origins.append(find_origin(graph, guide, spacing, own))
    return origins


def _entries(graph: Graph, guide: Guide, spacing: Floats) -> Floats:
    """Return the tips at the picture's edge whose root lies beyond it."""
    assert graph.rootward is not None
    segments = graph.segments
    ends = np.flatnonzero(graph.degree[segments.node] == 1)
    tips = graph.xyz[segments.node[ends]]
    at_edge = guide.edge_distance(tips / spacing) < EDGE
    reach = np.full(len(ends), 30 * float((guide.window.step * spacing)[0]))
    outwards = units(tips - segments.position(graph.xyz, ends, reach))
    rootward = np.column_stack(
        [segments.mean(part, ends, np.zeros(len(ends)), reach) for part in graph.rootward.T]
    )
    leaving = np.einsum("ij,ij->i", outwards, rootward)
    found = np.flatnonzero(at_edge & (leaving > LEAVING))
    return tips[found[least_of_each(ends[found] >> 1, -leaving[found])]]
