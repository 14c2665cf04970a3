"""Kernel ridge regression on weighted word features, for classes and numbers alike.

A metric gives each feature a weight. With d the weighted squared distance between two trees, as a
multiple of its mean over the training trees, their kernel is 1 + exp(-d / 2).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ramiform.describe.words.profiles import Profile
from ramiform.describe.words.vocabulary import STEP, Vocabulary, evenly
from ramiform.tree.tree import Floats, Ints

MOST_LANDMARKS = 1500  # with more trees than this, predictions rest on this many (Nyström)
BLOCK_TREES = 1024
JITTER = 1e-3  # without it, duplicate landmarks would make their kernel singular
NOISE_FLOOR = 0.05  # added to a feature's unexplained variance, so that none can take all weight
NEGLIGIBLE = 0.1  # a feature with less than this share of the mean weight is left out


@dataclass(frozen=True, eq=False)
class TreeFeatures:
    """Trees as the learner sees them.

    features: (n, d) from ``Vocabulary.features``.
    lacking: (n,) what each tree lacks of what the vocabulary uses; needs: (d,).
    """

    features: Ints
    lacking: Ints
    needs: Ints

    @classmethod
    def of(cls, vocabulary: Vocabulary, profiles: Sequence[Profile]) -> "TreeFeatures":
        lacking = np.array([vocabulary.uses & ~p.has for p in profiles], np.int64)
        return cls(vocabulary.features(profiles), lacking, vocabulary.needs)

    def __len__(self) -> int:
        return len(self.lacking)

    def __getitem__(self, rows: Ints | slice) -> "TreeFeatures":
        return TreeFeatures(self.features[rows], self.lacking[rows], self.needs)

    def blocks(self) -> Iterator[tuple[slice, "TreeFeatures"]]:
        for start in range(0, len(self), BLOCK_TREES):
            part = slice(start, start + BLOCK_TREES)
            yield part, self[part]

    def landmarks(self) -> "TreeFeatures":
        """Return the trees on which predictions rest."""
        return self if len(self) <= MOST_LANDMARKS else self[landmark_rows(len(self))]

    def placed(self, metric: Floats) -> tuple[Floats, Floats]:
        """Return coordinates in which the metric is Euclidean, and their squared lengths.

        An unknown feature adds its expected square. Otherwise trees that lack the same thing
        would lie close together, and the lack would be a signal.
        """
        used = np.flatnonzero(metric)
        coordinates = self.features.take(used, axis=1) * (STEP * np.sqrt(metric[used]))
        squares = np.einsum("ij,ij->i", coordinates, coordinates)
        for lacking in np.unique(self.lacking[self.lacking > 0]):
            squares[self.lacking == lacking] += metric[(self.needs & lacking) != 0].sum()
        return coordinates, squares


def landmark_rows(count: int) -> Ints:
    """Return which of so many trees are landmarks: all, or an even sample of very many."""
    return evenly(np.arange(count), MOST_LANDMARKS)


def distances(
    points: TreeFeatures, marks: TreeFeatures, metric: Floats
) -> Iterator[tuple[slice, Floats]]:
    """Yield the squared distances from ``points`` to ``marks``, a block of rows at a time."""
    there, there_squares = marks.placed(metric)
    for part, block in [(slice(None), marks)] if points is marks else points.blocks():
        here, squares = (there, there_squares) if block is marks else block.placed(metric)
        yield part, (squares[:, None] + there_squares - 2 * (here @ there.T)).clip(0)


def kernels(
    points: TreeFeatures, marks: TreeFeatures, metric: Floats
) -> Iterator[tuple[slice, Floats]]:
    """Yield the kernel between ``points`` and ``marks``, a block of rows at a time."""
    for part, squares in distances(points, marks, metric):
        yield part, 1 + np.exp(-0.5 * squares).astype(np.float64)


def apply(
    points: TreeFeatures, marks: TreeFeatures, metric: Floats, coefficients: Floats
) -> Floats:
    """Return the (points, columns) scores that (marks, columns) coefficients give."""
    scores = np.empty((len(points), coefficients.shape[1]))
    for part, kernel in kernels(points, marks, metric):
        scores[part] = kernel @ coefficients
    return scores


def solve(
    points: TreeFeatures,
    metric: Floats,
    targets: Floats,
    weights: Floats,
    penalties: Sequence[float],
) -> Floats:
    """Return (landmarks, penalties, columns) coefficients that fit (points, columns) targets.

    Each minimises the ``weights``-weighted squared error plus its penalty times the squared norm.
    """
    marks = points.landmarks()
    own = _whole(marks, marks, metric)
    if marks is points:
        diagonal, solved = own.diagonal().copy(), []
        for penalty in penalties:
            np.fill_diagonal(own, diagonal + penalty / weights)
            solved.append(_solve_positive(own, targets))
        return np.stack(solved, axis=1)
    gram, right = np.zeros_like(own), np.zeros((len(own), targets.shape[1]))
    for part, kernel in kernels(points, marks, metric):
        root = np.sqrt(weights[part, None])
        kernel *= root
        gram += kernel.T @ kernel
        right += kernel.T @ (root * targets[part])
    own[np.diag_indices(len(own))] += JITTER
    return np.stack([np.linalg.solve(gram + p * own, right) for p in penalties], axis=1)


def _solve_positive(system: Floats, right: Floats) -> Floats:
    from scipy.linalg import cho_solve  # not at the top, since predicting does without SciPy

    # NumPy's factorisation lets other threads run, and SciPy's does not.
    return np.asarray(cho_solve((np.linalg.cholesky(system).T, False), right, check_finite=False))


def smoother(
    queries: TreeFeatures, points: TreeFeatures, metric: Floats, penalty: float
) -> tuple[Floats, Floats | None]:
    """Return the (queries, points) matrix that turns any targets into their predictions.

    It comes as two factors where it would be large; otherwise the second is None.
    """
    marks = points.landmarks()
    own, outer = (_whole(rows, marks, metric) for rows in (marks, queries))
    if marks is points:
        return np.linalg.solve(own + penalty * np.eye(len(own)), outer.T).T.astype(np.float32), None
    # Sums need double precision, but only a block at a time is held in it.
    inner = np.empty((len(points), len(marks)), np.float32)
    system = penalty * (own + JITTER * np.eye(len(own)))
    for part, kernel in kernels(points, marks, metric):
        inner[part] = kernel
        block = inner[part].astype(np.float64)
        system += block.T @ block
    inverse = np.linalg.inv(system)
    for part, _ in points.blocks():
        inner[part] = inner[part] @ inverse
    return outer.astype(np.float32), inner.T


def _whole(points: TreeFeatures, marks: TreeFeatures, metric: Floats) -> Floats:
    matrix = np.empty((len(points), len(marks)))
    for part, kernel in kernels(points, marks, metric):
        matrix[part] = kernel
    return matrix


def scaled(points: TreeFeatures, weights: Floats) -> Floats:
    """Return the metric with these feature weights, in which the mean squared distance is 1."""
    sample = points[evenly(np.arange(len(points)), BLOCK_TREES)].features
    mean_square = 2 * STEP**2 * (weights @ sample.var(axis=0, dtype=np.float32))
    return (weights / max(float(mean_square), 0.01 * float(weights.sum()), 1e-30)).astype(
        np.float32
    )


def focused(points: TreeFeatures, prior: Floats, targets: Floats, weights: Floats) -> Floats:
    """Return feature weights that favour the features which, alone, say most about the targets.

    A feature's ``prior`` weight is multiplied by the square of the ratio between the variance that
    the targets explain in it and the variance that they leave.
    """
    share = weights / weights.sum()
    root = np.sqrt(share[:, None])
    basis, sizes, _ = np.linalg.svd(root * (targets - share @ targets), full_matrices=False)
    probes = np.column_stack([share, root * basis[:, sizes > 1e-9]]).T.astype(np.float32)
    sums, squares = np.zeros((len(probes), len(prior))), np.zeros(len(prior))
    for part, block in points.blocks():
        values = block.features * np.float32(STEP)
        sums += probes[:, part] @ values
        squares += probes[0, part] @ np.square(values, out=values)
    explained = (sums[1:] ** 2).sum(axis=0)
    left = (squares - sums[0] ** 2 - explained).clip(0)
    focus = prior * (explained / (left + NOISE_FLOOR)) ** 2
    if not focus.sum() > 1e-12:
        return prior
    return np.where(focus > NEGLIGIBLE * focus.mean(), focus / focus.sum(), 0)
