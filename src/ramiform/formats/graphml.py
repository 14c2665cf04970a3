"""GraphML, read through NetworkX."""

import warnings
from html import escape
from typing import Any

import networkx as nx

from ramiform.content import as_xml
from ramiform.errors import InputError
from ramiform.formats.interop import graph_assembly, point_attributes
from ramiform.tree.assembly import Assembly
from ramiform.tree.tree import Tree

NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
TYPES = {"root": "long", "type": "long", "unit": "string"}  # the other attributes are doubles

# Such a key is read as text, which does no harm: numbers are converted later.
warnings.filterwarnings("ignore", "No key type", module="networkx")


def parse(data: bytes) -> list[Assembly]:
    """Return a tree for each graph."""
    declared = as_xml(data, "graphml").get("xmlns")  # NetworkX itself would expand entities
    data = data.lstrip()
    if declared is None:
        data = data.replace(b"<graphml", f'<graphml xmlns="{NAMESPACE}"'.encode(), 1)
    try:
        graphs = [graph for graph in nx.readwrite.GraphMLReader()(string=data) if len(graph)]
    except (nx.NetworkXError, SyntaxError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if not graphs:
        raise InputError("it holds no graph with nodes", "export it again")
    return [graph_assembly(graph, guess=True) for graph in graphs]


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
