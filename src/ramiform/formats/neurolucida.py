"""Neurolucida ASC: nested lists of points, with "|" between the branches of a fork."""

import re
from dataclasses import dataclass

import numpy as np

from ramiform.content import as_text
from ramiform.errors import InputError
from ramiform.tree.assembly import FAR_END, Assembly, Points, assemble, soma_of
from ramiform.tree.linking import walked
from ramiform.tree.tree import SOMA, Bools, Floats, Ints
from ramiform.wording import counted

KINDS = {"cellbody": SOMA, "axon": 2, "dendrite": 3, "apical": 4}
MAX_DEPTH = 100_000
MAX_OUTLINES = 2_000
SECTION_GAP = 5.0  # µm: outlines of one soma in different planes may lie this far apart
LARGEST_SOMA = 100.0  # µm in radius
STEM_REACH = 5.0  # a neurite that starts within this many soma radii grows from the soma
NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
TOKEN = re.compile(
    rf"\(\s*+({NUMBER})[\s,]++({NUMBER})[\s,]++({NUMBER})(?:[\s,]++({NUMBER}))?+(?:\s++[A-Z][-\w]*+)?\s*+\)"
    r"|;[^\n]*+|\"[^\"]*+\"|[()<>|]|[^\s()<>|;\",]++"
)
# A contour is a soma by its (CellBody) keyword or by its name. A name that only contains the word,
# such as "Soma layer", counts where nothing else does; "Somatosensory cortex" never.
SOMA_NAME = re.compile(r"\"(cell[ _]?body|soma)[\W\d_]*\"", re.IGNORECASE)
SOMA_WORD = re.compile(r"(?<![a-z])(cell[ _]?body|soma)(?![a-z])", re.IGNORECASE)
PERHAPS_SOMA = -1


@dataclass(slots=True)
class _List:
    """An open bracket. One that starts with a word, such as a marker, or a spine, is no branch."""

    fork: int  # the point from which its branches start
    last: int
    ignored: bool
    fresh: bool = True


def parse(data: bytes) -> list[Assembly]:
    """Return a tree for each cell: its axons and dendrites, hung from the centre of its soma."""
    text = as_text(data)
    rows: list[tuple[str, ...]] = []
    parent: list[int] = []
    kinds: list[int] = []
    stack: list[_List] = []
    kind = 0

    def refuse(cause: str, place: int) -> InputError:
        return InputError(cause, "export it again", line=text.count("\n", 0, place) + 1)

    for match in TOKEN.finditer(text):
        token = match[0]
        top = stack[-1] if stack else None
        if token[0] == ";":
            continue
        if match[1]:
            if top and not top.ignored:
                rows.append(match.groups("0"))
                parent.append(top.last)
                top.last = len(parent) - 1
        elif token in ("(", "<"):
            if len(stack) >= MAX_DEPTH:
                raise refuse(f"it is nested deeper than the limit of {MAX_DEPTH:,}", match.start())
            at = top.last if top else -1
            stack.append(_List(at, at, token == "<" or bool(top and top.ignored)))
        elif top is None:
            if token in (")", ">"):
                raise refuse("a bracket closes that was never opened", match.start())
        elif token in (")", ">"):
            stack.pop()
            if not stack:
                kinds += [kind] * (len(parent) - len(kinds))
                kind = 0
        elif token == "|":
            top.last = top.fork
        elif top.fresh and not top.ignored:
            if len(stack) == 1 and token[0] == '"':
                kind = _kind_named(token)
            elif re.match(NUMBER, token):
                raise refuse("a point does not have x, y, z and a diameter", match.start())
            else:
                top.ignored = True
                if len(stack) == 2 and not stack[0].ignored:
                    kind = KINDS.get(token.lower(), kind)
        if top:
            top.fresh = False
    if stack:
        raise refuse(
            "a bracket is never closed, so the file seems to be cut off", len(text.rstrip())
        )
    table, links, kind_of = np.array(rows, float).reshape(-1, 4), np.array(parent), np.array(kinds)
    neurite = kind_of > SOMA  # contours of anything but a soma have kind 0
    if not neurite.any():
        raise InputError("it holds no axon or dendrite", "check that it is a Neurolucida tracing")
    points = Points.of(table[:, :3], table[:, 3] / 2, kind_of, "um")
    outline = kind_of == SOMA
    if not outline.any():
        outline = _around_a_stem(table[:, :3], links, kind_of)
    somas = _somas(table[outline], links[outline] < 0)
    if len(somas) < 2:
        return [_cell(points, links, neurite, somas[0] if somas else None)]
    # A neurite belongs to the soma that is nearest to its start.
    stems = np.flatnonzero(links < 0)
    nearest = np.argmin([np.linalg.norm(table[stems, :3] - c, axis=1) for c, _ in somas], axis=0)
    owner = np.where(neurite, nearest[np.cumsum(links < 0) - 1], -1)
    return [_cell(points, links, owner == i, somas[i]) for i in np.unique(owner[neurite])]


