"""Kernels that scan rows and keep each query's best.

They share one module because each calls ``_offer``, and Numba's cache watches only one file.

best: (scores, ranks, rows), each (queries, k). A query's row is a heap with its worst hit first.
asking: (tie, file, subject) keys of the queries. A file or subject key of 0 excludes nothing.
asked: (tie, file, subject, allowed, first): the same for the rows, a mask, and the number under
    which the first row is reported. An empty array excludes nothing.
"""

from typing import Any

import numpy as np

from ramiform.kernel import kernel
from ramiform.search.simd import SIMD_WIDTH, at_least, load, prefetch, spread, store, where_set
from ramiform.tree.tree import Floats, Ints

Bundle = tuple[Any, ...]

# Scores are rounded, so that those which differ by the order of additions alone are ties.
EXACT_STEPS = 1e11
WORD_STEPS = 1e6
SLACK = 1e-4  # more than the error of a single-precision estimate of a score
FAN = SIMD_WIDTH  # rows in a block, and blocks in a group
AHEAD = 4  # vectors that are on their way from memory while one is scored
SWEEPS = (0.98, 0.93, 0.85, 0.7, -1.0)


@kernel
def _offer(
    best: Bundle, asking: Bundle, asked: Bundle, query: int, row: int, score: float
) -> float:
    """Keep the row if it may be a hit and beats the worst one. Returns the worst score."""
    scores, ranks, rows = best[0][query], best[1][query], best[2][query]
    tie, file, subject, allowed, first = asked
    if (
        (len(allowed) and not allowed[row])
        or (len(file) and asking[1][query] and asking[1][query] == file[row])
        or (len(subject) and asking[2][query] and asking[2][query] == subject[row])
    ):
        return float(scores[0])
    # Each half of a key is scrambled by itself, so the low half decides only between twins.
    mixed, odd = tie[row] ^ asking[0][query], 0x9E3779B1
    rank = ((mixed >> 32) * odd << 32) | (mixed * odd & 0xFFFFFFFF)
    if score < scores[0] or (score == scores[0] and rank <= ranks[0]):
        return float(scores[0])
    at = 0
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        other = child + 1
        if other < len(scores) and (
            scores[other] < scores[child]
            or (scores[other] == scores[child] and ranks[other] < ranks[child])
        ):
            child = other
        if score < scores[child] or (score == scores[child] and rank < ranks[child]):
            break
        scores[at], ranks[at], rows[at] = scores[child], ranks[child], rows[child]
        at = child
    scores[at], ranks[at], rows[at] = score, rank, first + row
    return float(scores[0])


@kernel
def offer_scores(best: Bundle, asking: Bundle, asked: Bundle, start: int, scores: Floats) -> None:
    """Offer the rows from ``start`` on, given their (queries, rows) scores."""
    for query in range(len(scores)):
        worst = best[0][query, 0]
        for j in range(scores.shape[1]):
            score = np.rint(scores[query, j] * EXACT_STEPS) / EXACT_STEPS
            if score >= worst:
                worst = _offer(best, asking, asked, query, start + j, score)


