"""The one lister of cases: from a file, folder, archive or sheet to its entries.

No tree is read and no image is decoded. The commands, Python and the workbench all list here.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from ramiform.content import printable
from ramiform.errors import InputError, UsageError
from ramiform.formats.bundles import Bundle, bundles
from ramiform.formats.kinds import format_of, suffix_of
from ramiform.images.kinds import image_kind
from ramiform.sheets.cells import find_column
from ramiform.sheets.read import SHEET_SUFFIXES, Sheet, parse_sheet
from ramiform.sources.amendments import Amendments, Columns, Originals
from ramiform.sources.annotations import ROLES
from ramiform.sources.containers import (
    TRACED_MARK,
    Container,
    Folder,
    identity,
    is_archive,
    open_archive,
)
from ramiform.sources.entries import Entry
from ramiform.sources.locating import Locator
from ramiform.sources.own_sheet import COPIES_MARK, OWN_SHEET, own_sheet
from ramiform.sources.rows import Row, Table, locate_rows
from ramiform.sources.series import find_images
from ramiform.sources.served import ServedFolders
from ramiform.sources.subfolders import Subfolders, is_level
from ramiform.wording import counted, kind_of_note, listed

TRACE_RECORDS = ".ramiform"  # beside the results of `trace`: what lets a batch resume
DECLINED = ((), ROLES[:1], ROLES[1:], ROLES)  # the roles to do without, fewest first
TABLE = "the table"
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")


@dataclass
class Listing:
    """A source's entries, to be gone through once, and the choices made in finding them.

    total: the number of entries, if it is known beforehand. It counts the excluded ones.
    notes, skipped, excluded, excluded_origins: as in :class:`Cohort`, and complete once
    ``entries`` is used up.
    from_subfolders: the roles that the names of subfolders fill.
    """

    entries: Iterator[Entry]
    total: int | None
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    sheet: Sheet | None = None
    label_column: str | None = None
    subject_column: str | None = None
    sheet_origin: str = ""
    excluded: dict[str, str] = field(default_factory=dict)
    excluded_origins: list[str] = field(default_factory=list)
    from_subfolders: Collection[str] = ()

    def use(self, table: Table, origin: str) -> "Listing":
        self.sheet, self.sheet_origin = table.sheet, origin
        self.label_column, self.subject_column = table.label_column, table.subject_column
        return self


@dataclass(frozen=True)
class _Request:
    """What to list.

    picks_image: whether an image is a case although its folder has tree files.
    may_pick: a quick first test of that, given a file's origin.
    """

    label: str | None
    subject: str | None
    trees: bool = True
    picks_image: Callable[[Entry], bool] = lambda _: False
    may_pick: Callable[[str], bool] = lambda _: False
    opens_archives: bool = True

    def takes_tree(self, name: str) -> bool:
        # In a folder, a Parquet file is more likely a table of results.
        return self.trees and format_of(name) not in (None, "parquet")


def list_source(
    source: str | Path | Sheet,
    *,
    label: str | None = None,
    subject: str | None = None,
    trees: bool = True,
    originals: bool = False,
    served: ServedFolders | None = None,
) -> Listing:
    """List a file, a folder, an archive or a sheet. A source that cannot be read is one bad entry.

    What was done in the workbench is applied, unless ``originals`` is set or the source is
    :class:`Originals`.

    label, subject: the columns to use, or "none"; by default they are found by their usual names.
    trees: whether the tree files in a folder or archive are inputs, or its images alone.
    served: pass the same one for many sources, so that their folder's state is read once.
    """
    given = source if isinstance(source, Sheet) else os.fspath(source)
    # A table in memory names its files from the working folder.
    spelled = given if isinstance(given, str) else TABLE
    request = _Request(label, subject, trees)
    try:
        if originals or isinstance(source, Originals):
            return _list(given, request)
        return _list_amended(given, request, Amendments(spelled, served))
    except InputError as error:
        return Listing(iter([Entry(spelled, origin=identity(spelled), error=error)]), 1)


def list_for_page(folder: Folder, label: str | None = None, subject: str | None = None) -> Listing:
    """List a scanned folder as it is on disk, with every image that could be traced."""
    return _plan(
        folder, _Request(label, subject, True, lambda _: True, lambda _: True, opens_archives=False)
    )


def _list_amended(source: str | Sheet, request: _Request, amendments: Amendments) -> Listing:
    asked = {"label": request.label, "subject": request.subject}
    request = replace(request, picks_image=amendments.has_tree, may_pick=amendments.may_know)
    # Where the sheet lacks a column, or has two that could be meant, the page may have settled it.
    for declined in DECLINED:
        if all(amendments.supplies(role, asked[role]) for role in declined):
            label, subject = ("none" if role in declined else asked[role] for role in ROLES)
            try:
                listing = _list(source, replace(request, label=label, subject=subject))
                break
            except UsageError as error:
                refusal = error
    else:
        raise refusal
    if any(asked[role] is None for role in declined):
        listing.notes.append(f"{refusal} Until then, only those set in the workbench are used.")
    used = {"label": listing.label_column, "subject": listing.subject_column}
    # A sheet may list too few of its folder's files to tell which level holds the classes.
    settled = () if amendments.lies_at_top else listing.from_subfolders
    unsaid = [role for role in ROLES if not (asked[role] or used[role] or role in settled)]
    columns = Columns(asked, used, listing.sheet_origin, unsaid)

    def amended(entries: Iterator[Entry]) -> Iterator[Entry]:
        yield from amendments.apply(entries, columns, lambda folder: list_for_page(folder).entries)
        if amendments.gave_roles:
            listing.notes[:] = [note for note in listing.notes if kind_of_note(note) != "no roles"]
        listing.notes += amendments.announce()
        listing.excluded = amendments.excluded
        listing.excluded_origins = amendments.excluded_origins

    listing.entries = amended(listing.entries)
    return listing


def _list(spelled: str | Sheet, request: _Request) -> Listing:
    if isinstance(spelled, Sheet):
        return _list_sheet(TABLE, request, spelled)
    if os.path.isdir(spelled):  # noqa: PTH112
        return _list_container(Folder(spelled).scan(), request)
    if is_archive(spelled):
        return _list_container(open_archive(spelled), request)
    if spelled.lower().endswith(OTHER_WORKBOOKS):
        raise InputError("this kind of workbook is not read", "save it as xlsx or CSV")
    if suffix_of(spelled, SHEET_SUFFIXES) and not request.takes_tree(spelled):
        return _list_sheet(spelled, request)
    return Listing(iter([file_entry(spelled)]), 1)


def file_entry(path: str | Path) -> Entry:
    """Return the entry of one file, or of a folder that holds one tree."""
    spelled = os.fspath(path)
    kind = format_of(spelled) or ""
    entry = Entry(printable(spelled), Path(path).absolute(), None, identity(path), kind)
    return _with_parts(entry, {})


def _list_sheet(spelled: str, request: _Request, sheet: Sheet | None = None) -> Listing:
    head, name = os.path.split(spelled)
    folder = Folder(head or os.curdir)
    sheet = sheet or parse_sheet(folder.entry(name).read(), name)
    asked = request.label, request.subject
    levels = [c if c and is_level(c) and not find_column(sheet.columns, c) else None for c in asked]
    label, subject = ("none" if level else c for c, level in zip(asked, levels, strict=True))
    table = locate_rows(sheet, folder, name, label, subject)
    known: dict[Path, list[Bundle]] = {}
    entries = (_row_entry(row, folder, known) for row in table.rows)
    listing = Listing(entries, len(table.rows), table.notes).use(table, identity(spelled))

    # As in its folder, subfolders are the classes of a sheet that has none.
    may_guess = label is None and table.label_column is None and spelled != TABLE
    if not (may_guess or any(levels)):
        return listing
    names = [row.name for row in table.rows if row.name]
    if any(Path(name).anchor or name.startswith("../") for name in names):
        names = []  # the sheet is not at the top of its files
    places = Subfolders(names, [], None if may_guess else levels[0] or "none", levels[1], table)
    if places.names:
        listing.entries = (
            places.on(row.name, entry) if row.name else entry
            for row, entry in zip(table.rows, entries, strict=True)
        )
        listing.notes += places.notes(name)
        listing.from_subfolders = tuple(places.names)
    return listing


def _row_entry(row: Row, container: Container, known: dict[Path, list[Bundle]]) -> Entry:
    if row.name is None:
        return row.entry
    if container.path is None and row.name not in container.names:
        return replace(row.entry, error=InputError("it is a folder, not a file", "name a file"))
    entry = _with_parts(container.entry(row.name), known)
    is_folder = not entry.format and os.path.isdir(entry.path or "")  # noqa: PTH112
    if is_folder and not (entry.parts or entry.error):
        entry = _with_slices(entry)
    return row.on(entry)


def _with_slices(entry: Entry) -> Entry:
    """Add the slices to the entry of a folder that holds one DICOM series."""
    folder = Folder(str(entry.path)).scan()
    series = find_images(folder, folder.names)[1]
    if len(series) == 1:
        return replace(entry, parts=tuple(map(folder.entry, series[0].files)))
    held = f"{len(series)} DICOM series" if series else "no DICOM series"
    remedy = "name a file, or a folder that holds one series"
    return replace(entry, error=InputError(f"it is a folder that holds {held}", remedy))


def _with_parts(entry: Entry, known: dict[Path, list[Bundle]]) -> Entry:
    """Add the positions of an edge list on disk, or the files of a folder that is one tree."""
    if entry.path is None or entry.error or entry.format not in ("", "edges"):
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
    """Take every tree file, or else every image. Labels come from a sheet, or else subfolders."""
    table, sheet_name, notes = own_sheet(
        container, request.label, request.subject, trees=request.trees
    )
    rows: dict[str | None, list[Row]] = defaultdict(list)
    for row in table.rows if table else ():
        rows[row.name].append(row)
    masks = _masks_named(container, table, sheet_name) if table else set()
    traced = _results_of_trace(container, rows)
    names = [name for name in container.names if name.rpartition("/")[0] not in traced]
    copies = _converted_copies(container, rows)
    names = [n for n in names if not (n.startswith(copies) or n.endswith(COPIES_MARK))]
    trees = [name for name in names if request.takes_tree(name)]
    # Curves that the sheet names one by one are not one network.
    loose = (name for name in names if name not in rows or format_of(name) != "slicer")
    several = bundles(loose) if trees else []
    several = [replace(b, name=b.files[0]) if b.files[0] in rows else b for b in several]
    used = {sheet_name, *chain.from_iterable(bundle.files for bundle in several)}
    single = {*trees, *rows} - used
    others = [
        name
        for name in names
        if not (name in used or name in single or name in masks or _is_saved_mask(container, name))
    ]
    images, series = (
        _beside_trees(container, others, request) if trees else find_images(container, others)
    )
    single.update(images)
    several += series
    used.update(*(bundle.files for bundle in series))
    files = [name for name in container.names if name in single]
    has_only_archives = request.opens_archives and container.path and not (files or several)
    archives = list(filter(is_archive, others)) if has_only_archives else []
    used.update(files, archives)
    skipped = [container.spell(name) for name in names if name not in used]
    if not (files or several or archives or table):
        raise _nothing_in(container)

    cases = [*files, *(bundle.name for bundle in several), *archives]
    # An image that is traced later must not change the labels of the tree files.
    guests = {*images, *(bundle.name for bundle in series)} if trees else set()
    hosts = [name for name in cases if name not in guests]
    places = Subfolders(hosts, list(guests), request.label, request.subject, table)
    unlisted = [name for name in cases if name not in rows]
    notes += table.notes if table else []
    notes += places.notes(Path(container.identity).name) if not archives or places.label else []
    if table and unlisted:
        notes.append(f"{counted(len(unlisted), 'file')} not in the sheet: {listed(unlisted)}.")
    if traced:
        notes.append(f"Skipped the results of `ramiform trace` in {listed(sorted(traced))}.")
    if copies:
        notes.append(f"Skipped the copies that `ramiform convert` made in {listed(copies)}.")
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'other file')}: {listed(skipped, limit=3)}.")
    total = len(container.faults) + len(unlisted) + (len(table.rows) if table else 0)
    listing = Listing(iter(()), None if archives else total, notes, skipped)
    listing.from_subfolders = tuple(places.names)
    if table:
        listing.use(table, container.origin(sheet_name))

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


def _beside_trees(
    container: Container, names: list[str], request: _Request
) -> tuple[list[str], list[Bundle]]:
    """Pictures beside tree files are previews or masks, unless the request picks them."""
    picks = request.picks_image
    # Asking first spares a folder of tree files the opening of all its other files.
    asked = [name for name in names if container.path and request.may_pick(container.origin(name))]
    images, series = find_images(container, asked)

    def entry_of(one: Bundle) -> Entry:
        return _bundled(container, one, [container.entry(name) for name in one.files])

    picked = [name for name in images if picks(container.entry(name))]
    return picked, [one for one in series if picks(entry_of(one))]


def _results_of_trace(container: Container, rows: Collection[str | None]) -> set[str]:
    """Return the subfolders whose trees only repeat the images that lie outside them."""
    marked = {
        posixpath.dirname(name) for name in container.names if name.endswith(f"/{TRACED_MARK}")
    }
    if not marked:
        return marked
    marked &= {posixpath.dirname(n) for n in container.names if n.endswith(f"/{OWN_SHEET}")}
    marked -= {posixpath.dirname(name) for name in rows if name}
    outside = (name for name in container.names if posixpath.dirname(name) not in marked)
    return marked if any(image_kind(name, container.head(name)) for name in outside) else set()


def _converted_copies(container: Container, rows: Collection[str | None]) -> tuple[str, ...]:
    """Return the subfolders, each with a slash, whose trees only repeat those outside them."""
    marks = (name for name in container.names if name.endswith(f"/{COPIES_MARK}"))
    folders = (name.removesuffix(COPIES_MARK) for name in marks)
    marked = tuple(f for f in folders if not any(name.startswith(f) for name in rows if name))
    outside = (name for name in container.names if not name.startswith(marked))
    return marked if marked and any(map(format_of, outside)) else ()


def _masks_named(container: Container, table: Table, sheet_name: str) -> set[str]:
    locator = Locator(container, posixpath.dirname(sheet_name))
    cells = filter(None, (row.entry.columns.get("mask") for row in table.rows))
    return {found[0] for found in map(locator.find, cells) if found}


def _is_saved_mask(container: Container, name: str) -> bool:
    if container.path is None or ".mask." not in name:
        return False
    folder, stem = posixpath.split(name.rpartition(".mask.")[0])
    return (container.path / folder / TRACE_RECORDS / f"{stem}.json").is_file()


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
    archive = Originals(os.path.join(container.spelled, name))  # noqa: PTH118
    inner = list_source(archive, label=request.label, subject=request.subject, trees=request.trees)
    yield from inner.entries
    outer.notes += inner.notes
    outer.skipped += inner.skipped
