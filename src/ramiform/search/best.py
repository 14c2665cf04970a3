"""Each query's best rows so far, and the keys that settle ties and exclusions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from xxhash import xxh3_64_intdigest

from ramiform.runner import Runner
from ramiform.search.scan import Bundle
from ramiform.tree.tree import Bools, Floats, Ints, frozen

NO_KEYS = frozen([], np.int64)
NO_MASK = frozen([], bool)
LOWEST_RANK = np.iinfo(np.int64).min


def key_of(content: str | bytes | memoryview) -> int:
    """Return a hash that fits an int64 and is never 0, which stands for no key."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return xxh3_64_intdigest(data) - (1 << 63) or 1


@dataclass(frozen=True, eq=False)
class Candidates:
    """The rows of one scan.

    tie: each row's key for breaking ties.
    file, subject: each row's keys. A row that shares one with a query is passed over.
    allowed: the rows that may be hits, or an empty array for all.
    first: the number under which the first row is reported.
    """

    tie: Ints
    file: Ints = field(default_factory=lambda: NO_KEYS)
    subject: Ints = field(default_factory=lambda: NO_KEYS)
    allowed: Bools = field(default_factory=lambda: NO_MASK)
    first: int = 0

    def bundle(self) -> Bundle:
        return *map(frozen, (self.tie, self.file, self.subject, self.allowed)), self.first


@dataclass(frozen=True, eq=False)
class Best:
    """The heaps that the kernels of ``scan.py`` fill, and the queries' (3, n) keys."""

    scores: Floats
    ranks: Ints
    rows: Ints
    keys: Ints

    @classmethod
    def empty(
        cls,
        k: int,
        tie: Ints,
        file: Ints | int = 0,
        subject: Ints | int = 0,
        floor: float = -np.inf,
    ) -> "Best":
        """Return heaps that take no score under ``floor``."""
        shape = len(tie), k
        keys = np.empty((3, len(tie)), np.int64)
        keys[0], keys[1], keys[2] = tie, file, subject
        ranks = np.full(shape, LOWEST_RANK)
        return cls(np.full(shape, floor, float), ranks, np.full(shape, -1), keys)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, span: slice | Ints) -> "Best":
        """Return some queries' heaps: a view for a slice, and otherwise a copy."""
        return Best(self.scores[span], self.ranks[span], self.rows[span], self.keys[:, span])

    def __setitem__(self, span: Ints, other: "Best") -> None:
        self.scores[span], self.ranks[span], self.rows[span] = other.scores, other.ranks, other.rows

    def bundles(self) -> tuple[Bundle, Bundle]:
        return (self.scores, self.ranks, self.rows), self._asking

    @cached_property
    def _asking(self) -> Bundle:
        return frozen(self.keys[0]), frozen(self.keys[1]), frozen(self.keys[2])

    def fill(self, scan: Callable[["Best", slice], None], step: int, runner: Runner) -> None:
        """Call ``scan`` on the heaps and the span of each ``step`` queries, on threads."""
        if 0 < len(self) <= step:
            scan(self, slice(0, step))
            return
        spans = [slice(start, start + step) for start in range(0, len(self), step)]
        for _ in runner.local().map(
            lambda span: scan(self[span], span), spans, "Searching" if spans else ""
        ):
            pass

    def ranked(self) -> tuple[Ints, Floats]:
        """Return each query's rows and scores, best first; -1 where rows run out."""
        order = np.lexsort([self.ranks, self.scores])[:, ::-1]
        queries = np.arange(len(self))[:, None]
        return self.rows[queries, order], self.scores[queries, order]
