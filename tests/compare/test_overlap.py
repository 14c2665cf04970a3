from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group

from ramiform import Tree, TreeIndex, cohort_of, grow_tree
from ramiform.compare import align, overlap
from tests.ducts import without_tips


def moved(rng, tree):
    return replace(tree, xyz=tree.xyz @ ortho_group.rvs(3, random_state=rng) + 50)


def test_gaps_are_those_to_the_nearest_mark(rng):
    for n in (1, 7, 300, overlap.MOST_MARKS):
        moving, fixed = (rng.normal(size=(3, size)).astype(np.float32) for size in (20, n))
        pose = np.vstack([ortho_group.rvs(3, random_state=rng), rng.normal(size=3)])
        naive = cdist(moving.T @ pose[:3] + pose[3], fixed.T).min(axis=1)
        np.testing.assert_allclose(align.settle(moving, fixed, pose[None], 0)[0], naive, 1e-3)


def test_later_rounds_find_the_nearest_marks_too(rng):
    """Only some slabs are read, going by the last round. Flat and repeated marks crowd them."""
    for scale in ([1, 1, 1], [0, 1, 3], [1, 1, 0]):
        fixed = np.tile(rng.normal(size=(700, 3)) * scale, (2, 1)).T.astype(np.float32, order="C")
        moving = (2 * rng.normal(size=(3, 30))).astype(np.float32)
        poses = align.SOLID_STARTS[:5].copy()
        for gaps, pose in zip(align.settle(moving, fixed, poses, 3), poses, strict=True):
            naive = cdist(moving.T @ pose[:3] + pose[3], fixed.T).min(axis=1)
            np.testing.assert_allclose(gaps, naive, 1e-3)


def test_only_tracings_of_one_tree_overlap(rng):
    for _ in range(10):
        tree = grow_tree(rng)
        others = [moved(rng, tree), moved(rng, without_tips(rng, tree, 0.2)), grow_tree(rng)]
        same, poorer, other = overlap.overlaps(tree, others)
        assert same == pytest.approx(1, abs=0.02)
        assert poorer > 0.7 and other < 0.4


def test_degenerate_trees_overlap_nothing(rng):
    odd = [Tree([-1, 0, 0]), Tree([-1], [[0, 0, 0]]), Tree([-1, 0], [[1, 1, 1], [1, 1, 1]])]
    assert not overlap.overlaps(grow_tree(rng), odd).any()
    assert not overlap.overlaps(odd[2], odd).any()


def test_search_finds_the_original_of_a_poor_tracing_whatever_k(rng):
    trees = [grow_tree(rng) for _ in range(40)]
    queries = [moved(rng, without_tips(rng, tree, 0.3)) for tree in trees]
    index = TreeIndex(cohort_of(trees))
    first, many = index.search(queries, 1), index.search(queries, 20)
    assert sum(result.hits[0].index == i for i, result in enumerate(first)) >= 38
    assert [result.hits for result in first] == [result.hits[:1] for result in many]
    assert all(np.all(np.diff([hit.score for hit in result.hits]) <= 0) for result in many)
