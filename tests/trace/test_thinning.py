from itertools import product

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import euler_number

from ramiform.trace.centreline.graph import Graph, pieces
from ramiform.trace.centreline.thinning import is_simple, thin
from ramiform.trace.centreline.voxels import Voxels, depths, fill_holes


def blobs(rng, ndim):
    shape = (40, 50) if ndim == 2 else (14, 18, 22)
    return ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0.5, 2)) > 0.02


def dense(voxels, keys):
    mask = np.zeros(voxels.shape[::-1], bool)
    mask[tuple(voxels.positions(keys).astype(int).T[: mask.ndim][::-1])] = True
    return mask


def topology(mask):
    mask = np.pad(mask, 1)
    n_pieces = ndimage.label(mask, np.ones((3,) * mask.ndim))[1]
    return n_pieces, ndimage.label(~mask)[1], euler_number(mask, mask.ndim)


def thinned(mask):
    voxels = Voxels.of(mask)
    return dense(voxels, voxels.keys[thin(voxels, depths(voxels, np.ones(3)), 1.0)])


@pytest.mark.parametrize("ndim", [2, 3])
def test_depths_are_the_exact_distance_transform(rng, ndim):
    for _ in range(10):
        mask, spacing = blobs(rng, ndim), rng.uniform(0.3, 3, 3)
        expected = ndimage.distance_transform_edt(mask, spacing[:ndim][::-1])[mask]
        np.testing.assert_allclose(depths(Voxels.of(mask), spacing), expected, rtol=1e-5)


def test_memory_layout_does_not_matter(rng):
    mask = blobs(rng, 3)
    np.testing.assert_array_equal(Voxels.of(np.asfortranarray(mask)).keys, Voxels.of(mask).keys)


def test_cavities_of_a_volume_are_filled(rng):
    for _ in range(10):
        mask = rng.random((9, 10, 11)) < 0.7
        voxels, count = fill_holes(Voxels.of(mask))
        filled = ndimage.binary_fill_holes(mask)
        np.testing.assert_array_equal(dense(voxels, voxels.keys), filled)
        assert count == ndimage.label(filled & ~mask)[1]


def test_a_pinhole_is_filled_but_the_gap_between_two_vessels_is_not():
    mask = np.zeros((20, 60), bool)
    mask[5:15, 2:58] = True
    mask[9, 10] = mask[9:11, 25:45] = False
    voxels, count = fill_holes(Voxels.of(mask))
    filled = dense(voxels, voxels.keys)
    assert count == 1
    assert filled[9, 10]
    assert not filled[9, 30]


def test_simple_points_follow_the_definition(rng):
    away = np.abs(np.array(list(product((-1, 0, 1), repeat=3)))).sum(axis=1).reshape(3, 3, 3)
    for _ in range(1500):
        cube = (rng.random((3, 3, 3)) < rng.random()) & (away > 0)
        background = ndimage.label(~cube & (away > 0) & (away < 3))[0]
        n_background = len(set(background[away == 1]) - {0})
        expected = ndimage.label(cube, np.ones((3, 3, 3)))[1] == n_background == 1
        assert is_simple(int(cube.ravel() @ (1 << np.arange(27)))) == expected


@pytest.mark.parametrize("ndim", [2, 3])
def test_thinning_keeps_pieces_loops_and_cavities(rng, ndim):
    for _ in range(15):
        mask = blobs(rng, ndim)
        curves = thinned(mask)
        assert topology(curves) == topology(mask)
        assert curves.sum() < 0.7 * mask.sum()


@pytest.mark.parametrize("section", [(1, 1), (1, 2), (2, 2), (3, 3), (4, 4), (2, 6), (6, 6)])
@pytest.mark.parametrize("axis", range(3))
def test_a_bar_thins_to_a_line_of_nearly_its_length(section, axis):
    curves = thinned(np.pad(np.moveaxis(np.ones((40, *section), bool), 0, axis), 2))
    assert np.ptp(np.nonzero(curves)[axis]) >= 38 - max(section)
    assert curves.sum() <= 40


def test_segments_cover_each_pair_once_and_know_their_loops(rng):
    for _ in range(30):
        n = 30
        pairs = np.unique(np.sort(rng.integers(0, n, (34, 2)), axis=1), axis=0)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        graph = Graph(rng.random((n, 3)), np.ones(n), pairs, np.zeros(n, bool))
        segments = graph.segments
        np.testing.assert_allclose(
            segments.length, np.bincount(segments.of_pair, graph.pair_lengths)
        )
        naive = [pieces(n, np.delete(pairs, i, axis=0)).max() for i in range(len(pairs))]
        looped = segments.on_loops(np.zeros(n, bool))[segments.of_pair]
        np.testing.assert_array_equal(looped, naive == graph.piece.max())
