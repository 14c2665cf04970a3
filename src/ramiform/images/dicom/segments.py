"""The segments of a DICOM segmentation, which may overlap, in one label map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.images.dicom.frames import Frame


class SegmentPainter:
    """Paints each segment as its number, and each overlap as a new value above all numbers."""

    def __init__(self, frames: list[Frame]) -> None:
        numbers = {int(frame.number("ReferencedSegmentNumber") or 1) for frame in frames}
        self.segments = {number: frozenset([number]) for number in sorted(numbers)}
        self.dtype = np.uint8 if max(numbers) + 2 ** len(numbers) < 256 else np.uint16
        self._values = {segments: value for value, segments in self.segments.items()}

    def paint(self, labels: NDArray[Any], plane: NDArray[Any], frame: Frame) -> None:
        """Add a frame's segment to one slice of the label map."""
        number = int(frame.number("ReferencedSegmentNumber") or 1)
        fractional = frame.get("SegmentationType") == "FRACTIONAL"
        full = frame.number("MaximumFractionalValue") or (255 if fractional else 1)
        inside = plane > full // 2
        below, where = np.unique(labels[inside], return_inverse=True)
        joined = [self.segments.get(value, frozenset()) | {number} for value in below.tolist()]
        labels[inside] = np.array([self._value(segments) for segments in joined], int)[where]

    def _value(self, segments: frozenset[int]) -> int:
        if segments not in self._values:
            value = max(self.segments) + 1
            if value > np.iinfo(self.dtype).max:
                raise InputError("its segments overlap in too many ways", "export fewer segments")
            self._values[segments], self.segments[value] = value, segments
        return self._values[segments]
