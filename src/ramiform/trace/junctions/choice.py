"""Choose the most plausible tree among all readings of the junctions.

Each segment is fed through exactly one joint, or is only shared by others, and its far end stops,
goes on or forks. Min-sum belief propagation weighs these choices over the whole graph. It is exact
where the joints form no loop, and gives each joint a regret: how much worse the best reading with
it is than the best without.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from ramiform.kernel import kernel
from ramiform.trace.junctions.joints import MAIN, NEVER, ONLY, SIDE, Joints
from ramiform.tree.tree import Bools, Floats, Ints

ROUNDS = 30
DAMPING = 0.3
SETTLED = 0.05  # a segment rests until a message to it changes by this much


@dataclass(frozen=True, eq=False)
class Strands:
    """The t passages of a vessel along a segment, parents first. An overlap has two or more.

    end: (t,) the end at which each enters its segment.
    parent: (t,) the strand before it, or -1 at the root.
    joint: (t,) the joint that led to it.
    own: (t,) whether the segment is that joint's target, and not just on its way.
    """

    end: Ints
    parent: Ints
    joint: Ints
    own: Bools

    def n_children(self) -> Ints:
        return np.bincount(self.parent + 1, minlength=len(self.end) + 1)[1:]

    def doubled(self, n_segments: int) -> Bools:
        return np.bincount(self.end >> 1, minlength=n_segments) > 1

    def without(self, tips: Ints) -> "Strands":
        keep = np.ones(len(self.end), bool)
        keep[tips] = False
        number = np.append(np.cumsum(keep) - 1, -1)
        return Strands(self.end[keep], number[self.parent[keep]], self.joint[keep], self.own[keep])


@dataclass(frozen=True, eq=False)
class Choice:
    """A tree of strands.

    regret: (j,) of each joint; negative if it is wanted.
    messages: (2, j) what each joint costs its parent and its child.
    """

    strands: Strands
    regret: Floats
    messages: Floats


def choose(joints: Joints, start: Choice | None = None) -> Choice:
    """Choose a tree. Starting from the choice for similar costs saves time."""
    every = np.arange(len(joints.enter) + 1)
    first_out = np.searchsorted(joints.source, every)
    by_target = np.argsort(joints.target, kind="stable")
    first_in = np.searchsorted(joints.target[by_target], every)
    messages = np.outer([1, 0], joints.cost[:, ONLY]) if start is None else start.messages.copy()
    messages[0, : first_out[0]] = joints.cost[: first_out[0], ONLY]  # the root asks nothing more
    _propagate(
        first_out, first_in, by_target, joints.source, joints.target, joints.reverse, joints.cost,
        joints.enter, joints.stop, joints.skip, messages[0], messages[1],
    )  # fmt: skip
    total = messages.sum(axis=0)
    regret = total - np.where(joints.reverse >= 0, np.minimum(total[joints.reverse], 0), 0)
    return Choice(_lay_strands(joints, _grow(joints, regret)), regret, messages)


def _lay_strands(joints: Joints, chosen: Ints) -> Strands:
    """Lay each chosen joint's route; children of one parent run together as far as they can."""
    rows: list[list[int]] = []
    arriving = {-1: -1}  # the strand that arrives at each end
    known: dict[tuple[int, int], int] = {}
    routes = np.column_stack([joints.source, joints.shared, joints.target])[chosen]
    for joint, (source, *route) in zip(chosen.tolist(), routes.tolist(), strict=True):
        strand = arriving[source]
        for end in route:
            if end >= 0:
                # Trunks that leave the root side by side stay apart.
                key = (strand if source >= 0 else -2 - joint, end)
                if key not in known:
                    known[key] = len(rows)
                    rows.append([end, strand, joint])
                strand = known[key]
                arriving.setdefault(end ^ 1, strand)
        arriving[route[-1] ^ 1], rows[strand][2] = strand, joint
    ends, parents, by = np.array(rows, np.int64).reshape(-1, 3).T
    return Strands(ends, parents, by, joints.target[by] == ends)


def _grow(joints: Joints, regret: Floats) -> Ints:
    """Grow from the root by least regret, which gives a tree even where the beliefs disagree."""
    n = len(joints.skip)
    fed, covered, chosen = [False] * n, [False] * n, []
    arrived = [-1]  # the ends at which a vessel arrives on its own segment,
    passed: list[int] = []  # and on one that it shares
    # The few good joints reach nearly everything. The last pass takes whatever is still left.
    for ceiling, last in ((1.0, False), (np.inf, False), (np.inf, True)):
        done = np.array(covered if last else fed)
        usable = np.flatnonzero((regret < ceiling) & ~done[joints.target >> 1])
        first = np.searchsorted(joints.source[usable], np.arange(-1, 2 * n + 1)).tolist()
        columns = regret[usable].tolist(), joints.target[usable].tolist(), usable.tolist()
        offers = list(zip(*columns, strict=True))
        heap: list[tuple[float, int, int]] = []
        fresh = arrived + passed * last
        while fresh or heap:
            for end in fresh:
                for offer in offers[first[end + 1] : first[end + 2]]:
                    heapq.heappush(heap, offer)
            fresh = []
            if not heap:
                break
            cost, target, joint = heapq.heappop(heap)
            if fed[target >> 1] or (cost > 0 and covered[target >> 1]):
                continue
            fed[target >> 1] = True
            along = [end ^ 1 for end in joints.shared[joint].tolist() if end >= 0]
            for end in (target, *along):
                covered[end >> 1] = True
            chosen.append(joint)
            arrived.append(target ^ 1)
            passed += along
            fresh = [target ^ 1, *along * last]
    return np.array(chosen, np.int64)


