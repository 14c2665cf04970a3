"""DICOM files and series. Only pixels and geometry leave this module, never a header's text."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut

from ramiform.errors import InputError
from ramiform.images.dicom_codecs import decoder_for
from ramiform.images.image import Grid, Image, check_size
from ramiform.tree.tree import Floats

# In order of preference (PS3.3 10.7.1). Each is "between rows \ between columns", in mm.
SPACINGS = {
    "PixelSpacing": "DICOM Pixel Spacing",
    "ImagerPixelSpacing": "DICOM Imager Pixel Spacing (at the detector, so magnified)",
    "NominalScannedPixelSpacing": "DICOM Nominal Scanned Pixel Spacing (on the film, so magnified)",
}
GROUPS = {
    "PixelSpacing": "PixelMeasuresSequence",
    "SpacingBetweenSlices": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "ImagerPixelSpacing": "FramePixelDataPropertiesSequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
}
PROJECTIONS = ("CR", "DX", "MG", "XA", "RF", "US", "OP", "XC")
SLICE_TOLERANCE = 0.1  # of the slice spacing

# pydicom's warnings quote the values that they object to, identifiers among them.
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")


@dataclass(frozen=True)
class _Frame:
    """One plane of one file."""

    header: Any
    file: int
    index: int

    def get(self, keyword: str) -> Any:
        """Look in this frame's functional groups, in the shared ones, then at the top level."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or []
        shared = self.header.get("SharedFunctionalGroupsSequence") or []
        for groups in (*own[self.index : self.index + 1], *shared):
            for item in groups.get(GROUPS.get(keyword, "PixelMeasuresSequence")) or []:
                if item.get(keyword) is not None:
                    return item.get(keyword)
        return self.header.get(keyword)

    def numbers(self, keyword: str, count: int) -> Floats | None:
        try:
            values = np.array(self.get(keyword), float).ravel()
        except (TypeError, ValueError):
            return None
        return values if len(values) == count and np.isfinite(values).all() else None


def series_key(content: Path | bytes) -> tuple[Any, ...] | None:
    """Return what the slices of one volume share, or None for a file that stands alone."""
    try:
        frame = _Frame(_read(content, pixels=False), 0, 0)
        orientation = frame.numbers("ImageOrientationPatient", 6)
        if orientation is None or _n_frames(frame.header) > 1 or _is_projection(frame.header):
            return None
        # Left as bytes: pydicom would log an identifier that it finds malformed.
        series = frame.header.get_item("SeriesInstanceUID")
        return series and series.value, *(orientation.round(2) + 0.0).tolist()
    except Exception:  # it is refused, with the reason, when it is read
        return None


