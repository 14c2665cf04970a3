"""Parts of an image that the user leaves out. In a stack, a region goes through every slice."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from ramiform.errors import InputError, UsageError
from ramiform.tree.tree import Bools

Region = tuple[tuple[float, float], ...]  # the (x, y) corners of a polygon, in pixels
NO_REGION = ("", "none", "no")
FURTHEST = 1e6
FORM = "A region is the corners X0,Y0,X1,Y1 of a rectangle, or three or more corners of a polygon."


def region_of(corners: ArrayLike | str) -> Region:
    """Return the polygon for two opposite corners of a rectangle, or for three or more corners."""
    given = corners
    try:
        if isinstance(corners, str):
            corners = re.split(r"[\s,]+", re.sub(r"[()\[\]]", " ", corners).strip())
        points = np.array(corners, float).reshape(-1, 2)
    except (ValueError, TypeError):
        raise UsageError(f"Cannot read the region {given!r}. {FORM}") from None
    if len(points) < 2 or not (np.abs(points) < FURTHEST).all():
        raise UsageError(f"Cannot read the region {given!r}. {FORM}")
    if len(points) == 2:
        (left, top), (right, bottom) = points.tolist()
        return (left, top), (right, top), (right, bottom), (left, bottom)
    return tuple((x, y) for x, y in points.tolist())


def regions_in(text: str) -> tuple[Region, ...]:
    """Read regions that are separated by semicolons."""
    return tuple(
        region_of(part) for part in text.split(";") if part.strip().lower() not in NO_REGION
    )


def check_regions(regions: Iterable[Region], shape: Sequence[int]) -> None:
    """Refuse a region that leaves out nothing or everything, which cannot have been meant."""
    for region in regions:
        hidden = covered([region], shape[-2:])
        if hidden.all() or not hidden.any():
            raise InputError(
                f"the region to exclude {'covers' if hidden.any() else 'lies outside'} the whole "
                f"image ({shape[-1]} × {shape[-2]} pixels)",
                "give its corners in pixels, with x = column and y = row",
            )


def covered(regions: Iterable[ArrayLike], shape: Sequence[int]) -> Bools:
    """Return the pixels of a plane that lie in any of the polygons."""
    sheet = Image.new("1", (shape[1], shape[0]))
    for corners in regions:
        ImageDraw.Draw(sheet).polygon(np.ravel(corners).tolist(), fill=1)
    return np.asarray(sheet).astype(bool)
