"""Fit on one side of each split, and predict the other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from threadpoolctl import threadpool_limits

from ramiform.evaluate.design import Design
from ramiform.evaluate.folds import Split, splits
from ramiform.evaluate.methods import Method
from ramiform.evaluate.metrics import Predictions
from ramiform.runner import Runner
from ramiform.tree.tree import Floats, Ints


@dataclass(frozen=True, eq=False)
class _Fit:
    """One task for a worker."""

    estimator: BaseEstimator
    train: Any
    test: Any
    y: NDArray[Any]
    groups: Ints
    n_classes: int


def cross_validate(
    methods: Sequence[Method], design: Design, folds: Ints, runner: Runner, seed: int
) -> dict[str, Predictions]:
    """Return each method's out-of-fold predictions for (repeats, n) folds."""
    plan = list(splits(folds, design.groups))
    return predict_splits(methods, design, plan, runner, seed, "Validating")


def predict_splits(
    methods: Sequence[Method],
    design: Design,
    plan: Sequence[Split],
    runner: Runner,
    seed: int,
    stage: str,
) -> dict[str, Predictions]:
    """Return each method's predictions, for splits that test every tree once in each repeat."""
    shape = (plan[-1].repeat + 1, len(design.y))
    results = {method.name: _empty(design, shape) for method in methods}
    for name, split, values in _run(methods, design, plan, runner, seed, stage):
        results[name][split.repeat, split.test] = values
    return {name: _predictions(values, design) for name, values in results.items()}


def predict_second(
    methods: Sequence[Method], design: Design, rows: Ints, runner: Runner, seed: int
) -> dict[str, Predictions]:
    """Fit each method to the whole design, and predict the trees at ``rows``."""
    n = len(design.rows)
    both = replace(design, rows=np.concatenate([design.rows, rows]))
    plan = [Split(0, 0, np.arange(n), np.arange(len(rows)) + n)]
    done = _run(methods, both, plan, runner, seed, "Testing on the second cohort")
    return {name: _predictions(values[None], design) for name, _, values in done}


def _run(
    methods: Sequence[Method],
    design: Design,
    plan: Sequence[Split],
    runner: Runner,
    seed: int,
    stage: str,
) -> Iterator[tuple[str, Split, NDArray[Any]]]:
    work = [(method, number, split) for method in methods for number, split in enumerate(plan)]

    # Estimators see classes numbered by first appearance, so that their names cannot sway a tie.
    code = _codes(design)
    y = design.y if design.regress else code[design.y]

    def fits() -> Iterator[_Fit]:
        for method, number, split in work:
            estimator = clone(method.estimator)
            if "random_state" in estimator.get_params():
                estimator.set_params(random_state=(seed + number) % 2**31)
            train, test = method.inputs(design.rows[split.train], design.rows[split.test])
            groups = design.groups[split.train]
            yield _Fit(estimator, train, test, y[split.train], groups, len(design.classes))

    # The folds fill the cores. One thread each also gives the same sums on every machine.
    with threadpool_limits(1):
        results = runner.map(_fit_and_predict, fits(), stage, len(work))
        for values, (method, _, split) in zip(results, work, strict=True):
            yield method.name, split, values if design.regress else values[:, code]


def _fit_and_predict(fit: _Fit) -> NDArray[Any]:
    estimator = fit.estimator
    if not fit.n_classes:
        return np.asarray(estimator.fit(fit.train, fit.y, groups=fit.groups).predict(fit.test))
    scores = np.zeros((len(fit.test), fit.n_classes))
    if np.ptp(fit.y) == 0:
        scores[:, fit.y[0]] = 1
    else:
        estimator.fit(fit.train, fit.y, groups=fit.groups)
        scores[:, estimator.classes_] = estimator.predict_proba(fit.test)
    return scores


def _codes(design: Design) -> Ints:
    """Return each class's rank by first appearance."""
    return np.argsort(np.argsort(np.unique(design.y, return_index=True)[1]))


def _empty(design: Design, shape: tuple[int, ...]) -> Floats:
    return np.empty(shape if design.regress else (*shape, len(design.classes)))


def _predictions(values: Floats, design: Design) -> Predictions:
    if design.regress:
        return Predictions(values)
    # Whatever ties are left fall at random, never to the class whose name sorts first.
    nudge = 1e-13 * np.random.default_rng(0).random(values.shape)[..., _codes(design)]
    return Predictions((values + nudge).argmax(axis=2), values)
