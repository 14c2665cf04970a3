import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.spatial.transform import Rotation

from ramiform.describe.measures import morphometry as measures
from ramiform.describe.measures.catalogue import CATALOGUE, find_measure
from ramiform.describe.measures.morphometry import branch_tables, measure_table, ring_table
from ramiform.describe.measures.points import point_tables
from ramiform.errors import UsageError
from ramiform.tree.tree import Tree
from tests.shapes import DEGENERATE, full_binary, random_tree, shuffled, with_geometry

# A trunk of 4 with a bend of 3-4-5 in one child, and a second fork at that child's end.
FORKED = Tree(
    [-1, 0, 1, 1, 3, 4, 4],
    [(0, 0), (0, 4), (-2, 4), (3, 4), (3, 8), (3, 9), (4, 8)],
    [2, 2, 2, 2, 2, 2, 2],
    unit="mm",
)


def branches(*trees):
    return pl.concat(branch_tables(trees))


def test_a_tree_worked_by_hand():
    row = measure_table([FORKED], sholl_step=2.2).row(0, named=True)
    expected = {
        "n_branches": 5, "n_tips": 3, "n_forks": 2, "n_stems": 1, "max_generation": 2,
        "mean_tip_generation": 5 / 3, "total_length": 15, "mean_terminal_length": 4 / 3,
        "mean_inner_length": 5.5, "max_path_distance": 12, "mean_path_distance": 10,
        "max_radial_distance": 90**0.5, "extent_x": 6, "extent_z": 0, "mean_radius": 2,
        "total_surface": 60 * np.pi, "total_volume": 60 * np.pi, "mean_murray_ratio": 2,
        "mean_local_fork_angle": 135, "max_tortuosity": 1.4, "mean_asymmetry": 0.5,
        "mean_length_asymmetry": 7 / 22, "strahler": 2, "n_streams_1": 3, "n_streams_2": 1,
        "bifurcation_ratio": 3, "length_ratio": 11 / (4 / 3), "diameter_ratio": 1,
        "sholl_at_2.2": 1, "sholl_at_4.4": 2, "sholl_at_6.6": 1, "sholl_at_8.8": 2,
        "sholl_max": 2, "sholl_percent_10": 1, "sholl_max_radius": 0.43 * 90**0.5,
    }  # fmt: skip
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    bent = branches(FORKED).filter(length=7).row(0, named=True)
    expected = {"chord": 5, "parent_angle": 36.869898, "fork_angle": 90, "length_below": 9}
    assert {name: bent[name] for name in expected} == pytest.approx(expected)
    assert (bent["branch"], bent["parent"], bent["generation"], bent["unit"]) == (4, 2, 1, "mm")


def test_gyration_and_horton_ratios_of_known_shapes():
    rod = Tree([-1, 0, 1], [(5, 0), (6, 0), (17, 0)])
    assert measure_table([rod])["gyration_radius"][0] == pytest.approx(12 / 12**0.5)
    lengths = 0.5 ** np.floor(np.log2(np.arange(1, 32)))
    row = measure_table([Tree(full_binary(31), length=lengths)]).row(0, named=True)
    assert (row["bifurcation_ratio"], row["length_ratio"]) == pytest.approx((2, 2))


def test_missing_data_gives_empty_cells():
    trees = [Tree(FORKED.parent), replace(FORKED, radius=None), FORKED]
    trees.append(replace(FORKED, radius=[2, 2, np.nan, 2, 2, 2, 2]))
    bare, thin, full, partial = measure_table(trees, sholl_step=2).to_dicts()
    for name, value in bare.items():
        if find_measure(name).unit in ("length", "area", "volume", "degrees") or "sholl" in name:
            assert value is None, name
    assert (bare["n_tips"], bare["positions"], bare["mean_asymmetry"]) == (3, "absent", 0.5)
    too_short = {"mean_taper", "max_narrowing", "max_dilation", "mean_curvature"}
    too_flat = {"ellipsoid_volume", "length_per_volume", "mean_squared_curvature"}
    assert {name for name, value in full.items() if value is None} == too_short | too_flat
    assert [thin[name] for name in ("mean_radius", "total_volume", "diameter_ratio")] == [None] * 3
    assert (partial["mean_radius"], partial["total_volume"]) == (2, None)


