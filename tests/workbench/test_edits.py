"""Corrections to trees, their patches, and the snapping of paths."""

import heapq
from itertools import pairwise, product

import numpy as np
import pytest
from scipy import ndimage

from ramiform import measure_trees, read_tree, write_tree
from ramiform.corrections import operations as edits
from ramiform.corrections.carry import carrier
from ramiform.corrections.journal import pack, unpack
from ramiform.corrections.patch import apply_patch, make_patch
from ramiform.corrections.volume_paths import VolumeSnapper
from ramiform.errors import InputError
from ramiform.trace import snap
from ramiform.tree.tree import POINT_ARRAYS, Tree
from tests.shapes import random_tree
from tests.workbench.cases import save_xray, string_of, tips_of


def ancestors(tree, point):
    return [] if point < 0 else [point, *ancestors(tree, tree.parent[point])]


def links(tree):
    return {(tuple(tree.xyz[i]), tuple(tree.xyz[tree.parent[i]])) for i in range(1, tree.n_points)}


def test_each_correction_changes_the_links_as_defined(rng):
    for _ in range(30):
        tree = random_tree(rng, 25)
        point, onto = rng.integers(1, 25), rng.integers(25)
        at = [tuple(place) for place in tree.xyz]
        gone = {at[i] for i in range(25) if point in ancestors(tree, i)}
        assert links(edits.prune(tree, point)) == {e for e in links(tree) if e[0] not in gone}

        turned = edits.reroot(tree, point)
        assert tuple(turned.xyz[0]) == at[point]
        assert set(map(frozenset, links(turned))) == set(map(frozenset, links(tree)))

        if at[onto] in gone:
            with pytest.raises(InputError, match="its own descendants"):
                edits.reattach(tree, point, onto)
        else:
            kept = links(tree) - {(at[point], at[tree.parent[point]])}
            assert links(edits.reattach(tree, point, onto)) == kept | {(at[point], at[onto])}


def test_a_stated_length_stays_with_its_edge():
    turned = edits.reroot(Tree([-1, 0, 1, 1], length=[0, 1, 2, 3]), 3)
    assert turned.parent.tolist() == [-1, 0, 1, 1]
    assert turned.length.tolist() == [0, 3, 1, 2]


def test_a_new_root_survives_saving_a_tree_that_had_a_soma(tmp_path):
    tree = Tree([-1, 0, 1, 1], [[0, 0], [1, 0], [2, 1], [2, -1]], kind=[1, 3, 3, 3])
    write_tree(edits.reroot(tree, 3), tmp_path / "a.swc")
    saved = read_tree(tmp_path / "a.swc")
    assert saved.xyz[0].tolist() == [2, -1, 0]
    assert saved.xyz[saved.kind == 1].tolist() == [[0, 0, 0]]


def test_a_moved_point_pulls_only_the_cable_near_it():
    line = Tree(np.arange(100) - 1, np.column_stack([np.arange(100), np.zeros(100)]))
    lift = edits.move(line, 50, np.array([50.0, 4, 0])).xyz[:, 1]
    assert lift[50] == 4
    assert not lift[:39].any() and not lift[62:].any()
    assert np.abs(np.diff(lift)).max() < 0.6


def test_a_patch_rebuilds_any_tree_bit_for_bit(rng):
    old = random_tree(rng, 3000, reach=1)
    grown = edits.extend(old, 7, rng.random((5, 3)), np.full(5, np.nan))
    bare = Tree(np.arange(9) - 1)
    trees = [None, old, grown, edits.reroot(grown, 99), edits.prune(old, 9), bare, bare, old]
    for before, after in product(trees, trees[1:]):
        rebuilt = apply_patch(before, unpack(pack(make_patch(before, after))), None)
        for name in ["parent", *POINT_ARRAYS]:
            np.testing.assert_array_equal(getattr(rebuilt, name), getattr(after, name))
    assert len(str(pack(make_patch(grown, edits.prune(grown, 2900))))) < 1000


def test_corrections_are_carried_to_another_tracing_by_place():
    xy = [(0, 0), (10, 0), (20, 10), (30, 20), (20, -10), (30, -20)]
    tree = Tree([-1, 0, 1, 2, 1, 4], xy, np.ones(6))
    renumbered = Tree([-1, 0, 1, 2, 1, 4], [xy[i] for i in (0, 1, 4, 5, 2, 3)], np.ones(6))
    made = [
        ({"tool": "prune", "point": 2}, edits.prune(tree, 2)),
        ({"tool": "move", "point": 3}, edits.move(tree, 3, np.array([31.0, 20, 0]))),
        ({"tool": "reattach", "point": 3, "onto": 5}, edits.reattach(tree, 3, 5)),
        ({"tool": "reroot", "point": 5}, edits.reroot(tree, 5)),
        ({"tool": "draw", "point": 3}, edits.extend(tree, 3, np.array([[40.0, 9, 0]]), [1])),
    ]
    for action, after in made:
        assert links(carrier(action, tree, after).apply(renumbered).tree) == links(after)


def test_a_deletion_that_has_become_the_trunk_is_lost_and_takes_nothing_with_it():
    line = Tree(np.arange(100) - 1, np.column_stack([np.arange(100), np.zeros(100)]), np.ones(100))
    deletion = carrier({"tool": "prune", "point": 70}, line, edits.prune(line, 70))
    carried = deletion.apply(edits.reroot(line, 99))
    assert (carried.fits, carried.tree.n_points) == (False, 100)


