"""What the network reads and what it answers. Training and tracing share this file."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Grey = NDArray[np.float32]

N_BANDS = 3
TILE = 32  # the network's coarsest stride; each side of its input is a multiple of this
COARSE = 4  # the stride of its coarse answers
FINE_ANSWERS = ("tube", "centre")
COARSE_ANSWERS = ("root", "disc", "soma", "instrument", "text", "rootward_x", "rootward_y")


def bands_of(grey: Grey, gain: float = 1.0) -> Grey:
    """Return (3, rows, columns): fine detail, coarse detail and brightness, each free of units.

    Detail is measured against that of the picture's own background, and compressed, so that a
    faint twig and a lead marker both stay in range. Flat areas such as margins are not counted.
    """
    near = ndimage.uniform_filter(grey, 9)
    fine, coarse = grey - near, grey - ndimage.uniform_filter(near, 37)
    some = (slice(None, None, 3),) * 2
    low, middle, high = np.quantile(grey[some], [0.002, 0.5, 0.998])
    span = max(float(high - low), 0.05 * float(np.ptp(grey)), 1e-20)
    varying = np.abs(coarse[some])[np.abs(fine[some]) > 1e-4 * span]
    usual = float(np.quantile(varying, 0.7)) if len(varying) else span
    unit = max(usual, span / 150) / gain
    fine, coarse = np.arcsinh(fine * (1.5 / unit)), np.arcsinh(coarse * (0.7 / unit))
    return np.stack([fine, coarse, ((grey - float(middle)) * (2 / span)).clip(-4, 4)])
