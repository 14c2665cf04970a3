"""VTK PolyData (.vtp): VMTK's overlapping centrelines, or any network of polylines."""

from base64 import b64encode
from itertools import groupby
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.formats.schematic import ROOT_AS_GIVEN, positions, schematic_marks, without_schematic
from ramiform.formats.vtk_xml import VtkFile
from ramiform.tree.assembly import Assembly, Points
from ramiform.tree.centrelines import from_network, from_overlapping, lines_overlap
from ramiform.tree.forest import offsets_of
from ramiform.tree.linking import branch_runs
from ramiform.tree.tree import Floats, Ints, Tree
from ramiform.tree.units import unit_named

# Names of arrays in order of preference, and what each is multiplied by to give a radius.
WIDTHS = {"maximuminscribedsphereradius": 1.0, "radius": 1.0, "radii": 1.0, "diameter": 0.5}
UNIT = "unit: "  # starts the name of a field, since string arrays are not read everywhere


def parse(data: bytes) -> list[Assembly]:
    """Return the one tree that the file's lines make."""
    file = VtkFile(data)
    pieces = [_Piece(file, element) for element in file.root.iterfind("PolyData/Piece")]
    faces = sum(piece.count("Polys") + piece.count("Strips") for piece in pieces)
    if not pieces or faces > sum(piece.count("Lines") for piece in pieces):
        raise InputError("it holds a surface, not centrelines", "extract its centrelines first")
    pieces = [piece for piece in pieces if piece.lines]
    if not pieces:
        raise InputError("it holds no lines", "extract the centrelines first")

    def joined(arrays: list[Any]) -> Any:
        return None if any(array is None for array in arrays) else np.concatenate(arrays)

    def point_data(name: str) -> Any:
        return joined([piece.array("PointData", name) for piece in pieces])

    fields = {field.get("Name", ""): field for field in file.root.iterfind("PolyData/FieldData/*")}
    unit = next((unit_named(name[len(UNIT) :]) for name in fields if name.startswith(UNIT)), None)
    xyz = np.vstack([piece.xyz for piece in pieces])
    if "SPACE" in fields:  # 3D Slicer's, which works in millimetres
        unit = unit or "mm"
        if file.array(fields["SPACE"]).tobytes().startswith(b"RAS"):
            xyz[:, :2] *= -1
    points = Points.of(xyz, joined([p.radii() for p in pieces]), point_data("swctype"), unit)
    firsts = offsets_of([len(piece.xyz) for piece in pieces])
    lines = [line + first for p, first in zip(pieces, firsts, strict=False) for line in p.lines]

    drawn = [line for line in lines if len(line)]
    ours = ROOT_AS_GIVEN in fields
    if ours or not lines_overlap(points, drawn):
        made = from_network(points, drawn, point_data("edgelength"), root=0 if ours else None)
    else:
        whole, tracts = (
            joined([piece.line_data(name) for piece in pieces])
            for name in ("centerlineids", "tractids")
        )
        lines = lines if whole is None else _rejoined(lines, whole, tracts)
        made = from_overlapping(points, [line for line in lines if len(line)])
    return [without_schematic(made, " ".join(fields))]


class _Piece:
    """One part of the data, with points that are numbered from 0."""

    def __init__(self, file: VtkFile, element: Element) -> None:
        self._file, self._element = file, element
        xyz = self.array("Points", "")
        links, ends = self.array("Lines", "connectivity"), self.array("Lines", "offsets")
        self.xyz = np.empty((0, 3)) if xyz is None else xyz.reshape(-1, 3).astype(float)
        self.lines: list[Ints] = []
        if links is None or ends is None or not len(links):
            return
        if links.min() < 0 or links.max() >= len(self.xyz) or ends[-1] != len(links):
            raise InputError("its lines name points that it does not have", "export it again")
        self.lines = [*np.split(links.astype(np.int64), ends[:-1].astype(np.int64))]

    def count(self, cells: str) -> int:
        return int(self._element.get(f"NumberOf{cells}", 0))

    def array(self, group: str, name: str) -> NDArray[Any] | None:
        for element in self._element.iterfind(f"{group}/DataArray"):
            if name in ("", element.get("Name", "").lower()):
                return self._file.array(element)
        return None

    def line_data(self, name: str) -> NDArray[Any] | None:
        """Return a value for each line. Those of vertices come first."""
        values = self.array("CellData", name)
        return None if values is None else values[self.count("Verts") :][: len(self.lines)]

    def radii(self) -> Floats | None:
        for name, factor in WIDTHS.items():
            if (values := self.array("PointData", name)) is not None:
                return values * factor
        for name, factor in WIDTHS.items():
            if (values := self.line_data(name)) is not None:
                radii = np.full(len(self.xyz), np.nan)
                for line, value in zip(self.lines, values * factor, strict=True):
                    radii[line] = np.fmax(radii[line], value)  # a fork has its widest line's
                return radii
        return None


def _rejoined(lines: list[Ints], whole: Ints, tracts: Ints | None) -> list[Ints]:
    """Undo vmtkbranchextractor's splitting of each centreline into tracts."""
    order = sorted(range(len(lines)), key=lambda i: (whole[i], i if tracts is None else tracts[i]))
    return [np.concatenate([lines[i] for i in own]) for _, own in groupby(order, whole.__getitem__)]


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
    for mark in [*([UNIT + tree.unit] if tree.unit else []), *schematic_marks(tree), ROOT_AS_GIVEN]:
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
