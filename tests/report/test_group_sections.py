from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.matching import without_tips
from ramiform.compare.matching import match_branches
from ramiform.describe.measures.morphometry import measure_table
from ramiform.evaluate.measure_tests import compare_measures
from ramiform.report.compare import UNMATCHED, compare_page, draw_matching, summarise_matching
from ramiform.report.groups import measures_section, median_section
from ramiform.simulate.growth import grow_tree
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.tree import Tree
from tests.shapes import DEGENERATE, caterpillar, full_binary, with_geometry

N = 24


@pytest.fixture(scope="module")
def trees():
    rng = np.random.default_rng(0)
    return [grow_tree(rng) for _ in range(N)]


def test_a_planted_difference_comes_first_against_the_control(trees):
    wide = [replace(tree, radius=tree.radius * 2) for tree in trees[:12]]
    labels, subjects = ["<b>$x$"] * 12 + ["Control"] * 12, [str(i // 2) for i in range(N)]
    section = measures_section(compare_measures(measure_table(wide + trees[12:]), labels, subjects))
    first = section.tables["measure_tests"].row(0, named=True)
    assert "radius" in first["measure"] and first["p_holm"] < 0.05 and first["effect_low"] > 0
    assert (first["versus"], first["n_versus"], first["unit"]) == ("Control", 6, "mm")
    assert "24 trees were averaged within 12 subjects" in section.html
    assert "<b>$x$" not in section.html
    assert "<b>$x$" in "".join(ElementTree.fromstring(section.figures["measures"]).itertext())


@pytest.mark.parametrize(
    ("target", "per_subject", "says"),
    [
        (["a", "b"] * 12, 2, "paired t-test"),
        ([f"class {i % 6}" for i in range(N)], 1, "all others"),
        (np.arange(N, dtype=float), 2, "correlated with age by rank"),
        ([1.0, 2.0, 3.0] * 8, 3, "varies mostly within subjects"),
        (["a"] * 22 + ["b"] * 2, 1, "No measure could be tested"),
        ([None] * N, 1, "No measure could be tested"),
    ],
)
def test_every_design_has_its_sections(trees, target, per_subject, says):
    subjects = [str(i // per_subject) for i in range(N)]
    assert (
        says
        in measures_section(
            compare_measures(measure_table(trees), target, subjects), name="age"
        ).html
    )
    medians = median_section(canonical_forms(trees), target, subjects, name="age")
    assert "Line 3" in medians.html and (says in medians.html) != says.startswith("No")


def test_lengths_in_different_units_are_not_compared(trees):
    mixed = [tree.scaled(1000, "um") for tree in trees[:12]] + trees[12:]
    section = measures_section(compare_measures(measure_table(mixed), ["a"] * 12 + ["b"] * 12))
    assert "different units (mm, um)" in section.html
    assert "total_length" not in section.tables["measure_tests"]["measure"]


def test_each_class_has_its_own_median():
    forms = canonical_forms([Tree(full_binary(15))] * 4 + [Tree(caterpillar(9))] * 3)
    rows = median_section(forms, [*"aaaabbb"]).tables["median_trees"]
    found = [(row["label"], row["n_branches"], row["distance_to_overall"]) for row in rows]
    assert found == [("All trees", 14, 0), ("a", 14, 0), ("b", 8, 10)]
    assert "0 branches" in median_section(canonical_forms([Tree([-1])] * 3)).html


def test_only_the_tree_with_extra_branches_has_marks(rng, trees):
    pruned = without_tips(rng, trees[0], 0.2)[0]
    for canonical in (False, True):
        drawings = draw_matching(match_branches(pruned, trees[0]), canonical=canonical)
        assert [UNMATCHED in svg for svg in drawings] == [False, True]


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_trees_can_be_drawn(rng, trees, name):
    for tree in (Tree(DEGENERATE[name]), with_geometry(rng, DEGENERATE[name], 2)):
        for matching in (match_branches(tree, trees[0]), match_branches(tree, tree)):
            assert "<svg" in compare_page(matching, summarise_matching(matching, ("a", "b")))
