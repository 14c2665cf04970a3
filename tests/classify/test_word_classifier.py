from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from ramiform.classify import ridge
from ramiform.classify.words import WordClassifier, WordRegressor
from ramiform.describe.words.profiles import profile_trees
from ramiform.describe.words.transformer import BranchWords
from ramiform.describe.words.vocabulary import Vocabulary
from ramiform.errors import UsageError
from ramiform.tree.tree import Tree
from tests.ducts import ducts, moved, two_classes, without_tips
from tests.shapes import DEGENERATE, with_geometry

pytestmark = pytest.mark.filterwarnings("error")
EVEN, ODD = slice(0, None, 2), slice(1, None, 2)


@pytest.fixture(scope="module")
def cohort():
    trees, y = two_classes(40, angle=60.0)
    return profile_trees(trees), y


def held_out(X, y, estimator=None):
    return (estimator or WordClassifier("auto")).fit(X[EVEN], y[EVEN]).score(X[ODD], y[ODD])


def test_twenty_trees_work_in_scikit_learn():
    trees, y = two_classes(10, angle=50.0)
    assert cross_val_score(WordClassifier(), trees, y, cv=2).mean() == 1
    pipeline = make_pipeline(BranchWords(), LogisticRegression())
    assert cross_val_score(pipeline, profile_trees(trees), y, cv=2).mean() >= 0.9


def test_each_method_sees_what_it_should(cohort):
    assert held_out(*cohort, WordClassifier("shape")) >= 0.95
    assert held_out(*cohort, WordClassifier("topology")) <= 0.7
    trees, y = two_classes(20)
    turned = trees[:20] + [replace(tree, xyz=tree.xyz[:, [1, 0, 2]]) for tree in trees[20:]]
    assert held_out(turned, y) == 1
    assert held_out(turned, y, WordClassifier("shape")) <= 0.75
    bushy, y = two_classes(20, matrix=((0.9, 0.1), (0.1, 0.1, 0.8), (0.05, 0.05, 0.05, 0.85)))
    assert held_out([Tree(tree.parent) for tree in bushy], y) >= 0.85


def test_order_names_and_pose_do_not_matter(rng):
    trees, y = two_classes(12, angle=66.0)
    groups, order = np.arange(24) // 2, rng.permutation(24)
    expected = WordClassifier("shape").fit(trees, y, groups).predict_proba(ducts(8, 5))
    other = WordClassifier("shape").fit(
        [moved(rng, trees[i]) for i in order], (y == "changed")[order], -groups[order]
    )
    np.testing.assert_allclose(other.predict_proba(ducts(8, 5))[:, ::-1], expected, atol=2e-3)


@pytest.mark.parametrize("lack", [{"radius": None}, {"xyz": None}, {"radius": 1.0}])
def test_what_one_class_lacks_is_not_the_signal(lack):
    trees, y = two_classes(40)
    for i in range(40):
        fill = {k: v and np.full(trees[i].n_points, v) for k, v in lack.items()}
        trees[i] = replace(trees[i], **fill)
    assert held_out(trees, y) <= 0.7


def test_nor_is_what_a_rare_class_lacks():
    def bare(trees):
        return [replace(tree, radius=None) for tree in trees]

    model = WordClassifier().fit([*bare(ducts(6, 7)), *ducts(60)], np.arange(66) < 6)
    new = ducts(40, 1000)
    gain = model.predict_proba(bare(new))[:, 1] - model.predict_proba(new)[:, 1]
    assert abs(gain.mean()) < 0.05


