"""The ways in which one segment may feed another, and how implausible each is.

A joint leads from the end of one segment to the end of another: directly, or along segments that
it shares with another vessel. Costs add up like negative log-probabilities. Every length is
measured in local radii, so that they do not depend on scale.
"""

from dataclasses import dataclass

import numpy as np

from ramiform.trace.centreline.graph import Graph, angles, least_of_each, norms, units
from ramiform.trace.centreline.roots import Root
from ramiform.trace.centreline.voxels import ranges
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Bools, Floats, Ints

ONLY, MAIN, SIDE = range(3)  # a child is the only one, or the main or a side one of a fork
NEVER = 1e4
MOST_SHARED = 5  # segments in one joint
MOST_ROUTES = 12  # kept from each end at each step, which bounds the work in a mesh
MOST_ARMS, MOST_SHAREABLE = 8, 10_000  # past these, a mask is too tangled to look for overlaps
LONGEST_OVERLAP = 60.0  # radii, in a projection
HOPELESS = 16.0  # a joint that costs more is forgotten, unless it is direct

# Per radian of turning (its square is added too), and of swerving sideways.
TURN = {ONLY: 3.0, MAIN: 2.0}
SWERVE = {ONLY: 1.5, MAIN: 1.5, SIDE: 1.0}
# Per unit of log calibre. Vessels narrow as they go, but by Murray's law the main child of a fork
# keeps at least 2^(-1/3) of its parent's calibre.
WIDEN, NARROW_ONLY, NARROW_MAIN, BEYOND_MURRAY = 8.0, 2.5, 1.5, 4.0
MURRAY = np.log(2) / 3
# A side branch: its own cost, its usual angles in radians, and the cost of turning further back.
FORK, SIDE_ANGLES, BACKWARDS = 2.0, (0.8, 1.1), 3.0
STOP, STOP_THICK = 3.0, 3.0  # ending on another vessel; more per log calibre above the thinnest
INWARD = 0.5  # per square root of the radii by which a segment flows towards the root
SEEN_INWARD = 1.5  # the same, where the image itself shows which way the root lies
# Sharing a segment: per log length, for want of room for two, and for being too thin for one.
OVERLAP, CROWDED, SQUEEZED = 1.0, 1.5, 6.0
ROOM = 0.3  # the log calibre that an overlap should have to spare
TWIN_TRUNK, HIDDEN_START = 3.0, 1.0  # leaving a disc beside another trunk, or from under one


@dataclass(frozen=True, eq=False)
class Ends:
    """How each of the 2s segment ends looks, just clear of its junction.

    anchor, heading: (2s, 3) a position, and the direction away from the junction there.
    calibre: (2s,) the radius near the end.
    clear: (s,) each segment's length outside its junctions, in radii; 0 if it has none.
    """

    anchor: Floats
    heading: Floats
    calibre: Floats
    clear: Floats


@dataclass(frozen=True, eq=False)
class Joints:
    """j joints, sorted by the end that feeds, and the costs of a reading of the graph.

    source, target: (j,) the end that feeds (-1 for the root) and the end that is fed.
    shared: (j, MOST_SHARED) the ends by which the joint enters shared segments, then -1.
    reverse: (j,) the same joint the other way round, or -1.
    cost: (j, 3) the cost of the target as ONLY, MAIN or SIDE child.
    enter: (2s,) the cost of a segment's flowing away from this end.
    stop: (2s,) the cost of a vessel's ending here.
    skip: (s,) the cost of a segment's being no vessel of its own.
    """

    source: Ints
    target: Ints
    shared: Ints
    reverse: Ints
    cost: Floats
    enter: Floats
    stop: Floats
    skip: Floats


def describe_ends(graph: Graph, pixel: float) -> Ends:
    segments = graph.segments
    ends = np.arange(2 * len(segments))
    length = segments.length[ends >> 1]
    blob = (graph.radius[segments.node] + pixel / 2) * (graph.degree[segments.node] > 2)
    start = np.minimum(blob, length / 3)
    stop = length - start[ends ^ 1]
    whole = segments.mean(graph.radius, ends, start, stop)
    near = np.minimum(start + 12 * (whole + pixel), stop)
    ahead = np.minimum(start + 3 * whole + 4 * pixel, stop)
    anchor = segments.position(graph.xyz, ends, start)
    heading = units(segments.position(graph.xyz, ends, ahead) - anchor)
    clear = np.maximum(segments.length - blob[::2] - blob[1::2], 0) / (whole[::2] + pixel / 2)
    return Ends(anchor, heading, segments.mean(graph.radius, ends, start, near), clear)


