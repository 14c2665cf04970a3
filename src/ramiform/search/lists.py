"""Build the index of many branch-word vectors: lists of alike rows, each row as a short sketch.

A search reads only the lists nearest the query, estimates scores from the sketches, and scores the
best rows in full. How far it must look is measured on the vectors themselves, and stored.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.runner import Runner
from ramiform.search.graph import top_products
from ramiform.search.simd import SIMD_WIDTH
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Floats, Ints

SKETCH_WIDTH = 64
LIST_ROWS = 256
TRAINING_ROWS = 32  # for each list
ROUNDS = 6
BLOCK_ROWS = 4096
PROBES = 384  # rows tried as queries
TRIED_HITS = 10
COVERED = 0.998  # the share of the probes' hits that each limit lets through
SAFETY = 1.15
UNUSUAL = 0.01  # the share of probes whose hits are poor enough to call for a wide search


def build_lists(vectors: Floats, runner: Runner) -> dict[str, NDArray[Any]]:
    """Return the arrays that docs/library.md describes for a segment of words."""
    rng = np.random.default_rng(0)
    n_lists = -(-len(vectors) // LIST_ROWS)
    drawn = rng.permutation(len(vectors))
    sample = vectors[drawn[: max(TRAINING_ROWS * n_lists, BLOCK_ROWS)]]
    mean = sample.mean(axis=0)
    sample -= mean
    axes = np.linalg.eigh(sample.T @ sample)[1][:, : -SKETCH_WIDTH - 1 : -1].copy()
    points = vectors @ axes
    points -= mean @ axes
    centres = _centres(points[drawn[: len(sample)]], n_lists)
    owner = _nearest(points, centres)

    # Each list fills whole blocks of SIMD_WIDTH slots.
    sizes = np.bincount(owner, minlength=n_lists)
    blocks = offsets_of(-(-sizes // SIMD_WIDTH))
    order = np.argsort(owner, kind="stable")
    slots = np.arange(len(order)) + (SIMD_WIDTH * blocks - offsets_of(sizes))[owner[order]]
    place = np.full(SIMD_WIDTH * blocks[-1], -1, np.int32)
    place[slots] = order
    steps = np.abs(points).max(axis=0).clip(1e-20) / 127
    sketches = np.rint(points / steps).astype(np.int8)[place]
    # With q and x measured from the mean m, (q + m)(x + m) = q x + m (x + m) + m q.
    bias = vectors @ mean
    arrays = {
        "mean": mean,
        "axes": axes,
        "steps": steps,
        "centres": centres,
        "blocks": blocks,
        "place": place,
        "bias": np.where(place >= 0, bias[place], -np.inf).astype(np.float32),
        "sketches": sketches.reshape(-1, SIMD_WIDTH, axes.shape[1]).transpose(0, 2, 1).copy(),
    }
    probes = drawn[-PROBES:]  # the last, so that they are seldom among the training rows
    return arrays | {"limits": _limits(vectors, probes, points, bias, owner, centres, mean, runner)}


def closeness(points: Floats, centres: Floats, halves: Floats | None = None) -> Floats:
    """Return (points, centres) values that rise as a centre comes nearer to a point.

    halves: the centres' :func:`half_squares`, if they are known.
    """
    products = points @ centres.T
    products -= half_squares(centres) if halves is None else halves
    return products


def half_squares(centres: Floats) -> Floats:
    return np.einsum("ij,ij->i", centres, centres) / 2


def _nearest(points: Floats, centres: Floats) -> Ints:
    starts = range(0, len(points), BLOCK_ROWS)
    return np.concatenate(
        [closeness(points[i : i + BLOCK_ROWS], centres).argmax(1) for i in starts]
    )


def _centres(points: Floats, count: int) -> Floats:
    """Lloyd's k-means, from the first of the shuffled points."""
    centres = points[:count].copy()
    for _ in range(ROUNDS):
        owner = _nearest(points, centres)
        sizes = np.bincount(owner, minlength=count)
        sums = np.array([np.bincount(owner, column, count) for column in points.T]).T
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres


def _limits(
    vectors: Floats,
    probes: Ints,
    points: Floats,
    bias: Floats,
    owner: Ints,
    centres: Floats,
    mean: Floats,
    runner: Runner,
) -> Floats:
    """Return what finds nearly all the true hits of the probes.

    That is how many lists to read, how many rows to score in full, by how much a score may exceed
    its estimate, and under which score the last hit is unusually poor.
    """
    hits, scores = top_products(vectors, probes, min(TRIED_HITS, len(vectors) - 1), runner)
    near = closeness(points[probes], centres)
    list_ranks = (near[:, None] > np.take_along_axis(near, owner[hits], 1)[..., None]).sum(axis=2)
    row_ranks, gaps = np.empty(hits.shape), np.empty(hits.shape)
    for start in range(0, len(probes), 32):
        own = probes[start : start + 32]
        for i, estimates in enumerate(points[own] @ points.T, start):
            estimates += bias + (bias[probes[i]] - mean @ mean)
            found = estimates[hits[i]]
            row_ranks[i] = (estimates[estimates > found.min()] > found[:, None]).sum(axis=1)
            gaps[i] = scores[i] - found
    n_lists, n_rows = (SAFETY * np.quantile(r, COVERED) + 2 for r in (list_ranks, row_ranks))
    poor = np.quantile(scores[:, -1], UNUSUAL)
    return np.array([n_lists, n_rows + TRIED_HITS, max(gaps.max(), 0) + 0.005, poor])
