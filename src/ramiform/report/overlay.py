"""Draw a traced tree on its image, for a person to check."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from ramiform.images.image import Image
from ramiform.trace.junctions.decisions import Decision
from ramiform.trace.lettering import text_boxes, without_text
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import Bools, Floats, Ints, Tree

SIDES = (640, 1400)  # the picture's longer side: the image's own, within these bounds
SMOOTH = 2  # lines are drawn this much larger, and then reduced
BORDER = 12  # voxels shown around a mask
TRUNK = "#ffffff"
LIMBS = ("#ff9f1c", "#4cc9f0", "#7ae582", "#ff70a6", "#ffee32", "#b388ff", "#2ec4b6", "#ff6b4a")
LIMB_SHARE = 0.15  # a subtree with at most this share of the length gets one colour
ROOT = "#ff1f1f"
MARKS = {"crossing": "#00e5ff", "fork": "#76ff03", "cut": "#ff4081", "bridge": "#ffd600"}
DOUBTFUL = 0.8  # surer forks are not marked
NUMBERED = 5


def draw_overlay(
    image: Image, found: Segmentation | None, trees: Sequence[Tree], decisions: Sequence[Decision]
) -> bytes:
    """Return a JPEG: one view of a flat image, or two projections of a volume side by side."""
    pixels, mask = image.pixels, found.mask if found else None
    view = found.guide.view if found and found.guide else None
    project = np.min if view and not view.bright and not image.private else np.max
    if image.private:  # it holds burned-in identifiers
        pixels = np.zeros(image.shape, bool) if mask is None else mask
    elif image.layers:
        pixels = pixels[
            ..., view.layer if view and view.n_layers > 1 else min(1, pixels.shape[-1] - 1)
        ]
    if pixels.ndim == 2:  # the tint could spell a name as well as the pixels
        boxes = text_boxes(image.pixels if image.layers == "colour" else pixels)
        pixels, mask = (
            without_text(pixels, boxes),
            None if mask is None else without_text(mask, boxes),
        )
    corner, far = np.zeros(3, int), np.array([*image.shape[::-1], 1][:3])
    views: list[tuple[Any, Any, list[int]]]
    if pixels.ndim == 2:
        views = [(pixels, mask, [0, 1])]
    else:
        views = [
            (project(pixels, axis), None if mask is None else mask.any(axis), shown)
            for axis, shown in ((0, [0, 1]), (1, [0, 2]))
        ]
        if pixels.dtype != bool:
            views[0] = without_text(views[0][0]), *views[0][1:]
        if mask is not None:  # a tree is often a small part of its volume
            corner, far = _box(*(outline for _, outline, _ in views))
    spacing = np.array(image.grid.spacing)
    extent = ((far - corner) * spacing)[: pixels.ndim].max()
    zoom = np.clip((far - corner).max(), *SIDES) / extent * spacing
    panels = []
    for plane, outline, shown in views:
        box = tuple(slice(corner[axis], far[axis]) for axis in shown[::-1])
        plane, outline = plane[box], None if outline is None else outline[box]
        size = np.maximum(np.round(plane.shape[::-1] * zoom[shown]), 1).astype(int)
        scale, shift = SMOOTH * size / plane.shape[::-1], 0.5 - corner[shown]
        if shown[1] == 2 and image.grid.axes and image.grid.axes[2][2] > 0:  # head up
            plane, outline = plane[::-1], None if outline is None else outline[::-1]
            scale, shift = scale * (1, -1), shift - (0, len(plane))
        canvas = _backdrop(plane, outline, size).resize(
            tuple(SMOOTH * size), Pillow.Resampling.NEAREST
        )
        # Pages show all pictures at about one size, so a larger one needs a bolder pen.
        pen, dot = ImageDraw.Draw(canvas), round(SMOOTH * max(size.max() / SIDES[0], 1))
        for tree in trees:
            at = image.grid.to_pixels(np.asarray(tree.xyz))
            _draw_tree(pen, tree.parent, (at[:, shown] + shift) * scale, _limbs(tree), dot)
        for number, decision in reversed(list(enumerate(decisions, 1))):
            place = (np.take((*decision.position, 0), shown) + shift) * scale
            _draw_decision(pen, decision, place, number, dot)
        panels.append(canvas.reduce(SMOOTH))
    return _joined(panels)


def _box(along_z: Any, along_y: Any) -> tuple[Ints, Ints]:
    """Return the (x, y, z) corners of a box around a mask, given its two projections."""
    used = [along_z.any(axis=0), along_z.any(axis=1), along_y.any(axis=1)]
    near = np.array([row.argmax() for row in used])
    size = np.array([len(row) for row in used])
    far = size - [row[::-1].argmax() for row in used]
    return np.maximum(near - BORDER, 0), np.minimum(far + BORDER, size)


def _backdrop(plane: NDArray[Any], mask: Bools | None, size: Ints) -> Pillow.Image:
    """Return the image dimmed, so that lines stand out, with a segmented mask tinted blue."""

    def resized(values: NDArray[Any]) -> Pillow.Image:
        return Pillow.fromarray(values).resize(
            tuple(size), Pillow.Resampling.BILINEAR, reducing_gap=2
        )

    if plane.dtype == bool:
        return resized(plane * np.uint8(85)).convert("RGB")
    grey = np.asarray(resized(np.nan_to_num(plane.astype(np.float32))))
    low, high = np.percentile(grey[::4, ::4], [0.5, 99.8])
    dimmed = (((grey - low) / max(high - low, 1e-30)).clip(0, 1) * 190).astype(np.uint8)
    picture = Pillow.fromarray(dimmed).convert("RGB")
    if mask is not None:
        picture.paste("#1440c8", mask=resized(mask * np.uint8(130)))
    return picture


def _limbs(tree: Tree) -> Ints:
    """Number the subtrees that share a colour, from 1; the trunks that carry them are 0."""
    lengths = tree.edge_lengths()
    assert lengths is not None
    below = sum_below(tree.parent, lengths)
    forked = tree.n_children()[tree.parent] > 1
    small = below <= LIMB_SHARE * below[0]
    starts = small & forked & (sum_from_root(tree.parent, (small & forked) * 1.0) == 1)
    return sum_from_root(tree.parent, starts * np.cumsum(starts) * 1.0).astype(int)


def _draw_tree(pen: Any, parent: Ints, xy: Floats, limb: Ints, dot: int) -> None:
    # Consecutive points mostly continue one another, and are drawn as one line.
    breaks = (parent[1:] != np.arange(len(parent) - 1)) | (limb[1:] != limb[:-1])
    starts = np.union1d([1], np.flatnonzero(breaks) + 1).tolist()
    for start, end in zip(starts, [*starts[1:], len(parent)], strict=True):
        if start < end:
            colour = LIMBS[limb[start] % len(LIMBS)] if limb[start] else TRUNK
            line = [*xy[parent[start]].tolist(), *xy[start:end].ravel().tolist()]
            pen.line(line, colour, width=dot + 1)
    pen.circle(xy[0].tolist(), 6 * dot, ROOT, "white", dot)


def _draw_decision(pen: Any, decision: Decision, place: Floats, number: int, dot: int) -> None:
    doubtful = decision.confidence < DOUBTFUL
    if decision.kind == "fork" and not doubtful:
        return
    colour, radius = MARKS[decision.kind], (9 if doubtful else 5) * dot
    pen.circle(place.tolist(), radius, outline=colour, width=dot + doubtful)
    if doubtful and number <= NUMBERED:
        font = ImageFont.load_default(15 * dot)
        corner = (place + np.array([radius, -2 * radius])).tolist()
        pen.text(corner, str(number), colour, font, stroke_width=dot, stroke_fill="black")


def _joined(panels: Sequence[Pillow.Image]) -> bytes:
    """Put a flat second view below the first, and a tall one beside it."""
    picture, *others = panels
    for other in others:
        below = other.height < picture.height / 2
        corner = (0, picture.height + 4) if below else (picture.width + 4, 0)
        size = corner[0] + other.width, max(picture.height, corner[1] + other.height)
        both = Pillow.new("RGB", size, "#20242a")
        both.paste(picture)
        both.paste(other, corner)
        picture = both
    stream = BytesIO()
    picture.save(stream, "JPEG", quality=82, subsampling=0)
    return stream.getvalue()
