"""What import-linter's layers do not check."""

import ast
from collections import defaultdict
from pathlib import Path

import networkx as nx

import ramiform

PACKAGE = Path(ramiform.__file__).parent
MODULES = {
    ".".join(("ramiform", *path.relative_to(PACKAGE).with_suffix("").parts)): ast.parse(
        path.read_bytes()
    )
    for path in PACKAGE.rglob("*.py")
}


def test_no_files_import_each_other_in_a_circle():
    imports = nx.DiGraph()
    for module, code in MODULES.items():
        for node in ast.walk(code):
            if isinstance(node, ast.ImportFrom):
                named = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
                imports.add_edges_from((module, other) for other in named & MODULES.keys())
    imports.remove_edge("ramiform.tree.tree", "ramiform.tree.drawing")  # a tree draws itself
    assert [circle for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []


def test_each_class_name_has_one_meaning():
    homes = defaultdict(list)
    for module, code in MODULES.items():
        for node in code.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
