"""Simulated scenes as training examples, and random crops of them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ramiform.simulate.scenes.kinds import random_scene
from ramiform.trace.segment.bands import COARSE, bands_of

AT_ROOT, AT_TUBE = 0.35, 0.4  # the shares of crops that are made to hold a root, or some tube


@dataclass(frozen=True)
class Example:
    """bands, fine: at full resolution. coarse: the coarse answers, then the direction's weight."""

    bands: Tensor
    fine: Tensor
    coarse: Tensor


def make_example(seed: int, number: int) -> Example:
    rng = np.random.default_rng([seed, number])
    scene = random_scene(rng)
    bands = bands_of(scene.light, gain=float(rng.lognormal(0, 0.3)))
    centre = np.exp(-0.5 * scene.offset**2)
    places = [scene.root, scene.disc, scene.soma, scene.instrument, scene.text]
    coarse = torch.from_numpy(np.stack([*places, *(scene.rootward * centre), centre]))
    coarse = functional.avg_pool2d(coarse, COARSE)
    coarse[-3:-1] /= coarse[-1] + 1e-4
    fine = torch.from_numpy(np.stack([scene.tube, centre]))
    return Example(torch.from_numpy(bands).bfloat16(), fine.bfloat16(), coarse)


def crop(example: Example, side: int, rng: np.random.Generator) -> Example:
    """Return a random square, mirrored or transposed at random."""
    cells, room = side // COARSE, example.coarse.shape[-1] - side // COARSE
    corner = rng.integers(0, room + 1, 2)
    draw = rng.random()
    wanted = example.coarse[0 if draw < AT_ROOT else -1].numpy()
    if draw < AT_ROOT + AT_TUBE and len(found := np.argwhere(wanted > 0.3)):
        corner = (rng.choice(found) - rng.integers(cells // 6, cells - cells // 6, 2)).clip(0, room)
    top, left = corner.tolist()
    coarse = example.coarse[:, top : top + cells, left : left + cells].clone()
    rows, columns = (slice(COARSE * at, COARSE * at + side) for at in (top, left))
    parts = [example.bands[:, rows, columns], example.fine[:, rows, columns], coarse]
    for axis, component in ((2, -3), (1, -2)):
        if rng.random() < 0.5:
            parts = [part.flip(axis) for part in parts]
            parts[2][component] *= -1
    if rng.random() < 0.5:
        parts = [part.transpose(1, 2) for part in parts]
        parts[2][[-3, -2]] = parts[2][[-2, -3]]
    return Example(*parts)
