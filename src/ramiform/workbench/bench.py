"""One served folder: its cases and the state of each."""

import hashlib
import re
import shutil
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath
from time import sleep
from typing import Any

from filelock import FileLock, Timeout

from ramiform.corrections.records import EDITS, RESULTS, Records
from ramiform.errors import InputError, RamiformError, UsageError
from ramiform.runner import Runner
from ramiform.sheets.cells import USUAL, candidates, heading_key
from ramiform.sheets.read import FILE_HEADINGS
from ramiform.sources.annotations import FILE, ROLES, annotated
from ramiform.sources.entries import Entry
from ramiform.sources.followed_sheets import FolderAnnotations
from ramiform.tree.cohort import Case
from ramiform.workbench.changes import Changes
from ramiform.workbench.facts import Facts, RecordFacts, SourceFacts, reason
from ramiform.workbench.item import Item
from ramiform.workbench.listing import Scan, folder_of, is_inside, list_cases, scan_folder
from ramiform.workbench.remedies import for_page
from ramiform.workbench.tracer import CLASSIFIER, FolderTracer
from ramiform.workflows.trace.options import TraceOptions

FIELDS = (
    "id",
    "name",
    "kind",
    "state",
    "label",
    "subject",
    "confidence",
    "tips",
    "why",
    "revision",
    "excluded",
    "values",
    "typed",
)
SURVEY_DELAY = 1.0  # seconds for which the page has the processor to itself, to show the cohort
DRAFT = ".draft-"  # begins the name of what is still being written among the results
NOT_COVARIATES = re.compile(r"(root|spacing|mask)(_|$)|fold\d|trace_", re.IGNORECASE)


class ConflictError(RamiformError):
    """Another tab got there first. Nothing was changed."""


class MissingError(RamiformError):
    """There is no such case, study or model."""


class BlindError(RamiformError):
    """This would show labels or file names, and blind mode is on."""


