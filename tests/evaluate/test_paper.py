import numpy as np
import pytest

from benchmarks.plain_protocol import plain_protocol
from ramiform.describe.paper.strings import encode_strings
from ramiform.evaluate.methods import COSINE_METHODS, Descriptions
from ramiform.evaluate.paper import draw_samples, run_protocol
from ramiform.simulate.growth import grow_topology
from ramiform.tree.tree import Tree

ROWS = np.arange(54)
GROUPS = np.sort(ROWS % 31)


@pytest.fixture(scope="module")
def described():
    rng = np.random.default_rng(1)
    return Descriptions([Tree(grow_topology(rng, nodes=(20, 100))) for _ in ROWS])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", COSINE_METHODS[:4])
def test_results_equal_a_plain_scikit_learn_loop(rng, described, method, n_classes):
    y = GROUPS % 7 % n_classes
    samples = draw_samples(y, GROUPS, rng, 2)
    score = run_protocol({method: described.vectors(method)}, ROWS, y, samples, 0)[method]
    strings = [row.tolist() for row in encode_strings(described.forms, method.split("-")[0])]
    precision, accuracy = plain_protocol(
        strings, y, samples, "position" if "-" in method else "term"
    )
    np.testing.assert_allclose(score.precision, precision)
    np.testing.assert_allclose(score.accuracy, accuracy)


def test_training_sets_are_balanced_and_hold_out_the_whole_subject(rng):
    y = (GROUPS < 8).astype(int)
    for sample in draw_samples(y, GROUPS, rng, 5):
        assert np.bincount(y[sample.trees]).tolist() == [16, 16]
        for start, kept in zip(sample.bounds, sample.training, strict=False):
            held = GROUPS[sample.trees] == GROUPS[sample.trees[start]]
            assert not (kept & held).any()
            assert np.bincount(y[sample.trees[kept]]).tolist() == [16 - held.sum()] * 2


@pytest.mark.parametrize("twins", [False, True], ids=["shuffled labels", "subject identity"])
def test_every_method_and_k_is_at_chance_without_a_signal(rng, described, twins):
    rows = GROUPS if twins else ROWS  # twins: all trees of a subject are one tree
    vectors = {name: described.vectors(name) for name in COSINE_METHODS}
    runs = []
    for _ in range(60):
        y = (rng.permutation(31) < 9)[GROUPS].astype(int)
        runs.append(run_protocol(vectors, rows, y, draw_samples(y, GROUPS, rng, 1), 1))
    for name in vectors:
        accuracy = np.mean([run[name].accuracy for run in runs], axis=(0, 2))
        precision = np.mean([run[name].precision for run in runs], axis=(0, 2))
        auc = np.mean([run[name].auc for run in runs])
        np.testing.assert_allclose([*accuracy, *precision, auc], 0.5, atol=0.06)
        assert (accuracy[1], accuracy[3]) == (accuracy[2], accuracy[4])  # even k equals k + 1
