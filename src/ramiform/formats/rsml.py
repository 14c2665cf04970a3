"""RSML (Root System Markup Language): plants whose roots hold their laterals."""

from collections import defaultdict
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from ramiform.content import as_xml
from ramiform.errors import InputError
from ramiform.formats.rsml_shapes import Metadata, root_table, value_of
from ramiform.tree.assembly import Assembly, Points, soma_of
from ramiform.tree.forest import offsets_of
from ramiform.tree.paths import from_paths, project
from ramiform.tree.tree import Floats
from ramiform.wording import counted

MAX_MISFIT = 0.1  # how far a stated junction may lie from the nearest, as a share of the parent


@dataclass(slots=True)
class _Root:
    table: Floats  # rows of x, y, z and radius
    host: int  # the root from which it grows, or -1
    node: float | None  # where it does if the file says: a point of the host, or between two


def parse(data: bytes) -> list[Assembly]:
    """Return a tree for each plant that has roots."""
    document = as_xml(data, "rsml")
    metadata = Metadata.of(document)
    plants = [
        roots
        for scene in document.iterfind("scene")
        for plant in scene.iterfind("plant")
        if (roots := _roots(plant, scene, metadata))
    ]
    if not plants:
        raise InputError("it holds no plant with a root", "trace something before saving")
    return [_tree(roots, metadata.resolution, metadata.unit) for roots in plants]


def _roots(plant: Element, scene: Element, metadata: Metadata) -> list[_Root]:
    roots: list[_Root] = []
    usual_radius = metadata.radius(plant, scene, default=True)
    pending = [(element, -1, False) for element in reversed(plant.findall("root"))]
    while pending:
        element, host, on_polyline = pending.pop()
        table = root_table(element, metadata, usual_radius)
        if table is not None:
            roots.append(_Root(table, host, _stated_node(element) if on_polyline else None))
            host, on_polyline = len(roots) - 1, element.find("geometry/polyline/*") is not None
        pending += [(lateral, host, on_polyline) for lateral in reversed(element.findall("root"))]
    return roots


def _stated_node(root: Element) -> float | None:
    for name in ("parent-position", "parent-node"):
        stated = root.find(f"properties/{name}")
        if stated is not None and value_of(stated):
            return float(value_of(stated))
    return None


def _first_index(roots: list[_Root]) -> int | None:
    """Return 0 or 1, whichever start of counting fits "parent-node", or None if neither does.

    Tools count from either, and one writes the parent root's id there instead.
    """
    misfits = []
    for root in roots:
        if root.host >= 0 and root.node is not None:
            host, start = roots[root.host].table[:, :3], root.table[0, :3]
            gaps = np.linalg.norm(host - start, axis=1)
            stated = [
                np.linalg.norm(_rows_at(host, [place]) - start)
                if 0 <= place <= len(host) - 1
                else np.inf
                for place in (root.node, root.node - 1)
            ]
            misfits.append((np.array(stated) - gaps.min()) / (np.ptp(gaps) or 1))
    typical = np.percentile(misfits or [[0, 0]], 75, axis=0, method="higher")
    return int(typical.argmin()) if typical.min() <= MAX_MISFIT else None


def _rows_at(table: Floats, places: Floats | list[float]) -> Floats:
    """Return the rows at indices that need not be whole."""
    return np.column_stack([np.interp(places, np.arange(len(table)), axis) for axis in table.T])


def _tree(roots: list[_Root], resolution: float, unit: str | None) -> Assembly:
    # Where each lateral leaves its host, as a point's index plus a share of the next edge.
    first, along = _first_index(roots), defaultdict(list)
    for i, root in enumerate(roots):
        host = roots[root.host].table[:, :3]
        if first is not None and root.node is not None and 0 <= root.node - first <= len(host) - 1:
            place = root.node - first
        else:
            share, gap = project(root.table[0, :3], host, np.vstack([host[1:], host[-1:]]))
            place = round(float(gap.argmin() + share[gap.argmin()]), 6)
        along[root.host].append((i, place))

    tables, joined_at = [], {}
    for i, root in enumerate(roots):
        own = np.arange(len(root.table))
        places = np.unique([*own, *(place for _, place in along[i])])
        tables.append(_rows_at(root.table, places))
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
