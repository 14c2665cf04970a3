"""The trees that an index searches, with their signatures."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from ramiform.describe.words.embedding import Embedding
from ramiform.runner import Runner
from ramiform.search.signatures import Signatures
from ramiform.search.vectors import VectorIndex
from ramiform.search.words import embed, learn, sample_of
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.forest import batches
from ramiform.tree.store import TreeView
from ramiform.tree.tree import Floats, Ints, Tree


class Corpus:
    """Trees and cases by their place, and signatures by id. Ids ascend with places."""

    trees: Sequence[Tree]
    cases: Sequence[Case]
    notes: Sequence[str] = ()

    @property
    def parts(self) -> Sequence[Signatures]:
        raise NotImplementedError

    def places(self, ids: Ints) -> Ints:
        return ids

    def trees_of(self, ids: Ints) -> Sequence[Tree]:
        return TreeView(self.trees, self.places(ids).tolist())

    def own_files(self, asked: Signatures, cases: Sequence[Case]) -> Ints:
        """Return the keys that the queries' own files have here."""
        return asked["file"]

    def words(self, method: str, runner: Runner) -> tuple[Embedding, list[VectorIndex]]:
        """Return a method's embedding, and the vectors of each part."""
        sample = sample_of(self.parts, method)
        embedding, known = learn(self.trees_of(sample), method, runner)
        return embedding, [
            VectorIndex.plain(*self.vectors(part, embedding, runner, (sample, known)))
            for part in self.parts
        ]

    def vectors(
        self,
        part: Signatures,
        embedding: Embedding,
        runner: Runner,
        known: tuple[Ints, Floats] | None = None,
    ) -> tuple[Floats, Ints]:
        """Return the vectors of a part's live rows, and those rows.

        known: ids and their vectors, which are used if they cover the part.
        """
        rows = np.flatnonzero(part.live)
        rows = rows[np.argsort(part["id"][rows])]  # the order in which trees are stored
        ids = part["id"][rows]
        if known is not None and np.isin(ids, known[0]).all():
            order = np.argsort(known[0])
            return known[1][order[np.searchsorted(known[0][order], ids)]], rows
        return embed(embedding, self.trees_of(ids), runner), rows


class InMemory(Corpus):
    """A cohort. Its signatures are computed when they are first needed."""

    def __init__(self, cohort: Cohort, runner: Runner) -> None:
        self.trees, self.cases = cohort.trees, cohort.cases
        self._cohort, self._runner = cohort, runner

    @cached_property
    def parts(self) -> Sequence[Signatures]:
        return [Signatures.merged(_in_batches(self._cohort, self._runner))] if self.cases else []


def usual_method(parts: Sequence[Signatures]) -> str:
    """Return shape if at least half of the trees have coordinates, else topology."""
    placed = np.concatenate([part["placed"][part.live] for part in parts])
    return "shape" if placed.mean() >= 0.5 else "topology"


def signatures_of(cohort: Cohort, runner: Runner, *, with_strings: bool = True) -> Signatures:
    """Return the signatures of a cohort that is not empty, in its order."""
    parts = _in_batches(cohort, runner, with_strings)
    return parts[0] if len(parts) == 1 else Signatures.joined(parts)


def _in_batches(cohort: Cohort, runner: Runner, with_strings: bool = True) -> list[Signatures]:
    def tasks() -> Iterator[tuple[list[Tree], list[Case], int]]:
        cases, start = iter(cohort.cases), 0
        for trees in batches(runner.track(cohort.trees, "Encoding")):
            yield trees, list(islice(cases, len(trees))), start
            start += len(trees)

    return [Signatures.of(*task, with_strings=with_strings) for task in tasks()]
