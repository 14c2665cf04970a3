"""A library's learned vocabulary: whether this release can use it, and whether it still fits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.describe.words import vocabulary
from ramiform.describe.words.attributes import STATISTICS
from ramiform.describe.words.embedding import Embedding
from ramiform.library.segment import Segment
from ramiform.runner import Runner
from ramiform.search.best import key_of
from ramiform.search.corpus import Corpus
from ramiform.search.words import SAMPLE_TREES, embed, learn, sample_of
from ramiform.tree.tree import Floats, Ints

PREFIX = "embedding/"
PROBE_TOLERANCE = 2e-3  # processors differ by far less
MOST_TURNOVER = 0.5
MOST_DRIFT = 0.004  # of the sample's variance; chance gives at most 0.0005 on average


def words_version() -> int:
    """Return a number that changes with the definition of branch words."""
    return key_of(" ".join([str(vocabulary.VERSION), *(a.name for a in STATISTICS)]))


@dataclass(frozen=True, eq=False)
class StoredVocabulary:
    """An embedding, with the ids and vectors of the trees that it was learned from."""

    embedding: Embedding
    ids: Ints
    vectors: Floats

    @classmethod
    def learn(cls, corpus: Corpus, method: str, runner: Runner) -> "StoredVocabulary":
        ids = sample_of(corpus.parts, method)
        embedding, vectors = learn(corpus.trees_of(ids), method, runner)
        return cls(embedding, ids, vectors)

    @classmethod
    def load(cls, segment: Segment, corpus: Corpus, live: Ints) -> "StoredVocabulary | None":
        """Return None unless this release gives one of the sample's trees its stored vector.

        live: the ids of the trees that the library holds now.
        """
        arrays = {name: segment[name][...].copy() for name in segment}
        ids, vectors = arrays["sample_id"], arrays["sample_vectors"]
        left = np.flatnonzero(live.take(corpus.places(ids), mode="clip") == ids)[:1]
        if arrays["words_version"] != words_version() or not len(left):
            return None
        probe = list(corpus.trees_of(ids[left]))
        try:
            own = {n.removeprefix(PREFIX): a for n, a in arrays.items() if n.startswith(PREFIX)}
            embedding = Embedding.from_arrays(own)
            same = np.linalg.norm(embed(embedding, probe, Runner(jobs=1)) - vectors[left])
        except (LookupError, ValueError):
            return None
        return cls(embedding, ids, vectors) if same < PROBE_TOLERANCE else None

    def arrays(self) -> dict[str, NDArray[Any]]:
        own = {PREFIX + name: np.asarray(a) for name, a in self.embedding.to_arrays().items()}
        version = np.array(words_version())
        return own | {
            "words_version": version,
            "sample_id": self.ids,
            "sample_vectors": self.vectors,
        }

    def fits(self, corpus: Corpus, method: str, runner: Runner) -> bool:
        """Say whether the sample that would be drawn now is much like the one that was learned.

        A library small enough to be its own sample must match exactly.
        """
        ids = sample_of(corpus.parts, method)
        new = ids[~np.isin(ids, self.ids)]
        if min(len(ids), len(self.ids)) < SAMPLE_TREES or not len(new):
            return len(ids) == len(self.ids) and not len(new)
        if len(new) > MOST_TURNOVER * len(ids):
            return False
        came = embed(self.embedding, corpus.trees_of(new), runner.local()).sum(axis=0)
        went = self.vectors[~np.isin(self.ids, ids)].sum(axis=0)
        drift = np.square((came - went) / len(ids)).sum()
        return bool(drift <= MOST_DRIFT * self.vectors.var(axis=0).sum())
