"""Subfolders as columns, and so as classes or subjects."""

import re
from collections import Counter
from dataclasses import replace

from ramiform.content import printable
from ramiform.formats.kinds import format_of
from ramiform.sheets.cells import need_column
from ramiform.sheets.names import ColumnChoice, read_names
from ramiform.sources.containers import is_archive
from ramiform.sources.entries import Entry
from ramiform.sources.rows import Table
from ramiform.wording import Note, NoteKind, listed

MIN_LONE_CASES = 3  # so many folders of one case each are subjects or visits, not classes
MAY_HOLD_MANY = ("newick", "rsml", "parquet")
# Folders that only sort files by their kind.
KINDS_OF_FILE = re.compile(
    r"(image|img|mask|label|truth|segmentation|raw|tree|tracing|swc)s?", re.IGNORECASE
)


def is_level(column: str | None) -> bool:
    name = ColumnChoice.parse(column).column or ""
    return name[:6].lower() == "folder" and name[6:].strip().isdigit()


class Subfolders:
    """The subfolders above each file, as the columns folder1, folder2 and so on."""

    def __init__(
        self,
        names: list[str],
        others: list[str],
        label: str | None,
        subject: str | None,
        table: Table | None,
    ) -> None:
        """``names`` settle what the levels mean. ``others`` only follow them."""
        folders = {tuple(name.split("/")[:-1]) for name in names}
        # A folder that wraps all the others, as in most archives, is not a class.
        self.skip = 0
        while (
            len({folder[: self.skip + 1] for folder in folders}) == 1
            and max(map(len, folders)) > self.skip + 1
        ):
            self.skip += 1
        depth = max(map(len, folders), default=0) - self.skip
        self.levels = [f"folder{level}" for level in range(1, depth + 1)]
        self.label = self._level(label)
        self.subject = self._level(subject)
        # Beside a sheet, a lone folder such as "swc" only holds the files.
        lone = len({folder[: self.skip + 1] for folder in folders}) == 1
        if label is None and self.levels and not (table and (table.label_column or lone)):
            self.label = self.levels[0] if _are_classes(names, self.skip) else None
        folders.update(tuple(name.split("/")[:-1]) for name in others)
        self.columns = {
            "/".join(folder): dict(
                zip(self.levels, map(printable, folder[self.skip :]), strict=False)
            )
            for folder in folders
        }
        roles = {"label": (self.label, label), "subject": (self.subject, subject)}
        self.names = {
            role: read_names(self._names_at(level), role, wanted, level)
            for role, (level, wanted) in roles.items()
            if level
        }
        self.has_sheet = table is not None
        self.declined = label == subject == "none"

    def _level(self, wanted: str | None) -> str | None:
        # Any other name is for a sheet; `read_cohort` checks that some source had it.
        return need_column(self.levels, wanted) if wanted and is_level(wanted) else None

    def _names_at(self, level: str) -> list[str]:
        return [columns[level] for columns in self.columns.values() if level in columns]

    def notes(self, source: str) -> list[str]:
        if (self.has_sheet or self.declined) and not (self.label or self.subject):
            return []
        labels = f"labels from the subfolders ({self.label})" if self.label else "no labels"
        subjects = (
            f"subjects from the subfolders ({self.subject})" if self.subject else "no subjects"
        )
        # Beside a sheet, its own note covers the roles that the subfolders do not fill.
        clauses = ((labels, self.label), (subjects, self.subject))
        said = [clause for clause, level in clauses if level or not self.has_sheet]
        unused = [level for level in self.levels if level not in (self.label, self.subject)]
        hint = ""
        if unused and not self.has_sheet:
            level = unused[0]
            names = listed(sorted(set(self._names_at(level))), limit=3)
            hint = f" The level {level} ({names}) is ignored; --label or --subject can name it."
        merged = [note for own in self.names.values() for note in own.notes]
        kind: NoteKind = "plain" if self.label or self.subject or hint else "no roles"
        return [Note(f"{source}: {'; '.join(said)}.{hint}", kind), *merged]

    def on(self, name: str, entry: Entry) -> Entry:
        """Return the entry of the file ``name``, with what its subfolders say."""
        columns = self.columns[name.rpartition("/")[0]]
        if not columns:
            return entry
        label, subject = (
            self.names[role].of[columns.get(level)] if level else getattr(entry, role)
            for role, level in (("label", self.label), ("subject", self.subject))
        )
        columns = {**columns, **entry.columns} if entry.columns else columns
        return replace(entry, label=label, subject=subject, columns=columns)


def _are_classes(names: list[str], level: int) -> bool:
    """Tell whether the subfolders at a level stand for classes."""
    steps = (name.split("/") for name in names)
    sizes = Counter(own[level] for own in steps if len(own) > level + 1)
    if len(sizes) > 1 and all(map(KINDS_OF_FILE.fullmatch, sizes)):
        return False
    if len(sizes) < MIN_LONE_CASES or max(sizes.values()) > 1:
        return True
    return any(format_of(name) in MAY_HOLD_MANY or is_archive(name) for name in names)
