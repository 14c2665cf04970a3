"""The sheet, the list of decisions and the notes that sum up a traced batch."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ramiform.report.tables import write_csv
from ramiform.sheets.cells import candidates, find_column
from ramiform.sources.annotations import ROLES
from ramiform.sources.entries import Entry
from ramiform.sources.listing import Listing
from ramiform.wording import counted, listed
from ramiform.workflows.trace.results import ResultsFolder

SHEET, DECISIONS, REVIEW, CLASSIFIER = (
    "cohort.csv",
    "decisions.csv",
    "review.html",
    "classifier.json",
)
SHEET_COLUMNS = (
    "image", "status", "confidence", "unit", "frame", "root_guessed", "mesh", "n_tips",
    "n_crossings", "n_cuts", "n_bridges", "dropped_length", "pruned_length", "image_size",
    "pixel_size", "read_as", "doubts", "cautions",
)  # fmt: skip
DECISION_COLUMNS = ("file", "kind", "x", "y", "z", "confidence", "length")


def carried_cells(entry: Entry, listings: Sequence[Listing]) -> dict[str, str]:
    """Return the sheet's cells, with any label or subject from a subfolder or the workbench."""
    row = dict(entry.columns)
    headings = [name for listing in listings if listing.sheet for name in listing.sheet.columns]
    for role in reversed(ROLES):
        usual = candidates(list(dict.fromkeys([*headings, *row])), role)
        if value := getattr(entry, role):
            row = {usual[0] if len(usual) == 1 else role: value, **row}
    return row


def batch_tables(
    cases: Sequence[dict[str, Any]], rows: Sequence[dict[str, str]], listings: Sequence[Listing]
) -> dict[str, bytes]:
    headings = [name for listing in listings if listing.sheet for name in listing.sheet.columns]
    used = {name for row in rows for name in row}
    carried = list(dict.fromkeys([*headings, *(name for row in rows for name in row)]))
    # The sheet's column of files is `image` here, whatever it was called.
    named = {
        n
        for n in used
        if all(r.get(n, c["image"]) == c["image"] for r, c in zip(rows, cases, strict=True))
    }
    carried = [name for name in carried if name not in named and not find_column([name], "file")]
    ours = {name: f"trace_{name}" if find_column(carried, name) else name for name in SHEET_COLUMNS}
    sheet = {
        "file": [case["file"] for case in cases],
        **{name: [row.get(name) for row in rows] for name in carried},
        **{heading: [case[name] for case in cases] for name, heading in ours.items()},
    }
    made = [{"file": case["file"], **one} for case in cases for one in case["decisions"]]
    decisions = {name: [one.get(name) for one in made] for name in DECISION_COLUMNS}
    return {SHEET: _csv(sheet), DECISIONS: _csv(decisions)}


def _csv(columns: dict[str, list[Any]]) -> bytes:
    import polars as pl

    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write_csv(pl.DataFrame(columns, strict=False), path)
        return path.read_bytes()


def batch_notes(cases: Sequence[dict[str, Any]], results: ResultsFolder) -> list[str]:
    def naming(text: str, key: str, value: object = True) -> list[str]:
        names = list(dict.fromkeys(case["image"] for case in cases if case[key] == value))
        return [text.format(counted(len(names), "image"), listed(names, limit=3))] if names else []

    notes = naming(
        "The tracing is doubtful in {}: {}. Studies leave it out until it is checked.",
        "status", "doubtful",
    )  # fmt: skip
    notes += naming("The root is a guess in {}: {}. Check it, or give it.", "root_guessed")
    notes += naming("No unit is stated in {}: {}. Give it with --unit.", "unit", "unknown")
    units = {case["unit"] for case in cases}
    if "px" in units and units & {"mm", "um"}:
        notes += naming(
            "There is no spacing for {}: {}. Trees in pixels cannot be pooled with the others; "
            "give the spacing, or trace all with --unit px.", "unit", "px",
        )  # fmt: skip
    elif "px" in units:
        notes.append("With no spacing, trees are in pixels (x = column, y = row).")
    current = {case["file"] for case in cases}
    others = sorted(path.name for path in results.folder.glob("*.swc") if path.name not in current)
    if others and cases:
        notes.append(f"{SHEET} lists this run only, and not {listed(others, limit=3)}.")
    return notes
