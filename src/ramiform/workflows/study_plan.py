"""Turn a study's options and the sheet's columns into folds, baselines and cautions."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import get_args

import numpy as np

from ramiform.describe.methods import COSINE_METHODS
from ramiform.errors import InputError, UsageError
from ramiform.evaluate.confounds import USUAL, Nuisance, is_technical
from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.design import Design, DesignChoice
from ramiform.evaluate.folds import codes_of, splits, stratified_folds
from ramiform.evaluate.methods import (
    COVARIATE,
    DEFAULT_METHODS,
    Method,
    linear_method,
    method_names,
)
from ramiform.sheets.cells import column, heading_key
from ramiform.sheets.names import unified
from ramiform.sheets.subjects import subject_keys
from ramiform.tree.cohort import Case
from ramiform.tree.tree import Ints
from ramiform.wording import counted, listed

DEFAULT_FOLDS = 5
LARGE = 1_000  # beyond this many trees, the luck of one split hardly shows
MOST_PAIRED = 25_000  # trees for which the methods that compare every pair are a default
MAX_REPEATS = 100
MAX_PERMUTATIONS = 100_000
FEW_SUBJECTS = 5
_listed = partial(listed, limit=15)


def parse_folds(folds: int | str | Sequence[str]) -> int | tuple[str, ...]:
    """Return a number of folds, or the names of the columns that hold them."""
    if isinstance(folds, str):
        is_number = folds.strip().lstrip("+-").isdecimal()
        folds = int(folds) if is_number else [name for name in folds.split(",") if name.strip()]
    chosen = folds if isinstance(folds, int) else tuple(name.strip() for name in folds)
    if not chosen or (isinstance(chosen, int) and chosen < 2):
        raise UsageError("--folds takes a number of 2 or more, or the names of columns of folds.")
    return chosen


def usual_methods(design: Design, *, paper: bool) -> tuple[list[str], list[str]]:
    """Return the methods of a study that names none, and a note if some are too slow for it."""
    usual = method_names(COSINE_METHODS if paper else DEFAULT_METHODS)
    names = [name for name in usual if not (design.regress and "bayes" in name)]
    if paper or len(design.rows) <= MOST_PAIRED:
        return names, []
    slow = [name for name in names if name in COSINE_METHODS]
    note = (
        f"Left out the methods {listed(slow)}, which compare every pair of trees and are slow for "
        f"more than {MOST_PAIRED:,}. Name them with --method to have them all the same."
    )
    return [name for name in names if name not in slow], [note]


def effort(n_trees: int, repeats: int | None, permutations: int | None) -> tuple[int, int]:
    """Return the numbers of repeats and permutations, by default fewer for a large cohort."""
    usual = (1, 199) if n_trees > LARGE else (3, 999)
    repeats = usual[0] if repeats is None else repeats
    permutations = usual[1] if permutations is None else permutations
    if not 1 <= repeats <= MAX_REPEATS:
        raise UsageError(f"--repeats takes a number from 1 to {MAX_REPEATS}.")
    if not 0 <= permutations <= (most := min(MAX_PERMUTATIONS, 10**8 // n_trees)):
        raise UsageError(f"--permutations takes a number from 0 to {most:,} for this cohort.")
    return repeats, permutations


def make_folds(
    cases: Sequence[Case], design: Design, folds: int | tuple[str, ...], repeats: int, seed: int
) -> tuple[Ints, list[list[str]]]:
    """Return each tree's fold in each repeat, as (repeats, n) numbers and as names."""
    if isinstance(folds, int):
        rng = np.random.default_rng(seed)
        drawn = [stratified_folds(design.strata, design.groups, folds, rng) for _ in range(repeats)]
        return np.array(drawn), (np.array(drawn) + 1).astype(str).tolist()
    used = [cases[row] for row in design.rows]
    names = []
    for name in folds:
        cells = unified(column(used, name))
        if None in cells:
            raise InputError(
                f"its row has no fold in the column {name!r}",
                "fill the cell, or pass a number to --folds",
                used[cells.index(None)].file,
            )
        names.append([str(cell) for cell in cells])
    codes = np.array([codes_of(row) for row in names])
    for split in splits(codes, design.groups):
        if len(split.train) < 2:
            raise UsageError(
                f"Fold {names[split.repeat][split.test[0]]!r} of the column "
                f"{folds[split.repeat]!r} leaves no other subjects to train on. Give two or more "
                "folds that keep each subject together, or pass a number to --folds."
            )
    return codes, names


def subject_numbers(cases: Sequence[Case], design: DesignChoice, wanted: str | None = None) -> Ints:
    """Number the subjects. In a nested design, one id in two groups is two subjects.

    Ids that may be one person get one number, unless ``wanted`` asks for them as they are typed.
    """
    if design not in get_args(DesignChoice):
        raise UsageError(
            f"Unknown design {design!r}. Choose {listed(get_args(DesignChoice), 'or')}."
        )
    ids = subject_keys([case.subject for case in cases], wanted)
    if design == "nested":
        return codes_of([own and (own, case.label) for own, case in zip(ids, cases, strict=True)])
    return codes_of(ids)


