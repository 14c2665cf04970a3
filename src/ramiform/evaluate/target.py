"""What labels are: classes, in their natural order, or a number to be predicted."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ramiform.errors import InputError, UsageError
from ramiform.sheets.cells import parse_numbers
from ramiform.tree.tree import Floats

Task = Literal["auto", "classify", "regress"]
MAX_CODES = 10  # up to this many distinct numbers are taken for class codes, such as grades
MIN_PER_CODE = 5  # and more of them too, if they are 0 or 1 upwards and have this many trees each
CONTROL = re.compile(r"(control|con|ctrl|ctl|normal|healthy|sham|vehicle|wt|wild.?type)s?")
NUMBER_LIKE = re.compile(r"[-+−]?[\d.,'’ ]+([eE][-+]?\d+)?")


def class_order(name: str) -> tuple[bool, list[str], str]:
    """Sort controls first, and "E9" before "E14". A difference is the later less the earlier."""
    parts = re.split(r"(\d+)", name.casefold())
    padded = [part.zfill(20) if k % 2 else part for k, part in enumerate(parts)]
    return not CONTROL.fullmatch(name.casefold()), padded, name


def numeric_target(labels: Sequence[str], task: Task = "auto") -> Floats | None:
    """Return the labels as numbers if they are to be regressed on, or None for classes."""
    if task not in ("auto", "classify", "regress"):
        raise UsageError(f"Unknown task {task!r}. Choose auto, classify or regress.")
    if task == "classify":
        return None
    if task == "auto" and (len(set(labels)) <= MAX_CODES or not mostly_numbers(labels)):
        return None
    try:
        values = parse_numbers(labels, "label")
    except InputError as error:
        raise InputError(error.cause, f"{error.remedy}, or pass --task classify") from None
    codes, counts = np.unique(values, return_counts=True)
    numbered = codes[0] in (0, 1) and (np.diff(codes) == 1).all()
    return None if task == "auto" and numbered and np.median(counts) >= MIN_PER_CODE else values


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Say whether a column is meant to hold numbers, though a few cells may be mistyped."""
    return 2 * sum(NUMBER_LIKE.fullmatch(cell) is not None for cell in cells) > len(cells)
