"""Trees to and from NetworkX graphs, navis neurons and MorphIO morphologies.

Each library is imported only by the function that makes one of its objects.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from ramiform.errors import InputError, UsageError
from ramiform.formats.schematic import positions
from ramiform.formats.swc import from_ids
from ramiform.tree.assembly import Assembly, Points, assemble, soma_of
from ramiform.tree.graphs import directed_roots, from_edges
from ramiform.tree.linking import branch_runs
from ramiform.tree.tree import SOMA, Tree, check_tree
from ramiform.tree.units import unit_factor, unit_named

POSITIONS = ("pos", "position", "xyz", "coords", "coordinates")
NAVIS_UNITS = {"px": "pixel", "in": "inch"}


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise UsageError(f"This needs {name}. Install it with `pip install {name}`.") from None


def to_networkx(tree: Tree) -> Any:
    """Return a tree as a NetworkX graph.

    Parameters
    ----------
    tree
        Any tree.

    Returns
    -------
    networkx.DiGraph
        Edges lead from parents to children, and node i is point i. Nodes have ``x``, ``y``, ``z``,
        ``radius`` and ``type``, edges ``length``, and the graph ``root`` and ``unit``, each where
        the tree has it.
    """
    check_tree(tree)
    graph = _library("networkx").DiGraph(root=0, **({"unit": tree.unit} if tree.unit else {}))
    values = point_attributes(tree)
    graph.add_nodes_from(
        (i, {name: v[i] for name, v in values.items() if v[i] == v[i]})
        for i in range(tree.n_points)
    )
    lengths = tree.edge_lengths()
    for child, parent in enumerate(tree.parent.tolist()[1:], 1):
        graph.add_edge(
            parent, child, **({} if lengths is None else {"length": float(lengths[child])})
        )
    return graph


def point_attributes(tree: Tree) -> dict[str, list[Any]]:
    """Return the values that a graph's nodes get, by name. NaN stands for none."""
    columns = {} if tree.xyz is None else dict(zip("xyz", tree.xyz.T, strict=True))
    arrays = {**columns, "radius": tree.radius, "type": tree.kind}
    return {name: array.tolist() for name, array in arrays.items() if array is not None}


def from_networkx(graph: Any, root: Any = None) -> Tree:
    """Return the tree of a graph, with loops cut and pieces joined as for a file.

    Parameters
    ----------
    graph
        Any NetworkX graph. Its attributes are read as :func:`to_networkx` writes them, and a
        node's position may also be one ``pos``.
    root
        The node to start from. By default it is the one that the graph's or a node's ``root``
        attribute marks, the one from or to which all edges lead, or the soma.

    Returns
    -------
    Tree
        The rooted tree.

    Examples
    --------
    >>> import networkx
    >>> ramiform.from_networkx(networkx.star_graph(3), root=1).parent.tolist()
    [-1, 0, 1, 1]
    """
    return graph_assembly(graph, root).tree


