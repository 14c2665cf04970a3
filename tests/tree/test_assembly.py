import numpy as np
import pytest

from ramiform.errors import InputError
from ramiform.tree.assembly import Points, assemble
from ramiform.tree.graphs import from_edges
from ramiform.tree.store import TreeStore
from tests.shapes import chain, random_tree


def edges_of(tree):
    ends = zip(tree.xyz[tree.parent[1:]].tolist(), tree.xyz[1:].tolist(), strict=True)
    return sorted(ends)


def in_random_order(rng, xyz, parent, kind=None):
    order = rng.permutation(len(parent))
    links = np.where(parent[order] < 0, -1, np.argsort(order)[parent[order]])
    return assemble(Points.of(xyz[order], None, None if kind is None else kind[order]), links)


def line(start, stop, n=11):
    return np.linspace(start, stop, n)


def pieces(*paths):
    parents, start = [], 0
    for path in paths:
        parents.append(np.r_[-1, start + np.arange(len(path) - 1)])
        start += len(path)
    return np.vstack(paths), np.concatenate(parents)


def test_joining_equals_a_naive_search(rng):
    for _ in range(10):
        tree = random_tree(rng, 300)
        parent = tree.parent.copy()
        parent[rng.choice(np.arange(1, 300), 12, replace=False)] = -1
        piece = np.arange(300)
        for i in np.flatnonzero(parent >= 0):
            piece[i] = piece[parent[i]]
        ends = (
            np.bincount(np.r_[parent[parent >= 0], np.flatnonzero(parent >= 0)], minlength=300) <= 1
        )
        gaps = np.linalg.norm(tree.xyz[:, None] - tree.xyz, axis=2)
        inside, total = piece == 0, gaps[parent >= 0, parent[parent >= 0]].sum()
        while not inside.all():
            open_gaps = np.where((ends & ~inside)[:, None] & inside, gaps, np.inf)
            inside |= piece == piece[open_gaps.argmin() // 300]
            total += open_gaps.min()
        made = assemble(Points.of(tree.xyz), parent, root=0)
        assert made.tree.edge_lengths().sum() == pytest.approx(total) == made.cable


def test_the_order_of_rows_never_matters_even_on_a_grid(rng):
    for _ in range(20):
        tree = random_tree(rng, 80)
        xyz = np.round(tree.xyz * 3)
        if len(np.unique(xyz, axis=0)) < 80:
            continue
        parent = np.where(rng.random(80) < 0.15, -1, tree.parent)
        first, second = (in_random_order(rng, xyz, parent) for _ in "ab")
        assert edges_of(first.tree) == edges_of(second.tree)
        assert first.repairs == second.repairs


def test_the_soma_outranks_length_and_pieces_join_through_each_other(rng):
    xyz, parent = pieces(line([30, 0], [100, 0]), line([0, 0], [5, 0]), line([28, 0], [7, 0]))
    kind = np.where(np.arange(33) == 11, 1, 2)
    made = in_random_order(rng, xyz, parent, kind)
    assert made.tree.xyz[0].tolist() == [0, 0, 0]
    assert made.tree.n_children().max() == 1
    assert (made.joined_length, made.omitted_length) == pytest.approx((91, 0))
    assert made.repairs == ("joined 2 detached pieces of length 91 across gaps of up to 2",)


def test_without_a_soma_the_longest_piece_is_the_tree(rng):
    xyz, parent = pieces(line([500, 0], [501, 0], 50), line([0, 0], [9, 0]))
    made = in_random_order(rng, xyz, parent)
    assert (made.tree.n_points, made.omitted_length) == (11, pytest.approx(1))


def test_an_axon_prefers_an_axon_to_a_slightly_nearer_dendrite():
    xyz = np.array([[0, 0], [50, 1], [50, -2], [51, 0], [60, 0]])
    made = assemble(Points.of(xyz, None, [1, 3, 2, 2, 2]), np.array([-1, 0, 0, -1, 3]))
    assert ([50, -2, 0], [51, 0, 0]) in edges_of(made.tree)


def test_a_soma_outline_becomes_its_centre():
    xyz = np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [9, 0], [-9, 0]])
    tree = assemble(
        Points.of(xyz, [0.1] * 6, [1, 1, 1, 1, 3, 3]), np.array([-1, 0, 1, 2, 0, 2])
    ).tree
    assert (tree.parent.tolist(), tree.xyz[0].tolist(), tree.radius[0]) == (
        [-1, 0, 0],
        [0, 0, 0],
        1,
    )


@pytest.mark.parametrize("kind", [[1] * 11, [1] * 9 + [2, 2]])
def test_type_1_along_a_whole_vessel_is_no_soma(kind):
    assert assemble(Points.of(line([0, 0], [9, 0]), None, kind), chain(11)).tree.n_points == 11


def test_too_many_pieces_are_refused():
    parent = np.where(np.arange(50_000) % 2, np.arange(50_000) - 1, -1)
    with pytest.raises(InputError, match="25,000 unconnected pieces, and the limit is 20,000"):
        assemble(Points.of(np.zeros((50_000, 3))), parent)


def test_loops_are_cut_alike_in_any_order(rng):
    xy = np.array([(i, j) for i in range(5) for j in range(5)])
    a, b = np.nonzero(np.triu(np.abs(xy[:, None] - xy).sum(axis=2) == 1))
    results = []
    for _ in range(3):
        new, order = rng.permutation(25), rng.permutation(len(a))
        made = from_edges(
            Points.of(xy[np.argsort(new)]), new[a[order]], new[b[order]], starts=new[:1]
        )
        results.append(edges_of(made.tree))
        assert made.repairs == ("cut 16 loops, leaving out length 16",)
    assert results[0] == results[1] == results[2]


def test_a_store_gives_back_what_it_spilled(rng):
    trees = [random_tree(rng, n) for n in (5, 7, 1, 9)]
    trees.append(type(trees[0])(chain(3), kind=[1, 2, 2], length=[0, 1, 2], unit="mm"))
    store = TreeStore(points_in_memory=6)
    for tree in trees:
        store.append(tree)
    assert store[0] is trees[0] and store[1] is not trees[1]
    for back, tree in zip([*store[:2], *store[2:]], trees, strict=True):
        for name in ("parent", "xyz", "radius", "kind", "length", "unit"):
            np.testing.assert_array_equal(getattr(back, name), getattr(tree, name))
        assert not back.parent.flags.writeable
