"""The .traces files of SNT and Simple Neurite Tracer: XML paths that start on one another."""

from xml.etree.ElementTree import Element

import numpy as np

from ramiform.content import as_xml
from ramiform.errors import InputError
from ramiform.tree.assembly import Assembly, Points
from ramiform.tree.forest import offsets_of
from ramiform.tree.paths import from_paths, nearest_point
from ramiform.tree.tree import Floats
from ramiform.tree.units import unit_named
from ramiform.wording import counted


def parse(data: bytes) -> list[Assembly]:
    """Return the one tree of a .traces file."""
    root = as_xml(data, "tracings")
    spacing = next(root.iter("samplespacing"), Element("samplespacing"))
    scale = np.array([float(spacing.get(axis, 1)) for axis in "xyz"])
    every = {path.get("id"): path for path in root.findall("path") if len(path)}
    if len(every) < sum(len(path) > 0 for path in root.findall("path")):
        raise InputError("two paths have the same id", "save it again from SNT")
    # A fitted path is a second version of another, shown instead of it if "usefitted" is set.
    paths = [path for path in every.values() if path.get("fittedversionof", "") not in every]
    if not paths:
        raise InputError("it holds no paths", "trace something before saving")
    shown = [
        every.get(path.get("fitted", ""), path) if path.get("usefitted") == "true" else path
        for path in paths
    ]
    tables = [_table(path, scale) for path in shown]
    offsets = offsets_of([len(table) for table in tables])
    number = {path.get("id", ""): i for group in (shown, paths) for i, path in enumerate(group)}

    joins: list[tuple[int, Floats] | None] = []
    for i, path in enumerate(paths):
        side = "start" if path.get("startson") in number else "end"
        host = number.get(path.get(f"{side}son", "none"), i)
        if host == i:
            joins.append(None)
            continue
        if side == "end":
            tables[i] = tables[i][::-1]
        index = int(path.get(f"{side}sindex", -1))
        if f"{side}x" in path.attrib:
            place = np.array([float(path.attrib[side + axis]) for axis in "xyz"])
        else:
            original = _table(paths[host], scale)
            place = original[index, :3] if 0 <= index < len(original) else tables[i][0, :3]
        joins.append((host, place))
    loops = sum("startson" in path.attrib and "endson" in path.attrib for path in paths)
    repairs = [f"cut {counted(loops, 'loop')} where a path ends on another"] if loops else []
    above = [
        -1 if join is None else offsets[join[0]] + nearest_point(tables[join[0]][:, :3], join[1])
        for join in joins
    ]
    table = np.concatenate(tables)
    kind = np.repeat([int(path.get("swctype", 0)) for path in paths], np.diff(offsets))
    radius = np.where(table[:, 3] > 0, table[:, 3], np.nan)
    points = Points.of(table[:, :3], radius, kind, unit_named(spacing.get("units")))
    return [from_paths(points, offsets, above).noting(*repairs)]


def _table(path: Element, scale: Floats) -> Floats:
    """Return rows of x, y, z and radius. The oldest files give only voxel indices."""
    points = [point.attrib for point in path.iter("point")]
    if all("xd" in point for point in points):
        return np.array([(p["xd"], p["yd"], p["zd"], p.get("r", 0)) for p in points], float)
    return np.array([(p["x"], p["y"], p["z"], 0) for p in points], float) * [*scale, 1]