def check_design(wanted: DesignChoice, design: Design, factor: Covariate | None) -> None:
    """Refuse a design of repeated measures for subjects that were measured once."""
    if wanted in ("paired", "longitudinal") and design.structure in ("independent", "nested"):
        if factor is not None and design.repeats(factor.values):
            return
        raise UsageError(
            f"The design is not {wanted}: no subject has trees of several labels, or of several "
            "values of --factor. Check the --subject column, or leave out --design."
        )


def read_covariates(cases: Sequence[Case], names: Sequence[str], design: Design) -> list[Covariate]:
    """Return the named columns for all cases."""
    covariates = []
    # A column that is named twice keeps its last place, so the second factor stays last.
    for name in list({heading_key(name): name for name in names[::-1]}.values())[::-1]:
        cells = column(cases, name)
        covariate = Covariate.of(name, cells)
        if is_technical(name) and not covariate.levels and not (covariate.values % 1 > 0).any():
            # Site 12 is no more a site than site 6. Many such numbers may be an order in time.
            codes = Covariate.of(name, cells, categories=True)
            covariate = codes if 2 * len(codes.levels) <= design.n_groups else covariate
        covariate.take(design.rows).check_size()
        covariates.append(covariate)
    return covariates


def factor_among(covariates: Sequence[Covariate], name: str | None) -> Covariate | None:
    """Return the covariate that is the second factor, if one was named."""
    wanted = None if name is None else heading_key(name)
    return next((each for each in covariates if heading_key(each.name) == wanted), None)


def subject_names(cases: Sequence[Case], design: Design) -> list[str]:
    """Return a name for each tree's subject: its id, with its label if the id is used again."""
    firsts = [cases[row] for row in design.rows[np.unique(design.groups, return_index=True)[1]]]
    names = [case.subject or case.name for case in firsts]
    for mark in ([case.label for case in firsts], range(1, len(firsts) + 1)):
        uses = Counter(names)
        names = [n if uses[n] == 1 else f"{n} ({m})" for n, m in zip(names, mark, strict=True)]
    return [names[group] for group in design.groups]


def covariate_methods(covariates: Sequence[Covariate], design: Design) -> list[Method]:
    """Return a baseline on each covariate alone and, if there are several, on all together."""
    features = {covariate.name: covariate.columns() for covariate in covariates}
    if len(features) > 1:
        features["+".join(features)] = np.hstack(list(features.values()))
    return [
        linear_method(COVARIATE + name, values, regress=design.regress)
        for name, values in features.items()
    ]


def cautions(cases: Sequence[Case], design: Design, copies: Ints, folds: Ints) -> list[str]:
    """Return, in plain words, what limits this study."""
    used = [cases[row] for row in design.rows]
    said = []
    if (unnamed := sum(case.subject is None for case in used)) == len(used):
        said.append(
            "No subjects were given, so each tree counts as a subject of its own. If several "
            "trees come from one patient or animal, these figures are too good: add a subject "
            "column to a sheet and run the study again."
        )
    elif unnamed:
        said.append(f"{counted(unnamed, 'tree')} without a subject count as subjects of their own.")
    said += set_aside_notes(cases, design)
    sizes = np.unique(copies[design.rows], return_counts=True)[1]
    if (sizes > 1).any():
        tracings = counted(int((sizes > 1).sum()), "tracing")
        said.append(
            f"{sizes[sizes > 1].sum()} trees are copies of {tracings}. "
            "Copies, and their subjects, were kept on one side of every split."
        )
    if any(len(s.train) + len(s.test) < len(used) for s in splits(folds, design.groups)):
        said.append(
            "The given folds split a subject, or copies of one tracing. Such trees were left out "
            "of training whenever their subject was tested."
        )
    if design.regress:
        return said
    subjects = dict(zip(design.classes, design.subjects_per_class().tolist(), strict=True))
    if lone := [name for name, n in subjects.items() if n == 1]:
        said.append(f"Classes of one subject were kept, and can never be found: {_listed(lone)}.")
    if few := [name for name, n in subjects.items() if 1 < n < FEW_SUBJECTS]:
        said.append(f"Figures are rough for classes under {FEW_SUBJECTS} subjects: {_listed(few)}.")
    return said


def scale_notes(names: Sequence[str], nuisances: Sequence[Nuisance]) -> list[str]:
    """Name the trees that seem to be in another unit, whether or not that follows the label."""
    scale = next(nuisance.covariate for nuisance in nuisances if nuisance.kind == "scale")
    notes = []
    for code, level in enumerate(scale.levels):
        if level != USUAL:
            odd = sorted(names[i] for i in np.flatnonzero(scale.values == code).tolist())
            notes.append(f"Check the unit of {listed(odd)}: {level} than the other trees.")
    return notes


def set_aside_notes(cases: Sequence[Case], design: Design, where: str = "") -> list[str]:
    """Return a sentence for each reason for which trees were set aside."""
    notes = []
    for reason, n in Counter(reason for _, reason in design.set_aside).items():
        aside = [cases[row] for row, why in design.set_aside if why == reason]
        by_class = reason.startswith("the class")
        names = sorted({str(case.label) if by_class else case.name for case in aside})
        notes.append(f"Set aside {counted(n, 'tree')}{where}, as {reason}: {_listed(names)}.")
    return notes
