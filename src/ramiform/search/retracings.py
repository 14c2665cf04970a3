"""Put other tracings of a query's own specimen first among its hits.

Words change when tips are missed, so a look-alike can outscore a poorer tracing of the same tree.
"""

from collections.abc import Sequence

import numpy as np

from ramiform.compare.overlap import overlaps
from ramiform.runner import Runner
from ramiform.tree.tree import Floats, Ints, Tree

RECHECKED = 5  # the best hits by words, whatever the number that is asked for
UNRELATED = 0.5  # different specimens seldom overlap more than this
CLOSEST = 0.05  # a full overlap leaves this share of the distance in words
QUERY_STEP = 16


def lowest_raised_to(score: float) -> float:
    """Return the lowest score by words that :func:`raise_retracings` can bring to ``score``."""
    return 1 - (1 - score) / CLOSEST


def raise_retracings(
    queries: Sequence[Tree], trees: Sequence[Tree], places: Ints, scores: Floats, runner: Runner
) -> None:
    """Move the scores of hits that coincide with their query towards 1, and sort them again.

    places, scores: (queries, hits), best first, changed in place. A place of -1 is no hit.
    """

    def recheck(start: int) -> None:
        for i in range(start, min(start + QUERY_STEP, len(places))):
            n = np.count_nonzero(places[i, :RECHECKED] >= 0)
            own, plain = places[i, :n], scores[i, :n]
            shares = overlaps(queries[i], [trees[place] for place in own.tolist()])
            if not (shares > UNRELATED).any():
                continue
            sureness = (shares - UNRELATED) / (1 - UNRELATED)
            raised = np.where(sureness > 0, (1 - (1 - plain) * CLOSEST**sureness).round(6), plain)
            order = np.argsort(-raised, kind="stable")
            places[i, :n], scores[i, :n] = own[order], raised[order]

    list(runner.map(recheck, range(0, len(places), QUERY_STEP), "Laying hits over queries"))
