"""Which trees a study can use, and which of them count as one independent subject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError, UsageError
from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.folds import class_counts, codes_of
from ramiform.evaluate.target import Task, class_order, numeric_target
from ramiform.sheets.cells import heading_of
from ramiform.sheets.names import find_name
from ramiform.tree.cohort import Case
from ramiform.tree.tree import Bools, Ints
from ramiform.wording import listed

MIN_SUBJECTS_TO_REGRESS = 5
QUARTILES = (0.25, 0.5, 0.75)

DesignChoice = Literal["auto", "nested", "paired", "longitudinal"]
Structure = Literal["independent", "nested", "paired", "partly paired", "longitudinal"]


@dataclass(frozen=True, eq=False)
class Design:
    """The trees in use.

    rows: their indices in the cohort, in an order that depends only on their content.
    y: their class codes, or their numbers if ``classes`` is empty.
    groups: their subjects, joined wherever two subjects hold copies of one tracing.
    set_aside: the cohort index of each other tree, and the reason.
    """

    rows: Ints
    y: NDArray[Any]
    groups: Ints
    classes: tuple[str, ...]
    set_aside: tuple[tuple[int, str], ...] = ()

    @property
    def regress(self) -> bool:
        return not self.classes

    @property
    def n_groups(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    @property
    def labels(self) -> list[Any]:
        """Return each tree's class by name, or its number."""
        return self.y.tolist() if self.regress else [self.classes[code] for code in self.y]

    @property
    def strata(self) -> Ints:
        """Return the classes or, for numbers, a few bands of about equally many trees."""
        if not self.regress:
            return self.y
        return np.searchsorted(np.quantile(self.y, QUARTILES), self.y)

    @property
    def stratum_names(self) -> tuple[str, ...]:
        if not self.regress:
            return self.classes
        bands = (self.y[self.strata == band] for band in range(len(QUARTILES) + 1))
        return tuple(f"{y.min():g} to {y.max():g}" if len(y) else "" for y in bands)

    @property
    def structure(self) -> Structure:
        """Return how the subjects relate to the labels."""
        has_several = self._has_several(self.y)
        if not has_several.any():
            return "independent" if self.n_groups == len(self.y) else "nested"
        if self.regress:
            return "longitudinal"
        return "paired" if has_several.all() else "partly paired"

    def repeats(self, values: NDArray[Any]) -> bool:
        """Say whether any subject's trees differ in these values, as they do over visits."""
        return bool(self._has_several(np.nan_to_num(values)).any())

    def _has_several(self, values: NDArray[Any]) -> Bools:
        first = np.unique(self.groups, return_index=True)[1]
        return np.bincount(self.groups, values != values[first][self.groups]) > 0

    def subjects_per_class(self) -> Ints:
        counts = (class_counts(self.y, self.groups) > 0).sum(axis=0)
        return np.pad(counts, (0, len(self.classes) - len(counts)))

    def without(self, drop: Bools, reason: str) -> "Design":
        """Set some of the trees aside."""
        aside = tuple((row, reason) for row in self.rows[drop].tolist())
        groups = codes_of(self.groups[~drop].tolist())
        return Design(self.rows[~drop], self.y[~drop], groups, self.classes, self.set_aside + aside)

    def find_class(self, name: str) -> str:
        """Return the class that the user means, whatever the letter case."""
        if (known := find_name(name, self.classes)) is not None:
            return known
        choice = f"Choose from: {', '.join(self.classes)}." if self.classes else "Leave it out."
        raise UsageError(f"--positive names {name!r}, which is not a class of this study. {choice}")


