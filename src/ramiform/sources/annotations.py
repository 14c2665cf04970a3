"""What the user has said about a folder's cases: labels, subjects, columns and exclusions."""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ramiform.content import MAX_TEXT_BYTES, read_bytes
from ramiform.errors import InputError
from ramiform.files import write_durably
from ramiform.sheets.cells import candidates
from ramiform.sheets.names import tidy
from ramiform.sheets.read import parse_sheet

FILE = "workbench.json"
FORMAT = "ramiform-workbench"
VERSION = 2  # 1 had no "excluded" and no "digest", and did not tell typed from imported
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
    cases: by name, any of the following.

        - ``label``, ``subject`` and other ``columns`` as they were typed; None if cleared.
        - ``imported``: the same from a sheet, which count where nothing is typed. If the sheet
          lies in the folder, its ``link`` lets later corrections to it count too.
        - ``excluded``: the reason, or None.
        - ``digest``: of the content, which finds a renamed file.
        - ``simulated``: the digest of the example that the workbench made under this name.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.salt = secrets.token_hex(16)
        self.blind = False
        self.cases: dict[str, dict[str, Any]] = {}
        self._strays: dict[str, list[str]] | None = None
        self._linked: dict[tuple[str, ...], dict[str, dict[str, str]] | None] = {}
        if not path.exists():
            return
        try:
            saved = json.loads(path.read_bytes())
            newer = saved["format"] == FORMAT and saved["version"] > VERSION
            if not newer:
                self.salt, self.blind = str(saved["salt"]), bool(saved["blind"])
                self.cases = {name: dict(values) for name, values in saved["cases"].items()}
                if saved["version"] == 1:
                    self.cases = {name: _from_version_1(old) for name, old in self.cases.items()}
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InputError(
                "the file of labels is damaged",
                "restore it from a backup, or move it away to start without its labels",
                str(path),
            ) from None
        if newer:
            raise InputError("a newer Ramiform wrote it", "upgrade Ramiform to open it", str(path))

    def said(self, name: str, digest: str | None = None) -> Mapping[str, Any]:
        """Return what the user said of a case: what was typed, over what was imported."""
        stored = self.cases.get(self.key(name, digest), {})
        if "imported" not in stored:
            return stored
        imported = self.up_to_date(stored["imported"])
        roles = {role: imported[role] for role in ROLES if role in imported}
        columns = {**imported.get("columns", {}), **stored.get("columns", {})}
        return {**roles, **stored, "columns": columns}

    def key(self, name: str, digest: str | None = None) -> str:
        """Return the name under which a case is kept: its own, or one that its file had before."""
        if name in self.cases or digest is None:
            return name
        former = self.strays().get(digest, [])
        return former[0] if len(former) == 1 else name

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
        """Take note that files may have been renamed or changed."""
        self._strays = None
        self._linked = {}

    def change(
        self, cases: Mapping[str, Mapping[str, Any]] | None = None, blind: bool | None = None
    ) -> None:
        """Add values to those that the cases have."""
        changed = {name: {**self.cases.get(name, {}), **new} for name, new in (cases or {}).items()}
        self.put(changed, blind)

    def put(self, cases: Mapping[str, dict[str, Any] | None], blind: bool | None = None) -> None:
        """Replace or remove cases whole. It takes effect only once it is on disk."""
        values: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "salt": self.salt,
            "blind": self.blind if blind is None else blind,
            "cases": {name: one for name, one in {**self.cases, **cases}.items() if one},
        }
        write_durably(self.path, json.dumps(values).encode())
        self.blind, self.cases, self._strays = values["blind"], values["cases"], None

    def up_to_date(self, imported: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return imported values as their sheet has them now, if it was corrected since."""
        link = imported.get("link")
        if link is None:
            return imported
        sheet = link["sheet"], link["digest"], link["file_column"]
        if sheet not in self._linked:
            self._linked[sheet] = self._changed_rows(*sheet)
        row = (self._linked[sheet] or {}).get(link["row"])
        if row is None:
            return imported
        others = {h: text for h, text in imported["columns"].items() if h not in link["headings"]}
        now = {**imported, "columns": others | row}
        for role, heading in link["roles"].items():
            if row.get(heading) != imported["columns"].get(heading):
                now[role] = tidy(row.get(heading)) or None
        return now

    def _changed_rows(
        self, name: str, digest: str, file_column: str
    ) -> dict[str, dict[str, str]] | None:
        """Return a sheet's rows by their files, or None if it is unchanged or cannot be read."""
        folder = self.path.parents[1].resolve()
        path = (folder / name).resolve()
        with suppress(InputError, OSError):
            if path.is_relative_to(folder):
                data = read_bytes(path, MAX_TEXT_BYTES)
                if sheet_digest(data) != digest:
                    sheet = parse_sheet(data, name, file_column)
                    rows = (row for i, row in enumerate(sheet.rows) if i not in sheet.faults)
                    return {row.pop(sheet.file_column, ""): row for row in rows}
        return None


def sheet_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Columns could only be imported, and a label or subject that is among them came with them."""
    if not old.get("columns"):
        return old
    cells = set(map(tidy, old["columns"].values()))
    imported = {role: old[role] for role in ROLES if old.get(role) in cells}
    typed = {role: old[role] for role in ROLES if role in old and role not in imported}
    return typed | {"imported": imported | {"columns": old["columns"]}}
