"""What the text of a sheet's headings and cells means: columns and numbers."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from ramiform.errors import InputError, UsageError
from ramiform.sheets.names import ColumnChoice, name_key, stated, stated_in_column
from ramiform.tree.cohort import Case
from ramiform.tree.tree import Floats
from ramiform.wording import listed

# Usual headings. The second pattern counts only if nothing matches the first.
USUAL = {
    "label": (
        r"(label|class|group|diagnosis)(id)?",
        r"labels|classes|groups|(class|group)(name|label)",
    ),
    "subject": (
        r"(subject|patient|animal|donor)(id)?|id(subject|patient|animal|donor)",
        r"(subject|subj|patient|pat|animal|donor|participant|individual|mouse|rat)"
        r"(s|id|no|nr|num|number|code)?",
    ),
}
CASES_TRIED = 20
# A typeset minus, and the full-width forms of East Asian keyboards.
TYPED = {0x2212: "-", **{code + 0xFEE0: chr(code) for code in b"+,-.0123456789"}}
PLAIN_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)(e[-+]?\d++)?", re.IGNORECASE)
BRACKETS = re.compile(r"[(（\[][^()（）\[\]]*[)）\]]\s*$")  # a unit, or a remark
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}


def heading_key(heading: str) -> str:
    """Return what is left of a heading without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold()) or heading


def _bare_key(heading: str) -> str:
    return heading_key(BRACKETS.sub("", heading))


def find_column(names: Iterable[str], wanted: str) -> str | None:
    """Return the heading that is ``wanted``, or differs only in case, spaces and punctuation."""
    names = list(names)
    if wanted in names:
        return wanted
    wanted = ColumnChoice.parse(wanted).column or wanted
    found = [name for name in names if heading_key(name) == heading_key(wanted)]
    if len(found) > 1:
        raise UsageError(f"{wanted!r} could be column {listed(found, 'or')}. Give its exact name.")
    return found[0] if found else None


def need_column(names: Iterable[str], wanted: str) -> str:
    """Return the column that a user means, as "Age (y)" for "age", or say which there are."""
    names = list(names)
    if (found := find_column(names, wanted)) is not None:
        return found
    wanted = ColumnChoice.parse(wanted).column or wanted
    bare = [name for name in names if _bare_key(name) == heading_key(wanted)]
    if len(bare) == 1:
        return bare[0]
    there = f"The columns are {listed(names, limit=30)}." if names else "Give a sheet that has it."
    raise UsageError(f"There is no column {wanted!r}. {there}")


def choose_column(names: Sequence[str], role: str, wanted: str | None) -> str | None:
    """Return the column for ``role``, "label" or "subject": the one wanted, or the usual one."""
    if wanted is not None:
        return None if wanted.lower() == "none" else need_column(names, wanted)
    found = candidates(names, role)
    if len(found) > 1:
        raise UsageError(
            f"The {role} could be in column {listed(found, 'or')}. Choose one with --{role}."
        )
    return found[0] if found else None


def candidates(names: Sequence[str], role: str) -> list[str]:
    """Return the headings that are usual for ``role``. A repeated one is like "label (2)"."""
    bare = {name: _bare_key(name) for name in names}
    found = ([n for n in names if re.fullmatch(pattern, bare[n])] for pattern in USUAL[role])
    return next(filter(None, found), [])


def cell(columns: Mapping[str, str], wanted: str) -> str | None:
    """Return one row's text in a column, or None if it is absent or blank."""
    return stated(columns.get(find_column(columns, wanted) or ""))


def column(cases: Sequence[Case], wanted: str) -> list[str | None]:
    """Return each case's text in a column that must exist, with None for blanks."""
    return stated_in_column(cells_of(cases, wanted))


def cells_of(cases: Sequence[Case], wanted: str) -> list[str | None]:
    """Return each case's cell as it was typed. Their sheets may spell the heading differently."""
    headings = list({name: None for case in cases for name in case.columns})
    if wanted not in headings and not any(heading_key(h) == heading_key(wanted) for h in headings):
        wanted = need_column(headings, wanted)
    return [case.columns.get(find_column(case.columns, wanted) or "") for case in cases]


def heading_of(cases: Sequence[Case], role: str, wanted: str | None = None) -> str | None:
    """Return the heading that the cases' labels or subjects came from, if that can be told."""
    some = list(islice((case for case in cases if getattr(case, role)), CASES_TRIED))
    fitting = [
        heading
        for heading in (some[0].columns if some else ())
        if all(name_key(c.columns.get(heading, "")) == name_key(getattr(c, role)) for c in some)
    ]
    named = [h for h in fitting if wanted and find_column([h], wanted)]
    return next(iter([*named, *candidates(fitting, role), *fitting]), None)


def parse_numbers(cells: Sequence[str | None], name: str) -> Floats:
    """Return a column's numbers, with NaN for blanks.

    The decimal mark, dot or comma, is settled by the whole column. A column whose only marks are
    like that of 1,234 could mean two things, and is refused.
    """
    texts = [_without_grouping(stated(text) or "") for text in cells]
    marks = {_decimal_mark(text) for text in texts} - {None}
    if not marks:
        unsure = next((text for text in texts if "," in text), None)
        if unsure is not None and GROUPED[","].fullmatch(unsure):
            raise InputError(
                f"{unsure!r} in column {name!r} could have a decimal comma or a thousands comma",
                "write the numbers with a decimal dot and no thousands mark",
            )
    values = np.full(len(texts), np.nan)
    for i, text in enumerate(texts):
        # Where both marks are in use for decimals, either is taken as one.
        mark = _decimal_mark(text) or (next(iter(marks)) if len(marks) == 1 else None)
        other = {".": ",", ",": "."}.get(mark or "")
        if other and GROUPED[other].fullmatch(text.partition(mark or "")[0]):
            text = text.replace(other, "")
        text = text.replace(",", ".")
        if text and not (PLAIN_NUMBER.fullmatch(text) and np.isfinite(float(text))):
            raise InputError(
                f"{cells[i]!r:.60} in column {name!r} is not a number",
                "correct that cell or empty it",
            )
        values[i] = float(text or "nan")
    return values


def _without_grouping(text: str) -> str:
    return re.sub(r"(?<=\d)[ '’](?=\d{3}(\D|$))", "", text.translate(TYPED))


def _decimal_mark(text: str) -> str | None:
    """Return the decimal mark that this number proves, if it proves one."""
    if "." in text and "," in text:
        return max(".,", key=text.rfind)
    for mark, other in (".,", ",."):
        if text.count(mark) > 1:
            return other
        if mark in text and not GROUPED[mark].fullmatch(text):
            return mark
    return None