def test_one_type_for_a_whole_file_is_not_the_signal():
    trees, y = two_classes(40)
    typed = [replace(t, kind=np.full(t.n_points, 2 + i // 40)) for i, t in enumerate(trees)]
    assert held_out(typed, y) <= 0.7


def test_calibration_holds_whole_subjects_out(rng):
    trees = [without_tips(rng, tree, 0.05) for tree in ducts(20) for _ in range(3)]
    X, subjects, new = profile_trees(trees), np.arange(60) // 3, profile_trees(ducts(40, 1000))

    labellings = [rng.permutation(20)[subjects] % 2 for _ in range(5)]

    def confidence(groups):
        models = (WordClassifier("topology").fit(X, y, groups) for y in labellings)
        return np.mean([model.predict_proba(new).max(axis=1) for model in models])

    assert confidence(subjects) < 0.62 < 0.7 < confidence(None)


def test_probabilities_are_borne_out():
    (trees, y), (new, truth) = two_classes(40, angle=67.0), two_classes(100, 3, angle=67.0)
    model = WordClassifier().fit(trees, y)
    probabilities = model.predict_proba(new)
    right = model.classes_[probabilities.argmax(axis=1)] == truth
    assert 0.6 < right.mean() < 0.95
    assert probabilities.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.15)


def test_priors_are_equal_unless_asked(cohort):
    X, y = (part[30:] for part in cohort)
    equal, natural = (
        WordClassifier(priors=p).fit(X, y).predict_proba(X) for p in ("equal", "training")
    )
    np.testing.assert_allclose(natural[:, 0] / natural[:, 1], 4 * equal[:, 0] / equal[:, 1])


def test_ties_favour_no_class():
    same = [Tree(DEGENERATE["cherry"])] * 200
    predicted = WordClassifier().fit(same[:10], [0] * 7 + [1] * 3).predict(same)
    assert 0.35 < predicted.mean() < 0.65


@pytest.mark.parametrize(
    ("y", "groups"),
    [("aaaab", None), ("aabbb", "11222"), ("abab", "1111"), ("ab", None), ("a", None)],
)
def test_tiny_classes_and_single_subjects(cohort, y, groups):
    X = cohort[0][: len(y)]
    assert WordClassifier().fit(X, list(y), groups).predict(X).tolist() == list(y)
    assert np.isfinite(WordRegressor().fit(X, list(map(ord, y)), groups).predict(X)).all()


def test_degenerate_trees_can_be_learned_and_predicted(rng, cohort):
    odd = [with_geometry(rng, parent) for parent in DEGENERATE.values()]
    for model in (
        WordClassifier().fit(odd, np.arange(len(odd)) % 2),
        WordClassifier().fit(*cohort),
    ):
        probabilities = model.predict_proba(odd + [Tree(tree.parent) for tree in odd])
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_regression_finds_a_planted_trend(rng):
    size = rng.uniform(1, 2, 60)
    X = profile_trees([tree.scaled(s, "mm") for tree, s in zip(ducts(60), size, strict=True)])
    assert held_out(X, 1e6 + size, WordRegressor()) > 0.85
    # On 30 shuffled trees even the training mean scores about -0.07, with a long tail below.
    shuffled = [held_out(X, rng.permutation(size), WordRegressor()) for _ in range(21)]
    assert -0.25 < np.median(shuffled) < 0.05


def test_ridge_matches_its_naive_definition(rng, cohort):
    profiles = list(cohort[0][:12])
    vocabulary = Vocabulary.learn(profiles, "shape")
    points = ridge.TreeFeatures.of(vocabulary, profiles)
    x = points.features.astype(float)
    squares = (x[:, None] - x) ** 2 @ vocabulary.weights
    kernel = 1 + np.exp(-squares / squares.mean() / 2)
    targets, weights = rng.normal(size=(12, 2)), rng.uniform(0.5, 2, 12)
    naive = np.linalg.solve(kernel * weights @ kernel + 0.3 * kernel, kernel * weights @ targets)
    found = ridge.solve(points, ridge.scaled(points, vocabulary.weights), targets, weights, [0.3])
    np.testing.assert_allclose(found[:, 0], naive, atol=1e-3)


def test_large_cohorts_rest_on_landmarks(monkeypatch, cohort):
    monkeypatch.setattr(ridge, "MOST_LANDMARKS", 24)
    monkeypatch.setattr(ridge, "BLOCK_TREES", 16)
    X, y = cohort[0], (cohort[1] == "changed").astype(int)
    model = WordClassifier().fit(X[EVEN], y[EVEN])
    assert len(model.learner_.marks) == 24
    assert model.score(X[ODD], y[ODD]) >= 0.9


def test_wrong_use_is_explained(cohort):
    X, y = cohort
    with pytest.raises(UsageError, match="80 trees but 3 labels"):
        WordClassifier().fit(X, y[:3])
    with pytest.raises(UsageError, match="80 trees but 2 subjects"):
        WordClassifier().fit(X, y, [1, 2])
    with pytest.raises(UsageError, match="finite number"):
        WordRegressor().fit(X[:2], [1, np.nan])