@kernel
def _word_score(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += np.float64(a[i]) * np.float64(b[i])
    return min(np.rint(total * WORD_STEPS) / WORD_STEPS, 1.0)


@kernel
def offer_products(
    best: Bundle,
    asking: Bundle,
    asked: Bundle,
    queries: Floats,
    vectors: Floats,
    rows: Ints,
    products: Floats,
) -> None:
    """Offer ``rows``, given their vectors and single-precision (queries, rows) products.

    The few that matter are scored again, because BLAS rounds a row by its place in the matrix.
    """
    for query in range(len(products)):
        worst, own = best[0][query, 0], products[query]
        for j in range(len(own)):
            if own[j] >= worst - SLACK:
                score = _word_score(queries[query], vectors[j])
                worst = _offer(best, asking, asked, query, rows[j], score)


@kernel
def offer_shortlists(
    best: Bundle,
    asking: Bundle,
    asked: Bundle,
    queries: Floats,
    vectors: Floats,
    rows: Ints,
    places: Ints,
    products: Floats,
) -> None:
    """Offer to each query the vectors at its ``places``, which end at the first -1."""
    whole = queries.shape[1] // SIMD_WIDTH
    for query in range(len(places)):
        worst, own = best[0][query, 0], queries[query]
        for i, place in enumerate(places[query]):
            if place < 0:
                break
            later = vectors[max(places[query, min(i + AHEAD, places.shape[1] - 1)], 0)]
            vector, total = vectors[place], spread(0)
            for j in range(whole):
                prefetch(later, j)
                total += load(own, j) * load(vector, j)
            store(products, 0, total)
            product = 0.0
            for j in range(SIMD_WIDTH):
                product += products[j]
            for j in range(whole * SIMD_WIDTH, len(own)):
                product += own[j] * vector[j]
            if product >= worst - SLACK:
                worst = _offer(best, asking, asked, query, rows[place], _word_score(own, vector))


@kernel
def _usual_count(term: int, n_bytes: int) -> int:
    """Return the child count that a set bit stands for, or 0 for a term beyond the bits."""
    return 0 if term >= 8 * n_bytes else 2 if term else 1


@kernel
def _fill_tables(weights: Floats, idf: Floats, mass: Floats, tables: Floats) -> None:
    """For each value of each byte, and each query, add up three things over the byte's terms.

    They are the row's product with the query, the query's squares, and the row's squares in the
    terms that the query has. ``weights`` is (terms, SIMD_WIDTH).
    """
    for j in range(tables.shape[1]):
        for kind in range(3):
            table = tables[kind, j]
            store(table, 0, spread(0))
            for bit in range(8):
                term, own = 8 * j + bit, table[1 << bit]
                for lane in range(SIMD_WIDTH):
                    weight = weights[term, lane]
                    if kind == 0:
                        own[lane] = weight * idf[term] * (2 if term else 1)
                    else:
                        own[lane] = weight**2 if kind == 1 else mass[j, 1 << bit] * (weight > 0)
                for low in range(1, 1 << bit):
                    store(table, low + (1 << bit), load(table, low) + load(table, 1 << bit))


@kernel
def _bound(blocks: Bundle, block: int, tables: Floats, mass: Floats, beyond: Floats) -> Any:
    """Return, for each query, a number that no squared cosine in the block exceeds.

    A row meets a query only in terms that some row of the block has, and every row has some mass
    in terms that the query lacks.
    """
    some, every, offsets, widest, root_mass = blocks
    start, width = offsets[block], tables.shape[1]
    met, inside, shared, common = spread(0), spread(0), spread(0), 0.0
    for j in range(offsets[block + 1] - start):
        any_has, all_have = some[np.uint64(start + j)], every[np.uint64(start + j)]
        common += mass[np.uint64(j), all_have]
        if j < width:
            met += load(tables, (width + j) * 256 + any_has)
            inside += load(tables, (2 * width + j) * 256 + any_has)
            shared += load(tables, (2 * width + j) * 256 + all_have)
    if widest[block] == 0:  # some row goes on beyond its bits
        return met + load(beyond, 0)
    inside = inside * spread(widest[block]) + spread(root_mass[block])
    return met * inside / (inside + spread(common + 1e-30) - shared)


@kernel
def offer_strings(
    best: Bundle,
    asking: Bundle,
    asked: Bundle,
    queries: Floats,
    strings: Bundle,
    weights: Bundle,
    groups: Bundle,
    blocks: Bundle,
    scratch: Bundle,
) -> None:
    """Offer packed strings by their exact tf-idf cosine to up to SIMD_WIDTH queries at once.

    Hopeless blocks are passed over, other rows get an estimate that is never too low, and the
    few that remain are scored in double precision.

    queries: (terms, SIMD_WIDTH) weights of unit norm, for whole bytes of terms.
    strings: (bits, bit offsets, extras, extra offsets), as ``packed.py`` describes them.
    weights: (idf, the squared weights of each value of each byte, each row's generous 1 / norm).
    """
    bits, bit_offsets, extras, extra_offsets = strings
    idf, mass, shrink = weights
    tables, rough, promise, limits = scratch
    bars, square_bars, beyond = limits[0], limits[1], limits[2]
    u = np.uint64  # unsigned indices spare Numba its test for negative ones
    _fill_tables(queries, idf, mass, tables)
    for lane in range(SIMD_WIDTH):
        bars[lane] = best[0][lane, 0] - SLACK if lane < len(best[0]) else np.inf
        square_bars[lane] = max(bars[lane] * abs(bars[lane]), -1)
        total = 0.0
        for term in range(8 * len(mass), len(queries)):
            total += queries[term, lane] ** 2
        beyond[lane] = total
    for group in range(len(promise)):
        store(promise, group, _bound(groups, group, tables, mass, beyond))
    # The most promising groups go first, so that the bar for the others is high.
    for floor in SWEEPS:
        for group in range(len(promise)):
            hope = load(promise, group)
            if not at_least(hope, spread(floor)) & at_least(hope, load(square_bars, 0)):
                continue
            store(promise, group, spread(-2))
            for block in range(FAN * group, min(FAN * group + FAN, len(blocks[3]))):
                if not at_least(_bound(blocks, block, tables, mass, beyond), load(square_bars, 0)):
                    continue
                for row in range(FAN * block, min(FAN * block + FAN, len(shrink))):
                    start, stop = u(bit_offsets[u(row)]), u(bit_offsets[u(row + 1)])
                    product = spread(0)
                    for j in range(min(stop - start, u(tables.shape[1]))):
                        product += load(tables, j * u(256) + bits[start + j])
                    for e in range(u(extra_offsets[u(row)]), u(extra_offsets[u(row + 1)])):
                        term, count = extras[e] >> 32, extras[e] & 0xFFFFFFFF
                        if term < len(queries):
                            usual = _usual_count(term, len(mass))
                            product += load(rough, term) * spread((count - usual) * idf[u(term)])
                    passed = at_least(product * spread(shrink[u(row)]), load(bars, 0))
                    for lane in range(SIMD_WIDTH if passed else 0):
                        if passed >> lane & 1:
                            score = _cosine(strings, idf, mass, row, queries, lane)
                            bar = _offer(best, asking, asked, lane, row, score) - SLACK
                            bars[lane], square_bars[lane] = bar, max(bar * abs(bar), -1)


@kernel
def offer_planes(
    best: Bundle,
    asking: Bundle,
    asked: Bundle,
    queries: Floats,
    strings: Bundle,
    weights: Bundle,
    planes: Bundle,
    scratch: Bundle,
) -> None:
    """Do as :func:`offer_strings` for one query, with a block's rows in the lanes instead.

    planes: (for each block and term, a bit for each row; the blocks' offsets in eights of terms).
    scratch: (the query's terms, rising; what a set bit gains for each; room for products).
    """
    masks, offsets = planes
    _, _, extras, extra_offsets = strings
    idf, mass, shrink = weights
    terms, gains, products = scratch
    u, bar, width, n = np.uint64, best[0][0, 0] - SLACK, 0, 0
    for block in range(len(offsets) - 1):
        start, first = u(8 * offsets[block]), FAN * block
        if width != offsets[block + 1] - offsets[block]:
            width = offsets[block + 1] - offsets[block]
            n = np.searchsorted(terms, 8 * width)
        # Four sums, so that each addition need not wait for the last.
        a, b, c, d = spread(0), spread(0), spread(0), spread(0)
        for j in range(0, n - 3, 4):
            a += where_set(masks[start + terms[u(j)]], spread(gains[u(j)]))
            b += where_set(masks[start + terms[u(j + 1)]], spread(gains[u(j + 1)]))
            c += where_set(masks[start + terms[u(j + 2)]], spread(gains[u(j + 2)]))
            d += where_set(masks[start + terms[u(j + 3)]], spread(gains[u(j + 3)]))
        for j in range(n & -4, n):
            a += where_set(masks[start + terms[u(j)]], spread(gains[u(j)]))
        total, rows = (a + b) + (c + d), min(FAN, len(shrink) - first)
        if extra_offsets[u(first)] < extra_offsets[u(first + rows)]:
            store(products, 0, total)
            for i in range(rows):
                for e in range(u(extra_offsets[u(first + i)]), u(extra_offsets[u(first + i + 1)])):
                    term, count = extras[e] >> 32, extras[e] & 0xFFFFFFFF
                    if term < len(queries):
                        usual = _usual_count(term, len(mass))
                        products[u(i)] += (count - usual) * idf[u(term)] * queries[u(term), 0]
            total = load(products, 0)
        passed = at_least(total * load(shrink, block), spread(bar)) if rows == FAN else -1
        for i in range(rows if passed else 0):
            if passed >> i & 1:
                score = _cosine(strings, idf, mass, first + i, queries, 0)
                bar = _offer(best, asking, asked, 0, first + i, score) - SLACK


@kernel
def _cosine(
    strings: Bundle, idf: Floats, mass: Floats, row: int, queries: Floats, lane: int
) -> float:
    bits, bit_offsets, extras, extra_offsets = strings
    start = np.int64(bit_offsets[row])
    product = 0.0
    for term in range(min(int(8 * (np.int64(bit_offsets[row + 1]) - start)), len(queries))):
        count = (bits[start + (term >> 3)] >> (term & 7) & 1) * (2 if term else 1)
        product += count * idf[term] * queries[term, lane]
    for e in range(extra_offsets[row], extra_offsets[row + 1]):
        term, count = extras[e] >> 32, extras[e] & 0xFFFFFFFF
        if term < len(queries):
            usual = _usual_count(term, len(mass))
            product += (count - usual) * idf[term] * queries[term, lane]
    norm = _norm(strings, idf, mass, row)
    return min(np.rint(product / norm * EXACT_STEPS) / EXACT_STEPS, 1.0) if norm else 0.0


@kernel
def _norm(strings: Bundle, idf: Floats, mass: Floats, row: int) -> float:
    bits, bit_offsets, extras, extra_offsets = strings
    start = np.int64(bit_offsets[row])
    total = 0.0
    for j in range(np.int64(bit_offsets[row + 1]) - start):
        total += mass[j, bits[start + j]]
    for e in range(extra_offsets[row], extra_offsets[row + 1]):
        term, count = extras[e] >> 32, extras[e] & 0xFFFFFFFF
        usual = _usual_count(term, len(mass))
        total += (count * count - usual * usual) * idf[term] ** 2
    return float(np.sqrt(total))


@kernel
def invert_norms(strings: Bundle, idf: Floats, mass: Floats, shrink: Floats) -> None:
    """Fill ``shrink`` with 1 / norm, raised by the most that a single-precision sum can lose."""
    for row in range(len(shrink)):
        norm = _norm(strings, idf, mass, row)
        terms = len(mass) + np.int64(strings[3][row + 1]) - np.int64(strings[3][row])
        shrink[row] = (1 + 2e-7 * terms) / norm if norm else 0.0
