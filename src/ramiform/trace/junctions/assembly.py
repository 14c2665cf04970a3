"""Turn the chosen joints into a tree of points."""

import numpy as np

from ramiform.trace.centreline.graph import Graph, least_of_each, norms
from ramiform.trace.centreline.pruning import spur_shortfall
from ramiform.trace.centreline.roots import Root
from ramiform.trace.centreline.voxels import ranges
from ramiform.trace.junctions.choice import Strands
from ramiform.trace.junctions.joints import Ends, Joints
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import Bools, Floats, Ints, Tree

FLAW = 6.0  # a loop shorter than this many radii goes round a hole in one vessel
SAME_FORK = 0.5  # forks within this many radii of each other are one


def drop_stubs(graph: Graph, strands: Strands, pixel: float) -> Strands:
    """Remove what is left of a loop that was cut next to a fork, or that went round a flaw."""
    segments = graph.segments
    widest = np.maximum.reduceat(graph.radius[segments.path], segments.offsets[:-1])
    while True:
        near, far = segments.node[strands.end], segments.node[strands.end ^ 1]
        children = strands.n_children()
        cut = (children == 0) & (graph.degree[far] > 1) & (strands.parent >= 0)
        length = segments.length[strands.end >> 1]
        short = spur_shortfall(length, -graph.radius[far], graph.radius[near], pixel) > 0
        stubs = np.flatnonzero(cut & short & (children[strands.parent] > 1))
        stub = np.zeros(len(cut), bool)
        stub[stubs[least_of_each(strands.parent[stubs], length[stubs])]] = True  # one per fork
        # A hole makes the vessel look thin on both sides of it, so look upstream too.
        up = np.where(strands.parent < 0, np.arange(len(near)), strands.parent)
        around = widest[strands.end >> 1]
        longest = FLAW * (np.maximum.reduce([around, around[up], around[up[up]]]) + pixel)
        for strand in np.flatnonzero(cut & (length < longest)).tolist():
            others = np.flatnonzero(far == far[strand]).tolist()
            stub[strand] |= near[strand] == far[strand] or any(
                other != strand and _joined(strands.parent, length, strand, other, longest[strand])
                for other in others
            )
        if not stub.any():
            return strands
        strands = strands.without(np.flatnonzero(stub))


def _joined(parent: Ints, length: Floats, a: int, b: int, within: float) -> bool:
    """Say whether the tree joins the far ends of two strands by a way no longer than ``within``."""
    while a != b and within >= 0:
        a, b = max(a, b), min(a, b)
        within -= length[a]
        a = int(parent[a])
    return within >= 0


def assemble(graph: Graph, ends: Ends, joints: Joints, strands: Strands, root: Root) -> Tree:
    segments = graph.segments
    segment = strands.end >> 1
    # A strand starts one point after its node, unless a disc's centre stands in for its parent.
    lead = np.where((strands.parent < 0) & root.is_disc, 0, 1)
    count: Ints = np.diff(segments.offsets)[segment] - lead
    last: Ints = np.cumsum(count)  # each strand's last point in the tree
    strand = np.repeat(np.arange(len(count)), count)
    step = ranges(lead, count)
    way: Ints = np.where(strands.end & 1, -1, 1)
    place: Ints = segments.place[strands.end][strand] + way[strand] * step
    point = np.append(root.inside.argmax(), segments.path[place])
    parent = np.arange(-1, len(point) - 1)
    attach = np.append(last, 0)[strands.parent]
    xyz, radius = graph.xyz.take(point, axis=0), graph.radius[point]

    # The mask's width along an overlap belongs to no single vessel.
    source, target = joints.source[strands.joint], joints.target[strands.joint]
    calibre = (ends.calibre[np.where(source < 0, target, source)] + ends.calibre[target]) / 2
    overlaps = strands.doubled(len(segments))[segment] & ~strands.own
    radius[1:] = np.minimum(radius[1:], np.where(overlaps, calibre, np.inf)[strand])

    children = strands.n_children()
    between_forks = (children > 1) & (np.append(children, 0)[strands.parent] > 1)
    fused = between_forks & (norms(xyz[last] - xyz[attach]) < SAME_FORK * radius[attach])
    for i in np.flatnonzero(fused | np.append(fused, False)[strands.parent]).tolist():
        if (above := strands.parent[i]) >= 0 and fused[above]:
            attach[i] = attach[above]
            fused[i] &= norms(xyz[last[i]] - xyz[attach[i]]) < SAME_FORK * radius[attach[i]]
    parent[last - count + 1] = attach
    keep = np.append(True, ~fused[strand])
    if root.is_disc:
        _join_to_centre(parent, keep, root.inside[point])
        xyz[0], radius[0] = root.xyz, radius[keep & (parent == 0)].max(initial=radius.min())
    return Tree.trusted(parent, xyz, radius).subset(keep)


def _join_to_centre(parent: Ints, keep: Bools, inside: Bools) -> None:
    """Replace what lies in the root's disc by a straight line to each vessel that leaves it."""
    tangle = sum_from_root(parent, ~inside) == 0
    parent[1:][tangle[parent[1:]]] = 0
    keep[1:] &= ~tangle[1:]
