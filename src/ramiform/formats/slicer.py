"""3D Slicer markups (.mrk.json): curves that meet at shared control points."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ramiform.content import as_text
from ramiform.errors import InputError
from ramiform.tree.assembly import Assembly, Points
from ramiform.tree.centrelines import from_network, from_overlapping, lines_overlap
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Floats
from ramiform.tree.units import unit_factor, unit_named
from ramiform.wording import counted

OPEN_CURVES = ("Curve", "Line")
WIDTHS = {"radius": 1.0, "diameter": 0.5}
OTHER_TYPES = ("Fiducial", "Angle", "ClosedCurve", "Plane", "ROI")


@dataclass(frozen=True, slots=True)
class _Curve:
    table: Floats  # rows of x, y, z (LPS) and radius
    unit: str | None


def parse(data: bytes) -> list[Assembly]:
    """Return the tree of one file's curves."""
    return [_network(_curves(data))]


def parse_parts(files: Mapping[str, bytes]) -> list[Assembly]:
    """Return the tree of a folder's curves, one to a file as Slicer saves them."""
    curves = {}
    for name, data in files.items():
        try:
            curves[name] = _curves(data)
        except InputError as error:
            raise error.in_file(name) from None
    if sum(len(held) > 1 for held in curves.values()) > 1:
        raise InputError(
            "several of its files hold a whole network each",
            "name each file in a sheet, or give each a folder of its own",
        )
    made = _network([curve for held in curves.values() for curve in held])
    others = sum(not held for held in curves.values())
    return [
        made.noting(f"passed over {counted(others, 'file')} without curves") if others else made
    ]


def _curves(data: bytes) -> list[_Curve]:
    try:
        markups = json.loads(as_text(data))["markups"]
    except json.JSONDecodeError as error:
        cause = f"its JSON is broken ({error.msg})"
        raise InputError(cause, "save it again", line=error.lineno) from None
    except RecursionError:
        raise InputError("its JSON is nested too deeply", "save it again") from None
    for markup in markups:
        if markup["type"] not in (*OPEN_CURVES, *OTHER_TYPES):
            raise InputError(f"Slicer has no markup type {markup['type']!r}", "save it again")
    curves = [_curve(markup) for markup in markups if markup["type"] in OPEN_CURVES]
    return [curve for curve in curves if len(curve.table)]


def _curve(markup: Mapping[str, Any]) -> _Curve:
    points = markup.get("controlPoints", [])
    unit = _unit(markup.get("coordinateUnits", "mm"))
    radii = np.full(len(points), np.nan)
    for measure in markup.get("measurements", []):
        name, values = measure.get("name", "").lower(), measure.get("controlPointValues", [])
        if name in WIDTHS and len(values) == len(points):
            factor = unit_factor(_unit(measure.get("units", "")), unit) or 1
            radii = np.array(values, float).reshape(len(points)) * WIDTHS[name] * factor
    rows = [
        (*point["position"], radius)
        for point, radius in zip(points, radii, strict=True)
        if "position" in point and point.get("positionStatus", "defined") == "defined"
    ]
    table = np.array(rows, float).reshape(len(rows), 4)
    if markup.get("coordinateSystem", "LPS") == "RAS":
        table[:, :2] *= -1
    return _Curve(table, unit)


def _unit(stated: str | list[str]) -> str | None:
    """A unit is a name, or a code with its scheme and its meaning."""
    return unit_named(stated if isinstance(stated, str) else stated[0])


def _network(curves: list[_Curve]) -> Assembly:
    if not curves:
        raise InputError("it holds no curves", "save the centreline curves, not their end points")
    unit = min((curve.unit for curve in curves if curve.unit), default=None)
    table = np.vstack([curve.table * (unit_factor(curve.unit, unit) or 1) for curve in curves])
    offsets = offsets_of([len(curve.table) for curve in curves])
    lines = np.split(np.arange(len(table)), offsets[1:-1])
    points = Points.of(table[:, :3], table[:, 3], None, unit)
    if lines_overlap(points, lines):
        return from_overlapping(points, lines)
    return from_network(points, lines)
