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
    if task == "classify" or (task == "auto" and not mostly_numbers(labels)):
        return None
    pairs = set(zip(labels, range(len(labels)) if subjects is None else subjects, strict=True))
    sizes = np.array(list(Counter(label for label, _ in pairs).values()))
    are_shared = sizes.mean() >= 2 and sizes[sizes > 1].sum() >= SHARED * sizes.sum()
    if task == "auto" and (len(sizes) <= 2 or (are_shared and len(sizes) <= MAX_LEVELS)):
        return None
    may_be_codes = task == "auto" and are_shared
    try:
        values = parse_numbers(labels, "label")
    except InputError as error:
        if may_be_codes and len(sizes) <= MAX_CODES:  # as the layers 1, 2/3, 4, 5, 6a and 6b
            return None
        raise InputError(error.cause, f"{error.remedy}, or pass --task classify") from None

    codes = np.unique(values)
    count_up = codes[0] in (0, 1) and (np.diff(codes) == 1).all()
    are_full = len(codes) <= MAX_CODES or np.median(sizes) >= MIN_PER_CODE
    is_quantity = QUANTITY.search((heading or "").casefold().replace("_", " "))
    return None if may_be_codes and count_up and are_full and not is_quantity else values


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Say whether a column is meant to hold numbers, though a few cells may be mistyped."""
    return 2 * sum(NUMBER_LIKE.fullmatch(cell) is not None for cell in cells) > len(cells)
