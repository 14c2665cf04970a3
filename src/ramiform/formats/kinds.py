"""Which reader a file's name calls for."""

import re
import zlib
from collections.abc import Mapping
from importlib import import_module

import numpy as np

from ramiform.content import gunzipped
from ramiform.errors import InputError
from ramiform.tree.assembly import Assembly

# Suffix -> format. Each format is a module of this package with ``parse(data)``.
FORMATS = {
    ".swc": "swc",
    ".eswc": "swc",
    ".nwk": "newick",
    ".newick": "newick",
    ".tre": "newick",
    ".tree": "newick",
    ".traces": "snt",
    ".asc": "neurolucida",
    ".ndf": "neuronj",
    ".rsml": "rsml",
    ".vtp": "vtp",
    ".mrk.json": "slicer",
    ".graphml": "graphml",
    ".edges": "edges",
    ".edgelist": "edges",
    ".parquet": "parquet",
}
KNOWN_SUFFIXES = tuple(FORMATS)
# What is taken from a folder. A Parquet file there is more likely a table of results.
TREE_SUFFIXES = tuple(suffix for suffix in FORMATS if suffix != ".parquet")
# An edge list is a plain table, known by a word in its name: the words before and after it.
EDGE_LIST = re.compile(
    r"(|.*[-_. \d])(?:edge[-_ ]?list|edges)(?P<after>|[-_ \d][^.]*)\.(?:dat|txt|csv|tsv)(?:\.gz)?"
)
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, zlib.error)


def suffix_of(name: str, suffixes: tuple[str, ...] = TREE_SUFFIXES) -> str | None:
    """Return the first of ``suffixes`` that ends the name, in any case and gzipped or not."""
    name = name.lower()
    if not name.endswith(suffixes):
        name = name.removesuffix(".gz")
    return next(filter(name.endswith, suffixes), None)


def format_of(name: str) -> str | None:
    """Return the tree format that a file's name implies."""
    if suffix := suffix_of(name, KNOWN_SUFFIXES):
        return FORMATS[suffix]
    return "edges" if EDGE_LIST.fullmatch(re.split(r"[/\\]", name.lower())[-1]) else None


def parse_trees(data: bytes | Mapping[str, bytes], format: str | None) -> list[Assembly]:
    """Return the trees in a file's bytes, or in several named files', with what was repaired."""
    if format is None:
        raise InputError(
            "its extension is not that of a tree file", f"use one of {', '.join(TREE_SUFFIXES)}"
        )
    try:
        reader = import_module(f"ramiform.formats.{format}")
        with np.errstate(all="ignore"):  # absurd numbers are refused once the points are known
            made: list[Assembly] = (
                reader.parse(gunzipped(data))
                if isinstance(data, bytes)
                else reader.parse_parts({name: gunzipped(part) for name, part in data.items()})
            )
    except InputError:
        raise
    except MALFORMED as error:
        # A reader takes its format's structure for granted; this is where a breach is reported.
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"it is not valid {format} ({detail[:120]})", "export it again") from None
    return made
