"""The .traces files of SNT and Simple Neurite Tracer: XML paths that start on one another."""

from collections import defaultdict
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from ramiform.content import as_xml
from ramiform.errors import InputError
from ramiform.tree.assembly import Assembly, Points
from ramiform.tree.forest import offsets_of
from ramiform.tree.linking import walked
from ramiform.tree.paths import from_paths, nearest_point
from ramiform.tree.tree import Floats
from ramiform.tree.units import unit_named
from ramiform.wording import counted


@dataclass(slots=True)
class _Path:
    element: Element
    table: Floats  # rows of x, y, z and radius, leading away from the host
    host: int = -1  # the path from which it grows
    joint: int = 0  # the host's point at which it does


def parse(data: bytes) -> list[Assembly]:
    """Return a tree for each time point and channel of a .traces file."""
    root = as_xml(data, "tracings")
    spacing = next(root.iter("samplespacing"), Element("samplespacing"))
    paths = _paths(root, np.array([float(spacing.get(axis, 1)) for axis in "xyz"]))
    # A path belongs with the one from which it grows, wherever it was drawn.
    hosts = np.array([path.host for path in paths])
    linked = np.flatnonzero(hosts >= 0)
    starts = np.r_[np.flatnonzero(hosts < 0), linked]
    groups = defaultdict(list)
    for i, top in enumerate(walked(len(paths), hosts[linked], linked, starts)[3]):
        element = paths[top].element
        groups[int(element.get("frame", 1)), int(element.get("channel", 1))].append(i)
    unit = unit_named(spacing.get("units"))
    trees = {key: _tree(paths, groups[key], unit) for key in sorted(groups)}
    if len(trees) == 1:
        return list(trees.values())
    return [
        made.noting(f"took it from frame {frame}, channel {channel}")
        for (frame, channel), made in trees.items()
    ]


def _paths(root: Element, scale: Floats) -> list[_Path]:
    drawn = [element for element in root.findall("path") if len(element)]
    every = {element.get("id"): element for element in drawn}
    if len(every) < len(drawn):
        raise InputError("two paths have the same id", "save it again from SNT")
    # A fitted path is a second version of another, shown instead of it if "usefitted" is set.
    originals = [element for element in drawn if element.get("fittedversionof", "") not in every]
    if not originals:
        raise InputError("it holds no paths", "trace something before saving")
    shown = [
        every.get(element.get("fitted", ""), element)
        if element.get("usefitted") == "true"
        else element
        for element in originals
    ]
    number = {e.get("id", ""): i for group in (shown, originals) for i, e in enumerate(group)}
    paths = [_Path(e, _table(version, scale)) for e, version in zip(originals, shown, strict=True)]

    places = {}
    for i, path in enumerate(paths):
        side = "start" if path.element.get("startson") in number else "end"
        host = number.get(path.element.get(f"{side}son", "none"), i)
        if host == i:
            continue
        path.host = host
        if side == "end":
            path.table = path.table[::-1]
        stated = _stated_joint(path.element, side, originals[host], scale)
        places[i] = path.table[0, :3] if stated is None else stated
    for i, place in places.items():
        paths[i].joint = nearest_point(paths[paths[i].host].table[:, :3], place)
    return paths


def _stated_joint(path: Element, side: str, host: Element, scale: Floats) -> Floats | None:
    for prefix in (side, f"{side}s"):  # versions differ in the spelling
        if f"{prefix}x" in path.attrib:
            return np.array([float(path.attrib[prefix + axis]) for axis in "xyz"])
    index = int(path.get(f"{side}sindex", -1))
    return _rows([host[index]], scale)[0, :3] if 0 <= index < len(host) else None


def _tree(paths: list[_Path], members: list[int], unit: str | None) -> Assembly:
    own = [paths[i] for i in members]
    offsets = offsets_of([len(path.table) for path in own])
    start_of = dict(zip(members, offsets, strict=False))
    above = [-1 if path.host < 0 else start_of[path.host] + path.joint for path in own]
    table = np.concatenate([path.table for path in own])
    kind = np.repeat([int(path.element.get("swctype", 0)) for path in own], np.diff(offsets))
    radius = np.where(table[:, 3] > 0, table[:, 3], np.nan)
    made = from_paths(Points.of(table[:, :3], radius, kind, unit), offsets, above)
    loops = sum({"startson", "endson"} <= set(path.element.attrib) for path in own)
    if loops:
        return made.noting(f"cut {counted(loops, 'loop')} where a path ends on another")
    return made


def _table(path: Element, scale: Floats) -> Floats:
    return _rows(list(path.iter("point")), scale)


def _rows(elements: list[Element], scale: Floats) -> Floats:
    """Return rows of x, y, z and radius. The oldest files give only voxel indices."""
    points = [point.attrib for point in elements]
    if all("xd" in point for point in points):
        return np.array([(p["xd"], p["yd"], p["zd"], p.get("r", 0)) for p in points], float)
    table = np.array([(p["x"], p["y"], p["z"], p.get("r", 0)) for p in points], float)
    return table * [*scale, 1]
