"""NeuronJ's .ndf: tracings in pixels, which the file does not link to one another."""

import re

import numpy as np

from ramiform.content import as_text
from ramiform.errors import InputError
from ramiform.tree.assembly import Assembly, Points
from ramiform.tree.forest import offsets_of
from ramiform.tree.paths import from_paths

KINDS = {"apical": 4, "axon": 2, "dendrit": 3, "basal": 3}  # by a word in the name of a type
USUAL_TYPES = ("Default", "Axon", "Dendrite")
TYPE_NAMES = re.compile(r"^// Type names.*\n((?:(?!//).*\n)*+)", re.MULTILINE)


def parse(data: bytes) -> list[Assembly]:
    """Return one tree, rooted at the start of the longest tracing that starts on no other."""
    text = as_text(data).strip()
    if not text.startswith("// NeuronJ Data File"):
        raise InputError("it does not start as a NeuronJ data file does", "check its extension")
    if not text.endswith("// End of NeuronJ Data File"):
        raise InputError("its last line is missing, so it seems to be cut off", "copy it again")
    paths, kinds, kind_of_type = [], [], _kinds(text)
    for tracing in re.split(r"^// Tracing .*", text, flags=re.MULTILINE)[1:]:
        head, *segments = re.split(r"^//.*", tracing, flags=re.MULTILINE)
        values = " ".join(segments).split()
        if values:
            paths.append(np.array(values, float).reshape(-1, 2))
            kinds.append(kind_of_type.get(int(head.split()[1]), 0))
    if not paths:
        raise InputError("it holds no tracings", "trace something before saving")
    sizes = [len(path) for path in paths]
    points = Points.of(np.concatenate(paths), None, np.repeat(kinds, sizes), "px")
    offsets = offsets_of(sizes)
    return [from_paths(points, offsets, [-1] * len(paths), _root(paths, offsets))]


def _kinds(text: str) -> dict[int, int]:
    """Return the SWC type for each of the file's types, which users can rename."""
    listed = TYPE_NAMES.search(text)
    names = listed[1].splitlines()[::2] if listed else USUAL_TYPES  # each is followed by a colour
    return {
        number: next((kind for word, kind in KINDS.items() if word in name.lower()), 0)
        for number, name in enumerate(names)
    }


def _root(paths: list[np.ndarray], offsets: np.ndarray) -> int:
    """Return the first point of the trunk: from the longest tracing, go to the one it starts on."""
    from scipy.spatial import KDTree

    xy, owner = np.concatenate(paths), np.repeat(np.arange(len(paths)), np.diff(offsets))
    steps = [np.linalg.norm(np.diff(path, axis=0), axis=1) for path in paths]
    reach = np.median(np.concatenate([*steps, [0]]))  # a click lands within a step of its mark
    at = max(range(len(paths)), key=lambda i: (steps[i].sum(), *paths[i][0]))
    index, seen = KDTree(xy), set()
    while at not in seen:
        seen.add(at)
        near = [i for i in index.query_ball_point(paths[at][0], reach) if owner[i] != at]
        hosts = [i for i in near if i != offsets[owner[i]]]
        if hosts:
            at = owner[min(hosts, key=lambda i: (np.linalg.norm(xy[i] - paths[at][0]), *xy[i]))]
    return int(offsets[at])
