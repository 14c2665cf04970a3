"""Calibre, curvature, fractal dimension, density and rings, against closed forms and SciPy."""

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

from ramiform import cohort_of, measure_trees, plot_orders, plot_sholl, trace_mask, write_tree
from ramiform.describe.measures.morphometry import branch_tables, measure_table
from ramiform.describe.measures.rings import calibre_equivalent
from ramiform.tree.tree import Tree
from tests.ducts import ducts
from tests.shapes import full_binary


def curve(xyz, radius=None):
    return Tree(np.arange(len(xyz)) - 1, xyz, radius)


def row(tree):
    return measure_table([tree]).row(0, named=True)


def star(radii, reach=60.0):
    """Straight spokes of the given radii, with a point at every unit."""
    angles, steps = np.arange(len(radii)) * 2 * np.pi / len(radii), np.arange(1, reach + 1)
    xy = (steps[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])[:, None]).reshape(
        -1, 2
    )
    parent = np.arange(len(xy) + 1) - 1
    parent[1 :: len(steps)] = 0
    return Tree(parent, np.vstack([[0, 0], xy]), np.r_[1, np.repeat(radii, len(steps))])


def test_a_narrowing_a_dilation_and_a_taper():
    x = np.arange(101.0)
    line, bump = np.column_stack([x, 0 * x]), np.maximum(1 - abs(x - 50) / 5, 0)
    names = ("max_narrowing", "max_dilation", "mean_taper")
    for radius, expected in (
        (2 - 1.2 * bump, (0.6, 0, 0)),
        (2 + 3 * bump, (0, 1.5, 0)),
        (2 - x / 100, (0, 0, 0.01)),
    ):
        found = row(curve(line, radius))
        assert [found[name] for name in names] == pytest.approx(expected, abs=1e-3)


def test_a_narrowing_is_found_again_in_a_traced_mask():
    y, x = np.mgrid[-20:21, -10:211]
    mask = (abs(y) <= 6.5 - 3 * np.exp(-(((x - 100) / 15) ** 2))) & (abs(x - 100) <= 100)
    found = row(trace_mask(mask, root=(10, 20)).tree)
    assert found["max_narrowing"] == pytest.approx(3 / 6.5, abs=0.06)


def test_the_bulge_of_a_fork_makes_no_narrowing():
    x = np.r_[np.arange(41.0), 41, 41]
    radius = np.where((x <= 2) | (x >= 38), 3, 2)
    tree = Tree(
        np.r_[np.arange(41) - 1, 40, 40], np.column_stack([x, np.r_[0 * x[:41], 9, -9]]), radius
    )
    assert row(tree)["max_narrowing"] == 0


def test_an_end_that_is_wider_than_the_others_is_abrupt():
    tree = star([1, 1, 1.5, 1, 3])
    assert row(tree)["n_abrupt_ends"] == 1
    assert pl.concat(branch_tables([tree]))["end_ratio"].sort().to_list() == pytest.approx(
        [1, 1, 1, 1.5, 3]
    )


def test_the_curvature_of_a_circle_and_a_helix_ignores_pixels():
    t = np.linspace(0, 5, 600)
    circle = 50 * np.column_stack([np.cos(t), np.sin(t)])
    assert row(curve(circle))["mean_curvature"] == pytest.approx(1 / 50, rel=1e-4)
    assert row(curve(circle))["mean_squared_curvature"] == pytest.approx(1 / 2500, rel=1e-4)
    helix = np.column_stack([circle, 20 * t])
    assert row(curve(helix))["mean_curvature"] == pytest.approx(50 / (50**2 + 20**2), rel=1e-4)
    on_pixels = curve(circle.round(), np.full(len(t), 5))
    assert row(on_pixels)["mean_curvature"] == pytest.approx(1 / 50, rel=0.05)


def test_the_fractal_dimension_of_a_line_the_koch_curve_and_a_filled_rectangle():
    assert row(curve([[0, 0, 0], [3, 4, 5]]))["fractal_dimension"] == pytest.approx(1)
    koch = np.array([0, 1], complex)
    for _ in range(6):
        third = np.diff(koch)[:, None] / 3
        parts = koch[:-1, None] + third * [0, 1, 1 + np.exp(1j * np.pi / 3), 2]
        koch = np.r_[parts.ravel(), 1]
    found = row(curve(np.column_stack([koch.real, koch.imag])))["fractal_dimension"]
    assert found == pytest.approx(np.log(4) / np.log(3), abs=0.06)
    y = np.repeat(np.linspace(0, 0.499, 200), 2)
    filled = curve(np.column_stack([np.tile([0, 1, 1, 0], 100), y]))
    assert row(filled)["fractal_dimension"] == pytest.approx(2, abs=0.01)


