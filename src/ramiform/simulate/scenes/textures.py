"""Patterns that fill a background. Each has a mean of about 0 and a spread of about 1."""

import numpy as np
from PIL import Image
from scipy import fft

from ramiform.simulate.scenes.canvas import Grey
from ramiform.simulate.scenes.chance import Chance

Shape = tuple[int, int]


def cloud(chance: Chance, shape: Shape, size: float) -> Grey:
    """Return smooth noise whose lumps are about ``size`` pixels across."""
    coarse = [int(side / size) + 2 for side in shape]
    lumps = Image.fromarray(chance.rng.standard_normal(coarse, np.float32))
    return np.asarray(lumps.resize(shape[::-1], Image.Resampling.BICUBIC))


def tissue(chance: Chance, shape: Shape, slope: float, finest: float = 1.0) -> Grey:
    """Return noise whose amplitude falls as frequency to the power ``slope``, as in an X-ray."""
    frequency = np.hypot(*_frequencies(shape))
    amplitude = (frequency + 3 / max(shape)) ** -slope * np.exp(-((finest * frequency) ** 2))
    return _filtered(chance, shape, amplitude)


def fibres(chance: Chance, shape: Shape, width: float, length: float, angle: float) -> Grey:
    """Return streaks of about this width and length, which run along ``angle``."""
    rows, columns = _frequencies(shape)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along, across = columns * cos + rows * sin, rows * cos - columns * sin
    amplitude = np.exp(-np.minimum((along * length) ** 2 + (across * 2 * width) ** 2, 30))
    return _filtered(chance, shape, amplitude)


def mesh(chance: Chance, shape: Shape, cell: float, sharpness: float) -> Grey:
    """Return a net of closed loops, like capillaries or the walls of cells."""
    frequency = np.hypot(*_frequencies(shape))
    waves = _filtered(chance, shape, np.exp(-np.minimum((4 * frequency * cell - 2) ** 2, 30)))
    return 2.5 * (1 / (1 + (sharpness * waves) ** 2) - 0.4)


def _frequencies(shape: Shape) -> tuple[Grey, Grey]:
    rows, columns = _padded(shape)
    return fft.fftfreq(rows).astype(np.float32)[:, None], fft.rfftfreq(columns).astype(np.float32)


def _padded(shape: Shape) -> list[int]:
    return [fft.next_fast_len(side, real=True) for side in shape]


def _filtered(chance: Chance, shape: Shape, amplitude: Grey) -> Grey:
    # Uniform phases are quicker to draw than normal ones, and the sum is normal all the same.
    phases = (chance.rng.random((*amplitude.shape, 2), np.float32) - 0.5).view(np.complex64)[..., 0]
    pattern = fft.irfft2(amplitude * phases, _padded(shape))[: shape[0], : shape[1]]
    return (pattern - pattern.mean()) / (pattern.std() + 1e-30)
