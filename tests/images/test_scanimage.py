"""ScanImage saves every channel, frame and slice as one more page."""

import numpy as np
import pytest
import tifffile

from ramiform import read_image

TWO = "SI.hChannels.channelSave = [1;2]\n"
SLICES = "SI.hStackManager.numSlices = 3\n"
FRAMES = "SI.hStackManager.framesPerSlice = "
FAST = "SI.hFastZ.enable = true\nSI.hFastZ.numDiscardFlybackFrames = 1"
RELEASE_3 = "state.acq.numberOfChannelsSave=2\rstate.acq.numberOfZSlices=3\r"
RELEASE_5 = "scanimage.SI5.channelsSave = [1;3]\nscanimage.SI5.stackNumSlices = 3\n"
STACK = [[0, 1], [2, 3], [4, 5]]


def scan(path, n_pages, header, **options):
    tag = "software" if header.startswith("SI.") else "description"
    with tifffile.TiffWriter(path / "scan.tif", bigtiff=True) as file:
        for number in range(n_pages):
            page = np.full((8, 9), number, np.int16)
            file.write(page, metadata=None, **{tag: header}, **options)
    return read_image(path / "scan.tif")


@pytest.mark.parametrize(
    ("header", "n_pages", "pages_by_slice"),
    [
        (TWO, 6, STACK),
        (TWO + SLICES, 6, STACK),
        (RELEASE_3, 6, STACK),
        (RELEASE_5, 6, STACK),
        (TWO + SLICES + FRAMES + "4\nSI.hScan2D.logAverageFactor = 4", 6, STACK),
        (TWO + SLICES, 5, STACK[:2]),
        (SLICES + FRAMES + "2", 6, STACK),
        (SLICES + FAST, 8, [[0, 4], [1, 5], [2, 6]]),
        (SLICES + "SI.hStackManager.enable = false", 3, [0, 1, 2]),
        (FRAMES + "Inf", 3, [0, 1, 2]),
    ],
)
def test_only_slices_become_depth(tmp_path, header, n_pages, pages_by_slice):
    image = scan(tmp_path, n_pages, header)
    assert image.layers in ("channel", "frame")
    assert image.pixels[..., 0, 0, :].tolist() == pages_by_slice


def test_the_step_between_slices_is_read(tmp_path):
    header = TWO + SLICES + "SI.hStackManager.stackZStepSize = -3"
    grid = scan(tmp_path, 6, header, resolution=(20_000, 20_000), resolutionunit=3).grid
    assert np.allclose(np.array(grid.spacing) / grid.spacing[0], [1, 1, 6])