def design_study(
    cases: Sequence[Case],
    rows: Ints,
    groups: Ints,
    *,
    task: Task = "auto",
    keep_rare: bool = False,
    covariates: Sequence[Covariate] = (),
) -> Design:
    """Choose among ``rows`` the trees that can be validated on, and adjusted for ``covariates``."""
    labelled, labels = _labelled(cases, rows, groups, covariates)
    numbers = numeric_target(labels, task, labelled.groups.tolist(), heading_of(cases, "label"))
    if numbers is not None:
        if labelled.n_groups < MIN_SUBJECTS_TO_REGRESS or np.ptp(numbers) == 0:
            raise InputError(
                f"predicting a number needs {MIN_SUBJECTS_TO_REGRESS} or more subjects whose "
                "values differ",
                "add subjects, or name another column with --label",
            )
        return replace(labelled, y=numbers)

    classes = np.array(sorted(set(labels), key=class_order))
    code = {name: number for number, name in enumerate(classes.tolist())}
    y = np.array([code[name] for name in labels])
    design = replace(labelled, y=y, classes=tuple(classes.tolist()))
    rare = design.subjects_per_class() < 2
    if np.count_nonzero(~rare) < 2:
        raise _too_few_classes(design, rare)
    if keep_rare:
        return design
    if task == "auto" and 2 * np.count_nonzero(rare[y]) > len(y):
        raise InputError(
            "most trees have a label that no other subject has, so the labels do not look like "
            f"classes: {listed(classes[rare].tolist())}",
            "write a quantity as plain numbers, name another column with --label, or pass "
            "--task classify to study only the classes that subjects share",
        )
    design = design.without(rare[y], "the class has only one subject")
    return replace(
        design, y=(np.cumsum(~rare) - 1)[design.y], classes=tuple(classes[~rare].tolist())
    )


def design_test(
    cases: Sequence[Case],
    rows: Ints,
    groups: Ints,
    training: Design,
    covariates: Sequence[Covariate] = (),
) -> Design:
    """Choose among ``rows`` the trees that are a fair second test of ``training``."""
    stated = [covariate for covariate in covariates if not covariate.missing[rows].all()]
    design, labels = _labelled(cases, rows, groups, stated)
    if training.regress:
        design = replace(design, y=np.asarray(numeric_target(labels, "regress")))
    else:
        code: dict[str | None, int] = {name: c for c, name in enumerate(training.classes)}
        known = {label: find_name(label, training.classes) for label in set(labels)}
        y = np.array([code.get(known[label], -1) for label in labels], np.int64)
        design = replace(design, y=y, classes=training.classes)
        design = design.without(y < 0, "the class is not among those trained on")
    seen = np.isin(groups[design.rows], groups[training.rows])
    design = design.without(seen, "the subject, or a copy of the tree, is in the training cohort")
    if len(design.rows) == 0 or (training.regress and np.ptp(design.y) == 0):
        reasons = sorted({reason for _, reason in design.set_aside}) or ["all have one value"]
        raise InputError(
            f"the trees of the second cohort cannot be tested on: {'; or '.join(reasons)}",
            "give it the same labels as the first, and other subjects under other ids",
        )
    return design


def _labelled(
    cases: Sequence[Case], rows: Ints, groups: Ints, covariates: Sequence[Covariate]
) -> tuple[Design, list[str]]:
    """Return the trees that have a label and every covariate, and their labels."""
    labels = [cases[row].label for row in rows]
    everything = Design(rows, np.zeros(len(rows), np.int64), groups[rows], ())
    missing = np.array([label is None for label in labels], bool)
    design = everything.without(missing, "there is no label")

    def n_labels() -> int:
        return len({cases[row].label for row in design.rows})

    for covariate in covariates:
        needed = min(n_labels(), 2)
        reason = f"the column {covariate.name!r} is empty"
        design = design.without(covariate.missing[design.rows], reason)
        if n_labels() < needed:
            raise InputError(
                f"{reason} for so many trees that no two labels are left to compare",
                "fill its cells, or do not adjust for it",
            )
    return design, [str(cases[row].label) for row in design.rows]


def _too_few_classes(design: Design, rare: Bools) -> InputError:
    if len(design.classes) == 1:
        return InputError(
            f"every tree has the label {design.classes[0]!r}, so there is nothing to compare",
            "add trees of another class, name another column with --label, or pass --label none "
            "to explore the trees without labels",
        )
    names = [name for name, is_rare in zip(design.classes, rare, strict=True) if is_rare]
    return InputError(
        "a study needs two classes with two or more subjects each, and these classes have one: "
        + listed(names, limit=10)
        + " (copies of one tracing count as one subject)",
        "add subjects, merge classes, or check the --label and --subject columns",
    )
