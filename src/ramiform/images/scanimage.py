"""The channels, slices and time points of a ScanImage TIFF, whose pages are one long run."""

import math
import re
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from ramiform.images.image import cut_short

# How each setting's name ends, from the newest release of ScanImage back to release 3.
SAVED_CHANNELS = ("channelSave", "channelsSave")
N_CHANNELS = ("numberOfChannelsSave",)
N_SLICES = ("actualNumSlices", "numSlices", "stackNumSlices", "numberOfZSlices")
N_FRAMES = ("framesPerSlice", "acqNumFrames", "numberOfFrames")
N_AVERAGED = ("logAverageFactor", "acqNumAveragedFrames", "numAvgFramesSave")
N_FLYBACK = ("numDiscardFlybackFrames", "fastZNumDiscardFrames")
FAST_STACK = ("hFastZ.enable", "fastZEnable")
SLICE_STEP = ("actualStackZStepSize", "stackZStepSize", "zStepSize")
SETTING = re.compile(r"^([\w.]+) ?= ?(.*)$")


class ScanSettings:
    """The settings in a file's own header or, where it has none, in its first page's tags."""

    def __init__(self, tiff: Any) -> None:
        page = tiff.pages.first
        lines = f"{page.description}\n{page.software}".splitlines()
        self._texts = {found[1]: found[2] for line in lines if (found := SETTING.match(line))}
        self._header = (tiff.scanimage_metadata or {}).get("FrameData", {})

    def value(self, endings: tuple[str, ...]) -> Any:
        for ending in endings:
            for name in (*self._header, *self._texts):
                if name.endswith(f".{ending}"):
                    if name in self._header:
                        return self._header[name]
                    return tifffile.matlabstr2py(self._texts[name])
        return None

    def count(self, endings: tuple[str, ...]) -> int | None:
        """Return a setting that is a count, or None if it is missing, zero or infinite."""
        value = self.value(endings)
        return int(value) if isinstance(value, int | float) and 1 <= value < math.inf else None

    @property
    def slice_step(self) -> float | None:
        """The distance between slices in micrometres, if it is stated."""
        step = self.value(SLICE_STEP)
        return abs(step) if isinstance(step, int | float) and 0 < abs(step) < math.inf else None


def sort_pages(pages: NDArray[Any], settings: ScanSettings) -> tuple[NDArray[Any], list[str]]:
    """Return pages of shape (n, y, x) with the axes TZCYX, and notes.

    Channels change fastest, then the repeated frames of a slice, then slices, then volumes.
    """
    saved = settings.value(SAVED_CHANNELS)
    n_channels = settings.count(N_CHANNELS) or (np.size(saved) if saved else 1)
    n_scans = len(pages) // n_channels
    n_slices = settings.count(N_SLICES)
    if settings.value(("hStackManager.enable",)) is False:
        n_slices = 1
    n_frames = (settings.count(N_FRAMES) or 1) // (settings.count(N_AVERAGED) or 1) or 1
    n_flyback = 0
    if n_slices == 1 or settings.value(N_FRAMES) == math.inf:
        n_frames, n_slices = 1, n_slices or 1
    if n_slices != 1 and settings.value(FAST_STACK):
        n_flyback = settings.count(N_FLYBACK) or 0
        if settings.value(("stackMode",)) is None:  # older releases repeat no frames in it
            n_frames = 1
    if n_slices is None or n_scans < n_slices * n_frames + n_flyback:  # one volume, or a part of it
        n_slices, n_flyback = min(n_slices or n_scans, n_scans // n_frames), 0
    if not n_slices:
        raise cut_short()

    per_volume = n_slices * n_frames + n_flyback
    n_volumes = n_scans // per_volume
    n_used = n_volumes * per_volume * n_channels
    plane = (n_channels, *pages.shape[1:])
    volumes = pages[:n_used].reshape(n_volumes, per_volume, *plane)[:, : n_slices * n_frames]
    by_time = volumes.reshape(n_volumes, n_slices, n_frames, *plane).swapaxes(1, 2)
    notes = []
    if n_used < len(pages):
        notes.append(f"the scan stopped early, so only {n_used} of {len(pages)} pages were used")
    return by_time.reshape(-1, n_slices, *plane), notes
