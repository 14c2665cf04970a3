"""Find the letters in a mask: rows of small pieces of about one height.

The network alone cannot do this. Having no grey levels to go by, it takes much of a mask for text.
"""

import numpy as np
from scipy import ndimage

from ramiform.trace.centreline.graph import pieces, within
from ramiform.tree.tree import Bools, Floats, Ints

FEWEST_IN_ROW = 3
SHORTEST, TALLEST = 5, 0.12  # a letter's height in pixels, and as a share of the longer side
# In letter heights: letters may run together; their tops or feet line up; the gaps are small.
WIDEST, ALIGNED, GAP, UNEVEN = 8.0, 0.15, 1.0, 1.6
MARGIN = np.array([-2.0, -0.5, 2.0, 0.5])  # around a row, for its dots, commas and initials


def rows_of_letters(mask: Bools) -> Floats:
    """Return the (left, top, right, bottom) of each row of pieces that could be letters."""
    boxes = _pieces_with_boxes(mask)[1]
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    fits = (height >= SHORTEST) & (height <= TALLEST * max(mask.shape)) & (width <= WIDEST * height)
    boxes, height = boxes[fits], height[fits]
    if len(boxes) < FEWEST_IN_ROW:
        return np.empty((0, 4))
    # From the right foot of each letter to the left foot of the next.
    a, b = within(boxes[:, [0, 3]], boxes[:, [2, 3]], (GAP + ALIGNED) * height)
    lower, higher = np.minimum(height[a], height[b]), np.maximum(height[a], height[b])
    offset = np.abs(boxes[a] - boxes[b])[:, 1::2].min(axis=1)
    follows = (offset <= ALIGNED * lower) & (higher <= UNEVEN * lower)
    row = pieces(len(boxes), np.column_stack([a, b])[follows])
    found = []
    for number in np.flatnonzero(np.bincount(row) >= FEWEST_IN_ROW).tolist():
        own = boxes[row == number]
        around = np.append(own[:, :2].min(axis=0), own[:, 2:].max(axis=0))
        found.append(around + MARGIN * np.median(height[row == number]))
    return np.reshape(found, (-1, 4))


def without_pieces_in(mask: Bools, rows: Floats) -> Bools:
    """Remove the pieces that lie wholly within one of the boxes."""
    piece, boxes = _pieces_with_boxes(mask)
    is_letter = np.zeros(len(boxes) + 1, bool)
    for row in rows:
        is_letter[1:] |= (boxes[:, :2] >= row[:2]).all(axis=1) & (boxes[:, 2:] <= row[2:]).all(
            axis=1
        )
    return mask & ~is_letter[piece]


def _pieces_with_boxes(mask: Bools) -> tuple[Ints, Floats]:
    piece = ndimage.label(mask, np.ones((3, 3)))[0]
    boxes = [(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(piece)]
    return piece, np.array(boxes, float).reshape(-1, 4)