def find_joints(
    graph: Graph, ends: Ends, root: Root, looped: Bools, pixel: float, *, flat: bool
) -> Joints:
    """List and price the joints. Only in a projection (``flat``) can vessels overlap for long."""
    node = graph.segments.node
    rooted = root.inside[node]
    tangled = looped | ((rooted[::2] | rooted[1::2]) & root.is_disc)
    shareable = _shareable(node, ends.clear, tangled, flat)
    crowded = (graph.degree[node] > MOST_ARMS).reshape(-1, 2).any(axis=1)
    shareable &= ~crowded & (np.count_nonzero(shareable) <= MOST_SHAREABLE)
    source, target, shared = _routes(node, rooted, root.is_disc, shareable, ends.clear)
    size = np.log(ends.calibre + pixel / 2)  # thin vessels are known only to within a pixel
    cost = _price(ends, size, source, target, shared)
    first = np.where(shared[:, 0] >= 0, shared[:, 0], target)
    cost[(source < 0) & (graph.degree[node[first]] > 1) & root.is_disc] += HIDDEN_START
    likely = (cost.min(axis=1) < HOPELESS) | (shared[:, 0] < 0)
    source, target, shared, cost = source[likely], target[likely], shared[likely], cost[likely]

    thickness = np.maximum(size - np.quantile(size, 0.1), 0)
    stop = (STOP + STOP_THICK * thickness) * ((graph.degree[node] > 1) & ~rooted)
    inward = np.maximum(_rootward_lengths(graph, root), 0) / np.exp(size)
    enter = (INWARD if graph.rootward is None else SEEN_INWARD) * (np.sqrt(1 + inward) - 1)
    if not root.is_disc:
        enter[np.flatnonzero(rooted) ^ 1] = NEVER
    # A segment that is all junction shows no direction or calibre, so it is best passed over.
    skip = np.where(ends.clear < 1, 0, 1 + ends.clear + 2 * np.log1p(ends.clear))
    skip[~shareable] = NEVER / 10
    return Joints(source, target, shared, _reverses(source, target), cost, enter, stop, skip)


def _rootward_lengths(graph: Graph, root: Root) -> Floats:
    """Return how far towards the root each segment runs, if it is entered at each of its ends."""
    segments = graph.segments
    if graph.rootward is None:
        away = norms(graph.xyz[segments.node] - root.xyz)
        return away - away[np.arange(len(away)) ^ 1]
    steps = np.diff(graph.xyz[segments.path], axis=0)
    climbed = np.append(0, np.cumsum((steps * graph.rootward[segments.path[1:]]).sum(axis=1)))
    at_ends = climbed[segments.place]
    return at_ends[np.arange(len(at_ends)) ^ 1] - at_ends


def _shareable(node: Ints, clear: Floats, tangled: Bools, flat: bool) -> Bools:
    """Say which segments could hold two vessels.

    Two vessels that meet close a loop. If they never meet again, what they share lies past it.
    """
    shareable = tangled & (clear < (LONGEST_OVERLAP if flat else 2))
    inner = (np.bincount(node)[node] > 1).reshape(-1, 2).all(axis=1)
    for _ in range(3):
        near = np.isin(node, node[np.repeat(tangled, 2)]).reshape(-1, 2).any(axis=1)
        tangled = near & inner & (clear < (LONGEST_OVERLAP / 2 if flat else 1))
        shareable |= tangled
    return shareable


