"""Exact nearest neighbours among unit vectors, without an n-by-n matrix."""

from typing import Any

import numpy as np

from ramiform.runner import Runner
from ramiform.search.best import Best, Candidates
from ramiform.search.scan import offer_products
from ramiform.tree.tree import Floats, Ints, frozen

QUERY_STEP = 256
BLOCK_CELLS = 1 << 19  # products that stay in the processor's cache


def top_products(vectors: Floats, chosen: Ints, k: int, runner: Runner) -> tuple[Ints, Floats]:
    """Return the best rows and scores for the ``chosen`` rows, among all the others."""
    rows = np.arange(len(vectors))
    others = Candidates(rows, rows + 1)
    best = Best.empty(k, others.tie[chosen], others.file[chosen])

    def scan(heaps: Best, span: slice) -> None:
        offer_vectors(heaps, vectors[chosen[span]], others, vectors, rows)

    best.fill(scan, QUERY_STEP, runner)
    return best.ranked()


def offer_vectors(
    best: Best, queries: Floats, candidates: Candidates, vectors: Any, rows: Ints
) -> None:
    """Offer every one of ``vectors``, which belong to the given rows of ``candidates``."""
    step = max(BLOCK_CELLS // len(queries), 1)
    for start in range(0, len(rows), step):
        block, own = frozen(vectors[start : start + step]), rows[start : start + step]
        offer_products(
            *best.bundles(), candidates.bundle(), frozen(queries), block,
            frozen(own, np.int32), queries @ block.T,
        )  # fmt: skip
