"""Say when a tracing is probably wrong, and why."""

from dataclasses import dataclass

import numpy as np

from ramiform.trace.centreline.graph import angles, units
from ramiform.trace.guide import Guide
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import Floats, Tree

MESH_LOOPS, MESH_RATIO = 8, 1.5  # a mesh has at least this many loops, and this many per free end
MOST_DROPPED = 0.5
LEAST_SUPPORT = 0.75
LEAST_CLARITY = 0.47
LEAST_AGREEMENT = 0.45
LEAST_START = 0.05
NEAR_ROOT = 20.0  # working pixels within which the tree's beginning may be seen
LARGE_LIMB, OPPOSITE = 0.12, np.radians(105)  # a share of the tree's bulk, and an angle
OUTER = 0.08  # a root within this share of the picture's side lies at its edge
MOST_TEXT = 0.5
MOST_INSTRUMENT = 0.5
LEAST_LENGTH = 0.35  # of the working picture's longer side


@dataclass(frozen=True)
class Signs:
    """What the image says of a tree that was traced in it.

    support, instrument: the mean probabilities of a tube, and of an instrument, along it.
    agreement: from -1 to 1, how well its flow follows the directions that the image shows.
    start: the probability of a tree's beginning at its root; 1 at a disc, a soma or the edge.
    length: in units of the picture's longer side.
    text: the greatest probability of text on it.
    is_midway: whether its root lies partway along a vessel, away from any edge, disc or soma.
    """

    support: float
    instrument: float
    agreement: float
    start: float
    length: float
    text: float
    n_forks: int
    is_midway: bool


def is_mesh(n_loops: int, n_tips: int) -> bool:
    return n_loops >= MESH_LOOPS and n_loops > MESH_RATIO * n_tips


def signs_of(tree: Tree, guide: Guide, spacing: tuple[float, ...]) -> Signs:
    assert tree.xyz is not None and tree.radius is not None
    pixels = tree.xyz / spacing
    work = guide.window.to_work(pixels)
    step = (work[tree.parent.clip(0)] - work) * (tree.parent > 0)[:, None]  # not a disc's spokes
    length = np.linalg.norm(step, axis=1) + 1e-9
    rootward = guide.rootward(pixels)
    along = np.einsum("ij,ij->i", step, rootward) @ tree.radius
    sure = (np.linalg.norm(rootward, axis=1) * np.hypot(*step.T[:2])) @ tree.radius
    near_root = pixels[np.hypot(*(work - work[0]).T[:2]) < NEAR_ROOT]
    at_edge = guide.edge_distance(pixels[:1])[0] < NEAR_ROOT / 2
    is_known = at_edge or guide.body_at(pixels[0]) is not None
    is_inner = guide.edge_distance(pixels[:1])[0] > OUTER * max(guide.window.size)
    return Signs(
        support=float(np.average(guide.support(pixels), weights=length)),
        instrument=float(
            np.average(
                guide.coarse(guide.evidence.instrument, pixels), weights=length * tree.radius
            )
        ),
        agreement=float(along / max(sure, 1e-9)),
        start=1.0 if is_known else float(guide.coarse(guide.evidence.root, near_root).max()),
        length=float(length.sum() / max(guide.window.size)),
        text=float(guide.coarse(guide.evidence.text, pixels).max()),
        is_midway=not is_known and is_inner and _runs_through_root(tree, work, length),
        n_forks=int(np.count_nonzero(tree.n_children() > 1)),
    )


def _runs_through_root(tree: Tree, work: Floats, length: Floats) -> bool:
    """Say whether two large limbs leave the root in about opposite directions."""
    assert tree.radius is not None
    is_clear = sum_from_root(tree.parent, length) >= NEAR_ROOT / 2
    limbs = np.flatnonzero(is_clear[1:] & ~is_clear[tree.parent[1:]]) + 1
    if len(limbs) < 2:
        return False
    bulk = sum_below(tree.parent, length * tree.radius**2)
    second, first = limbs[np.argsort(bulk[limbs])[-2:]]
    apart = angles(units(work[first] - work[0]), units(work[second] - work[0]))
    return bool(bulk[second] > LARGE_LIMB * bulk[0] and apart > OPPOSITE)


def doubts_from(
    signs: Signs, clarity: float, dropped_share: float, *, root_guessed: bool
) -> list[str]:
    is_faint = signs.support < LEAST_SUPPORT or clarity < LEAST_CLARITY
    tests = [
        (is_faint, "The tubes are too faint to be sure of."),
        (signs.length < LEAST_LENGTH or not signs.n_forks, "Hardly any tree was found."),
        (signs.text > MOST_TEXT, "Text or a marker lies over it, and may hide a part."),
        (signs.instrument > MOST_INSTRUMENT, "Much of it looks like a catheter or a wire."),
        (signs.agreement < LEAST_AGREEMENT, "Much of it tapers or forks towards the root."),
        (root_guessed and signs.start < LEAST_START, "No beginning of the tree could be seen."),
        (
            root_guessed and dropped_share > MOST_DROPPED,
            "Most of the tubes found are not joined to it; the image may hold several trees.",
        ),
    ]
    return [reason for failed, reason in tests if failed]
