"""Decode the frames of a DICOM file or series into one image."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.pixels import apply_color_lut, apply_modality_lut

from ramiform.errors import InputError
from ramiform.images.axes import arrange
from ramiform.images.dicom.codecs import stored_planes
from ramiform.images.dicom.frames import Frame, is_segmentation, n_frames, read_dataset
from ramiform.images.dicom.segments import SegmentPainter
from ramiform.images.dicom.shutters import opening, padding
from ramiform.images.dicom.spacing import plane_grid
from ramiform.images.dicom.stack import Stack, stack_of
from ramiform.images.field import continue_field, is_field
from ramiform.images.image import Grid, Image, check_size
from ramiform.tree.tree import Bools

MAX_FRAMES = 200_000
Files = Sequence[Path | bytes]


def read_dicom(files: Files) -> Image:
    """Read one file, or the files of one series or concatenation in any order."""
    pairs = [(read_dataset(file, pixels=False), file) for file in files]
    pairs.sort(key=lambda pair: pair[0].get("InConcatenationNumber") or 0)
    headers, files = [header for header, _ in pairs], [file for _, file in pairs]
    _check_headers(headers)
    first = headers[0]
    samples, item = first.get("SamplesPerPixel", 1), -(-first.BitsAllocated // 8)
    painted = is_segmentation(first) and first.get("SegmentationType") != "LABELMAP"
    check_size(first.Columns, first.Rows, sum(map(n_frames, headers)) * samples, item)
    frames = [Frame(h, i, j) for i, h in enumerate(headers) for j in range(n_frames(h))]
    stack = stack_of(frames, _common_grid(frames))
    shape = int(stack.phases.max()) + 1, int(stack.slices.max()) + 1, first.Rows, first.Columns
    check_size(first.Columns, first.Rows, shape[0] * shape[1] * samples, item)

    notes, valid, segments = list(stack.notes), None, None
    if painted:
        painter = SegmentPainter(frames)
        pixels = np.zeros(shape, painter.dtype)
        for i, plane in _planes(files, frames):
            painter.paint(pixels[stack.phases[i], stack.slices[i]], plane, frames[i])
        segments = painter.segments
    else:
        pixels, unpadded = _decoded(files, frames, stack, shape)
        valid = None if is_segmentation(first) else _field(pixels, unpadded, frames, stack)
    if valid is not None:
        for phase in pixels:
            continue_field(phase, valid)
        share = f"{100 * (1 - valid.mean()):.2g}%"
        notes.append(f"left out the {share} of its pixels that its header puts outside the field")
        valid = valid[0] if shape[1] == 1 else valid
    if first.get("PhotometricInterpretation") == "MONOCHROME1":
        # Presentation LUT Shape INVERSE only restates this (PS3.3 C.7.6.1), so it is not applied.
        low, high = pixels.min(), pixels.max()
        np.subtract(high, pixels, out=pixels)
        np.add(pixels, low, out=pixels)
        notes.append("MONOCHROME1, inverted so that larger values are brighter")

    arranged = arrange(pixels, "TZYXS"[: pixels.ndim])
    name = f"DICOM series of {len(files)} files" if len(files) > 1 else "DICOM"
    private = any(header.get("BurnedInAnnotation") == "YES" for header in headers)
    return Image(
        arranged.pixels, name, stack.grid, arranged.layers, (*notes,),
        private=private, valid=valid, segments=segments,
    )  # fmt: skip


def _check_headers(headers: list[Any]) -> None:
    first = headers[0]
    if not first.get("Rows") or not first.get("Columns"):
        raise InputError("the DICOM file holds no image")
    if len({(h.get("Rows"), h.get("Columns"), h.get("SamplesPerPixel")) for h in headers}) > 1:
        raise InputError("the slices differ in size", "give each series a folder of its own")
    if sum(map(n_frames, headers)) > MAX_FRAMES:
        raise InputError(f"it has more frames than the limit of {MAX_FRAMES:,}", "export fewer")
    whole = first.get("TotalPixelMatrixRows") or 0, first.get("TotalPixelMatrixColumns") or 0
    if whole[0] > first.Rows or whole[1] > first.Columns:
        raise InputError("it is a whole slide in tiles", "export the region of the tree as TIFF")
    if "MOSAIC" in Frame(first).words("ImageType"):
        raise InputError("it is a mosaic of slices in one picture", "convert it to NIfTI")
    if "ConcatenationUID" in first:
        numbers = [header.get("InConcatenationNumber") or 1 for header in headers]
        total = max(first.get("InConcatenationTotalNumber") or 0, *numbers)
        if len(headers) < total:
            raise InputError(
                f"the image is split into {total} files, and this is only {len(headers)} of them",
                "name the folder that holds them all",
            )


def _common_grid(frames: list[Frame]) -> Grid:
    grid = plane_grid(frames[0])
    enhanced = "PerFrameFunctionalGroupsSequence" in frames[0].header
    for frame in frames[1:]:
        if frame.index and not enhanced:
            continue
        if not np.allclose(plane_grid(frame).spacing, grid.spacing, rtol=0.01):
            raise InputError("the frames differ in pixel size", "export those of one size")
    return grid


def _planes(files: Files, frames: list[Frame]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield each frame's number and stored values, holding one file at a time."""
    for file, numbers in groupby(range(len(frames)), lambda i: frames[i].file):
        planes = stored_planes(read_dataset(files[file], pixels=True))
        for i in numbers:
            yield i, next(planes)


def _decoded(
    files: Files, frames: list[Frame], stack: Stack, shape: tuple[int, ...]
) -> tuple[NDArray[Any], Bools | None]:
    """Return (phases, slices, rows, columns[, 3]) values, and where no phase has padding."""
    scales = [(f.number("RescaleSlope") or 1, f.number("RescaleIntercept") or 0) for f in frames]
    # One rising scale for all slices changes nothing that we use, and would cost memory.
    rescale = len(set(scales)) > 1 or scales[0][0] < 0
    volume, unpadded = None, None
    for i, plane in _planes(files, frames):
        header = frames[i].header
        padded = padding(plane, header)
        if padded is not None and padded.any():
            unpadded = np.ones(shape[1:], bool) if unpadded is None else unpadded
            unpadded[stack.slices[i]] &= ~padded
        if is_segmentation(header):
            pass  # a label map's palette is only for display
        elif header.get("PhotometricInterpretation") == "PALETTE COLOR":
            plane = apply_color_lut(plane, header)
        elif "ModalityLUTSequence" in header:
            plane = apply_modality_lut(plane, header)
        elif rescale:
            plane = plane.astype(np.float32) * scales[i][0] + scales[i][1]
        if volume is None:
            volume = np.zeros((*shape[:2], *plane.shape), plane.dtype.newbyteorder("="))
        volume = volume.astype(np.promote_types(volume.dtype, plane.dtype), copy=False)
        volume[stack.phases[i], stack.slices[i]] = plane
    assert volume is not None
    return volume, unpadded


def _field(
    pixels: NDArray[Any], unpadded: Bools | None, frames: list[Frame], stack: Stack
) -> Bools | None:
    """Return the pixels of each slice that show anatomy in every phase, or None if all do."""
    valid = unpadded if unpadded is not None and is_field(pixels[0], unpadded) else None
    for frame, phase, position in zip(frames, stack.phases, stack.slices, strict=True):
        if (inside := opening(frame, stack.grid, pixels[phase, position])) is not None:
            valid = np.ones(pixels.shape[1:4], bool) if valid is None else valid
            valid[position] &= inside
    return valid if valid is not None and valid.any() else None
