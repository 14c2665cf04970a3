import numpy as np
import pytest

from ramiform import prufer
from ramiform.describe.paper.ramification import pooled_r_matrix
from ramiform.errors import UsageError
from ramiform.simulate.cohorts import paper_like_cohort
from ramiform.simulate.growth import DUCTS, grow_topology, grow_tree
from ramiform.tree.canonical import canonical_form, canonical_forms
from ramiform.tree.tree import Tree
from ramiform.workflows.sources import open_source


def test_grown_trees_give_back_their_matrix(rng):
    forms = canonical_forms(Tree(grow_topology(rng)) for _ in range(1500))
    for row, expected in zip(pooled_r_matrix(forms), DUCTS[:3], strict=True):
        np.testing.assert_allclose(row[: len(expected)], expected, atol=0.02)


def test_ducts_are_solid_and_follow_murrays_law(rng):
    tree = grow_tree(rng, nodes=(40, 80))
    form = canonical_form(tree)
    assert 40 <= form.n_nodes <= 80 and form.strahler[0] == 4 and tree.unit == "mm"
    assert np.linalg.matrix_rank(tree.xyz) == 3
    cubes, inner = tree.radius[form.point] ** 3, form.n_children() > 0
    below = np.bincount(form.parent[1:], cubes[1:], form.n_nodes)
    np.testing.assert_allclose(below[inner], cubes[inner])


@pytest.mark.parametrize("matrix", [[[1, 0]], [[0.5, 0.2]], [[1]], []])
def test_a_matrix_that_cannot_grow_a_tree_is_refused(rng, matrix):
    with pytest.raises(UsageError, match="order"):
        grow_topology(rng, matrix, 2)


def test_the_demo_cohort_is_shaped_like_the_papers(rng):
    specimens = paper_like_cohort(rng)
    assert [s.label for s in specimens].count("findings") == 15
    assert (len(specimens), len({s.subject for s in specimens})) == (54, 31)
    assert np.mean([canonical_form(s.tree).n_nodes for s in specimens]) == pytest.approx(67, abs=6)


def test_the_command_grows_from_a_matrix_or_from_other_trees(run, tmp_path):
    assert run("simulate", "-o", tmp_path / "a", "-n", 3, "--matrix", "0,1; 0,0,1").status == 0
    assert run("simulate", "-o", tmp_path / "b", "-n", 2, "--like", tmp_path / "a").status == 0
    assert [canonical_form(tree).n_nodes for tree in open_source(tmp_path / "b").trees] == [8, 8]
    result = run("simulate", "-o", tmp_path, "--matrix", "half")
    assert result.status == 2 and "Write it as" in result.err


@pytest.mark.parametrize(("n_trees", "n_subjects"), [(2, 2), (9, 2), (60, 35)])
def test_a_cohort_has_the_size_that_was_asked_for(rng, n_trees, n_subjects):
    specimens = paper_like_cohort(rng, n_trees, n_subjects)
    assert len(specimens) == n_trees and len({s.label for s in specimens}) == 2
    assert len({(s.subject, s.label, s.age) for s in specimens}) == n_subjects


@pytest.mark.parametrize(("kind", "unit"), [("xray", "px"), ("mask", "px"), ("dicom", "mm")])
def test_pictures_of_a_cohort_go_straight_into_other_commands(run, tmp_path, kind, unit):
    assert run("simulate", "-o", tmp_path, "-n", 3, "--subjects", 2, "--as", kind).status == 0
    cohort = open_source(tmp_path / "simulated.csv")
    assert len(set(cohort.subjects)) == 2 and not cohort.refused
    for tree, truth in zip(cohort.trees, open_source(tmp_path / "truth").trees, strict=True):
        assert tree.unit == unit
        assert len(prufer(tree)) == pytest.approx(len(prufer(truth)), rel=0.2)
