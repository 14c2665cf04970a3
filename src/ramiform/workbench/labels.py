"""What the user says of cases: typed values, exclusions and replacements."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ramiform.errors import InputError, UsageError
from ramiform.sheets.cells import candidates
from ramiform.sheets.names import find_name, tidy
from ramiform.sources.annotations import ROLES
from ramiform.sources.followed_sheets import RESET
from ramiform.wording import counted
from ramiform.workbench.bench import ConflictError, Workbench
from ramiform.workbench.item import Item

NO_REASON = "no reason given"
VALUES = (*ROLES, "columns", "imported")


def set_values(
    bench: Workbench,
    values: Mapping[str, Mapping[str, str]],
    was: Mapping[str, Mapping[str, str | None]],
    *,
    clear: bool = False,
) -> None:
    """Give cases values by column, unless any has changed from what the page showed.

    clear: many cases are really meant to lose their values.
    """
    bench.require_sight()
    if (
        len(values) > 1
        and not clear
        and not any(tidy(t) for v in values.values() for t in v.values())
    ):
        raise UsageError("No value was given, so nothing was changed.")
    with bench.lock:
        items = {case_id: bench.item(case_id) for case_id in values}
        others = [bench.case(item) for item in bench.items.values() if item.id not in values]
        known = {role: {getattr(case, role) for case in others} - {None} for role in ROLES}
        changed = {}
        for case_id, item in items.items():
            case, stored = bench.case(item), bench.stored(item)
            for heading, typed in values[case_id].items():
                column, text = _column_named(heading), tidy(typed) or None
                if column in ROLES:
                    # Another spelling of a class or a subject is that class or subject.
                    text = text and (find_name(text, known[column]) or text)
                    now, stored[column] = getattr(case, column), text
                else:
                    now = case.columns.get(column)
                    stored["columns"] = {**stored.get("columns", {}), column: text}
                if now not in (was.get(case_id, {}).get(heading, now), text):
                    raise ConflictError(
                        f"The {column} was changed in another tab, and is left as it is there."
                    )
            changed[item] = stored
        bench.store(f"typing in {counted(len(changed), 'case')}", changed)


def _column_named(heading: str) -> str:
    """A column such as "Diagnosis" is the label under another name."""
    heading = tidy(heading)
    if heading.lower() in ("", "file"):
        raise UsageError("Give the column another name.")
    return next((role for role in ROLES if candidates([heading], role)), heading)


def forget_values(bench: Workbench, case_ids: Sequence[str]) -> None:
    """Go back to what the folder itself says of some cases."""
    bench.require_sight()
    with bench.lock:
        changed = {
            item: {key: value for key, value in bench.stored(item).items() if key not in VALUES}
            for item in map(bench.item, case_ids)
        }
        for item, stored in changed.items():
            if bench.settings.has_imported_row(item.entry.file):
                stored["imported"] = RESET  # or else its row would count as a new one
        bench.store(f"resetting {counted(len(changed), 'case')}", changed)


def exclude(bench: Workbench, case_ids: Sequence[str], reason: str | None) -> None:
    """Leave cases out of everything, or restore them if ``reason`` is None."""
    verb, reason = (
        ("restoring", None) if reason is None else ("excluding", tidy(reason) or NO_REASON)
    )
    with bench.lock:
        changed = {i: bench.stored(i) | {"excluded": reason} for i in map(bench.item, case_ids)}
        bench.store(f"{verb} {counted(len(changed), 'case')}", changed)


def replace_case(bench: Workbench, case_id: str, file: str) -> str:
    """Put a file of the folder in a case's place, and return its id. The old one is excluded."""
    bench.require_sight()
    items = bench.read_all()
    with bench.lock:
        old, found = bench.item(case_id), [item for item in items if item.entry.file == file]
        if found == [old]:
            raise InputError("that is the very file that the case has now")
        if len(found) != 1:
            raise InputError("that file is not one image or one tree, so it replaces nothing")
        (new,), case = found, bench.case(old)
        if new.why:
            raise UsageError(f"The new file cannot be read, so it replaces nothing. {new.why}")
        # A root or a mask belongs to the old image alone.
        own = ("file", "root", "mask", "folder")
        columns = {h: text for h, text in case.columns.items() if not h.lower().startswith(own)}
        taken = {"label": case.label, "subject": case.subject, "columns": columns, "excluded": None}
        gone = {"excluded": f"replaced by {file}"}
        bench.store(
            "replacing a case", {new: bench.stored(new) | taken, old: bench.stored(old) | gone}
        )
        return new.id


class Arrivals:
    """Keeps the subfolders' labels where new folders would make another level the classes."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self._before: dict[str, str] = {}  # each subfolder's label

    def begin(self) -> None:
        self.bench.rescan()
        cases = map(self.bench.case, list(self.bench.items.values()))
        self._before = {
            posixpath.dirname(case.file): case.label
            for case in cases
            if case.label is not None and _is_subfolder(case.label, case.file)
        }

    def end(self) -> list[dict[str, Any]]:
        """Return each kept label, what it would have become, and its number of cases."""
        bench = self.bench
        bench.rescan()
        with bench.lock:
            kept: dict[Item, dict[str, Any]] = {}
            counts: Counter[tuple[str, str]] = Counter()
            for item in list(bench.items.values()):
                old, new = self._before.get(posixpath.dirname(item.name)), item.entry.label
                if old is None or new in (None, old) or "label" in bench.said(item):
                    continue
                if new is not None and _is_subfolder(new, item.name):
                    stored = bench.stored(item)
                    kept[item] = stored | {"imported": {**stored.get("imported", {}), "label": old}}
                    counts[old, new] += 1
            self._before = {}
            bench.store(f"keeping the labels of {counted(len(kept), 'case')}", kept)
            blind = bench.settings.blind
        return [{"label": a, "instead": b, "cases": n} for (a, b), n in counts.items() if not blind]


def _is_subfolder(label: str, file: str) -> bool:
    return find_name(label, file.split("/")[:-1]) is not None
