"""What the user has said about a folder's cases: labels, subjects, columns and exclusions."""

import json
import secrets
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ramiform.errors import InputError
from ramiform.files import write_durably
from ramiform.sheets.cells import candidates

FILE = "workbench.json"
FORMAT = "ramiform-workbench"
VERSION = 2  # 1 had no "excluded" and no "digest"
ROLES = ("label", "subject")

Described = TypeVar("Described", bound=Any)  # a Case or an Entry


def annotated(case: Described, said: Mapping[str, Any]) -> Described:
    """Return a case or an entry with the user's word in place of the folder's."""
    if not said:
        return case
    roles = {role: said[role] for role in ROLES if role in said}
    columns = {**case.columns, **said.get("columns", {})}
    for role, value in roles.items():
        # The column that the value came from must not go on saying the old one.
        found = candidates(list(columns), role)
        if len(found) == 1:
            columns[found[0]] = value
    roles |= said.get("chosen", {})  # from a column that the caller named
    return replace(case, **roles, columns={k: v for k, v in columns.items() if v is not None})


class Annotations:
    """One JSON file, replaced whole at each change.

    salt: makes case numbers that stay the same between runs but say nothing of the names.
    cases: by name, any of ``label``, ``subject`` (None if cleared), a sheet's ``columns``,
        ``excluded`` (the reason, or None) and the ``digest`` that finds a renamed file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.salt = secrets.token_hex(16)
        self.blind = False
        self.cases: dict[str, dict[str, Any]] = {}
        self._strays: dict[str, list[str]] | None = None
        if not path.exists():
            return
        try:
            saved = json.loads(path.read_bytes())
            newer = saved["format"] == FORMAT and saved["version"] > VERSION
            if not newer:
                self.salt, self.blind = str(saved["salt"]), bool(saved["blind"])
                self.cases = {name: dict(values) for name, values in saved["cases"].items()}
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InputError(
                "the file of labels is damaged",
                "restore it from a backup, or move it away to start without its labels",
                str(path),
            ) from None
        if newer:
            raise InputError("a newer Ramiform wrote it", "upgrade Ramiform to open it", str(path))

    def said(self, name: str, digest: str | None = None) -> Mapping[str, Any]:
        """Return what the user said of a case, under its name or one that its file had before."""
        if name in self.cases or digest is None:
            return self.cases.get(name, {})
        former = self.strays().get(digest, [])
        return self.cases[former[0]] if len(former) == 1 else {}

    def strays(self) -> Mapping[str, list[str]]:
        """Return the names whose files have gone, by digest, as last seen."""
        if self._strays is None:
            folder, strays = self.path.parents[1], defaultdict(list)
            for name, values in self.cases.items():
                digest = values.get("digest", "")
                file = name.rpartition("#")[0] if "-" in digest else name
                if digest and not (folder / file).exists():
                    strays[digest].append(name)
            self._strays = dict(strays)
        return self._strays

    def look_again(self) -> None:
        """Take note that files may have been renamed."""
        self._strays = None

    def change(
        self, cases: Mapping[str, Mapping[str, Any]] | None = None, blind: bool | None = None
    ) -> None:
        """Save new values; they take effect only once they are on disk."""
        changed = {name: {**self.cases.get(name, {}), **new} for name, new in (cases or {}).items()}
        values: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "salt": self.salt,
            "blind": self.blind if blind is None else blind,
            "cases": self.cases | changed,
        }
        write_durably(self.path, json.dumps(values).encode())
        self.blind, self.cases = values["blind"], values["cases"]
