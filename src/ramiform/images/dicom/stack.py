"""Where each frame of a DICOM image belongs, in depth and in time."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
from pydicom.datadict import keyword_for_tag

from ramiform.errors import InputError
from ramiform.images.dicom.frames import PROJECTIONS, Frame, is_segmentation
from ramiform.images.dicom.series import SAME_DIRECTION
from ramiform.images.image import Grid
from ramiform.tree.tree import Floats, Ints

SLICE_TOLERANCE = 0.1  # of the slice spacing
SAME_PLACE = 2e-3  # mm
FEW_GAPS = 3  # so few slices of a segmentation say nothing about their spacing
DEPTH_VECTORS = ("GridFrameOffsetVector", "SliceLocationVector")
UNDECLARED = {"PageNumberVector", "FrameLabelVector"}  # vectors that merely count the frames
CINE = ("FrameTime", "FrameTimeVector", "CineRate", "RecommendedDisplayFrameRate")
# What tells apart the frames at one position, in the order in which they are sorted.
PHASES = (
    "TemporalPositionIndex", "TemporalPositionIdentifier", "NominalCardiacTriggerDelayTime",
    "TriggerTime", "EchoNumbers", "EchoTime", "EffectiveEchoTime", "FrameReferenceTime",
    "AcquisitionNumber", "AcquisitionTime",
)  # fmt: skip


@dataclass(frozen=True)
class Stack:
    """The grid of the whole, and for each frame its slice and its phase: a time point or echo."""

    grid: Grid
    slices: Ints
    phases: Ints
    notes: tuple[str, ...] = ()


def stack_of(frames: list[Frame], grid: Grid) -> Stack:
    """Lay out the frames, whose pixels have this grid. Only what declares depth becomes depth."""
    flat = np.zeros(len(frames), int)
    if len(frames) == 1:
        return Stack(grid, flat, flat)
    for system in ("Patient", "Volume"):
        located = _positions(frames, system)
        if located is not None:
            return _by_position(frames, grid, *located, in_patient=system == "Patient")
    first = frames[0]
    if frames[-1].file and "ConcatenationUID" not in first.header:
        raise InputError("some slices do not state their position", "export the series again")
    if is_segmentation(first.header):
        return Stack(grid, flat, _source_frames(frames))
    offsets, notes = _offsets(frames, grid)
    if offsets is None:
        return Stack(grid, flat, np.arange(len(frames)))
    orientation = first.numbers("ImageOrientationPatient", 6)
    origin = first.numbers("ImagePositionPatient", 3)
    in_patient = orientation is not None and origin is not None
    if orientation is None or origin is None:
        orientation, origin = np.eye(3)[:2].ravel(), np.zeros(3)
    positions = origin + offsets[:, None] * np.cross(orientation[:3], orientation[3:])
    stack = _by_position(frames, grid, positions, orientation, in_patient=in_patient)
    if notes:
        return replace(stack, grid=replace(stack.grid, source=grid.source), notes=(*notes,))
    return stack


def _positions(frames: list[Frame], system: str) -> tuple[Floats, Floats] | None:
    """Return each frame's own position, and the orientation of all, if they are parallel slices."""
    first = frames[0]
    one_each = len({frame.file for frame in frames}) == len(frames)
    if not one_each and "PerFrameFunctionalGroupsSequence" not in first.header:
        return None
    positions = [frame.numbers(f"ImagePosition{system}", 3) for frame in frames]
    orientations = [frame.numbers(f"ImageOrientation{system}", 6) for frame in frames]
    if any(values is None for values in (*positions, *orientations)):
        return None
    cosines = np.array(orientations)
    if np.ptp(cosines, axis=0).max() > 2 * SAME_DIRECTION:
        raise InputError(
            "the frames face different ways, so they are no volume", "export one stack, or one view"
        )
    return np.array(positions), np.median(cosines, axis=0)


def _offsets(frames: list[Frame], grid: Grid) -> tuple[Floats | None, list[str]]:
    """Return the depth of frames without positions, or None if they are times or views."""
    first = frames[0]
    pointers = first.numbers("FrameIncrementPointer")
    varying = set() if pointers is None else {keyword_for_tag(int(tag)) for tag in pointers}
    for keyword in DEPTH_VECTORS:
        if (depths := first.numbers(keyword, len(frames))) is not None and np.ptp(depths):
            return depths - depths[0], []
    between = first.number("SpacingBetweenSlices")
    numbers = first.numbers("SliceVector", len(frames))  # nuclear medicine
    if numbers is None:
        timed = varying - UNDECLARED or any(first.get(keyword) for keyword in CINE)
        if timed or (first.header.get("Modality") in PROJECTIONS and not between):
            return None, []
        numbers = np.arange(len(frames), dtype=float)
    step = between or first.number("SliceThickness")
    if grid.unit != "mm":
        step = None
    basis = "their stated spacing" if step else "the pixel size"
    note = f"the frames have no positions, so they were stacked in order at {basis}"
    return (numbers - numbers[0]) * (step or grid.spacing[0]), [note]


