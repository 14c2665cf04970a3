"""Our measures against NeuroM's and navis's, where they define one alike."""

import numpy as np
import polars as pl
import pytest

from ramiform.describe.measures.morphometry import branch_tables, measure_table
from ramiform.formats.swc import write_swc
from ramiform.simulate.growth import grow_tree
from ramiform.sources.read import read_tree
from ramiform.tree.tree import Tree

REAL = ("fly_medulla", "rat_disease", "brain_arteries")
TOLERANCE = {"rel": 1e-3, "abs": 1e-3}  # both peers hold coordinates in single precision


@pytest.fixture(params=["simulated", *REAL])
def tree(request, rng):
    if request.param == "simulated":
        return grow_tree(rng)
    folder = request.getfixturevalue("shared") / "cohorts" / request.param
    return read_tree(sorted(folder.rglob("*.swc*"))[0])


def as_neurite(tree):
    """NeuroM leaves out the edges from the soma, so give the tree one such edge, of no length."""
    stem = np.r_[0, 0, np.arange(tree.n_points)]
    kind = np.r_[1, np.full(tree.n_points + 1, 3)]
    return Tree(np.r_[-1, 0, tree.parent + 2], tree.xyz[stem], tree.radius[stem], kind)


def test_neurom_agrees(tree, tmp_path):
    neurom = pytest.importorskip("neurom")
    tree = as_neurite(tree)
    write_swc(tree, tmp_path / "tree.swc")
    cell = neurom.load_morphology(tmp_path / "tree.swc")
    step = float(np.ptp(tree.xyz)) / 20
    row = measure_table([tree], sholl_step=step).row(0, named=True)
    branches = pl.concat(branch_tables([tree]))

    for ours, theirs in {
        "n_branches": "number_of_sections",
        "n_tips": "number_of_leaves",
        "n_forks": "number_of_forking_points",
        "total_length": "total_length",
        "extent_x": "total_width",
        "extent_y": "total_height",
        "extent_z": "total_depth",
    }.items():
        assert row[ours] == pytest.approx(neurom.get(theirs, cell), **TOLERANCE), ours
    for ours, theirs in {
        "length": "section_lengths",
        "path_distance": "section_path_distances",
        "radial_distance": "section_radial_distances",
        "chord": "section_end_distances",
        "generation": "section_branch_orders",
        "strahler": "section_strahler_orders",
        "surface": "section_areas",
        "volume": "section_volumes",
    }.items():
        expected = sorted(neurom.get(theirs, cell))
        assert branches[ours].sort().to_list() == pytest.approx(expected, **TOLERANCE), ours

    # Where a branch has no length, we give no tortuosity and no angle; NeuroM gives NaN and 0.
    tortuosity = branches["tortuosity"].drop_nulls().sort().to_list()
    with np.errstate(invalid="ignore"):
        expected = np.sort(neurom.get("section_tortuosity", cell))
    assert tortuosity == pytest.approx(expected[np.isfinite(expected)], **TOLERANCE)
    for ours, theirs in (("fork_angle", "remote"), ("local_fork_angle", "local")):
        angles = np.radians(branches.filter(n_children=2)[ours].fill_null(0).sort())
        expected = sorted(neurom.get(f"{theirs}_bifurcation_angles", cell))
        assert angles.to_list() == pytest.approx(expected, abs=2e-3), ours
    radii = [step * k for k in range(1, 6)]
    crossings = neurom.get("sholl_crossings", cell, center=tree.xyz[0], radii=radii)
    assert [row[f"sholl_at_{radius:.10g}"] for radius in radii] == list(crossings)
    if row["n_multiway_forks"] == 0:
        ours = branches.filter(n_children=2)["asymmetry"].sort().to_list()
        theirs = neurom.get("partition_asymmetry", cell, method="uylings")
        assert ours == pytest.approx(sorted(theirs))


def test_navis_agrees(tree, tmp_path):
    navis = pytest.importorskip("navis")
    write_swc(tree, tmp_path / "tree.swc")
    cell = navis.read_swc(tmp_path / "tree.swc")
    row = measure_table([tree]).row(0, named=True)
    assert (row["n_tips"], row["n_forks"]) == (cell.n_leafs, cell.n_branches)
    assert row["total_length"] == pytest.approx(cell.cable_length, **TOLERANCE)
    assert row["strahler"] == navis.strahler_index(cell).nodes.strahler_index.max()
    assert row["mean_tortuosity"] == pytest.approx(navis.tortuosity(cell), **TOLERANCE)
