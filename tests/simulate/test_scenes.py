"""The random scenes on which the network is trained."""

import numpy as np
import pytest

from ramiform.simulate.scenes.canvas import Canvas, CrossSection
from ramiform.simulate.scenes.chance import Chance
from ramiform.simulate.scenes.kinds import KINDS, no_tree, random_scene
from ramiform.tree.tree import Tree


def test_painting_equals_the_distance_to_each_edge(rng):
    for _ in range(10):
        xy, radius = rng.uniform(-5, 45, (4, 2)), rng.uniform(0.6, 4)
        canvas, parent = Canvas((30, 40)), [-1, 0, 1, 1]
        canvas.add_tree(Tree(parent, xy, [radius] * 4), 1.0, CrossSection())
        pixels = np.moveaxis(np.indices(canvas.shape)[::-1], 0, -1)
        distances, edges = [], xy[parent[1:]] - xy[1:]
        for start, edge in zip(xy[1:], edges, strict=True):
            along = ((pixels - start) @ edge / (edge @ edge)).clip(0, 1)
            distances.append(np.linalg.norm(pixels - start - along[..., None] * edge, axis=-1))
        nearest, second = np.sort(distances, axis=0)[:2]
        assert canvas.tube == pytest.approx((radius + 0.5 - nearest).clip(0, 1), abs=1e-4)
        clear = (nearest < radius) & (second > nearest + 0.01)
        rootward = (edges / np.linalg.norm(edges, axis=1)[:, None])[np.argmin(distances, axis=0)]
        assert pytest.approx(rootward[clear], abs=1e-4) == canvas.rootward[:, clear].T


@pytest.mark.parametrize("kind", KINDS)
def test_tubes_are_brighter_than_their_surroundings(kind, rng):
    from scipy import ndimage

    canvas = Canvas((256, 256))
    kind(canvas, Chance(rng))
    if kind is no_tree:
        assert not canvas.tube.any()
    else:
        detail = canvas.light - ndimage.median_filter(canvas.light, (1, 21))
        assert detail[canvas.offset < 1].mean() > 0


def test_a_seed_gives_one_scene():
    first, again, other = (random_scene(np.random.default_rng(seed)) for seed in (3, 3, 4))
    assert np.array_equal(first.light, again.light)
    assert not np.array_equal(first.light, other.light)
