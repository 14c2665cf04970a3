"""Which cells of a column name the same class or subject, and which name none.

A cell is read in the light of its whole column: "-" is no value beside "tumour", but is a class
beside "+". The user has the last word, by what follows the column's name (:class:`ColumnChoice`).
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ramiform.wording import listed

# What R, pandas, Excel and people write for "no value". "None" can be a treatment.
BLANKS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "-", "--", "–", "—", "?"]
)
# Some of those are classes, if another name in the column is one of their kind.
SIGN = re.compile(r"[+±]+|[+-]/[+-]|\+ve|pos(itive)?")
ALLELE = re.compile(
    r"wt|wild.?type|het(ero.*)?|hom(o|oz.*)?|hemi.*|hypomorph.*|flox.*|[+-]/[+-]|\+"
)
TRANSMITTER = re.compile(r"da|5-?ht|ach|gaba|glu")
CLASS_BESIDE = {**dict.fromkeys(["-", "--", "–", "—"], SIGN), "null": ALLELE, "na": TRANSMITTER}
CONTROL = re.compile(r"(control|con|ctrl|ctl|normal|healthy|sham|vehicle|wt|wild.?type)s?")
# Pairs of alleles, as in "Aa", "AaBb" and "Db/db". Their letter case says which is dominant.
GENOTYPE = re.compile(r"(?:([a-z])/?\1[;,]?){1,6}|([a-z][a-z\d]{0,7})/\2")
DASHES = dict.fromkeys(map(ord, "‐‑–—−"), "-")
PLAIN_NAME = re.compile(r"[A-Za-z0-9_/+-]*")
NAME_LIST = re.compile(r"[^()\[\]]+,[^()\[\]]+")
EXACT = "exact"


@dataclass(frozen=True)
class ColumnChoice:
    """What ``--label`` or ``--subject`` asks for: COLUMN, COLUMN:exact or COLUMN:NAME,NAME.

    exact: each spelling is a name of its own, and only an empty cell is none.
    names: these are the names. Other spellings of them count as them, and anything else as none.
    """

    column: str | None = None
    exact: bool = False
    names: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str | None) -> "ColumnChoice":
        column, _, rule = (text or "").rpartition(":")
        if column and rule.strip().lower() == EXACT:
            return cls(column, exact=True)
        if column and NAME_LIST.fullmatch(rule):
            return cls(column, names=tuple(filter(None, map(tidy, rule.split(",")))))
        return cls(text)


@dataclass(frozen=True)
class Names:
    """One column's names: that of each distinct cell, or None, and notes on what was decided."""

    of: Mapping[str | None, str | None]
    notes: list[str]


def read_names(
    cells: Iterable[str | None],
    role: str = "label",
    wanted: str | None = None,
    heading: str | None = None,
    *,
    are_names: bool = False,
) -> Names:
    """Read a column of labels or subjects. The result does not depend on the order of the cells.

    wanted: the text of ``--label`` or ``--subject``. heading: the column's, for the notes.
    are_names: the cells were read before, so none of them stands for a missing value.
    """
    choice, cells = ColumnChoice.parse(wanted), Counter(cells)
    texts: Counter[str] = Counter()
    for cell, count in cells.items():
        texts[tidy(cell)] += count
    del texts[""]

    names: dict[str, str | None]
    if choice.exact:
        names = {text: text for text in texts}
    elif choice.names:
        names = {text: _listed_name(text, choice.names) for text in texts}
    else:
        blank = () if are_names else blanks_among(texts)
        counts = {text: count for text, count in texts.items() if text not in blank}
        names = dict.fromkeys(blank) | _spellings(counts, genotypes=role != "subject")

    notes = _notes(names, role, choice, heading or choice.column or "COLUMN")
    return Names({None: None} | {cell: names.get(tidy(cell)) for cell in cells}, notes)


def tidy(text: str | None) -> str:
    """Return the text with plain single spaces, and accents in one form."""
    return unicodedata.normalize("NFC", " ".join((text or "").split()))


def stated(text: str | None) -> str | None:
    """Return a lone cell's text, tidied, or None if it stands for no value."""
    text = tidy(text)
    return None if text.casefold() in BLANKS else text


def stated_in_column(cells: Iterable[str | None]) -> list[str | None]:
    """Return a column's texts, tidied, with None for those that stand for no value."""
    texts = list(map(tidy, cells))
    blank = blanks_among(set(texts))
    return [None if text in blank else text for text in texts]


