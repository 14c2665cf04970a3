"""Relabel trees as chance could have, keeping what ties them to their subjects and covariates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.evaluate.covariates import Covariate, matched_sets, orthonormal, regressors
from ramiform.evaluate.folds import codes_of
from ramiform.tree.tree import Bools, Floats, Ints

BATCH_VALUES = 12_000_000
TIE = 1e-6  # statistics are at most about 1, and computed in single precision
# A label cannot be separated from covariates that leave under SLIGHT of its variation, unless that
# is still as much as FEW_SUBJECTS would give; or, in any case, under NEGLIGIBLE.
SLIGHT, FEW_SUBJECTS, NEGLIGIBLE = 0.1, 5, 0.02


@dataclass(frozen=True, eq=False)
class Relabellings:
    """The true labels and those that chance could have given, with the covariates to take out.

    labels: (1 + permutations, trees) class codes or numbers, the true ones first.
    weights: (trees,) with which a subject's trees of one label count as one.
    regressors: (trees, k) the constant and the covariates' terms.
    """

    labels: NDArray[Any]
    weights: Floats
    regressors: Floats

    @classmethod
    def draw(
        cls,
        y: NDArray[Any],
        subjects: Ints,
        n_permutations: int,
        rng: np.random.Generator,
        covariates: Sequence[Covariate] = (),
        folds: Ints | None = None,
    ) -> "Relabellings":
        """Swap labels only between subjects of like covariates and, if given, of one fold."""
        units, sets = subjects, matched_sets(covariates, subjects)
        if folds is not None:
            units, fold_sets = _within_folds(y, subjects, folds)
            sets = codes_of(list(zip(sets.tolist(), fold_sets.tolist(), strict=True)))
        cell = cells_of(y, subjects)
        labels = relabellings(y, units, n_permutations, rng, sets)
        return cls(labels, 1 / np.bincount(cell)[cell], regressors(covariates, subjects))

    @property
    def adjusts(self) -> bool:
        return self.regressors.shape[1] > 1

    def residuals(self) -> Iterator[Floats]:
        """Yield (trees, labellings, columns) batches of what the covariates leave of the labels.

        There is a column for each class (one for two classes, or a number). Each has a weighted
        length of 1, or is all 0 if nothing is left.
        """
        yield self._first_batch
        for start in range(self._step, len(self.labels), self._step):
            yield self._batch(start)

    def without_covariates(self, values: Floats) -> Floats:
        """Return the residuals of (trees, ...) values after weighted least squares."""
        flat = values.reshape(len(values), -1)
        fitted = self._basis @ ((self._basis.T * self.weights) @ flat)
        return (flat - fitted).reshape(values.shape)

    def inseparable(self) -> Bools:
        """Say, for each class or for the number, whether the covariates all but determine it."""
        targets = as_targets(self.labels[0])
        centred = targets - self.weights @ targets / self.weights.sum()
        left = self.weights @ self.without_covariates(centred) ** 2
        share = left / np.maximum(self.weights @ centred**2, 1e-300)
        too_few = share * self.weights.sum() < FEW_SUBJECTS
        return (share < NEGLIGIBLE) | ((share < SLIGHT) & too_few)

    def least_p(self) -> float:
        """Return the share of labellings that divide the trees as the true one does."""
        probes = np.random.default_rng(0).normal(size=(3, len(self.weights))) * self.weights**0.5
        marks = np.concatenate(
            [(np.tensordot(probes, batch, 1) ** 2).sum(axis=2).T for batch in self.residuals()]
        )
        return float(np.isclose(marks, marks[0], rtol=1e-4).all(axis=1).mean())

    @cached_property
    def _basis(self) -> Floats:
        root = np.sqrt(self.weights)[:, None]
        return orthonormal(root * self.regressors) / root

    @cached_property
    def _width(self) -> int:
        return as_targets(self.labels[0]).shape[1]

    @property
    def _step(self) -> int:
        return max(BATCH_VALUES // (len(self.weights) * self._width), 1)

    @cached_property
    def _first_batch(self) -> Floats:
        return self._batch(0)  # usually the only one, and wanted for every method and fold

    def _batch(self, start: int) -> Floats:
        targets = as_targets(self.labels[start : start + self._step].T, self._width)
        if self._width == 2:
            targets = targets[..., :1]
        targets = targets - targets.mean(axis=0)
        left = self.without_covariates(targets)
        before, after = (np.tensordot(self.weights, v * v, 1) for v in (targets, left))
        scale = np.where(after > 1e-10 * before, np.sqrt(after), np.inf)
        return (left / scale).astype(np.float32)


def as_targets(y: NDArray[Any], n_classes: int | None = None) -> Floats:
    """Add a last axis that holds the number itself, or an indicator of each class."""
    if y.dtype.kind == "f":
        return y[..., None]
    return (y[..., None] == np.arange(n_classes or int(y.max()) + 1)).astype(float)


def cells_of(y: NDArray[Any], subjects: Ints) -> Ints:
    """Number the trees so that a subject's trees of one label share a number."""
    return codes_of(list(zip(subjects.tolist(), y.tolist(), strict=True)))


