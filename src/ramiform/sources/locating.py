"""Find the file that a sheet's cell names, however the cell was typed."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import cached_property

from ramiform.sources.containers import TRACED_MARK, Container, is_clutter

MAX_EXTENSIONS = 2  # as in "a.swc.gz"
MAX_FOLDERS_SEARCHED = 5_000


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _steps(text: str) -> list[str]:
    return [step for step in re.split(r"[/\\]", text) if step not in ("", ".")]


class Locator:
    """Finds files from the folder ``base`` of a container."""

    def __init__(self, container: Container, base: str) -> None:
        self._container, self._base = container, base
        self._indexes: dict[str, dict[str, list[str]]] = {}

    def find(self, text: str) -> tuple[str, bool] | None:
        """Return the name in the container, and whether it is the very one that was written."""
        slashed = text.replace("\\", "/")
        for spelling in (slashed, text):
            if self._exists(name := self.name_of(spelling)):
                return name, True
        steps = _steps(text)
        # A full path from another computer: the study's folder has moved, with its sheet.
        moved = re.match(r"/|[A-Za-z]:/", slashed)
        for start in range(len(steps)) if moved else [0]:
            if (found := self._loosely(steps[start:], self._base)) is not None:
                return found, False
        return None

    def search(self, text: str) -> list[str]:
        """Return everything in the subfolders whose path ends with a cell's text."""
        first, *rest = _steps(text) or [""]
        places = self._folders_with.get(_folded(first), [])
        return sorted(filter(None, (self._loosely([first, *rest], place) for place in places)))

    @cached_property
    def _folders_with(self) -> dict[str, list[str]]:
        """Map each name to the subfolders that hold it; none, if there are too many to be sure."""
        holders, folders = defaultdict(list), [self._base]
        for folder in folders:
            if folder != self._base and TRACED_MARK in self._index(folder):
                continue
            for stem in self._index(folder):
                holders[stem].append(folder)
            folders += self._subfolders(folder)
            if len(folders) > MAX_FOLDERS_SEARCHED:
                return {}
        return holders

    def _subfolders(self, folder: str) -> list[str]:
        names = [posixpath.join(folder, n) for n in self._children(folder) if not is_clutter(n)]
        if (root := self._container.path) is None:
            return [name for name in names if name in self._archived]
        return [name for name in names if (root / name).is_dir() and not (root / name).is_symlink()]

    def name_of(self, text: str) -> str:
        """Return where a cell's text points, whether or not anything is there."""
        name = posixpath.join(self._base, text)
        if self._container.path is None or ".." not in name:
            return posixpath.normpath(name)
        return name  # on disk, ".." after a link is for the system to resolve

    def _exists(self, name: str) -> bool:
        if self._container.path is not None:
            return os.path.lexists(os.path.join(self._container.path, name))  # noqa: PTH118
        folder, _, last = name.rpartition("/")
        return last in self._archived.get(folder, ())

    @cached_property
    def _archived(self) -> dict[str, set[str]]:
        children = defaultdict(set)
        for name in self._container.names:
            while name:
                name, _, last = name.rpartition("/")
                children[name].add(last)
        return children

    def _loosely(self, steps: list[str], at: str) -> str | None:
        """Follow the steps in any letter case; the last may lack its extension."""
        for step in steps:
            matches = [step] if step == ".." else self._index(at).get(_folded(step), [])
            whole = [name for name in matches if _folded(name) == _folded(step)] or matches
            if len(whole) != 1:
                return None
            at = posixpath.join(at, whole[0])
        return posixpath.normpath(at) if steps else None

    def _index(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._indexes:
            index = self._indexes[folder] = defaultdict(list)
            for name in self._children(folder):
                key = _folded(name)
                stems = {key.rsplit(".", cut)[0] for cut in range(MAX_EXTENSIONS + 1)}
                for stem in stems if not is_clutter(name) else ():
                    index[stem].append(name)
        return self._indexes[folder]

    def _children(self, folder: str) -> list[str]:
        if self._container.path is None:
            return list(self._archived.get(posixpath.normpath(folder) if folder else "", ()))
        try:
            return os.listdir(self._container.path / folder)  # noqa: PTH208
        except (OSError, ValueError):
            return []