def blanks_among(texts: Collection[str]) -> set[str]:
    """Return those of a column's tidied texts that stand for no value."""
    blank = {text for text in texts if text.casefold() in BLANKS}
    if not any(text.casefold() in CLASS_BESIDE for text in blank):
        return blank
    others = {name_key(text) for text in texts if text not in blank}

    def is_class(word: str) -> bool:
        if word == "null" and len(others) == 1 and all(map(CONTROL.fullmatch, others)):
            return True
        return word in CLASS_BESIDE and any(map(CLASS_BESIDE[word].fullmatch, others))

    return {text for text in blank if not is_class(text.casefold())}


def name_key(name: str) -> str:
    """Return a key that is equal for names that differ in case, spaces, a full stop or ".0"."""
    return _cased_key(name).casefold()


def needs_its_column(name: str) -> bool:
    """Say whether :func:`stated` and :func:`name_key` alone may mistake this name."""
    return tidy(name).casefold() in CLASS_BESIDE or bool(GENOTYPE.fullmatch(name_key(name)))


def keys_may_blur(names: Collection[str]) -> bool:
    """Say whether a column with these names may hold others, which their keys do not show."""
    hides_class = not blanks_among({*names, *CLASS_BESIDE}).issuperset(CLASS_BESIDE)
    return hides_class or len(names) == 1 or any(map(needs_its_column, names))


def unified(names: Sequence[str | None]) -> list[str | None]:
    """Return the names with one spelling for each class."""
    return list(map(read_names(names, are_names=True).of.__getitem__, names))


def find_name(name: str, known: Collection[str]) -> str | None:
    """Return the one of the ``known`` classes that ``name`` spells, if there is one."""
    if name in known:
        return name
    if GENOTYPE.fullmatch(name_key(name)):
        known = [other for other in known if _cased_key(other) == _cased_key(name)]
    return _listed_name(name, known)


def _listed_name(text: str, names: Collection[str]) -> str | None:
    if text in names:
        return text
    found = [name for name in names if spelling_key(name) == spelling_key(text)]
    return found[0] if len(found) == 1 else None


def _cased_key(name: str) -> str:
    if PLAIN_NAME.fullmatch(name):  # as nearly every one of a million ids is
        return name
    key = re.sub(r"[\s\u200b-\u200f\ufeff]", "", unicodedata.normalize("NFKC", name))
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", key).removesuffix(".")


def spelling_key(name: str) -> str:
    """Return :func:`name_key`, which cannot change as libraries store it, with plain dashes."""
    key = name_key(name)
    return key if key.isascii() else key.translate(DASHES)


def _spellings(counts: Mapping[str, int], genotypes: bool) -> dict[str, str | None]:
    """Map each name to the commonest of its spellings."""
    alike = defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name.isupper(), name)):
        alike[spelling_key(name)].append(name)
    cased = {key: set(map(_cased_key, own)) for key, own in alike.items() if len(own) > 1}
    varied = {key for key, forms in cased.items() if len(forms) > 1} if genotypes else set()
    # Where "XY" is also typed "xy", "XX" and "xx" are no more than that.
    is_careless = not all(map(GENOTYPE.fullmatch, varied))

    def case_matters(key: str) -> bool:
        if not GENOTYPE.fullmatch(key):
            return len(key) == 1 and len(alike) == 1  # "B" against "b"
        has_mixed = any(not (form.isupper() or form.islower()) for form in cased[key])
        return has_mixed or not is_careless

    best: dict[str, str] = {}
    spelled: dict[str, str | None] = {}
    for key, own in alike.items():
        apart = key in varied and case_matters(key)
        for name in own:
            spelled[name] = best.setdefault(_cased_key(name) if apart else key, name)
    return spelled


def _notes(
    names: Mapping[str, str | None], role: str, choice: ColumnChoice, heading: str
) -> list[str]:
    merged = sorted(
        f"{text}' as '{name}" for text, name in names.items() if name not in (None, text)
    )
    blank = sorted(text for text, name in names.items() if name is None)
    notes = []
    if merged:
        notes.append(f"Took the {role} {listed(merged)}.")
    if blank:
        notes.append(f"Took {listed(blank)} as no {role}.")
    if choice.exact or choice.names:
        return notes
    if notes:
        notes[-1] += f' --{role} "{heading}:{EXACT}" takes each as it is typed.'

    if role == "subject":
        return notes
    kept = sorted({name for name in names.values() if name is not None})
    uses = Counter(map(name_key, kept))
    apart = [name for name in kept if uses[name_key(name)] > 1]
    if doubtful := apart + [
        name for name in kept if name.casefold() in BLANKS and name not in apart
    ]:
        notes.append(
            f"Took {listed(doubtful)} as {'classes' if doubtful[1:] else 'a class'}. If that is "
            f'wrong, list the classes, as in --{role} "{heading}:ONE,OTHER".'
        )
    return notes
