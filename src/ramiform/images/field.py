"""The field of an image: the pixels that show anatomy, as opposed to padding around them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.images.image import Image
from ramiform.tree.tree import Bools

BLOCK = 8  # pixels; the continuation is made from means of blocks, which hold little noise
FEW_LEVELS = 16  # an image with no more values is a drawing, and has an exact background
BROAD = 16  # most of a field lies in squares that span one such part of the image


def is_field(pixels: NDArray[Any], valid: Bools) -> bool:
    """Tell a field within padding from a mask or a cut-out tree whose background is "padding".

    pixels, valid: (planes, rows, columns).
    """
    from scipy.ndimage import maximum_filter, minimum_filter

    fullest = int(np.count_nonzero(valid, axis=(1, 2)).argmax())
    inside = valid[fullest]
    side = max(min(inside.shape) // BROAD, 3)
    broad = maximum_filter(minimum_filter(inside, side), side)
    if broad.sum() <= inside.sum() / 2:
        return False
    first = pixels[fullest][inside][0]
    return any((plane[own] != first).any() for plane, own in zip(pixels, valid, strict=True))


def continue_field(pixels: NDArray[Any], valid: Bools) -> None:
    """Overwrite the pixels that are not valid with what lies nearest, so that no edge shows.

    pixels: (planes, rows, columns[, layers]). valid: (planes, rows, columns).
    """
    for layer in np.moveaxis(pixels, -1, 0) if pixels.ndim == 4 else [pixels]:
        sample = _sample(layer, valid)
        typical = np.sort(sample)[len(sample) // 2]
        drawn = len(np.unique(sample)) <= FEW_LEVELS
        for plane, inside in zip(layer, valid, strict=True):
            if drawn or not inside.any():
                plane[~inside] = typical
            elif not inside.all():
                plane[~inside] = _continuation(plane, inside)


def without_gaps(image: Image) -> Image:
    """Take NaN in a grey image, which registration and stitching leave, as padding."""
    pixels = image.pixels
    if pixels.dtype.kind != "f" or not np.isnan(pixels.min()):
        return image
    flat = len(image.shape) == 2
    planes = pixels[None] if flat else pixels
    first = planes[..., 0] if image.layers else planes
    valid = ~np.isnan(planes).any(axis=-1) if image.layers else ~np.isnan(planes)
    if not is_field(first, valid) or len(np.unique(_sample(first, valid))) <= FEW_LEVELS:
        return image
    planes = planes if planes.flags.writeable else planes.copy()
    continue_field(planes, valid)
    pixels, valid = (planes[0], valid[0]) if flat else (planes, valid)
    share = f"{100 * (1 - valid.mean()):.2g}%"
    notes = (*image.notes, f"left out the {share} of its pixels that are NaN")
    valid = valid if image.valid is None else valid & image.valid
    return replace(image, pixels=pixels, valid=valid, notes=notes)


def _sample(planes: NDArray[Any], valid: Bools) -> NDArray[Any]:
    """Return valid pixels from a few planes that have any."""
    used = np.flatnonzero(valid.any(axis=(1, 2)))
    return np.concatenate([planes[i][valid[i]] for i in used[:: -(-len(used) // 4)]])


def _continuation(plane: NDArray[Any], inside: Bools) -> NDArray[Any]:
    from scipy.ndimage import distance_transform_edt, map_coordinates

    def block_sums(values: NDArray[Any]) -> NDArray[Any]:
        for axis, size in enumerate(plane.shape):
            values = np.add.reduceat(values, np.arange(0, size, BLOCK), axis, dtype=float)
        return values

    counts = block_sums(inside)
    means = block_sums(np.where(inside, plane, 0)) / counts.clip(1)
    nearest = distance_transform_edt(counts == 0, return_distances=False, return_indices=True)
    places = (np.array(np.nonzero(~inside)) + 0.5) / BLOCK - 0.5
    return map_coordinates(means[tuple(nearest)], places, order=1, mode="nearest")
