"""What labels are: classes, in their natural order, or a number to be predicted."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np

from ramiform.errors import InputError, UsageError
from ramiform.sheets.cells import parse_numbers
from ramiform.sheets.names import CONTROL
from ramiform.tree.tree import Floats

Task = Literal["auto", "classify", "regress"]
MAX_LEVELS = 5  # up to this many distinct numbers may be classes, such as doses or stages
MAX_CODES = 10  # and this many if they count up from 0 or 1, as grades do
MIN_PER_CODE = 5  # and more of those too, if each has about this many subjects
SHARED = 0.8  # the share of subjects that must have another subject in their class
QUANTITY = re.compile(r"\b(age|years?|months?|weeks?|days?|weight|mass|height|bmi|dose|time)\b")
CATEGORY = re.compile(r"\b(class|group|diagnosis|category|(geno|pheno|sub)?type|cluster|site)\b")
# As "35 y", DICOM's "035Y", "62%" and "P14".
WITH_UNIT = re.compile(r"(?P<before>[^\W\d]*+) ?(?P<number>[-+−]?\d[\d.,]*+) ?(?P<after>\D*+)")
NUMBER_LIKE = re.compile(r"[-+−]?[\d.,'’ ]+([eE][-+]?\d+)?")


def class_order(name: str) -> tuple[bool, list[str], str]:
    """Sort controls first, and "E9" before "E14". A difference is the later less the earlier."""
    parts = re.split(r"(\d+)", name.casefold())
    padded = [part.zfill(20) if k % 2 else part for k, part in enumerate(parts)]
    return not CONTROL.fullmatch(name.casefold()), padded, name


def numeric_target(
    labels: Sequence[str],
    task: Task = "auto",
    subjects: Sequence[Hashable] | None = None,
    heading: str | None = None,
) -> Floats | None:
    """Return the labels as numbers if they are to be regressed on, or None for classes.

    subjects: of each label, since one person's many trees make no class. heading: the column's.
    """
    if task not in ("auto", "classify", "regress"):
        raise UsageError(f"Unknown task {task!r}. Choose auto, classify or regress.")
    if task == "classify" or (task == "auto" and len(set(labels)) <= 2):
        return None
    heading = (heading or "").casefold().replace("_", " ")
    is_quantity = task == "regress" or QUANTITY.search(heading) is not None
    pairs = set(zip(labels, range(len(labels)) if subjects is None else subjects, strict=True))
    sizes = np.array(list(Counter(label for label, _ in pairs).values()))
    are_shared = sizes.mean() >= 2 and sizes[sizes > 1].sum() >= SHARED * sizes.sum()
    may_be_codes = task == "auto" and are_shared
    if not may_be_codes:
        labels = _without_unit(labels, is_quantity)
    if task == "auto" and not mostly_numbers(labels):
        return None
    if may_be_codes and (
        len(sizes) <= MAX_LEVELS or (CATEGORY.search(heading) and not is_quantity)
    ):
        return None
    try:
        values = parse_numbers(labels, "label")
    except InputError as error:
        if may_be_codes and len(sizes) <= MAX_CODES:  # as the layers 1, 2/3, 4, 5, 6a and 6b
            return None
        raise InputError(error.cause, f"{error.remedy}, or pass --task classify") from None

    codes = np.unique(values)
    count_up = codes[0] in (0, 1) and (np.diff(codes) == 1).all()
    are_full = len(codes) <= MAX_CODES or np.median(sizes) >= MIN_PER_CODE
    return None if may_be_codes and count_up and are_full and not is_quantity else values


def _without_unit(labels: Sequence[str], is_quantity: bool) -> Sequence[str]:
    """Return the bare numbers if all labels have one unit, and otherwise the labels.

    A word before the number makes a name, such as "Tm1", unless this is known to be a quantity.
    """
    parts = [match for label in labels if (match := WITH_UNIT.fullmatch(label))]
    units = {(part["before"].casefold(), part["after"].casefold()) for part in parts}
    if len(parts) < len(labels) or len(units) != 1 or (parts[0]["before"] and not is_quantity):
        return labels
    return [part["number"] for part in parts]


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Say whether a column is meant to hold numbers, though a few cells may be mistyped."""
    return 2 * sum(NUMBER_LIKE.fullmatch(cell) is not None for cell in cells) > len(cells)
