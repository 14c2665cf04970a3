"""PNG, JPEG and their kin through Pillow; TIFF and its stacks through tifffile."""

import logging
import math
import warnings
from typing import Any, BinaryIO, Literal

import numpy as np

from ramiform.errors import InputError
from ramiform.images.image import Grid, Image, check_size, known_unit, too_large
from ramiform.tree.units import unit_factor

PICTURE_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM")
PRINT_DPI = (72, 96, 100, 120, 144, 150, 200, 240, 300, 400, 600, 1200, 2400)
FINEST_PRINT_DPI = 5000  # finer than any printer, so it comes from a microscope
MAX_CHANNELS = 4  # a lone, longer axis of "channels" is a stack that was saved without axis names

# We apply our own size limit, and report a damaged file ourselves.
warnings.filterwarnings("ignore", message="Image size .* could be decompression bomb")
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_picture(stream: BinaryIO) -> Image:
    """Read a flat picture. Its resolution is meant for printing, so it is never a spacing."""
    from PIL import ExifTags, ImageOps
    from PIL import Image as Pillow

    try:
        picture: Any = Pillow.open(stream, formats=PICTURE_FORMATS)
    except Pillow.DecompressionBombError:
        raise too_large("by its header") from None
    check_size(picture.width, picture.height, len(picture.getbands()), 1)
    name, notes, palette = picture.format, [], None
    if name != "MPO" and getattr(picture, "is_animated", False):
        raise InputError("the picture is an animation", "save one frame, or a TIFF stack")
    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
        notes.append("turned upright, as its EXIF orientation asks")
    if picture.mode == "P":
        palette = np.reshape(picture.getpalette(), (-1, 3))
    if picture.mode == "1":
        picture = picture.convert("L")
    elif picture.mode not in ("L", "I", "I;16", "F"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    pixels = np.asarray(picture)
    return Image(pixels, name, Grid(), "colour" if pixels.ndim == 3 else None, (*notes,), palette)


def read_tiff(stream: BinaryIO) -> Image:
    """Read a TIFF picture or stack, with ImageJ's or OME's calibration if it has one."""
    import tifffile

    with tifffile.TiffFile(stream, name="image.tif", _multifile=False) as tiff:
        series, notes = tiff.series[0], []
        page: Any = series.keyframe
        # Slices that were appended one at a time each look like an image of their own.
        parts = [part for part in tiff.series if part.shape == series.shape]
        if tiff.is_ome or series.axes not in ("YX", "YXS"):
            parts = [series]
        if len(parts) < len(tiff.series):
            notes.append(f"the file holds {len(tiff.series)} images, and the first was read")
        planes = len(parts) * math.prod(series.shape) // (page.imagewidth * page.imagelength)
        check_size(page.imagewidth, page.imagelength, planes, series.dtype.itemsize)
        imagej = tiff.imagej_metadata or {}
        if imagej.get("images", 1) > planes:
            raise InputError("the stack ends before its last slice", "copy or export it again")
        pixels, axes = series.asarray(maxworkers=1), series.axes
        if len(parts) > 1:
            pixels, axes = np.stack([part.asarray(maxworkers=1) for part in parts]), "Z" + axes
        timed = tiff.is_ome or "finterval" in imagej or "fps" in imagej
        pixels, layers = _arranged(pixels, axes, timed)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            pixels = -pixels if pixels.dtype.kind == "f" else ~pixels
        if layers == "colour" and pixels.shape[-1] == 2 and any(page.extrasamples):
            pixels = pixels[..., [0, 0, 0, 1]]  # grey and alpha
        if layers == "colour" and pixels.shape[-1] not in (3, 4):
            layers = "channel"
        stacked = pixels.ndim - bool(layers) == 3
        grid = _ome_grid(tiff.ome_metadata) if tiff.ome_metadata else _tag_grid(page, imagej)
        if stacked and grid.source == "the TIFF resolution":
            notes.append("the file gives no slice spacing, so voxels were taken as cubes")
    return Image(pixels, "TIFF", grid, layers, (*notes,))


def _arranged(
    pixels: np.ndarray, axes: str, timed: bool
) -> tuple[np.ndarray, Literal["colour", "channel", "frame"] | None]:
    """Put the axes in the order ([z,] y, x[, layer])."""
    others = [axis for axis, n in zip(axes, pixels.shape, strict=True) if n > 1 or axis in "YX"]
    pixels = pixels.reshape([pixels.shape[axes.index(axis)] for axis in others])
    extra = [i for i, axis in enumerate(others) if axis not in "YX"]

    def could_be_depth(i: int) -> bool:
        few = pixels.shape[i] <= MAX_CHANNELS
        return not ((others[i] in "CS" and few) or (others[i] == "T" and timed))

    depth = [i for i in extra if others[i] == "Z"] or [i for i in extra if could_be_depth(i)][:1]
    layer = [i for i in extra if i not in depth]
    if len(layer) > 1:
        raise InputError(
            f"the TIFF has too many axes ({''.join(others)})", "save one time point or one channel"
        )
    pixels = pixels.transpose([*depth, others.index("Y"), others.index("X"), *layer])
    if not layer:
        return pixels, None
    axis = others[layer[0]]
    return pixels, "colour" if axis == "S" else "frame" if axis == "T" else "channel"


def _ome_grid(description: str) -> Grid:
    from defusedxml.ElementTree import fromstring

    sizes = fromstring(description).find(".//{*}Pixels").attrib
    axes = [axis for axis in "XYZ" if f"PhysicalSize{axis}" in sizes]
    if axes[:2] != ["X", "Y"]:
        return Grid()
    units = [sizes.get(f"PhysicalSize{axis}Unit", "µm") for axis in axes]
    spacing = [
        float(sizes[f"PhysicalSize{axis}"]) * _factor(unit, units[0])
        for axis, unit in zip(axes, units, strict=True)
    ]
    source = "the OME header" if len(axes) == 3 else "the TIFF resolution"
    return Grid.stated(spacing, units[0], source)


def _tag_grid(page: Any, imagej: dict[str, Any]) -> Grid:
    if "XResolution" not in page.tags or not all(page.resolution):
        return Grid()
    spacing = [1 / per_unit for per_unit in page.resolution]
    spelling = imagej.get("unit") or {2: "inch", 3: "cm"}.get(page.resolutionunit)
    unit, factor = known_unit(spelling)
    if spelling in ("inch", "cm"):
        dpi = 25.4 / (spacing[0] * factor)
        usual = any(math.isclose(dpi, printed, rel_tol=0.002) for printed in PRINT_DPI)
        if usual or (dpi < FINEST_PRINT_DPI and not imagej):
            return Grid()
    if not imagej:
        return Grid.stated(spacing, spelling, "the TIFF resolution") if unit else Grid()
    if unit is None and "spacing" not in imagej:
        return Grid()
    # ImageJ leaves out a slice spacing of 1.
    spacing.append(abs(imagej.get("spacing", 1)))
    spacing[1] *= _factor(imagej.get("yunit"), spelling)
    spacing[2] *= _factor(imagej.get("zunit"), spelling)
    return Grid.stated(spacing, spelling, "the ImageJ calibration")


def _factor(own: object, common: object) -> float:
    """Return the factor from one axis's own unit to the unit of the first axis."""
    (source, to_source), (target, to_target) = known_unit(own), known_unit(common)
    between = unit_factor(source, target)
    return 1.0 if between is None else to_source * between / to_target
