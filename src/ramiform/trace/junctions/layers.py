"""Use the pattern of crossings as evidence, where trunks cross each other but not themselves.

Vessels that spread over a surface, as in the retina, form two interlaced systems, and a vessel
crosses only those of the other system. A branch that keeps crossing its own supposed relatives
then belongs to another trunk. The image must show this pattern before it is used: the projection
of a single tree does not, and is left alone.
"""

import numpy as np

from ramiform.trace.junctions.choice import Choice
from ramiform.trace.junctions.joints import Joints
from ramiform.tree.tree import Bools, Floats, Ints

LEAST_CROSSINGS, LEAST_SHARE = 4, 0.4  # that are between trunks, for the pattern to count
CLASH = 2.5  # the cost of a crossing within one system
HOLD = (2.0, 6.0)  # bounds on the cost of giving a subtree to the other system
MOST = 15.0  # the most that this evidence adds to one joint
MOST_CELLS = 20_000_000  # strands × crossings; a mask with more is a mesh


def layer_penalties(
    joints: Joints, choice: Choice, crossings: Ints, trunks: Bools
) -> Floats | None:
    """Return a cost for each joint that would join the two systems, or None if all is well.

    crossings: (c, 2) the strands that cross.
    trunks: the strands that start a trunk.
    """
    strands = choice.strands
    n = len(strands.end)
    if len(crossings) < LEAST_CROSSINGS or n * len(crossings) > MOST_CELLS:
        return None
    parent = np.where(trunks, -1, strands.parent)
    splits, between_trunks = _splits(parent, crossings)
    if between_trunks.sum() < max(LEAST_CROSSINGS, LEAST_SHARE * len(crossings)):
        return None
    hold = np.where(parent < 0, 0.01, np.clip(-choice.regret[strands.joint], *HOLD))
    flipped, clash = _flip_subtrees(splits, hold, parent < 0)
    if not flipped[parent >= 0].any():
        return None

    # A flipped strand heads a part of its own. Each part's crossings vouch for its system.
    system, head, up = flipped.tolist(), list(range(n)), parent.tolist()
    for strand, above in enumerate(up):
        if above >= 0:
            head[strand] = strand if system[strand] else head[above]
            system[strand] ^= system[above]
    votes = np.bincount(crossings.ravel(), -np.repeat(clash, 2), n).tolist()
    for strand in reversed(range(n)):
        if head[strand] != strand:
            votes[up[strand]] += votes[strand]
    evidence = np.clip(votes, 0, MOST)

    own = np.flatnonzero(strands.own)
    end = strands.end[own]
    side, as_child, as_parent = np.zeros((3, len(joints.enter) + 1))  # the root is in neither
    side[end] = side[end ^ 1] = 2 * np.array(system)[own] - 1
    as_parent[end] = as_parent[end ^ 1] = as_child[end ^ 1] = evidence[np.array(head)[own]]
    as_child[end] = evidence[own]
    apart = side[joints.source] * side[joints.target] < 0
    return np.where(apart, np.minimum(as_parent[joints.source], as_child[joints.target]), 0.0)


def _splits(parent: Ints, crossings: Ints) -> tuple[Floats, Bools]:
    """Say which strands carry just one side of each crossing, and which crossings join trunks."""
    carries = np.zeros((len(parent) + 1, crossings.size), bool)
    up, every = np.append(parent, -1), np.arange(crossings.size)
    trunk = at = crossings.ravel()
    while (at >= 0).any():
        carries[at, every] = True
        trunk, at = np.where(at >= 0, at, trunk), up[at]
    return (carries[:-1, ::2] ^ carries[:-1, 1::2]).astype(np.float32), trunk[::2] != trunk[1::2]


def _flip_subtrees(splits: Floats, hold: Floats, is_trunk: Bools) -> tuple[Bools, Floats]:
    """Move subtrees to the other system while that pays; a clash is positive while it remains."""
    clash = np.full(splits.shape[1], CLASH, np.float32)
    flipped = np.zeros(len(hold), bool)
    for allowed in (is_trunk, True):
        while (gain := allowed * (splits @ clash - np.where(flipped, -hold, hold))).max() > 1e-3:
            best = gain.argmax()
            flipped[best] ^= True
            clash *= 1 - 2 * splits[best]
    return flipped, clash
