"""VTK PolyData (.vtp): VMTK's overlapping centrelines, or any network of polylines."""

from base64 import b64encode
from itertools import groupby
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.formats.schematic import positions, schematic_marks, without_schematic
from ramiform.formats.vtk_xml import VtkFile
from ramiform.tree.assembly import Assembly, Points
from ramiform.tree.centrelines import from_network, from_overlapping
from ramiform.tree.linking import branch_runs
from ramiform.tree.tree import Ints, Tree
from ramiform.tree.units import unit_named

VMTK_RADIUS = "maximuminscribedsphereradius"
UNIT = "unit: "  # starts the name of a field, since string arrays are not read everywhere


def parse(data: bytes) -> list[Assembly]:
    """Return the one tree that the file's lines make."""
    file = VtkFile(data)
    pieces = file.root.findall("PolyData/Piece")
    if len(pieces) > 1:
        raise InputError(f"it is split into {len(pieces)} pieces", "save it as one piece")
    if not pieces or int(pieces[0].get("NumberOfPolys", 0)) > int(
        pieces[0].get("NumberOfLines", 0)
    ):
        raise InputError("it holds a surface, not centrelines", "extract its centrelines first")
    piece = pieces[0]

    def array(group: str, name: str) -> NDArray[Any] | None:
        found = (e for e in piece.iterfind(f"{group}/DataArray") if name in ("", _name(e)))
        return next(map(file.array, found), None)

    xyz, links, ends = (
        array("Points", ""),
        array("Lines", "connectivity"),
        array("Lines", "offsets"),
    )
    if xyz is None or links is None or ends is None or not len(links):
        raise InputError("it holds no lines", "extract the centrelines first")
    fields = [element.get("Name", "") for element in file.root.iterfind("PolyData/FieldData/*")]
    unit = next((unit_named(name[len(UNIT) :]) for name in fields if name.startswith(UNIT)), None)
    inscribed = array("PointData", VMTK_RADIUS)
    radius = array("PointData", "radius") if inscribed is None else inscribed
    points = Points.of(xyz.reshape(-1, 3), radius, array("PointData", "swctype"), unit)
    if links.min() < 0 or links.max() >= points.n or ends[-1] != len(links):
        raise InputError("its lines name points that it does not have", "export it again")
    lines: list[Ints] = [*np.split(links.astype(np.int64), ends[:-1].astype(np.int64))]

    whole = array("CellData", "centerlineids")
    merged = inscribed is None or points.radius is None
    if whole is not None and not merged:
        first = int(piece.get("NumberOfVerts", 0))
        lines = _rejoined(lines, whole[first:], array("CellData", "tractids"), first)
    lines = [line for line in lines if len(line)]
    if merged or not _share_an_end(points, lines):
        made = from_network(points, lines, array("PointData", "edgelength"))
    else:
        made = from_overlapping(points, lines)
    return [without_schematic(made, " ".join(fields))]


def _name(element: Element) -> str:
    return element.get("Name", "").lower()


def _rejoined(lines: list[Ints], whole: Ints, tracts: Ints | None, first: int) -> list[Ints]:
    """Undo vmtkbranchextractor's splitting of each centreline into tracts."""
    order = sorted(
        range(len(lines)), key=lambda i: (whole[i], i if tracts is None else tracts[first + i])
    )
    return [np.concatenate([lines[i] for i in own]) for _, own in groupby(order, whole.__getitem__)]


def _share_an_end(points: Points, lines: list[Ints]) -> bool:
    """Tell lines from a common inlet from the branches of a network, which start at its forks."""
    assert points.xyz is not None and points.radius is not None
    for end in (0, -1):
        ends = np.array([line[end] for line in lines])
        centre = np.median(points.xyz[ends], axis=0)
        close = np.linalg.norm(points.xyz[ends] - centre, axis=1) <= points.radius[ends]
        if 3 * np.count_nonzero(close) > 2 * len(lines):
            return True
    return False


def vtp_text(tree: Tree) -> str:
    """Return the tree as PolyData with one line for each branch; the lines share their forks."""
    order, starts = branch_runs(tree)
    links = (
        np.insert(order, starts, tree.parent[order[starts]])
        if len(order)
        else np.zeros(2, np.int64)
    )
    ends = np.r_[(starts + np.arange(len(starts)))[1:], len(links)]

    root = Element("VTKFile", type="PolyData", version="0.1", byte_order="LittleEndian")
    data = SubElement(root, "PolyData")
    fields = SubElement(data, "FieldData")
    for mark in [*([UNIT + tree.unit] if tree.unit else []), *schematic_marks(tree)]:
        _add(fields, mark, np.ones(1, np.int32)).set("NumberOfTuples", "1")
    piece = SubElement(
        data, "Piece", NumberOfPoints=str(tree.n_points), NumberOfLines=str(len(ends))
    )
    values = SubElement(piece, "PointData", {} if tree.radius is None else {"Scalars": "Radius"})
    for name, array in (
        ("Radius", tree.radius),
        ("SwcType", tree.kind),
        ("EdgeLength", tree.length),
    ):
        if array is not None:
            _add(values, name, array)
    _add(SubElement(piece, "Points"), "Points", positions(tree)).set("NumberOfComponents", "3")
    cells = SubElement(piece, "Lines")
    _add(cells, "connectivity", links.astype(np.int64))
    _add(cells, "offsets", ends.astype(np.int64))
    indent(root)
    return '<?xml version="1.0"?>\n' + tostring(root, "unicode") + "\n"


def _add(parent: Element, name: str, values: NDArray[Any]) -> Element:
    element = SubElement(parent, "DataArray", type=values.dtype.name.title(), Name=name)
    element.set("format", "binary")
    data = values.astype(values.dtype.newbyteorder("<")).tobytes()
    element.text = b64encode(len(data).to_bytes(4, "little") + data).decode()
    return element
