"""Learn classes or a number from branch words, choosing every setting on held-out subjects.

Two kernel ridge models are blended. One weighs all words alike, which suits a difference that is
spread thinly. The other weighs each word by how much it says about the training labels.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ramiform.classify import ridge
from ramiform.classify.calibration import fit_gain, fit_sharpness, pool, softmax
from ramiform.classify.ridge import TreeFeatures
from ramiform.describe.words.profiles import Profile
from ramiform.describe.words.vocabulary import Arrays, Vocabulary, fixed_order
from ramiform.errors import UsageError
from ramiform.tree.tree import Floats, Ints

INNER_FOLDS = 5
ENOUGH_HELD_OUT = 600  # a large cohort stops its inner folds here
RICHNESS = 2  # a small cohort can afford more words, which makes the seed matter less
PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
BLENDS = np.array([[1, 0], [0.5, 0.5], [0, 1]])  # of the even and the focused model
# Candidates are averaged, not picked: each by this prior times its held-out error to the power of
# -TRUST * trees. Picking the best one follows the noise in small cohorts.
PRIOR = np.outer([1, 2, 1], [0.3, 1, 2, 2, 1, 0.3, 0.1])
TRUST = 0.1
COVERAGE = 0.9  # of the interval around a predicted number
TIE = 1e-6

Labels = NDArray[Any]  # class codes if they are integers, and otherwise numbers


@dataclass(frozen=True, eq=False)
class Learner:
    """A fitted model of c classes, or of a number (c = 1).

    marks: the m training trees on which predictions rest.
    metrics: (2, features), and coefficients: (2, m, c), of the two models. offset: (c,).
    calibration: (2,) for single trees and for a subject's pooled trees. For classes, the factor
        that turns scores into log-probabilities; for a number, the half-width of its interval.
    """

    vocabulary: Vocabulary
    marks: TreeFeatures
    metrics: Floats
    coefficients: Floats
    offset: Floats
    calibration: Floats

    @classmethod
    def fit(
        cls,
        profiles: Sequence[Profile],
        y: Labels,
        groups: Iterable[Hashable] | None,
        method: str,
        seed: int,
    ) -> "Learner":
        """Learn ``y``: class codes if it holds integers, and otherwise a number."""
        subjects = subject_codes(groups, len(profiles))
        vocabulary, order, points = _describe(profiles, method, seed, len(y))
        y, subjects = y[order], first_seen(subjects[order].tolist())
        numeric = y.dtype.kind == "f"
        width = 1 if numeric else int(y.max()) + 1

        rows, scores = [np.empty(0, int)], [np.empty((0, 2, len(PENALTIES), width))]
        for train, test in _inner_splits(y, subjects, seed):
            inner = points[train]
            metrics, coefficients, offset = _candidates(inner, vocabulary.weights, y[train], width)
            marks, held = inner.landmarks(), points[test]
            both = [
                ridge.apply(held, marks, metric, part.reshape(len(marks), -1))
                for metric, part in zip(metrics, coefficients, strict=True)
            ]
            rows.append(test)
            scores.append(np.stack(both, axis=1).reshape(len(test), 2, -1, width) + offset)
        tested, tried = np.concatenate(rows), np.concatenate(scores)
        shares = _shares(tried, y[tested])
        held_out = np.einsum("nmpc,mp->nc", tried, shares)

        metrics, coefficients, offset = _candidates(points, vocabulary.weights, y, width)
        if numeric:
            gain = fit_gain(held_out[:, 0] - offset, y[tested] - offset, subjects[tested])
            shares, held_out = gain * shares, offset + gain * (held_out - offset)
        calibration = _calibrate(held_out, y[tested], subjects[tested])
        blended = np.einsum("mnpc,mp->mnc", coefficients, shares)
        return cls(vocabulary, points.landmarks(), metrics, blended, offset, calibration)

    def points(self, profiles: Sequence[Profile]) -> TreeFeatures:
        """Return the trees as this model sees them."""
        return TreeFeatures.of(self.vocabulary, profiles)

    def scores(self, points: TreeFeatures) -> Floats:
        """Return (trees, c) class scores, or the predicted number."""
        parts = zip(self.metrics, self.coefficients, strict=True)
        return self.offset + sum(ridge.apply(points, self.marks, *part) for part in parts)

    def to_arrays(self) -> Arrays:
        """Return the model, without its vocabulary, as plain arrays."""
        names = ("metrics", "coefficients", "offset", "calibration")
        marks = {"features": self.marks.features, "lacking": self.marks.lacking}
        return marks | {name: getattr(self, name) for name in names}

    @classmethod
    def from_arrays(cls, vocabulary: Vocabulary, arrays: Mapping[str, Any]) -> "Learner":
        """Return the model that :meth:`to_arrays` described."""
        marks = TreeFeatures(arrays["features"], arrays["lacking"], vocabulary.needs)
        metrics, coefficients, offset = (arrays[n] for n in ("metrics", "coefficients", "offset"))
        return cls(
            vocabulary, marks, metrics, coefficients, offset, arrays["calibration"].reshape(2)
        )


def best_classes(scores: Floats, profiles: Sequence[Profile], seed: int) -> Ints:
    """Return each row's best column. A tie falls at random."""
    top = scores >= scores.max(axis=1, keepdims=True) - TIE
    best = scores.argmax(axis=1)
    tied = np.flatnonzero(top.sum(axis=1) > 1)
    draws = tie_breaks([profiles[i] for i in tied.tolist()], scores.shape[1], seed)
    best[tied] = (top[tied] + draws).argmax(axis=1)
    return best


