"""The cases' trees as they stand: one at a time, or as a cohort for the commands' functions."""

from collections import Counter
from dataclasses import replace
from functools import partial

from ramiform.corrections.history import History
from ramiform.corrections.records import place_pixels
from ramiform.errors import InputError
from ramiform.images.image import Grid
from ramiform.runner import Runner
from ramiform.sources.cohorts import read_cohort
from ramiform.sources.entries import Entry, Reading, refusal
from ramiform.sources.listing import Listing
from ramiform.tree.cohort import Cohort, InputRecord, Provenance
from ramiform.tree.tree import Tree
from ramiform.wording import counted
from ramiform.workbench.bench import Workbench
from ramiform.workbench.facts import as_error, read_trees
from ramiform.workbench.item import Item
from ramiform.workflows.trace.options import TraceOptions

STATE_NOTES = {
    "doubtful": "traced automatically, doubtful, and not checked",
    "automatic": "traced automatically, and not checked",
    "corrected": "corrected in the workbench, and not marked as checked",
    "checked": "checked in the workbench",
    "imported": "as read from file",
}
PROVENANCE: dict[str, Provenance] = {
    "imported": "file",
    "doubtful": "doubtful",
    "automatic": "traced",
    "corrected": "corrected",
    "checked": "checked",
}


def drawn_tree(bench: Workbench, item: Item) -> Tree | None:
    """Return the record's tree, which for an image is in pixels."""
    if item.record is None or item.progress.state is None:
        return None
    return History(bench.path(item.record)).tree


def placed_tree(bench: Workbench, item: Item) -> Tree:
    """Return the case's tree in its own frame and unit."""
    if item.why:
        raise as_error(item.why)
    tree = drawn_tree(bench, item)
    if item.kind == "tree":
        return tree or read_trees(item.entry, bench.folder, item.stamp).trees[(item.part or 1) - 1]
    if tree is None or item.source is None or item.source.grid is None:
        raise InputError("it has not been traced yet", "trace it in the workbench")
    options = TraceOptions().for_row(bench.case(item).columns)
    return place_pixels(tree, options.calibrated(Grid(**item.source.grid), item.source.dimensions))


def cohort_of(
    bench: Workbench, items: list[Item], runner: Runner, *, one_unit: bool = True
) -> Cohort:
    """Return the cases as a cohort. Those without a tree are in its log, with the reason."""
    excluded = {i.name: bench.said(i)["excluded"] for i in items if bench.is_excluded(i)}
    items = [item for item in items if item.name not in excluded]
    # With no real format, each entry goes to our reader, which knows the corrections.
    entries = [Entry(item.name, origin=item.id, format=item.kind) for item in items]
    states = Counter(item.state for item in items)
    notes = [
        f"{counted(states[s], 'tree')} {note}." for s, note in STATE_NOTES.items() if states[s]
    ]
    if excluded:
        reasons = ", ".join(f"{name} ({why})" for name, why in excluded.items())
        notes.append(f"Excluded {counted(len(excluded), 'case')}: {reasons}.")
    return read_cohort(
        [bench.folder],
        runner=runner.local(),
        lister=lambda *_, **__: Listing(iter(entries), len(entries), notes, excluded=excluded),
        reader=partial(_reading, bench, {item.id: item for item in items}),
        one_unit=one_unit,
    )


def _reading(bench: Workbench, items: dict[str, Item], entry: Entry) -> Reading:
    item = items[entry.origin]
    case = bench.case(item)
    try:
        if item.state == "imported" and item.part is None:  # its log keeps the repairs
            read = read_trees(item.entry, bench.folder, item.stamp)
            return Reading(read.trees, [case], replace(read.record, label=case.label))
        tree = placed_tree(bench, item)
    except InputError as error:
        return refusal(replace(entry, label=case.label), error.in_file(case.name))
    lengths = tree.edge_lengths()
    length = 0.0 if lengths is None else float(lengths.sum())
    record = InputRecord(case.name, "read", 1, case.label, length=length)
    return Reading([tree], [case], replace(record, provenance=PROVENANCE[item.state]))
