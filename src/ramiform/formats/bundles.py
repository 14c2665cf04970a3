"""Which files belong together as one tree: 3D Slicer curves, or an edge list and its positions."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ramiform.formats.kinds import EDGE_LIST, format_of

_TABLE = r"\.(dat|txt|csv|tsv)(\.gz)?"
POSITIONS = re.compile(
    rf"(.*?)(node[-_ ]?(positions?|list)|nodes|positions?|vertices)(?P<after>.*){_TABLE}"
)
RESOLUTION = re.compile(rf"(.*?)(spatial[-_ ]?)?resolution(.*){_TABLE}")


@dataclass(frozen=True, slots=True)
class Bundle:
    """The files of one input. ``name`` is its main file, or its folder if that names it better."""

    name: str
    files: tuple[str, ...]
    format: str


def bundles(names: Iterable[str]) -> list[Bundle]:
    """Return the inputs of several files, or of a folder's name, among these relative paths."""
    curves, edges, tables = defaultdict(list), defaultdict(list), defaultdict(list)
    for name in names:
        kind = format_of(name)
        if kind == "slicer":
            curves[posixpath.dirname(name)].append(name)
        elif kind == "edges":
            edges[posixpath.dirname(name)].append(name)
        elif kind is None and re.search(f"{_TABLE}$", name.lower()):
            tables[posixpath.dirname(name)].append(name)
    found = [Bundle(f, tuple(sorted(files)), "slicer") for f, files in curves.items() if files[1:]]
    for folder, lists in edges.items():
        by_sample = defaultdict(list)
        for table in sorted(tables[folder]):
            by_sample[_sample(table, POSITIONS, RESOLUTION)].append(table)
        common = [t for t in by_sample["", ""] if RESOLUTION.fullmatch(_base(t))]
        for name in lists:
            sample = _sample(name, EDGE_LIST)
            assert sample is not None
            own = by_sample[sample]
            if len(lists) == 1:
                own = own + by_sample[sample[0], ""] + by_sample["", ""]
            files = tuple(dict.fromkeys([name, *own, *common]))
            found.append(Bundle(name if lists[1:] or sample[0] else folder, files, "edges"))
    return found


def _base(name: str) -> str:
    return posixpath.basename(name).lower()


def _sample(name: str, *patterns: re.Pattern[str]) -> tuple[str, str] | None:
    """Return the words before and after the one that says what a file holds."""
    for pattern in patterns:
        if match := pattern.fullmatch(_base(name)):
            after = "" if pattern is RESOLUTION else match["after"] or ""
            return match[1].strip("-_. "), after.strip("-_. ")
    return None if patterns[0] is not EDGE_LIST else (_base(name).partition(".")[0], "")
