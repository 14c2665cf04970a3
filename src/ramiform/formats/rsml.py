"""RSML (Root System Markup Language): plants whose roots hold their laterals."""

from collections import defaultdict
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from ramiform.content import as_xml
from ramiform.errors import InputError
from ramiform.tree.assembly import Assembly, Points, soma_of
from ramiform.tree.forest import offsets_of
from ramiform.tree.paths import from_paths, project
from ramiform.tree.tree import Floats
from ramiform.tree.units import unit_named
from ramiform.wording import counted

MAX_MISFIT = 0.1  # how far a stated junction may lie from the nearest, as a share of the parent


@dataclass(slots=True)
class _Root:
    table: Floats  # rows of x, y, z and radius
    host: int  # the root from which it grows, or -1
    node: int | None  # the host's point at which it does, if the file says


def parse(data: bytes) -> list[Assembly]:
    """Return a tree for each plant that has roots."""
    document = as_xml(data, "rsml")
    unit = unit_named(document.findtext("metadata/unit"))
    stated = (document.findtext("metadata/resolution") or "").strip().replace(",", ".")
    resolution = 1.0 if unit == "px" else float(stated or 1)  # pixels to the unit
    if not 0 < resolution < np.inf:
        raise InputError(f"its resolution is {stated}", "give the number of pixels to its unit")
    plants = [roots for plant in document.iterfind("scene/plant") if (roots := _roots(plant))]
    if not plants:
        raise InputError("it holds no plant with a root", "trace something before saving")
    return [_tree(roots, resolution, unit) for roots in plants]


def _value(element: Element) -> str:
    return element.get("value") or element.text or ""


def _roots(plant: Element) -> list[_Root]:
    roots: list[_Root] = []
    pending = [(element, -1) for element in reversed(plant.findall("root"))]
    while pending:
        element, host = pending.pop()
        line = element.find("geometry/polyline")
        if line is not None and len(line):
            xyz = [(p.attrib["x"], p.attrib["y"], p.get("z", 0)) for p in line]
            table = np.column_stack([np.array(xyz, float), _diameters(element, len(xyz)) / 2])
            node = element.find("properties/parent-node")
            roots.append(_Root(table, host, None if node is None else int(float(_value(node)))))
            host = len(roots) - 1
        elif element.find("geometry/*/*") is not None:
            raise InputError("a root has no polyline, only a spline", "export it with polylines")
        pending += [(lateral, host) for lateral in reversed(element.findall("root"))]
    return roots


def _diameters(root: Element, n: int) -> Floats:
    for function in root.iterfind("functions/function"):
        if function.get("name", "").lower() == "diameter" and len(function) == n:
            return np.array([_value(sample) or "nan" for sample in function], float)
    whole = root.find("properties/diameter")
    return np.full(n, np.nan if whole is None else float(_value(whole) or "nan"))


def _first_index(roots: list[_Root]) -> int | None:
    """Return 0 or 1, whichever start of counting fits "parent-node", or None if neither does.

    Tools count from either, and one writes the parent root's id there instead.
    """
    misfits = []
    for root in roots:
        if root.host >= 0 and root.node is not None:
            host = roots[root.host].table[:, :3]
            gaps = np.linalg.norm(host - root.table[0, :3], axis=1)
            stated = [gaps[i] if 0 <= i < len(gaps) else np.inf for i in (root.node, root.node - 1)]
            misfits.append((np.array(stated) - gaps.min()) / (np.ptp(gaps) or 1))
    typical = np.percentile(misfits or [[0, 0]], 75, axis=0, method="higher")
    return int(typical.argmin()) if typical.min() <= MAX_MISFIT else None


def _tree(roots: list[_Root], resolution: float, unit: str | None) -> Assembly:
    # Where each lateral leaves its host, as a point's index plus a share of the next edge.
    first, along = _first_index(roots), defaultdict(list)
    for i, root in enumerate(roots):
        host = roots[root.host].table[:, :3]
        if first is not None and root.node is not None and 0 <= root.node - first < len(host):
            place = float(root.node - first)
        else:
            share, gap = project(root.table[0, :3], host, np.vstack([host[1:], host[-1:]]))
            place = round(float(gap.argmin() + share[gap.argmin()]), 6)
        along[root.host].append((i, place))

    tables, joined_at = [], {}
    for i, root in enumerate(roots):
        own = np.arange(len(root.table))
        places = np.unique([*own, *(place for _, place in along[i])])
        tables.append(np.column_stack([np.interp(places, own, axis) for axis in root.table.T]))
        joined_at.update({j: (i, np.searchsorted(places, place)) for j, place in along[i]})
    starts = np.array([roots[i].table[0] for i, _ in along[-1]])
    apart = bool(np.ptp(starts[:, :3], axis=0).any())
    seed = np.r_[soma_of(starts[:, :3])[0] if apart else starts[0, :3], starts[:, 3].max()]
    offsets = offsets_of([1, *map(len, tables)])
    joins = [
        offsets[joined_at[i][0] + 1] + joined_at[i][1] if i in joined_at else 0
        for i in range(len(roots))
    ]
    table = np.vstack([seed, *tables]) / resolution
    made = from_paths(Points.of(table[:, :3], table[:, 3], None, unit), offsets, [-1, *joins])
    note = f"added a seed between the starts of its {counted(len(starts), 'primary root')}"
    return made.noting(note) if apart else made
