"""The ways to score trees against a collection, apart from branch words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ramiform.describe.cosine import cosine_similarity
from ramiform.describe.paper.ramification import r_vector
from ramiform.describe.paper.strings import encode_strings
from ramiform.describe.paper.tfidf import Documents
from ramiform.describe.size import log_sizes
from ramiform.runner import Runner
from ramiform.search.best import Best, Candidates
from ramiform.search.packed import StringIndex, inverse_frequencies, side_by_side, unit_weights
from ramiform.search.scan import offer_scores
from ramiform.search.signatures import UNITS, Signatures
from ramiform.search.simd import SIMD_WIDTH
from ramiform.tree.forest import offsets_of
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Floats, Ints, Tree
from ramiform.tree.units import unit_factor

QUERY_STEP = 32
BLOCK_ROWS = 1 << 15
BLOCK_NODES = 1 << 20
MOST_KEPT_NODES = 1 << 24  # the vectors of a larger collection are made anew for each search


class Ranker:
    """One method, prepared for the rows of some parts."""

    def __init__(self, parts: Sequence[Signatures]) -> None:
        self.parts = parts

    def describe(self, queries: Signatures, trees: Sequence[Tree]) -> Any:
        """Return the queries in the form that :meth:`offer` takes."""
        raise NotImplementedError

    def describe_members(self, part: int, rows: Ints) -> Any:
        return self.describe(self.parts[part].take(rows), ())

    def offer(self, best: Best, queries: Any, rows: Sequence[Candidates], runner: Runner) -> None:
        """Fill the heaps from the rows of every part."""
        raise NotImplementedError


class PruferRanker(Ranker):
    """The paper's cosine of Prüfer strings by term, on packed bits."""

    def __init__(self, parts: Sequence[Signatures]) -> None:
        super().__init__(parts)
        self.idf = _prufer_idf(parts)
        self.indexes = [StringIndex(part.strings, self.idf) for part in parts]

    def describe(self, queries: Signatures, trees: Sequence[Tree]) -> Ragged:
        return unit_weights(queries.strings, self.idf)

    def offer(
        self, best: Best, queries: Ragged, rows: Sequence[Candidates], runner: Runner
    ) -> None:
        # Queries that are scanned together should be alike, so that they pass over the same rows.
        lengths = np.zeros(len(queries), int)
        np.maximum.at(lengths, queries.rows(), queries.columns() * (queries.values > 0))
        order = np.argsort(lengths)
        sorted_best = best[order]

        def scan(heaps: Best, span: slice) -> None:
            block = side_by_side(queries.take(order[span]))
            for index, candidates in zip(self.indexes, rows, strict=True):
                index.offer(heaps, block, candidates)

        sorted_best.fill(scan, SIMD_WIDTH, runner)
        best[order] = sorted_best


class _Exhaustive(Ranker):
    """A method that scores every row, a block at a time."""

    def blocks(self, part: int) -> Iterator[tuple[int, Any]]:
        """Yield the first row and the description of each block."""
        sizes = self.parts[part]["size"]
        for start in range(0, len(sizes), BLOCK_ROWS):
            yield start, self.sized(self.parts[part], slice(start, start + BLOCK_ROWS))

    def sized(self, signatures: Signatures, rows: slice) -> Floats:
        return signatures["size"][rows]

    def describe(self, queries: Signatures, trees: Sequence[Tree]) -> Any:
        return self.sized(queries, slice(None))

    def scores(self, queries: Any, span: slice, block: Any) -> Floats:
        raise NotImplementedError

    def offer(self, best: Best, queries: Any, rows: Sequence[Candidates], runner: Runner) -> None:
        blocks = ((rows[i], *block) for i in range(len(rows)) for block in self.blocks(i))
        for candidates, start, block in runner.track(blocks, "Searching"):

            def scan(heaps: Best, span: slice, at: Any = (candidates, start, block)) -> None:
                scores = np.ascontiguousarray(self.scores(queries, span, at[2]))
                offer_scores(*heaps.bundles(), at[0].bundle(), at[1], scores)

            best.fill(scan, QUERY_STEP, Runner(runner.jobs))


