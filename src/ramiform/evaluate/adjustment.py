"""What the trees add to the covariates: a model of both, beside one of the covariates alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.design import Design
from ramiform.evaluate.folds import Split, codes_of, splits
from ramiform.evaluate.intervals import Estimate, over_repeats, resample_weights
from ramiform.evaluate.methods import Method
from ramiform.evaluate.metrics import Predictions
from ramiform.evaluate.permutation import Relabellings, as_targets
from ramiform.evaluate.smoothers import features_of
from ramiform.evaluate.validation import Validation
from ramiform.runner import Runner
from ramiform.tree.tree import Floats, Ints


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The covariates of a study, and what the main method adds to them.

    inseparable: the classes, or "the number", that the covariates all but determine.
    alone, together, gain: the main metric of the covariates, of both, and their difference.
    partial_correlation: between what the covariates leave of the labels and the trees' held-out
        predictions of that.
    """

    covariates: Sequence[Covariate]
    inseparable: tuple[str, ...]
    alone: Estimate
    together: Estimate
    gain: Estimate
    partial_correlation: Estimate

    @property
    def names(self) -> list[str]:
        return [covariate.name for covariate in self.covariates]


@dataclass(frozen=True, eq=False)
class _Task:
    method: Method
    rows: Ints
    targets: Floats
    regressors: Floats
    split: Split
    seed: int


def adjust(
    method: Method,
    baseline: str,
    covariates: Sequence[Covariate],
    validation: Validation,
    runner: Runner,
    seed: int,
) -> Adjustment:
    """Score the method with the covariates, on the study's folds, against their ``baseline``."""
    design = validation.design
    null = Relabellings.draw(design.y, design.groups, 0, np.random.default_rng(seed), covariates)
    folds = np.array([codes_of(names) for names in validation.folds])
    predictions, correlation = _predict_together(method, design, folds, null, runner, seed)
    both = {baseline: validation.predictions[baseline], "together": predictions}
    alone, together = validation.rescored(both, seed).values()
    names = np.array(design.classes or ["the number"])
    inseparable = tuple(names[null.inseparable()].tolist())
    gain = together.gain_over[baseline]
    return Adjustment(covariates, inseparable, alone.main, together.main, gain, correlation)


def _predict_together(
    method: Method, design: Design, folds: Ints, null: Relabellings, runner: Runner, seed: int
) -> tuple[Predictions, Estimate]:
    """Return out-of-fold predictions from covariates and trees, and the partial correlation.

    In each training fold the covariates are fitted first, and taken out of labels and features.
    """
    targets, plan = as_targets(design.y), list(splits(folds, design.groups))
    base, added = np.zeros((2, len(folds), *targets.shape))
    tasks = (_Task(method, design.rows, targets, null.regressors, split, seed) for split in plan)
    with threadpool_limits(1):
        done = runner.map(_predict, tasks, "Adjusting for covariates", len(plan))
        for split, parts in zip(plan, done, strict=True):
            base[split.repeat, split.test], added[split.repeat, split.test] = parts

    draws = resample_weights(design.strata, design.groups, np.random.default_rng(seed))

    def total(a: Floats, b: Floats) -> Floats:
        return np.bincount(design.groups, null.weights * (a * b).sum(axis=1)) @ draws

    correlations = [
        total(left, guess) / np.sqrt(total(left, left) * total(guess, guess) + 1e-300)
        for left, guess in zip(targets - base, added, strict=True)
    ]
    correlation = Estimate.of(over_repeats(correlations))
    if design.regress:
        return Predictions((base + added)[..., 0]), correlation
    scores = (base + added) / targets.mean(axis=0)  # every class weighs alike
    return Predictions(scores.argmax(axis=2), scores), correlation


def _predict(task: _Task) -> tuple[Floats, Floats]:
    train, test = task.split.train, task.split.test
    slopes = np.linalg.pinv(task.regressors[train]) @ task.targets[train]
    base = task.regressors @ slopes
    features = features_of(task.method, task.rows, train, task.seed)
    left = (task.targets - base)[train].round(12)
    return base[test], features.adjusted(task.regressors, train).predict(train, test, left)
