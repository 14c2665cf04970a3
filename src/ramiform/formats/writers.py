"""The formats that trees are written in, and names for the files."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from pathlib import Path

from ramiform.errors import UsageError
from ramiform.files import replacing
from ramiform.formats.kinds import KNOWN_SUFFIXES, format_of, suffix_of
from ramiform.tree.cohort import Case
from ramiform.tree.tree import Tree, check_tree

# Format -> suffix. Each text format's module has ``<format>_text(tree)``.
WRITTEN = {
    "swc": ".swc",
    "newick": ".nwk",
    "graphml": ".graphml",
    "vtp": ".vtp",
    "parquet": ".parquet",
}
MAX_NAME_BYTES = 200
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


def written_format(name: str) -> str:
    """Return the format that a name such as "newick", ".nwk" or "a.nwk" stands for."""
    kind = name.lower() if name.lower() in WRITTEN else format_of(f".{name}")
    if kind not in WRITTEN or name.lower().endswith(".gz"):
        raise UsageError(f"Trees cannot be written as {name!r}. Choose from {', '.join(WRITTEN)}.")
    return kind


def tree_bytes(tree: Tree, format: str) -> bytes:
    """Return the content of a file in one of the text formats."""
    text: str = getattr(import_module(f"ramiform.formats.{format}"), f"{format}_text")(tree)
    return text.encode()


def write_tree(tree: Tree, path: str | Path) -> None:
    """Write one tree to a file, in the format that its extension names.

    Parameters
    ----------
    tree
        The tree to write.
    path
        A name that ends in .swc, .nwk, .graphml, .vtp or .parquet. A file of that name is replaced,
        but stays whole if writing fails.
    """
    check_tree(tree)
    path = Path(path)
    kind = written_format(path.name)
    with replacing(path) as draft:
        if kind == "parquet":
            from ramiform.formats.parquet import write_parquet

            write_parquet([tree], [Case(path.name)], draft)
        else:
            draft.write_bytes(tree_bytes(tree, kind))


def output_names(cases: Sequence[Case], suffix: str) -> list[str]:
    """Return a relative path for each case that mirrors its place among the inputs.

    The paths stay inside their folder, and differ even where letter case is ignored.
    """
    places = [_steps(case.origin or case.file) for case in cases]
    levels = zip(*(place[:-1] for place in places), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))

    def name(case: Case, place: list[str], *, short: bool) -> str:
        *folders, last = place[shared:]
        if short:
            ending = suffix_of(last, KNOWN_SUFFIXES) or Path(last).suffix
            last = re.sub(rf"{re.escape(ending)}(\.gz)?$", "", last, flags=re.IGNORECASE)
        number = "" if case.part is None else f"_{case.part}"
        return "/".join([*map(_safe, folders), _safe(last) + number])

    pairs = list(zip(cases, places, strict=True))
    stems = [name(case, place, short=True) for case, place in pairs]
    uses = Counter(stem.casefold() for stem in stems)
    names: list[str] = []
    taken: Counter[str] = Counter()
    for stem, (case, place) in zip(stems, pairs, strict=True):
        chosen = stem if uses[stem.casefold()] == 1 else name(case, place, short=False)
        while taken[chosen.casefold()]:
            taken[chosen.casefold()] += 1
            chosen = f"{chosen}-{taken[chosen.casefold()]}"
        taken[chosen.casefold()] += 1
        names.append(chosen + suffix)
    return names


def _steps(origin: str) -> list[str]:
    if os.name != "nt":
        return origin.split("/")
    # Origins are in lower case on Windows, and resolving one gives the file's own spelling back.
    return re.split(r"[/\\]", os.path.realpath(origin) if Path(origin).is_absolute() else origin)


def _safe(step: str) -> str:
    """Return a name that every system allows, and that is neither hidden nor a way upwards."""
    step = re.sub(r'^[.~]|[\\<>:"|?*\x00-\x1f]|[. ]$', "_", step)
    if WINDOWS_DEVICE.match(step):
        step = f"_{step}"
    return step.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore") or "_"