def tie_breaks(profiles: Sequence[Profile], width: int, seed: int) -> Floats:
    """Return (trees, width) random numbers that each tree draws for itself, whatever its row."""
    copies: dict[int, int] = {}
    draws = np.empty((len(profiles), width))
    for i, profile in enumerate(profiles):
        key = crc32(profile.statistics.tobytes())
        copies[key] = copies.get(key, 0) + 1
        draws[i] = np.random.default_rng([seed, key, copies[key]]).random(width)
    return draws


def subject_codes(groups: Iterable[Hashable] | None, count: int) -> Ints:
    """Return a number for each tree's subject. A tree without one is a subject of its own."""
    if groups is None:
        return np.arange(count)
    codes = first_seen(object() if g is None or g != g else g for g in groups)
    if len(codes) != count:
        raise UsageError(f"There are {count} trees but {len(codes)} subjects. Give one for each.")
    return codes


def first_seen(values: Iterable[Hashable]) -> Ints:
    """Number the distinct values in the order in which they come, so that names play no part."""
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(value, len(codes)) for value in values], np.int64)


def _describe(
    profiles: Sequence[Profile], method: str, seed: int, n_labels: int
) -> tuple[Vocabulary, Ints, TreeFeatures]:
    """Return a vocabulary, an order that is free of the given one, and the trees in that order."""
    if n_labels != len(profiles):
        raise UsageError(
            f"There are {len(profiles)} trees but {n_labels} labels. Give one for each."
        )
    richness = RICHNESS if len(profiles) <= ridge.MOST_LANDMARKS else 1
    vocabulary = Vocabulary.learn(profiles, method, seed, richness)
    order = fixed_order(profiles, vocabulary.uses)
    return vocabulary, order, TreeFeatures.of(vocabulary, [profiles[i] for i in order])


def _inner_splits(y: Labels, subjects: Ints, seed: int) -> list[tuple[Ints, Ints]]:
    """Deal whole subjects to folds, class by class or by rising number."""
    first = np.unique(subjects, return_index=True)[1]
    numeric = y.dtype.kind == "f"
    strata = y[first] if numeric else first_seen(y[first].tolist())
    deal = np.lexsort([np.random.default_rng(seed).random(len(first)), strata])
    fold = np.argsort(deal)[subjects] % INNER_FOLDS
    splits: list[tuple[Ints, Ints]] = []
    for k in range(INNER_FOLDS):
        train, test = np.flatnonzero(fold != k), np.flatnonzero(fold == k)
        if not numeric:  # a class that is held out whole could only be missed
            test = test[np.isin(y[test], y[train])]
        if len(test) and len(np.unique(y[train])) > 1:
            splits.append((train, test))
        if sum(len(held) for _, held in splits) >= ENOUGH_HELD_OUT:
            break
    return splits


def _targets(y: Labels, width: int) -> tuple[Floats, Floats, Floats]:
    """Return (trees, width) targets, their weighted mean, and weights that even out the classes."""
    if y.dtype.kind == "f":
        return y[:, None], y.mean(keepdims=True), np.ones(len(y))
    weights = 1 / np.bincount(y)[y]
    weights /= weights.mean()
    targets = (y[:, None] == np.arange(width)).astype(np.float64)
    return targets, weights @ targets / len(y), weights


def _candidates(
    points: TreeFeatures, prior: Floats, y: Labels, width: int
) -> tuple[Floats, Floats, Floats]:
    """Return both metrics, (2, marks, penalties, width) coefficients, and the offset."""
    targets, offset, weights = _targets(y, width)
    # The mean of a class of one or two trees is mostly noise, so it has less say in the focus.
    influence = weights if y.dtype.kind == "f" else 1 / (np.bincount(y)[y] + 2)
    focus = ridge.focused(points, prior, targets, influence)
    metrics = np.array([ridge.scaled(points, prior), ridge.scaled(points, focus)])
    solved = [ridge.solve(points, m, targets - offset, weights, PENALTIES) for m in metrics]
    return metrics, np.array(solved), offset


def _shares(tried: Floats, y: Labels) -> Floats:
    """Return the (2, penalties) share of each candidate, from its held-out scores."""
    evidence = np.zeros(PRIOR.shape)
    if len(y) > 1:
        targets, mean, weights = _targets(y, tried.shape[-1])
        scores, targets = np.einsum("nmpc,bm->bpnc", tried - mean, BLENDS), targets - mean
        agreement, power = ((scores * v).sum(axis=-1) @ weights for v in (targets, scores))
        # Only the order of class scores matters, so each candidate is judged at its best scale.
        gain = 1 if y.dtype.kind == "f" else (agreement / (power + 1e-9)).clip(0)
        total = weights @ (targets**2).sum(axis=1)
        errors = total - 2 * gain * agreement + gain**2 * power
        evidence = -TRUST * len(y) * np.log(errors.clip(1e-9 * total + 1e-300))
    return BLENDS.T @ softmax((evidence + np.log(PRIOR)).ravel()).reshape(PRIOR.shape)


def _calibrate(scores: Floats, y: Labels, subjects: Ints) -> Floats:
    """Return ``Learner.calibration`` from held-out scores."""
    pools = first_seen(zip(subjects.tolist(), y.tolist(), strict=True))
    first = np.unique(pools, return_index=True)[1]
    levels = (scores, y, subjects), (pool(scores, pools), y[first], subjects[first])
    if y.dtype.kind != "f":
        return np.array([fit_sharpness(*level) for level in levels])
    # The split-conformal quantile; with too few held-out trees, no interval can be given.
    errors = (np.sort(np.r_[abs(s[:, 0] - truth), np.inf]) for s, truth, _ in levels)
    return np.array([e[int(np.ceil(COVERAGE * len(e))) - 1] for e in errors])
