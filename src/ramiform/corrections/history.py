"""One case's edits: saved as they are made, replayed, undone and redone."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ramiform import __version__
from ramiform.corrections import journal as files
from ramiform.corrections.journal import Event
from ramiform.corrections.patch import apply_patch, make_patch
from ramiform.errors import InputError
from ramiform.tree.tree import Tree

KEPT_TREES = 8  # the latest trees stay in memory, so that undo is quick,
WAYPOINT = 16  # and so does one in every so many, from which the rest are replayed


def count_tips(tree: Tree) -> int:
    return int((tree.n_children()[1:] == 0).sum())


class History:
    """The steps that led to a tree. Those past ``n_done`` are undone, and can be redone.

    A step has an ``action`` (what was asked for), a ``patch`` (what became of the tree), the
    number of ``tips`` and, if the tracer ran, a ``tracing`` (its options and decisions).
    ``header`` describes the source, and is needed only where ``path`` does not exist yet.
    """

    def __init__(self, path: Path, header: Event | None = None) -> None:
        self.path = path
        self.steps: list[Event] = []
        self.n_done = 0
        self.checked = False
        self.revision = 0
        self._checks: set[int] = set()  # after how many steps the tree was marked as checked
        self._trees: dict[int, Tree] = {}
        self._unsaved: list[Event] = []
        if header is not None and not path.exists():
            self.header, self.size = header, 0
            return
        self.header, events, self.size = files.read_record(path)
        for line, event in enumerate(events, 2):
            try:
                self._follow(event)
            except (KeyError, TypeError, ValueError):
                raise files.damaged(path, line) from None

    @property
    def done(self) -> list[Event]:
        return self.steps[: self.n_done]

    @property
    def n_edits(self) -> int:
        """The number of steps in force that a person made."""
        return sum(not step["action"].get("unaided") for step in self.done)

    @property
    def by_hand(self) -> bool:
        """Whether a person did more than choose the root."""
        return any(step["action"]["tool"] not in ("root", "load") for step in self.done)

    @property
    def tracing(self) -> Event | None:
        """What the tracer last did, unless the tree was begun in another way since."""
        for step in reversed(self.done):
            if "tracing" in step or step["action"]["tool"] in ("start", "load"):
                return step.get("tracing")
        return None

    @property
    def is_doubtful(self) -> bool:
        """Whether the tracer doubts its tree, and a person has at most chosen the root."""
        return bool((self.tracing or {}).get("doubtful")) and not (self.checked or self.by_hand)

    @property
    def can_undo(self) -> bool:
        if self.checked:
            return True
        return self.n_done > 0 and self.steps[self.n_done - 1]["action"]["tool"] != "load"

    @property
    def can_redo(self) -> bool:
        return self._check_undone or self.n_done < len(self.steps)

    @property
    def _check_undone(self) -> bool:
        return self.n_done in self._checks and not self.checked

    @property
    def tree(self) -> Tree | None:
        return self.tree_after(self.n_done) if self.n_done else None

    def tree_after(self, n_steps: int) -> Tree:
        """Replay the first steps."""
        start = max((known for known in self._trees if known <= n_steps), default=0)
        tree = self._trees.get(start)
        for number, step in enumerate(self.steps[start:n_steps], start + 1):
            try:
                tree = apply_patch(tree, files.unpack(step["patch"]), self.header.get("unit"))
            except (AttributeError, IndexError, KeyError, TypeError, ValueError):
                raise files.damaged(self.path) from None
            self._remember(number, tree)
        assert tree is not None
        return tree

    def corrections(self, next_action: Mapping[str, Any] | None = None) -> list[int]:
        """Return the numbers of the steps that changed an automatic tree by hand, and still count.

        A new root replaces any re-rooting before it, and bridging a gap again cancels its opening.
        """
        actions = [*(step["action"] for step in self.done), *filter(None, [next_action])]
        traced = ["tracing" in step for step in self.done] + [True]
        numbers: list[int] = []
        automatic = False
        for number, action in enumerate(actions, 1):
            if action["tool"] in ("start", "load"):
                numbers, automatic = [], False
            elif traced[number - 1]:
                numbers = [n for n in numbers if not _cancels(action, actions[n - 1])]
                automatic = True
            elif automatic:
                numbers.append(number)
        return numbers

    def opened_gaps(self) -> list[list[float]]:
        """Return the places of the tracer's bridges that a person has taken away."""
        actions = (self.steps[number - 1]["action"] for number in self.corrections())
        return [action["gap"] for action in actions if "gap" in action]

    def add(self, action: Event, tree: Tree, *, save: bool = True, **more: Any) -> None:
        """Record a step. Without ``save``, it is written together with the next event."""
        patch = files.pack(make_patch(self.tree, tree))
        step = {"do": "edit", "action": action, "tips": count_tips(tree), **more, "patch": patch}
        self._record(step, save)
        self._remember(self.n_done, tree)

    def undo(self) -> None:
        """Go back to exactly the state before the last edit or check."""
        if not self.can_undo:
            raise InputError("there is nothing to undo")
        if self.checked:
            self.check(False)
        else:
            self._record({"do": "undo", "checked": self.n_done - 1 in self._checks})

    def redo(self) -> None:
        if not self.can_redo:
            raise InputError("there is nothing to redo")
        if self._check_undone:
            self.check(True)
        else:
            self._record({"do": "redo"})

    def check(self, checked: bool) -> None:
        """Mark the present tree as checked by a person. Any later change takes the mark off."""
        if not self.n_done:
            raise InputError("there is no tree to check yet", "trace it first")
        self._record({"do": "check", "checked": checked})

    def _record(self, event: Event, save: bool = True) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        events = [*self._unsaved, {"time": now, "release": __version__, **event}]
        # On disk first: what the page shows as saved is saved.
        if save and self.size:
            self.size = files.append_events(self.path, self.size, events)
        elif save:
            self.size = files.create_record(self.path, self.header, events)
        self._unsaved = [] if save else events
        self._follow(events[-1])

    def _follow(self, event: Event) -> None:
        if event["do"] == "edit":
            if not isinstance(event["action"]["tool"], str) or event["tips"] < 0:
                raise ValueError(event)
            self.steps[self.n_done :] = [event]
            last_kept = self.n_done if self.checked else self.n_done - 1
            self._checks = {n for n in self._checks if n <= last_kept}
            self._trees = {n: tree for n, tree in self._trees.items() if n <= self.n_done}
        self.n_done += {"edit": 1, "redo": 1, "undo": -1, "check": 0}[event["do"]]
        if not 0 <= self.n_done <= len(self.steps):
            raise ValueError(event)
        self.checked = bool(event["checked"] if event["do"] == "check" else event.get("checked"))
        if self.checked:
            self._checks.add(self.n_done)
        self.revision += 1

    def _remember(self, number: int, tree: Tree) -> None:
        self._trees = {
            n: kept
            for n, kept in self._trees.items()
            if n % WAYPOINT == 1 or abs(n - number) < KEPT_TREES
        }
        self._trees[number] = tree


def _cancels(later: Mapping[str, Any], earlier: Mapping[str, Any]) -> bool:
    if later["tool"] == "root":
        return bool(earlier["tool"] == "reroot")
    return "bridge" in later and later["bridge"] == earlier.get("gap")
