"""Where there is nothing to find, a study must find nothing."""

import numpy as np
import pytest

from benchmarks import designs
from ramiform.describe.methods import COSINE_METHODS, METHODS
from ramiform.evaluate.crossval import cross_validate
from ramiform.evaluate.design import Design
from ramiform.evaluate.evidence import PermutationTest
from ramiform.evaluate.folds import stratified_folds
from ramiform.evaluate.methods import Descriptions, linear_method
from ramiform.evaluate.permutation import agreement
from ramiform.evaluate.validation import validate
from ramiform.runner import Runner
from ramiform.simulate.growth import grow_tree
from ramiform.tree.tree import Tree
from ramiform.workflows.sources import cohort_of
from ramiform.workflows.study import study

SUBJECTS = np.arange(48) // 2
SERIAL = Runner(jobs=1)


@pytest.fixture(scope="module")
def lookalikes():
    """Two trees a subject that differ by jitter alone: subject identity is the only signal."""
    rng = np.random.default_rng(2)
    trees = [grow_tree(rng, order=3, nodes=(10, 50)) for _ in range(24)]
    twice = (trees[subject] for subject in SUBJECTS)
    return Descriptions([Tree(t.parent, rng.normal(t.xyz, 0.1), t.radius) for t in twice])


def random_design(rng, groups=SUBJECTS):
    y = (rng.permutation(24) < 8)[SUBJECTS].astype(int)
    return Design(np.arange(48), y, groups, ("a", "b"))


def mean_accuracy(rng, method, n_labellings, groups=SUBJECTS):
    scores = []
    for seed in range(n_labellings):
        design = random_design(rng, groups)
        folds = stratified_folds(design.y, groups, 4, rng)[None]
        predicted = cross_validate([method], design, folds, SERIAL, seed)[method.name].predicted
        scores.append(agreement(design.y[None], predicted))
    return np.mean(scores)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_is_at_chance_on_shuffled_subjects(rng, lookalikes, name):
    method = lookalikes.method(name, regress=False)
    assert mean_accuracy(rng, method, 20) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
def test_every_k_is_at_chance_on_shuffled_subjects(rng, lookalikes, k):
    for name in COSINE_METHODS:
        method = lookalikes.method(name, regress=False, k=k)
        assert mean_accuracy(rng, method, 20) == pytest.approx(0.5, abs=0.08)


def test_the_same_cohort_would_leak_without_its_subjects(rng, lookalikes):
    method = lookalikes.method("prufer", regress=False, k=1)
    assert mean_accuracy(rng, method, 10, groups=np.arange(48)) > 0.75


def test_intervals_of_repeated_folds_cover_chance(rng):
    design = Design(np.arange(40), np.arange(40) % 2, np.arange(40), ("a", "b"))
    covered = []
    for seed in range(100):
        method = linear_method("size", rng.normal(size=(40, 3)), regress=False)
        folds = np.array([stratified_folds(design.y, design.groups, 5, rng) for _ in range(3)])
        predictions = cross_validate([method], design, folds, SERIAL, seed)
        found = validate(design, [], predictions, {}, subjects=None, positive=None, seed=seed)
        covered.append(found.scores["size"].main.low <= 0.5 <= found.scores["size"].main.high)
    assert np.mean(covered) >= 0.9


def test_copies_cannot_leak_even_without_subjects(rng, lookalikes):
    trees = [lookalikes.trees[2 * subject] for subject in SUBJECTS]
    result = study(cohort_of(trees, SUBJECTS % 2), methods=["prufer"], permutations=0)
    assert result.validation.design.n_groups == 24
    assert result.scores["prufer"].main.value < 0.7
    assert any("48 trees are copies of 24 tracings" in caution for caution in result.cautions)


@pytest.mark.parametrize(("name", "n_studies"), [("prufer", 100), ("size", 100), ("shape", 40)])
def test_the_permutation_test_holds_its_false_positive_rate(rng, lookalikes, name, n_studies):
    method = lookalikes.method(name, regress=False)
    p = []
    for seed in range(n_studies):
        test = PermutationTest(random_design(rng), [], 5, 39, seed)
        p += test.p_values(method, [test.null()], SERIAL)
    assert np.mean(np.array(p) <= 0.05) <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / n_studies)
    assert np.mean(p) == pytest.approx(0.52, abs=3 * 0.29 / np.sqrt(n_studies))


@pytest.mark.parametrize("design", designs.DESIGNS)
def test_no_design_gives_false_findings(design):
    assert np.nanmax(designs.false_positives(design, 15)) <= 3 / 15
