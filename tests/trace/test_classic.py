"""What saved classifiers of format 1 depend on."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from ramiform.trace.segment.classic import filters
from ramiform.trace.segment.classic.filters import curvatures, enlarged_mask, shrink
from ramiform.trace.segment.classic.ridges import clearest_layer
from ramiform.trace.segment.learn import classifier_from
from tests.pictures import dice, fork_mask, glowing

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("dimensions", [2, 3])
def test_curvatures_are_the_eigenvalues_of_the_hessian(rng, dimensions):
    steps = rng.uniform(1, 2, dimensions)
    xyz = np.moveaxis(np.indices((5,) * dimensions) - 2, 0, -1) * steps
    for _ in range(20):
        bend, slope = rng.normal(size=(dimensions, dimensions)), rng.normal(size=dimensions)
        bend += bend.T
        image = xyz @ slope - np.einsum("...i,ij,...j", xyz, bend, xyz) / 2
        found = curvatures(image.astype(np.float32), 1.5, steps)[:, *(2,) * dimensions]
        weakest, *rest = np.linalg.eigvalsh(bend) * 1.5**2
        across = rest[0] if dimensions == 2 else min(np.mean(rest), 2 * rest[0])
        assert found == pytest.approx([across, weakest, 1.5 * np.linalg.norm(slope)], abs=1e-3)


def test_shrinking_and_enlarging_move_nothing():
    y, x = np.indices((50, 61))
    plane = (x + 0.7 * y - 45.05).astype(np.float32)
    back = enlarged_mask(shrink(plane, [2, 3]), [2, 3], plane.shape)
    assert np.array_equal(back[2:-2, 2:-3], (plane > 0)[2:-2, 2:-3])


def test_the_clearest_layer(rng):
    layers = [rng.poisson(200, (80, 120)), glowing(rng, fork_mask()), np.zeros((80, 120))]
    assert clearest_layer(np.stack(layers, -1)) == 1


def test_a_classifier_of_version_1_still_gives_its_mask():
    model = classifier_from((DATA / "classifier_v1.json").read_bytes())
    with np.load(DATA / "classifier_v1_case.npz") as case:
        assert dice(model.segment(case["image"]).mask, case["mask"]) > 0.995


def test_box_filters_equal_scipys(rng):
    for _ in range(40):
        shape = rng.integers(1, 14, rng.integers(2, 4))
        image, steps = rng.random(shape, np.float32), rng.uniform(1, 4, len(shape))
        size = filters.window(width := rng.uniform(1, 20), steps)
        for values in (image, image > 0.9):
            assert np.array_equal(
                filters.greatest_near(values, size),
                ndimage.maximum_filter(values, size, mode="nearest"),
            )
        opened = ndimage.grey_opening(np.pad(image, 20, mode="edge"), size)
        inner = (slice(20, -20),) * len(shape)
        assert np.array_equal(filters.background(image, width, steps), opened[inner])
