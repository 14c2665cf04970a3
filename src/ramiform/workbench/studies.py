"""Plan and run studies of the folder. Each report keeps its options, and knows its cases."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from ramiform.describe.methods import DEFAULT_METHOD
from ramiform.errors import InputError, RamiformError
from ramiform.runner import Runner
from ramiform.sheets.cells import column
from ramiform.tree.cohort import Cohort
from ramiform.wording import counted, listed
from ramiform.workbench.batch import Outcome, new_result, traced_cohort
from ramiform.workbench.bench import MissingError, Workbench
from ramiform.workbench.facts import reason
from ramiform.workbench.remedies import for_page, with_controls
from ramiform.workbench.trees import STATE_NOTES

STUDIES = "studies"
PLANS = {"quick": [DEFAULT_METHOD], "topology": ["topology"]}  # the others take the usual methods
SETUP = "setup.json"  # beside each report: its options, and a mark of each case as it then stood
SETUP_VERSION = 1


class StudyOptions(BaseModel):
    """The Study form. ``target`` is a column, "none", or None for the labels."""

    target: str | None = None
    task: Literal["auto", "classify", "regress"] = "auto"
    plan: Literal["default", "quick", "topology", "paper"] = "default"
    positive: str | None = None
    covariates: list[str] = []
    factor: str | None = None
    design: Literal["auto", "nested", "paired", "longitudinal"] = "auto"
    per_subject: bool = False
    checked_only: bool = False
    include_doubtful: bool = False


def run_study(bench: Workbench, options: StudyOptions, runner: Runner) -> Outcome:
    """Run :func:`ramiform.study` on the trees as they stand."""
    from ramiform.workflows.study import study

    bench.read_all(runner)
    setup = {"version": SETUP_VERSION, "options": options.model_dump()}
    setup["cases"] = _marks(bench, options)
    cohort = _cohort(bench, options, runner)
    wanted: dict[str, Any] = {}
    if any(label is not None for label in cohort.labels):  # the others need something to predict
        wanted = options.model_dump(exclude={"target", "plan", "checked_only", "include_doubtful"})
        wanted["protocol"] = "paper" if options.plan == "paper" else "default"
        wanted["methods"] = PLANS.get(options.plan)
    with new_result(bench, STUDIES) as (draft, name):
        study(
            cohort,
            draft,
            name=bench.folder.name,
            include_doubtful=options.include_doubtful,
            runner=runner,
            **wanted,
        )
        report = draft / "report.html"
        report.write_bytes(with_controls(report.read_bytes().decode()).encode())
        (draft / SETUP).write_text(json.dumps(setup))
    return "The report is ready.", name


def census(bench: Workbench, options: StudyOptions) -> dict[str, Any]:
    """Return the trees that a study would use, by class, and what it would leave out."""
    from ramiform.evaluate.covariates import Covariate
    from ramiform.evaluate.design import design_study
    from ramiform.workflows.doubtful import trusted
    from ramiform.workflows.study_plan import set_aside_notes, subject_numbers

    bench.require_sight()
    cohort = _cohort(bench, options, Runner())
    kept = trusted(cohort, options.include_doubtful)
    cases, cautions = kept.cases, [*_left_out(cohort), *kept.notes[len(cohort.notes) :]]
    found: dict[str, Any] = {"trees": len(cases), "kind": "unlabelled", "classes": []}
    if any(case.label is not None for case in cases):
        subjects = subject_numbers(cases, options.design)
        names = filter(None, [*options.covariates, options.factor])
        needed = [Covariate.of(name, column(cases, name)) for name in names]
        rows = np.arange(len(cases))
        design = design_study(cases, rows, subjects, task=options.task, covariates=needed)
        cautions += set_aside_notes(cases, design)
        cases = [cases[row] for row in design.rows]
        found = {"trees": len(cases), "kind": "numbers" if design.regress else "classes"}
        found["classes"] = []
        if not design.regress:
            sizes = np.bincount(design.y).tolist(), design.subjects_per_class().tolist()
            found["classes"] = list(zip(design.classes, *sizes, strict=True))
        if unnamed := sum(case.subject is None for case in cases):
            cautions.append(
                f"{counted(unnamed, 'tree')} without a subject. If one person gave several trees, "
                "say so, or the accuracy will be too high."
            )
    used = {case.name for case in cases}
    if unchecked := sum(i.state == "automatic" and i.name in used for i in bench.read_all()):
        cautions.append(f"{counted(unchecked, 'tree')} traced automatically and not yet checked.")
    return found | {"cautions": [for_page(text) for text in cautions]}


def list_studies(bench: Workbench) -> list[dict[str, Any]]:
    """Return the finished studies, newest first.

    Each has its answer in a sentence and, if these were kept, its options and the number of cases
    that have changed since.
    """
    bench.require_sight()
    studies: list[dict[str, Any]] = []
    marks: dict[str, Mapping[str, str]] = {}
    for path in sorted(bench.path(STUDIES).glob("*/results.json"), reverse=True):
        with suppress(RamiformError, OSError, ValueError, LookupError, TypeError):
            answer = json.loads(bench.path(path).read_bytes())["answer"][0]
            studies.append({"name": path.parent.name, "answer": answer})
            setup = json.loads(bench.path(path.with_name(SETUP)).read_bytes())
            options, then = StudyOptions(**setup["options"]), dict(setup["cases"])
            if (key := options.model_dump_json()) not in marks:
                bench.read_all()
                marks[key] = _marks(bench, options)
            changed = {name for name, _ in then.items() ^ marks[key].items()}
            studies[-1] |= {"options": options.model_dump(), "changed": len(changed)}
    return studies


def study_file(bench: Workbench, study: str, file: str) -> Path:
    """Return one of a study's files, if it is there and inside the folder."""
    bench.require_sight()
    for path in bench.path(STUDIES).glob("*/*"):
        if (path.parent.name, path.name) == (study, file) and bench.path(path).is_file():
            return path
    raise MissingError("There is no such report.")


def _cohort(bench: Workbench, options: StudyOptions, runner: Runner) -> Cohort:
    from ramiform.workflows.sources import open_source

    cohort = traced_cohort(bench, runner, checked_only=options.checked_only)
    return open_source(cohort, label=options.target, runner=runner)


def _left_out(cohort: Cohort) -> list[str]:
    by_reason = defaultdict(list)
    for record in cohort.refused:
        by_reason[reason(record.error or InputError("it has no tree"))].append(record.file)
    notes = [
        f"{counted(len(files), 'case')} will be left out ({listed(files, limit=2)}). {why}"
        for why, files in by_reason.items()
    ]
    if cohort.excluded:
        notes.append(f"{counted(len(cohort.excluded), 'case')} excluded.")
    return notes


def _marks(bench: Workbench, options: StudyOptions) -> dict[str, str]:
    """Return, for each case that a study would read, a digest of all that it takes from it."""
    columns = [options.target, options.factor, *options.covariates]
    columns += ["spacing_x", "spacing_y", "spacing_z", "spacing_unit"]
    states = ["checked"] if options.checked_only else STATE_NOTES
    marks = {}
    for item in list(bench.items.values()):
        is_trusted = item.state != "doubtful" or options.include_doubtful
        if item.state in states and is_trusted and not bench.is_excluded(item):
            case = bench.case(item)
            label = case.label if options.target is None else None
            values = [case.columns.get(name or "") for name in columns]
            taken = json.dumps([item.digest, item.progress.edits, label, case.subject, values])
            marks[item.name] = hashlib.sha256(taken.encode()).hexdigest()[:12]
    return marks
