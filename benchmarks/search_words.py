"""The top 10 by words in a library, beside FAISS's IVF and HNSW indexes at equal recall.

Usage: python -m benchmarks.search_words FOLDER [ducts|neurons] [N], after benchmarks.library.
Queries are trees that the library does not hold. Both sides start from a query's vector, and times
are CPU time on one thread. FAISS's indexes are kept in FOLDER, and its settings are tuned on the
very queries that are timed. Its own OpenBLAS may need OPENBLAS_CORETYPE to use its fastest kernel.
"""

import time
from bisect import bisect_left
from itertools import islice
from pathlib import Path

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.library import arguments, library_of
from benchmarks.library_trees import KINDS
from benchmarks.timing import best_times, show
from ramiform.runner import Runner
from ramiform.workflows.search import TreeIndex

K, BATCH, SINGLES = 10, 500, 200
EFFORTS = np.geomspace(16, 512, 31).round().astype(int).tolist()
LIST_ROWS, TRAINING_ROWS = 200, 40  # for each list
# Each index, the setting that says how far it looks, and the shortlists to try, in multiples of K.
PEERS = (
    ("IVF{lists},SQ8,RFlat", "nprobe", (2,)),
    ("HNSW32", "efSearch", (None,)),
    ("PCAR64,IVF{lists},SQ8,RFlat", "nprobe", (4, 6, 8, 16)),
    ("IVF{lists},PQ128x4fsr,RFlat", "nprobe", (16,)),
)


def built(recipe: str, vectors: np.ndarray, path: Path) -> faiss.Index:
    """Return an index by distance, which ranks unit vectors as their products do."""
    if not path.exists():
        index = faiss.index_factory(vectors.shape[1], recipe)
        index.train(vectors[:: LIST_ROWS // TRAINING_ROWS])
        index.add(vectors)
        faiss.write_index(index, str(path))
    return faiss.read_index(str(path))


def cpu_times(*jobs, rounds=5):
    return np.array(best_times(*jobs, rounds=rounds, clock=time.process_time))


def least_effort(index, knob, is_enough) -> int | None:
    """Set the lowest effort at which the index finds enough, and return it."""

    def suffices(effort: int) -> bool:
        faiss.ParameterSpace().set_index_parameter(index, knob, effort)
        return is_enough(index)

    place = bisect_left(EFFORTS, True, key=suffices)
    return EFFORTS[place] if place < len(EFFORTS) and suffices(EFFORTS[place]) else None


def main() -> None:
    folder, kind, n = arguments()
    index = TreeIndex(library_of(folder, kind, n).index().corpus, Runner(jobs=1))
    ranker, tie = index.ranker("shape"), np.arange(BATCH)
    queries = ranker.describe(None, list(islice(KINDS[kind](1), BATCH)))
    singles = [queries[[i]] for i in range(SINGLES)]
    vectors = np.concatenate([part.vectors[:] for part in ranker.indexes])
    tenth = faiss.knn(queries, vectors, K, faiss.METRIC_INNER_PRODUCT)[0][:, -1:]

    def recall(scores: np.ndarray) -> float:
        # A hit is right if it scores as high as the true tenth, so that ties are no misses.
        return float(np.mean(scores >= tenth - 2e-6))

    def peer_recall(peer: faiss.Index) -> float:
        return recall(1 - peer.search(queries, K)[0] / 2)

    own_recall = recall(index.rank(ranker, queries, (tie, 0, 0), K)[1])
    print(f"{n:,} {kind}: recall {own_recall:.4f}")
    ratios = []
    for recipe, knob, shortlists in PEERS:
        recipe = recipe.format(lists=n // LIST_ROWS)
        peer = built(recipe, vectors, folder / f"{kind}-{n}-{recipe}.faiss")
        for shortlist in shortlists:
            if shortlist:
                peer.k_factor = shortlist
            name = recipe + (f", shortlist {shortlist * K}" if shortlist else "")
            effort = least_effort(peer, knob, lambda peer: peer_recall(peer) >= own_recall)
            if effort is None:
                print(f"  {name}: reaches only {peer_recall(peer):.4f}", flush=True)
                continue
            times = cpu_times(
                lambda: [index.rank(ranker, one, (tie[:1], 0, 0), K) for one in singles],
                lambda peer=peer: [peer.search(one, K) for one in singles],
                lambda: index.rank(ranker, queries, (tie, 0, 0), K),
                lambda peer=peer: peer.search(queries, K),
            )
            times *= 1e3 / np.array([SINGLES, SINGLES, BATCH, BATCH])
            ratios.append(times[1::2] / times[::2])
            print(
                f"  {name}, {knob} {effort}: recall {peer_recall(peer):.4f}; ms a query: "
                "{:.3f} against its {:.3f} singly, {:.3f} against its {:.3f} in a batch".format(
                    *times
                ),
                flush=True,
            )
    for how, ratio in zip(("one query", "batch"), np.min(ratios, axis=0), strict=True):
        show(f"words, {how}, times the best of FAISS", ratio, 2)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
