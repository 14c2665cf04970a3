"""Encode a mask so that it lies on its image in other programs."""

import gzip
from io import BytesIO

import numpy as np

from ramiform.images.image import Grid
from ramiform.tree.tree import Bools

MASK_SUFFIXES = {2: ".mask.png", 3: ".mask.nrrd"}


def mask_bytes(mask: Bools, grid: Grid) -> bytes:
    """Return a PNG of 0 and 255 for a flat mask, or an NRRD of 0 and 1 for a volume."""
    if mask.ndim == 2:
        from PIL import Image

        stream = BytesIO()
        Image.fromarray(mask * np.uint8(255)).save(stream, "PNG", compress_level=3)
        return stream.getvalue()
    vectors = np.array(grid.axes or np.eye(3)) * np.array(grid.spacing)[:, None]
    *directions, origin = (f"({x!r},{y!r},{z!r})" for x, y, z in [*vectors.tolist(), grid.origin])
    lines = [
        "NRRD0004",
        "type: uint8",
        "dimension: 3",
        "space: left-posterior-superior" if grid.axes else "space dimension: 3",
        f"sizes: {' '.join(map(str, mask.shape[::-1]))}",
        f"space directions: {' '.join(directions)}",
        f"space origin: {origin}",
        *(["space units:" + f' "{grid.unit}"' * 3] if grid.unit not in (None, "px") else []),
        "encoding: gzip",
    ]
    voxels = gzip.compress(np.ascontiguousarray(mask).view(np.uint8).ravel().data, 3, mtime=0)
    return "\n".join([*lines, "", ""]).encode() + voxels