def relabellings(
    y: NDArray[Any],
    subjects: Ints,
    n_permutations: int,
    rng: np.random.Generator,
    sets: Ints | None = None,
) -> NDArray[Any]:
    """Return (1 + n_permutations, n) labels, the true ones first.

    A subject's trees of one label always keep one label. They may share more than their subject
    does: an eye, a visit, or another animal that was given the same number.

    Subjects of one class swap classes within their ``sets``, and a subject of several shuffles
    its own. For a number, subjects swap their means, and each may reverse its own course.
    """
    cell = cells_of(y, subjects)
    first = np.unique(cell, return_index=True)[1]
    label, subject = y[first], codes_of(subjects[first].tolist())
    n_cells = np.bincount(subject)
    own_set: Ints = np.zeros(len(n_cells), np.int64)
    if sets is not None:
        own_set = sets[first][np.unique(subject, return_index=True)[1]]

    if y.dtype.kind == "f":
        means = np.bincount(subject, label) / n_cells
        swapped = means[_shuffles(own_set, n_permutations, rng)]
        signs = rng.choice([-1, 1], swapped.shape)
        drawn = swapped[:, subject] + signs[:, subject] * (label - means[subject])
    else:
        blocks = np.where(n_cells[subject] > 1, -1 - subject, own_set[subject])
        drawn = label[_shuffles(blocks, n_permutations, rng)]
    return np.vstack([label, drawn])[:, cell]


def _shuffles(blocks: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Return (count, n) permutations that move each item only within its block."""
    shuffles = np.empty((count, len(blocks)), np.int32)
    in_order = np.argsort(blocks, kind="stable")
    for row in shuffles:
        row[in_order] = np.argsort(blocks + rng.random(len(blocks)))
    return shuffles


def _within_folds(y: NDArray[Any], subjects: Ints, folds: Ints) -> tuple[Ints, Ints]:
    """Return what swaps as one, and its set, such that folds stay as balanced as they were given.

    Subjects swap within their fold. Folds of one label, or of one subject, swap whole.
    """
    _, first, subject = np.unique(subjects, return_index=True, return_inverse=True)
    _, start, fold = np.unique(folds[first][subject], return_index=True, return_inverse=True)
    one_label = np.bincount(fold, y != y[start][fold]) == 0
    one_subject = np.bincount(fold, subject != subject[start][fold]) == 0
    whole = (one_label | one_subject)[fold]
    return np.where(whole, subject[start][fold], subject), np.where(whole, -1, fold)


def agreement(Y: NDArray[Any], predicted: NDArray[Any]) -> Floats:
    """Return each row's balanced accuracy or, for numbers, its R²."""
    if Y.dtype.kind == "f":
        return 1 - ((Y - predicted) ** 2).mean(axis=1) / Y.var(axis=1)
    scores = np.empty(len(Y))
    for i, (y, right) in enumerate(zip(Y, predicted == Y, strict=True)):
        sizes = np.bincount(y)
        scores[i] = np.mean(np.bincount(y, right)[sizes > 0] / sizes[sizes > 0])
    return scores


def p_value(statistics: Floats) -> float:
    """Return the share of statistics, the true one (first) included, that reach the true one."""
    return float(np.mean(statistics >= statistics[0] - TIE))


def holm(p_values: Floats) -> Floats:
    """Adjust p-values so that the chance of any false positive among them is held."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