@kernel
def _best_children(
    first: int, stop: int, without: int, cost: Floats, demand: Floats
) -> tuple[float, float, float, float, float]:
    """Return the least costs of: one child; any side ones; at least one; a main too; a fork."""
    only, sides, some, main, fork = NEVER, 0.0, NEVER, NEVER, NEVER
    for j in range(first, stop):
        if j != without:
            as_main, as_side = cost[j, MAIN] + demand[j], cost[j, SIDE] + demand[j]
            gain = min(as_side, 0.0)
            only = min(only, cost[j, ONLY] + demand[j])
            fork = min(fork + gain, min(main + as_side, some + as_main))
            main = min(main + gain, sides + as_main)
            some = min(some + gain, sides + as_side)
            sides += gain
    return only, sides, some, main, fork


@kernel
def _propagate(
    first_out: Ints, first_in: Ints, by_target: Ints, source: Ints, target: Ints, reverse: Ints,
    cost: Floats, enter: Floats, stop: Floats, skip: Floats, offer: Floats, demand: Floats,
) -> None:  # fmt: skip
    """Update what each joint costs its parent (``offer``) and its child (``demand``).

    A joint and its reverse are one variable of three states, or each would vouch for the other.
    """
    n = len(skip)
    fed, second, out = np.empty(2), np.empty(2), np.empty(2)
    feeder = np.empty(2, np.int64)
    resting = np.zeros(n + 1, np.int64)  # the last entry stands for the root
    for sweep in range(ROUNDS):
        keep = DAMPING if sweep > 1 else 0.0
        for i in range(n):
            s = i if sweep & 1 else n - 1 - i
            if resting[s]:
                continue
            resting[s] = 1
            for side in range(2):
                end = 2 * s + side
                fed[side], second[side], feeder[side] = NEVER, NEVER, -1
                for k in range(first_in[end], first_in[end + 1]):
                    j = by_target[k]
                    if offer[j] < fed[side]:
                        second[side], fed[side], feeder[side] = fed[side], offer[j], j
                    elif offer[j] < second[side]:
                        second[side] = offer[j]
                first, last = first_out[end], first_out[end + 1]
                best = _best_children(first, last, last, cost, demand)
                out[side] = min(stop[end], min(best[0], best[4]))
            for side in range(2):
                end = 2 * s + side
                inward = enter[end] + out[1 - side]  # fed here, less the joint that feeds
                outward = enter[end ^ 1] + fed[1 - side]  # fed at the far end, less its children
                for k in range(first_in[end], first_in[end + 1]):
                    j = by_target[k]
                    if reverse[j] < 0:
                        other = second[side] if feeder[side] == j else fed[side]
                        new = inward - min(skip[s], min(other + inward, outward + out[side]))
                        if abs(new - demand[j]) > SETTLED:
                            demand[j] = keep * demand[j] + (1 - keep) * new
                            resting[s] = resting[source[j] >> 1] = 0
                first, last = first_out[end], first_out[end + 1]
                best = _best_children(first, last, last, cost, demand)
                for j in range(first, last):
                    only, sides, some, main, fork = best
                    as_main, as_side = cost[j, MAIN] + demand[j], cost[j, SIDE] + demand[j]
                    slack = min(
                        min(cost[j, ONLY] + demand[j] - only, sides + as_side - some),
                        min(sides + as_main - main, min(main + as_side, some + as_main) - fork),
                    )
                    if slack < SETTLED:  # it may be part of the best, so find the best without it
                        only, sides, some, main, fork = _best_children(first, last, j, cost, demand)
                    back = reverse[j]
                    other = second[side] if feeder[side] == back else fed[side]
                    unused = min(stop[end], min(only, fork)) + outward
                    unused = min(unused, min(skip[s], other + inward))
                    used = min(cost[j, ONLY], min(cost[j, MAIN] + some, cost[j, SIDE] + main))
                    new = outward + used - unused
                    if abs(new - offer[j]) > SETTLED:
                        offer[j] = keep * offer[j] + (1 - keep) * new
                        resting[s] = resting[target[j] >> 1] = 0
                    if back >= 0 and abs(inward - unused - demand[back]) > SETTLED:
                        demand[back] = keep * demand[back] + (1 - keep) * (inward - unused)
                        resting[s] = resting[target[j] >> 1] = 0
