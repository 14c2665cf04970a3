"""Search the branch-word vectors of one part: all of them, or through the lists of ``lists.py``."""

from collections.abc import Mapping
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.runner import Runner
from ramiform.search.best import NO_KEYS, Best, Candidates
from ramiform.search.graph import offer_vectors
from ramiform.search.lists import TRIED_HITS, build_lists, closeness, half_squares
from ramiform.search.scan import offer_shortlists
from ramiform.search.signatures import Array
from ramiform.search.simd import SIMD_WIDTH, aligned
from ramiform.search.sketches import shortlist
from ramiform.tree.tree import Floats, Ints, frozen

FEWEST_ROWS = 2048  # for lists to be worth building
WIDE_FACTOR = 4  # how many more rows a wide search scores in full


def arrange(vectors: Floats, rows: Ints, runner: Runner) -> dict[str, NDArray[Any]]:
    """Return the arrays of an index of these vectors, which belong to the given rows."""
    lists = {}
    if len(rows) >= FEWEST_ROWS:
        from threadpoolctl import threadpool_limits  # a search does without it

        with threadpool_limits(runner.jobs):
            lists = build_lists(vectors, Runner(runner.jobs))
    return {"row": rows.astype(np.int32), **lists, "vectors": vectors}


class VectorIndex:
    """``vectors[i]`` belongs to the part's row ``row[i]``."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.vectors = arrays["vectors"]
        self.has_lists = "limits" in arrays
        self._arrays = arrays

    @classmethod
    def plain(cls, vectors: Floats, rows: Ints) -> "VectorIndex":
        """Return an index that scores every vector."""
        return cls({"vectors": vectors, "row": rows.astype(np.int32)})

    @cached_property
    def _whole(self) -> dict[str, NDArray[Any]]:
        return {name: frozen(array[:]) for name, array in self._arrays.items() if name != "vectors"}

    @cached_property
    def _half_squares(self) -> Floats:
        return half_squares(self._whole["centres"])

    @cached_property
    def _places(self) -> Ints:
        rows = self._arrays["row"][:]
        places = np.zeros(rows.max(initial=0) + 1, np.int32)
        places[rows] = np.arange(len(rows))
        return places

    def vectors_of(self, rows: Ints) -> Floats:
        return self.vectors[self._places[rows]]

    def offer_all(self, best: Best, queries: Floats, candidates: Candidates) -> None:
        offer_vectors(best, queries, candidates, self.vectors, self._arrays["row"][:])

    def suits(self, best: Best, candidates: Candidates) -> bool:
        """Say whether the nearest lists are likely to hold the hits. Filters put hits far off."""
        allowed = candidates.allowed
        if np.count_nonzero(best.keys[2]):
            return False
        return 4 * int(np.count_nonzero(allowed)) >= 3 * len(allowed)

    def unusual(self, best: Best) -> NDArray[np.bool_]:
        """Say which queries' hits are poorer than those for which the limits were measured."""
        return best.scores[:, 0] < self._whole["limits"][3]

    def offer(self, best: Best, queries: Floats, candidates: Candidates, *, wide: bool) -> None:
        """Offer the rows whose sketches are best: of the nearest lists or, if ``wide``, of all."""
        a = self._whole
        n_lists, n_rows, margin, _ = a["limits"].tolist()
        more = max(best.scores.shape[1] / TRIED_HITS, 1)
        n_lists = len(a["centres"]) if wide else min(ceil(n_lists * more**0.5), len(a["centres"]))
        n_rows = min(ceil(n_rows * more * (WIDE_FACTOR if wide else 1)), len(a["place"]))
        centred = queries - a["mean"]
        points = centred @ a["axes"]
        near = closeness(points, a["centres"], self._half_squares)
        lists = (-near).argpartition(n_lists - 1)[:, :n_lists]
        bias = a["bias"]
        if len(candidates.allowed):
            bias = frozen(np.where(candidates.allowed[a["row"]][a["place"]], bias, -np.inf))
        # An estimate further than the margin below a query's worst hit is not worth a full score.
        floors = best.scores[:, 0] - centred @ a["mean"] - (np.inf if wide else margin)
        groups = (
            (frozen(candidates.file), frozen(candidates.subject)) if wide else (NO_KEYS, NO_KEYS)
        )
        found = np.full((len(queries), n_rows), -1, np.int32)
        scratch = (
            aligned(len(bias) // SIMD_WIDTH, SIMD_WIDTH),
            np.empty(len(bias) // SIMD_WIDTH, np.int64),
        )
        shortlist(
            points * a["steps"], np.ascontiguousarray(lists), floors, best.bundles()[1],
            (a["blocks"], a["sketches"], bias, a["place"], a["row"]),
            groups, scratch, found,
        )  # fmt: skip
        offer_shortlists(
            *best.bundles(), candidates.bundle(), frozen(queries), self._checked(found), a["row"],
            found, np.empty(SIMD_WIDTH, np.float32),
        )  # fmt: skip

    def _checked(self, places: Ints) -> Floats:
        """Return all vectors, of which only those at ``places`` may be read."""
        vectors: Any = self.vectors
        return frozen(
            vectors if isinstance(vectors, np.ndarray) else vectors.checked(places[places >= 0])
        )