def _kind_named(name: str) -> int:
    if SOMA_NAME.fullmatch(name):
        return SOMA
    return PERHAPS_SOMA if SOMA_WORD.search(name) else 0


def _around_a_stem(xyz: Floats, links: Ints, kind: Ints) -> Bools:
    """Return the contours that may be somata by name, and at whose edge a neurite starts."""
    contour, found = np.cumsum(links < 0), np.zeros(len(xyz), bool)
    stems = xyz[(links < 0) & (kind > SOMA)]
    for one in np.unique(contour[kind == PERHAPS_SOMA])[:MAX_OUTLINES]:
        centre, size = soma_of(xyz[contour == one])
        if (
            size < LARGEST_SOMA
            and np.linalg.norm(stems - centre, axis=1).min() <= STEM_REACH * size
        ):
            found |= contour == one
    return found


def _soma(rows: Floats) -> tuple[Floats, float]:
    """Return the centre and radius of an outline, or of one point with a diameter."""
    centre, size = soma_of(rows[:, :3])
    return centre, size or float(rows[:, 3].max()) / 2


def _somas(table: Floats, first: Bools) -> list[tuple[Floats, float]]:
    """Return the centre and radius of each soma. Outlines that lie close together are one."""
    outlines = np.split(table, np.flatnonzero(first))[1:]
    if len(outlines) > MAX_OUTLINES:
        raise InputError(
            f"it has more soma outlines than the limit of {MAX_OUTLINES:,}", "split it"
        )
    if not outlines:
        return []
    centre, size = map(np.array, zip(*map(_soma, outlines), strict=True))
    apart = np.linalg.norm(centre[:, None] - centre, axis=2)
    a, b = np.nonzero(apart <= np.maximum(size[:, None] + size, SECTION_GAP))
    group = walked(len(outlines), a, b, np.arange(len(outlines)))[3]
    of_point = group[np.cumsum(first) - 1]
    return [_soma(table[of_point == one]) for one in np.unique(group)]


def _cell(points: Points, parent: Ints, keep: Bools, soma: tuple[Floats, float] | None) -> Assembly:
    place = np.r_[np.cumsum(keep), 0]  # point 0 will be the soma
    points, parent = points.take(np.flatnonzero(keep)), place[parent[keep]]
    assert points.xyz is not None and points.kind is not None
    stems = np.flatnonzero(parent == 0)
    if soma is None and len(stems) == 1:
        return assemble(points, parent - 1)
    centre, size = soma or soma_of(points.xyz[stems])
    # Every piece of a broken axon is a neurite in the file, but does not start at the soma.
    away = np.linalg.norm(points.xyz[stems] - centre, axis=1)
    parent[stems[away > max(STEM_REACH * size, 2 * away.min())]] = -1
    radius = None if points.radius is None else np.r_[size, points.radius]
    points = Points.of(np.vstack([centre, points.xyz]), radius, np.r_[SOMA, points.kind], "um")
    made = assemble(points, np.r_[-1, parent], outward=FAR_END)
    added = f"added a soma between the starts of its {counted(len(stems), 'neurite')}"
    return made if soma else made.noting(added)
