"""One plane of a DICOM file, and the attributes that hold for it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from ramiform.tree.tree import Floats

# The functional groups in which enhanced files keep what older ones have at the top level.
GROUPS = (
    "PixelMeasuresSequence",
    "FramePixelDataPropertiesSequence",
    "ProjectionPixelCalibrationSequence",
    "XRayGeometrySequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PlanePositionVolumeSequence",
    "PlaneOrientationVolumeSequence",
    "SegmentIdentificationSequence",
    "PixelValueTransformationSequence",
    "FrameDisplayShutterSequence",
    "CollimatorShapeSequence",
    "FrameContentSequence",
    "CardiacSynchronizationSequence",
    "MREchoSequence",
    "DerivationImageSequence",
)
GROUP_TAGS = frozenset(map(pydicom.tag.Tag, GROUPS))
PROJECTIONS = ("CR", "DX", "MG", "XA", "RF", "RG", "IO", "PX", "US", "OP", "XC", "ES", "GM")

# pydicom's warnings quote the values that they object to, identifiers among them.
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")


@dataclass(frozen=True)
class Frame:
    """Plane ``index`` of the file with this header, which is number ``file`` of its series."""

    header: Any
    file: int = 0
    index: int = 0

    @cached_property
    def _places(self) -> list[Any]:
        """This frame's functional groups, then the shared ones, then the top level."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or []
        shared = self.header.get("SharedFunctionalGroupsSequence") or []
        groups = [own[self.index], *shared] if self.index < len(own) else shared
        items = [
            item
            for group in groups
            for tag in sorted(GROUP_TAGS.intersection(group.keys()))
            for item in group[tag].value
        ]
        return [*items, self.header]

    def get(self, keyword: str) -> Any:
        tag = pydicom.tag.Tag(keyword)
        for place in self._places:
            if tag in place and not place[tag].is_empty:
                return place[tag].value
        return None

    def numbers(self, keyword: str, count: int | None = None) -> Floats | None:
        """Return an attribute's numbers, unless they are missing, malformed or not ``count``."""
        try:
            values = np.array(self.get(keyword), float).ravel()
        except (TypeError, ValueError):
            return None
        return values if count in (None, len(values)) and np.isfinite(values).all() else None

    def number(self, keyword: str) -> float | None:
        values = self.numbers(keyword, 1)
        return None if values is None else float(values[0])

    def words(self, keyword: str) -> list[str]:
        """Return the values of an attribute that may have one or several."""
        value = self.get(keyword) or []
        return [value] if isinstance(value, str) else list(value)


def read_dataset(content: Path | bytes, *, pixels: bool) -> Any:
    stream = BytesIO(content) if isinstance(content, bytes) else content
    return pydicom.dcmread(stream, stop_before_pixels=not pixels, force=True)


def n_frames(header: Any) -> int:
    return max(int(header.get("NumberOfFrames") or 1), 1)


def is_segmentation(header: Any) -> bool:
    return header.get("Modality") == "SEG" or "SegmentSequence" in header