def graph_assembly(graph: Any, root: Any = None, *, guess: bool = False) -> Assembly:
    """Return a graph's tree and repairs. With ``guess``, a root that nothing marks is chosen."""
    index = {node: i for i, node in enumerate(graph)}
    # This is where NetworkX's readers leave the defaults that a file declares.
    of_node, of_edge = (graph.graph.get(f"{owner}_default", {}) for owner in ("node", "edge"))
    nodes = [_lowered({**of_node, **values}) for _, values in graph.nodes(data=True)]
    edges = list(graph.edges(data=True))
    a, b = (np.array([index[edge[end]] for edge in edges], np.int64) for end in (0, 1))
    radius, kind = _values(nodes, "radius", "r"), _values(nodes, "type", "swctype")
    if radius is None and (diameter := _values(nodes, "diameter")) is not None:
        radius = diameter / 2
    if kind is not None:
        kind = np.nan_to_num(kind, posinf=np.inf, neginf=-np.inf)  # a missing type is undefined
    unit = unit_named(str(graph.graph.get("unit", graph.graph.get("units", ""))))
    whole = kind is not None and (np.abs(kind) < 2**31).all()
    points = Points.of(
        len(nodes) if (xyz := _positions(nodes)) is None else xyz,
        radius, kind if whole else None, unit,
    )  # fmt: skip
    stated = [_lowered({**of_edge, **edge[2]}) for edge in edges]
    length = _values(stated, "length") if xyz is not None else _values(stated, "length", "weight")
    if length is not None and xyz is not None:
        length = np.where(np.isnan(length), points.distances(a, b), length)
    if (
        length is not None
        and xyz is not None
        and np.allclose(length, points.distances(a, b), 1e-12, 0)
    ):
        length = None

    root = graph.graph.get("root") if root is None else root
    root = None if isinstance(root, bool) else root  # the default of a key for nodes and all else
    marked = [i for i, node in enumerate(nodes) if node.get("root") in (True, "true", "True")]
    if root is not None:
        if root not in index and str(root) not in index:
            raise InputError(f"its root, {root!r}, is not one of its nodes", "correct the root")
        marked = [index[root] if root in index else index[str(root)]]
    starts = None
    if graph.is_directed():
        starts = directed_roots(points.n, a, b)
        starts = directed_roots(points.n, b, a) if starts is None else starts
        if starts is None and len(sources := np.setdiff1d(a, b)) == 1:
            starts = sources
    if starts is None and points.kind is not None and 0 < np.mean(points.kind == SOMA) < 1:
        starts = np.flatnonzero(points.kind == SOMA)
    notes: list[str] = []
    if starts is None and not marked and points.n > 1:
        if not guess:
            raise InputError("nothing marks the graph's root", "pass root=")
        marked, notes = _guessed_root(list(index), points, a, b)
    made = from_edges(
        points, a, b, length,
        starts=np.r_[marked, [] if starts is None else starts].astype(np.int64),
        root=marked[0] if len(marked) == 1 else None, directed=graph.is_directed(),
    )  # fmt: skip
    return made.noting(*notes)


def _guessed_root(names: list[Any], points: Points, a: Any, b: Any) -> tuple[list[int], list[str]]:
    tips = np.flatnonzero(np.bincount(np.r_[a, b], minlength=points.n) == 1)
    if points.radius is not None and len(tips):
        widths = np.nan_to_num(points.radius[tips])
        if np.count_nonzero(widths == widths.max()) == 1:
            root = int(tips[widths.argmax()])
            return [root], [f"took the widest end, node {names[root]}, as the root"]
    root = min(
        range(points.n), key=lambda i: (names[i] != "root", len(str(names[i])), str(names[i]))
    )
    if names[root] == "root":
        return [root], []
    return [root], [f"took the lowest node, {names[root]}, as the root"]


def _lowered(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name).lower(): value for name, value in values.items()}


def _values(items: Sequence[Mapping[str, Any]], *names: str) -> Any:
    """Return the first of the named attributes that is in use and numeric, with NaN for gaps."""
    for name in names:
        if any(name in item for item in items):
            try:
                return np.array([item.get(name, np.nan) for item in items], float)
            except (TypeError, ValueError):
                continue
    return None


def _positions(nodes: Sequence[Mapping[str, Any]]) -> Any:
    axes = [axis for axis in (_values(nodes, name) for name in "xyz") if axis is not None]
    if len(axes) > 1:
        return np.column_stack(axes)
    split = [{name: _words(node[name]) for name in POSITIONS if name in node} for node in nodes]
    xyz = _values(split, *POSITIONS)
    return xyz if xyz is not None and xyz.shape[1:] in ((2,), (3,)) else None


def _words(position: Any) -> Any:
    """A file can hold a position only as text, such as "(1, 2, 3)"."""
    if isinstance(position, str):
        return position.strip("([]) ").replace(",", " ").split()
    return position


def to_navis(tree: Tree) -> Any:
    """Return a tree as a navis neuron. This needs navis.

    Parameters
    ----------
    tree
        Any tree. One without positions is given schematic ones.

    Returns
    -------
    navis.TreeNeuron
        Its node i + 1 is point i, and an unknown radius is 0.
    """
    check_tree(tree)
    navis, n = _library("navis"), tree.n_points
    table = _library("pandas").DataFrame(
        {
            "node_id": np.arange(1, n + 1),
            "label": np.zeros(n, int) if tree.kind is None else tree.kind.copy(),
            **dict(zip("xyz", positions(tree).T.copy(), strict=True)),
            "radius": np.zeros(n) if tree.radius is None else np.nan_to_num(tree.radius),
            "parent_id": np.r_[-1, tree.parent[1:] + 1],
        }
    )
    neuron = navis.TreeNeuron(table, units=NAVIS_UNITS.get(tree.unit or "", tree.unit))
    # Otherwise navis takes any wide point for the soma.
    neuron.soma = 1 if tree.kind is not None and tree.kind[0] == SOMA else None
    return neuron


