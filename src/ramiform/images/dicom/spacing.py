"""The size of a DICOM frame's pixels in the patient (PS3.3 10.7 and C.8.5.5)."""

from typing import Any

import numpy as np

from ramiform.images.dicom.frames import PROJECTIONS, Frame
from ramiform.images.image import Grid
from ramiform.tree.tree import Floats

# Spacings at the detector or on the film, where everything is magnified.
MAGNIFIED = {
    "ImagerPixelSpacing": "DICOM Imager Pixel Spacing",
    "NominalScannedPixelSpacing": "DICOM Nominal Scanned Pixel Spacing",
    "ImagePlanePixelSpacing": "DICOM Image Plane Pixel Spacing",  # in radiotherapy
}
MAX_MAGNIFICATION = 20.0
TISSUE, CENTIMETRES = 1, 3  # codes of an ultrasound region's format and unit


def plane_grid(frame: Frame) -> Grid:
    """Return the grid within a frame, from the best that its header states."""
    if regions := tissue_regions(frame.header):
        return Grid.stated(_region_scale(regions[0]), "cm", "the DICOM ultrasound region")
    in_object = _spacing(frame, "ObjectPixelSpacingInCenterOfBeam")
    if in_object is not None:
        return Grid.stated(in_object.tolist(), "mm", "DICOM Object Pixel Spacing (calibrated)")

    own = _spacing(frame, "PixelSpacing")
    found = {name: _spacing(frame, keyword) for keyword, name in MAGNIFIED.items()}
    magnified = {name: values for name, values in found.items() if values is not None}
    if own is not None:
        copied = any(np.allclose(own, values, rtol=1e-3) for values in magnified.values())
        if copied and not frame.get("PixelSpacingCalibrationType"):
            return _in_patient(own, frame, "DICOM Pixel Spacing, which equals the detector's")
        source = "DICOM Pixel Spacing"
        if magnified or frame.get("PixelSpacingCalibrationType"):
            source += " (calibrated)"
        elif frame.header.get("Modality") in PROJECTIONS and (_magnification(frame) or 1) > 1:
            source += " (the file does not say whether it allows for magnification)"
        return Grid.stated(own.tolist(), "mm", source)
    for name, values in magnified.items():
        return _in_patient(values, frame, name)
    aspect = _spacing(frame, "PixelAspectRatio")
    if aspect is None:
        return Grid()
    return Grid.with_aspect(float(aspect[0]), float(aspect[1]), "DICOM Pixel Aspect Ratio")


def _spacing(frame: Frame, keyword: str) -> Floats | None:
    """Return (x, y). DICOM gives the step between rows first."""
    values = frame.numbers(keyword, 2)
    return values[::-1] if values is not None and (values > 0).all() else None


def _in_patient(at_detector: Floats, frame: Frame, source: str) -> Grid:
    factor = _magnification(frame)
    if factor is None:
        return Grid.stated(at_detector.tolist(), "mm", f"{source} (so magnified)")
    source += f", divided by the stated magnification of {factor:.4g}"
    return Grid.stated((at_detector / factor).tolist(), "mm", source)


def _magnification(frame: Frame) -> float | None:
    factors = [frame.number("EstimatedRadiographicMagnificationFactor") or 0.0]
    to_detector = frame.number("DistanceSourceToDetector") or frame.number("RTImageSID") or 0.0
    for keyword in ("DistanceSourceToPatient", "DistanceSourceToIsocenter", "RadiationMachineSAD"):
        if to_patient := frame.number(keyword):
            factors.append(to_detector / to_patient)
    return next((factor for factor in factors if 1 <= factor <= MAX_MAGNIFICATION), None)


def tissue_regions(header: Any) -> list[Any]:
    """Return the ultrasound regions that show anatomy at the scale of the largest, largest first.

    The rest of the screen holds text, scales, traces over time, or a second view at another zoom.
    """
    regions = [
        region
        for region in header.get("SequenceOfUltrasoundRegions") or []
        if region.get("RegionSpatialFormat", TISSUE) == TISSUE
        and region.get("PhysicalUnitsXDirection") == CENTIMETRES
        and region.get("PhysicalUnitsYDirection") == CENTIMETRES
        and all(_region_scale(region))
    ]

    def area(region: Any) -> int:
        rows, columns = region_box(region, header)
        return int((rows.stop - rows.start) * (columns.stop - columns.start))

    regions.sort(key=area, reverse=True)
    return [r for r in regions if np.allclose(_region_scale(r), _region_scale(regions[0]), 1e-3, 0)]


def region_box(region: Any, header: Any) -> tuple[slice, slice]:
    """Return a region's rows and columns. Its corners count from 0 and lie inside it."""
    top, left = region.get("RegionLocationMinY0") or 0, region.get("RegionLocationMinX0") or 0
    bottom = region.get("RegionLocationMaxY1") or header.Rows - 1
    right = region.get("RegionLocationMaxX1") or header.Columns - 1
    return slice(top, bottom + 1), slice(left, right + 1)


def _region_scale(region: Any) -> list[float]:
    return [abs(region.get(f"PhysicalDelta{axis}") or 0.0) for axis in "XY"]
