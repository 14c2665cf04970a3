"""The study: can these trees be told apart, how surely, and by what?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ramiform.describe.size import log_sizes
from ramiform.describe.words.embedding import Embedding
from ramiform.errors import UsageError
from ramiform.evaluate.copies import content_order, find_copies, shape_keys
from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.design import DesignChoice, design_study, design_test
from ramiform.evaluate.folds import join_groups
from ramiform.evaluate.methods import (
    Descriptions,
    method_names,
)
from ramiform.evaluate.overview import overview
from ramiform.evaluate.study import Protocol, Study, StudySettings
from ramiform.evaluate.target import Task
from ramiform.report.study_folder import MAIN_FILES, study_folder
from ramiform.runner import Runner
from ramiform.sheets.cells import column
from ramiform.tree.cohort import Cohort
from ramiform.tree.cuts import Cut
from ramiform.workflows import study_plan as plan
from ramiform.workflows import study_steps as steps
from ramiform.workflows.doubtful import trusted
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, joined, open_source, source_name, with_trees


def study(
    source: Source,
    out: str | Path | None = None,
    *,
    methods: Sequence[str] | None = None,
    label: str | None = None,
    subject: str | None = None,
    positive: str | None = None,
    covariates: Sequence[str] = (),
    factor: str | None = None,
    design: DesignChoice = "auto",
    cut: Cut | None = None,
    test: Source | None = None,
    folds: int | str | Sequence[str] = plan.DEFAULT_FOLDS,
    repeats: int | None = None,
    permutations: int | None = None,
    k: int | None = None,
    protocol: Protocol = "default",
    task: Task = "auto",
    per_subject: bool = False,
    keep_rare: bool = False,
    include_doubtful: bool = False,
    name: str | None = None,
    overwrite: bool = False,
    seed: int = 0,
    runner: Runner | None = None,
) -> Study:
    """Find out whether groups of trees can be told apart, or whether the trees predict a number.

    Trees without labels get a map, clusters, outliers and near-duplicates instead.

    Parameters
    ----------
    source
        Tree files, images, a folder, an archive, a sheet, a library or a :class:`Cohort`.
    out
        The folder for the report and its tables. Without it, nothing is written.
    methods
        The methods to compare. The first gives the answer; by default it is "shape".
    label, subject
        The sheet's columns, or "none". By default they are found by their usual names.
    positive
        The class for which sensitivity and specificity are given.
    covariates
        Columns to adjust every test for, such as the site or the age. A tree with an empty cell in
        one of them, or in ``factor``, is set aside.
    factor
        The column of a second factor, such as the stage or the visit. It is adjusted for, and it
        and its interaction with the label are tested in each measure.
    design
        "nested" if one id in two groups means two subjects; "paired" or "longitudinal" if it means
        one. With "auto", p holds under both readings.
    cut
        The part of each tree to study.
    test
        A second cohort, on which models of the whole first one are tested once.
    folds
        The number of random folds, or the columns that hold them.
    repeats, permutations
        How many random splits, and how many shuffles for p. By default 3 and 999; over 1,000
        trees, 1 and 199.
    k
        The number of neighbours of the paper's methods. By default it is chosen in training.
    protocol
        "paper" adds the experiment of the 2009 paper.
    task
        Whether numeric labels are classes ("classify") or a number ("regress").
    per_subject
        Score one prediction for a subject's trees of one label.
    keep_rare
        Keep the classes that have only one subject.
    include_doubtful
        Also use the tracings that are probably wrong, and that nobody has checked.
    name
        The report's title.
    overwrite
        Replace files in ``out`` that no study wrote.
    seed
        The seed of every random choice.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    Study
        Its ``verdict`` is "yes", "weak", "no" or "confounded".
    """
    if protocol not in ("default", "paper"):
        raise UsageError(f"Unknown protocol {protocol!r}. Choose default or paper.")
    runner = runner or Runner()
    names = method_names([methods] if isinstance(methods, str) else methods or ())
    left_out: list[str] = []
    covariates = [covariates] if isinstance(covariates, str) else list(covariates)
    columns = [*covariates, *filter(None, [factor])]
    folds = plan.parse_folds(folds)
    output = None if out is None else study_folder(out, overwrite=overwrite)
    if output is not None:
        output.check(MAIN_FILES, input_files(source))  # fail before the long work, not after it

    cohort = trusted(_open(source, label, subject, cut, runner), include_doubtful)
    n_first = len(cohort)
    repeats, permutations = plan.effort(n_first, repeats, permutations)
    if test is not None:
        cohort = joined(cohort, trusted(_open(test, label, subject, cut, runner), include_doubtful))
    cases, described = cohort.cases, Descriptions(cohort.trees, runner)
    order = content_order(shape_keys(described.forms), described.sizes[:, 0], cases)
    rows = order[order < n_first]
    copies = find_copies(runner.track(cohort.trees, "Looking for copies"), described.forms, cases)
    subjects = plan.subject_numbers(cases, design, subject)
    groups = join_groups(subjects, copies)

    used = None
    if any(cases[row].label is not None for row in rows):
        needed = [Covariate.of(each, column(cases, each)) for each in columns]
        used = design_study(cases, rows, groups, task=task, keep_rare=keep_rare, covariates=needed)
    elif positive or columns or test is not None or protocol == "paper" or methods:
        raise UsageError(
            "These trees have no labels, so there is nothing to validate. Put each class in a "
            "folder of its own, give a sheet with a label column, or drop the options."
        )
    profiles = described.profiles[rows]
    vectors = Embedding.fit(profiles, "shape", seed).transform(profiles)
    survey = overview(
        vectors, log_sizes(described.sizes[rows]), copies[rows], clusters=used is None, seed=seed
    )
    settings = StudySettings(name or source_name(source), seed, cut=cut)
    result = Study(settings, cohort, described, rows, survey)

    if used is not None:
        if protocol == "paper" and used.regress:
            raise UsageError("The paper's protocol compares classes, and these labels are numbers.")
        if not methods:
            names, left_out = plan.usual_methods(used, paper=protocol == "paper")
        chosen = [described.method(each, regress=used.regress, k=k) for each in names]
        others = plan.read_covariates(cases, columns, used)
        chosen += plan.covariate_methods(others, used)
        settings = replace(
            result.settings,
            methods=tuple(method.name for method in chosen),
            folds=min(folds, used.n_groups) if isinstance(folds, int) else folds,
            repeats=repeats if isinstance(folds, int) else len(folds),
            permutations=permutations,
            positive=None if positive is None else used.find_class(positive),
            k=k,
            protocol=protocol,
            per_subject=per_subject,
            test=None if test is None else source_name(test),
            covariates=tuple(covariates),
            factor=factor,
            design=design,
        )
        second = None
        if test is not None:
            second = design_test(cases, order[order >= n_first], groups, used, others)
        result = replace(result, settings=settings)
        pool = subjects if per_subject else None
        own = [covariate.take(used.rows) for covariate in others]
        plan.check_design(design, used, plan.factor_among(own, factor))
        result = steps.cross_validated(result, used, chosen, copies, pool, own, runner)
        result = steps.measured(result, used, own, runner)
        result = replace(result, cautions=[*result.cautions, *left_out])
        if second is not None:
            result = steps.tested_on_second(result, used, second, chosen, pool, others, runner)
        if protocol == "paper":
            result = replace(result, paper=steps.paper_results(result, used, runner))

    if output is not None:
        from ramiform.report.study import write_study

        write_study(result, output, runner, [*input_files(source, cohort), *input_files(test)])
    return result


def _open(
    source: Source, label: str | None, subject: str | None, cut: Cut | None, runner: Runner
) -> Cohort:
    cohort = open_source(source, label=label, subject=subject, cut=cut, runner=runner)
    return with_trees(cohort, source_name(source))