def test_stated_lengths_rule_and_positions_that_contradict_them_are_not_used():
    trees = [replace(FORKED, length=FORKED.edge_lengths() * k) for k in (1.2, 0.5, 1000)]
    table = measure_table(trees)
    assert table["total_length"].to_list() == pytest.approx([18, 7.5, 15_000])
    assert table["positions"].to_list() == ["used", "inconsistent", "inconsistent"]
    assert table["max_tortuosity"].to_list() == [pytest.approx(1.68), None, None]
    assert table["sholl_max"].to_list() == [2, None, None]


def test_one_impossible_length_loses_only_its_own_tortuosity():
    table = branches(replace(FORKED, length=[0, 2, 2, 3, 4, 1, 1]))
    assert table["tortuosity"].sort().to_list() == [None, 1, 1, 1, 1.4]


def test_a_soma_lends_its_radius_to_no_branch():
    tree = Tree([-1, 0], [(0, 0), (10, 0)], [8, 1], kind=[1, 3])
    assert branches(tree).select("radius", "kind").row(0) == (1, 3)
    rerooted = Tree([-1, 0, 1], [(10, 0), (0, 0), (0, 5)], [1, 8, 1], kind=[3, 1, 3])
    assert branches(rerooted)["volume"].sum() == pytest.approx(15 * np.pi)


def test_row_order_batching_and_pose_change_nothing(rng, monkeypatch):
    trees = [with_geometry(rng, parent) for parent in DEGENERATE.values()]
    trees += [random_tree(rng, 200), Tree(full_binary(127)), Tree([-1])]
    table, per_branch = measure_table(trees, sholl_step=1.5), branches(*trees)
    assert not table.select(pl.col(pl.Float64).is_finite().not_().any()).to_numpy().any()
    monkeypatch.setattr(measures, "BATCH_POINTS", 1)
    others = [shuffled(rng, tree) for tree in trees]
    assert_frame_equal(measure_table(others, sholl_step=1.5), table)
    assert_frame_equal(branches(*others), per_branch)
    turn = Rotation.random(rng=rng).as_matrix()
    moved = measure_table([replace(tree, xyz=tree.xyz @ turn + 9) for tree in trees[:-2]])
    moved = moved.drop("^extent_.$")
    assert_frame_equal(moved, table[:-2].select(moved.columns))


def test_no_trees_and_bad_steps():
    assert measure_table([]).height == branches().height == 0
    with pytest.raises(UsageError, match="must be a positive length"):
        measure_table([FORKED], sholl_step=float("nan"))
    with pytest.raises(UsageError, match="Choose a larger step"):
        measure_table([FORKED], sholl_step=1e-6)


@pytest.mark.parametrize("per", CATALOGUE)
def test_columns_catalogue_and_docs_agree(per):
    table = {
        "tree": measure_table([FORKED], sholl_step=2).hstack(ring_table([FORKED], [1])),
        "branch": branches(FORKED).drop("tree"),
        "point": next(point_tables([FORKED])).drop("tree"),
    }[per]
    found = {find_measure(name, per).definition for name in table.columns}
    assert found == {measure.definition for measure in CATALOGUE[per]}
    docs = (Path(__file__).parents[2] / "docs" / "measures.md").read_text(encoding="utf-8")
    section = docs.split(f"## Columns per {per}")[1].split("\n## ")[0]
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \| (.+) \|$", section, re.MULTILINE)
    assert listed == [(m.name, m.unit, m.definition) for m in CATALOGUE[per]]
