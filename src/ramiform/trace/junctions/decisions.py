"""What the tracer decided at each doubtful place, and how sure it is."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from ramiform.trace.centreline.graph import Graph, least_of_each, norms
from ramiform.trace.junctions.choice import Choice, Strands
from ramiform.trace.junctions.joints import Joints
from ramiform.trace.junctions.sites import Sites
from ramiform.tree.sums import sum_below
from ramiform.tree.tree import Floats, Ints

Kind = Literal["crossing", "fork", "cut", "bridge"]
TEMPERATURE = 1.5  # the cost that makes one reading e times less likely than another


@dataclass(frozen=True, slots=True)
class Decision:
    """One reading of the mask.

    Attributes
    ----------
    kind
        "crossing" (vessels pass without joining), "fork" (on a loop, where it could have been
        otherwise), "cut" (a loop is opened: one vessel ends on another) or "bridge" (over a
        gap).
    position
        (x, y) or (x, y, z) in pixels.
    confidence
        From 0.5 (a toss-up) to 1.
    length
        Of a bridge or an overlap, in the tree's unit.
    stake
        About what share of the tree's length would get another parent if it were wrong.
    """

    kind: Kind
    position: tuple[float, ...]
    confidence: float
    length: float | None = None
    stake: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        """Return the decision as one row of a table."""
        place = dict(zip("xyz", self.position, strict=False))
        return {"kind": self.kind, **place, "confidence": self.confidence, "length": self.length}


def junction_decisions(
    graph: Graph, joints: Joints, choice: Choice, sites: Sites, scale: Floats
) -> list[Decision]:
    """Describe the reading of each site; ``scale`` is the size of a pixel along each axis."""
    segments, strands, n = graph.segments, choice.strands, sites.count
    passing, ending = sites.counts(strands)
    doubled = np.flatnonzero(strands.doubled(len(segments)) & sites.inner)
    overlap = np.bincount(sites.of_end[2 * doubled], segments.length[doubled], n)
    confidence = expit(np.maximum(_margins(joints, choice, sites), 0) / TEMPERATURE)

    points = np.flatnonzero(sites.of_point >= 0)
    site, xyz = sites.of_point[points], graph.xyz[points]
    centre = np.column_stack([np.bincount(site, axis) / np.bincount(site) for axis in xyz.T])
    middle = xyz[least_of_each(site, norms(xyz - centre[site])), : len(scale)] / scale
    decisions = []
    stakes = _stakes(graph, strands, sites).tolist()
    for i, (position, sure) in enumerate(zip(middle.tolist(), confidence.tolist(), strict=True)):
        at, stake = tuple(position), stakes[i]
        if passing[i] > 1:
            decisions.append(Decision("crossing", at, sure, float(overlap[i]) or None, stake))
        if ending[i]:
            decisions.append(Decision("cut", at, sure, None, stake))
        if passing[i] == 1 and not ending[i]:
            decisions.append(Decision("fork", at, sure, None, stake))
    return decisions


def _stakes(graph: Graph, strands: Strands, sites: Sites) -> Floats:
    """Return the share of the tree that leaves each site, apart from its largest branch."""
    length = np.append(0, graph.segments.length[strands.end >> 1])
    below = sum_below(np.append(-1, strands.parent + 1), length)[1:] / length.sum()
    leaves = (sites.of_end[strands.end] >= 0) & ~sites.inner[strands.end >> 1]
    site, largest = sites.of_end[strands.end[leaves]], np.zeros(sites.count)
    np.maximum.at(largest, site, below[leaves])
    return np.bincount(site, below[leaves], sites.count) - largest


def _margins(joints: Joints, choice: Choice, sites: Sites) -> Floats:
    """Return, for each site, the least regret of giving a segment there to another vessel.

    Joints that only describe the same vessel in another way raise no doubt.
    """
    strands = choice.strands
    entry = sites.entries(strands)
    own = np.flatnonzero(strands.own)
    vessel = np.full(len(joints.enter) + 1, -1)  # the segment by which each end's vessel came in
    vessel[:-1] = np.where(np.repeat(sites.inner, 2), -2, np.arange(len(joints.enter)) >> 1)
    vessel[strands.end[own] ^ 1] = strands.end[entry[own]] >> 1
    feeder = np.full(len(joints.enter), -2)
    feeder[strands.end[own]] = vessel[joints.source[strands.joint[own]]]
    rival = (vessel[joints.source] != feeder[joints.target]) & (vessel[joints.source] != -2)
    rival &= ~sites.inner[joints.target >> 1]
    margin = np.full(sites.count + 1, np.inf)
    np.minimum.at(margin, sites.of_end[joints.target[rival]], choice.regret[rival])
    return margin[:-1]


def bridge_decisions(graph: Graph, bridges: Ints, scale: Floats, pixel: float) -> list[Decision]:
    """Describe the bridges in the graph; a gap that is wider than the vessel is doubtful."""
    bridges = bridges[(graph.degree[bridges] > 0).all(axis=1)]
    a, b = graph.xyz[bridges[:, 0]], graph.xyz[bridges[:, 1]]
    radius = graph.radius[bridges]
    gap = np.maximum(norms(a - b) - radius.sum(axis=1), 0)
    confidence = 0.5 + 0.5 * np.exp(-gap / (2 * radius.min(axis=1) + 2 * pixel))
    middle = (a + b)[:, : len(scale)] / 2 / scale
    rows = zip(middle.tolist(), confidence.tolist(), norms(a - b).tolist(), strict=True)
    return [Decision("bridge", tuple(at), sure, length) for at, sure, length in rows]
