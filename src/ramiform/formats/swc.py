"""SWC: one point to a line, as id, type, x, y, z, radius and parent."""

import csv
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ramiform.content import as_text
from ramiform.errors import InputError
from ramiform.formats import swc_rows as rows
from ramiform.formats.schematic import (
    ROOT_AS_GIVEN,
    positions,
    root_marks,
    schematic_marks,
    without_schematic,
)
from ramiform.formats.swc_header import stated_offset, stated_unit, with_factors_noted
from ramiform.tree.assembly import Assembly, Points, assemble
from ramiform.tree.tree import Floats, Ints, Tree, frozen
from ramiform.wording import counted

COLUMNS = ("id", "type", "x", "y", "z", "radius", "parent")
HEADINGS = (
    r"(node|point|sample|row|treenode)?(id|no|number|index)|n|node|sample",
    r"(swc|node|structure)?(type|label)(id)?|t|structure(identifier)?",
    *(rf"(pos|position)?{axis}(pos|position|coord|coordinate)?" for axis in "xyz"),
    r"r|rad|radius",
    r"p|pid|link|parent(node|sample|point)?(id|no|index)?",
)
STANDARD_ROLES = tuple(range(len(COLUMNS)))
SHORTEST_LINE = 10  # bytes; no line that holds a point is shorter
LONGEST_LINE = 4096  # bytes that are looked at
COMMA = ord(",")
LARGE_FILE = 200_000  # bytes
MAX_TITLE_LINES = 50
TIP_GAP = 1.5  # only a mild preference for a piece's own root: automatic tracers go either way
MAX_ORPHANS = 0.2  # past this share of missing parents, the columns must be wrong
COMMENTS = re.compile(rb"(?:[ \t]*+(?:#[^\r\n]*+)?+[\r\n])*+")
LINE = re.compile(rb"[^\r\n]*")
COMMENT = re.compile(rb"#[^\r\n]*")
PLAIN_ROW = re.compile(rb"[ \t]*+(?:[-+.\deE]++[ \t]++){6}[-+.\deE]++(?:\s|$)")
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*+([eE][-+]?\d+)?")
VALUE = re.compile(rb"(?<![^\s;,|])[-+.\d][^\s;,|]*")
TYPOGRAPHY = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "µ": "u", "μ": "u", "\ufeff": ""}
)
# Strict SWC cannot leave a value out, so this comment marks the one that stands in.
UNKNOWN_RADII = "A radius of 0 is unknown."


class _Dialect(NamedTuple):
    roles: tuple[int, ...] = STANDARD_ROLES  # what each column holds
    separator: int = rows.SPACE
    mark: int = rows.DOT


class _File(NamedTuple):
    data: bytes
    start: int  # of the first point's line
    dialect: _Dialect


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
    groups: dict[tuple[_Dialect, int], dict[int, _File]] = defaultdict(dict)
    for i, data in enumerate(contents):
        try:
            file = _opened(data)
            groups[file.dialect, i if len(data) > LARGE_FILE else -1][i] = file
        except InputError as error:
            results[i] = error
    for (dialect, _), files in groups.items():
        results.update(zip(files, _trees(list(files.values()), dialect), strict=True))
    return [results[i] for i in range(len(contents))]


def _opened(data: bytes) -> _File:
    if not data.isascii():
        # Comments hold paths and names in every encoding there is, and only a unit matters.
        data = COMMENT.sub(_plain_comment, data.removeprefix(BOM_UTF8))
    if not data.isascii():
        data = as_text(data).translate(TYPOGRAPHY).encode()
    if not data.endswith(b"\n"):
        data = data.rstrip(b"\x1a") + b"\n"
    start = _after_comments(data, 0)
    return _File(data, start, _Dialect()) if PLAIN_ROW.match(data, start) else _sniffed(data, start)


def _plain_comment(comment: re.Match[bytes]) -> bytes:
    micro = comment[0].replace("µ".encode(), b" u").replace("μ".encode(), b" u")
    return re.sub(rb"[\x80-\xff]", b"?", micro.replace(b"\xb5", b"u"))


def _trees(files: list[_File], dialect: _Dialect) -> Iterator[Assembly | InputError]:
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
                raise _fault(file, file.start + at, fault, column)
            if top == end:
                raise InputError("it holds no points", "export the tracing again")
            if column >= SHORTEST_LINE:
                _check_one_point(file, file.start + at, end - top)
            own = slice(int(plain) - 1 if plain else top, end)
            header = file.data[: file.start].decode()
            unit, rescaled = _apply_header(header, xyz[own], radius[own])
            if plain:
                extras = radius[own] if wide else None, kind[own] if typed else None
                tree = Tree.trusted(parent[own], xyz[own], *extras, None, unit)
                made = Assembly(tree, cable=None if rescaled else cable)
            else:
                points = Points(end - top, xyz[own], radius[own], kind[own], unit).informative()
                lines = whole[2, own] + (_line_at(file.data, file.start) - 1)
                rooted = ROOT_AS_GIVEN in header
                made = from_ids(whole[0, own], whole[1, own], points, lines, rooted=rooted)
            yield with_factors_noted(without_schematic(made, header), header)
        except InputError as error:
            yield error


