"""Blank out the text that is burned into a picture, before the picture is copied or shown."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ramiform.trace.regions import Region, covered, region_of
from ramiform.trace.segment.bands import COARSE
from ramiform.trace.segment.network import evidence_in
from ramiform.trace.segment.picture import in_range
from ramiform.trace.segment.window import SMALLEST_SIDE, Window
from ramiform.tree.tree import Bools

FEWEST_LETTERS = 3
LARGEST_SIDE = 1024
SURE, LIKELY = 0.6, 0.15  # text grows from sure places over the likely ones around them
BOX = (2, 4)  # rows and columns of coarse cells that are added on each side


def text_boxes(plane: NDArray[Any]) -> list[Region]:
    """Return a rectangle around each block of text in a grey or coloured picture."""
    if min(plane.shape[:2]) < SMALLEST_SIDE:
        return []
    grey = in_range(_brightness(plane[..., :3]) if plane.ndim == 3 else plane)
    zoom = min(LARGEST_SIDE / max(grey.shape), 1)
    window = Window.at((0, 0, grey.shape[1], grey.shape[0]), zoom, np.ones(3))
    text = evidence_in(window.take(grey)).text
    block = ndimage.label(ndimage.maximum_filter(text, [2 * n + 1 for n in BOX]) > LIKELY)[0]
    cell = COARSE * window.step[:2]
    return [
        region_of(cell * [(columns.start, rows.start), (columns.stop, rows.stop)])
        for rows, columns in ndimage.find_objects(block)
        if text[rows, columns].max() > SURE
    ]


def without_text(plane: NDArray[Any], boxes: Sequence[Region] | None = None) -> NDArray[Any]:
    """Return the picture with each block of text made a plain box."""
    blanked = plane.copy()
    for (left, top), _, (right, bottom), _ in text_boxes(plane) if boxes is None else boxes:
        box = slice(int(top), int(bottom) + 1), slice(int(left), int(right) + 1)
        blanked[box] = 0 if plane.dtype == bool else np.median(plane[box], axis=(0, 1))
    return blanked


def mask_without_letters(mask: Bools) -> Bools:
    """Return a flat mask without the pieces that lie mostly in blocks of text."""
    piece, n_pieces = ndimage.label(mask, np.ones((3, 3)))
    if n_pieces < FEWEST_LETTERS or not (boxes := text_boxes(mask.astype(np.uint8))):
        return mask
    area = np.bincount(piece[mask])
    in_text = np.bincount(piece[mask], covered(boxes, mask.shape)[mask]) > area / 2
    return mask & ~in_text[piece]


def _brightness(colours: NDArray[Any]) -> NDArray[Any]:
    """Letters of one pure colour are faint in the mean, but bright in the brightest channel."""
    return (colours.max(axis=-1) + colours.mean(axis=-1, dtype=np.float32)) / 2
