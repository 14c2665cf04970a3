"""Which DICOM files make up one image."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ramiform.images.dicom.frames import PROJECTIONS, Frame, n_frames, read_dataset

SAME_DIRECTION = 0.01  # in each direction cosine: about half a degree
RADIOGRAPHS = ("CR", "DX")  # never slices, whatever position they state


@dataclass(frozen=True, eq=False)
class Orientation:
    """Direction cosines that equal those near them.

    Scanners round each slice's cosines anew, so no fixed rounding of ours keeps a series together.
    """

    cosines: tuple[float, ...]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Orientation):
            return NotImplemented
        pairs = zip(self.cosines, other.cosines, strict=True)
        return all(abs(ours - theirs) <= SAME_DIRECTION for ours, theirs in pairs)

    def __hash__(self) -> int:
        return 0


def series_key(content: Path | bytes) -> tuple[Any, ...] | None:
    """Return what the files of one image share, or None for a file that stands alone."""
    try:
        header = read_dataset(content, pixels=False)
        # Identifiers are left as bytes: pydicom would log one that it finds malformed.
        concatenation = header.get_item("ConcatenationUID")
        if concatenation is not None and concatenation.value:
            return (concatenation.value,)
        frame, modality = Frame(header), header.get("Modality")
        orientation = frame.numbers("ImageOrientationPatient", 6)
        if orientation is None or n_frames(header) > 1 or modality in RADIOGRAPHS:
            return None
        if modality in PROJECTIONS and frame.get("ImagePositionPatient") is None:
            return None
        series = header.get_item("SeriesInstanceUID")
        return series and series.value, Orientation(tuple(orientation.tolist()))
    except Exception:  # it is refused, with the reason, when it is read
        return None