class DfseRanker(_Exhaustive):
    """By term, a DFSE has each of its labels once, so its cosine follows from node counts."""

    def __init__(self, parts: Sequence[Signatures]) -> None:
        super().__init__(parts)
        self.norms = np.sqrt(np.r_[0, np.cumsum(_dfse_idf(parts) ** 2)])

    def scores(self, queries: Floats, span: slice, block: Floats) -> Floats:
        a, b = (self.norms.take(s[:, 2].astype(int), mode="clip") for s in (queries[span], block))
        return np.minimum.outer(a, b) / np.maximum.outer(a, b).clip(1e-300)


class SizeRanker(_Exhaustive):
    """exp(-distance) in log total length and log tip count."""

    def __init__(self, parts: Sequence[Signatures]) -> None:
        super().__init__(parts)
        units = np.concatenate([part["unit"][part.live] for part in parts])
        counts = np.bincount(units, minlength=len(UNITS))
        usual = UNITS[2 + int(np.argmax(counts[2:]))] if np.any(counts[2:]) else None
        self.factors = np.array([unit_factor(unit, usual) or 1.0 for unit in UNITS])
        self.has_lengths = not any(np.isnan(part["size"][part.live, 0]).any() for part in parts)

    def sized(self, signatures: Signatures, rows: slice) -> Floats:
        sizes = signatures["size"][rows].copy()
        sizes[:, 0] *= self.factors[signatures["unit"][rows]]
        # A single point counts as one unit long, whatever else is in its block.
        sizes[:, 0] = np.where(sizes[:, 0] == 0, 1, sizes[:, 0])
        return sizes

    def scores(self, queries: Floats, span: slice, block: Floats) -> Floats:
        by_nodes = log_sizes(block[:, [2, 1, 2]])
        by_length = log_sizes(np.nan_to_num(block, nan=1))
        scores = []
        for query in queries[span]:
            measured = self.has_lengths and not np.isnan(query[0])
            gaps = by_length if measured else by_nodes
            gaps = gaps - log_sizes(query[None, [0 if measured else 2, 1, 2]])
            scores.append(np.exp(-np.hypot(*gaps.T)))
        return np.array(scores)


class CosineRanker(_Exhaustive):
    """The cosine of R-matrices, or of strings by position, made from the unpacked forms."""

    def __init__(self, parts: Sequence[Signatures], method: str) -> None:
        super().__init__(parts)
        self.method = method
        self.idf = _prufer_idf(parts) if method == "prufer-position" else _dfse_idf(parts)
        self.keep = sum(part["size"][:, 2].sum() for part in parts) <= MOST_KEPT_NODES
        self.kept: dict[tuple[int, int], Ragged] = {}

    def describe(self, queries: Signatures, trees: Sequence[Tree]) -> Ragged:
        forms = queries.strings.forms()
        if self.method == "rmatrix":
            return Ragged.of(np.trim_zeros(r_vector(form), "b") for form in forms)
        strings = encode_strings(forms, "prufer" if self.method == "prufer-position" else "dfse")
        return Documents.of(strings, "position").weigh(self.idf)

    def blocks(self, part: int) -> Iterator[tuple[int, Ragged]]:
        nodes = offsets_of(self.parts[part]["size"][:, 2].astype(int))[:-1]
        starts = np.unique(nodes // BLOCK_NODES, return_index=True)[1].tolist()
        for start, stop in zip(starts, [*starts[1:], len(nodes)], strict=True):
            block = self.kept.get((part, start)) or self.describe_members(
                part, np.arange(start, stop)
            )
            if self.keep:
                self.kept[part, start] = block
            yield start, block

    def scores(self, queries: Ragged, span: slice, block: Ragged) -> Floats:
        return cosine_similarity(queries.block(span.start, span.stop), block)


def plain_ranker(method: str, parts: Sequence[Signatures]) -> Ranker:
    """Return the ranker of any method but branch words."""
    ranker = {"prufer": PruferRanker, "dfse": DfseRanker, "size": SizeRanker}.get(method)
    return ranker(parts) if ranker else CosineRanker(parts, method)


def _prufer_idf(parts: Sequence[Signatures]) -> Floats:
    total = sum(int(part.live.sum()) for part in parts)
    return inverse_frequencies([part.strings.frequencies(part.live) for part in parts], total)


def _dfse_idf(parts: Sequence[Signatures]) -> Floats:
    nodes = np.concatenate([part["size"][part.live, 2] for part in parts]).astype(int)
    return inverse_frequencies([len(nodes) - np.cumsum(np.bincount(nodes))[:-1]], len(nodes))
