"""The exact top 10 by Prüfer strings in a library, beside FAISS's flat index, on one thread each.

Usage: python -m benchmarks.search FOLDER [ducts|neurons] [N], after benchmarks.library.
Queries are trees that the library does not hold. Both sides start from a query's vector.
"""

from itertools import islice

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.library import arguments, library_of
from benchmarks.library_trees import KINDS
from benchmarks.timing import best_times, show
from ramiform.runner import Runner
from ramiform.search.corpus import signatures_of
from ramiform.search.packed import unit_weights
from ramiform.tree.ragged import Ragged
from ramiform.workflows.search import TreeIndex
from ramiform.workflows.sources import cohort_of

K, BATCH, SINGLES, FLAT_SINGLES = 10, 500, 100, 5
BLOCK = 10_000


def dense(weights: Ragged, width: int) -> np.ndarray:
    matrix = np.zeros((len(weights), max(width, weights.sizes.max())), np.float32)
    matrix[weights.rows(), weights.columns()] = weights.values
    return matrix[:, :width].copy()


def race(index, queries, vectors, flat, targets):
    """Time both sides. Returns the scores that each finds for the batch."""
    ranker, tie, found = index.ranker("prufer"), np.arange(BATCH), {}
    singles = [queries.take(tie[[i]]) for i in tie]

    def ours_singly():
        for query in singles[:SINGLES]:
            index.rank(ranker, query, (tie[:1], 0, 0), K)

    times = best_times(
        ours_singly,
        lambda: [flat.search(vectors[[i]], K) for i in range(FLAT_SINGLES)],
        lambda: found.update(ours=index.rank(ranker, queries, (tie, 0, 0), K)[1]),
        lambda: found.update(flat=flat.search(vectors, K)[0]),
        rounds=4,
    )
    times = np.reshape(times / np.array([SINGLES, FLAT_SINGLES, BATCH, BATCH]) * 1e3, (2, 2))
    for how, (ours, theirs), target in zip(("one query", "batch"), times, targets, strict=True):
        note = f"{ours:.2f} against {theirs:.2f} ms a query"
        show(f"prufer, {how}, times FAISS flat", theirs / ours, target, note=note)
    return found["ours"], found["flat"]


def prufer(index, cohort):
    ranker = index.ranker("prufer")
    width = np.flatnonzero(ranker.idf)[-1] + 1  # no wider than FAISS needs
    flat = faiss.IndexFlatIP(int(width))
    for part in ranker.parts:
        for rows in np.array_split(np.arange(len(part)), -(-len(part) // BLOCK)):
            flat.add(dense(unit_weights(part.strings.take(rows), ranker.idf), width))
    queries = ranker.describe(signatures_of(cohort, index.runner), cohort.trees)
    ours, theirs = race(index, queries, dense(queries, width), flat, (10, 5))
    show(
        "prufer, largest gap in a score, millionths",
        abs(ours - theirs).max() * 1e6,
        10,
        at_most=True,
    )
    held, full = sum(own.nbytes for own in ranker.indexes), 4 * width * flat.ntotal
    note = f"{held / 1e6:.0f} against {full / 1e6:.0f} MB"
    show("prufer, memory over FAISS flat", held / full, 0.1, at_most=True, note=note)


def main() -> None:
    folder, kind, n = arguments()
    index = TreeIndex(library_of(folder, kind, n).index().corpus, Runner(jobs=1))
    cohort = cohort_of(islice(KINDS[kind](1), BATCH))
    print(f"{len(index):,} {kind}")
    with threadpool_limits(1):
        prufer(index, cohort)


if __name__ == "__main__":
    main()
