"""SWC: one point to a line, as id, type, x, y, z, radius and parent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from ramiform.errors import InputError
from ramiform.formats import swc_rows as rows
from ramiform.formats.schematic import (
    ROOT_AS_GIVEN,
    positions,
    root_marks,
    schematic_marks,
    without_schematic,
)
from ramiform.formats.swc_dialects import (
    Dialect,
    File,
    check_one_point,
    last_line,
    line_at,
    opened,
    row_error,
)
from ramiform.formats.swc_header import stated_offset, stated_unit, with_factors_noted
from ramiform.formats.swc_headings import COLUMNS, scale_of
from ramiform.tree.assembly import Assembly, Points, assemble
from ramiform.tree.tree import Floats, Ints, Tree, frozen
from ramiform.wording import counted

SHORTEST_LINE = 10  # bytes; no line that holds a point is shorter
LARGE_FILE = 200_000  # bytes
TIP_GAP = 1.5  # only a mild preference for a piece's own root: automatic tracers go either way
MAX_ORPHANS = 0.2  # past this share of missing parents, the columns must be wrong
# Strict SWC cannot leave a value out, so this comment marks the one that stands in.
UNKNOWN_RADII = "A radius of 0 is unknown."


def parse(data: bytes) -> list[Assembly]:
    """Return the one tree of an SWC file."""
    (made,) = parse_many([data])
    if isinstance(made, InputError):
        raise made
    return [made]


def parse_many(contents: Sequence[bytes]) -> list[Assembly | InputError]:
    """Return each file's tree or fault.

    Small files of one dialect share a call to the tokenizer, so threads seldom wait for the GIL.
    """
    results: dict[int, Assembly | InputError] = {}
    groups: dict[tuple[Dialect, int], dict[int, File]] = defaultdict(dict)
    for i, data in enumerate(contents):
        try:
            file = opened(data)
            groups[file.dialect, i if len(data) > LARGE_FILE else -1][i] = file
        except InputError as error:
            results[i] = error
    for (dialect, _), files in groups.items():
        results.update(zip(files, _trees(list(files.values()), dialect), strict=True))
    return [results[i] for i in range(len(contents))]


def _trees(files: list[File], dialect: Dialect) -> Iterator[Assembly | InputError]:
    bodies = [np.frombuffer(file.data, np.uint8, offset=file.start) for file in files]
    body = frozen(np.concatenate(bodies) if files[1:] else bodies[0])
    bounds = np.array([0, *accumulate(map(len, bodies))])
    room = min(rows.count_lines(body), len(body) // SHORTEST_LINE) + 1
    whole, xyz, radius = np.empty((3, room), np.int64), np.empty((room, 3)), np.empty(room)
    kind, parent = np.empty((2, room), np.int32)
    outcome, found = np.empty((len(files), 5), np.int64), np.zeros((len(files), 4))
    roles = np.array(dialect.roles, np.uint8)
    rows.read_rows(body, bounds, roles, *dialect[1:], whole, xyz, radius, kind, outcome)
    rows.link_rows(whole, xyz, radius, kind, outcome, parent, found)

    for file, (top, end, fault, column, at), (plain, typed, wide, cable) in zip(
        files, outcome.tolist(), found.tolist(), strict=True
    ):
        try:
            if fault:
                raise row_error(file, file.start + at, fault, column)
            if top == end:
                raise InputError("it holds no points", "export the tracing again")
            if column >= SHORTEST_LINE:
                check_one_point(file, file.start + at, end - top)
            own = slice(int(plain) - 1 if plain else top, end)
            header = file.data[: file.start].decode()
            unit, rescaled = _apply_header(
                header, last_line(file.data[: file.start]), xyz[own], radius[own]
            )
            if plain:
                extras = radius[own] if wide else None, kind[own] if typed else None
                tree = Tree.trusted(parent[own], xyz[own], *extras, None, unit)
                made = Assembly(tree, cable=None if rescaled else cable)
            else:
                points = Points(end - top, xyz[own], radius[own], kind[own], unit).informative()
                lines = whole[2, own] + (line_at(file.data, file.start) - 1)
                rooted = ROOT_AS_GIVEN in header
                made = from_ids(whole[0, own], whole[1, own], points, lines, rooted=rooted)
            yield with_factors_noted(without_schematic(made, header), header)
        except InputError as error:
            yield error


def _apply_header(
    header: str, heading: str, xyz: Floats, radius: Floats
) -> tuple[str | None, bool]:
    """Change the numbers as the header asks. Return their unit, and whether lengths changed."""
    if not header:
        return None, False
    if UNKNOWN_RADII in header:
        radius[radius == 0] = np.nan
    unit_of_x, of_columns = scale_of(heading)
    if of_columns is not None:
        xyz *= of_columns[:3]
        radius *= of_columns[3]
    if (offset := stated_offset(header)) is not None:
        xyz += offset
    unit, factors = stated_unit(header)
    if factors is not None:
        xyz *= factors
        radius *= factors[0]
    return unit or unit_of_x, factors is not None or of_columns is not None


def from_ids(
    ids: Ints, parents: Ints, points: Points, lines: Ints | None = None, *, rooted: bool = False
) -> Assembly:
    """Return the tree of rows that name their parents by id. ``rooted`` outranks the soma."""
    parent = _rows_of(ids, parents, lines)
    known = ids.take(parent, mode="clip") == parents
    absent = np.flatnonzero(~known)
    # Some tools mark the root by making it its own parent.
    parent[absent if len(absent) else parents == ids] = -1
    orphans = absent[parents[absent] > 0]
    if len(orphans) > 1 + MAX_ORPHANS * len(ids):
        raise InputError(
            f"{len(orphans):,} of its {len(ids):,} points name a parent that is not there",
            f"check that its columns are {', '.join(COLUMNS)}",
            line=None if lines is None else int(lines[orphans[0]]),
        )
    root = int(parent.argmin()) if rooted else None
    made = assemble(points, parent, root=root, lines=lines, outward=TIP_GAP)
    if not len(orphans):
        return made
    return made.noting(
        f"found no parent for {counted(len(orphans), 'point')} (first: id {ids[orphans].min()})"
    )


def _rows_of(ids: Ints, wanted: Ints, lines: Ints | None) -> Ints:
    """Return the row of each wanted id, or any number if it has none."""
    if (ids[1:] - ids[:-1] == 1).all():
        return wanted - ids[0]
    order = np.argsort(ids, kind="stable")
    ordered = ids[order]
    repeats = order[1:][ordered[1:] == ordered[:-1]]
    if len(repeats):
        row = repeats.min()
        raise InputError(
            f"the id {ids[row]} is used twice (a duplicate)",
            "give each point its own id",
            line=None if lines is None else int(lines[row]),
        )
    return order.take(ordered.searchsorted(wanted), mode="clip")


def swc_text(tree: Tree, comments: Iterable[str] = ()) -> str:
    """Return the tree as strict SWC: ids from 1, parents first, seven plain numbers to a line."""
    n = tree.n_points
    radius = np.full(n, np.nan) if tree.radius is None else tree.radius
    header = [f"unit: {tree.unit}"] if tree.unit else []
    header += [line for comment in comments for line in comment.splitlines()]
    if np.isnan(radius).any():
        header.append(UNKNOWN_RADII)
    header += [*schematic_marks(tree), *root_marks(tree)]
    columns = (
        range(1, n + 1),
        [0] * n if tree.kind is None else tree.kind.tolist(),
        *positions(tree).T.tolist(),
        np.nan_to_num(radius, posinf=0, neginf=0).tolist(),
        [-1, *(tree.parent[1:] + 1).tolist()],
    )
    lines = [f"# {line}" for line in [*header, " ".join(COLUMNS)]]
    lines += map("%d %d %r %r %r %r %d".__mod__, zip(*columns, strict=True))
    # Other tools read ASCII only.
    return "\n".join([*lines, ""]).encode("ascii", "backslashreplace").decode()


def write_swc(tree: Tree, path: str | Path, comments: Iterable[str] = ()) -> None:
    """Write strict SWC from which the same tree, with its unit, reads back."""
    Path(path).write_bytes(swc_text(tree, comments).encode())