def test_hull_and_densities():
    for tree in ducts(5):
        flat = Tree(tree.parent, tree.xyz[:, :2], np.full(tree.n_points, 0.5))
        area, length = ConvexHull(flat.xyz[:, :2]).volume, flat.edge_lengths().sum()
        found = row(flat)
        assert found["hull_area"] == pytest.approx(area)
        assert found["length_density"] == found["area_density"] == pytest.approx(length / area)
    # Six arms of length 3 along the axes have a variance of 1 along each.
    jack = row(Tree([-1, 0, 0, 0, 0, 0, 0], np.vstack([[0, 0, 0], 3 * np.eye(3), -3 * np.eye(3)])))
    assert jack["ellipsoid_volume"] == pytest.approx(4 / 3 * np.pi * 5**1.5)


def test_rings_and_calibre_equivalents_of_straight_vessels():
    radii = [1, 2, 3, 4, 5, 6, 0.5]
    found = measure_trees(star(radii), disc_radius=10.5).row(0, named=True)
    assert [found["ring_length_1"], found["ring_length_4"]] == pytest.approx([7 * 10.5] * 2)
    assert found["ring_radius_2"] == pytest.approx(np.mean(radii)) and found["n_ring_vessels"] == 7
    assert found["ring_cover_2"] == pytest.approx(2 * sum(radii) * 10.5 / (5 * np.pi * 10.5**2))
    # Widths 2 to 12 pair as (2, 12), (4, 10), (6, 8); the middle trunk waits a round.
    for name, k in (("crae", 0.88), ("crve", 0.95)):
        assert found[name] == pytest.approx(k * np.sqrt(k**4 * (148 + 100) + k**2 * 116))
    assert calibre_equivalent([1] * 6, 1) == pytest.approx(6**0.5)
    assert measure_trees(star(radii[:5]), disc_radius=10)["crae"][0] is None
    # An edge that only passes through a ring counts with its chord.
    passing = measure_trees(curve([[0, 0], [0, 4], [9, 4]]), disc_radius=2.5)
    assert passing["ring_length_1"][0] == pytest.approx(1.5 + 3)


def test_the_calibre_along_each_branch():
    points = measure_trees(star([1, 2], reach=3), per="point")
    assert points.select("branch", "branch_distance").rows() == [
        (branch, pytest.approx(distance)) for branch in (2, 3) for distance in (1, 2, 3)
    ]
    assert sorted(points["radius"]) == [1, 1, 1, 2, 2, 2]


def test_tables_and_plots_by_generation(run, tmp_path):
    trees = [Tree(full_binary(n), length=np.full(n, size)) for n, size in ((7, 1), (7, 3), (3, 5))]
    cohort = cohort_of(trees, ["a"] * 3, ["s", "s", "t"])
    table = measure_trees(cohort, per="branch", by="generation")
    assert table.filter(measure="length").select("generation", "mean", "n_subjects").rows() == [
        (0, 3.5, 2),
        (1, 2, 1),
    ]
    assert table.filter(measure="n_branches")["mean"].to_list() == [2, 2]  # of 4 and of none
    axes = plot_orders(cohort, "total_length", Figure().subplots(), order="strahler")
    assert axes.lines[0].get_xydata().tolist() == [[1, 9], [2, 2]]

    for i, tree in enumerate(ducts(4)):
        (tmp_path / "in" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        write_tree(tree, tmp_path / "in" / "ab"[i % 2] / f"{i}.swc")
    command = "measure", tmp_path / "in", "-o", tmp_path / "t.csv", "--by", "generation"
    assert "add --per branch" in run(*command).err
    assert not run(
        *command, "--by", "label", "--per", "branch", "--plot", tmp_path / "p.svg"
    ).status
    assert pl.read_csv(tmp_path / "t.csv").columns[:3] == ["label", "generation", "measure"]
    assert "Generation" in (tmp_path / "p.svg").read_text("utf-8")


def test_a_sholl_curve_is_drawn_on_the_given_axis():
    axes = Figure().subplots()
    assert plot_sholl(star([1, 1, 1], reach=25), axes, step=10) is axes
    assert axes.lines[0].get_xydata().tolist() == [[10, 3], [20, 3]]
