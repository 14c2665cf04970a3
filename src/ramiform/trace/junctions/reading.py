"""Read a rooted centreline's junctions: the steps from its graph to a tree and its decisions."""

from dataclasses import replace

import numpy as np

from ramiform.trace.centreline.graph import Graph
from ramiform.trace.centreline.roots import Root
from ramiform.trace.junctions.assembly import assemble, drop_stubs
from ramiform.trace.junctions.choice import Choice, choose
from ramiform.trace.junctions.decisions import Decision, junction_decisions
from ramiform.trace.junctions.forks import move_forks_back
from ramiform.trace.junctions.joints import Joints, describe_ends, find_joints
from ramiform.trace.junctions.layers import layer_penalties
from ramiform.trace.junctions.rulings import obeying
from ramiform.trace.junctions.sites import ONE_SITE, Sites
from ramiform.tree.tree import Floats, Tree

LAYER_ROUNDS = 2


class Junctions:
    """All that is known about the junctions of a graph in which every point can reach the root."""

    def __init__(self, graph: Graph, root: Root, pixel: float, *, flat: bool) -> None:
        self.graph, self.root, self.pixel, self.flat = graph, root, pixel, flat
        self.looped = graph.segments.on_loops(root.inside)
        self.ends = describe_ends(graph, pixel)
        self.joints = find_joints(graph, self.ends, root, self.looped, pixel, flat=flat)
        self.unruled = self._choose(self.joints)
        self.sites = self._sites_of(self.unruled)

    def read(
        self, rulings: dict[int, str], scale: Floats
    ) -> tuple[Tree, list[Decision], list[int]]:
        """Return the most plausible tree, its decisions, and the rulings that it cannot obey."""
        graph, root = self.graph, self.root
        joints, choice, sites = self.joints, self.unruled, self.sites
        if rulings:
            joints = obeying(rulings, joints, sites, choice.strands, self.ends.calibre)
            choice = self._choose(joints)
            sites = self._sites_of(choice)
        decisions = junction_decisions(graph, joints, choice, sites, scale)
        returning = root.inside[graph.segments.node[choice.strands.end ^ 1]]
        if returning.any() and not root.is_disc:  # a loop through the root is opened there
            decisions.append(Decision("cut", tuple((root.xyz[: len(scale)] / scale).tolist()), 0.5))
        passing, ending = self.sites.counts(choice.strands)
        crossed = self.sites.counts(self.unruled.strands)[0] > 1  # its loop may be cut in place
        met = {"fork": (passing == 1) & ((ending == 0) | crossed), "crossing": passing + ending > 1}
        unmet = [site for site, kind in rulings.items() if not met[kind][site]]
        strands = drop_stubs(graph, choice.strands, self.pixel)
        tree = assemble(graph, self.ends, joints, strands, root)
        return move_forks_back(tree, self.pixel), decisions, unmet

    def _choose(self, joints: Joints) -> Choice:
        graph, root = self.graph, self.root
        choice = choose(joints)
        penalty = np.zeros(len(joints.source))
        for _ in range(LAYER_ROUNDS if self.flat else 0):
            crossings = self._sites_of(choice).crossings(choice.strands)
            trunks = root.inside[graph.segments.node[choice.strands.end]]
            if (more := layer_penalties(joints, choice, crossings, trunks)) is None:
                break
            penalty = np.maximum(penalty, more)
            choice = choose(replace(joints, cost=joints.cost + penalty[:, None]), start=choice)
        return choice

    def _sites_of(self, choice: Choice) -> Sites:
        """Return the sites with the two ends of each overlap as one."""
        joining = (self.ends.clear < ONE_SITE) | choice.strands.doubled(len(self.looped))
        return Sites.find(self.graph, self.root, self.looped, joining)
