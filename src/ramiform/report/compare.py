"""Show a matching: two trees side by side with their differences marked, and its numbers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ramiform.compare.edit import edit_distance
from ramiform.compare.matching import Matching, Side
from ramiform.compare.positions import position_distance
from ramiform.describe.measures.catalogue import UNIT_SYMBOLS
from ramiform.report.page import render
from ramiform.tree.drawing import INK, draw_tree, plot_tree, view_axes
from ramiform.tree.sums import sum_below
from ramiform.tree.tree import Floats, Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UNMATCHED = "#e8590c"
# Cool colours only, so that what is unmatched stands out, also under colour blindness.
REGIONS = ("#0072b2", "#009e73", "#7b61c9", "#56b4e9", "#1d3f8f", "#6cc7a9")
LEGEND = [
    (REGIONS[0], "Matched: each cool colour marks the same part in both"),
    (UNMATCHED, "In one tree only"),
]
N_LISTED = 10
GAP = 0.15  # between two plotted trees, as a share of their size


def draw_matching(
    matching: Matching, size: int = 360, *, canonical: bool = False
) -> tuple[str, str]:
    """Return the two trees as SVG, seen from the same side, in the colours of ``LEGEND``.

    canonical: draw diagrams of the canonical forms, as is done unless both have coordinates.
    """
    trees, (colors_a, colors_b), canonical = _side_by_side(matching, canonical)
    return (
        draw_tree(trees[0], colors=colors_a, size=size, canonical=canonical),
        draw_tree(trees[1], colors=colors_b, size=size, canonical=canonical),
    )


def plot_matching(
    matching: Matching, ax: "Axes | None" = None, *, canonical: bool = False
) -> "Axes":
    """Draw two matched trees side by side on a Matplotlib axis, the second in its fitted pose.

    Each cool colour marks the same part in both, and orange is in one tree only.

    Parameters
    ----------
    matching
        What :func:`match_branches` or :func:`compare_trees` returned.
    ax
        The axis to draw on; by default that of a new figure.
    canonical
        Draw diagrams of the canonical forms, as is done unless both have coordinates.

    Returns
    -------
    Axes
        The axis.
    """
    matching = getattr(matching, "matching", matching)  # that of a Comparison
    (a, b), colors, canonical = _side_by_side(matching, canonical)
    shift = 1 + GAP  # a diagram is one unit wide
    if not canonical and a.xyz is not None and b.xyz is not None:
        shift = a.xyz[:, 0].max() - b.xyz[:, 0].min() + GAP * np.ptp(a.xyz, axis=0).max()
    ax = plot_tree(a, ax, colors=colors[0], canonical=canonical)
    plot_tree(b, ax, colors=colors[1], canonical=canonical, offset=(shift, 0)).set_axis_off()
    return ax


def _side_by_side(
    matching: Matching, canonical: bool
) -> tuple[tuple[Tree, Tree], tuple[list[str], list[str]], bool]:
    """Return the trees to draw, their branches' colours, and whether to draw them as diagrams."""
    a, b = matching.a, matching.b
    canonical = canonical or a.tree.xyz is None or b.tree.xyz is None
    trees = (a.tree, b.tree) if canonical else _flattened(matching)
    return trees, matching_colors(matching), canonical


def matching_colors(matching: Matching) -> tuple[list[str], list[str]]:
    """Return the colour of the branch above each node, in each of the two trees."""
    a, b = matching.a, matching.b
    shades = _region_colors(a)
    colors_a = [UNMATCHED if j < 0 else shades[b.partner[j]] for j in a.joined]
    colors_b = [UNMATCHED if i < 0 else shades[i] for i in b.joined]
    return colors_a, colors_b


def summarise_matching(matching: Matching, names: tuple[str, str]) -> dict[str, Any]:
    """Return the matching as plain data. Branches go by their canonical labels."""
    return {
        "cost": matching.cost,
        "distance": matching.distance,
        "similarity": matching.similarity,
        "edit_distance": edit_distance(matching.a.form, matching.b.form),
        "position_distance": position_distance(matching.a.tree, matching.b.tree),
        "mirrored": matching.mirrored,
        "scale": None if matching.pose is None else float(np.linalg.norm(matching.pose[0])),
        "a": _summarise_side(matching.a, names[0]),
        "b": _summarise_side(matching.b, names[1]),
        "pairs": [
            {"a": i + 1, "b": j + 1, "cost": round(cost, 4)}
            for (i, j), cost in zip(
                matching.pairs[1:].tolist(), matching.costs[1:].tolist(), strict=True
            )
        ],
    }


