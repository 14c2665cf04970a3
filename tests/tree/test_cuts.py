import numpy as np
import pytest

from ramiform.errors import InputError, UsageError
from ramiform.simulate.growth import grow_tree
from ramiform.tree.canonical import canonical_form
from ramiform.tree.cuts import Cut, cut_cohort
from ramiform.tree.tree import Tree
from ramiform.workflows.sources import cohort_of
from tests.shapes import shuffled

# A soma, a basal dendrite of 10 from whose middle an axon of 7 leaves, and an apical one of 20.
NEURON = Tree(
    [-1, 0, 1, 1, 0],
    xyz=[[0, 0], [5, 0], [10, 0], [5, -7], [0, 20]],
    radius=[9, 0.2, 1, 0.1, 2],
    kind=[1, 3, 3, 2, 4],
)


@pytest.mark.parametrize(
    ("cut", "length"),
    [
        (Cut(compartment="axon"), 12),
        (Cut(compartment="basal"), 10),
        (Cut(compartment="apical"), 20),
        (Cut(compartment="dendrites"), 30),
        (Cut(min_radius=1), 30),  # the narrowing at the dendrite's start does not cut it off
        (Cut(min_radius=1.5), 20),
        (Cut(min_length=6), 32),
        (Cut(min_length=13), 20),
        (Cut(max_generation=0), 25),
        (Cut(compartment="dendrites", max_generation=0), 30),
    ],
)
def test_what_is_left(cut, length):
    assert cut.apply(NEURON).edge_lengths().sum() == length


def test_a_cut_by_length_is_the_same_as_removing_the_shortest_twig_again_and_again(rng):
    def naive(tree, least):
        while True:
            degree, lengths, twigs = tree.n_children(), tree.edge_lengths(), []
            for tip in np.flatnonzero(degree == 0):
                path = [tip]
                while path[-1] and degree[tree.parent[path[-1]]] == 1:
                    path.append(tree.parent[path[-1]])
                twigs.append((lengths[path].sum(), path))
            length, path = min(twigs)
            if length >= least:
                return tree
            tree = tree.subset(~np.isin(np.arange(tree.n_points), path))

    for least in (5, 8, 15):
        tree = grow_tree(rng, order=3)
        found, expected = Cut(min_length=least).apply(shuffled(rng, tree)), naive(tree, least)
        assert found.edge_lengths().sum() == pytest.approx(expected.edge_lengths().sum())
        assert canonical_form(found).n_tips == canonical_form(expected).n_tips


def test_a_tree_of_which_nothing_is_left_is_refused_by_name():
    cohort = cut_cohort(cohort_of([NEURON, Tree([-1, 0])]), Cut(compartment="axon"))
    assert len(cohort) == 1 and "cut to the compartment 'axon'" in cohort.notes[-1]
    assert "tree 2: it has no points of the compartment" in str(cohort.refused[0].error)
    with pytest.raises(InputError, match="no branch of radius 50"):
        Cut(min_radius=50).apply(NEURON)


def test_options_are_read_as_people_type_them():
    assert Cut.parse(None, []) is None
    expected = Cut(compartment="dendrites", min_radius=1.5, max_generation=3)
    assert Cut.parse("Dendrite", ["Radius = 1,5", "generation=3"]) == expected
    for compartment, rules in (("soma", []), (None, ["width=2"]), (None, ["generation=1.5"])):
        with pytest.raises(UsageError):
            Cut.parse(compartment, rules)


def test_limits_are_in_one_unit_for_all_trees():
    in_mm = NEURON.scaled(1, "mm")
    cut = cut_cohort(cohort_of([in_mm, in_mm, in_mm.scaled(1000, "um")]), Cut(min_length=6))
    assert [tree.n_points for tree in cut.trees] == [4, 4, 4]
