"""PNG, JPEG and their kin, through Pillow."""

import re
import warnings
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from ramiform.errors import InputError
from ramiform.images.image import Grid, Image, check_size, too_large

PICTURE_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM")
ORIENTATION, X_RESOLUTION, Y_RESOLUTION = 274, 282, 283  # tags of EXIF and TIFF
GIF_ASPECT = 12  # the byte of the header that gives the pixels' shape, or 0
PNG_HEAD_BYTES = 2**16
PNG_SCALE = re.compile(rb"\0\0\0.sCAL\x01([-+.\deE]+)\0([-+.\deE]+)", re.DOTALL)

# We apply our own size limit.
warnings.filterwarnings("ignore", message="Image size .* could be decompression bomb")


def read_picture(stream: BinaryIO) -> Image:
    """Read a flat picture. Its resolution is meant for printing, so it is never a spacing."""
    from PIL import Image as Pillow

    head = stream.read(PNG_HEAD_BYTES)
    stream.seek(0)
    try:
        picture: Any = Pillow.open(stream, formats=PICTURE_FORMATS)
    except Pillow.DecompressionBombError:
        raise too_large("by its header") from None
    check_size(picture.width, picture.height, len(picture.getbands()), 1)
    name, palette = picture.format, None
    if name != "MPO" and getattr(picture, "is_animated", False):
        raise InputError("the picture is an animation", "save one frame, or a TIFF stack")
    orientation, grid = picture.getexif().get(ORIENTATION, 1), _grid(picture, head)
    if picture.mode == "P":
        palette = np.reshape(picture.getpalette(), (-1, 3))
    if name == "PNG" and head[24] == 16 and picture.mode in ("RGB", "RGBA", "LA"):
        pixels = _deep_colour(stream)
    elif picture.mode == "1":
        pixels = np.asarray(picture.convert("L"))
    elif picture.mode in ("L", "I", "I;16", "F"):
        pixels = np.asarray(picture)
    else:
        pixels = np.asarray(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    layers: Any = "colour" if pixels.ndim == 3 else None
    return upright(Image(pixels, name, grid, layers, palette=palette), orientation)


def upright(image: Image, orientation: int) -> Image:
    """Turn an image as the orientation tag of EXIF and TIFF asks, and as viewers show it."""
    if orientation not in range(2, 9):
        return image
    pixels, grid = image.pixels, image.grid
    rows = len(image.shape) - 2
    if orientation >= 5:  # the stored rows are columns
        width, height, depth = grid.spacing
        pixels, grid = (
            pixels.swapaxes(rows, rows + 1),
            replace(grid, spacing=(height, width, depth)),
        )
    if orientation in (2, 3, 6, 7):
        pixels = np.flip(pixels, rows + 1)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, rows)
    notes = (*image.notes, "turned upright, as its orientation tag asks")
    return replace(image, pixels=np.ascontiguousarray(pixels), grid=grid, notes=notes)


def _deep_colour(stream: BinaryIO) -> np.ndarray:
    """Decode colour of 16 bits, of which Pillow keeps only the upper 8."""
    from imagecodecs import png_decode

    stream.seek(0)
    pixels = png_decode(stream.read())
    return pixels[..., [0, 0, 0, 1]] if pixels.shape[-1] == 2 else pixels


def _grid(picture: Any, head: bytes) -> Grid:
    """Return the size of the subject if a PNG states it, and otherwise the pixels' shape."""
    scale = PNG_SCALE.search(head.partition(b"IDAT")[0]) if picture.format == "PNG" else None
    if scale:
        body = head[scale.start() + 9 :][: head[scale.start() + 3] - 1]  # without its checksum
        return Grid.stated([float(size) for size in body.split(b"\0")], "m", "the PNG's scale")
    if picture.format == "GIF" and head[GIF_ASPECT]:
        return Grid.with_aspect(head[GIF_ASPECT] + 15, 64, "the picture's aspect ratio")
    exif = picture.getexif()
    densities = [picture.info.get(name) for name in ("aspect", "jfif_density", "dpi")]
    densities.insert(2, (exif.get(X_RESOLUTION), exif.get(Y_RESOLUTION)))
    across, down = next((pair for pair in densities if pair and all(pair)), (1, 1))
    return Grid.with_aspect(1 / float(across), 1 / float(down), "the picture's aspect ratio")