def compare_page(matching: Matching, summary: dict[str, Any]) -> str:
    """Return a self-contained page, given the matching and its :func:`summarise_matching`."""
    placed = matching.a.tree.xyz is not None and matching.b.tree.xyz is not None
    sides = {"A": matching.a, "B": matching.b}
    return render(
        "compare.html",
        **summary,
        drawings=draw_matching(matching, 480),
        diagrams=draw_matching(matching, 480, canonical=True) if placed else None,
        legend=LEGEND,
        symbols=UNIT_SYMBOLS,
        largest={letter: _largest_unmatched(side) for letter, side in sides.items()},
    )


def _summarise_side(side: Side, name: str) -> dict[str, Any]:
    lengths, alone = side.lengths(), side.joined < 0
    return {
        "file": name,
        "n_branches": side.form.n_nodes - 1,
        "unit": side.tree.unit,
        "length": None if lengths is None else float(lengths.sum()),
        "unmatched_length": None if lengths is None else float(lengths[alone].sum()),
        "unmatched": (np.flatnonzero(alone) + 1).tolist(),
        "divided": (np.flatnonzero((side.partner < 0) & ~alone) + 1).tolist(),
    }


def _largest_unmatched(side: Side) -> list[dict[str, Any]]:
    """List the largest whole subtrees in which nothing is matched."""
    parent, lengths = side.form.parent, side.lengths()
    empty = sum_below(parent, side.partner >= 0) == 0
    tops = np.flatnonzero(empty & ~empty[parent])
    counts = sum_below(parent, np.ones(len(parent)))
    cable = None if lengths is None else sum_below(parent, lengths)
    largest = tops[np.argsort(-(counts if cable is None else cable)[tops], kind="stable")]
    return [
        {
            "branch": node + 1,
            "n_branches": int(counts[node]),
            "length": None if cable is None else cable[node],
        }
        for node in largest[:N_LISTED]
    ]


def _region_colors(side: Side) -> list[str]:
    """Cut the matched branches into a few subtrees, splitting the largest first; colour each."""
    parent = side.form.parent
    matches = sum_below(parent, side.partner >= 0)
    tops = [0]
    while True:
        widest = max(tops, key=matches.__getitem__)
        children = np.flatnonzero((parent == widest) & (matches > 0)).tolist()
        large = sum(matches[top] >= matches[0] / 25 for top in tops)
        if not children or large >= len(REGIONS) or matches[widest] < matches[0] / 4:
            break
        tops = [top for top in tops if top != widest] + children
    shades = [INK] * len(parent)
    ranked = sorted(tops, key=matches.__getitem__, reverse=True)
    own = {top: REGIONS[k % len(REGIONS)] for k, top in enumerate(ranked)}
    for node in range(1, len(parent)):
        shades[node] = own.get(node, shades[parent[node]])
    return shades


def in_one_view(matching: Matching) -> tuple[Floats, Floats]:
    """Return both trees' positions, centred, along a's view axes and with b in its fitted pose."""
    a, b = matching.a.tree.xyz, matching.b.tree.xyz
    assert a is not None and b is not None
    moved = b if matching.pose is None else b @ matching.pose
    axes = view_axes(a)
    return (a - a.mean(axis=0)) @ axes.T, (moved - moved.mean(axis=0)) @ axes.T


def _flattened(matching: Matching) -> tuple[Tree, Tree]:
    a, b = matching.a.tree, matching.b.tree
    xyz_a, xyz_b = in_one_view(matching)
    # With the true lengths stated, flattening cannot reorder equal subtrees.
    return (
        Tree(a.parent, xyz_a[:, :2], length=a.edge_lengths()),
        Tree(b.parent, xyz_b[:, :2], length=b.edge_lengths()),
    )
