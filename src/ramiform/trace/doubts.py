"""Say when a tracing is probably wrong, and why."""

from dataclasses import dataclass

import numpy as np

from ramiform.trace.guide import Guide
from ramiform.tree.tree import Tree

MESH_LOOPS, MESH_RATIO = 8, 1.5  # a mesh has at least this many loops, and this many per free end
MOST_DROPPED = 0.5
LEAST_SUPPORT = 0.75
LEAST_CLARITY = 0.47
LEAST_AGREEMENT = 0.45
LEAST_START = 0.05
NEAR_ROOT = 20.0  # working pixels within which the tree's beginning may be seen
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
    """

    support: float
    instrument: float
    agreement: float
    start: float
    length: float
    text: float
    n_forks: int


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
        n_forks=int(np.count_nonzero(tree.n_children() > 1)),
    )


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
