"""Trace a batch of images into a folder of trees, with a sheet and a page for review."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ramiform import __version__
from ramiform.errors import InputError, UsageError
from ramiform.formats.swc import swc_text
from ramiform.images.volumes import data_file
from ramiform.images.write import MASK_SUFFIXES, mask_bytes
from ramiform.report.overlay import draw_overlay
from ramiform.report.review import review_page
from ramiform.report.tables import write_csv
from ramiform.runner import Runner
from ramiform.sheets.cells import find_column
from ramiform.sources.entries import Entry
from ramiform.sources.listing import Listing, list_source
from ramiform.sources.series import with_series
from ramiform.sources.served import ServedFolders
from ramiform.trace.segment.learn import PixelClassifier
from ramiform.tree.cohort import InputRecord
from ramiform.wording import counted, kind_of_note, listed
from ramiform.workflows.trace.case import TracedImage, as_refusal, record_of, trace_entry
from ramiform.workflows.trace.learning import learn_classifier, load_classifier
from ramiform.workflows.trace.options import TraceOptions
from ramiform.workflows.trace.results import BATCH, MODEL, Record, Results, digest

SHEET, DECISIONS, REVIEW, CLASSIFIER = (
    "cohort.csv",
    "decisions.csv",
    "review.html",
    "classifier.json",
)
SHEET_COLUMNS = (
    "image", "status", "confidence", "unit", "frame", "root_guessed", "mesh", "n_tips",
    "n_crossings", "n_cuts", "n_bridges", "dropped_length", "pruned_length", "read_as", "cautions",
)  # fmt: skip
DECISION_COLUMNS = ("file", "kind", "x", "y", "z", "confidence", "length")
DIGITS = 6  # significant digits of a pixel's size to which positions are written


@dataclass(frozen=True)
class TracedBatch:
    """What :func:`trace_images` wrote.

    cases: for each traced image, ``file`` (its tree) and the values that ``cohort.csv`` holds.
    log: one record for each input, refused ones included.
    n_resumed: the images whose results were already up to date.
    """

    folder: Path
    cases: list[dict[str, Any]]
    log: list[InputRecord]
    notes: list[str]
    n_resumed: int

    @property
    def sheet(self) -> Path:
        return self.folder / SHEET

    @property
    def review(self) -> Path:
        return self.folder / REVIEW


@dataclass(frozen=True)
class _Made:
    """One image's results, by suffix, to be written where the batch was started."""

    files: dict[str, bytes]
    picture: bytes
    summary: dict[str, Any]


def trace_images(
    sources: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    save_mask: bool = False,
    learn_from: str | Path | None = None,
    classifier: str | Path | PixelClassifier | None = None,
    fresh: bool = False,
    runner: Runner | None = None,
    **options: Any,
) -> TracedBatch:
    """Trace images, folders, archives or sheets into ``out``. A bad image is logged and skipped.

    learn_from: a sheet of images and masks to fit a pixel classifier to. classifier: a saved one.
    fresh: trace again even what is up to date.
    options: the fields of :class:`TraceOptions`, such as ``root=(x, y)``.
    """
    given = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    runner, results, settings = runner or Runner(), Results(Path(out)), TraceOptions(**options)
    _protect([*given, *filter(None, [learn_from])], results)
    if learn_from is not None and classifier is not None:
        raise UsageError("Give --learn-from or --classifier, not both.")
    # Names depend on the whole batch. An archive's bytes are dropped here and fetched in turn.
    listings, found = _list(given)
    entries = [_without_data(entry) for entry in found]
    stems = results.stems(entries)
    if any(entry.path is None and entry.error is None for entry in entries):
        found = _list(given)[1]
    else:
        found = iter(entries)

    if learn_from is not None:
        classifier = learn_classifier(learn_from, settings, runner)
        results.publish(MODEL, {CLASSIFIER: classifier.to_bytes()}, Record())
    elif isinstance(classifier, str | os.PathLike):
        classifier = load_classifier(classifier)
    settings = replace(settings, classifier=classifier)

    outcomes, n_resumed = _run(found, stems, settings, results, save_mask, fresh, runner)
    cases, rows, log = [], [], []
    for entry, stem, outcome in zip(entries, stems, outcomes, strict=True):
        if isinstance(outcome, InputError):
            log.append(InputRecord(entry.file, "refused", label=entry.label, error=outcome))
            continue
        cases.append({"file": f"{stem}.swc", "image": entry.file, **outcome})
        rows.append(_carried(entry, listings))
        log.append(InputRecord(entry.file, "read", 1, entry.label, length=outcome["length"]))
    notes = [
        note for listing in listings for note in listing.notes if kind_of_note(note) != "no roles"
    ] + _notes(cases, results)
    notes = list(dict.fromkeys(notes))
    pictures = [results.picture(case["file"].removesuffix(".swc")) for case in cases]
    page = review_page(cases, pictures, [r.error for r in log if r.error], notes)
    files = {**_tables(cases, rows, listings), REVIEW: page.encode(errors="replace")}
    # A mistyped name must not cost the sheet and the review of the last good run.
    if cases or BATCH not in results.records or any(stem in results.records for stem in stems):
        results.publish(BATCH, files, Record())
    if results.set_aside:
        notes.append(
            f"Kept what was in the way, or had been edited, as {listed(sorted(results.set_aside))}."
        )
    return TracedBatch(results.folder, cases, log, notes, n_resumed)