def _apply_header(header: str, xyz: Floats, radius: Floats) -> tuple[str | None, bool]:
    """Change the numbers as the header asks. Return their unit, and whether lengths changed."""
    if not header:
        return None, False
    if UNKNOWN_RADII in header:
        radius[radius == 0] = np.nan
    if (offset := stated_offset(header)) is not None:
        xyz += offset
    unit, factors = stated_unit(header)
    if factors is not None:
        xyz *= factors
        radius *= factors[0]
    return unit, factors is not None


def _check_one_point(file: _File, at: int, n_points: int) -> None:
    """Refuse a line whose further columns, which start at byte ``at``, are another point."""

    def n_values(start: int) -> int:
        line = LINE.match(file.data, start)[0].partition(b"#")[0]  # type: ignore[index]
        if file.dialect.separator != COMMA:
            line = line.replace(b",", b".")  # a decimal mark
        return len(VALUE.findall(line[:LONGEST_LINE]))

    further, width = n_values(at), len(file.dialect.roles)
    if further < width - 1:  # where no blank is left either, two numbers run together
        return
    usual = width
    if n_points > 1:
        last = max(map(file.data.rstrip().rfind, (b"\n", b"\r"))) + 1
        usual = min((n for n in map(n_values, (file.start, last)) if n >= width), default=width)
    if width + further >= 2 * usual - 1:
        raise InputError(
            "the line seems to hold several points",
            "give each point a line of its own",
            line=_line_at(file.data, at),
        )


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


def _after_comments(data: bytes, start: int) -> int:
    match = COMMENTS.match(data, start)
    return match.end() if match else start


def _line_at(data: bytes, at: int) -> int:
    return 1 + data.count(b"\n", 0, at) + data.count(b"\r", 0, at) - data.count(b"\r\n", 0, at)


def _sniffed(data: bytes, start: int) -> _File:
    """Skip titles and headings, and work out how the first point's line is written."""
    roles, line = STANDARD_ROLES, ""
    for _ in range(MAX_TITLE_LINES):
        end = LINE.match(data, start).end()  # type: ignore[union-attr]
        line = (
            data[start : min(end, start + LONGEST_LINE)].decode(errors="replace").partition("#")[0]
        )
        words = [word for word in re.split(r"[\s;,|\"]+", line) if word]
        numbers = sum(bool(NUMBER.fullmatch(word)) for word in words)
        if start == len(data) or 2 * numbers > len(words):
            break
        roles = _roles(line, _line_at(data, start)) if not numbers and len(words) > 6 else roles
        start = _after_comments(data, end)
    spaced = line.split()
    commas = "," in line and (len(spaced) < 7 or any(word.endswith(",") for word in spaced))
    separator = next((mark for mark in ";|" if mark in line), "," if commas else " ")
    if separator == "," and "\t" in line.strip() and not re.search(r",\s", line):
        separator = " "
    if data.find(b'"', start) >= 0:
        delimiter = "\t" if separator == " " and "\t" in line else separator
        data, separator = data[:start] + _unquoted(data[start:], delimiter), ";"
    mark = rows.DOT if separator == "," else COMMA
    return _File(data, start, _Dialect(roles, ord(separator), mark))


def _unquoted(body: bytes, delimiter: str) -> bytes:
    """Return lines of quoted cells with semicolons between bare ones."""
    lines = (line.partition("#")[0] for line in as_text(body).split("\n"))
    try:
        cells = [next(csv.reader([x], delimiter=delimiter, skipinitialspace=True)) for x in lines]
    except csv.Error:
        raise InputError("a value is far too long", "check that it is an SWC file") from None
    return "".join(";".join(row) + "\n" for row in cells).encode()


def _roles(heading: str, line: int) -> tuple[int, ...]:
    """Return what each column holds, going by a row of headings."""
    heading = re.sub(r"\s*[(\[].*?[)\]]", "", heading.lower())
    cells = re.split(r"[;,|\t]", heading.strip(" "))
    names = [re.sub(r"[^a-z]", "", cell) for cell in (cells if cells[6:] else heading.split())]
    found = [
        next((i for i, name in enumerate(names) if re.fullmatch(pattern, name)), None)
        for pattern in HEADINGS
    ]
    if None not in found:
        width = max(place or 0 for place in found) + 1
        return tuple(found.index(i) if i in found else rows.UNUSED for i in range(width))
    if sum(place not in (role, None) for role, place in enumerate(found)) > 1:
        raise InputError(
            f"its columns are in another order and none is headed '{COLUMNS[found.index(None)]}'",
            f"head them {', '.join(COLUMNS)}",
            line=line,
        )
    return STANDARD_ROLES


def _fault(file: _File, at: int, fault: int, column: int) -> InputError:
    data, (roles, separator, _) = file.data, file.dialect
    line = _line_at(data, at)
    if fault == rows.TOO_FEW:
        cut = not data[at:].strip()
        return InputError(
            f"the line has {counted(column, 'value')} instead of {len(roles)}"
            + (", so the file seems to be cut off" if cut else ""),
            "copy or export it again" if cut else f"give each point its {', '.join(COLUMNS)}",
            line=line,
        )
    word = data[at : at + 30].split(bytes([separator]))[0].decode(errors="replace").split()
    name = (*COLUMNS, "value")[roles[column]]
    cause = {
        rows.NOT_A_NUMBER: "is not a number",
        rows.NOT_WHOLE: "is not a whole number",
        rows.OUT_OF_RANGE: "is too large",
        rows.EMPTY: "is missing",
    }[fault]
    shown = f"the {name} {word[0]!r}" if word else f"the {name}"
    return InputError(f"{shown} {cause}", "correct that value", line=line)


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
