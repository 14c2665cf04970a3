"""Fit a model once, and apply it later."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ramiform.classify.model import Model, is_model
from ramiform.classify.novelty import lacks
from ramiform.classify.prediction import Prediction, assess, conclude
from ramiform.describe.methods import DEFAULT_METHOD
from ramiform.describe.words.profiles import profile_trees
from ramiform.describe.words.vocabulary import METHODS, check_method
from ramiform.display import Tabular, table_of
from ramiform.errors import InputError, UsageError
from ramiform.evaluate.target import Task
from ramiform.files import OutputFile
from ramiform.runner import Runner
from ramiform.sheets.subjects import subject_keys
from ramiform.tree.cohort import Cohort
from ramiform.tree.cuts import Cut, cut_cohort
from ramiform.wording import counted, listed
from ramiform.workflows.doubtful import trusted
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, open_source, source_name

if TYPE_CHECKING:
    import polars as pl

BATCH_TREES = 512
FEW_SUBJECTS = 5
OLD_MODEL = "This model misses many trees of an unfamiliar kind. Train it again to flag them."


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """A ``model``, the ``cohort`` that was read for it, and ``notes`` for the user."""

    model: Model
    cohort: Cohort
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Trained {repr(self.model).removeprefix('<')}"


@dataclass(frozen=True, eq=False, repr=False)
class Predicted(Tabular):
    """The predictions, and the cohort whose ``log`` says what became of each input."""

    predictions: list[Prediction]
    cohort: Cohort

    def to_table(self) -> "pl.DataFrame":
        """Return a Polars table with a row for each prediction."""
        return table_of([one.to_row() for one in self.predictions], "file", "subject", "label")

    def __repr__(self) -> str:
        unusual = sum(one.unusual for one in self.predictions)
        return f"<{counted(len(self.predictions), 'prediction')}; {unusual:,} unusual>"


def train(
    source: Source,
    out: str | Path | None = None,
    *,
    method: str = DEFAULT_METHOD,
    label: str | None = None,
    subject: str | None = None,
    task: Task = "auto",
    priors: str = "equal",
    cut: Cut | None = None,
    include_doubtful: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    runner: Runner | None = None,
) -> Trained:
    """Fit a model to all labelled trees of a source.

    It does not say how well the model does on new subjects: a :func:`study` does.

    Parameters
    ----------
    source
        Labelled trees: a folder, archive, sheet, library or :class:`Cohort`.
    out
        Where to save the model, if anywhere.
    method
        What the model may see: "shape", "auto" (position and orientation too) or "topology".
    label, subject
        The columns to use, or "none". By default they are found by their usual names.
    task
        Whether numeric labels are classes ("classify") or a quantity ("regress").
    priors
        Take the classes as equally common ("equal"), or as common as in the source ("training").
    cut
        The part of each tree to use. The model remembers it.
    include_doubtful
        Also use the tracings that are probably wrong, and that nobody has checked.
    overwrite
        Replace a file at ``out`` that is not a model.
    seed
        The seed of the random choice of words and inner folds.
    runner
        Where the work runs, and who is told of its progress.

    Returns
    -------
    Trained
        The model, the cohort as it was read, and notes for the user.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> trees = [ramiform.grow_tree(rng, order=order) for order in [2, 4] * 6]
    >>> trained = ramiform.train(ramiform.cohort_of(trees, ["small", "large"] * 6), "ducts.model")
    >>> ramiform.predict("ducts.model", trees[1]).predictions[0].predicted
    'large'
    """
    # These bring SciPy, which predicting does without.
    from ramiform.evaluate.copies import find_copies
    from ramiform.evaluate.design import design_study
    from ramiform.evaluate.folds import codes_of, join_groups
    from ramiform.tree.canonical import canonical_forms

    check_method(method)
    output = None
    if out is not None:
        # Nobody edits a model, so its content is record enough.
        output = OutputFile(Path(out), "train", overwrite=overwrite, is_replaceable=is_model)
        output.check(input_files(source))
    cohort = open_source(source, label=label, subject=subject, runner=runner)
    cohort = cut_cohort(trusted(cohort, include_doubtful), cut)
    cases = cohort.cases
    if not len(cohort) and cohort.refused:
        raise cohort.refused[0].error or InputError("no tree could be read")
    if all(case.label is None for case in cases):
        remedy = "put each class in a folder of its own, or give a sheet with a label column"
        raise InputError("there are no labels to learn", remedy, source_name(source))
    subjects = codes_of(subject_keys(cohort.subjects, subject))
    copies = find_copies(cohort.trees, canonical_forms(cohort.trees, runner=runner), cases)
    groups = join_groups(subjects, copies)
    design = design_study(cases, np.arange(len(cases)), groups, task=task, keep_rare=True)
    profiles = list(profile_trees(cohort.trees, runner=runner)[design.rows])
    model = Model.fit(
        profiles,
        design.y,
        design.groups,
        classes=design.classes,
        files=[cases[row].name for row in design.rows],
        method=method,
        priors=priors,
        seed=seed,
        cut=cut,
    )
    if output is not None:
        with output.writing(input_files(source, cohort)) as draft:
            model.save(draft)

    notes = []
    if design.set_aside:
        names = listed([cases[row].name for row, _ in design.set_aside])
        notes.append(f"Left out {counted(len(design.set_aside), 'tree')} without a label: {names}.")
    if not design.regress:
        sizes = zip(design.classes, design.subjects_per_class(), strict=True)
        if few := [name for name, size in sizes if size < FEW_SUBJECTS]:
            notes.append(
                f"Probabilities are rough: under {FEW_SUBJECTS} subjects in {listed(few)}."
            )
    has = np.array([profile.has for profile in profiles])
    patchy = int(np.bitwise_or.reduce(has) & ~np.bitwise_and.reduce(has)) & METHODS[method]
    if unused := lacks(patchy & ~model.learner.vocabulary.uses):
        notes.append(f"The model does not use {unused}, which only some trees have.")
    return Trained(model, cohort, tuple(notes))


def predict(
    model: Model | Trained | str | Path,
    source: Source,
    out: str | Path | None = None,
    *,
    per_subject: bool = False,
    label: str | None = None,
    subject: str | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Predicted:
    """Apply a model to each tree of a source.

    Parameters
    ----------
    model
        A :class:`Model`, its file, or what :func:`train` returned.
    source
        Trees or images, with or without labels.
    out
        A CSV file for the predictions, if any.
    per_subject
        Pool a subject's trees of one label, or of none, into one prediction.
    label, subject
        The columns to use, or "none". By default they are found by their usual names.
    overwrite
        Replace a file at ``out`` that is not an earlier, unedited table of predictions.
    runner
        Where the work runs, and who is told of its progress.

    Returns
    -------
    Predicted
        A :class:`Prediction` for each tree or subject, and the cohort as it was read.
    """
    if isinstance(model, Trained):
        model = model.model
    elif not isinstance(model, Model):
        model = Model.load(model)
    output = None if out is None else _table_output(Path(out), overwrite)
    if output is not None:
        output.check(input_files(source))
    runner = runner or Runner()
    cohort = open_source(source, label=label, subject=subject, runner=runner, one_unit=False)
    cohort = cut_cohort(cohort, model.cut, model.learner.vocabulary.unit or None)
    if model.novelty.outliers is None:
        cohort = replace(cohort, notes=(*cohort.notes, OLD_MODEL))
    cases = cohort.cases
    if not len(cohort):
        return Predicted([], cohort)
    if per_subject and all(case.subject is None for case in cases):
        raise UsageError("--per-subject needs subjects. Name the sheet's column with --subject.")
    profiles = list(profile_trees(cohort.trees, runner=runner))
    batches = [profiles[i : i + BATCH_TREES] for i in range(0, len(profiles), BATCH_TREES)]
    done = runner.local().map(partial(assess, model), batches, "Predicting")
    assessed = list(chain.from_iterable(done))

    pools = defaultdict(list)
    for i, case in enumerate(cases):
        pools[(case.subject, case.label) if per_subject and case.subject else i].append(i)
    predictions = [
        conclude(model, [cases[i] for i in rows], [assessed[i] for i in rows])
        for rows in pools.values()
    ]
    if output is not None:
        from ramiform.report.tables import write_csv

        with output.writing(input_files(source, cohort)) as draft:
            write_csv([prediction.to_row() for prediction in predictions], draft)
    return Predicted(predictions, cohort)


def _table_output(out: Path, overwrite: bool) -> OutputFile:
    if out.suffix.lower() != ".csv":
        raise UsageError(f"Predictions are written as CSV. Give {out} the suffix .csv.")
    return OutputFile(out, "predict", overwrite=overwrite)
