"""Turn trees into short unit vectors whose dot product is their similarity.

It needs neither scikit-learn nor SciPy, so that a search starts quickly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ramiform.describe.words.profiles import Profile, Trees, profile_list
from ramiform.describe.words.vocabulary import STEP, Arrays, Vocabulary, evenly, fixed_order
from ramiform.tree.tree import Floats, Ints

WIDTH = 256
MOST_AXES = 127
MOST_TREES = 600  # enough to find the axes
ANCHOR = 0.4  # a constant entry, which gives even the most average tree a direction
BATCH_TREES = 256


@dataclass(frozen=True, eq=False)
class Embedding:
    """A vocabulary, and a projection of its weighted features to WIDTH numbers.

    The first numbers are exact: scores on the training trees' principal ``axes`` (features, a).
    What those miss is folded into the rest, each feature with its random sign (``signs``), so
    that trees unlike the training trees still differ from each other.
    """

    vocabulary: Vocabulary
    axes: Floats
    signs: Ints

    @classmethod
    def fit(cls, trees: Trees, method: str = "shape", seed: int = 0) -> "Embedding":
        """Learn from these trees, whatever their order."""
        profiles = profile_list(trees)
        return cls.of(Vocabulary.learn(profiles, method, seed), profiles)

    @classmethod
    def of(cls, vocabulary: Vocabulary, profiles: Sequence[Profile]) -> "Embedding":
        """Find the projection for a vocabulary that is already learned."""
        sample = [profiles[i] for i in evenly(fixed_order(profiles, vocabulary.uses), MOST_TREES)]
        points = vocabulary.features(sample) * (STEP * np.sqrt(vocabulary.weights))
        variances, scores = np.linalg.eigh((points @ points.T).astype(np.float64))
        kept = np.flatnonzero(variances > 1e-5 * variances[-1] + 1e-9)[::-1][:MOST_AXES]
        axes = points.T @ (scores[:, kept] / np.sqrt(variances[kept])).astype(np.float32)
        axes *= np.where((axes**3).sum(0) < 0, -1, 1)  # an eigenvector's sign is arbitrary
        signs = np.random.default_rng(vocabulary.seed).choice([-1, 1], len(axes))
        return cls(vocabulary, axes.astype(np.float16), signs.astype(np.int8))

    @cached_property
    def _projection(self) -> Floats:
        axes = self.axes.astype(np.float32)
        fold = np.zeros((len(axes), WIDTH - 1 - axes.shape[1]), np.float32)
        fold[np.arange(len(axes)), np.arange(len(axes)) % fold.shape[1]] = self.signs
        both = np.hstack([axes, fold - axes @ (axes.T @ fold)])
        return both * (STEP * np.sqrt(self.vocabulary.weights))[:, None]

    def transform(self, trees: Trees) -> Floats:
        """Return (trees, WIDTH) single-precision rows of unit length."""
        profiles = profile_list(trees)
        vectors = np.full((len(profiles), WIDTH), ANCHOR, np.float32)
        for start in range(0, len(profiles), BATCH_TREES):
            part = slice(start, start + BATCH_TREES)
            features = self.vocabulary.features(profiles[part])
            vectors[part, :-1] = features.astype(np.float32) @ self._projection
        # What a tree does have makes up for what it lacks, or it would resemble the most average.
        has, weights = np.array([p.has for p in profiles], np.int64), self.vocabulary.weights
        for bits in {p.has for p in profiles if self.vocabulary.uses & ~p.has}:
            vectors[has == bits, -1] *= max(weights @ (self.vocabulary.needs & ~bits == 0), 0.01)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def to_arrays(self) -> Arrays:
        """Return the state as plain arrays, which ``numpy.savez`` stores without pickle."""
        return self.vocabulary.to_arrays() | {"axes": self.axes, "signs": self.signs}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Embedding":
        """Return the embedding that :meth:`to_arrays` described."""
        return cls(
            Vocabulary.from_arrays(arrays), np.array(arrays["axes"]), np.array(arrays["signs"])
        )
