"""Newick: nested brackets with optional lengths, and any number of trees to a file."""

import re

import numpy as np

from ramiform.content import as_text
from ramiform.errors import InputError
from ramiform.tree.assembly import MAX_COORDINATE, Assembly
from ramiform.tree.linking import preorder
from ramiform.tree.tree import Tree
from ramiform.tree.units import unit_named
from ramiform.wording import counted

MAX_NODES = 5_000_000
TOKEN = re.compile(
    r"[(),;]|:\s*+(?:\[[^\]]*+\]\s*+)*+[^\s(),:;\[]*+|\[[^\]]*+\]|'(?:[^']++|'')*+'|\"[^\"]*+\""
    r"|[^\s(),:;\['\"][^(),:;\[]*+|\S"
)
UNIT = re.compile(r"\[unit: (\w+)\]")
DECIMAL_COMMA = re.compile(r":\s*\d+,\d+(?:[eE][-+]?\d+)?\s*[,);]")
QUOTED = r"\[[^\[\]]*+\]|'[^']*+'"
NEXUS_STATEMENT = re.compile(rf"(?:{QUOTED}|[^;])++;?")
NEXUS_TREE = re.compile(rf"(?:\s|{QUOTED})*+u?tree\s(?:{QUOTED}|[^=])*+=", re.IGNORECASE)
HYBRID = re.compile(r"#(?:H|LGT|R)\d++")  # extended Newick repeats this at each of a node's parents
NOT_NEWICK = "a Newick tree looks like ((a,b),c);"


def parse(data: bytes) -> list[Assembly]:
    """Return each tree of a Newick file. Names are ignored."""
    text = as_text(data)
    if text.lstrip()[:6].upper() == "#NEXUS":
        text = _nexus_trees(text)
    if text.count(",") + text.count("(") > MAX_NODES:
        raise InputError(f"it has more nodes than the limit of {MAX_NODES:,}", "split it")
    trees: list[Assembly] = []
    parent, length = [-1], [np.nan]
    at, begun, unit = 0, 0, None
    fresh = True  # the current node has no children, name or length yet

    def refuse(cause: str, place: int, remedy: str = "correct it") -> InputError:
        return InputError(cause, remedy, line=text.count("\n", 0, place) + 1)

    def finish(place: int) -> None:
        if at:
            raise refuse("a bracket is never closed", place, "check that the file is whole")
        comma = np.isnan(length[1:]).any() and DECIMAL_COMMA.search(text, begun, place + 1)
        if comma:
            raise refuse("a length seems to have a decimal comma", comma.start(), "use a dot")
        hybrids = HYBRID.findall(text, begun, place)
        if len(set(hybrids)) < len(hybrids):
            raise refuse("it is a network, in which a node has two parents", place, "export a tree")
        trees.append(_tree(parent, length, unit))

    for match in TOKEN.finditer(text):
        token = match[0]
        if token in "(,":
            if token == "(" and not fresh:
                raise refuse("a bracket opens after a name or a subtree", match.start(), NOT_NEWICK)
            if token == "," and not at:
                raise refuse("a comma stands outside all brackets", match.start(), NOT_NEWICK)
            parent.append(at if token == "(" else parent[at])
            length.append(np.nan)
            at, fresh = len(parent) - 1, True
        elif token == ")":
            if not at:
                raise refuse("a bracket closes that was never opened", match.start())
            at, fresh = parent[at], False
        elif token == ";":
            if not fresh or at:
                finish(match.start())
            parent, length, begun, fresh = [-1], [np.nan], match.end(), True
        elif token[0] == ":":
            word = token[1:].rpartition("]")[2].strip().replace("\u2212", "-")
            value = _length(word)
            if value is None or length[at] == length[at]:
                raise refuse(f"{word[:30]!r} is not a branch length", match.start())
            length[at], fresh = value, False
        elif token in "['\"":
            raise refuse(f"a {token} is never closed", match.start())
        elif token[0] == "[":
            unit = unit_named(stated[1]) if (stated := UNIT.fullmatch(token)) else unit
        elif length[at] == length[at]:
            raise refuse(f"{token[:30]!r} follows a branch length", match.start(), NOT_NEWICK)
        else:
            fresh = False
    if len(parent) > 1:
        finish(len(text.rstrip()))
    elif trees and not fresh:
        raise refuse("text follows the last tree", len(text.rstrip()), "remove it")
    if not trees:
        raise InputError("it holds no tree", NOT_NEWICK)
    return trees


def _nexus_trees(text: str) -> str:
    """Return the trees of a NEXUS file, each still on its own line."""
    parts = []
    for statement in NEXUS_STATEMENT.findall(text):
        head = NEXUS_TREE.match(statement)
        end = head.end() if head else len(statement)
        parts += ["\n" * statement.count("\n", 0, end), statement[end:]]
    return "".join(parts)


def _length(word: str) -> float | None:
    try:
        value = float(word or "nan")
    except ValueError:
        return None
    return None if abs(value) > MAX_COORDINATE else value


def _tree(parent: list[int], length: list[float], unit: str | None) -> Assembly:
    links, lengths = np.array(parent), np.array([0.0, *length[1:]])
    missing, negative = int(np.isnan(lengths).sum()), int((lengths < 0).sum())
    if missing == len(parent) - 1:
        return Assembly(Tree.trusted(links))
    if missing:
        repair = f"ignored the lengths, which are missing at {counted(missing, 'node')}"
        return Assembly(Tree.trusted(links), (repair,))
    repairs: tuple[str, ...] = (
        (f"set {counted(negative, 'negative length')} to 0",) if negative else ()
    )
    if length[0] > 0:
        repairs += (f"left out the length of {length[0]:g} that leads to the root",)
    return Assembly(Tree.trusted(links, length=lengths.clip(0), unit=unit), repairs)


def newick_text(tree: Tree) -> str:
    """Return the tree's root, forks and tips as one line of Newick, with lengths if it has any."""
    lengths = tree.edge_lengths()
    run = [0.0] * tree.n_points if lengths is None else lengths.tolist()
    parent, degree = tree.parent.tolist(), tree.n_children().tolist()
    out = [f"[unit: {tree.unit}]" if tree.unit and lengths is not None else ""]
    open_forks: list[list[int]] = []  # each fork and its children still to come

    def label(point: int) -> str:
        return f"n{point + 1}" + ("" if lengths is None or not point else f":{run[point]!r}")

    for point in preorder(tree.parent).tolist():
        if parent[point] > 0 and degree[parent[point]] == 1:
            run[point] += run[parent[point]]
        if degree[point] > 1 or (degree[point] and not point):
            out.append("(")
            open_forks.append([point, degree[point]])
        elif not degree[point]:
            out.append(label(point))
            while open_forks and open_forks[-1][1] == 1:
                out.append(")" + label(open_forks.pop()[0]))
            if open_forks:
                open_forks[-1][1] -= 1
                out.append(",")
    return "".join(out) + ";\n"
