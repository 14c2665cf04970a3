"""TIFF pictures and stacks, through tifffile."""

import logging
import math
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ramiform.errors import InputError
from ramiform.images.axes import arrange
from ramiform.images.image import Image, check_size, cut_short
from ramiform.images.pictures import ORIENTATION, upright
from ramiform.images.scanimage import ScanSettings, sort_pages
from ramiform.images.tiff_scale import ome_pixels, tiff_grid

UNNAMED = "QI"  # tifffile's letters for axes of which the file says nothing
USUAL_CHANNELS, MOST_CHANNELS = 4, 7  # ImageJ shows no more than seven together
ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # which tifffile turns into RGB

# We report a damaged file ourselves.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(stream: BinaryIO) -> Image:
    """Read a TIFF picture or stack, with its calibration if it has one."""
    with tifffile.TiffFile(stream, name="image.tif", _multifile=False) as tiff:
        parts, notes = _parts(tiff)
        series = parts[0]
        page = series.keyframe
        planes = len(parts) * math.prod(series.shape) // (page.imagewidth * page.imagelength)
        check_size(page.imagewidth, page.imagelength, planes, series.dtype.itemsize)
        if (tiff.imagej_metadata or {}).get("images", 1) > planes or _lacks_planes(series):
            raise cut_short()
        if _is_raw_scan(tiff, series):
            check_size(page.imagewidth, page.imagelength, len(tiff.pages), series.dtype.itemsize)
            pages = tiff.asarray(key=slice(None), maxworkers=1).reshape(-1, *page.shape)
            (pixels, notes), axes = sort_pages(pages, ScanSettings(tiff)), "TZCYX"
        elif len(parts) > 1:
            pixels = np.stack([part.asarray(maxworkers=1) for part in parts])
            axes = "I" + series.axes
        else:
            pixels, axes = series.asarray(maxworkers=1), series.axes
        if _is_mislabelled_stack(tiff, axes, pixels.shape):
            notes.append(f"its {len(pixels)} unnamed channels were taken as slices")
            axes = "Z" + axes[1:]
        axes = _declared(axes, pixels.shape, ome_pixels(tiff))
        pixels, axes, palette = _as_shown(pixels, axes, page, tiff.is_imagej)
        arranged = arrange(pixels, axes)
        stacked = arranged.pixels.ndim - bool(arranged.layers) == 3
        grid, remarks = tiff_grid(tiff, page, stacked)
        orientation = int(page.tags.valueof(ORIENTATION, 1))
    notes += [*arranged.notes, *remarks]
    palette = palette if arranged.layers == "colour" else None
    image = Image(arranged.pixels, "TIFF", grid, arranged.layers, (*notes,), palette)
    return upright(image, orientation)


def _parts(tiff: Any) -> tuple[list[Any], list[str]]:
    """Return the series that make up the image, and a note if there are other images."""
    full = [part for part in tiff.series if not (part.keyframe.is_reduced or part.keyframe.is_mask)]
    full = full or tiff.series
    first = full[0]
    # Slices that were appended one at a time each look like an image of their own.
    parts = [part for part in full if part.shape == first.shape]
    if first.kind == "ome" or first.axes not in ("YX", "YXS"):
        parts = [first]
    if len(parts) < len(full):
        return parts, [f"the file holds {len(full)} images, and the first was read"]
    return parts, []


def _is_raw_scan(tiff: Any, series: Any) -> bool:
    """Tell whether a file is ScanImage's, and no later program has declared its axes."""
    if not tiff.is_scanimage or series.keyframe.axes != "YX":
        return False
    return series.kind == "scanimage" or set(series.axes) <= set(UNNAMED + "YX")


def _lacks_planes(series: Any) -> bool:
    """tifffile would fill with zeros the planes that an OME header lists in vain."""
    return series.kind == "ome" and any(page is None for page in series.pages)


