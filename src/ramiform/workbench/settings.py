"""What the user has said about a folder: labels, subjects and blind mode."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ramiform.errors import InputError
from ramiform.files import write_durably

FORMAT = "ramiform-workbench"
VERSION = 1


class Settings:
    """One JSON file, replaced whole at each change.

    salt: makes case numbers that stay the same between runs but say nothing of the names.
    cases: by name, any of ``label``, ``subject`` (None if cleared) and a sheet's ``columns``.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.salt = secrets.token_hex(16)
        self.blind = False
        self.cases: dict[str, dict[str, Any]] = {}
        if not path.exists():
            self.change()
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
