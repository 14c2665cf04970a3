"""What a sheet's rows say of their files: where each is, and its label and subject."""

import posixpath
from collections import Counter
from dataclasses import dataclass, replace

from ramiform.errors import InputError
from ramiform.sheets.cells import choose_column
from ramiform.sheets.names import read_names
from ramiform.sheets.read import Sheet
from ramiform.sources.containers import Container
from ramiform.sources.entries import Entry
from ramiform.sources.locating import Locator
from ramiform.wording import Note, NoteKind, counted, listed


@dataclass(frozen=True, slots=True)
class Row:
    """A row as an entry without content, and its file's name in the container, if it was found."""

    entry: Entry
    name: str | None

    def on(self, content: Entry) -> Entry:
        """Return the file's entry, with what the row says."""
        row = self.entry
        return Entry(
            row.file, content.path, content.data, content.origin, content.format,
            row.label, row.subject, row.columns, row.base, row.error or content.error,
            row.repairs, content.parts, member=content.file if content.path is None else "",
        )  # fmt: skip


@dataclass(frozen=True)
class Table:
    """A sheet's rows, the columns chosen, and the notes that say so."""

    sheet: Sheet
    rows: list[Row]
    label_column: str | None
    subject_column: str | None
    notes: list[str]


def locate_rows(
    sheet: Sheet, container: Container, name: str, label: str | None, subject: str | None
) -> Table:
    """Find the files of a sheet that is called ``name`` in the container."""
    others = [heading for heading in sheet.columns if heading != sheet.file_column]
    chosen = {
        role: choose_column(sheet.columns if wanted else others, role, wanted)
        for role, wanted in (("label", label), ("subject", subject))
    }
    spelled, folder = container.spell(name), posixpath.dirname(name)
    said = choices_note(posixpath.basename(name), chosen["label"], chosen["subject"], subject)
    notes = [*sheet.notes] if label == subject == "none" else [said, *sheet.notes]
    values = {}
    for role, heading in chosen.items():
        cells = [row.get(heading or "") for row in sheet.rows]
        names = read_names(cells, role, label if role == "label" else subject, heading)
        values[role] = [names.of[text] for text in cells]
        notes += names.notes

    locator = Locator(container, folder)
    base = None if container.path is None else container.path / folder
    texts = [row.get(sheet.file_column) for row in sheet.rows]
    direct = [locator.find(text) if text else None for text in texts]
    # Where other rows do lead to files, a file in some subfolder may have been put away on purpose.
    search = not any(direct)
    rows = []
    for i, (cells_of_row, line) in enumerate(zip(sheet.rows, sheet.lines, strict=True)):
        text, found = texts[i], direct[i]
        entry = Entry(
            text or f"{spelled}, line {line}", label=values["label"][i],
            subject=values["subject"][i], columns=cells_of_row, base=base,
            error=sheet.faults.get(i),
        )  # fmt: skip
        fits = locator.search(text) if text and search else []
        if len(fits) == 1:
            found = fits[0], False
        if found is None:
            entry = replace(entry, error=entry.error or _missing(text, fits, spelled, line))
        elif not found[1]:
            entry = replace(entry, repairs=(f"found as {container.spell(found[0])}",))
        rows.append(Row(entry, found and found[0]))

    for role, heading in chosen.items():
        lacking = [row.entry.file for row in rows if row.name and not getattr(row.entry, role)]
        if heading and lacking:
            notes.append(f"No {role} in {counted(len(lacking), 'row')}: {listed(lacking)}.")
    times = Counter(row.name for row in rows if row.name)
    if repeated := sorted(name for name, count in times.items() if count > 1):
        notes.append(f"Named in several rows, and read for each: {listed(repeated)}.")
    return Table(sheet, rows, chosen["label"], chosen["subject"], notes)


def choices_note(source: str, label: str | None, subject: str | None, wanted: str | None) -> str:
    labels = f"labels from column '{label}'" if label else "no labels"
    none = "trees taken as independent" if wanted else "no subjects"
    subjects = f"subjects from column '{subject}'" if subject else none
    kind: NoteKind = "plain" if label or subject or wanted else "no roles"
    return Note(f"{source}: {labels}; {subjects}.", kind)


def _missing(text: str | None, fits: list[str], sheet: str, line: int) -> InputError:
    if not text:
        return InputError("the row names no file", "fill in its file, or delete the row")
    cause = f"it could be {listed(fits, 'or')}" if fits else "there is no such file"
    return InputError(
        f"{cause} (named in {sheet}, line {line})", "give its path from the sheet's folder"
    )
