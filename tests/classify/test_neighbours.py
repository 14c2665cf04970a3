from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from ramiform.classify.bayes import BayesClassifier, LineRegressor
from ramiform.classify.neighbours import NeighbourClassifier, NeighbourRegressor, vote


def naive_vote(labels, sizes, k):
    votes = {c: Fraction(n, sizes[c]) for c, n in Counter(labels[:k]).items()}
    tied = [c for c in votes if votes[c] == max(votes.values())]
    return next(c for c in labels[k:] + labels if c in tied)


@pytest.mark.parametrize("sizes", [(6, 6), (4, 4, 4), (2, 4, 6)])
def test_votes_follow_the_papers_tie_rule(rng, sizes):
    Y = np.array([rng.permutation(np.repeat(range(len(sizes)), sizes)) for _ in range(5)])
    found = np.array(
        [np.r_[rng.permutation(12)[: rng.integers(1, 9)], [-1] * 8][:8] for _ in range(60)]
    )
    ks = np.arange(1, 7)
    for y in Y:
        for k, row in zip(ks, vote(found, y, ks), strict=True):
            assert row.tolist() == [naive_vote(y[n[n >= 0]].tolist(), sizes, k) for n in found]


@pytest.mark.parametrize(
    "model", [NeighbourClassifier(k=1), NeighbourClassifier(k=4), BayesClassifier()]
)
def test_ties_favour_no_class(model):
    model.fit(np.ones((30, 2)), np.repeat(["a", "b", "c"], 10))
    counts = Counter(model.predict(np.ones((900, 2))).tolist())
    assert min(counts[name] for name in "abc") > 250


def test_the_order_of_rows_decides_no_tie(rng):
    X, y = rng.integers(0, 2, (60, 3)).astype(float), rng.integers(0, 3, 60)
    order, queries = rng.permutation(60), np.unique(X, axis=0)
    first = NeighbourClassifier().fit(X, y).predict_proba(queries)
    assert np.array_equal(
        first, NeighbourClassifier().fit(X[order], y[order]).predict_proba(queries)
    )


def test_k_is_chosen_with_whole_subjects_left_out(rng):
    subjects = np.repeat(np.arange(80), 2)
    y = subjects % 2
    X = (
        rng.normal(size=(80, 6)) + 0.7 * (2 * (np.arange(80)[:, None] % 2) - 1) * [1, 1, 0, 0, 0, 0]
    )[subjects]
    assert NeighbourClassifier().fit(X, y).k_ == 1  # each row finds its twin
    assert NeighbourClassifier().fit(X, y, subjects).k_ > 1


def test_estimators_agree_with_scikit_learn(rng):
    y = np.repeat([0, 1, 2], [10, 20, 40])
    X, queries, target = (
        rng.normal(size=(70, 3)) + y[:, None],
        rng.normal(size=(30, 3)),
        rng.random(70),
    )
    lda = LinearDiscriminantAnalysis(priors=np.ones(3) / 3).fit(X, y)
    assert np.array_equal(BayesClassifier().fit(X, y).predict(queries), lda.predict(queries))
    for ours, theirs in (
        (LineRegressor(), LinearRegression()),
        (NeighbourRegressor(k=4), KNeighborsRegressor(4, metric="cosine")),
    ):
        expected = theirs.fit(X, target).predict(queries)
        np.testing.assert_allclose(ours.fit(X, target).predict(queries), expected, atol=1e-5)


def test_the_bayes_rule_keeps_the_most_telling_columns(rng):
    y = np.arange(100) % 2
    X = rng.normal(size=(100, 8)) + y[:, None] * [0, 0, 3, 0, 0, 2, 0, 0]
    X[:5, 0] = np.nan
    weights = BayesClassifier(n_features=2).fit(X, y).weights_
    assert np.flatnonzero(weights.any(axis=1)).tolist() == [2, 5]
