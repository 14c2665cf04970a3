"""The size of a TIFF's pixels: from OME, Zeiss LSM, Aperio, ImageJ, or the resolution tags."""

import re
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ramiform.content import as_xml
from ramiform.images.image import Grid, known_unit
from ramiform.images.scanimage import ScanSettings
from ramiform.tree.units import unit_named

PRINT_DPI = (
    72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400, 600, 720, 800, 1200, 1600,
    2400, 3200, 4800,
)  # fmt: skip
RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
FINEST_CHOSEN_DPI = 1200  # up to here, people pick any number to make a figure fit a page
COARSEST_DPI = 26  # a pixel of 1 mm, 1 cm or 1 inch is what writers put for "unknown"
APERIO = re.compile(r"Aperio.*?\|MPP = (\d+\.?\d*)", re.DOTALL)  # micrometres per pixel
UNEVEN = 0.1  # the share of a step by which slices may be out of place
CUBES = "the file gives no slice spacing, so slices were taken to be a pixel's width apart"


def ome_pixels(tiff: Any) -> Element | None:
    """Return the element of an OME header that describes the first image."""
    if not tiff.ome_metadata:
        return None
    return as_xml(tiff.ome_metadata.encode(), "OME").find("Image/Pixels")


def tiff_grid(tiff: Any, page: Any, stacked: bool) -> tuple[Grid, list[str]]:
    """Return the grid of a file whose first full page is ``page``, and notes."""
    ome = ome_pixels(tiff)
    if ome is not None and "PhysicalSizeX" in ome.attrib:
        return _ome_grid(ome, stacked)
    if tiff.is_lsm:
        sizes = [tiff.lsm_metadata[f"VoxelSize{axis}"] * 1e6 for axis in "XYZ"[: 2 + stacked]]
        return Grid.stated(sizes, "um", "the LSM header"), []
    if slide := APERIO.match(page.description):
        return Grid.stated([float(slide[1])] * 2, "um", "the Aperio header"), []
    # tifffile's own description takes the same keys as ImageJ's.
    described = tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]
    grid, notes = _tag_grid(page, described, tiff.is_imagej, stacked)
    if CUBES in notes and tiff.is_scanimage and (step := ScanSettings(tiff).slice_step):
        sizes = [*(1 / per_unit for per_unit in page.resolution), step]
        unit = RESOLUTION_UNITS.get(page.resolutionunit, "")
        return Grid.per_axis(sizes, [unit, unit, "um"], "the ScanImage header"), []
    if tiff.ome_metadata and ome is None:
        notes.append("its OME header is in another file, which was not read")
    return grid, notes


def _ome_grid(ome: Element, stacked: bool) -> tuple[Grid, list[str]]:
    axes = ["X", "Y" if "PhysicalSizeY" in ome.attrib else "X"]
    if stacked and float(ome.get("PhysicalSizeZ", 0)):
        axes.append("Z")
    sizes = [abs(float(ome.attrib[f"PhysicalSize{axis}"])) for axis in axes]
    units = [ome.get(f"PhysicalSize{axis}Unit", "µm") for axis in axes]
    if stacked and "Z" not in axes and (step := _step_of_planes(ome)):
        sizes.append(step[0])
        units.append(step[1])
    grid = Grid.per_axis(sizes, units, "the OME header")
    return grid, [CUBES] if stacked and len(sizes) < 3 else []


def _step_of_planes(ome: Element) -> tuple[float, str] | None:
    """Return the slice spacing and its unit, if the planes state evenly spaced positions."""
    planes = [
        plane
        for plane in ome.iter("Plane")
        if "PositionZ" in plane.attrib and plane.get("TheT") == plane.get("TheC") == "0"
    ]
    units = {plane.get("PositionZUnit", "") for plane in planes}
    if len(planes) < 2 or len(units) > 1 or known_unit(unit := units.pop())[0] is None:
        return None
    heights = {int(plane.attrib["TheZ"]): float(plane.attrib["PositionZ"]) for plane in planes}
    slices = sorted(heights)
    steps = np.diff([heights[z] for z in slices]) / np.diff(slices)
    step = abs(float(steps.mean()))
    return (step, unit) if np.ptp(steps) < 2 * UNEVEN * step else None


def _tag_grid(
    page: Any, described: Mapping[str, Any], imagej: bool, stacked: bool
) -> tuple[Grid, list[str]]:
    across, down = page.resolution if "YResolution" in page.tags else page.resolution[:1] * 2
    if not (across > 0 and down > 0):
        return Grid(), []
    sizes = [1 / across, 1 / down]
    shape_only = Grid.with_aspect(sizes[0], sizes[1], "the TIFF's aspect ratio")
    by_tag = RESOLUTION_UNITS.get(page.resolutionunit, "")
    unit = str(described.get("unit") or by_tag)
    depth = described.get("spacing")
    depth = abs(depth) if isinstance(depth, int | float) else None
    if unit_named(unit) in ("in", "cm") and not (depth and "unit" in described):
        dpi = 25.4 * across / known_unit(unit)[1]
        if _is_for_printing(dpi, unit_named(unit) == "cm", imagej or "unit" in described):
            note = f"its resolution of {dpi:.0f} dpi was taken as a setting for printing"
            return shape_only, [note] if dpi >= 200 else []
    if known_unit(unit)[0] is None and not depth:
        return shape_only, []
    if not imagej and not (depth and "unit" in described):
        source = "the TIFF resolution"
        return Grid.stated(sizes, unit, source), [CUBES] if stacked else []
    units = [unit, str(described.get("yunit", unit)), str(described.get("zunit", unit))]
    sizes.append(depth or 1)  # ImageJ leaves out a slice spacing of 1
    count = 2 + stacked
    return Grid.per_axis(sizes[:count], units[:count], "the ImageJ calibration"), []


def _is_for_printing(dpi: float, metric: bool, calibrated: bool) -> bool:
    """Tell a resolution for printers and screens from the size of a pixel in the specimen."""
    # Some writers cut the usual values down to whole pixels to the centimetre.
    per_cm = round(dpi / 2.54, 4)
    slack = 2.54 if metric and per_cm.is_integer() and per_cm % 10 else 0.0
    if any(-0.002 * usual <= usual - dpi <= max(0.002 * usual, slack) for usual in PRINT_DPI):
        return True
    if calibrated:
        return False
    return dpi < (COARSEST_DPI if metric else FINEST_CHOSEN_DPI)
