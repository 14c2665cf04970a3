"""The pixels that a DICOM header says show no anatomy: padding, shutters and the collimator."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.images.dicom.frames import Frame
from ramiform.images.dicom.spacing import region_box, tissue_regions
from ramiform.images.image import Grid
from ramiform.tree.tree import Bools

Shape = tuple[str, tuple[float, ...]]  # its kind, and rows and columns counted from 1
EDGES = ("UpperHorizontal", "LowerHorizontal", "LeftVertical", "RightVertical")


def padding(stored: NDArray[Any], header: Any) -> Bools | None:
    """Return where a plane's stored values are the padding value or range (PS3.3 C.7.5.1.1.2)."""
    prefix = {"float32": "Float", "float64": "DoubleFloat"}.get(stored.dtype.name, "")
    stated = [header.get(f"{prefix}PixelPadding{name}") for name in ("Value", "RangeLimit")]
    if stated[0] is None or stored.ndim > 2:
        return None
    values = [
        int.from_bytes(value, "little") if isinstance(value, bytes) else value
        for value in stated
        if value is not None
    ]
    if stored.dtype.itemsize == 2:  # writers mix up the signed and unsigned forms of the value
        values = np.array(values).astype(stored.dtype).tolist()
    return np.asarray((stored >= min(values)) & (stored <= max(values)))


def opening(frame: Frame, grid: Grid, plane: NDArray[Any]) -> Bools | None:
    """Return the pixels that shutters, collimator and ultrasound regions leave, or None for all."""
    shutters, collimators = _shapes(frame, "Shutter"), _shapes(frame, "Collimator")
    boxes = [region_box(region, frame.header) for region in tissue_regions(frame.header)]
    if not (shutters or collimators or boxes):
        return None
    size, aspect = plane.shape[:2], grid.spacing[1] / grid.spacing[0]
    inside = np.full(size, not boxes)
    for box in boxes:
        inside[box] = True
    inside &= _within(shutters, size, aspect)
    beam = _within(collimators, size, aspect)
    if _casts_shadow(beam, plane):
        inside &= beam
    return inside if inside.any() and not inside.all() else None


def _casts_shadow(beam: Bools, plane: NDArray[Any]) -> bool:
    """Tell whether the pixels bear out the collimator's edges, which some makers give in mm.

    Most of what lies behind a collimator is less exposed than almost all that lies in the beam.
    """
    beam, plane = beam[::4, ::4], plane[::4, ::4]
    if beam.all() or not beam.any():
        return False
    low, high = np.percentile(plane[beam], [10, 90])
    behind = np.percentile(plane[~beam], [25, 75])
    return bool(behind[1] < low or behind[0] > high)


def _shapes(frame: Frame, device: str) -> tuple[Shape, ...]:
    """Return the openings of the display shutter (C.7.6.11) or of the collimator (C.8.7.3)."""
    keywords = {
        "RECTANGULAR": [f"{device}{edge}Edge" for edge in EDGES],
        "CIRCULAR": [f"CenterOfCircular{device}", f"RadiusOfCircular{device}"],
        "POLYGONAL": [f"VerticesOfThePolygonal{device}"],
    }
    shapes = []
    for kind in frame.words(f"{device}Shape"):
        parts: list[Any] = [frame.numbers(keyword) for keyword in keywords.get(kind, [])]
        if not parts or any(part is None for part in parts):
            continue
        values = np.concatenate(parts)
        if kind == "RECTANGULAR":
            if values[0] >= values[1] or values[2] >= values[3]:
                continue  # a placeholder
            if device == "Collimator":
                values += [1, -1, 1, -1]  # these edges are the first pixels in the dark
        elif len(values) < (3 if kind == "CIRCULAR" else 6) or not values[2:].any():
            continue
        shapes.append((kind, tuple(values.tolist())))
    return tuple(shapes)


@lru_cache(maxsize=2)  # the frames of a run mostly share their shutters
def _within(shapes: tuple[Shape, ...], size: tuple[int, int], aspect: float) -> Bools:
    from PIL import Image, ImageDraw

    row, column = np.ogrid[1 : size[0] + 1, 1 : size[1] + 1]
    inside = np.ones(size, bool)
    for kind, values in shapes:
        if kind == "RECTANGULAR":
            top, bottom, left, right = values
            inside &= (top <= row) & (row <= bottom) & (left <= column) & (column <= right)
        elif kind == "CIRCULAR":  # the radius counts pixels along a row
            inside &= np.hypot((row - values[0]) * aspect, column - values[1]) <= values[2]
        else:
            drawing = Image.new("1", size[::-1])
            corners = [(x - 1, y - 1) for y, x in zip(values[::2], values[1::2], strict=False)]
            ImageDraw.Draw(drawing).polygon(corners, fill=1, outline=1)
            inside &= np.asarray(drawing.convert("L")) > 0
    return inside
