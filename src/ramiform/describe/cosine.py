"""Cosine similarity, and nearest neighbours whose ties fall at random."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ramiform.kernel import kernel
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Floats, Ints

ZERO_NORM = 1e-9  # far above the norm of mere padding, far below that of any real weight
TIE = 1e-11  # similarities closer than this differ by rounding alone
BLOCK_CELLS = 4_000_000


def cosine_similarity(a: Ragged | Iterable[ArrayLike], b: Ragged | Iterable[ArrayLike]) -> Floats:
    """Return the cosine between each row of ``a`` and each row of ``b``.

    Parameters
    ----------
    a, b
        Rows of numbers, or a single row. They may differ in length: a short row goes on with
        zeros.

    Returns
    -------
    ndarray
        (rows of a, rows of b) cosines; 0 where either row is all zero.

    Examples
    --------
    >>> ramiform.cosine_similarity([1], [[2, 0], [0, 1]])
    array([[1., 0.]])
    """
    a, b = _rows(a), _rows(b)
    return _cosines(a.values, a.offsets, b.values, b.offsets)


def _rows(given: Ragged | Iterable[ArrayLike]) -> Ragged:
    if isinstance(given, Ragged):
        return given
    rows: list[Any] = list(given)
    return Ragged.of([rows] if rows and np.ndim(rows[0]) == 0 else rows)


def nearest(
    queries: Ragged,
    rows: Ragged,
    k: int,
    keys: tuple[Ints, Ints],
    groups: tuple[Ints, Ints] | None = None,
) -> Ints:
    """Return each query's k most similar rows; -1 where rows run out.

    keys: an int64 for each query and each row. Ties fall by a hash of the two keys.
    groups: the group of each query and each row. A query's own group is passed over.
    """
    found = np.empty((len(queries), k), np.int64)
    step = max(BLOCK_CELLS // max(len(rows), 1), 1)
    for start in range(0, len(queries), step):
        part = slice(start, start + step)
        similar = cosine_similarity(queries.block(start, start + step), rows)
        if groups is not None:
            similar[groups[0][part, None] == groups[1]] = -np.inf
        found[part] = most_similar(similar, k, keys[0][part], keys[1])
    return found


@kernel
def _tie_rank(query_key: int, row_key: int) -> int:
    """Mix two keys into a random-looking rank (the SplitMix64 finaliser)."""
    x = np.uint64(query_key) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(row_key)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((x ^ (x >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def _dot(a: Floats, b: Floats) -> float:
    # Four running sums keep the processor busy; their order is fixed, so results repeat exactly.
    n = min(len(a), len(b))
    s0 = s1 = s2 = s3 = 0.0
    for quad in range(n // 4):
        i = 4 * quad
        s0 += a[i] * b[i]
        s1 += a[i + 1] * b[i + 1]
        s2 += a[i + 2] * b[i + 2]
        s3 += a[i + 3] * b[i + 3]
    for i in range(n - n % 4, n):
        s0 += a[i] * b[i]
    return (s0 + s1) + (s2 + s3)


@kernel
def _cosines(a: Floats, a_offsets: Ints, b: Floats, b_offsets: Ints) -> Floats:
    similar = np.zeros((len(a_offsets) - 1, len(b_offsets) - 1))
    norms = np.zeros(len(a_offsets) - 1)
    for i in range(len(norms)):
        query = a[a_offsets[i] : a_offsets[i + 1]]
        norms[i] = np.sqrt(_dot(query, query))
    for j in range(len(b_offsets) - 1):
        row = b[b_offsets[j] : b_offsets[j + 1]]
        norm = np.sqrt(_dot(row, row))
        for i in range(len(norms)):
            if min(norm, norms[i]) > ZERO_NORM:
                product = _dot(a[a_offsets[i] : a_offsets[i + 1]], row)
                similar[i, j] = min(product / (norm * norms[i]), 1.0)
    return similar


@kernel
def most_similar(similar: Floats, k: int, query_key: Ints, row_key: Ints) -> Ints:
    """Return the columns of each row's k highest values above -inf; -1 where they run out."""
    found = np.full((len(similar), k), -1)
    score, ranks = np.empty(k), np.zeros(k, np.int64)
    for i in range(len(similar)):
        best = found[i]
        for at in range(k):
            score[at] = -np.inf
        for j in range(len(row_key)):
            value = similar[i, j]
            if value < score[k - 1] - TIE or value == -np.inf:
                continue
            rank = _tie_rank(query_key[i], row_key[j])
            at = k
            while at and (
                value > score[at - 1] + TIE
                or (value >= score[at - 1] - TIE and rank < ranks[at - 1])
            ):
                at -= 1
                if at + 1 < k:
                    best[at + 1], score[at + 1], ranks[at + 1] = best[at], score[at], ranks[at]
            if at < k:
                best[at], score[at], ranks[at] = j, value, rank
    return found
