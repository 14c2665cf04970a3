"""From a source (a file, folder, archive or sheet) to its entries, without reading any tree."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from ramiform.content import printable
from ramiform.errors import InputError
from ramiform.formats.bundles import Bundle, bundles
from ramiform.formats.kinds import FORMATS, TREE_SUFFIXES, format_of, suffix_of
from ramiform.sheets.read import SHEET_SUFFIXES, Sheet, parse_sheet
from ramiform.sources.containers import Container, Folder, identity, is_archive, open_archive
from ramiform.sources.entries import Entry
from ramiform.sources.own_sheet import own_sheet
from ramiform.sources.rows import Row, locate_rows
from ramiform.sources.subfolders import Subfolders
from ramiform.wording import counted, listed

Accept = Callable[[str, bytes], bool]
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")


@dataclass
class Listing:
    """A source's entries, to be gone through once, and the choices made in finding them.

    total: the number of entries, if it is known beforehand.
    notes, skipped: complete once ``entries`` is used up. Skipped files were not taken for inputs.
    """

    entries: Iterator[Entry]
    total: int | None
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    sheet: Sheet | None = None
    label_column: str | None = None
    subject_column: str | None = None


@dataclass(frozen=True)
class _Request:
    label: str | None
    subject: str | None
    suffixes: tuple[str, ...]
    accept: Accept | None

    def takes_tree(self, name: str) -> bool:
        return FORMATS.get(suffix_of(name, self.suffixes) or "") is not None or (
            ".edges" in self.suffixes and format_of(name) == "edges"
        )

    def takes_other(self, container: Container, name: str) -> bool:
        return suffix_of(name, self.suffixes) is not None or (
            self.accept is not None and self.accept(name, container.head(name))
        )


def list_source(
    source: str | Path,
    *,
    label: str | None = None,
    subject: str | None = None,
    suffixes: Sequence[str] = TREE_SUFFIXES,
    accept: Accept | None = None,
) -> Listing:
    """List a file, a folder, an archive or a sheet. A source that cannot be read is one bad entry.

    label, subject: the columns to use, or "none"; by default they are found by their usual names.
    suffixes: which files in a folder or archive are inputs.
    accept: admits further files, given a name and the first bytes.
    """
    spelled, request = os.fspath(source), _Request(label, subject, tuple(suffixes), accept)
    try:
        if os.path.isdir(spelled):  # noqa: PTH112
            return _list_container(Folder(spelled).scan(), request)
        if is_archive(spelled):
            return _list_container(open_archive(spelled, keep_heads=bool(accept)), request)
        if spelled.lower().endswith(OTHER_WORKBOOKS):
            raise InputError("this kind of workbook is not read", "save it as xlsx or CSV")
        if suffix_of(spelled, SHEET_SUFFIXES) and not request.takes_tree(spelled):
            return _list_sheet(spelled, request)
    except InputError as error:
        return Listing(iter([Entry(spelled, origin=identity(spelled), error=error)]), 1)
    return Listing(iter([file_entry(spelled)]), 1)


def file_entry(path: str | Path) -> Entry:
    """Return the entry of one file, or of a folder that holds one tree."""
    spelled = os.fspath(path)
    kind = format_of(spelled) or ""
    entry = Entry(printable(spelled), Path(path).absolute(), None, identity(path), kind)
    return _with_parts(entry, {})


def _list_sheet(spelled: str, request: _Request) -> Listing:
    head, name = os.path.split(spelled)
    folder = Folder(head or os.curdir)
    sheet = parse_sheet(folder.entry(name).read(), name)
    table = locate_rows(sheet, folder, name, request.label, request.subject)
    known: dict[Path, list[Bundle]] = {}
    entries = (_row_entry(row, folder, known) for row in table.rows)
    columns = table.label_column, table.subject_column
    return Listing(entries, len(table.rows), table.notes, [], sheet, *columns)


def _row_entry(row: Row, container: Container, known: dict[Path, list[Bundle]]) -> Entry:
    if row.name is None:
        return row.entry
    if container.path is None and row.name not in container.names:
        return replace(row.entry, error=InputError("it is a folder, not a file", "name a file"))
    return row.on(_with_parts(container.entry(row.name), known))


def _with_parts(entry: Entry, known: dict[Path, list[Bundle]]) -> Entry:
    """Add the positions of an edge list on disk, or the files of a folder that is one tree."""
    if entry.path is None or entry.format not in ("", "edges"):
        return entry
    is_folder = os.path.isdir(entry.path)  # noqa: PTH112
    if not is_folder and not entry.format:
        return entry
    folder = Folder(str(entry.path if is_folder else entry.path.parent))
    if folder.path not in known:
        known[folder.path] = bundles(folder.scan(deep=False).names)
    found = [b for b in known[folder.path] if is_folder or b.files[0] == entry.path.name]
    if len(found) != 1:
        return entry
    parts = [folder.entry(name) for name in found[0].files]
    return replace(_bundled(folder, found[0], parts), file=entry.file)


def _bundled(container: Container, bundle: Bundle, parts: Sequence[Entry]) -> Entry:
    origin = parts[0].origin if bundle.format == "edges" else container.origin(bundle.name)
    path = None if container.path is None else container.path / bundle.name
    return Entry(container.spell(bundle.name), path, None, origin, bundle.format, parts=(*parts,))


def _list_container(container: Container, request: _Request) -> Listing:
    try:
        return _plan(container, request)
    except BaseException:
        container.close()
        raise


def _plan(container: Container, request: _Request) -> Listing:
    """Take every tree file. A sheet at the top adds labels; without one, subfolders do."""
    table, sheet_name, notes = own_sheet(container, request.label, request.subject)
    rows: dict[str | None, list[Row]] = defaultdict(list)
    for row in table.rows if table else ():
        rows[row.name].append(row)
    trees = [name for name in container.names if request.takes_tree(name)]
    # Curves that the sheet names one by one are not one network.
    loose = (n for n in container.names if n not in rows or format_of(n) != "slicer")
    several = bundles(loose) if trees else []
    several = [replace(b, name=b.files[0]) if b.files[0] in rows else b for b in several]
    used = {sheet_name, *chain.from_iterable(bundle.files for bundle in several)}
    # Pictures beside tree files are previews or masks, unless the sheet names them.
    masks = {row.entry.columns.get("mask") for row in table.rows} if table else set()
    others = [] if trees else [n for n in container.names if n not in used and n not in masks]
    single = {*trees, *rows, *(n for n in others if request.takes_other(container, n))} - used
    files = [name for name in container.names if name in single]
    archives = [n for n in others if is_archive(n)] if container.path and not files else []
    used.update(files, archives)
    skipped = [container.spell(name) for name in container.names if name not in used]
    if not (files or several or archives or table):
        raise _nothing_in(container)

    names = [*files, *(bundle.name for bundle in several), *archives]
    places = Subfolders(names, request.label, request.subject, table)
    unlisted = [name for name in names if name not in rows]
    notes += table.notes if table else []
    notes += places.notes(Path(container.identity).name) if not archives or places.label else []
    if table and unlisted:
        notes.append(f"{counted(len(unlisted), 'file')} not in the sheet: {listed(unlisted)}.")
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'other file')}: {listed(skipped, limit=3)}.")
    total = len(container.faults) + len(unlisted) + (len(table.rows) if table else 0)
    listing = Listing(iter(()), None if archives else total, notes, skipped)
    if table:
        listing.sheet = table.sheet
        listing.label_column, listing.subject_column = table.label_column, table.subject_column

    def entries() -> Iterator[Entry]:
        try:
            for name, entry in _contents(container, files, several):
                named = [row.on(entry) for row in rows.pop(name, [])]
                yield from (places.on(name, one) for one in named or [entry])
            for name in archives:
                yield from (places.on(name, e) for e in _inner(container, name, request, listing))
            known: dict[Path, list[Bundle]] = {}
            yield from (_row_entry(row, container, known) for row in chain(*rows.values()))
            yield from container.faults
        finally:
            container.close()

    listing.entries = entries()
    return listing


def _nothing_in(container: Container) -> InputError:
    held = f", only {listed(container.names, limit=3)}" if container.names else ""
    faults = (entry.error for entry in container.faults if entry.error)
    return next(faults, InputError(f"it holds no files of a kind that is read{held}", "check it"))


def _contents(
    container: Container, files: list[str], several: list[Bundle]
) -> Iterator[tuple[str, Entry]]:
    """Yield inputs in the container's order, so that a compressed tar is never rewound."""
    single, waiting = set(files), defaultdict(list)
    for bundle in several:
        held: dict[str, Entry] = {}
        for name in bundle.files:
            waiting[name].append((bundle, held))
    for name in container.names:
        if name in single:
            yield name, container.entry(name)
        elif name in waiting:
            entry = container.entry(name)
            for bundle, held in waiting.pop(name):
                held[name] = entry
                if len(held) == len(bundle.files):
                    yield bundle.name, _bundled(container, bundle, [held[n] for n in bundle.files])


def _inner(container: Container, name: str, request: _Request, outer: Listing) -> Iterator[Entry]:
    inner = list_source(
        os.path.join(container.spelled, name),  # noqa: PTH118
        label=request.label, subject=request.subject,
        suffixes=request.suffixes, accept=request.accept,
    )  # fmt: skip
    yield from inner.entries
    outer.notes += inner.notes
    outer.skipped += inner.skipped
