"""The one list of methods: what each sees of a tree, and the commands that offer it."""

from dataclasses import dataclass
from typing import Literal

DEFAULT_METHOD = "shape"  # it cannot learn how a specimen was mounted


@dataclass(frozen=True)
class MethodEntry:
    """One way to describe a tree.

    family: branch words; the paper's vectors, compared by cosine; or a few numbers.
    sees_lengths: whether a tree in another unit would look different.
    """

    title: str
    family: Literal["words", "cosine", "numbers"]
    sees_lengths: bool = False
    searches: bool = True


METHODS = {
    "shape": MethodEntry("Branch words, ignoring position and orientation", "words", True),
    "auto": MethodEntry("Branch words, from all that the files hold", "words", True),
    "topology": MethodEntry("Branch words, from the branching pattern alone", "words"),
    "prufer": MethodEntry("Prüfer string, tf-idf by term, nearest neighbours", "cosine"),
    "prufer-position": MethodEntry(
        "Prüfer string, tf-idf by position, nearest neighbours", "cosine"
    ),
    "dfse": MethodEntry("Depth-first string, tf-idf by term, nearest neighbours", "cosine"),
    "dfse-position": MethodEntry(
        "Depth-first string, tf-idf by position, nearest neighbours", "cosine"
    ),
    "rmatrix": MethodEntry("Ramification matrix, nearest neighbours", "cosine"),
    "rmatrix-bayes": MethodEntry(
        "Ramification matrix, Bayes rule on two elements", "numbers", searches=False
    ),
    "size": MethodEntry("Size alone: total length and number of tips", "numbers", True),
}
WORD_METHODS = tuple(name for name, entry in METHODS.items() if entry.family == "words")
COSINE_METHODS = tuple(name for name, entry in METHODS.items() if entry.family == "cosine")
SEARCH_METHODS = tuple(name for name, entry in METHODS.items() if entry.searches)
LENGTH_METHODS = tuple(name for name, entry in METHODS.items() if entry.sees_lengths)
