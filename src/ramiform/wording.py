"""Notes, and counts and lists as messages spell them."""

from collections.abc import Sequence
from typing import Literal

# "no roles": a source has neither labels nor subjects. "logged": the user has been shown it.
NoteKind = Literal["plain", "no roles", "logged"]


class Note(str):
    """A sentence for the user. Code that treats some notes apart goes by ``kind``, not wording."""

    kind: NoteKind

    def __new__(cls, text: str, kind: NoteKind = "plain") -> "Note":
        note = super().__new__(cls, text)
        note.kind = kind
        return note


def kind_of_note(note: str) -> NoteKind:
    return note.kind if isinstance(note, Note) else "plain"


def counted(count: int, noun: str) -> str:
    """Return "1 piece" or "2 pieces"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], word: str = "and", limit: int = 5) -> str:
    """Return "'a', 'b' and 'c'", with a count in place of those past ``limit``."""
    shown = [f"'{name}'" for name in names[:limit]]
    if len(names) > limit:
        shown.append(f"{len(names) - limit:,} more")
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
