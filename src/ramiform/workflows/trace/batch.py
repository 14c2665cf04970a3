"""Trace a batch of images into a folder of trees, with a sheet and a page for review."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ramiform import __version__
from ramiform.display import Tabular, table_of
from ramiform.errors import InputError, UsageError
from ramiform.images.volumes import data_file
from ramiform.report.review import review_page
from ramiform.runner import Runner
from ramiform.sheets.read import Sheet
from ramiform.sources.amendments import Originals
from ramiform.sources.entries import Entry
from ramiform.sources.listing import Listing, list_source
from ramiform.sources.series import with_series
from ramiform.sources.served import ServedFolders
from ramiform.trace.regions import region_of
from ramiform.trace.segment.learn import Classifier
from ramiform.tree.cohort import Cohort, InputRecord
from ramiform.wording import counted, kind_of_note, listed
from ramiform.workflows.sources import Source, sources_in
from ramiform.workflows.trace.case import as_refusal, record_of, trace_entry
from ramiform.workflows.trace.learning import learn_classifier, load_classifier
from ramiform.workflows.trace.options import TraceOptions
from ramiform.workflows.trace.products import Products, products_of, tree_suffix
from ramiform.workflows.trace.results import BATCH, MODEL, Record, ResultsFolder, digest
from ramiform.workflows.trace.tables import (
    CLASSIFIER,
    DECISIONS,
    REVIEW,
    SHEET,
    SHEET_COLUMNS,
    batch_notes,
    batch_tables,
    carried_cells,
)
from ramiform.workflows.trace.views import shared_views

if TYPE_CHECKING:
    import polars as pl

METHOD = 2  # raise it when the tracer changes, so that no batch mixes old results with new ones


@dataclass(frozen=True, repr=False)
class TracedBatch(Tabular):
    """What :func:`trace_images` wrote. It can be given as a source, and then means its sheet.

    Attributes
    ----------
    folder
        Where the results are.
    cases
        For each tree, its ``file`` and the values that ``cohort.csv`` holds.
    log
        One record for each input, refused ones included.
    notes
        What to know about the batch.
    n_resumed
        The number of images whose results were already up to date.
    """

    folder: Path
    cases: list[dict[str, Any]]
    log: list[InputRecord]
    notes: list[str]
    n_resumed: int

    @property
    def sheet(self) -> Path:
        """The sheet of the trees."""
        return self.folder / SHEET

    @property
    def review(self) -> Path:
        """The page of overlays."""
        return self.folder / REVIEW

    def __fspath__(self) -> str:
        return os.fspath(self.sheet)

    def __repr__(self) -> str:
        doubtful = sum(case["status"] == "doubtful" for case in self.cases)
        refused = sum(record.status == "refused" for record in self.log)
        trees = counted(len(self.cases), "tree")
        return f"<TracedBatch of {trees}: {doubtful} doubtful; {refused} refused>"

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each tree, whose ``file`` is its path."""
        rows = [
            {"file": str(self.folder / case["file"])} | {name: case[name] for name in SHEET_COLUMNS}
            for case in self.cases
        ]
        return table_of(rows, "file", *SHEET_COLUMNS)


