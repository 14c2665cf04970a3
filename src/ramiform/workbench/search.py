"""The cases most like one, and how their branches match."""

import threading
from typing import TYPE_CHECKING, Any

from ramiform.runner import Runner
from ramiform.tree.cohort import Cohort
from ramiform.workbench.bench import Item, Workbench
from ramiform.workbench.trees import STATE_NOTES, cohort_of, placed_tree

if TYPE_CHECKING:
    from ramiform.workflows.search import TreeIndex

N_HITS = 12
DRAWING = 480


class Finder:
    """Searches the folder's trees, and keeps its index until one of them changes."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self._lock = threading.Lock()
        self._indexed: tuple[object, TreeIndex, dict[str, str]] | None = None

    def nearest(self, item: Item, method: str | None, other_subjects: bool) -> dict[str, Any]:
        """Return the ids and scores of the nearest cases, as ``ramiform search`` ranks them."""
        bench = self.bench
        if other_subjects:
            bench.require_sight()
        query = Cohort([placed_tree(bench, item)], [bench.case(item)])
        with self._lock:
            index, ids = self._index()
            (found,) = index.search(query, N_HITS, method=method, other_subjects=other_subjects)
        return {
            "method": found.method,
            "hits": [{"id": ids[hit.case.name], "score": hit.score} for hit in found.hits],
            "notes": [] if bench.settings.blind else found.notes,
        }

    def _index(self) -> tuple["TreeIndex", dict[str, str]]:
        from ramiform.workflows.search import TreeIndex

        bench = self.bench
        items = [item for item in bench.read_all() if item.state in STATE_NOTES]
        key = [(item.revision, bench.case(item)) for item in items]
        if self._indexed is None or self._indexed[0] != key:
            index = TreeIndex(cohort_of(bench, items, Runner(), one_unit=False))
            self._indexed = key, index, {item.name: item.id for item in items}
        return self._indexed[1:]


def side_by_side(bench: Workbench, a: Item, b: Item) -> dict[str, Any]:
    """Return both trees as SVG with matching branches marked, as ``ramiform compare`` does."""
    from ramiform.compare.matching import match_branches
    from ramiform.report.compare import LEGEND, draw_matching

    matching = match_branches(placed_tree(bench, a), placed_tree(bench, b))
    sides = matching.a, matching.b
    return {
        "drawings": draw_matching(matching, DRAWING),
        "legend": LEGEND,
        "similarity": matching.similarity,
        "mirrored": matching.mirrored,
        "branches": [side.form.n_nodes - 1 for side in sides],
        "matched": [int((side.joined[1:] >= 0).sum()) for side in sides],
    }