def _by_position(
    frames: list[Frame], grid: Grid, positions: Floats, orientation: Floats, *, in_patient: bool
) -> Stack:
    height = positions @ np.cross(orientation[:3], orientation[3:])
    order = np.argsort(height, kind="stable")
    gaps = np.diff(height[order])
    apart = gaps > SAME_PLACE
    # A segmentation leaves out its empty slices, and repeats a slice for each segment.
    sparse = is_segmentation(frames[0].header)
    slices = np.zeros(len(frames), int)
    if sparse and apart.any():
        slices[order[1:]] = np.round(gaps / _sparse_step(gaps[apart], frames[0])).cumsum()
    else:
        slices[order[1:]] = apart.cumsum()
    phases = _phases(frames, slices)
    if not apart.any():
        return Stack(grid, slices, phases)

    low = positions[order[0]]
    stride = (positions[order[-1]] - low) / max(slices.max(), 1)  # oblique if the gantry was tilted
    length = float(np.linalg.norm(stride))
    astray = np.linalg.norm(low + slices[:, None] * stride - positions, axis=1).max()
    if astray > SLICE_TOLERANCE * length:
        least, most = gaps[apart].min(), gaps[apart].max()
        if most - least < 0.01 * least:
            raise InputError("the slices do not lie in one straight stack", "resample the series")
        raise InputError(
            f"the slices are unevenly spaced ({least:.3g} to {most:.3g} mm)",
            "add the missing slices, or resample the series",
        )
    if grid.unit != "mm":
        return Stack(grid, slices, phases)
    grid = Grid((*grid.spacing[:2], length), "mm", f"{grid.source} and the slice positions")
    if in_patient:
        axes = np.array([orientation[:3], orientation[3:], stride])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        grid = replace(grid, origin=tuple(low.tolist()), axes=tuple(map(tuple, axes.tolist())))
    return Stack(grid, slices, phases)


def _sparse_step(gaps: Floats, frame: Frame) -> float:
    """Return the spacing of slices of which some are left out, so that each gap is a multiple.

    A slice's thickness is not its spacing, and serves only where nothing else fits.
    """
    seen = float(np.mean(gaps[gaps < 1.2 * gaps.min()]))
    stated = [abs(frame.number(name) or 0) for name in ("SpacingBetweenSlices", "SliceThickness")]
    steps = [stated[0], seen, stated[1]] if len(gaps) <= FEW_GAPS else [seen, *stated]
    for step in filter(None, steps):
        multiples = gaps / step
        if np.abs(multiples - multiples.round().clip(1)).max() <= SLICE_TOLERANCE:
            return step
    return seen


def _phases(frames: list[Frame], slices: Ints) -> Ints:
    """Number the frames at each position, if all positions have the same times or echoes."""
    if is_segmentation(frames[0].header):
        times = [frame.number("TemporalPositionIndex") or 0 for frame in frames]
        return np.unique(times, return_inverse=True)[1]
    phases = np.zeros(len(frames), int)
    if len(set(slices.tolist())) == len(frames):
        return phases
    at_position = defaultdict(list)
    for i, (frame, position) in enumerate(zip(frames, slices.tolist(), strict=True)):
        key = (*(frame.number(keyword) or 0 for keyword in PHASES), frame.index)
        at_position[position].append((key, i))
    count = len(at_position[0])
    for together in at_position.values():
        if len(together) != count or len({key for key, _ in together}) < count:
            raise InputError(
                "several slices lie at one position", "keep one phase, echo or copy of the series"
            )
        phases[[i for _, i in sorted(together)]] = np.arange(count)
    return phases


def _source_frames(frames: list[Frame]) -> Ints:
    """Return the frame of a flat image or a run that each frame of its segmentation belongs to."""
    numbers = []
    seen: Counter[float | None] = Counter()
    for frame in frames:
        segment = frame.number("ReferencedSegmentNumber")
        seen[segment] += 1
        sources = frame.get("SourceImageSequence") or []
        stated = sources[0].get("ReferencedFrameNumber") if len(sources) == 1 else None
        numbers.append(stated if isinstance(stated, int) else seen[segment])
    return np.unique(numbers, return_inverse=True)[1]
