"""GraphML: nodes and edges, with attributes and their defaults declared as keys."""

from html import escape
from typing import Any
from xml.etree.ElementTree import Element

import networkx as nx

from ramiform.content import as_xml
from ramiform.errors import InputError
from ramiform.formats.interop import graph_assembly, point_attributes
from ramiform.tree.assembly import Assembly
from ramiform.tree.tree import Tree

NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
TYPES = {"root": "long", "type": "long", "unit": "string"}  # the other attributes are doubles
NUMERIC = ("int", "integer", "long", "float", "double")


def parse(data: bytes) -> list[Assembly]:
    """Return a tree for each graph."""
    document = as_xml(data, "graphml")
    keys = _Keys(document)
    graphs = [_graph(element, keys, document) for element in document.iterfind("graph")]
    if not any(map(len, graphs)):
        raise InputError("it holds no graph with nodes", "export it again")
    return [graph_assembly(graph, guess=True) for graph in graphs if len(graph)]


class _Keys:
    """The attributes that a file declares. NetworkX's reader leaves out their defaults."""

    def __init__(self, document: Element) -> None:
        self._keys = {key.get("id"): key for key in document.iterfind("key")}
        self._defaults = {
            owner: {
                _name(key): _value(key, key.findtext("default"))
                for key in self._keys.values()
                if key.get("for", "all") in (owner, "all") and key.findtext("default", "").strip()
            }
            for owner in ("graphml", "graph", "node", "edge")
        }

    def values(self, element: Element) -> dict[str, Any]:
        values = dict(self._defaults[element.tag])
        for data in element.iterfind("data"):
            key = self._keys[data.attrib["key"]]
            if (data.text or "").strip():
                values[_name(key)] = _value(key, data.text)
        return values


def _name(key: Element) -> str:
    return (key.get("attr.name") or key.attrib["id"]).lower()


def _value(key: Element, text: str | None) -> Any:
    word, kind = (text or "").strip(), key.get("attr.type")
    if kind == "boolean":
        return word.lower() in ("true", "1")
    if kind in NUMERIC:
        return int(word) if word.lstrip("-").isdecimal() else float(word)
    return word


def _graph(element: Element, keys: _Keys, document: Element) -> Any:
    """Return a graph with all that is nested in it. It is directed if each of its edges is."""
    if element.find(".//hyperedge") is not None:
        raise InputError("it has hyperedges", "save it with ordinary edges")
    edges = list(element.iter("edge"))
    usual = "true" if element.get("edgedefault") == "directed" else "false"
    directed = all(edge.get("directed", usual) in ("true", "1") for edge in edges)
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    graph.graph.update({**keys.values(document), **keys.values(element)})
    for node in element.iter("node"):
        if node.find("graph") is None:  # otherwise it is a group, as yEd draws them
            graph.add_nodes_from([(node.attrib["id"], keys.values(node))])
    graph.add_edges_from(
        (edge.attrib["source"], edge.attrib["target"], i, keys.values(edge))
        for i, edge in enumerate(edges)
    )
    return graph


def graphml_text(tree: Tree) -> str:
    """Return the graph that ``to_networkx`` makes. NetworkX's own writer is far slower."""
    nodes, lengths = point_attributes(tree), tree.edge_lengths()
    edges = {} if lengths is None else {"length": lengths[1:].tolist()}
    whole: dict[str, list[Any]] = {
        "root": [0],
        **({"unit": [escape(tree.unit)]} if tree.unit else {}),
    }
    keys = [
        f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>'
        for owner, columns in (("graph", whole), ("node", nodes), ("edge", edges))
        for name in columns
        for kind in [TYPES.get(name, "double")]
    ]
    links = enumerate(tree.parent[1:].tolist(), 1)
    return "\n".join(
        [
            f'<?xml version="1.0" encoding="utf-8"?>\n<graphml xmlns="{NAMESPACE}">',
            *keys,
            *_elements(['<graph edgedefault="directed">'], whole, ""),
            *_elements([f'<node id="{i}">' for i in range(tree.n_points)], nodes, "</node>"),
            *_elements([f'<edge source="{a}" target="{b}">' for b, a in links], edges, "</edge>"),
            "</graph>\n</graphml>\n",
        ]
    )


def _elements(starts: list[str], columns: dict[str, list[Any]], end: str) -> list[str]:
    data = (
        [f'<data key="{name}">{value}</data>' if value == value else "" for value in values]
        for name, values in columns.items()
    )
    return ["".join(parts) + end for parts in zip(starts, *data, strict=True)]