def _routes(
    node: Ints, rooted: Bools, disc: bool, shareable: Bools, clear: Floats
) -> tuple[Ints, Ints, Ints]:
    """Return the shortest route from each end to each other that it can reach."""
    n = len(node)
    by_node = np.argsort(node, kind="stable")
    first = offsets_of(np.bincount(node))
    starts = np.unique(node[rooted])
    can_be_fed = (rooted | (np.bincount(node)[node] > 1))[np.arange(n) ^ 1]
    feeding = np.flatnonzero(can_be_fed & (~rooted | disc))
    source, at = np.append(np.full(len(starts), -1), feeding), np.append(starts, node[feeding])
    shared = np.full((len(source), MOST_SHARED), -1)
    visited = at[:, None]
    run = np.zeros(len(source))
    found = []
    for step in range(MOST_SHARED + 1):
        count = first[at + 1] - first[at]
        route, target = np.repeat(np.arange(len(at)), count), by_node[ranges(first[at], count)]
        fresh = (target >> 1 != source[route] >> 1) & (
            (shared[route] >> 1) != (target >> 1)[:, None]
        ).all(axis=1)
        route, target = route[fresh], target[fresh]
        found.append((source[route], target, shared[route], run[route]))
        if step == MOST_SHARED:
            break
        beyond, longer = node[target ^ 1], run[route] + clear[target >> 1] + 1
        go = (
            shareable[target >> 1]
            & (longer < LONGEST_OVERLAP + 2 * MOST_SHARED)
            & (~rooted[target ^ 1] | (disc & (source[route] >= 0)))
        )
        go = np.flatnonzero(go & (visited[route] != beyond[:, None]).all(axis=1))
        owner = np.where(source < 0, n + visited[:, 0], source)[route]
        go = go[np.lexsort((longer[go], owner[go]))]
        go = go[np.arange(len(go)) - np.searchsorted(owner[go], owner[go]) < MOST_ROUTES]
        source, at, shared, run = source[route[go]], beyond[go], shared[route[go]], longer[go]
        shared[:, step] = target[go]
        visited = np.column_stack([visited[route[go]], at])
    source, target, shared, run = (np.concatenate(part) for part in zip(*found, strict=True))
    best = least_of_each((source + 1) * n + target, run)
    return source[best], target[best], shared[best]


def _reverses(source: Ints, target: Ints) -> Ints:
    n = max(source.max(), target.max()) + 1
    code, wanted = (source + 1) * n + target, (target + 1) * n + source
    place = np.minimum(np.searchsorted(code, wanted), len(code) - 1)
    return np.where((code[place] == wanted) & (source >= 0), place, -1)


def _price(ends: Ends, size: Floats, source: Ints, target: Ints, shared: Ints) -> Floats:
    """Return each joint's cost in each role; ``size`` is the log calibre of each end."""
    used = shared >= 0
    clear = ends.clear[shared >> 1] * used
    run = clear.sum(axis=1)
    before, after = -ends.heading[source], ends.heading[target]
    entering = ends.heading[shared[:, 0]]
    leaving = -ends.heading[shared[np.arange(len(source)), used.sum(axis=1) - 1] ^ 1]
    # Across a junction a vessel takes the chord; along an overlap it follows the shared segments.
    follow = run / (run + 6)
    chord = (1 - follow[:, None]) * units(ends.anchor[target] - ends.anchor[source])
    bend = angles(before, units(chord + follow[:, None] * entering))
    bend += angles(units(chord + follow[:, None] * leaving), after)
    turn = (1 - follow) * angles(before, after) + follow * bend
    swerve = np.maximum(bend - turn, 0)

    change = size[target] - size[source]
    widen, narrow = np.maximum(change - 0.05, 0), np.maximum(-change, 0)
    cost = np.column_stack([SWERVE[role] * swerve + WIDEN * widen for role in (ONLY, MAIN, SIDE)])
    cost[:, ONLY] += TURN[ONLY] * turn + turn**2 + NARROW_ONLY * narrow
    cost[:, MAIN] += TURN[MAIN] * turn + turn**2 + NARROW_MAIN * narrow
    cost[:, MAIN] += BEYOND_MURRAY * np.maximum(narrow - MURRAY, 0)
    cost[:, SIDE] += FORK + np.maximum(SIDE_ANGLES[0] - turn, 0)
    cost[:, SIDE] += BACKWARDS * np.maximum(turn - SIDE_ANGLES[1], 0)
    cost[:, SIDE] += np.maximum(change + 2 * MURRAY, 0)  # it is usually much the thinner
    trunk = source < 0
    cost[trunk] = ((TWIN_TRUNK + TURN[ONLY] * angles(leaving, after)) * used[:, 0])[trunk, None]

    own = np.where(trunk, size[target], (size[source] + size[target]) / 2)
    spare = (size[shared] + size[shared ^ 1]) / 2 - own[:, None]
    hidden = OVERLAP * np.log1p(run)
    hidden += CROWDED * (np.maximum(ROOM - spare, 0) * np.sqrt(clear)).sum(axis=1)
    hidden += SQUEEZED * (np.maximum(-spare, 0) * used).max(axis=1)
    return cost + hidden[:, None]
