"""Edit one case: turn what the user asks for into a new tree, and record it."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from ramiform.corrections import choices, operations
from ramiform.corrections.choices import Choice, Junction
from ramiform.corrections.history import History
from ramiform.corrections.journal import Event
from ramiform.corrections.replay import Replay, loss_message, losses_of
from ramiform.corrections.volume_paths import VolumeSnapper
from ramiform.errors import InputError
from ramiform.tree.paths import project
from ramiform.tree.tree import Floats, Tree
from ramiform.workbench.bench import ConflictError, Item, Workbench
from ramiform.workbench.facts import as_error, read_trees, summarise
from ramiform.workbench.images import OpenImage
from ramiform.workflows.trace.options import TraceOptions

OPEN_CASES = 3  # each holds its image, mask and skeleton in memory
OUTDATED = "The file has changed since it was corrected; those corrections are kept, but not used."
REPLACED = "This replaces the tree that was traced by hand. Undo brings that one back."
DRIFTED = "The tracer or its settings have changed since, so the whole tree may differ."


class Step(NamedTuple):
    """An edit that is worked out, but not yet recorded. ``tracing`` is there if the tracer ran."""

    action: Event
    tree: Tree
    tracing: Event | None = None


class Editor:
    """One case's history, with the image that its tools need. Hold ``lock`` to use it."""

    def __init__(self, bench: Workbench, item: Item) -> None:
        self.bench, self.item = bench, item
        self.lock = threading.RLock()
        self.notes: list[str] = []
        self.last_key: str | None = None  # the page's name for the latest edit
        self.last_message: str | None = None
        self._image: OpenImage | None = None
        self._repeatable: OpenImage | None = None  # an image known to give the present tracing
        self._volume: tuple[OpenImage, VolumeSnapper] | None = None
        self._flip_ahead: tuple[object, Step] | None = None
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
        self._replay = Replay(self.history)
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
                self._flip_ahead = None
                self._image = OpenImage(self.item.entry, self.bench.folder, options)
            return self._image

    @property
    def volume_snapper(self) -> VolumeSnapper:
        with self.lock:
            image = self.image
            if self._volume is None or self._volume[0] is not image:
                self._volume = image, VolumeSnapper(image.grey, image.mask(), image.grid.spacing)
            return self._volume[1]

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
            if tracing := self.history.tracing:
                self._is_repeatable(tracing)
            self._flipped({"tool": "flip", "at": list(at)})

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
        if self.history.tracing is None:
            self.edit({"tool": "root"}, self.item.revision)
        else:
            self._record(self._retraced({"tool": "root", "unaided": True}))
            self.bench.report(self.item, summarise(self.history))

    def with_shortest_twig(self, shortest: float) -> Tree:
        """Return the tree that this shortest twig would give. Nothing is recorded."""
        return self._step({"tool": "shorten", "shortest": shortest}).tree

    def _record(self, step: Step) -> str | None:
        history = self.history
        if step.tracing is None:
            history.add(step.action, step.tree)
            return None
        before, had_tree = history.tracing, history.n_done > 0
        is_anew = before is None or step.action["tool"] == "root"
        has_drifted = not is_anew and not self._is_repeatable(before or {})
        history.add(step.action, step.tree, tracing=step.tracing)
        self._repeatable = self.image
        if had_tree and before is None:
            return REPLACED
        lost = loss_message(losses_of(before), losses_of(step.tracing))
        return f"{DRIFTED} {lost or 'Undo takes this step back.'}" if has_drifted else lost

    def _step(self, action: Event) -> Step:
        match action["tool"]:
            case "root":
                return self._rooted(action)
            case "flip":
                return self._flipped(action)
            case "shorten" | "exclude" | "include":
                return self._with_option(action)
            case "start":
                return Step(action, self._started(action))
            case "snap" if len(self.image.shape) == 3:
                return self._extended_in_volume(action)
            case "snap" | "draw":
                return self._extended(action)
        return Step(action, self._corrected(action))

    def _trace(self, how: Mapping[str, Any], chosen: list[Choice]) -> tuple[Tree, Event]:
        """Run the tracer as an earlier tracing was run, and with the choices at junctions."""
        forced = [[choice.place, choice.reading] for choice in chosen]
        options = {"exclude": how.get("exclude", []), "shortest": how.get("shortest")}
        tree, tracing = self.image.trace(how["root"], how["radius"], forced, **options)
        return tree, tracing | options | {"outcomes": [choice.outcome for choice in chosen]}

    def _with_corrections(self, action: Event, tree: Tree, tracing: Event) -> Step:
        tree, losses = self._replay.onto(tree, tracing, action)
        return Step(action, tree, tracing | {"lost": len(losses), "losses": losses})

    def _retraced(self, action: Event, **changes: Any) -> Step:
        before = self.history.tracing
        how = before or {"root": self.options.root, "radius": self.options.root_radius}
        traced = self._trace(how | changes, choices.choices_of(before))
        return self._with_corrections(action, *traced)

    def _rooted(self, action: Event) -> Step:
        if "at" in action:
            root = self._place(action).tolist()
            return self._retraced(action, root=root, radius=action.get("radius") or None)
        unaided = {"tool": "root", "unaided": True}
        return self._retraced(unaided, root=self.options.root, radius=self.options.root_radius)

    def _with_option(self, action: Event) -> Step:
        """Trace again with another shortest twig, or with a region more or less to leave out."""
        before = self.history.tracing
        if before is None and self.history.n_done:
            raise InputError("this tree was not traced automatically", "use Delete instead")
        if action["tool"] == "shorten":
            return self._retraced(action, shortest=action.get("shortest", 0))
        regions = list(before.get("exclude", []) if before else [])
        if action["tool"] == "exclude":
            if len(action.get("corners", ())) < 3:
                raise InputError("that region is too small", "drag all the way around it")
            regions.append(np.round(action["corners"], 1).tolist())
        elif action.get("region", -1) in range(len(regions)):
            del regions[action["region"]]
        else:
            raise InputError("there is no such region")
        return self._retraced({"tool": action["tool"]}, exclude=regions)

    def _is_repeatable(self, tracing: Event) -> bool:
        """Tell whether the tracer still gives what it gave, as it may not after an upgrade."""
        if self._repeatable is not self.image:
            with suppress(InputError):
                again = self._trace(tracing, choices.choices_of(tracing))[1]
                if all(again[key] == tracing[key] for key in ("decisions", "confidence")):
                    self._repeatable = self.image
        return self._repeatable is self.image

    def _flipped(self, action: Event) -> Step:
        before, at = self.history.tracing, self._place(action).tolist()
        junction = choices.nearest(choices.junctions_of(before), at) if before else None
        if before is None or junction is None:
            raise InputError("the tracer decided nothing there")
        key = self.history.revision, junction.place, self.options
        if self._flip_ahead is None or self._flip_ahead[0] != key:
            if junction.kind != "bridge":
                step = self._read_otherwise(action, before, junction)
            elif junction.place in self.history.opened_gaps():
                step = self._retraced(action | {"bridge": junction.place})
            else:
                step = self._gap_opened(junction.place)
            self._flip_ahead = key, step
        return self._flip_ahead[1]

    def _read_otherwise(self, action: Event, before: Event, junction: Junction) -> Step:
        for kept, place, reading, wanted in choices.flips(before, junction):
            new = [Choice(place, reading, None)] if reading else []
            tree, tracing = self._trace(before, kept + new)
            if outcome := choices.outcome_at(tracing, place, wanted):
                if new:
                    tracing["outcomes"][-1] = outcome
                action = action | {"was": [junction.kind], "reading": reading or outcome}
                return self._with_corrections(action, tree, tracing)
        raise InputError(
            "the tracer finds no tree that reads this place the other way",
            "use Re-attach to change it by hand",
        )

    def _gap_opened(self, place: list[float]) -> Step:
        """Delete a bridge, with all that the root reaches only over it."""
        tree = self.tree
        assert tree.xyz is not None
        away = project(np.append(place, 0)[:3], tree.xyz[tree.parent[1:]], tree.xyz[1:])[1]
        if away.min(initial=np.inf) > 2 * operations.ON_TREE:
            raise InputError("the tree no longer crosses this gap")
        point = int(away.argmin()) + 1
        return Step({"tool": "prune", "point": point, "gap": place}, operations.prune(tree, point))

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
        tip = snapper.under_click(self._place(action), along, reach)
        point, path, radius = snapper.path(tree, tip, anchor)
        point, path = operations.without_doubling(tree, point, path)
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
