"""The kernel that picks, from their sketches, the rows that are worth a full score."""

import numpy as np

from ramiform.kernel import kernel
from ramiform.search.scan import Bundle
from ramiform.search.simd import SIMD_WIDTH, at_least, count_at_least, load, prefetch, spread, store
from ramiform.tree.tree import Floats, Ints

LOWEST, HIGHEST = -4.0, 4.0  # beyond any estimate for unit vectors
HALVINGS = 24
FULL_ENOUGH = 0.9


@kernel
def shortlist(
    weights: Floats,
    lists: Ints,
    floors: Floats,
    asking: Bundle,
    index: Bundle,
    groups: Bundle,
    scratch: Bundle,
    found: Ints,
) -> None:
    """Fill each row of ``found`` with the places of a query's best estimates from its floor up.

    groups: the part's file and subject keys, or empty arrays. Rows that share one are left out.
    """
    blocks, sketches, bias, place, row = index
    estimates, source = scratch
    width, room = weights.shape[1], found.shape[1]
    for query in range(len(found)):
        own, floor, n = weights[query], max(floors[query], LOWEST), 0
        for i, number in enumerate(lists[query]):
            # Memory is slower than the sums, so the next list is fetched while this one is read.
            ahead = (blocks[lists[query, min(i + 1, lists.shape[1] - 1)]] - blocks[number]) * width
            for block in range(blocks[number], blocks[number + 1]):
                # Four sums, so that each addition need not wait for the last.
                a, b, c, d = load(bias, block), spread(0), spread(0), spread(0)
                at = block * width
                for j in range(0, width - 3, 4):
                    prefetch(sketches, at + j + ahead)
                    a += load(sketches, at + j) * spread(own[np.uint64(j)])
                    b += load(sketches, at + j + 1) * spread(own[np.uint64(j + 1)])
                    c += load(sketches, at + j + 2) * spread(own[np.uint64(j + 2)])
                    d += load(sketches, at + j + 3) * spread(own[np.uint64(j + 3)])
                total = (a + b) + (c + d)
                store(estimates, n, total)
                source[n] = block
                n += at_least(total, spread(floor)) != 0
        for kind in range(2):
            keys, key = groups[kind], asking[1 + kind][query]
            for i in range(n if key and len(keys) else 0):
                for lane in range(SIMD_WIDTH):
                    if keys[row[place[source[i] * SIMD_WIDTH + lane]]] == key:
                        estimates[i, lane] = -np.inf

        # Halve an interval until about as many estimates lie above it as there is room for.
        low, high = floor, HIGHEST
        for step in range(HALVINGS):
            bar, count = (low + high) / 2 if step else low, 0
            for i in range(n):
                count += count_at_least(load(estimates, i), spread(bar))
            if count > room:
                low = bar
                continue
            high = bar
            if not step or count >= FULL_ENOUGH * room:
                low = bar
                break
        # Estimates that tie may overflow the room, so those above them go first.
        count = 0
        for bar in (high, low):
            for i in range(n):
                passed = at_least(load(estimates, i), spread(bar))
                for lane in range(SIMD_WIDTH if passed else 0):
                    if passed >> lane & 1 and count < room:
                        found[query, count] = place[source[i] * SIMD_WIDTH + lane]
                        estimates[i, lane] = -np.inf
                        count += 1
            if low == high:
                break
