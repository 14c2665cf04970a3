"""Blank out the text that is burned into a picture, before the picture is copied or shown."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ramiform.trace.letters import rows_of_letters, without_pieces_in
from ramiform.trace.regions import Region, covered, region_of
from ramiform.trace.segment.bands import COARSE
from ramiform.trace.segment.network import evidence_in
from ramiform.trace.segment.picture import in_range
from ramiform.trace.segment.window import SMALLEST_SIDE, Window
from ramiform.tree.tree import Bools, Floats

LARGEST_SIDE = 1024
SURE, LIKELY = 0.6, 0.15  # text grows from sure places over the likely ones around them
BOX = (2, 4)  # rows and columns of coarse cells that are added on each side


def text_boxes(plane: NDArray[Any]) -> list[Region]:
    """Return a rectangle around each block of text in a grey or coloured picture."""
    if min(plane.shape[:2]) < SMALLEST_SIDE:
        return []
    grey = in_range(_brightness(plane[..., :3]) if plane.ndim == 3 else plane)
    is_high, is_low = grey == grey.max(), grey == grey.min()
    if not (is_high | is_low).all():
        return _blocks(grey)
    mask = is_high if is_high.mean() < 0.5 else is_low
    return [region_of(row.clip(0)) for row in _words(mask)]


def without_text(plane: NDArray[Any], boxes: Sequence[Region] | None = None) -> NDArray[Any]:
    """Return the picture with each block of text made a plain box."""
    blanked = plane.copy()
    for (left, top), _, (right, bottom), _ in text_boxes(plane) if boxes is None else boxes:
        box = slice(int(top), int(bottom) + 1), slice(int(left), int(right) + 1)
        blanked[box] = 0 if plane.dtype == bool else np.median(plane[box], axis=(0, 1))
    return blanked


def mask_without_letters(mask: Bools) -> Bools:
    """Return a flat mask without its letters. Those that touch the tree are part of it."""
    words = _words(mask)
    return without_pieces_in(mask, words) if len(words) else mask


def _words(mask: Bools) -> Floats:
    """Return the rows of letters in a mask, in which the network too sees text."""
    rows = rows_of_letters(mask)
    if not len(rows):
        return rows
    seen = covered(_blocks(mask), mask.shape)
    x, y = ((rows[:, :2] + rows[:, 2:]) // 2).astype(int).T
    return rows[seen[y, x]]


def _blocks(grey: NDArray[Any]) -> list[Region]:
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


def _brightness(colours: NDArray[Any]) -> NDArray[Any]:
    """Letters of one pure colour are faint in the mean, but bright in the brightest channel."""
    return (colours.max(axis=-1) + colours.mean(axis=-1, dtype=np.float32)) / 2
