"""Changes to what the user has said of the cases, each of which can be undone."""

from collections import defaultdict
from collections.abc import Container, Mapping
from itertools import count
from typing import Any, NamedTuple

from ramiform.sources.annotations import Annotations

MAX_UNDO = 200

Entries = Mapping[str, dict[str, Any] | None]  # what is kept of each case, by name


class SavedChange(NamedTuple):
    """``title`` names no case and no value, so blind mode can show it."""

    number: int
    title: str
    before: Entries
    after: Entries


class Changes:
    """This run's changes, newest last. Hold the workbench's lock to use it."""

    def __init__(self, annotations: Annotations) -> None:
        self._annotations = annotations
        self._done: list[SavedChange] = []
        self._undone: list[SavedChange] = []
        self._numbers = count(1)

    def make(self, title: str, entries: Entries) -> None:
        before = {name: self._annotations.cases.get(name) for name in entries}
        if before != entries:
            self._annotations.put(entries)
            change = SavedChange(next(self._numbers), title, before, entries)
            self._done, self._undone = [*self._done[-MAX_UNDO:], change], []

    def step(self, number: int, *, redo: bool) -> bool:
        """Undo or redo one change. Returns False, having done nothing, if another comes first."""
        source, target = (self._undone, self._done) if redo else (self._done, self._undone)
        if not source or source[-1].number != number:
            return False
        self._annotations.put(source[-1].after if redo else source[-1].before)
        target.append(source.pop())
        return True

    def summary(self) -> dict[str, dict[str, Any] | None]:
        """Return the change that undo would take back, and the one that redo would make."""
        stacks = {"undo": self._done, "redo": self._undone}
        return {
            name: {"number": stack[-1].number, "title": stack[-1].title} if stack else None
            for name, stack in stacks.items()
        }

    def follow_renames(self, digests: Mapping[str, str], known: Container[str]) -> bool:
        """Keep each case's values with its content, given each present case's digest by name.

        Files may even have taken each other's names, which shows in that their digests are already
        ``known``. Returns whether anything changed.
        """
        cases = self._annotations.cases
        adrift = {
            name: one for name, one in cases.items() if one.get("digest") != digests.get(name)
        }
        if not adrift:
            return False
        lost, found = defaultdict(list), defaultdict(list)
        for name, one in adrift.items():
            lost[one.get("digest", "")].append(name)
        for name, digest in digests.items():
            if name not in cases or (name in adrift and "digest" in cases[name]):
                found[digest].append(name)
        renamed = {
            names[0]: found[digest][0]
            for digest, names in lost.items()
            if len(names) == 1 and len(found[digest]) == 1
        }
        # New content under an old name is an edit on disk, and stays the same case.
        entries: dict[str, dict[str, Any] | None] = {
            name: one | {"digest": digests[name]} for name, one in adrift.items() if name in digests
        }
        entries |= {old: None for old in renamed if old not in digests or digests[old] in known}
        entries |= {new: cases[old] for old, new in renamed.items()}
        if entries:
            self._annotations.put(entries)
        if renamed:
            self._done = [_renamed(change, renamed) for change in self._done]
            self._undone = [_renamed(change, renamed) for change in self._undone]
        return bool(entries)


def _renamed(change: SavedChange, names: Mapping[str, str]) -> SavedChange:
    before, after = ({names.get(n, n): one for n, one in side.items()} for side in change[2:])
    return change._replace(before=before, after=after)
