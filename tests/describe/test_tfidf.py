from collections import Counter

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity as sklearn_cosine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from ramiform.classify.neighbours import NeighbourClassifier
from ramiform.describe import cosine
from ramiform.describe.cosine import cosine_similarity, nearest
from ramiform.describe.paper.strings import encode_strings
from ramiform.describe.paper.vectors import RMatrixVectors, StringVectors
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Tree
from tests.shapes import DEGENERATE, caterpillar, full_binary, random_parents


@pytest.mark.parametrize("encoding", ["prufer", "dfse"])
@pytest.mark.parametrize("layout", ["term", "position"])
def test_weights_are_equation_2(rng, encoding, layout):
    train = [Tree(random_parents(rng, rng.integers(1, 30))) for _ in range(20)]
    test = [Tree(parent) for parent in DEGENERATE.values()]
    df = Counter(term for string in encode_strings(train, encoding) for term in set(string))
    vectors = StringVectors(encoding=encoding, layout=layout).fit(train).transform(test)
    for string, vector in zip(encode_strings(test, encoding), vectors, strict=True):
        f = Counter(string.tolist())
        weight = {t: f[t] / max(f.values()) * np.log2(20 / df[t]) for t in f if df[t]}
        if layout == "term":
            expected = [weight.get(t, 0) for t in range(1, len(vector) + 1)]
        else:
            expected = ([weight.get(t, 0) for t in string] + [1e-13] * len(vector))[: len(vector)]
        np.testing.assert_allclose(vector, expected, rtol=1e-12)


@pytest.mark.parametrize("layout", ["term", "position"])
def test_a_vector_without_weight_is_similar_to_nothing(layout):
    trees = [Tree(full_binary(7))] * 3
    vectors = StringVectors(layout=layout).fit(trees).transform([*trees, Tree([-1])])
    assert not cosine_similarity(vectors, vectors).any()


def test_cosines_and_neighbours_match_dense_ones(rng, monkeypatch):
    monkeypatch.setattr(cosine, "BLOCK_CELLS", 100)
    a, b = (Ragged.of(rng.random(rng.integers(2, 14)) for _ in range(n)) for n in (9, 30))
    expected = sklearn_cosine(a.dense(14), b.dense(14))
    np.testing.assert_allclose(cosine_similarity(a, b), expected)
    groups = np.arange(9) % 3, np.arange(30) % 3
    found = nearest(a, b, 25, (np.arange(9), np.arange(30)), groups)
    expected[groups[0][:, None] == groups[1]] = -1
    assert np.array_equal(found[:, :20], np.argsort(-expected)[:, :20])
    assert (found[:, 20:] == -1).all()


@pytest.mark.parametrize("vectors", [StringVectors(), RMatrixVectors()])
def test_descriptors_fit_in_a_pipeline(vectors):
    trees = [Tree(shape(n)) for shape in (caterpillar, full_binary) for n in range(31, 43, 2)]
    model = make_pipeline(vectors, NeighbourClassifier(k=1))
    assert cross_val_score(model, trees, [0] * 6 + [1] * 6, cv=3).mean() == 1
