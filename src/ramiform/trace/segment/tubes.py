"""From a picture to the pixels of its trees, in two steps: weigh the evidence, then join it up.

The first step is the slow one, and does not depend on the root or on what is to be left out.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ramiform.errors import InputError
from ramiform.trace.guide import Guide
from ramiform.trace.regions import Region, covered
from ramiform.trace.segment.bands import COARSE
from ramiform.trace.segment.linking import Linked, link
from ramiform.trace.segment.network import Head
from ramiform.trace.segment.picture import Picture
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.trace.segment.stack import tubes_in_stack, working_stack
from ramiform.trace.segment.view import Sight
from ramiform.tree.tree import Bools, Floats

Position = Sequence[float]
MINOR = 0.05  # a group with less than this share of the largest one's area is no tree
SMALLEST_TREE = 40.0  # working pixels
SURE_TEXT = 0.7
SURE_POLARITY = 0.65
INTO_HUB = 0.9  # the share of a disc's radius that a trunk must reach to start from it


def weigh(picture: Picture, sight: Sight, head: Head | None = None) -> Guide:
    """Return the evidence for tubes in each working pixel or voxel."""
    view, evidence = sight.view, sight.evidence
    window = picture.window(view.zoom)
    depth = 1.0
    if picture.is_flat:
        text = (evidence.text > SURE_TEXT).repeat(COARSE, axis=0).repeat(COARSE, axis=1)
        tube = evidence.tube * ~text[: window.size[1], : window.size[0]]
        trace = np.maximum(evidence.tube, evidence.centre)  # a vessel is followed under text
    else:
        stack = working_stack(picture.layers[..., view.layer], window)
        depth = float(window.stride * picture.steps[2] * view.zoom)
        stack = stack if view.bright else np.negative(stack, out=stack)
        tube, trace = tubes_in_stack(stack, depth, head)
    if picture.valid is not None:
        valid = picture.valid
        shown = (window.take(valid) if picture.is_flat else working_stack(valid, window)) > 0.5
        tube, trace = tube * shown, trace * shown
    how = (
        f"segmented as {'bright' if view.bright else 'dark'} tubes, at {view.zoom:.0%} of its size"
    )
    unsure = sight.polarity_share < SURE_POLARITY
    doubts = ("Bright and dark lines are about equally like a tree.",) if unsure else ()
    return Guide(picture.shape, view, window, evidence, tube, trace, depth, (how,), doubts)


def join_up(
    guide: Guide,
    *,
    root: Position | None = None,
    root_radius: float | None = None,
    exclude: Sequence[Region] = (),
) -> Segmentation:
    """Return the sizeable groups of joined tubes; with a root, only those that reach it."""
    tube, trace = guide.tube, guide.trace
    if exclude:
        corners = [guide.window.to_work(np.pad(r, [(0, 0), (0, 1)]))[:, :2] for r in exclude]
        kept = ~covered(corners, tube.shape[-2:])
        tube, trace = tube * kept, trace * kept
    at = None if root is None else _root_pixel(root, tube.ndim)
    linked = link(tube, trace, _hub(guide, at, root_radius), guide.depth)
    if linked.weight[1:].max(initial=0) < SMALLEST_TREE:
        raise no_tubes()
    inside = linked.group > 0
    wanted, notes = linked.weight >= MINOR * linked.weight[1:].max(), list(guide.notes)
    if at is not None:
        sizeable, wanted = wanted, np.arange(len(wanted)) == _group_at(linked, guide, at)
        if (
            lost := 1 - linked.weight[wanted].sum() / linked.weight[wanted | sizeable].sum()
        ) > 0.01:
            notes.append(f"{lost:.0%} of the tubes found lie apart from the root and are left out")
    linked.belief[inside] *= wanted[linked.group[inside]]
    # The share of the belief around the main tree that is held with some certainty.
    main = linked.group == np.argmax(np.append(0, (linked.weight * wanted)[1:]))
    around = tube[ndimage.find_objects(main.view(np.uint8))[0]]
    clarity = float(around[around > 0.8].sum() / around[around > 0.2].sum())
    return Segmentation(
        linked.belief, tuple(notes), clarity, guide.doubts, None, guide, linked.bridges
    )


def no_tubes() -> InputError:
    return InputError(
        "no tubes were found in this grey image",
        "give a mask, or try --polarity and --tube-width",
    )


def _root_pixel(root: Position, dimensions: int) -> Floats:
    if len(root) < dimensions or not np.isfinite(root[:dimensions]).all():
        raise InputError(f"the root needs {dimensions} numbers: {', '.join('xyz'[:dimensions])}")
    return np.array([*root[:dimensions], 0][:3], float)


def _hub(guide: Guide, root: Floats | None, radius: float | None) -> Bools | None:
    """Return the working pixels of the root's disc, whose trunks need not touch each other."""
    body = guide.body_at(root) if root is not None else next(iter(guide.bodies), None)
    if root is not None and radius:
        body = None
    elif body is not None:
        root, radius = body.xyz, body.radius
    if root is None or not radius or guide.tube.ndim == 3:
        return None
    x, y, _ = guide.window.to_work(root)
    rows, columns = np.ogrid[: guide.tube.shape[0], : guide.tube.shape[1]]
    return (columns - x) ** 2 + (rows - y) ** 2 < (INTO_HUB * radius / guide.window.step[0]) ** 2


def _group_at(linked: Linked, guide: Guide, root: Floats) -> int:
    """Return the group at the root; a speck beside it must not take it from the tree behind."""
    pixels = np.argwhere(linked.group)
    group = linked.group[tuple(pixels.T)]
    offset = pixels[:, ::-1] - guide.window.to_work(root)[: pixels.shape[1]]
    distance = np.linalg.norm(offset * [1, 1, guide.depth][: pixels.shape[1]], axis=1)
    return int(group[np.argmin((distance + 2) / np.sqrt(linked.weight[group]))])
