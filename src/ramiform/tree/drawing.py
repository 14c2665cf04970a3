"""Draw a tree: as SVG for notebooks, reports and the workbench, or on a Matplotlib axis."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from ramiform.tree.canonical import Form, canonical_form, point_branches, tree_of
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import Floats, Ints, Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#44505c"
MARGIN = 6
GRID = 2  # drawing units per pixel; points that share a unit are dropped


def view_axes(xyz: Floats) -> Floats:
    """Return the directions right, down and away, as rows, in which every view shows a tree.

    A flat tree is seen as it lies. A solid one is seen along its two widest axes, with its root
    (the first point) towards the bottom.
    """
    centred = xyz - xyz.mean(axis=0)
    if np.ptp(centred[:, 2]) == 0:
        return np.eye(3)
    widest = np.linalg.eigh(centred.T @ centred)[1].T[[1, 2]]
    right, down = widest * np.where(widest @ centred[0] < 0, -1, 1)[:, None]
    return np.array([right, down, np.cross(right, down)])


def project(tree: Tree) -> Floats:
    """Return (n, 2) positions along the tree's :func:`view_axes`."""
    assert tree.xyz is not None
    return (tree.xyz - tree.xyz.mean(axis=0)) @ view_axes(tree.xyz)[:2].T


def diagram(form: Form) -> Floats:
    """Return (n, 2) node positions in the unit square: depth downwards, tips evenly spaced."""
    is_tip = form.n_children() == 0
    before = np.empty(form.n_nodes)
    before[form.preorder] = np.cumsum(is_tip[form.preorder]) - is_tip[form.preorder]
    depth = sum_from_root(form.parent, np.ones(form.n_nodes)) - 1
    across = (before + sum_below(form.parent, is_tip) / 2) / is_tip.sum()
    return np.column_stack([across, depth / max(float(depth.max()), 1)])


def _strokes(tree: Tree, form: Form, canonical: bool) -> tuple[Floats, Ints, Ints, Ints]:
    """Return points in the plane, each one's parent and branch, and the order to draw them in."""
    if canonical or tree.xyz is None:
        nodes = diagram(form)
        corners = np.column_stack([nodes[:, 0], nodes[form.parent, 1]])[1:]
        at = np.concatenate([nodes, corners])
        branches = np.arange(1, form.n_nodes)
        parent = np.concatenate([[-1], branches + form.n_nodes - 1, form.parent[1:]])
        branch = np.concatenate([[0], branches, branches])
        order = np.column_stack([branches + form.n_nodes - 1, branches]).ravel()
    else:
        at, parent, branch = project(tree), tree.parent, point_branches(tree, form)
        order = np.argsort(branch, kind="stable")[1:]
    return at, parent, branch, order


def draw_tree(
    tree: Tree | Form,
    *,
    colors: Sequence[str] | None = None,
    size: int = 240,
    canonical: bool = False,
) -> str:
    """Return a square SVG of the tree, with a ring at its root.

    Parameters
    ----------
    tree
        The tree.
    colors
        A CSS colour for each node of ``canonical_form(tree)``, painted on the branch above
        it.
    size
        The width and height in pixels.
    canonical
        Draw the canonical form as a diagram, as is done where there are no coordinates.

    Returns
    -------
    str
        The SVG element.
    """
    tree = tree_of(tree)
    form = canonical_form(tree)
    at, parent, branch, order = _strokes(tree, form, canonical)
    side = size * GRID
    scale = (size - 2 * MARGIN) * GRID / (np.ptp(at, axis=0).max() or 1)
    at = np.rint((at - (at.min(axis=0) + at.max(axis=0)) / 2) * scale + side / 2).astype(int)
    steps = at[order] - at[parent[order]]
    moved = steps.any(axis=1)
    paths: dict[str, list[str]] = {}
    drawing = -1
    for point, (dx, dy) in zip(order[moved].tolist(), steps[moved].tolist(), strict=True):
        if branch[point] != drawing:
            drawing = branch[point]
            path = paths.setdefault(INK if colors is None else colors[drawing], [])
            path.append("M{} {}l".format(*at[parent[point]]))
        path.append(f"{dx} {dy} ")

    lines = "".join(
        f'<path stroke="{escape(color)}" d="{"".join(path)}"/>' for color, path in paths.items()
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{size}" height="{size}" role="img" '
        f'viewBox="0 0 {side} {side}" fill="none" stroke-linecap="round" stroke-linejoin="round" '
        f'stroke-width="{GRID * (1.6 if form.n_nodes < 150 else 1)}">{lines}'
        f'<circle cx="{at[0, 0]}" cy="{at[0, 1]}" r="{3 * GRID}" fill="#fff" stroke="#111"/></svg>'
    )


def plot_tree(
    tree: Tree | Form,
    ax: "Axes | None" = None,
    *,
    colors: str | Sequence[str] = INK,
    canonical: bool = False,
    offset: tuple[float, float] = (0, 0),
) -> "Axes":
    """Draw a tree on a Matplotlib axis, with a ring at its root.

    A flat tree keeps its coordinates, with y downwards as in an image. A solid one is seen
    along its thinnest axis, at its true scale.

    Parameters
    ----------
    tree
        The tree.
    ax
        The axis to draw on; by default that of a new figure.
    colors
        One colour, or one for each node of ``canonical_form(tree)``, painted on the branch
        above it.
    canonical
        Draw the canonical form as a diagram, as is done where there are no coordinates.
    offset
        A shift of the drawing, to put several trees side by side.

    Returns
    -------
    Axes
        The axis.
    """
    from matplotlib import pyplot
    from matplotlib.collections import LineCollection

    tree = tree_of(tree)
    is_diagram = canonical or tree.xyz is None
    at, parent, branch, order = _strokes(tree, canonical_form(tree), canonical)
    if not is_diagram and tree.xyz is not None and not np.ptp(tree.xyz[:, 2]):
        at = tree.xyz[:, :2]
    at = at + offset
    ax = pyplot.subplots()[1] if ax is None else ax
    edges = np.stack([at[parent[order]], at[order]], axis=1)
    shades = colors if isinstance(colors, str) else [colors[i] for i in branch[order]]
    ax.add_collection(LineCollection(list(edges), colors=shades, linewidths=1, capstyle="round"))
    ax.plot(*at[0], "o", markerfacecolor="white", markeredgecolor="black", markersize=5)
    ax.set_aspect("equal")
    ax.yaxis.set_inverted(True)
    if is_diagram:
        ax.set_axis_off()
    elif tree.unit:
        ax.set(xlabel=tree.unit.replace("um", "µm"), ylabel=tree.unit.replace("um", "µm"))
    return ax