def _protect(inputs: Sequence[str | Path], results: Results) -> None:
    """Refuse to replace a sheet that is an input, whether named or found in a named folder."""
    out = results.folder
    for source in map(Path, inputs):
        for name in (SHEET, DECISIONS):
            sheet = source / name if source.is_dir() and BATCH not in results.records else source
            if sheet.is_file() and (out / name).is_file() and (out / name).samefile(sheet):
                raise UsageError(f"The results would replace {sheet}. Choose another folder.")


def _list(sources: Sequence[str | Path]) -> tuple[list[Listing], Iterator[Entry]]:
    listings, served = [], ServedFolders()
    for source in sources:
        try:
            listing = list_source(source, trees=False, served=served)
        except UsageError:  # which column is the label is for `study` to ask
            listing = list_source(source, label="none", subject="none", trees=False, served=served)
        if Path(source).is_dir():  # trees that an earlier run left there
            listing.entries = (entry for entry in listing.entries if not entry.format)
        listings.append(listing)
    # A shell pattern names the slices of a series one by one.
    return listings, with_series(chain.from_iterable(listing.entries for listing in listings))


def _without_data(entry: Entry) -> Entry:
    return replace(entry, data=None, parts=tuple(map(_without_data, entry.parts)))


def _run(
    entries: Iterable[Entry],
    stems: Sequence[str],
    options: TraceOptions,
    results: Results,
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


def _fingerprint(entry: Entry, options: TraceOptions, model: str, results: Results) -> str:
    """Digest all that a result depends on: the files, the options and any corrections."""
    try:
        others = [record_of(entry, results.folder)]
        if entry.path is not None and entry.path.suffix.lower() in (".mhd", ".nhdr"):
            others.append(data_file(entry.path))
        stamps = [Entry(path.name, path).stamp() for path in others if path]
        settings = replace(options.for_row(entry.columns), classifier=None)
    except (InputError, UsageError, OSError):
        return "refused"
    return digest(repr((__version__, entry.stamp(), stamps, settings, model)).encode())


def _make(
    options: TraceOptions, out: Path, save_mask: bool, entry: Entry | None
) -> _Made | InputError | None:
    if entry is None:
        return None
    try:
        with as_refusal():
            return _encoded(trace_entry(entry, options, out), save_mask)
    except InputError as error:
        return InputError(*error.args)  # without the traceback, which holds the pixels


def _encoded(traced: TracedImage, save_mask: bool) -> _Made:
    tree, grid, masked = traced.tree, traced.image.grid, traced.masked
    assert tree.xyz is not None
    places = DIGITS // 2 - int(np.floor(np.log10(min(grid.spacing))))
    radius = None if tree.radius is None else tree.radius.round(places)
    short = replace(tree, xyz=tree.xyz.round(places) + 0.0, radius=radius)
    files = {".swc": swc_text(short, traced.comments()).encode()}
    if save_mask and masked is not None:
        files[MASK_SUFFIXES[masked.mask.ndim]] = mask_bytes(masked.mask, grid)
    decisions = traced.tracing.decisions if traced.tracing else []
    picture = draw_overlay(
        masked.image if masked else traced.image, masked.mask if masked else None, tree, decisions
    )
    return _Made(files, picture, _summary(traced))


def _summary(traced: TracedImage) -> dict[str, Any]:
    tracing, tree = traced.tracing, traced.tree
    decisions = tracing.decisions if tracing else []
    kinds = Counter(decision.kind for decision in decisions)
    return {
        "status": traced.status,
        "confidence": round(traced.confidence, 3),
        "unit": tree.unit or "unknown",
        "frame": traced.image.grid.frame,
        "root_guessed": bool(tracing and tracing.root_guessed),
        "mesh": bool(tracing and tracing.mesh),
        "n_tips": int((tree.n_children()[1:] == 0).sum()),
        **{f"n_{kind}s": kinds[kind] for kind in ("crossing", "cut", "bridge")},
        "length": _short(np.asarray(tree.edge_lengths()).sum()),
        "dropped_length": _short(tracing.dropped_length if tracing else 0),
        "pruned_length": _short(tracing.pruned_length if tracing else 0),
        "read_as": "; ".join(traced.reading),
        "cautions": " ".join(traced.cautions),
        "decisions": [
            {
                "kind": decision.kind,
                **{axis: round(at, 1) for axis, at in zip("xyz", decision.position, strict=False)},
                "confidence": round(decision.confidence, 3),
                "length": decision.length and _short(decision.length),
            }
            for decision in decisions
        ],
    }


def _short(value: Any) -> float:
    return float(f"{value:.5g}")


def _carried(entry: Entry, listings: Sequence[Listing]) -> dict[str, str]:
    """Return the sheet's cells, and the class that a subfolder stands for."""
    row = dict(entry.columns)
    from_folder = entry.label and not any(listing.label_column for listing in listings)
    return {"label": entry.label or "", **row} if from_folder else row


def _tables(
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


def _notes(cases: Sequence[dict[str, Any]], results: Results) -> list[str]:
    def naming(text: str, key: str, value: object = True) -> list[str]:
        names = [case["image"] for case in cases if case[key] == value]
        return [text.format(counted(len(names), "image"), listed(names, limit=3))] * bool(names)

    notes = naming("The root is a guess in {}: {}. Check it, or give it.", "root_guessed")
    notes += naming("The mask is a mesh, and any tree arbitrary, in {}: {}.", "mesh")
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