class Workbench:
    """A folder's cases. Its own files are never changed: all writing goes to ``results``."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Give the folder that holds the files.")
        self.results = self.folder / RESULTS
        self._claim()
        try:
            self.settings = FolderAnnotations(self.path(FILE))
            if not self.settings.path.exists():
                self.settings.change()  # keeps the salt
        except InputError:
            self._claimed.release()
            raise
        self.facts = Facts(self.path(".cache/facts.json"))
        self.tracer = FolderTracer(self.path(CLASSIFIER))
        self.records = Records(self.results)
        self.lock = threading.RLock()
        self.version = 0  # rises with every change that the cohort shows
        self.scan = Scan()
        self.items: dict[str, Item] = {}
        self.notes: list[str] = []
        self.changes = Changes(self.settings)
        self._known = {facts.digest for facts in self.facts.sources.values()}
        self._images: list[Entry] = []  # the same list for as long as the same images are there
        self._unread: list[Item] = []
        self._surveyor: threading.Thread | None = None

    def _claim(self) -> None:
        try:
            self.results.mkdir(parents=True, exist_ok=True)
            self.path(EDITS)
            self._claimed = FileLock(self.path(".lock"), thread_local=False)
            self._claimed.acquire(timeout=0)
            for left in self.results.glob(f"{DRAFT}*"):  # by a run that was killed
                shutil.rmtree(left) if left.is_dir() and not left.is_symlink() else left.unlink()
        except Timeout:
            raise UsageError(
                f"Another workbench is serving {self.folder}. Use its page, or stop it first."
            ) from None
        except OSError as error:
            raise UsageError(
                f"Edits cannot be saved in {self.results}: {error.strerror}. "
                "Copy the files to a folder that you can write to."
            ) from None

    def close(self) -> None:
        self._unread = []
        self.facts.save()
        self._claimed.release()

    def path(self, name: str | Path) -> Path:
        """Return a path among the results, unless a link would take it out of the folder."""
        if not is_inside(self.folder, self.results / name):
            raise InputError(f"a link in {RESULTS} leads out of the folder", "remove the link")
        return self.results / name

    def rescan(self) -> None:
        """Take in new, changed and removed files. They are read in the background."""
        with self.lock:
            scan = scan_folder(self.folder)
            if scan == self.scan:
                return
            self.settings.look_again()
            self.facts.forget_refusals()  # what a file lacked may have come
            entries, notes = list_cases(self.folder, scan)
            self.notes = [note for note in map(for_page, notes) if note]
            before, self.scan, items = self.items, scan, {}
            for entry in entries:
                stamp = " ".join(scan.stamps[part.file] for part in entry.parts or [entry])
                known = self.facts.sources.get(entry.file)
                for item in self._items_of(entry, stamp, known, before):
                    items[item.id] = item
            images = [annotated(i.entry, self.said(i)) for i in items.values() if i.kind == "image"]
            if [one.file for one in images] != [one.file for one in self._images]:
                self._images = images
            self.items, self.version = items, self.version + 1
            self._unread = [item for item in reversed(items.values()) if item.source is None]
            if self._unread and self._surveyor is None:
                self._surveyor = threading.Thread(target=self._survey, daemon=True)
                self._surveyor.start()
            elif not self._unread:
                self._follow_renames()

    def item(self, case_id: str) -> Item:
        """Return a case, reading its file now if that is still to do."""
        item = self.items.get(case_id)
        if item is not None and item.has_changed():
            self.rescan()
        while (item := self.items.get(case_id)) is not None and item.source is None:
            self._read(item)
        if item is None:
            raise MissingError("This case is no longer in the folder.")
        return item

    def read_all(self, runner: Runner | None = None) -> list[Item]:
        """Return every case, once all files have been read."""
        self.rescan()
        while True:
            items = list(self.items.values())
            if not (unread := [item for item in items if item.source is None]):
                self._follow_renames()
                return items
            for item in (runner or Runner()).track(unread, "Reading"):
                self._read(item)

    def case(self, item: Item) -> Case:
        """Return the case with its label and subject: the user's word, else the folder's."""
        entry = item.entry
        case = Case(
            entry.file, item.part, str(self.folder / entry.file), entry.format or "image",
            entry.label, entry.subject, entry.columns,
        )  # fmt: skip
        return annotated(case, self.said(item))

    def said(self, item: Item) -> Mapping[str, Any]:
        return self.settings.said(item.name, item.digest or None)

    def trace_options(self, item: Item) -> TraceOptions:
        """Return what ``ramiform trace`` would use for a case, given the whole folder."""
        return self.tracer.options(self._images).for_row(self.case(item).columns)

    def is_excluded(self, item: Item) -> bool:
        return self.said(item).get("excluded") is not None

    def stored(self, item: Item) -> dict[str, Any]:
        """Return a copy of what is kept of a case, with typed and imported values apart."""
        return dict(self.settings.cases.get(self.settings.key(item.name, item.digest or None), {}))

    def row(self, item: Item) -> tuple[Any, ...]:
        """Return the values of ``FIELDS``: all that the page ever learns of who a case is."""
        said, progress, why = self.said(item), item.progress, item.why
        case, excluded = annotated(item.entry, said), said.get("excluded")
        name, label, subject = item.name, case.label, case.subject
        values = {heading: text for heading, text in case.columns.items() if _is_other(heading)}
        stored = self.stored(item) if said else {}
        typed = [*(role for role in ROLES if role in stored), *stored.get("columns", ())]
        state = item.state if excluded is None else "excluded"
        if self.settings.blind:
            name, label, subject = f"Case {item.id[:6].upper()}", None, None
            why, excluded, values, typed = why and self.blinded(why, item), None, {}, []
        tips = progress.tips
        if tips is None and item.source and item.source.tips:
            tips = item.source.tips[(item.part or 1) - 1]
        return (
            item.id, name, item.kind, state, label, subject,
            progress.confidence, tips, why, item.revision, excluded, values, typed,
        )  # fmt: skip

    def cohort(self) -> dict[str, Any]:
        """Describe every case. In blind mode even their order is free of their names."""
        with self.lock:
            blind = self.settings.blind
            items = (
                sorted(self.items.values(), key=lambda i: i.id) if blind else self.items.values()
            )
            rows = [self.row(item) for item in items]
            at = FIELDS.index("values")
            headings = list({heading: None for row in rows for heading in row[at]})
            return {
                "folder": "" if blind else self.folder.name,
                "blind": blind,
                "notes": [] if blind else self.notes,
                "unread": sum(item.source is None for item in items),
                "headings": headings,
                "columns": [name for name in headings if not NOT_COVARIATES.match(name)],
                "examples": sum(self.said(item).get("simulated") == item.digest for item in items),
                "learned": self.tracer.has_learned,
                "history": self.changes.summary(),
                "fields": FIELDS,
                "rows": rows,
            }

    def change(
        self, cases: Mapping[str, Mapping[str, Any]] | None = None, blind: bool | None = None
    ) -> None:
        with self.lock:
            self.settings.change(cases, blind)
            self._said_changed()

    def store(self, title: str, cases: Mapping[Item, dict[str, Any]]) -> None:
        """Replace what is kept of some cases, as one change that can be undone."""
        with self.lock:
            entries: dict[str, dict[str, Any] | None] = {}
            for item, values in cases.items():
                entries[self.settings.key(item.name, item.digest or None)] = None
                entries[item.name] = values | ({"digest": item.digest} if item.digest else {})
            self.changes.make(title, entries)
            self._said_changed()

    def step_back(self, number: int, *, redo: bool = False) -> None:
        """Undo or redo the change to labels that the page knows by this number."""
        with self.lock:
            if not self.changes.step(number, redo=redo):
                raise ConflictError("The cases were changed elsewhere, so nothing was taken back.")
            self._said_changed()

    def report(self, item: Item, progress: RecordFacts, trouble: str | None = None) -> None:
        """Note what has become of a case's tree."""
        with self.lock:
            item.progress, item.trouble = progress, trouble
            if item.record is not None and progress.size:
                self.facts.records[item.record.name] = progress
            if trouble is None:
                self.facts.troubles.pop(item.name, None)
            else:
                self.facts.troubles[item.name] = self._attempt(item), trouble
            self.version += 1

    def require_sight(self) -> None:
        if self.settings.blind:
            raise BlindError("This would show labels or file names. Switch blind mode off first.")

    def blinded(self, text: str, item: Item) -> str:
        """Return a message without the case's names or anything quoted from its file."""
        if not self.settings.blind:
            return text
        path = PurePosixPath(item.entry.file)
        names = [str(self.folder), *(p.file for p in item.entry.parts), *path.parts, path.stem]
        hidden = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)('[^']*'|{hidden})(?!\w)", "…", text)

    def _said_changed(self) -> None:
        for item in self.items.values() if self.facts.troubles else ():
            self._recall_trouble(item)
        self.version += 1

    def _attempt(self, item: Item) -> str:
        """Describe all that the tracing of a case depends on."""
        try:
            return f"{item.digest} {TraceOptions().for_row(self.case(item).columns)}"
        except InputError as error:
            return f"{item.digest} {error}"

    def _recall_trouble(self, item: Item) -> None:
        attempt, trouble = self.facts.troubles.get(item.name, ("", None))
        item.trouble = trouble if attempt and attempt == self._attempt(item) else None

    def _follow_renames(self) -> None:
        with self.lock, suppress(OSError):  # tried again at the next scan
            digests = {item.name: item.digest for item in self.items.values() if item.digest}
            if self.changes.follow_renames(digests, self._known):
                self._said_changed()
            self._known = set(digests.values())
            files = {i.entry.file: i.source.digest for i in self.items.values() if i.source}
            self.settings.remember_files(folder_of(self.folder, self.scan), files)

    def _items_of(
        self, entry: Entry, stamp: str, source: SourceFacts | None, before: Mapping[str, Item]
    ) -> Iterable[Item]:
        source = source if source and source.stamp == stamp else None
        for part in range(1, len(source.tips) + 1) if source and source.tips[1:] else [None]:
            # The first tree of a file keeps the number that the file had before it was read.
            name = entry.file if part in (None, 1) else f"{entry.file}#{part}\0"
            salted = (self.settings.salt + name).encode(errors="surrogatepass")
            case_id = hashlib.sha256(salted).hexdigest()[:16]
            item = before.get(case_id)
            if item is None or source is None or item.source != source:
                item = Item(case_id, entry, stamp, part, source)
                self._find_record(item)
            item.entry = entry
            self._recall_trouble(item)
            yield item

    def _find_record(self, item: Item) -> None:
        if item.source is None or not self.records:
            return
        try:
            files = [part.file for part in item.entry.parts or [item.entry]]
            item.record = self.records.find(item.digest, files)
            if item.record is not None:
                item.progress = self.facts.of_record(self.path(item.record))
        except InputError as error:
            item.progress = RecordFacts(0, "refused", why=reason(error))

    def _read(self, item: Item) -> None:
        if self.items.get(item.id) is not item:
            return
        source = self.facts.of_source(item.entry, self.folder, item.stamp)
        with self.lock:
            if self.items.get(item.id) is item:
                read = {one.id: one for one in self._items_of(item.entry, item.stamp, source, {})}
                if len(read) == 1:
                    self.items[item.id] = read[item.id]
                else:  # others may be going through the old dictionary
                    self.items = dict(sorted((self.items | read).items(), key=_by_name))
                self.version += 1

    def _survey(self) -> None:
        sleep(SURVEY_DELAY if len(self._unread) > 200 else 0)
        try:
            while True:
                with self.lock:
                    if not self._unread:
                        self._follow_renames()
                        self._surveyor = None
                        break
                    item = self._unread.pop()
                self._read(item)
        except BaseException:
            self._surveyor = None
            raise
        self.facts.save()


@lru_cache
def _is_other(heading: str) -> bool:
    """Tell whether a column holds something else than the file, the label or the subject."""
    has_role = any(candidates([heading], role) for role in USUAL)
    return not (has_role or re.fullmatch("|".join(FILE_HEADINGS), heading_key(heading)))


def _by_name(pair: tuple[str, Item]) -> tuple[str, int]:
    return pair[1].entry.file, pair[1].part or 0