def from_navis(neuron: Any) -> Tree:
    """Return the tree of a navis neuron, rooted and joined as its SWC file would be.

    Parameters
    ----------
    neuron
        A ``navis.TreeNeuron``.

    Returns
    -------
    Tree
        In the neuron's unit. With a unit such as "8 nanometer", the numbers are multiplied by 8.
    """
    nodes = neuron.nodes
    labels = nodes["label"].astype(str) if "label" in nodes else []
    kind = [int(label) if label.isdecimal() else 0 for label in labels] or None
    size = neuron.units_xyz if hasattr(neuron, "units_xyz") else None  # such as 8 nanometer
    unit = None if size is None else unit_named(str(size.units))
    scale = np.asarray(size.magnitude, float) if size is not None and unit else np.ones(3)
    radius = nodes["radius"].to_numpy(float) * scale[0] if "radius" in nodes else None
    points = Points.of(nodes[["x", "y", "z"]].to_numpy(float) * scale, radius, kind, unit)
    ids, parents = (nodes[name].to_numpy(np.int64) for name in ("node_id", "parent_id"))
    return from_ids(ids, parents, points).tree


def to_morphio(tree: Tree) -> Any:
    """Return a tree as a MorphIO morphology. This needs MorphIO.

    Parameters
    ----------
    tree
        Any tree. One without positions is given schematic ones.

    Returns
    -------
    morphio.Morphology
        Immutable, in single precision, and in micrometres if the tree's unit allows. A root that
        is not a soma starts each of its sections.
    """
    check_tree(tree)
    morphio = _library("morphio")
    factor = unit_factor(tree.unit, "um") or 1
    xyz = positions(tree) * factor
    width = (
        np.zeros(tree.n_points) if tree.radius is None else 2 * factor * np.nan_to_num(tree.radius)
    )
    kind = np.zeros(tree.n_points, int) if tree.kind is None else tree.kind
    cell = morphio.mut.Morphology()
    if kind[0] == SOMA:
        cell.soma.points, cell.soma.diameters = xyz[:1], width[:1]
        cell.soma.type = morphio.SomaType.SOMA_SINGLE_POINT
    order, starts = branch_runs(tree)
    sections: dict[int, Any] = {}
    for run in np.split(order, starts)[1:]:
        top = int(tree.parent[run[0]])
        own = run if top == 0 and kind[0] == SOMA else np.r_[top, run]
        level = morphio.PointLevel(xyz[own].tolist(), width[own].tolist())
        code = morphio.SectionType(int(kind[run[0]]) if SOMA < kind[run[0]] < 20 else 0)
        append = sections[top].append_section if top else cell.append_root_section
        sections[int(run[-1])] = append(level, code)
    return cell.as_immutable()


def from_morphio(morphology: Any) -> Tree:
    """Return the tree of a MorphIO or NeuroM morphology.

    Parameters
    ----------
    morphology
        A morphology of either library.

    Returns
    -------
    Tree
        In micrometres, rooted at the centre of the soma.
    """
    cell = morphology.to_morphio() if hasattr(morphology, "to_morphio") else morphology
    stems = list(cell.root_sections)
    has_soma = len(cell.soma.points) > 0
    if not stems and not has_soma:
        raise InputError("the morphology is empty")
    outline = np.array(cell.soma.points if has_soma else [s.points[0] for s in stems], float)
    centre, size = soma_of(outline)
    widths = cell.soma.diameters if has_soma else [stem.diameters[0] for stem in stems]
    xyz, radius = [centre[None]], [np.array([max(size, max(widths) / 2)])]
    kind, parent, n = [np.array([SOMA if has_soma else int(stems[0].type)])], [np.array([-1])], 1
    pending = [(stem, 0, centre) for stem in reversed(stems)]
    while pending:
        section, top, place = pending.pop()
        skip = int(np.array_equal(section.points[0], place))  # it repeats its parent's last point
        count = len(section.points) - skip
        xyz.append(section.points[skip:])
        radius.append(section.diameters[skip:] / 2)
        kind.append(np.full(count, int(section.type)))
        parent.append(np.r_[top, n : n + count - 1][:count])
        n += count
        last = (n - 1, section.points[-1]) if count else (top, place)
        pending += [(child, *last) for child in reversed(section.children)]
    points = Points.of(np.vstack(xyz), np.concatenate(radius), np.concatenate(kind), "um")
    return assemble(points, np.concatenate(parent).astype(np.int64)).tree
