"""Edit one case: turn what the user asks for into a new tree, and record it."""

import math
import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ramiform.corrections import operations as edits
from ramiform.corrections.carry import Carrier, carrier
from ramiform.corrections.history import History
from ramiform.corrections.journal import Event
from ramiform.errors import InputError
from ramiform.tree.paths import nearest_point, project
from ramiform.tree.tree import Floats, Tree
from ramiform.wording import counted
from ramiform.workbench.bench import ConflictError, Item, Workbench
from ramiform.workbench.facts import as_error, read_trees, summarise
from ramiform.workbench.images import OpenImage
from ramiform.workflows.trace.options import TraceOptions

OPEN_CASES = 3  # each holds its image, mask and skeleton in memory
MAX_DRAWN = 100_000  # points in one drawn line
OUTDATED = "The file has changed since it was corrected; those corrections are kept, but not used."
SAME_PLACE = 1.0  # pixels
SAME_JUNCTION = 40.0
OTHER_READINGS = {"crossing": ["fork"], "cut": ["crossing", "fork"], "fork": ["crossing"]}


class Editor:
    """One case's history, with the image that its tools need. Hold ``lock`` to use it."""

    def __init__(self, bench: Workbench, item: Item) -> None:
        self.bench, self.item = bench, item
        self.lock = threading.RLock()
        self.notes: list[str] = []
        self.last_key: str | None = None  # the page's name for the latest edit
        self.last_message: str | None = None
        self._image: OpenImage | None = None
        self._carriers: dict[int, tuple[Event, Carrier]] = {}
        if why := (item.source and item.source.why) or item.progress.why:
            raise as_error(why)
        original = None
        if item.kind == "tree":
            reading = read_trees(item.entry, bench.folder, item.stamp)
            original = reading.trees[(item.part or 1) - 1]
            self.notes = [f"Repaired: {repair}." for repair in reading.record.repairs[:5]]
        file = (item.entry.parts or [item.entry])[0].file
        with bench.lock:
            if not item.progress.size and bench.records.outdated(item.digest, file):
                self.notes.insert(0, OUTDATED)
            item.record = item.record or bench.records.reserve(item.digest, file)
        header = {"file": file, "unit": "px" if original is None else original.unit}
        self.history = History(bench.path(item.record), header)
        if original is not None and not self.history.steps:
            self.history.add({"tool": "load", "unaided": True}, original, save=False)

    @property
    def options(self) -> TraceOptions:
        """The defaults of ``ramiform trace``, with what the case's row of a sheet says."""
        return TraceOptions().for_row(self.bench.case(self.item).columns)

    @property
    def image(self) -> OpenImage:
        if self.item.kind != "image":
            raise InputError("this case has no image")
        with self.lock:
            if self._image is None or self._image.options != self.options:  # a new sheet
                self._image = OpenImage(self.item.entry, self.bench.folder, self.options)
            return self._image

    @property
    def tree(self) -> Tree:
        if (tree := self.history.tree) is None:
            raise InputError("this case has no tree yet", "click its root first")
        return tree

    def prepare(self, snap: bool) -> None:
        """Do the slow steps ahead of the edit that needs them, while other edits go on."""
        with self.lock:
            image, tracing = self.image, self.history.tracing
        with suppress(InputError):  # the edit itself will say what is wrong
            if snap:
                image.snapper()
            elif tracing is not None:
                image.skeleton(tracing["root"], tracing["radius"])
            elif not self.history.n_done:
                image.skeleton(None, None)

    def edit(self, action: Mapping[str, Any], revision: str) -> str | None:
        """Make and save one edit of the tree at ``revision``. Returns a message, if any."""
        if revision != self.item.revision:
            raise ConflictError(
                "This case was changed elsewhere, so that edit was not made. "
                "You now see its latest state."
            )
        message = None
        match action["tool"]:
            case "undo" if self.history.checked:
                self.history.check(False)
            case "undo":
                self.history.undo()
            case "redo":
                self.history.redo()
            case "check":
                self.history.check(True)
            case "root" if "at" not in action:
                return self.trace_unaided()
            case "root":
                root = self._place(action).tolist()
                traced = self.image.trace(root, action.get("radius") or None, [])
                message = self._trace(action, *traced)
            case "flip":
                message = self._flip(action)
            case "start":
                self.history.add(dict(action), self._started(action))
            case "snap" | "draw":
                self._add_path(action)
            case _:
                self.history.add(dict(action), self._corrected(action))
        self.bench.report(self.item, summarise(self.history))
        return message

    def trace_unaided(self) -> str | None:
        """Trace as the command would: from the sheet's root, or else a guessed one."""
        traced = self.image.trace(self.options.root, self.options.root_radius, [])
        message = self._trace({"tool": "root", "unaided": True}, *traced)
        self.bench.report(self.item, summarise(self.history))
        return message

    def _trace(self, action: Mapping[str, Any], tree: Tree, tracing: Event) -> str | None:
        """Record an automatic tree, with the corrections that were made to the one before it."""
        lost = 0
        for number in self.history.corrections():
            step = self.history.steps[number - 1]
            if step["action"]["tool"] == "reroot" and self._rooted_since(number, action):
                continue
            carried = self._carrier(number)(tree)
            tree, lost = carried or tree, lost + (carried is None)
        before = self.history.tracing
        self.history.add(dict(action), tree, tracing=tracing | {"lost": lost})
        if lost > (before["lost"] if before else 0):
            return (
                f"{counted(lost, 'earlier edit')} no longer fit this tree. Undo to get them back."
            )
        return None

    def _rooted_since(self, number: int, action: Mapping[str, Any]) -> bool:
        later = [step["action"] for step in self.history.done[number:]]
        return any(one["tool"] == "root" for one in [*later, action])

    def _carrier(self, number: int) -> Carrier:
        step = self.history.steps[number - 1]
        if number not in self._carriers or self._carriers[number][0] is not step:
            trees = self.history.tree_after(number - 1), self.history.tree_after(number)
            self._carriers[number] = step, carrier(step["action"], *trees)
        return self._carriers[number][1]

    def _flip(self, action: Mapping[str, Any]) -> str | None:
        before, at = self.history.tracing, self._place(action)
        if before is None or not (kinds := _kinds_at(before, at)):
            raise InputError("the tracer decided nothing there")
        if self._flips_back(before, at):
            self.history.undo()
            return None
        if kinds == {"bridge"}:
            self._open_gap(_place_at(before, at))
            return None
        for reading in next(OTHER_READINGS[kind] for kind in OTHER_READINGS if kind in kinds):
            forced = [*before["forced"], [at.tolist(), reading]]
            tree, tracing = self.image.trace(before["root"], before["radius"], forced)
            if _kinds_at(tracing, at) != kinds:
                return self._trace(
                    {**action, "was": sorted(kinds), "reading": reading}, tree, tracing
                )
        raise InputError(
            "the tracer finds no tree that reads this place the other way",
            "use Re-attach to change it by hand",
        )

    def _flips_back(self, tracing: Event, at: Floats) -> bool:
        """Tell whether the last step turned this place into its opposite."""
        last = self.history.done[-1]["action"]
        place = last.get("gap") or (last["tool"] == "flip" and last["at"])
        if not place or _place_at(tracing, place) != _place_at(tracing, at):
            return False
        # A cut that became a crossing has yet to be seen as a fork.
        return "gap" in last or last["reading"] == "fork" or last.get("was") == ["fork"]

    def _open_gap(self, place: list[float]) -> None:
        """Delete a bridge, with all that the root reaches only over it."""
        if place in self.history.opened_gaps():
            raise InputError("this gap is open already", "undo, or use Add to bridge it again")
        tree = self.tree
        assert tree.xyz is not None
        away = project(np.append(place, 0)[:3], tree.xyz[tree.parent[1:]], tree.xyz[1:])[1]
        point = int(away.argmin()) + 1
        self.history.add({"tool": "prune", "point": point, "gap": place}, edits.prune(tree, point))

    def _started(self, action: Mapping[str, Any]) -> Tree:
        snapper = self.image.snapper()
        root = np.append(snapper.onto_duct(self._place(action), action.get("reach", 0)), 0)[None]
        return Tree(np.array([-1]), root, snapper.radii(root), unit="px")

    def _add_path(self, action: Mapping[str, Any]) -> None:
        tree, snapper = self.tree, self.image.snapper()
        anchor = self._point(action, "point") if "point" in action else None
        if action["tool"] == "snap":
            tip = snapper.onto_duct(self._place(action), action.get("reach", 0))
            point, path = snapper.path(tree, tip, anchor)
        else:
            point, path = _drawn(tree, np.array(action.get("path", []), float), anchor)
        # The patch holds the path itself.
        said = {name: value for name, value in action.items() if name != "path"} | {"point": point}
        self.history.add(said, edits.extend(tree, point, path, snapper.radii(path)))

    def _corrected(self, action: Mapping[str, Any]) -> Tree:
        tree, point = self.tree, self._point(action, "point")
        match action["tool"]:
            case "prune":
                return edits.prune(tree, point)
            case "move":
                return edits.move(tree, point, self._place(action))
            case "reattach":
                return edits.reattach(tree, point, self._point(action, "onto"))
            case "reroot":
                return edits.reroot(tree, point)
        raise InputError("there is no such tool")

    def _point(self, action: Mapping[str, Any], name: str) -> int:
        if not 0 <= action.get(name, -1) < self.tree.n_points:
            raise InputError("that point is not on the tree")
        return int(action[name])

    def _place(self, action: Mapping[str, Any]) -> Floats:
        at = np.array(action.get("at", ()), float)
        if len(at) not in (2, 3):
            raise InputError("the edit names no place")
        return np.append(at, 0)[:3]


