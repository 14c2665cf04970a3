"""Which subject ids may be one person, though a typist or a spreadsheet has left them unequal.

Such ids keep their spellings. They only stay on one side of every split, since joining two people
costs a little power and splitting one gives a false result.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from ramiform.sheets.names import EXACT, ColumnChoice, spelling_key
from ramiform.wording import listed

DECIMAL = re.compile(r"\d+[.,]\d+")
SCIENTIFIC = re.compile(r"\d(?:[.,](\d{1,20}))?e\+\d\d")  # Excel's form of 12 digits or more
PIECE = re.compile(r"\d+|[^\d\-_./#:,]+")
ACCENT = re.compile("[\u0300-\u036f]")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def subject_keys(subjects: Sequence[str | None], wanted: str | None = None) -> list[str | None]:
    """Return keys that are equal for ids such as "007" and "7", or "P-01" and "p1".

    wanted: the text of ``--subject``, which may ask for the ids exactly as they are typed.
    """
    if ColumnChoice.parse(wanted).exact:
        return list(subjects)
    keys = _keys({subject for subject in subjects if subject})
    return [keys[subject] if subject else None for subject in subjects]


def alike_subjects_note(
    subjects: Sequence[str | None], wanted: str | None, heading: str
) -> list[str]:
    """Return a note on the ids that :func:`subject_keys` joins, if there are any."""
    ids = sorted({subject for subject in subjects if subject})
    alike = defaultdict(list)
    for subject, key in zip(ids, subject_keys(ids, wanted), strict=True):
        alike[key].append(subject)
    groups = ["' = '".join(own[:3]) for own in alike.values() if len(own) > 1]
    if not groups:
        return []
    return [
        f"Subjects that may be one are never split between training and testing: {listed(groups)}. "
        f'--subject "{heading}:{EXACT}" takes them as different.'
    ]


def _keys(ids: Collection[str]) -> dict[str, str]:
    plain = {subject: _without_accents(spelling_key(subject)) for subject in ids}
    pieces = {subject: _pieces(text) for subject, text in plain.items()}
    keys = {subject: " ".join(own) or plain[subject] for subject, own in pieces.items()}

    # Excel turns 3-1 into "3-Jan" or "Mar-01", by country.
    dates = {_as_date(own) for own in pieces.values() if not set(own).isdisjoint(MONTHS)} - {None}
    for subject, own in pieces.items():
        if dates and (date := _as_date(own)) in dates:
            keys[subject] = f"date {date}"

    # It also rounds a long number, and the lost digits cannot be told.
    rounded = {text: match for text in plain.values() if (match := SCIENTIFIC.fullmatch(text))}
    if rounded:
        digits = max(len(match[1] or "") for match in rounded.values())
        values = {float(text.replace(",", ".")) for text in rounded}
        for subject, text in plain.items():
            if text in rounded or text.isdecimal():
                value = float(f"{float(text.replace(',', '.')):.{digits}e}")
                keys[subject] = f"about {value}" if value in values else keys[subject]
    return keys


def _without_accents(text: str) -> str:
    return text if text.isascii() else ACCENT.sub("", unicodedata.normalize("NFD", text))


def _pieces(text: str) -> list[str]:
    """Return an id's numbers, without the zeros that a spreadsheet drops, and its words."""
    if DECIMAL.fullmatch(text):
        text = text.rstrip("0")
    return [piece.lstrip("0") or "0" for piece in PIECE.findall(text)]


def _as_date(pieces: Sequence[str]) -> tuple[str, ...] | None:
    numbers = [str(MONTHS.index(piece) + 1) if piece in MONTHS else piece for piece in pieces]
    is_pair = len(numbers) == 2 and all(map(str.isdecimal, numbers))
    return tuple(sorted(numbers)) if is_pair else None
