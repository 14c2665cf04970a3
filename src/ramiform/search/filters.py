"""Conditions on labels, subjects and a sheet's columns, such as "sex=f" and "age>=40"."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ramiform.errors import UsageError
from ramiform.search.signatures import COLUMN, NUMBER, SUBJECT, TEXT, Signatures, cell_value
from ramiform.sheets.cells import heading_key, need_column
from ramiform.sheets.names import find_name, needs_its_column, tidy
from ramiform.tree.cohort import Case
from ramiform.tree.tree import Bools, Floats, Ints
from ramiform.wording import counted, listed

CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*", re.DOTALL)
ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
LARGEST_EXACT = 1e15  # longer numbers are codes, which differ in digits that a float drops
NO_FIELD = ""

Where = str | Sequence[str]
Cases = Callable[[Ints], Iterable[Case]]  # the cases that have these ids


@dataclass(frozen=True)
class Filter:
    column: str
    relation: str
    text: str
    key: int
    number: float

    @classmethod
    def parse(cls, text: str) -> "Filter":
        match = CONDITION.fullmatch(text)
        if match is None or match[3].startswith(("<", ">", "=")):
            raise UsageError(
                f"{text!r} is not a condition. Write COLUMN=VALUE, with =, !=, <, <=, > or >=, "
                "and put it in quotes."
            )
        key, number = cell_value(match[3])
        if match[2] in ORDERS and np.isnan(number):
            raise UsageError(f"{text!r} compares with {match[3]!r}, which is not a number.")
        return cls(match[1], match[2].replace("==", "="), tidy(match[3]), key, number)

    @classmethod
    def all_of(cls, where: Where) -> list["Filter"]:
        return [cls.parse(text) for text in ([where] if isinstance(where, str) else where)]

    def resembles(self, keys: Ints, numbers: Floats) -> Bools:
        """Say which cells hold the value in any spelling, or as the same number."""
        return (keys == self.key) | ((numbers == self.number) & (abs(self.number) < LARGEST_EXACT))

    def spellings_meant(self, texts: set[str]) -> set[str]:
        """Return those that the value stands for, of the texts that resemble it."""
        meant = {text for text in texts if text and find_name(self.text, [text])}
        # Where no cell says "NA" or "-" itself, it stands for any missing value.
        return meant if meant or self.key else texts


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


def subject_keys_of(part: Signatures) -> Ints:
    """Return each row's key for its subject, or 0. Ids such as "007" and "7" share one."""
    numbers = part[NUMBER + SUBJECT]
    is_number = (numbers > 0) & (numbers < LARGEST_EXACT)
    return np.where(is_number, numbers.view(np.int64), part[TEXT + SUBJECT])


def select(
    parts: Sequence[Signatures], where: Where, cases: Cases, *, to_erase: bool = False
) -> tuple[list[Bools], list[str]]:
    """Return each part's live rows that meet all conditions, and notes for the user.

    Several "=" conditions on one column are alternatives.

    to_erase: "=" holds only for the very same text, and "!=" not even for another spelling.
    """
    clauses = defaultdict(list)
    for number, condition in enumerate(Filter.all_of(where)):
        alone = None if condition.relation == "=" else number
        clauses[heading_key(condition.column), alone].append(condition)
    masks, notes = [part.live for part in parts], []
    for conditions in clauses.values():
        column = conditions[0].column
        fields, unread = fields_named(parts, column), 0
        spared: set[str] = set()
        for i, part in enumerate(parts):
            cells = _Cells(part, fields, cases)
            met = np.any([cells.meet(c, to_erase, spared) for c in conditions], axis=0)
            masks[i] = masks[i] & met
            if conditions[0].relation in ORDERS:
                unread += int(np.count_nonzero(np.isnan(cells.numbers) & part.live))
        if unread:
            notes.append(f"Passed over {counted(unread, 'tree')} with no number for {column!r}.")
        if alike := sorted(spared - {"", *(condition.text for condition in conditions)}):
            notes.append(
                f"Kept the trees whose {column} is {listed(alike, 'or')}, which only resembles "
                f"{conditions[0].text!r}. To erase them, spell it exactly so."
            )
    if clauses and not any(mask.any() for mask in masks):
        notes.append("No tree meets the conditions.")
    return masks, notes


class _Cells:
    """One column of a part. Its keys are quick but blur spellings, which only the cases hold."""

    def __init__(self, part: Signatures, fields: Sequence[str], cases: Cases) -> None:
        self.keys, self.numbers = cells_of(part, fields)
        self._part, self._fields, self._cases = part, fields, cases

    def meet(self, condition: Filter, to_erase: bool, spared: set[str]) -> Bools:
        """Say which rows meet a condition, and add to ``spared`` the texts that are in doubt."""
        if condition.relation in ORDERS:
            return ORDERS[condition.relation](self.numbers, condition.number)
        equal = condition.resembles(self.keys, self.numbers)
        if to_erase or needs_its_column(condition.text):
            rows = np.flatnonzero(equal & self._part.live)
            texts = [self._text(case) for case in self._cases(self._part["id"][rows])]
            meant = set(texts)
            if needs_its_column(condition.text):
                meant = condition.spellings_meant(meant)
            if to_erase:
                spared |= meant
            if to_erase and condition.relation == "=":
                meant = {condition.text}
            equal[rows] = [text in meant for text in texts]
        return equal if condition.relation == "=" else ~equal

    def _text(self, case: Case) -> str:
        texts = (
            case.columns.get(field.removeprefix(COLUMN))
            if field.startswith(COLUMN)
            else getattr(case, field)
            for field in self._fields
        )
        return tidy(next(filter(None, texts), None))
