"""Edge lists: rows of two nodes and perhaps a length, with optional positions and scale."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from ramiform.content import as_text
from ramiform.errors import InputError
from ramiform.formats.bundles import RESOLUTION
from ramiform.sheets.cells import PLAIN_NUMBER, heading_key, parse_numbers
from ramiform.sheets.names import stated
from ramiform.tree.assembly import Assembly, Points
from ramiform.tree.graphs import directed_roots, from_edges
from ramiform.tree.tree import Floats, Ints
from ramiform.tree.units import unit_factor, unit_named
from ramiform.wording import counted

UNITS = r"(in)?(?P<unit>[nuμmc]?m|microns?|(nano|micro|milli|centi)?met(er|re)s?|px|(pix|vox)els?)?"
FROM = r"(source|from|parent|start|node1|nodea|n1|u)(node)?(id)?"
TO = r"(target|to|child|end|node2|nodeb|n2|v|node|id)(node)?(id)?"
LENGTH = rf"(edge|branch)?(length|len|distance|weight){UNITS}"
NODE = r"(node|vertex)?(id|name)?"
NO_NODE = frozenset(["", "-1"])  # such a row marks its other node as a root
# NetworkX ends each line with a dictionary of the edge's attributes.
ATTRIBUTES = re.compile(r"([ \t,;|])\{(.*)\}\s*+$")
MAX_TITLE_LINES = 50
SLACK = 1.05  # an edge may be this much shorter than the distance between its ends, by rounding
MISFITS_NOTED = 0.02  # the share of edges shorter than that at which it is reported,
MISFITS_ALLOWED = 0.25  # and at which the positions must belong to something else


@dataclass(frozen=True)
class _Table:
    """Rows of text. ``file`` is None if the caller names the file."""

    file: str | None
    headings: list[str]
    rows: list[list[str]]
    lines: list[int]

    def find(self, pattern: str, place: int | None = None) -> int | None:
        """Return the column with such a heading; without headings, the one at ``place``."""
        if not self.headings:
            return place if place is not None and place < len(self.rows[0]) else None
        return next(
            (i for i, name in enumerate(self.headings) if re.fullmatch(pattern, name)), None
        )

    def names(self, column: int) -> list[str]:
        return [_node_name(row[column]) for row in self.rows]

    def numbers(self, column: int, what: str) -> Floats:
        cells = [row[column] for row in self.rows]
        try:
            return parse_numbers(cells, what)
        except InputError as error:
            row = next(i for i, text in enumerate(cells) if error.cause.startswith(f"{text!r:.60}"))
            raise InputError(error.cause, error.remedy, self.file, self.lines[row]) from None

    def unit(self, column: int | None) -> str | None:
        heading = self.headings[column] if self.headings and column is not None else ""
        found = re.search(f"{UNITS}$", heading)
        return unit_named(found["unit"]) if found else None


@dataclass(frozen=True)
class _Scale:
    """The size of a pixel in x, y and z and its unit, if a file gives them; and the tree's unit."""

    pixel: Floats | None
    pixel_unit: str | None
    unit: str | None


def parse(data: bytes) -> list[Assembly]:
    """Return the tree of an edge list without positions."""
    return [_tree(_table(data, None, FROM), None, None, None)]


def parse_parts(files: Mapping[str, bytes]) -> list[Assembly]:
    """Return the tree of an edge list, which comes first, and its positions and resolution."""
    (name, data), *others = files.items()
    scales = [f for f in others if RESOLUTION.fullmatch(re.split(r"[/\\]", f[0].lower())[-1])]
    places = [f for f in others if f not in scales]
    if len(places) > 1:
        raise InputError(
            f"both {places[0][0]} and {places[1][0]} could hold its positions", "keep one"
        )
    nodes = _table(places[0][1], places[0][0], f"x{UNITS}") if places else None
    scale = unit = None
    if scales:
        table = _table(scales[0][1], scales[0][0], f"x{UNITS}")
        scale = np.concatenate([table.numbers(i, "resolution") for i in range(len(table.rows[0]))])
        if len(scale) > 3 or not (scale > 0).all():
            raise InputError("it is not a pixel's size in x, y and z", "correct it", table.file)
        scale = np.r_[scale, scale[0], scale[0]][:3]
        named = re.search(r"([a-zµμ]+)[-_ ]per[-_ ](pixel|voxel)[^/\\]*$", scales[0][0].lower())
        unit = unit_named(named[1]) if named else None
    return [_tree(_table(data, name, FROM), nodes, scale, unit)]