def _is_mislabelled_stack(tiff: Any, axes: str, shape: tuple[int, ...]) -> bool:
    """Tell whether "channels" are only what tifffile calls a stack that is saved without axes.

    They then have no names or colours, and there are very many or there is a slice spacing.
    """
    if axes != "CYX" or shape[0] <= USUAL_CHANNELS:
        return False
    if (ome := ome_pixels(tiff)) is not None:
        by_default = 'Creator="tifffile' in tiff.ome_metadata
        described = any(set(c.attrib) - {"ID", "SamplesPerPixel"} for c in ome.iter("Channel"))
        spaced = "PhysicalSizeZ" in ome.attrib
    else:
        imagej = tiff.imagej_metadata or {}
        by_default = imagej.get("ImageJ") == "1.11a" and imagej.get("mode") == "grayscale"
        described = bool({"LUTs", "Labels", "Ranges"} & set(imagej))
        spaced = "spacing" in imagej
    return by_default and not described and (spaced or shape[0] > MOST_CHANNELS)


def _declared(axes: str, shape: tuple[int, ...], ome: Any) -> str:
    """Return tifffile's axes as :func:`arrange` names them."""
    names = [axis if axis in "ZYXTS" else "C" for axis in axes]
    unnamed = [i for i, axis in enumerate(axes) if axis in UNNAMED and shape[i] > 1]
    if unnamed and "Z" not in axes:
        longest = max(unnamed, key=lambda i: shape[i])
        names[longest] = "Z" if ome is None else _share_of_set(ome, shape[longest])
    return "".join(names)


def _share_of_set(ome: Any, planes: int) -> str:
    """Return the axis along which the planes run in one file of several with one OME header."""
    for axis in "ZTC":
        if int(ome.get(f"Size{axis}", 1)) == planes:
            return axis
    raise InputError(
        "the file holds only a part of an OME-TIFF that is spread over several files",
        "open the whole in Fiji, and save it as one TIFF",
    )


def _as_shown(
    pixels: NDArray[Any], axes: str, page: Any, imagej: bool
) -> tuple[NDArray[Any], str, NDArray[Any] | None]:
    """Return grey or RGB(A) values in which larger is brighter, their axes, and any palette."""
    kind = page.photometric
    # In ImageJ, a palette only tints the values for display.
    if kind == PHOTOMETRIC.PALETTE and not imagej and page.colormap is not None:
        colours = page.colormap.T
        palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        indices = pixels.take(0, axes.index("S")) if "S" in axes else pixels
        indices = indices.view(np.uint8) if indices.dtype == bool else indices
        return palette[indices], axes.replace("S", "") + "S", palette
    if "S" not in axes:
        return _inverted(pixels) if kind == PHOTOMETRIC.MINISWHITE else pixels, axes, None

    samples, axes = np.moveaxis(pixels, axes.index("S"), -1), axes.replace("S", "")
    count = samples.shape[-1]
    has_alpha = len(page.extrasamples) == 1 and page.extrasamples[0] in ALPHA
    if kind == PHOTOMETRIC.SEPARATED and count >= 4:  # cyan, magenta, yellow and black ink
        light = _inverted(samples[..., :4]).astype(np.float32)
        rgb = light[..., :3] * light[..., 3:] / max(light.max(), 1e-30)
        return rgb.astype(samples.dtype), axes + "S", None
    if kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and page.compression in JPEGS):
        return samples, axes + ("S" if count == 3 + has_alpha else "C"), None
    if kind in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB):
        return samples[..., 0], axes, None  # the lightness
    if kind == PHOTOMETRIC.MINISWHITE:
        samples[..., 0] = _inverted(samples[..., 0])
    if count == 2 and has_alpha:
        return samples[..., [0, 0, 0, 1]], axes + "S", None
    return samples, axes + "C", None


def _inverted(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.nanmax(pixels) - pixels if pixels.dtype.kind == "f" else ~pixels
