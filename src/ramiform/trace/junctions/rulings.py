"""Make the tracer obey a caller who says that a site is a crossing, or a fork."""

from dataclasses import replace

import numpy as np

from ramiform.trace.junctions.choice import Strands
from ramiform.trace.junctions.joints import MAIN, SIDE, Joints
from ramiform.trace.junctions.sites import Sites
from ramiform.tree.tree import Floats

FORCE = 100.0


def obeying(
    rulings: dict[int, str], joints: Joints, sites: Sites, strands: Strands, calibre: Floats
) -> Joints:
    """Price out the other readings of each ruled site; ``strands`` are the unruled reading.

    At a "fork" one vessel feeds all that leaves. At a "crossing" the vessels are not joined: two
    pass, or, where there are only three arms, the side arm is fed from somewhere else.
    """
    cost, stop = joints.cost.copy(), joints.stop.copy()
    # Each joint steps from an end in `arrive` to the end in `leave`, at each node on its way.
    leave = np.column_stack([joints.shared, np.full(len(cost), -1)])
    leave[np.arange(len(cost)), (joints.shared >= 0).sum(axis=1)] = joints.target
    arrive = np.column_stack([joints.source, np.where(joints.shared >= 0, joints.shared ^ 1, -1)])
    arm_of = np.append(np.where(np.repeat(sites.inner, 2), -1, sites.of_end), -1)
    arrive_at, leave_from = arm_of[arrive], arm_of[leave]
    passing = strands.end[sites.passing(strands)] ^ 1
    for site, kind in rulings.items():
        here, n_arms = sites.of_end == site, np.count_nonzero(arm_of == site)
        feeders = passing[arm_of[passing] == site]
        if kind == "fork":
            if len(feeders):
                feeder = feeders[calibre[feeders].argmax()]
                others = (arrive_at == site) & (arrive != feeder)
                if feeder ^ 1 in strands.end[strands.own]:  # nor may another hide in that arm
                    others[:, 1:] |= arrive[:, 1:] == feeder
                cost[others.any(axis=1)] += FORCE
            stop[here] += FORCE / 2 * (len(feeders) < 2)  # what was cut here is to be joined
        elif len(feeders) == 1 and n_arms == 3:
            children = np.flatnonzero(arm_of[strands.end] == site)
            roles = joints.cost[strands.joint[children]]
            sides = strands.end[children[np.argsort(roles[:, MAIN] - roles[:, SIDE])[1:]]]
            cost[(np.isin(leave, sides) & (arrive == feeders[0])).any(axis=1)] += FORCE
        elif len(feeders) < 2:
            # Of five or more arms, some must still fork.
            through = (leave_from == site).any(axis=1)
            cost[through, SIDE] += FORCE if n_arms < 5 else FORCE / 8
            stop[here] += FORCE
        else:  # it is a crossing already, and must stay one whatever else is ruled
            cost[((arrive_at == site) & ~np.isin(arrive, feeders)).any(axis=1)] += FORCE
            stop[feeders] += FORCE
    return replace(joints, cost=cost, stop=stop)
