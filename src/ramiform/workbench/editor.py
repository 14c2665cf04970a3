"""Edit one case: turn what the user asks for into a new tree, and record it."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ramiform.corrections import operations
from ramiform.corrections.history import History
from ramiform.corrections.journal import Event
from ramiform.corrections.volume_paths import VolumeSnapper
from ramiform.errors import InputError
from ramiform.tree.tree import Floats, Tree
from ramiform.workbench.bench import ConflictError, Workbench
from ramiform.workbench.facts import as_error, read_trees, summarise
from ramiform.workbench.images import OpenImage
from ramiform.workbench.item import Item
from ramiform.workbench.retracing import Retracer, Step
from ramiform.workflows.trace.options import TraceOptions

OPEN_CASES = 3  # each holds its image, mask and skeleton in memory
OUTDATED = "The file has changed since it was corrected; those corrections are kept, but not used."
UNAIDED = {"tool": "root", "unaided": True}


class Editor:
    """One case's history, with the image that its tools need. Hold ``lock`` to use it."""

    def __init__(self, bench: Workbench, item: Item) -> None:
        self.bench, self.item = bench, item
        self.lock = threading.RLock()
        self.notes: list[str] = []
        self.last_key: str | None = None  # the page's name for the latest edit
        self.last_message: str | None = None
        self._image: OpenImage | None = None
        self._retracer: Retracer | None = None
        self._volume: VolumeSnapper | None = None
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
        return self.bench.trace_options(self.item)

    @property
    def image(self) -> OpenImage:
        if self.item.kind != "image":
            raise InputError("this case has no image")
        with self.lock:
            options = self.options
            if self._image is None or self._image.options != options:  # as after a new sheet
                self._retracer = self._volume = None
                self._image = OpenImage(self.item.entry, self.bench.folder, options)
            return self._image

    @property
    def volume_snapper(self) -> VolumeSnapper:
        with self.lock:
            image = self.image
            if self._volume is None:
                self._volume = VolumeSnapper(image.grey, image.mask(), image.grid.spacing)
            return self._volume

    @property
    def retracer(self) -> Retracer:
        with self.lock:
            image = self.image
            if self._retracer is None:
                self._retracer = Retracer(self.history, image)
            return self._retracer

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
                image.skeleton(tracing["root"], tracing["radius"], tracing.get("exclude", ()))
            elif not self.history.n_done:
                image.skeleton(None, None)

    def prepare_flip(self, at: Sequence[float]) -> None:
        """Work out a flip while the person is still looking at its junction."""
        with self.lock, suppress(InputError):
            self.retracer.flipped([*at, 0][:3])

    def edit(self, action: Event, revision: str) -> str | None:
        """Make and save one edit of the tree at ``revision``. Returns a message, if any."""
        if revision != self.item.revision:
            raise ConflictError(
                "This case was changed elsewhere, so that edit was not made. "
                "You now see its latest state."
            )
        message = None
        match action["tool"]:
            case "undo":
                self.history.undo()
            case "redo":
                self.history.redo()
            case "check":
                self.history.check(True)
            case _:
                message = self._record(self._step(action))
        self.bench.report(self.item, summarise(self.history))
        return message

    def trace_unaided(self) -> None:
        """Trace as the command would: from the sheet's root, or else a guessed one.

        A tree that is there already keeps its root.
        """
        tracing = self.history.tracing
        if tracing is None:
            self._record(self._rooted({}))
        else:
            self._record(self.retracer.from_root(UNAIDED, tracing["root"], tracing["radius"]))
        self.bench.report(self.item, summarise(self.history))

    def _record(self, step: Step) -> str | None:
        if step.tracing is None:
            self.history.add(step.action, step.tree)
        else:
            self.history.add(step.action, step.tree, tracing=step.tracing)
            self.retracer.recorded(step)
        return step.message

    def _step(self, action: Event) -> Step:
        match action["tool"]:
            case "root":
                return self._rooted(action)
            case "flip":
                return self.retracer.flipped(self._place(action).tolist())
            case "shorten":
                return self.retracer.with_shortest_twig(action)
            case "exclude":
                return self.retracer.with_region(action.get("corners", ()))
            case "include":
                return self.retracer.without_region(action.get("region", -1))
            case "start":
                return Step(action, self._started(action))
            case "snap" if len(self.image.shape) == 3:
                return self._extended_in_volume(action)
            case "snap" | "draw":
                return self._extended(action)
        return Step(action, self._corrected(action))

    def _rooted(self, action: Event) -> Step:
        if "at" not in action:
            return self.retracer.from_root(UNAIDED, self.options.root, self.options.root_radius)
        root = self._place(action).tolist()
        return self.retracer.from_root(action, root, action.get("radius") or None)

    def _started(self, action: Event) -> Tree:
        snapper = self.image.snapper()
        root = np.append(snapper.onto_duct(self._place(action), action.get("reach", 0)), 0)[None]
        return Tree(np.array([-1]), root, snapper.radii(root), unit="px")

    def _extended(self, action: Event) -> Step:
        tree, snapper = self.tree, self.image.snapper()
        anchor = self._point(action, "point") if "point" in action else None
        if action["tool"] == "snap":
            tip = snapper.onto_duct(self._place(action), action.get("reach", 0))
            point, path = snapper.path(tree, tip, anchor)
            if anchor is not None:
                point, path = operations.without_doubling(tree, anchor, path)
        else:
            line = np.array(action.get("path", []), float)
            point, path = operations.joined_line(tree, line, anchor)
        # The patch holds the path itself.
        said = {name: value for name, value in action.items() if name != "path"} | {"point": point}
        return Step(said, operations.extend(tree, point, path, snapper.radii(path)))

    def _extended_in_volume(self, action: Event) -> Step:
        tree, snapper = self.tree, self.volume_snapper
        anchor = self._point(action, "point") if "point" in action else None
        along = self._place(action, "along")
        reach = action.get("reach", 0) / self.image.grid.spacing[0]
        tip = snapper.under_click(tree, self._place(action), along, reach)
        point, path, radius = snapper.path(tree, tip, anchor)
        if anchor is not None:
            point, path = operations.without_doubling(tree, anchor, path)
        extended = operations.extend(tree, point, path, radius[-len(path) :])
        return Step(action | {"point": point}, extended)

    def _corrected(self, action: Event) -> Tree:
        tree, point = self.tree, self._point(action, "point")
        match action["tool"]:
            case "prune":
                return operations.prune(tree, point)
            case "move":
                return operations.move(tree, point, self._place(action))
            case "reattach":
                return operations.reattach(tree, point, self._point(action, "onto"))
            case "reroot":
                return operations.reroot(tree, point)
        raise InputError("there is no such tool")

    def _point(self, action: Mapping[str, Any], name: str) -> int:
        if not 0 <= action.get(name, -1) < self.tree.n_points:
            raise InputError("that point is not on the tree")
        return int(action[name])

    def _place(self, action: Mapping[str, Any], name: str = "at") -> Floats:
        at = np.array(action.get(name, ()), float)
        if len(at) not in (2, 3):
            raise InputError("the edit names no place")
        return np.append(at, 0)[:3]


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
