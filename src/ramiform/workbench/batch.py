"""Work on the whole folder: trace, export, study and train. Each result gets a place of its own."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ramiform.corrections.records import RESULTS
from ramiform.errors import InputError
from ramiform.runner import Runner
from ramiform.tree.cohort import Cohort
from ramiform.wording import counted
from ramiform.workbench.bench import DRAFT, Item, MissingError, Workbench
from ramiform.workbench.editor import Editors
from ramiform.workbench.facts import reason
from ramiform.workbench.trees import cohort_of

Outcome = tuple[str, str | None]  # a message, and the name of what was made
STUDIES, EXPORTS = "studies", "exports"


def trace_all(editors: Editors, runner: Runner) -> Outcome:
    """Trace each untraced image. One that fails is refused, and the rest go on."""
    bench = editors.bench

    def trace(item: Item) -> bool:
        try:
            editor = editors.of(item, keep=False)
            with editor.lock:
                if item.state == "untraced":  # it may have been traced in the page meanwhile
                    editor.trace_unaided()
            return True
        except InputError as error:
            why = reason(error)
        except Exception as error:
            why = f"Tracing failed with an unexpected {type(error).__name__}."
        bench.report(item, item.progress, f"{why} You can still open it and trace it by hand.")
        return False

    items = [item for item in bench.read_all(runner) if item.state == "untraced"]
    n_traced = sum(runner.local().map(trace, items, "Images"))
    bench.facts.save()
    failed = f" {len(items) - n_traced} could not be traced." * (n_traced < len(items))
    return f"Traced {counted(n_traced, 'image')}.{failed}", None


def export(bench: Workbench, runner: Runner) -> Outcome:
    """Write every tree as SWC, with a cohort.csv that the commands read."""
    from ramiform.workflows.convert import convert_trees

    items = bench.read_all(runner)
    states = {item.name: item.state for item in items}
    cohort = traced_cohort(bench, runner, one_unit=False)
    cases = [replace(c, columns={**c.columns, "tracing": states[c.name]}) for c in cohort.cases]
    with new_result(bench, EXPORTS) as (draft, name):
        convert_trees(replace(cohort, cases=cases), draft, runner=runner)
    left = f" {counted(len(cohort.refused), 'case')} had none." * bool(cohort.refused)
    return f"Saved {counted(len(cohort), 'tree')} in {RESULTS}/{EXPORTS}/{name}.{left}", name


def run_study(
    bench: Workbench,
    runner: Runner,
    *,
    checked_only: bool = False,
    methods: Sequence[str] = (),
    covariates: Sequence[str] = (),
    **options: Any,
) -> Outcome:
    """Run :func:`ramiform.study` on the trees as they stand."""
    from ramiform.workflows.study import study

    cohort = traced_cohort(bench, runner, checked_only=checked_only)
    with new_result(bench, STUDIES) as (draft, name):
        options |= {"methods": methods, "covariates": covariates, "name": bench.folder.name}
        study(cohort, draft, runner=runner, **options)
    return "The report is ready.", name


def list_studies(bench: Workbench) -> list[dict[str, Any]]:
    """Return the finished studies, newest first, each with its answer in a sentence."""
    studies = []
    for path in sorted(bench.path(STUDIES).glob("*/results.json"), reverse=True):
        with suppress(InputError, OSError, ValueError, LookupError, TypeError):
            answer = json.loads(bench.path(path).read_bytes())["answer"][0]
            studies.append({"name": path.parent.name, "answer": answer})
    return studies


def study_file(bench: Workbench, study: str, file: str) -> Path:
    """Return one of a study's files, if it is there and inside the folder."""
    bench.require_sight()
    for path in bench.path(STUDIES).glob("*/*"):
        if (path.parent.name, path.name) == (study, file) and bench.path(path).is_file():
            return path
    raise MissingError("There is no such report.")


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
def new_result(bench: Workbench, kind: str, suffix: str = "") -> Iterator[tuple[Path, str]]:
    """Yield a draft's path and its final name. Work that fails or is cancelled leaves nothing."""
    folder = bench.path(kind)
    folder.mkdir(exist_ok=True)
    now = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    names = (f"{now}{f'_{n}' * (n > 1)}{suffix}" for n in count(1))
    name = next(name for name in names if not (folder / name).exists())
    with TemporaryDirectory(prefix=DRAFT, dir=bench.results) as aside:
        yield Path(aside, name), name
        shutil.move(Path(aside, name), folder / name)