def _place_at(tracing: Event, at: Sequence[float] | Floats) -> list[float]:
    """Return the place of the nearest decision, or []. A flip can shift its centre a little."""
    places = ((math.dist(at[: len(one)], one), one) for _, one, _ in tracing["decisions"])
    away, place = min(places, default=(math.inf, []))
    return place if away <= SAME_JUNCTION else []


def _kinds_at(tracing: Event, at: Floats) -> set[str]:
    """Return how the junction or gap nearest to a place is read."""
    nearest = _place_at(tracing, at)
    return {kind for kind, place, _ in tracing["decisions"] if place == nearest}


def _drawn(tree: Tree, line: Floats, anchor: int | None) -> tuple[int, Floats]:
    """Join a line to the tree by its nearer end, and give it a point at every pixel."""
    from ramiform.trace.snap import join_point

    assert tree.xyz is not None
    if not len(line):
        raise InputError("the line has no points")
    if anchor is None:
        gaps = [np.linalg.norm(tree.xyz[nearest_point(tree.xyz, p)] - p) for p in line[[0, -1]]]
        line = line[::-1] if gaps[1] < gaps[0] else line
        anchor = join_point(tree, line[0])
        line = line[1:] if line[1:].size and min(gaps) < 3 * SAME_PLACE else line
    line = np.vstack([tree.xyz[anchor], line])
    arc = np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()]
    if not SAME_PLACE <= arc[-1] <= MAX_DRAWN:
        raise InputError(f"that line is too {'short' if arc[-1] < SAME_PLACE else 'long'}")
    along = np.linspace(0, arc[-1], int(arc[-1]) + 1)[1:]
    return anchor, np.column_stack([np.interp(along, arc, values) for values in line.T])


class Editors:
    """Hands out the one editor of each case, and keeps the latest few open."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self._in_use: WeakValueDictionary[Item, Editor] = WeakValueDictionary()
        self._open: OrderedDict[str, Editor] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, item: Item, *, keep: bool = True) -> Editor:
        with self._lock:
            editor = self._in_use.get(item) or Editor(self.bench, item)
            self._in_use[item] = editor
            if keep:
                self._open[item.id] = editor
                self._open.move_to_end(item.id)
                if len(self._open) > OPEN_CASES:
                    self._open.popitem(last=False)
            return editor