def read_dicom(files: Sequence[Path | bytes]) -> Image:
    """Read one file, or the slices of one series in any order."""
    headers = [_read(file, pixels=False) for file in files]
    first = headers[0]
    if not first.get("Rows") or not first.get("Columns"):
        raise InputError("the DICOM file holds no image")
    if len({(h.get("Rows"), h.get("Columns"), h.get("SamplesPerPixel")) for h in headers}) > 1:
        raise InputError("the slices differ in size", "give each series a folder of its own")
    samples, item = first.get("SamplesPerPixel", 1), -(-first.BitsAllocated // 8)
    check_size(first.Columns, first.Rows, sum(map(_n_frames, headers)) * samples, item)
    frames = [_Frame(h, i, j) for i, h in enumerate(headers) for j in range(_n_frames(h))]

    grid = _plane_grid(frames[0])
    notes: list[str] = []
    cine = len(frames) > 1 and (
        _is_projection(first) or "FrameTime" in first or "FrameTimeVector" in first
    )
    slots = np.arange(len(frames))
    if len(frames) > 1 and not cine:
        grid, slots, notes = _stack(frames, grid)
        check_size(first.Columns, first.Rows, (int(slots.max()) + 1) * samples, item)
    pixels = _decode(files, frames, slots)
    if first.get("PhotometricInterpretation") == "MONOCHROME1":
        # Presentation LUT Shape INVERSE only restates this (PS3.3 C.7.6.1), so it is not applied.
        low, high = pixels.min(), pixels.max()
        pixels = high - pixels + low
        notes.append("MONOCHROME1, inverted so that larger values are brighter")

    layers: Any = "colour" if pixels.ndim == 4 else None
    if cine:
        pixels, layers = np.moveaxis(pixels[..., 1] if layers else pixels, 0, -1), "frame"
    elif len(pixels) == 1:
        pixels = pixels[0]
    name = f"DICOM series of {len(files)} files" if len(files) > 1 else "DICOM"
    private = any(header.get("BurnedInAnnotation") == "YES" for header in headers)
    return Image(pixels, name, grid, layers, (*notes,), private=private)


def _read(content: Path | bytes, pixels: bool) -> Any:
    stream = BytesIO(content) if isinstance(content, bytes) else content
    return pydicom.dcmread(stream, stop_before_pixels=not pixels, force=True)


def _n_frames(header: Any) -> int:
    return max(int(header.get("NumberOfFrames") or 1), 1)


def _is_projection(header: Any) -> bool:
    placed = "PerFrameFunctionalGroupsSequence" in header and (
        _Frame(header, 0, 0).get("ImagePositionPatient") is not None
    )
    sectional = placed or header.get("ImagePositionPatient") is not None
    return header.get("Modality") in PROJECTIONS and not sectional


def _plane_grid(frame: _Frame) -> Grid:
    found = {
        keyword: values
        for keyword in SPACINGS
        if (values := frame.numbers(keyword, 2)) is not None and (values > 0).all()
    }
    if not found:
        return Grid()
    keyword, values = next(iter(found.items()))
    source = SPACINGS[keyword]
    if keyword == "PixelSpacing" and len(found) > 1:
        same = any(np.allclose(values, other) for other in list(found.values())[1:])
        source += " (equal to the detector's, so magnified)" if same else " (calibrated)"
    return Grid.stated(values[::-1].tolist(), "mm", source)


def _stack(frames: list[_Frame], grid: Grid) -> tuple[Grid, Any, list[str]]:
    """Return the volume's grid, each frame's slice number, and notes."""
    first = frames[0]
    stated = first.numbers("SpacingBetweenSlices", 1)
    if stated is None or not stated[0]:
        stated = first.numbers("SliceThickness", 1)
    nominal = 0.0 if stated is None else abs(float(stated[0]))
    orientation = first.numbers("ImageOrientationPatient", 6)
    placed = [frame.numbers("ImagePositionPatient", 3) for frame in frames]
    one_file = frames[-1].file == 0
    per_frame = not one_file or "PerFrameFunctionalGroupsSequence" in first.header
    if orientation is None or not per_frame or any(position is None for position in placed):
        if not one_file:
            raise InputError("some slices do not state their position", "export the series again")
        spacing = (*grid.spacing[:2], nominal if nominal and grid.unit == "mm" else grid.spacing[0])
        basis = "their stated spacing" if nominal else "the pixel size"
        note = f"the frames have no positions, so they were stacked in order at {basis}"
        return replace(grid, spacing=spacing), np.arange(len(frames)), [note]

    positions = np.array(placed)
    normal = np.cross(orientation[:3], orientation[3:])
    height = positions @ normal
    gaps = np.diff(np.sort(height))
    distinct = gaps[gaps > 1e-3]
    # A segmentation leaves out its empty slices, and repeats a slice for each segment.
    sparse = first.header.get("Modality") == "SEG"
    if sparse and not len(distinct):
        return grid, np.zeros(len(frames), int), []
    if len(distinct) < len(gaps) and not sparse:
        raise InputError(
            "several slices lie at one position", "keep one phase, echo or copy of the series"
        )
    step = min(distinct.min(), nominal or np.inf) if sparse else np.median(distinct)
    slots = np.round((height - height.min()) / np.ptp(height) * round(np.ptp(height) / step))
    low = positions[height.argmin()]
    stride = (positions[height.argmax()] - low) / slots.max()  # oblique if the gantry was tilted
    length = float(np.linalg.norm(stride))
    astray = np.linalg.norm(low + slots[:, None] * stride - positions, axis=1).max()
    if astray > SLICE_TOLERANCE * length or (not sparse and slots.max() != len(frames) - 1):
        raise InputError(
            f"the slices are unevenly spaced ({distinct.min():.3g} to {distinct.max():.3g} mm)",
            "add the missing slices, or resample the series",
        )
    if grid.unit == "mm":
        axes = np.array([orientation[:3], orientation[3:], stride / length])
        grid = Grid(
            (*grid.spacing[:2], length),
            "mm",
            f"{grid.source} and the slice positions",
            tuple(low.tolist()),
            tuple(map(tuple, axes.tolist())),
        )
    return grid, slots.astype(int), []


def _decode(files: Sequence[Path | bytes], frames: list[_Frame], slots: Any) -> np.ndarray:
    """Return (slices, rows, columns[, 3]) values, after the modality's rescaling."""
    by_file = defaultdict(list)
    for frame, slot in zip(frames, slots, strict=True):
        by_file[frame.file].append((frame, slot))
    scalings = [(frame.get("RescaleSlope"), frame.get("RescaleIntercept")) for frame in frames]
    # One rising scale for all slices changes nothing that we use, and would cost memory.
    rescale = len(set(scalings)) > 1 or float(scalings[0][0] or 1) < 0
    volume = None
    for file, placed in by_file.items():
        dataset = _read(files[file], pixels=True)
        planes = _planes(dataset)
        for frame, slot in placed:
            plane = next(planes)
            if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
                plane = apply_color_lut(plane, dataset)
            elif "ModalityLUTSequence" in dataset:
                plane = apply_modality_lut(plane, dataset)
            elif rescale:
                slope, intercept = frame.get("RescaleSlope"), frame.get("RescaleIntercept")
                plane = plane.astype(np.float32) * float(slope or 1) + float(intercept or 0)
            if volume is None:
                volume = np.zeros((slots.max() + 1, *plane.shape), plane.dtype)
            if segment := frame.get("ReferencedSegmentNumber"):
                volume[slot][plane > dataset.get("MaximumFractionalValue", 1) // 2] = segment
            else:
                volume[slot] = plane
    assert volume is not None
    return volume


def _planes(dataset: Any) -> Any:
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if syntax is None:  # an old file without its preamble
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        syntax = uid.ImplicitVRLittleEndian if implicit else explicit
        dataset.file_meta.TransferSyntaxUID = syntax
    try:
        decoder = decoder_for(syntax)
    except NotImplementedError:
        raise InputError(
            "the DICOM file's compression is not supported", "export it uncompressed"
        ) from None
    return (plane for plane, _ in decoder.iter_array(dataset))
