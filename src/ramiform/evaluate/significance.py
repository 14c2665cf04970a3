"""The permutation test: do held-out predictions follow the labels, the covariates aside?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from threadpoolctl import threadpool_limits

from ramiform.evaluate.design import Design
from ramiform.evaluate.folds import Split, splits, stratified_folds
from ramiform.evaluate.methods import Method
from ramiform.evaluate.metrics import Predictions
from ramiform.evaluate.permutation import TIE, Relabellings, p_value
from ramiform.evaluate.smoothers import Features, features_of
from ramiform.runner import Runner
from ramiform.tree.tree import Floats, Ints

ALPHA = 0.05
MAX_BLIND_REPEATS = 5
BLIND_PREDICTIONS = 600  # with fewer, the luck of the split sways p


@dataclass(frozen=True, eq=False)
class _Task:
    features: Features
    null: Relabellings
    split: Split


def blind_folds(design: Design, n_folds: int, seed: int) -> Ints:
    """Return (repeats, n) folds that were drawn without a look at the labels.

    Folds stratified on the true labels would suit them better than the permuted ones.
    """
    rng = np.random.default_rng(seed)
    blind = np.zeros(len(design.y), np.int64)
    repeats = min(max(BLIND_PREDICTIONS // len(blind), 1), MAX_BLIND_REPEATS)
    return np.array([stratified_folds(blind, design.groups, n_folds, rng) for _ in range(repeats)])


def permutation_p_values(
    method: Method,
    design: Design,
    folds: Ints,
    nulls: Sequence[Relabellings],
    runner: Runner,
    seed: int,
) -> list[float]:
    """Refit the method to every labelling of each of ``nulls``, and rank the true one.

    The trees are described once, without their labels, which favours no labelling over another.
    """
    everyone = np.arange(len(design.rows))
    plan = list(splits(folds, design.groups))

    def tasks(features: Features, null: Relabellings) -> Iterator[_Task]:
        adjusted = features.adjusted(null.regressors, everyone) if null.adjusts else features
        return (_Task(adjusted, null, split) for split in plan)

    with threadpool_limits(1):
        features = features_of(method, design.rows, everyone, seed)
        sums = (reduce(np.add, runner.map(_covariances, tasks(features, null))) for null in nulls)
        return [_combined_p(total / len(folds)) for total in sums]


def held_out_p_value(predictions: Predictions, null: Relabellings) -> float:
    """Test predictions for a second cohort. No model has seen its labels, so none is refitted."""
    scores = (
        predictions.predicted[0, :, None] if predictions.scores is None else predictions.scores[0]
    )
    left = null.without_covariates(scores - scores.mean(axis=0))
    weighted = null.weights[:, None] * left / (np.sqrt(null.weights @ left**2).max() + 1e-9)
    covariances = [
        np.einsum("npc,nc->p", batch, weighted[:, : batch.shape[2]]) for batch in null.residuals()
    ]
    return p_value(np.concatenate(covariances))


def _covariances(task: _Task) -> Floats:
    """Return the (models, labellings) covariances of the test trees' labels and predictions.

    The first model is the method's smoother. The others are lines through single features.
    """
    train, test = task.split.train, task.split.test
    smoother, singles = task.features.smoother(train, test), task.features.singles()
    weights = task.null.weights.astype(np.float32)[:, None]
    sums = []
    for batch in task.null.residuals():
        flat = batch.reshape(len(batch), -1)
        known, held_out = flat[train], weights[test] * flat[test]
        known -= known.mean(axis=0)
        products = [(smoother(known) * held_out).sum(axis=0, keepdims=True)]
        if singles is not None:
            centred = singles - singles[train].mean(axis=0)
            slopes = (weights[train] * centred[train]).T @ known
            products.append(slopes * (centred[test].T @ held_out))
        sums.append(np.vstack(products).reshape(-1, *batch.shape[1:]).sum(axis=2, dtype=float))
    return np.hstack(sums)


def _combined_p(covariances: Floats) -> float:
    """Rank the true labelling by the better of its two ranks: of the smoother, and the best line.

    A difference in one attribute is lost among thousands of words, and one that is spread thinly
    shows in no single feature. Every labelling gets the same two chances, so p stays exact.
    """
    whole, lines = covariances[0], covariances[1:]
    if not len(lines):
        return p_value(whole)
    # A feature that the covariates determine varies by rounding alone, and must not count.
    spread = lines.std(axis=1, keepdims=True) + 1e-3 * lines.std() + 1e-6
    best = ((lines - lines.mean(axis=1, keepdims=True)) / spread).max(axis=0)
    ranks = np.array([_reaching(whole, TIE), _reaching(best, 1e-3)])
    return p_value(-(ranks.min(axis=0) + ranks.max(axis=0) / (len(whole) + 1)) * len(whole))


def _reaching(statistics: Floats, tie: float) -> Ints:
    """Return, for each statistic, how many reach it."""
    return len(statistics) - np.searchsorted(np.sort(statistics), statistics - tie)
