"""Conditions on labels, subjects and a sheet's columns, such as "sex=f" and "age>=40"."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ramiform.errors import UsageError
from ramiform.search.signatures import COLUMN, NUMBER, TEXT, Signatures, cell_value
from ramiform.sheets.cells import heading_key, need_column
from ramiform.tree.tree import Bools, Floats, Ints
from ramiform.wording import counted

CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*", re.DOTALL)
ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
LARGEST_EXACT = 1e15  # longer numbers are codes, which differ in digits that a float drops
NO_FIELD = ""

Where = str | Sequence[str]


@dataclass(frozen=True)
class Condition:
    column: str
    relation: str
    key: int
    number: float

    @classmethod
    def parse(cls, text: str) -> "Condition":
        match = CONDITION.fullmatch(text)
        if match is None or match[3].startswith(("<", ">", "=")):
            raise UsageError(
                f"{text!r} is not a condition. Write COLUMN=VALUE, with =, !=, <, <=, > or >=, "
                "and put it in quotes."
            )
        key, number = cell_value(match[3])
        if match[2] in ORDERS and np.isnan(number):
            raise UsageError(f"{text!r} compares with {match[3]!r}, which is not a number.")
        return cls(match[1], match[2].replace("==", "="), key, number)

    @classmethod
    def all_of(cls, where: Where) -> list["Condition"]:
        return [cls.parse(text) for text in ([where] if isinstance(where, str) else where)]

    def holds(self, keys: Ints, numbers: Floats) -> Bools:
        if self.relation in ORDERS:
            return ORDERS[self.relation](numbers, self.number)
        equal = (keys == self.key) | ((numbers == self.number) & (abs(self.number) < LARGEST_EXACT))
        return equal if self.relation == "=" else ~equal


def fields_named(parts: Sequence[Signatures], column: str) -> list[str]:
    """Return the fields that a column's name may mean, the closest first.

    Sheets that were added at different times may spell one heading in several ways.
    """
    names = {field: field.removeprefix(COLUMN) for part in parts for field in part.fields}
    found = [field for field, name in names.items() if heading_key(name) == heading_key(column)]
    if not found:
        return fields_named(parts, need_column(dict.fromkeys(names.values()), column))
    return sorted(found, key=lambda field: (field == names[field], names[field] != column, field))


def cells_of(part: Signatures, fields: Sequence[str]) -> tuple[Ints, Floats]:
    """Return each row's key and number, from the first of the fields that it has."""
    keys, numbers = part[TEXT + fields[0]], part[NUMBER + fields[0]]
    for field in fields[1:]:
        numbers = np.where(keys, numbers, part[NUMBER + field])
        keys = np.where(keys, keys, part[TEXT + field])
    return keys, numbers


def with_roles(parts: Sequence[Signatures], roles: Mapping[str, str]) -> Sequence[Signatures]:
    """Return the parts with their labels or subjects taken from other columns, or from "none"."""
    for role, column in roles.items():
        fields = [NO_FIELD] if column.lower() == "none" else fields_named(parts, column)
        names = TEXT + role, NUMBER + role
        own = [dict(zip(names, cells_of(part, fields), strict=True)) for part in parts]
        parts = [Signatures({**p.arrays, **a}, p.dead) for p, a in zip(parts, own, strict=True)]
    return parts


def select(parts: Sequence[Signatures], where: Where) -> tuple[list[Bools], list[str]]:
    """Return each part's live rows that meet all conditions, and notes for the user.

    Several "=" conditions on one column are alternatives.
    """
    clauses = defaultdict(list)
    for number, condition in enumerate(Condition.all_of(where)):
        alone = None if condition.relation == "=" else number
        clauses[heading_key(condition.column), alone].append(condition)
    masks, notes = [part.live for part in parts], []
    for conditions in clauses.values():
        fields, unread = fields_named(parts, conditions[0].column), 0
        for i, part in enumerate(parts):
            keys, numbers = cells_of(part, fields)
            masks[i] = masks[i] & np.any([c.holds(keys, numbers) for c in conditions], axis=0)
            if conditions[0].relation in ORDERS:
                unread += int(np.count_nonzero(np.isnan(numbers) & part.live))
        if unread:
            column = conditions[0].column
            notes.append(f"Passed over {counted(unread, 'tree')} with no number for {column!r}.")
    if clauses and not any(mask.any() for mask in masks):
        notes.append("No tree meets the conditions.")
    return masks, notes
