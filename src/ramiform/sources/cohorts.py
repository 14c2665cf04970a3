"""Read sources into one cohort, in parallel, with one spelling of each name and one unit."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from ramiform.content import MEGABYTE
from ramiform.errors import InputError
from ramiform.runner import Runner
from ramiform.sheets.read import Sheet
from ramiform.sources.entries import Entry, Reading, read_entry, read_swc_entries
from ramiform.sources.listing import Listing, list_source
from ramiform.sources.roles import in_one_spelling, no_such_column
from ramiform.sources.served import ServedFolders
from ramiform.tree.cohort import Case, Cohort, InputRecord
from ramiform.tree.store import TreeStore, TreeView
from ramiform.tree.tree import Tree
from ramiform.tree.units import MICROMETRES, unit_factor
from ramiform.wording import counted, listed

Reader = Callable[[Entry], Reading]
FILES_PER_TASK = 32  # a small file is read in less time than a task takes to hand over
BYTES_PER_TASK = 16 * MEGABYTE
MIN_TASKS = 16


def read_cohort(
    sources: str | Path | Iterable[str | Path | Sheet],
    *,
    label: str | None = None,
    subject: str | None = None,
    runner: Runner | None = None,
    lister: Callable[..., Listing] = list_source,
    reader: Reader = read_entry,
    one_unit: bool = True,
    originals: bool = False,
) -> Cohort:
    """Read tree files, folders, archives and sheets. Every input gets a line in the log.

    label, subject: the columns to use, or "none"; by default they are found by their usual names.
    lister, reader: replace these to admit other kinds of file. SWC never goes to ``reader``.
    one_unit: convert trees to the commonest unit, and refuse those that cannot be converted.
    """
    given = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    served = ServedFolders()
    listings = [
        lister(source, label=label, subject=subject, originals=originals, served=served)
        for source in given
    ]
    totals = [listing.total for listing in listings]
    total = None if None in totals else sum(filter(None, totals))
    entries = chain.from_iterable(listing.entries for listing in listings)
    trees = TreeStore()
    cases: list[Case] = []
    log: list[InputRecord] = []
    units: list[str | None] = []
    for reading in read_entries(entries, runner, total, reader):
        for tree in reading.trees:
            trees.append(tree)
            units.append(tree.unit)
        cases += reading.cases
        log.append(reading.record)

    notes = [note for listing in listings for note in listing.notes]
    for role, wanted in (("label", label), ("subject", subject)):
        named = [getattr(case, role) for case in cases]
        if cases and wanted and wanted.lower() != "none" and not any(named):
            raise no_such_column(role, wanted)
    skipped = [name for listing in listings for name in listing.skipped]
    excluded = {name: why for listing in listings for name, why in listing.excluded.items()}
    cohort = Cohort(trees, cases, log, tuple(dict.fromkeys(notes)), skipped, excluded)
    cohort = replace(
        cohort,
        sheets=[own.sheet_origin for own in listings if own.sheet_origin],
        excluded_origins=[origin for own in listings for origin in own.excluded_origins],
    )
    cohort = in_one_spelling(cohort, label, subject)
    return in_one_unit(cohort, units) if one_unit else cohort


def read_entries(
    entries: Iterable[Entry],
    runner: Runner | None = None,
    total: int | None = None,
    reader: Reader = read_entry,
) -> Iterator[Reading]:
    """Yield each entry's reading, in order, with few of them in memory at once."""
    runner = runner or Runner()
    size = FILES_PER_TASK if total is None else min(total // MIN_TASKS + 1, FILES_PER_TASK)
    done = runner.map(partial(_read_all, reader), _tasks(entries, size), total=total)
    return runner.track(chain.from_iterable(done), "Reading", total)


def _read_all(reader: Reader, entries: list[Entry]) -> list[Reading]:
    together = iter(read_swc_entries([entry for entry in entries if entry.format == "swc"]))
    return [next(together) if entry.format == "swc" else reader(entry) for entry in entries]


def _tasks(entries: Iterable[Entry], size: int) -> Iterator[list[Entry]]:
    task: list[Entry] = []
    held = 0
    for entry in entries:
        task.append(entry)
        held += len(entry.data or b"")
        # Anything but a tree file, such as an image, may take long.
        if len(task) >= size or held >= BYTES_PER_TASK or not (entry.format or entry.error):
            yield task
            task, held = [], 0
    if task:
        yield task


def in_one_unit(cohort: Cohort, units: list[str | None]) -> Cohort:
    """Return a cohort, as read, in the commonest of its trees' ``units``.

    An input whose unit cannot be converted to that one is refused.
    """
    if len(set(units)) < 2:
        return cohort
    counts = Counter(filter(None, units))
    lengths = sum(count for unit, count in counts.items() if unit in MICROMETRES)
    target = max(
        sorted(counts),
        key=lambda u: (lengths if u in MICROMETRES else counts[u], u in MICROMETRES, counts[u]),
    )
    log, unknown = [], []
    kept: list[int] = []
    start = 0
    for record in cohort.log:
        indices = range(start, start + record.n_trees)
        start += record.n_trees
        own = sorted({units[i] or target for i in indices} - {target})
        unit = min(own, key=lambda u: unit_factor(u, target) is not None, default=None)
        factor = 1.0 if unit is None else unit_factor(unit, target)
        if factor is None:
            error = InputError(
                f"its unit is {unit}, which cannot be pooled with the other trees' {target}",
                "calibrate the images that are in pixels, or run the two kinds separately",
                record.file,
            )
            log.append(InputRecord(record.file, "refused", label=record.label, error=error))
            continue
        if unit is not None:
            record = replace(
                record,
                status="repaired",
                repairs=(*record.repairs, f"converted from {unit} to {target}"),
                length=factor * record.length,
                joined_length=factor * record.joined_length,
                omitted_length=factor * record.omitted_length,
            )
        if record.length and any(units[i] is None for i in indices):
            unknown.append(record.file)
        log.append(record)
        kept += indices
    notes = cohort.notes
    if unknown:
        notes += (
            f"No unit is stated in {counted(len(unknown), 'file')}, taken to be in {target} "
            f"like the rest: {listed(sorted(unknown))}.",
        )
    trees = TreeView(cohort.trees, kept, partial(_converted, target))
    return replace(cohort, trees=trees, cases=[cohort.cases[i] for i in kept], log=log, notes=notes)


def _converted(unit: str, tree: Tree) -> Tree:
    factor = None if tree.unit == unit else unit_factor(tree.unit, unit)
    return tree if factor is None else tree.scaled(factor, unit)