def trace_images(
    sources: Source,
    out: str | Path,
    *,
    root: Sequence[float] | None = None,
    root_radius: float | None = None,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    mask_labels: Sequence[str] = (),
    channel: int | None = None,
    kind: str = "auto",
    polarity: str = "auto",
    tube_width: float | None = None,
    exclude: Sequence[ArrayLike] = (),
    shortest_twig: float | None = None,
    all_trees: bool = False,
    save_mask: bool = False,
    learn_from: str | Path | None = None,
    classifier: str | Path | Classifier | None = None,
    fresh: bool = False,
    runner: Runner | None = None,
) -> TracedBatch:
    """Trace images into trees, as ``ramiform trace`` does. A bad image is logged and skipped.

    Parameters
    ----------
    sources
        Images, folders, archives or sheets, or a table with a ``file`` column.
    out
        The folder for the results. A file there that is not ours is set aside, never replaced.
    root, root_radius
        The root's x, y and z in pixels, and its radius if it is a disc; found unless given.
    spacing, unit
        A pixel's size, in place of the file's.
    mask_labels
        The values or colours to trace in a label map, or "all".
    channel
        The channel or frame, from 1; by default the one that shows the most tubes.
    kind, polarity, tube_width
        "mask" or "grey", "bright" or "dark", and a width in pixels; found unless given.
    exclude
        Regions to leave out: two opposite corners of a rectangle, or the corners of a polygon.
    shortest_twig
        In pixels; shorter side branches are left out.
    all_trees
        Trace every separate tree in each image, and not only the main one.
    save_mask
        Also write each mask.
    learn_from, classifier
        A sheet or folder for :func:`learn_classifier`; or a classifier, or its file.
    fresh
        Trace again even what is up to date.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    TracedBatch
        The cases, and the paths of the sheet and the review.
    """
    given = sources_in(sources)
    if any(isinstance(source, Cohort) for source in given):
        raise UsageError("Give images to trace; these are trees already.")
    settings = TraceOptions(
        root=None if root is None else tuple(root),
        root_radius=root_radius,
        spacing=None if spacing is None else tuple(spacing),
        unit=unit,
        mask_labels=tuple(mask_labels),
        channel=channel,
        kind=kind,
        polarity=polarity,
        tube_width=tube_width,
        exclude=tuple(map(region_of, exclude)),
        shortest_twig=shortest_twig,
        all_trees=all_trees,
    )
    runner, results = runner or Runner(), ResultsFolder(Path(out))
    _protect([path for path in (*given, learn_from) if isinstance(path, str | Path)], results)
    if learn_from is not None and classifier is not None:
        raise UsageError("Give --learn-from or --classifier, not both.")
    # Names depend on the whole batch. An archive's bytes are dropped here and fetched in turn.
    listings, found = _list(given)
    entries = [_without_data(entry) for entry in found]
    stems = results.stems(entries)
    is_packed = any(entry.path is None and entry.error is None for entry in entries)

    def whole_entries() -> Iterator[Entry]:
        return _list(given)[1] if is_packed else iter(entries)

    if learn_from is not None:
        classifier = learn_classifier(learn_from, settings, runner)
        results.publish(MODEL, {CLASSIFIER: classifier.to_bytes()}, Record())
    elif isinstance(classifier, str | os.PathLike):
        classifier = load_classifier(classifier)
    settings = replace(settings, classifier=classifier)
    settings = replace(settings, views=shared_views(whole_entries(), settings, runner))

    outcomes, n_resumed = _run(whole_entries(), stems, settings, results, save_mask, fresh, runner)
    cases, shown, rows, log = [], [], [], []
    for entry, stem, outcome in zip(entries, stems, outcomes, strict=True):
        if isinstance(outcome, InputError):
            log.append(InputRecord(entry.file, "refused", label=entry.label, error=outcome))
            continue
        trees = [outcome, *outcome["others"]]
        row = carried_cells(entry, listings)
        if all_trees and not any(listing.subject_column for listing in listings):
            row["subject"] = entry.subject or stem  # the trees of one image are not independent
        for number, summary in enumerate(trees, 1):
            cases.append({"file": stem + tree_suffix(number), "image": entry.file, **summary})
            rows.append(row)
        shown.append((cases[-len(trees)], results.picture(stem)))
        length = sum(summary["length"] for summary in trees)
        log.append(InputRecord(entry.file, "read", len(trees), entry.label, length=length))
    notes = [
        note for listing in listings for note in listing.notes if kind_of_note(note) != "no roles"
    ] + batch_notes(cases, results)
    notes = list(dict.fromkeys(notes))
    page = review_page(shown, [r.error for r in log if r.error], notes)
    files = {**batch_tables(cases, rows, listings), REVIEW: page.encode(errors="replace")}
    # A mistyped name must not cost the sheet and the review of the last good run.
    if cases or BATCH not in results.records or any(stem in results.records for stem in stems):
        results.publish(BATCH, files, Record())
    if results.set_aside:
        notes.append(
            f"Kept what was in the way, or had been edited, as {listed(sorted(results.set_aside))}."
        )
    return TracedBatch(results.folder, cases, log, notes, n_resumed)


