"""The study: can these trees be told apart, how surely, and by what?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ramiform.describe.size import log_sizes
from ramiform.describe.words.embedding import Embedding
from ramiform.errors import InputError, UsageError
from ramiform.evaluate.confounds import file_properties, find_confounds
from ramiform.evaluate.copies import content_order, find_copies, shape_keys
from ramiform.evaluate.crossval import cross_validate, permutation_p_values, predict_second
from ramiform.evaluate.design import Design, design_study, design_test
from ramiform.evaluate.folds import codes_of, join_groups
from ramiform.evaluate.methods import (
    PROTOCOL_METHODS,
    Descriptions,
    Method,
    method_names,
)
from ramiform.evaluate.overview import overview
from ramiform.evaluate.paper import draw_samples, run_protocol
from ramiform.evaluate.permutation import agreement, p_value, relabellings
from ramiform.evaluate.study import PaperResults, Protocol, Settings, Study
from ramiform.evaluate.target import Task
from ramiform.evaluate.validation import Validation, validate
from ramiform.report.study_folder import MAIN_FILES, study_folder
from ramiform.runner import Runner
from ramiform.sheets.cells import name_key
from ramiform.tree.cohort import Cohort
from ramiform.tree.tree import Ints
from ramiform.workflows import study_plan as plan
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, joined, open_source, source_name


def study(
    source: Source,
    out: str | Path | None = None,
    *,
    methods: Sequence[str] | None = None,
    label: str | None = None,
    subject: str | None = None,
    positive: str | None = None,
    covariates: Sequence[str] = (),
    test: Source | None = None,
    folds: int | str | Sequence[str] = plan.DEFAULT_FOLDS,
    repeats: int | None = None,
    permutations: int | None = None,
    k: int | None = None,
    protocol: Protocol = "default",
    task: Task = "auto",
    per_subject: bool = False,
    keep_rare: bool = False,
    name: str | None = None,
    overwrite: bool = False,
    seed: int = 0,
    runner: Runner | None = None,
) -> Study:
    """Cross-validate methods by subject, and write the report into ``out`` if it is given.

    The options are those of ``ramiform study``; docs/study.md explains them. Trees without labels
    get a map, clusters, outliers and near-duplicates instead. ``name`` is the report's title.
    """
    if protocol not in ("default", "paper"):
        raise UsageError(f"Unknown protocol {protocol!r}. Choose default or paper.")
    runner = runner or Runner()
    names = method_names([methods] if isinstance(methods, str) else methods or ())
    left_out: list[str] = []
    covariates = [covariates] if isinstance(covariates, str) else covariates
    folds = plan.parse_folds(folds)
    output = None if out is None else study_folder(out, overwrite=overwrite)
    if output is not None:
        output.check(MAIN_FILES, input_files(source))  # fail before the long work, not after it

    cohort = _open(source, label, subject, runner)
    n_first = len(cohort)
    repeats, permutations = plan.effort(n_first, repeats, permutations)
    if test is not None:
        cohort = joined(cohort, _open(test, label, subject, runner))
    cases, described = cohort.cases, Descriptions(cohort.trees, runner)
    order = content_order(shape_keys(described.forms), described.sizes[:, 0], cases)
    rows = order[order < n_first]
    copies = find_copies(runner.track(cohort.trees, "Looking for copies"), described.forms, cases)
    subjects = codes_of([case.subject and name_key(case.subject) for case in cases])
    groups = join_groups(subjects, copies)

    design = None
    if any(cases[row].label is not None for row in rows):
        design = design_study(cases, rows, groups, task=task, keep_rare=keep_rare)
    elif positive or covariates or test is not None or protocol == "paper" or methods:
        raise UsageError(
            "These trees have no labels, so there is nothing to validate. Put each class in a "
            "folder of its own, give a sheet with a label column, or drop the options."
        )
    profiles = described.profiles[rows]
    vectors = Embedding.fit(profiles, "shape", seed).transform(profiles)
    survey = overview(
        vectors, log_sizes(described.sizes[rows]), copies[rows], clusters=design is None, seed=seed
    )
    result = Study(Settings(name or source_name(source), seed), cohort, described, rows, survey)

    if design is not None:
        if protocol == "paper" and design.regress:
            raise UsageError("The paper's protocol compares classes, and these labels are numbers.")
        if not methods:
            names, left_out = plan.usual_methods(design, paper=protocol == "paper")
        chosen = [described.method(each, regress=design.regress, k=k) for each in names]
        chosen += plan.covariate_methods(cases, covariates, design)
        settings = replace(
            result.settings,
            methods=tuple(method.name for method in chosen),
            folds=min(folds, design.n_groups) if isinstance(folds, int) else folds,
            repeats=repeats if isinstance(folds, int) else len(folds),
            permutations=permutations,
            positive=None if positive is None else design.find_class(positive),
            k=k,
            protocol=protocol,
            per_subject=per_subject,
            test=None if test is None else source_name(test),
        )
        second = None
        if test is not None:
            second = design_test(cases, order[order >= n_first], groups, design)
        result = replace(result, settings=settings)
        pool = subjects if per_subject else None
        result = _cross_validated(result, design, chosen, copies, pool, covariates, runner)
        result = replace(result, cautions=[*result.cautions, *left_out])
        if second is not None:
            result = _tested(result, design, second, chosen, pool, runner)
        if protocol == "paper":
            result = replace(result, paper=_paper(result, design, runner))

    if output is not None:
        from ramiform.report.study import write_study

        write_study(result, output, runner, [*input_files(source), *input_files(test)])
    return result


def _open(source: Source, label: str | None, subject: str | None, runner: Runner) -> Cohort:
    cohort = open_source(source, label=label, subject=subject, runner=runner)
    if not len(cohort):
        first = f" The first refusal: {cohort.refused[0].error}" if cohort.refused else ""
        remedy = f"run `ramiform check` on it to see why.{first}".removesuffix(".")
        raise InputError("no tree could be read", remedy, source_name(source))
    return cohort


def _cross_validated(
    result: Study,
    design: Design,
    methods: Sequence[Method],
    copies: Ints,
    pool: Ints | None,
    covariates: Sequence[str],
    runner: Runner,
) -> Study:
    settings, cohort = result.settings, result.cohort
    seed = settings.seed
    folds, names = plan.make_folds(cohort.cases, design, settings.folds, settings.repeats, seed)
    predictions = cross_validate(methods, design, folds, runner, seed)
    rng = np.random.default_rng([seed, 1])
    Y = relabellings(design.y, design.groups, max(settings.permutations, 199), rng)
    p_values = {}
    if settings.permutations:
        tried = Y[: settings.permutations + 1]
        p_values = permutation_p_values(methods, design, tried, runner, seed)
    return replace(
        result,
        validation=validate(
            design,
            names,
            predictions,
            p_values,
            subjects=pool,
            positive=settings.positive,
            seed=seed,
        ),
        confounds=find_confounds(file_properties(cohort.trees, cohort.cases), design, Y),
        cautions=plan.cautions(cohort.cases, design, copies, folds, covariates),
    )


def _tested(
    result: Study,
    design: Design,
    second: Design,
    methods: Sequence[Method],
    pool: Ints | None,
    runner: Runner,
) -> Study:
    settings = result.settings
    predictions = predict_second(methods, design, second.rows, runner, settings.seed)
    # No model has seen these labels, so permuting them needs no refit.
    rng = np.random.default_rng([settings.seed, 2])
    Y = relabellings(second.y, second.groups, settings.permutations, rng)
    p_values = {
        name: p_value(agreement(Y, values.predicted))
        for name, values in predictions.items()
        if settings.permutations
    }
    tested: Validation = validate(
        second,
        [["test"] * len(second.y)],
        predictions,
        p_values,
        subjects=pool,
        positive=settings.positive,
        seed=settings.seed,
    )
    notes = plan.set_aside_notes(result.cohort.cases, second, " of the second cohort")
    return replace(result, second=tested, cautions=[*result.cautions, *notes])


def _paper(result: Study, design: Design, runner: Runner) -> PaperResults:
    positive = result.settings.positive
    if positive is None and len(design.classes) == 2:
        positive = design.classes[int(np.bincount(design.y).argmin())]  # as findings were rarer
    samples = draw_samples(design.y, design.groups, np.random.default_rng(result.settings.seed))
    descriptions = {name: result.descriptions.vectors(name) for name in PROTOCOL_METHODS}
    code = None if positive is None else design.classes.index(positive)
    scores = run_protocol(descriptions, design.rows, design.y, samples, code, runner)
    return PaperResults(scores, len(samples), len(samples[0].trees), positive)
