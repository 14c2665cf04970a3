"""Work on the whole folder: trace it, and export it. Each result gets a place of its own."""

import shutil
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Literal
from zipfile import ZIP_DEFLATED, ZipFile

from ramiform.corrections.records import RESULTS
from ramiform.errors import InputError
from ramiform.files import draft_folder
from ramiform.runner import Runner
from ramiform.tree.cohort import Cohort
from ramiform.wording import counted
from ramiform.workbench.bench import DRAFT, MissingError, Workbench
from ramiform.workbench.editor import Editors
from ramiform.workbench.facts import reason
from ramiform.workbench.item import Item
from ramiform.workbench.remedies import for_page
from ramiform.workbench.trees import cohort_of

Outcome = tuple[str, str | None]  # a message, and the name of what was made
Export = Literal["trees", "tree", "branch"]
EXPORTS = "exports"
EXPORT_ENDINGS = {"trees": "", "tree": "_measures.xlsx", "branch": "_branches.csv"}


def trace_all(editors: Editors, runner: Runner) -> Outcome:
    """Trace each untraced image. One that fails is refused, and the rest go on."""
    n_traced, n_failed = trace_each(editors, runner, ("untraced",))
    failed = f" {n_failed} could not be traced." if n_failed else ""
    return f"Traced {counted(n_traced, 'image')}.{failed}", None


def trace_each(editors: Editors, runner: Runner, states: Container[str]) -> tuple[int, int]:
    """Trace the images that have these states. Returns how many were traced, and how many not."""
    bench = editors.bench

    def trace(item: Item) -> bool:
        try:
            editor = editors.of(item, keep=False)
            with editor.lock:
                if item.state in states:  # it may have been edited in the page meanwhile
                    editor.trace_unaided()
            return True
        except InputError as error:
            why = reason(error)
        except Exception as error:
            why = f"Tracing failed with an unexpected {type(error).__name__}."
        bench.report(item, item.progress, f"{why} You can still open it and trace it by hand.")
        return False

    items = [item for item in bench.read_all(runner) if item.state in states]
    items = [item for item in items if not bench.is_excluded(item)]
    try:
        n_traced = sum(runner.local().map(trace, items, "Images"))
    finally:
        bench.facts.save()
    return n_traced, len(items) - n_traced


def export(bench: Workbench, what: Export, runner: Runner) -> Outcome:
    """Write every tree as SWC with a cohort.csv, or the measures of each tree or branch."""
    from ramiform.workflows.convert import convert_trees
    from ramiform.workflows.measure import write_measures

    states = {item.name: item.state for item in bench.read_all(runner)}
    cohort = traced_cohort(bench, runner, one_unit=what != "trees")
    cases = [replace(c, columns={**c.columns, "tracing": states[c.name]}) for c in cohort.cases]
    cohort = replace(cohort, cases=cases)
    with new_result(bench, EXPORTS, EXPORT_ENDINGS[what]) as (draft, name):
        if what == "trees":
            convert_trees(cohort, draft, runner=runner)
        else:
            write_measures(cohort, draft, per=what, runner=runner)
    message = f"Saved {counted(len(cohort), 'tree')} in {RESULTS}/{EXPORTS}/{name}."
    if cohort.refused:
        first = cohort.refused[0].error
        message += f" Left out {counted(len(cohort.refused), 'case')}, such as {first}"
    return for_page(message), name


def exported(bench: Workbench, name: str) -> tuple[bytes, str]:
    """Return an export as one file, and a name for that file."""
    bench.require_sight()
    path = next((path for path in bench.path(EXPORTS).glob("*") if path.name == name), None)
    if path is None:
        raise MissingError("There is no such export.")
    if bench.path(path).is_file():
        return path.read_bytes(), name
    data = BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for file in sorted(filter(Path.is_file, path.rglob("[!.]*"))):
            archive.write(bench.path(file), file.relative_to(path))
    return data.getvalue(), f"{name}_trees.zip"


def traced_cohort(
    bench: Workbench, runner: Runner, *, checked_only: bool = False, one_unit: bool = True
) -> Cohort:
    items = bench.read_all(runner)
    chosen = [item for item in items if item.state == "checked" or not checked_only]
    cohort = cohort_of(bench, chosen, runner, one_unit=one_unit)
    if not len(cohort):
        what = "checked tree" if checked_only else "tree"
        raise InputError(f"there is no {what} yet", "trace and check the images first")
    if left := len(items) - len(chosen):
        note = f"Left out {counted(left, 'case')} not marked as checked."
        cohort = replace(cohort, notes=(*cohort.notes, note))
    return cohort


@contextmanager
def new_result(
    bench: Workbench, kind: str, suffix: str = "", stem: str = ""
) -> Iterator[tuple[Path, str]]:
    """Yield a draft's path and its final name. Work that fails or is cancelled leaves nothing."""
    folder = bench.path(kind)
    folder.mkdir(exist_ok=True)
    stem = stem or datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    names = (f"{stem}_{n}{suffix}" if n > 1 else stem + suffix for n in count(1))
    name = next(name for name in names if not (folder / name).exists())
    with draft_folder(bench.results, DRAFT) as aside:
        yield aside / name, name
        shutil.move(aside / name, folder / name)