def _protect(inputs: Sequence[str | Path], results: ResultsFolder) -> None:
    """Refuse to replace a sheet that is an input, whether named or found in a named folder."""
    out = results.folder
    for source in map(Path, inputs):
        for name in (SHEET, DECISIONS):
            sheet = source / name if source.is_dir() and BATCH not in results.records else source
            if sheet.is_file() and (out / name).is_file() and (out / name).samefile(sheet):
                raise UsageError(f"The results would replace {sheet}. Choose another folder.")


def _list(sources: Sequence[str | Sheet]) -> tuple[list[Listing], Iterator[Entry]]:
    listings, served = [], ServedFolders()
    for source in sources:
        try:
            listing = list_source(source, trees=False, served=served)
        except UsageError:  # which column is the label is for `study` to ask
            listing = list_source(source, label="none", subject="none", trees=False, served=served)
        if (
            isinstance(source, str) and Path(source).is_dir()
        ):  # trees that an earlier run left there
            listing.entries = (entry for entry in listing.entries if not entry.format)
        listings.append(listing)
    # A shell pattern names the slices of a series one by one.
    entries = chain.from_iterable(listing.entries for listing in listings)
    originals = any(isinstance(source, Originals) for source in sources)
    return listings, with_series(entries, originals=originals)


def _without_data(entry: Entry) -> Entry:
    return replace(entry, data=None, parts=tuple(map(_without_data, entry.parts)))


def _run(
    entries: Iterable[Entry],
    stems: Sequence[str],
    options: TraceOptions,
    results: ResultsFolder,
    save_mask: bool,
    fresh: bool,
    runner: Runner,
) -> tuple[list[Any], int]:
    """Return each entry's summary or error, and how many were up to date."""
    outcomes: list[Any] = [None] * len(stems)
    started: list[tuple[int, Entry, Record]] = []
    model = digest(options.classifier.to_bytes()) if options.classifier else ""

    def unfinished() -> Iterator[Entry | None]:
        for i, (entry, stem) in enumerate(zip(entries, stems, strict=True)):
            record = Record(results.source_of(entry), _fingerprint(entry, options, model, results))
            done = None if fresh else results.finished(stem, record.fingerprint, save_mask)
            outcomes[i] = done and done.summary
            started.append((i, _without_data(entry), record))
            yield None if done else entry

    n_resumed = 0
    task = partial(_make, options, results.folder.absolute(), save_mask)
    for i, made in enumerate(runner.map(task, unfinished(), "Tracing", len(stems))):
        (_, entry, record), stem = started[i], stems[i]
        if made is None:
            n_resumed += 1
        elif isinstance(made, InputError):
            outcomes[i] = made.in_file(made.file or entry.place)
            if stem in results.records:  # its old tree must not pass for a current one
                results.publish(stem, {}, Record(record.source))
        else:
            outcomes[i] = made.summary
            results.write(results.picture(stem), made.picture)
            files = {stem + suffix: data for suffix, data in made.files.items()}
            results.publish(stem, files, replace(record, summary=made.summary))
    return outcomes, n_resumed


def _fingerprint(entry: Entry, options: TraceOptions, model: str, results: ResultsFolder) -> str:
    """Digest all that a result depends on: the files, the options and any corrections."""
    try:
        others = [record_of(entry, results.folder)]
        if entry.path is not None and entry.path.suffix.lower() in (".mhd", ".nhdr"):
            others.append(data_file(entry.path))
        stamps = [Entry(path.name, path).stamp() for path in others if path]
        settings = replace(options.for_row(entry.columns), classifier=None)
    except (InputError, UsageError, OSError):
        return "refused"
    return digest(repr((__version__, METHOD, entry.stamp(), stamps, settings, model)).encode())


def _make(
    options: TraceOptions, out: Path, save_mask: bool, entry: Entry | None
) -> Products | InputError | None:
    if entry is None:
        return None
    try:
        with as_refusal():
            return products_of(trace_entry(entry, options, out), save_mask)
    except InputError as error:
        return InputError(*error.args)  # without the traceback, which holds the pixels