def _node_name(text: str) -> str:
    """Return one spelling of a number, so that 3 and 3.0e+00 are one node."""
    text = stated(text) or ""
    if not text.isdigit() and PLAIN_NUMBER.fullmatch(dotted := text.replace(",", ".")):
        number = Decimal(dotted)
        if number.adjusted() < 30 and number == number.to_integral_value():
            return str(int(number))
    return text


def _table(data: bytes, file: str | None, heading: str) -> _Table:
    """Split text into rows of equal width, below any titles and a row of headings."""
    try:
        text = as_text(data)
    except InputError as error:
        raise InputError(error.cause, error.remedy, file) from None
    numbered = enumerate(map(_with_plain_length, text.split("\n")), 1)
    kept = {n: line.partition("#")[0].strip(" ") for n, line in numbered}
    kept = {n: line for n, line in kept.items() if line.strip(' \t,;|"')}
    if not kept:
        raise InputError("it holds no rows", "export it again", file)
    middle = list(kept.values())[len(kept) // 2]
    mark = next((mark for mark in ";|\t" if mark in middle), "")
    if not mark and "," in middle and (", " in middle or "," in middle.split()[0]):
        # In "1,0 2,0 3,5" the commas are decimal marks.
        mark = "" if re.fullmatch(r"([-+\d]+(,[-+\deE]+)? +)+[-+,\deE]+", middle) else ","
    try:
        rows = [
            [
                cell.strip()
                for cell in next(csv.reader([line], delimiter=mark or " ", skipinitialspace=True))
            ]
            for line in kept.values()
        ]
    except csv.Error:
        raise InputError("a value is far too long", "check that it is a table", file) from None
    lines, headings, start = list(kept), [], 0
    numeric = any(map(_is_number, rows[len(rows) // 2]))
    for i, row in enumerate(rows[:MAX_TITLE_LINES]):
        keys = [heading_key(cell) for cell in row]
        if len(row) > 1 and any(
            re.fullmatch(heading, key) for key in keys if key != "u" or "v" in keys
        ):
            headings, start = keys, i + 1
            break
        if numeric and not any(map(_is_number, row[:3])):
            start = i + 1
        elif numeric:
            break
    rows, lines = rows[start:], lines[start:]
    if not rows:
        raise InputError("it holds no rows", "export it again", file)
    width = len(headings or rows[0])
    for row, line in zip(rows, lines, strict=True):
        if len(row) < width or any(row[width:]):
            cause = f"the line has {counted(len(row), 'value')} instead of {width}"
            raise InputError(cause, "correct it, or copy the file again", file, line)
    return _Table(file, headings, rows, lines)


def _with_plain_length(line: str) -> str:
    """Put the length in place of a dictionary of attributes."""
    found = ATTRIBUTES.search(line) if line.rstrip().endswith("}") else None
    if found is None:
        return line
    nodes, mark, attributes = line[: found.start()], found[1], found[2]
    for name in ("length", "weight"):
        if length := re.search(rf"'{name}': (?:np\.\w+\()?([^,)]+)", attributes):
            return nodes + mark + length[1]
    return nodes


def _is_number(text: str) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(text.replace(",", ".")))


def _tree(edges: _Table, nodes: _Table | None, scale: Floats | None, unit: str | None) -> Assembly:
    first, second, third = edges.find(FROM, 0), edges.find(TO, 1), edges.find(LENGTH, 2)
    if first is None or second is None:
        raise InputError(
            "it has no two columns of nodes", "head them source and target", edges.file
        )
    pairs = list(zip(edges.names(first), edges.names(second), strict=True))
    real = np.array([not NO_NODE.intersection(pair) for pair in pairs])
    marked = [name for pair in pairs if NO_NODE.intersection(pair) for name in pair]
    names = list(dict.fromkeys(name for pair in pairs for name in pair if name not in NO_NODE))
    index = {name: i for i, name in enumerate(names)}
    ends = [(index[a], index[b]) for (a, b), r in zip(pairs, real, strict=True) if r]
    if not ends:
        raise InputError("it holds no edges", "export it again", edges.file)
    a, b = np.array(ends).T
    length = None if third is None else edges.numbers(third, "length")[real]
    if length is not None and not (length >= 0).all():
        line = np.array(edges.lines)[real][(length >= 0).argmin()]
        raise InputError("a length is missing or negative", "correct it", edges.file, int(line))

    of_length = edges.unit(third)
    if length is not None and of_length == "px" and scale is not None:
        if not np.ptp(scale):
            length, of_length = length * scale[0], None
        elif nodes is not None:  # lengths in oblong pixels cannot be converted, but positions can
            length, of_length = None, None
    points = Points.of(len(names), unit=of_length or unit)
    repairs: list[str] = []
    if nodes is not None:
        placed, repairs = _placed(nodes, index, _Scale(scale, unit, points.unit), a, b, length)
        points = placed or points
    tops = [index[name] for name in marked if name in index]
    starts, root, how = _roots(names, a, b, tops, bool(edges.headings))
    return from_edges(points, a, b, length, starts=starts, root=root).noting(*how, *repairs)


def _roots(
    names: list[str], a: Ints, b: Ints, marked: list[int], headed: bool
) -> tuple[Ints, int | None, list[str]]:
    """Return where pieces start, the root if it is settled, and a note if it is a guess."""
    if marked:
        return np.array(marked), None, []
    for source, target in [(a, b), (b, a)][: 1 + headed]:
        if (roots := directed_roots(len(names), source, target)) is not None:
            # Without headings, the rows may have no direction and fall this way by chance.
            doubt = not headed and {"0", "1"} & set(names) and names[roots[0]] not in ("0", "1")
            note = f"took node {names[roots[0]]} as the root, since all edges lead away from it"
            return roots, None, [note] if doubt and len(roots) == 1 else []
    lowered = [name.lower() for name in names]
    if "root" in lowered:
        return np.empty(0, int), lowered.index("root"), []
    if not all(name.isdecimal() for name in names):
        raise InputError(
            "nothing marks its root",
            "put each parent before its child, call the root 'root', or number the nodes from it",
        )
    root = min(range(len(names)), key=lambda i: int(names[i]))
    guess = [] if int(names[root]) <= 1 else [f"took the lowest node, {names[root]}, as the root"]
    return np.empty(0, int), root, guess


def _placed(
    nodes: _Table,
    index: dict[str, int],
    scale: _Scale,
    a: Ints,
    b: Ints,
    length: Floats | None,
) -> tuple[Points | None, list[str]]:
    """Return the nodes with their positions, unless those cannot be right, and notes."""
    key = nodes.find(NODE, 0)
    axes = [nodes.find(f"{axis}{UNITS}", place) for place, axis in enumerate("xyz", 1)]
    if key is None or axes[0] is None or axes[1] is None:
        raise InputError("it lacks a column of nodes, x or y", "head them id, x, y, z", nodes.file)
    table, unit = _in_one_unit(nodes, axes, scale)
    values, seen = np.full((len(index), 4), np.nan), set()
    for name, row, line in zip(nodes.names(key), table, nodes.lines, strict=True):
        if name in seen:
            raise InputError(f"node {name} has two positions", "keep one", nodes.file, line)
        seen.add(name)
        if name in index:
            values[index[name]] = row
    xyz = values[:, :3]
    missing = int(np.isnan(xyz).any(axis=1).sum())
    if missing and length is None:
        name = next(name for name, i in index.items() if np.isnan(xyz[i]).any())
        raise InputError(f"node {name} has no position", "add it", nodes.file)
    notes = []
    if length is not None:
        short = np.mean(np.linalg.norm(xyz[a] - xyz[b], axis=1) > SLACK * length)
        misfit = f"{short:.0%} of the edges are shorter than the distance between their ends"
        if short > MISFITS_ALLOWED:
            return None, [f"ignored the positions, by which {misfit}"]
        if missing:
            return None, [f"ignored the positions, which {counted(missing, 'node')} lack"]
        if short > MISFITS_NOTED:
            notes.append(f"kept the stated lengths, although {misfit}")
    return Points.of(xyz, values[:, 3], None, unit), notes


def _in_one_unit(nodes: _Table, axes: list[int | None], scale: _Scale) -> tuple[Floats, str | None]:
    """Return rows of x, y, z and radius, each column converted from the unit in its heading."""
    radius = nodes.find(f"(r|radius){UNITS}")
    columns = [*axes, nodes.find(f"diameter{UNITS}") if radius is None else radius]
    table = np.zeros((len(nodes.rows), 4))
    unit = scale.unit
    for i, (name, column) in enumerate(zip(("x", "y", "z", "radius"), columns, strict=True)):
        if column is None:
            continue
        values, own = nodes.numbers(column, name), nodes.unit(column) or nodes.unit(axes[0])
        if scale.pixel is not None and own in (None, "px"):
            values, own = values * scale.pixel[i % 3], scale.pixel_unit
        unit = unit or own
        factor = unit_factor(own, unit) if own else 1.0
        if factor is None:
            cause = f"its {name} is in {own}, which cannot be converted to {unit}"
            raise InputError(cause, "give all lengths in one unit", nodes.file)
        table[:, i] = values * factor
    if radius is None:
        table[:, 3] /= 2
    return table, unit
