from dataclasses import replace

import numpy as np
import pytest

from ramiform.describe.words.attributes import BRANCH, SPOT, STATISTIC, Has
from ramiform.describe.words.profiles import MOST_BRANCHES, profile_trees
from ramiform.describe.words.vocabulary import rows_of
from ramiform.describe.words.wordlist import WordList, with_slack
from ramiform.errors import UsageError
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.tree import Tree
from tests.ducts import ducts, with_types
from tests.shapes import full_binary, random_tree, shuffled, with_geometry

# A stem of 4 along x, a tip of 3 along y, and a tip that goes 3 along x and then 3 along z.
FORK = Tree(
    [-1, 0, 1, 1, 3],
    [[0, 0, 0], [4, 0, 0], [4, 3, 0], [7, 0, 0], [7, 0, 3]],
    [9, 2, 1, 2, 2],
    [1, 3, 2, 4, 4],
)


def columns(tree, table=0):
    rows = rows_of(profile_trees([tree]), table, "")[0]
    return {a.name: values for a, values in zip((BRANCH, SPOT)[table], rows.T, strict=True)}


def test_attributes_of_a_fork_worked_by_hand():
    found = columns(FORK)
    order = np.argsort(found["length"])[[1, 0, 2]]
    expected = {
        "length": [4, 3, 6],
        "path": [4, 7, 10],
        "reach": [10, 3, 6],
        "cable": [13, 3, 6],
        "radial": [4, 5, 58**0.5],
        "detour": [0, 0, 41.42],
        "bend": [0, 0, 90],
        "parent_angle": [np.nan, 90, 45],
        "sibling_angle": [np.nan, 90, 90],
        "radius": [2, 1.5, 2],
        "taper": [100, 100 * 1.25 / 1.75, 100],
        "axon": [0, 1, 0],
        "apical": [0, 0, 1],
        "y_angle": [90, 0, 90],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name][order], values, rtol=1e-3, err_msg=name)


def test_counts_match_their_naive_definitions(rng):
    tree = random_tree(rng, 200)
    parent = canonical_forms([tree])[0].parent.tolist()
    children = [[c for c, up in enumerate(parent) if up == i] for i in range(len(parent))]

    def tips(i):
        return sum(map(tips, children[i])) or 1

    def depth(i):
        return i and 1 + depth(parent[i])

    def height(i):
        return max((1 + height(c) for c in children[i]), default=0)

    found, nodes = columns(tree), range(1, len(parent))
    for name, naive in (("tips", tips), ("depth", depth), ("height", height)):
        assert found[name].tolist() == [naive(i) for i in nodes]
    for i in (i for i in nodes if len(children[i]) == 2):
        a, b = map(tips, children[i])
        assert found["asymmetry"][i - 1] == pytest.approx(
            100 * abs(a - b) / max(a + b - 2, 1), 1e-3
        )


def test_spots_are_even_along_the_cable():
    spots = columns(FORK, 1)
    assert spots["axon"].mean() == pytest.approx(3 / 13, abs=0.01)
    assert np.mean(spots["path"] < 2) == pytest.approx(2 / 13, abs=0.01)
    xyz = np.column_stack([spots[axis] for axis in "xyz"])
    squares = ((xyz[:, None] - xyz) ** 2).sum(axis=2) / xyz.var(axis=0).sum()
    np.testing.assert_allclose(spots["surround"], 100 * (1 - squares).clip(0).mean(1), rtol=0.02)


def test_statistics_are_the_moments_of_the_table():
    (tree,) = ducts(1)
    found, statistics = columns(tree), profile_trees([tree])[0].statistics
    angles = found["parent_angle"][found["tips"] == 1]
    for name, moment in {"mean": np.mean, "deviation": np.std, "maximum": np.max}.items():
        value = statistics[STATISTIC[f"terminal {name} parent_angle"]]
        assert value == pytest.approx(moment(angles), rel=2e-3)


def test_word_shares_match_a_naive_count(rng):
    rows, offsets = rows_of(profile_trees([random_tree(rng, n) for n in (1, 9, 150, 400)]), 0, "")
    words = WordList.draw(rows, 0, ~0, [0], 1)
    limits = with_slack(words.thresholds)
    holds = np.stack([rows[:, None] >= limits, rows[:, None] < limits], 1).reshape(len(rows), -1)
    fits = np.split(holds[:, words.words].all(axis=2), offsets[1:-1])
    naive = [part.sum(axis=0) / max(len(part), 1) for part in fits]
    np.testing.assert_allclose(words.shares(rows, offsets), naive, atol=1e-6)


def test_a_profile_is_bounded_and_free_of_row_order_and_batch(rng):
    tree = with_geometry(rng, full_binary(5001))
    (alone,), (_, among) = profile_trees([tree]), profile_trees([FORK, shuffled(rng, tree)])
    assert len(alone.tables[0]) == MOST_BRANCHES
    assert sum(table.nbytes for table in alone.tables) < 70_000
    for a, b in zip(alone.tables, among.tables, strict=True):
        np.testing.assert_allclose(a, b, rtol=2e-3, atol=1e-3)


def test_placeholders_count_as_missing():
    (tree,) = ducts(1)
    n = tree.n_points
    filler = replace(tree, radius=np.r_[5, np.ones(n - 1)], kind=np.zeros(n, int))
    variants = (
        with_types(tree),
        filler,
        Tree(tree.parent, np.zeros((n, 3))),
        Tree(tree.parent, length=np.ones(n)),
    )
    placed = Has.LENGTHS | Has.COORDINATES | Has.AXES
    expected = [placed | Has.RADII | Has.TYPES, placed, Has.LINKS, Has.LENGTHS]
    assert [profile.has for profile in profile_trees(variants)] == expected


def test_dendrites_get_a_view_of_their_own():
    mixed, plain = profile_trees([FORK, *ducts(1)])
    assert mixed.dendrites.statistics[STATISTIC["all cable"]] == pytest.approx(10, rel=0.05)
    assert plain.dendrites is None


def test_other_things_than_trees_are_refused():
    with pytest.raises(UsageError, match="describe trees, but got a str"):
        profile_trees(["a.swc"])