def test_a_path_from_an_anchor_starts_where_it_leaves_the_tree():
    line = Tree(np.arange(100) - 1, np.column_stack([np.arange(100), np.zeros(100)]), np.ones(100))
    back = [(x, 0, 0) for x in range(98, 49, -1)]
    point, path = edits.without_doubling(
        line, 99, np.array(back + [(50, y, 0) for y in range(1, 30)])
    )
    assert point == 50 and path[:, 1].min() >= 1
    with pytest.raises(InputError, match="on the tree already"):
        edits.without_doubling(line, 99, np.array(back))


def test_the_search_finds_the_cheapest_path(rng):
    steps = np.array([1, -1, 14, -14, 15, 13, -13, -15])
    for _ in range(20):
        cost = np.pad(rng.choice([1, 5, 8, 250], (10, 12)).astype(np.uint8), 1).ravel()
        start, end = rng.choice(np.flatnonzero(cost), 2, replace=False).tolist()
        weight = dict(zip(steps.tolist(), [5] * 4 + [7] * 4, strict=True))
        best, heap = {}, [(0, start)]
        while end not in best:
            total, at = heapq.heappop(heap)
            if at not in best and cost[at]:
                best[at] = total
                for step, length in weight.items():
                    heapq.heappush(heap, (total + length * int(cost[at + step]), at + step))
        queue, heads = np.empty((2, 999), np.int32), np.full(snap.BUCKETS, -1, np.int32)
        goal = np.arange(len(cost)) == end
        n = snap._search(cost, goal, start, steps, np.zeros_like(cost), heads, queue)
        path = queue[0, :n].tolist()
        assert (path[0], path[-1]) == (end, start)
        assert sum(weight[a - b] * int(cost[a]) for a, b in pairwise(path)) == best[end]


def test_radii_are_distances_to_the_background(rng):
    mask = np.pad(ndimage.gaussian_filter(rng.standard_normal((40, 50)), 4) > 0, 1)
    places = np.argwhere(np.ones_like(mask))[:, ::-1].astype(float)
    expected = np.where(mask, ndimage.distance_transform_edt(mask) - 0.5, np.nan)
    np.testing.assert_allclose(snap.Snapper(None, mask).radii(places), expected.ravel())


@pytest.mark.parametrize("segmented", [1, 0.5, 0])
@pytest.mark.parametrize("dark", [False, True])
def test_clicked_tips_give_the_true_tree_even_where_segmentation_failed(tmp_path, segmented, dark):
    phantom = save_xray(tmp_path / "x.png", seed=1)
    mask = phantom.mask.copy()
    mask[:, int(segmented * mask.shape[1]) :] = False
    snapper = snap.Snapper(255 - phantom.image if dark else phantom.image, mask)
    tree = Tree([-1], [snapper.onto_duct(np.array(phantom.root), 3)])
    for tip in tips_of(phantom.tree):
        point, path = snapper.path(tree, snapper.onto_duct(tip + 1, 3))
        tree = edits.extend(tree, point, path, snapper.radii(path))
    assert string_of(tree) == string_of(phantom.tree)
    true_length = phantom.tree.edge_lengths().sum()
    assert tree.edge_lengths().sum() == pytest.approx(true_length, rel=0.05)
    with pytest.raises(InputError, match="draw the branch freely"):
        snapper.path(tree, np.array([2.0, 2.0]))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_click_on_a_projection_follows_a_faint_branch_in_depth(rng, sign):
    trunk = np.column_stack([np.arange(5, 75), np.full(70, 10), np.full(70, 8)])
    share = np.linspace(0, 1, 200)
    branch = np.column_stack([30 + 20 * share**2, 10 + 40 * share, 8 + 12 * np.sin(2 * share)])
    grey = np.zeros((30, 60, 80))
    for line, brightness in ((branch, 0.45), (trunk, 1)):
        drawn = np.ones(grey.shape, bool)
        drawn[tuple(np.rint(line).astype(int).T[::-1])] = False
        grey[ndimage.distance_transform_edt(drawn) < 2] = brightness
    noisy = sign * (grey + rng.normal(0, 0.03, grey.shape))
    snapper = VolumeSnapper(noisy, grey == 1, (1, 1, 2))
    assert (grey.flat[snapper.faint_voxels(5000)] == 0.45).all()

    tree, along = Tree(np.arange(70) - 1, trunk, np.ones(70)), np.array([0.3, 0.1, 1])
    tip = snapper.under_click(tree, branch[-1] + 50 * along, along, 2)
    point, path, _ = snapper.path(tree, tip, None)
    assert np.linalg.norm(path[-1] - branch[-1]) < 3 and abs(tree.xyz[point, 0] - 30) < 3
    assert np.linalg.norm(path[:, None] - branch, axis=2).min(axis=1).max() < 2.5
    with pytest.raises(InputError, match="no vessel can be seen"):
        snapper.under_click(tree, np.array([10.0, 50, 0]), np.array([0, 0, 1.0]), 2)


def test_a_new_root_leaves_a_neurons_volume_as_it_was():
    xy, radius = [[0, 0], [10, 0], [20, 10], [20, -10], [-10, 0]], [8, 1, 1, 1, 1]
    neuron = Tree([-1, 0, 1, 1, 0], xy, radius, kind=[1, 3, 3, 3, 2])
    volumes = measure_trees([neuron, edits.reroot(neuron, 3)])["total_volume"]
    assert volumes[1] == pytest.approx(volumes[0])
