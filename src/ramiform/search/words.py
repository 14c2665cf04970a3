"""Search by branch words: the sample that a vocabulary is learned from, and the scoring."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ramiform.describe.words.embedding import Embedding
from ramiform.describe.words.profiles import profile_trees
from ramiform.runner import Runner
from ramiform.search.best import Best, Candidates
from ramiform.search.methods import Ranker
from ramiform.search.signatures import Signatures
from ramiform.search.vectors import VectorIndex
from ramiform.tree.forest import batches
from ramiform.tree.tree import Bools, Floats, Ints, Tree

SAMPLE_TREES = 2_000
MOST_EXACT = 50_000  # trees in a library that is searched exactly
TASK_TREES = 512
QUERY_STEP = 64
PIXELS = 1  # in signatures.UNITS; later ones are true lengths, and 0 is unknown


def comparable(units: Ints, unit: int) -> Bools:
    """Say which of ``units`` can be compared with ``unit``: all but pixels with true lengths."""
    return (units == 0) | (unit == 0) | ((units == PIXELS) == (unit == PIXELS))


def sample_of(parts: Sequence[Signatures], method: str) -> Ints:
    """Return the ids of the trees to learn from, ordered by tie key.

    They are those with the lowest keys: an even sample that owes nothing to the order of adding,
    and that changes only as much as the collection does.
    """
    ids, ties, units, placed = (
        np.concatenate([part[name][part.live] for part in parts])
        for name in ("id", "tie", "unit", "placed")
    )
    if method != "topology":
        # A vocabulary uses only what all its trees have, so a few odd ones must not have a say.
        mostly_pixels = np.count_nonzero(units == PIXELS) > np.count_nonzero(units > PIXELS)
        usual = comparable(units, PIXELS if mostly_pixels else PIXELS + 1)
        if 2 * np.count_nonzero(placed & usual) >= np.count_nonzero(usual):
            usual &= placed
        ids, ties = ids[usual], ties[usual]
    lowest = np.argpartition(ties, min(SAMPLE_TREES, len(ties) - 1))[:SAMPLE_TREES]
    return ids[lowest[np.argsort(ties[lowest])]]


def learn(trees: Sequence[Tree], method: str, runner: Runner) -> tuple[Embedding, Floats]:
    """Return the embedding that a sample gives, and the sample's vectors."""
    profiles = profile_trees(trees, runner=runner)
    embedding = Embedding.fit(profiles, method)
    return embedding, embedding.transform(profiles)


def embed(embedding: Embedding, trees: Sequence[Tree], runner: Runner) -> Floats:
    """Return the trees' vectors, reading them once. The work may go to a cluster."""

    def tasks() -> Iterator[list[Tree]]:
        for batch in batches(trees):
            yield from (batch[i : i + TASK_TREES] for i in range(0, len(batch), TASK_TREES))

    if len(trees) == 1:
        return _embed(embedding, list(trees))
    blocks = runner.map(partial(_embed, embedding), tasks())
    rows = runner.track((r for block in blocks for r in block), "Describing branches", len(trees))
    first = next(rows)
    vectors = np.empty((len(trees), len(first)), np.float32)
    vectors[0] = first
    for i, row in enumerate(rows, 1):
        vectors[i] = row
    return vectors


def _embed(embedding: Embedding, trees: list[Tree]) -> Floats:
    return embedding.transform(profile_trees(trees, runner=Runner(jobs=1)))


class WordRanker(Ranker):
    """The dot product of branch-word vectors, with one index for each part."""

    def __init__(
        self,
        parts: Sequence[Signatures],
        embedding: Embedding,
        indexes: Sequence[VectorIndex],
        runner: Runner,
    ) -> None:
        super().__init__(parts)
        self.embedding, self.indexes, self.runner = embedding, indexes, runner
        self.exact = sum(map(len, parts)) <= MOST_EXACT

    def describe(self, queries: Signatures, trees: Sequence[Tree]) -> Floats:
        return embed(self.embedding, trees, self.runner)

    def describe_members(self, part: int, rows: Ints) -> Floats:
        return self.indexes[part].vectors_of(rows)

    def offer(self, best: Best, queries: Any, rows: Sequence[Candidates], runner: Runner) -> None:
        parts = list(zip(self.indexes, rows, strict=True))
        listed = [] if self.exact else [part for part in parts if part[0].has_lists]

        def scan(heaps: Best, span: slice) -> None:
            own = queries[span]
            for index, candidates in parts:
                if self.exact or not index.has_lists:
                    index.offer_all(heaps, own, candidates)
            if not listed:
                return
            # Queries that the nearest lists do not serve well start again from here, widely.
            again = np.ones(len(own), bool)
            wide = heaps[np.arange(len(own))]
            if all(index.suits(heaps, candidates) for index, candidates in listed):
                for index, candidates in listed:
                    index.offer(heaps, own, candidates, wide=False)
                again = reduce(np.logical_or, [index.unusual(heaps) for index, _ in listed])
            if np.count_nonzero(again):
                redone = np.flatnonzero(again)
                wide = wide[redone]
                for index, candidates in listed:
                    index.offer(wide, own[redone], candidates, wide=True)
                heaps[redone] = wide

        best.fill(scan, QUERY_STEP, runner)
