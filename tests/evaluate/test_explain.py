from dataclasses import replace

import numpy as np
import pytest

from ramiform.describe.words.phrases import Condition, Phrase, Phrasebook
from ramiform.describe.words.profiles import profile_list, profile_trees
from ramiform.describe.words.vocabulary import usable
from ramiform.evaluate.explain import explain
from ramiform.tree.canonical import canonical_form
from ramiform.tree.tree import Tree
from tests.ducts import ducts, stretched, two_classes, with_types, without_tips
from tests.shapes import DEGENERATE, shuffled

pytestmark = pytest.mark.filterwarnings("error")


def best(trees, y, label="changed", **options):
    return next(finding for finding in explain(trees, y, **options) if finding.label == label)


def far_tips(tree):
    form = canonical_form(tree)
    return (form.n_children() == 0) & (np.linalg.norm(tree.xyz[form.point], axis=1) > 35)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("difference", "attribute", "under"),
    [
        ({"angle": 55.0}, "sibling_angle", True),
        ({"length": 7.5}, "length", False),
        ({"radius": 0.2}, "radius", True),
        ({"bend": 0.1}, "detour", False),
    ],
)
def test_the_planted_difference_is_the_one_found(seed, difference, attribute, under):
    finding = best(*two_classes(20, seed, **difference))
    main = finding.phrase.conditions[0]
    assert (main.attribute.removeprefix("mean_"), main.under) == (attribute, under)
    assert finding.p_value <= 0.01
    assert finding.effect > 2
    assert finding.shares["changed"] > finding.shares["plain"]
    assert finding.example >= 20


def test_the_planted_branches_are_the_ones_painted(rng):
    trees, y = two_classes(20)
    planted = [far_tips(tree) for tree in trees[20:]]
    trees[20:] = [
        stretched(t, np.where(p, 0.4, 1)) for t, p in zip(trees[20:], planted, strict=True)
    ]
    finding = best(trees, y)
    assert "branches under" in finding.text
    assert " mm long" in finding.text
    ends = [canonical_form(tree).point for tree in trees[20:]]
    painted = [finding.matches(tree) for tree in trees[20:]]
    assert np.mean([p[1:].mean() for p in painted]) == pytest.approx(finding.shares["changed"])
    # Twin tips may have swapped places in the canonical form, so compare points.
    before = [canonical_form(t).point[p] for t, p in zip(ducts(20, 1000), planted, strict=True)]
    pairs = [(set(end[p]), set(b)) for end, p, b in zip(ends, painted, before, strict=True)]
    assert sum(len(a & b) for a, b in pairs) / sum(len(a | b) for a, b in pairs) > 0.8
    tree = shuffled(rng, trees[20])
    np.testing.assert_array_equal(finding.matches(tree), painted[0])


def test_a_trend_is_explained(rng):
    size = rng.uniform(1, 2, 40)
    trees = [replace(t, radius=t.radius * s) for t, s in zip(ducts(40), size, strict=True)]
    finding = explain(trees, size)[0]
    assert finding.phrase.conditions[0].attribute == "radius"
    assert finding.effect > 0.85
    assert finding.shares["high"] > finding.shares["low"]


def test_chance_findings_are_rare_even_with_several_trees_a_subject(rng):
    X = profile_trees([without_tips(rng, tree, 0.05) for tree in ducts(12) for _ in range(3)])
    subjects = np.arange(36) // 3
    least = [
        min(f.p_value for f in explain(X, rng.permutation(12)[subjects] % 3, subjects, "topology"))
        for _ in range(40)
    ]
    assert np.mean(np.array(least) <= 0.05) <= 0.125


def test_odd_cohorts():
    same = [Tree(DEGENERATE["point"])] * 4
    assert explain(same, [0, 0, 1, 1]) == []
    assert explain(ducts(4), ["a"] * 4) == []
    assert all(f.p_value > 0.3 for f in explain([with_types(t) for t in ducts(2)], ["a", "b"]))


def test_phrases_read_plainly():
    short, tip = Condition("length", True, 12), Condition("tips", True, 2)
    far, axon = Condition("radial", False, 80.5), Condition("axon", False, 1)
    assert str(Phrase((short, tip, far), "um")) == (
        "terminal branches under 12 µm long, ending at least 80.5 µm from the root"
    )
    assert (
        str(Phrase((Condition("tips", True, 5), axon), "", neuron=True))
        == "axonal branches carrying at most 4 tips"
    )


@pytest.mark.parametrize(
    ("root_type", "root_radius", "other_type", "word"),
    [(1, 5, 3, "apical"), (0, 5, 3, "type-4"), (1, 1, 3, "type-4"), (1, 5, 7, "type-4")],
)
def test_only_neurons_get_a_neurons_words(root_type, root_radius, other_type, word):
    def typed(tree):
        kind = np.where(with_types(tree).kind == 2, 4, 3)
        kind[[0, -1]] = root_type, other_type
        radius = np.r_[root_radius * tree.radius[1], tree.radius[1:]]
        return replace(tree, kind=kind, radius=radius)

    profiles = profile_list(map(typed, ducts(4)))
    book = Phrasebook.of(profiles, usable(profiles, "shape"), "mm")
    text = " ".join(str(book[i]) for i in range(0, len(book.words), 7))
    assert {name for name in ("apical", "type-4") if name in text} == {word}
