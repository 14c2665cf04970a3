"""The cases most like one, and how their branches match."""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from ramiform.runner import Runner
from ramiform.tree.canonical import point_branches
from ramiform.tree.cohort import Cohort
from ramiform.wording import counted
from ramiform.workbench.bench import Workbench
from ramiform.workbench.item import Item
from ramiform.workbench.remedies import for_page
from ramiform.workbench.trees import STATE_NOTES, cohort_of, placed_tree
from ramiform.workbench.views import diagram_points

if TYPE_CHECKING:
    from ramiform.workflows.search import TreeIndex

N_HITS = 12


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
        notes = [for_page(note) for note in found.notes]
        if other_subjects and (unknown := sum(hit.case.subject is None for hit in found.hits)):
            notes.insert(0, f"{counted(unknown, 'case')} here without a subject may be this one's.")
        return {
            "method": found.method,
            "hits": [{"id": ids[hit.case.name], "score": hit.score} for hit in found.hits],
            "notes": [] if bench.settings.blind else notes,
        }

    def _index(self) -> tuple["TreeIndex", dict[str, str]]:
        from ramiform.workflows.search import TreeIndex

        bench = self.bench
        items = [item for item in bench.read_all() if item.state in STATE_NOTES]
        items = [item for item in items if not bench.is_excluded(item)]
        key = [(item.revision, bench.case(item)) for item in items]
        if self._indexed is None or self._indexed[0] != key:
            index = TreeIndex(cohort_of(bench, items, Runner(), one_unit=False))
            self._indexed = key, index, {item.name: item.id for item in items}
        return self._indexed[1:]


def side_by_side(bench: Workbench, a: Item, b: Item) -> dict[str, Any]:
    """Return both trees, seen from one side, and their match as ``ramiform compare`` finds it.

    Each tree's arrays have its number, 0 or 1, after their names. For each node, ``joined`` is the
    other tree's node that it goes with, and ``color`` its place in ``palette``.
    """
    from ramiform.compare.matching import match_branches
    from ramiform.report.compare import LEGEND, in_one_view, matching_colors

    matching = match_branches(placed_tree(bench, a), placed_tree(bench, b))
    sides, colors = (matching.a, matching.b), matching_colors(matching)
    palette = sorted({*colors[0], *colors[1]})
    branches = [point_branches(side.tree, side.form) for side in sides]
    if all(side.tree.xyz is not None for side in sides):
        positions = list(in_one_view(matching))
    else:
        positions = [diagram_points(s.form, own) for s, own in zip(sides, branches, strict=True)]
    match: dict[str, Any] = {
        "legend": LEGEND,
        "palette": palette,
        "similarity": matching.similarity,
        "mirrored": matching.mirrored,
        "solid": any(bool(np.ptp(xyz[:, 2]) > 1e-9 * np.ptp(xyz)) for xyz in positions),
    }
    for i, side in enumerate(sides):
        match[f"xyz{i}"] = positions[i].astype(np.float32)
        match[f"parent{i}"], match[f"branch{i}"] = side.tree.parent, branches[i]
        match[f"joined{i}"] = side.joined
        match[f"color{i}"] = np.searchsorted(palette, colors[i])
    return match
