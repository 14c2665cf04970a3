import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ramiform.describe.words.attributes import Has
from ramiform.describe.words.embedding import WIDTH
from ramiform.describe.words.transformer import BranchWords
from ramiform.describe.words.vocabulary import METHODS
from ramiform.errors import InputError, UsageError
from ramiform.tree.tree import Tree
from tests.ducts import denser, ducts, moved, sparser, with_types, without_tips
from tests.shapes import DEGENERATE, shuffled, with_geometry

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def trees():
    return [with_types(tree) for tree in ducts(20)]


def agreement(method, trees, changed):
    words = BranchWords(method).fit(trees)
    return (words.transform(trees) * words.transform(changed)).sum(axis=1)


def similarities(method, trees):
    vectors = BranchWords(method).fit_transform(trees)
    return vectors @ vectors.T


def test_shape_ignores_rotation_mirroring_and_translation(rng, trees):
    turned = [moved(rng, tree) for tree in trees]
    assert agreement("shape", trees, turned).min() > 0.9999
    np.testing.assert_allclose(
        similarities("shape", turned), similarities("shape", trees), atol=1e-3
    )
    assert agreement("auto", trees, turned).max() < 0.99


def test_flat_trees_may_lie_in_any_plane(rng, trees):
    flat = [replace(tree, xyz=tree.xyz[:, :2]) for tree in trees]
    assert agreement("shape", flat, [moved(rng, tree) for tree in flat]).min() > 0.9999


def test_auto_ignores_translation(trees):
    assert agreement("auto", trees, [replace(t, xyz=t.xyz + 500) for t in trees]).min() > 0.9999


def test_topology_sees_links_alone(trees):
    bare = [Tree(tree.parent) for tree in trees]
    np.testing.assert_array_equal(similarities("topology", trees), similarities("topology", bare))
    np.testing.assert_array_equal(similarities("shape", bare), similarities("topology", bare))


@pytest.mark.parametrize("method", METHODS)
def test_sampling_density_hardly_matters(rng, trees, method):
    assert agreement(method, trees, [denser(rng, denser(rng, t)) for t in trees]).min() > 0.9999
    # With two edges left to each branch, the curves themselves have changed.
    words = BranchWords(method).fit(trees)
    similar = words.transform([sparser(tree) for tree in trees]) @ words.transform(trees).T
    assert (similar.argmax(axis=1) == np.arange(len(trees))).all()
    assert similar.diagonal().mean() > 0.88


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_trees_and_of_points_does_not_matter(rng, trees, method):
    others = BranchWords(method).fit([shuffled(rng, tree) for tree in trees[::-1]])
    expected = BranchWords(method).fit_transform(trees)
    np.testing.assert_allclose(others.transform(trees), expected, atol=1e-3)


def test_known_units_are_converted(trees):
    assert agreement("shape", trees, [tree.scaled(1000, "um") for tree in trees]).min() > 0.995
    assert agreement("shape", trees, [tree.scaled(1000, None) for tree in trees]).max() < 0.9


def test_a_tree_is_found_after_missing_tips_or_radii(rng, trees):
    words = BranchWords().fit(trees)
    for queries in (
        [without_tips(rng, tree, 0.1) for tree in trees],
        [replace(tree, radius=None, kind=None) for tree in trees],
        [Tree(tree.parent) for tree in trees],
    ):
        nearest = (words.transform(queries) @ words.transform(trees).T).argmax(axis=1)
        assert np.mean(nearest == np.arange(len(trees))) >= 0.9


def test_what_many_trees_lack_is_left_out(trees):
    def uses(n_lacking):
        some = [replace(tree, radius=None) for tree in trees[:n_lacking]] + trees[n_lacking:]
        return BranchWords().fit(some).embedding_.vocabulary.uses

    assert uses(2) & Has.RADII
    assert not uses(3) & Has.RADII


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_trees_get_unit_vectors(rng, trees, method):
    odd = [Tree(parent) for parent in DEGENERATE.values()]
    odd += [with_geometry(rng, parent, d) for parent in DEGENERATE.values() for d in (2, 3)]
    odd += [Tree([-1, 0, 1, 1], [[0, 0], [0, 0], [1, 0], [0, 0]]), trees[0].scaled(1e12, None)]
    for training in (trees, odd, odd[8:], odd[:1], trees[:1], trees[:1] * 12):
        vectors = BranchWords(method).fit(training).transform(odd)
        assert vectors.shape == (len(odd), WIDTH)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_vocabulary_from_one_tree_still_tells_others_apart(trees):
    vectors = BranchWords().fit(trees[:1]).transform(trees)
    assert (vectors @ vectors.T - np.eye(len(trees))).max() < 0.95


def test_state_survives_plain_arrays(trees, tmp_path):
    words = BranchWords().fit(trees)
    np.savez(tmp_path / "words.npz", **words.to_arrays())
    with np.load(tmp_path / "words.npz") as stored:
        arrays = dict(stored)
    again = BranchWords.from_arrays(arrays)
    np.testing.assert_array_equal(again.transform(trees), words.transform(trees))
    with pytest.raises(InputError, match="newer release"):
        BranchWords.from_arrays(arrays | {"version": 99})
    with pytest.raises(InputError, match="damaged"):
        BranchWords.from_arrays(arrays | {"words0": arrays["words0"] + 9999})


def test_wrong_use_is_explained(trees):
    with pytest.raises(UsageError, match="Choose from auto, shape, topology"):
        BranchWords("size").fit(trees)
    with pytest.raises(InputError, match="no trees"):
        BranchWords().fit([])


def test_the_embedding_does_not_import_scikit_learn():
    code = "import sys, ramiform.describe.words.embedding; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
