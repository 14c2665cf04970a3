"""Match the branches of two trees, by where they lie or by topology alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from ramiform.compare.edit import best_pairs, check_size
from ramiform.display import Tabular, table_of
from ramiform.errors import InputError, UsageError
from ramiform.tree.canonical import Form, canonical_form, point_branches, tree_of
from ramiform.tree.sums import sum_below
from ramiform.tree.tree import Floats, Ints, Tree
from ramiform.wording import counted

if TYPE_CHECKING:
    import polars as pl

Cost = Literal["auto", "shape", "position", "topology"]


@dataclass(frozen=True, eq=False, repr=False)
class Side:
    """One of two matched trees. Arrays have an entry for each node, and so for its branch.

    Attributes
    ----------
    tree, form
        The tree and its canonical form.
    partner
        The matching node of the other tree, or -1.
    joined
        The same, except that an unmatched branch with matches below just one of its children
        shares that child's. The other tree has that cable too, but not the fork that divides
        it.
    """

    tree: Tree
    form: Form
    partner: Ints
    joined: Ints

    def __repr__(self) -> str:
        return f"<Side: {np.sum(self.partner >= 0):,} of {self.form.n_nodes:,} nodes matched>"

    def lengths(self) -> Floats | None:
        """Return each branch's length, or None if the tree has no lengths."""
        edges = self.tree.edge_lengths()
        if edges is None:
            return None
        return np.bincount(point_branches(self.tree, self.form), edges, self.form.n_nodes).astype(
            float
        )


@dataclass(frozen=True, eq=False, repr=False)
class Matching(Tabular):
    """The best constrained matching of two trees' nodes. :func:`plot_matching` draws it.

    Attributes
    ----------
    a, b
        Each tree, with the partner of each of its nodes.
    pairs
        (k, 2) nodes of a and of b, in a's order, the roots first.
    costs
        (k,) how much each pair differs, from 0 to 2.
    cost
        The kind of cost used.
    pose
        (3, 3); ``b.tree.xyz @ pose`` has the size and bearing of a. Only for "shape".
    """

    a: Side
    b: Side
    pairs: Ints
    costs: Floats
    cost: Cost
    pose: Floats | None = None

    @property
    def distance(self) -> float:
        """The number of unmatched nodes, plus the costs of the pairs."""
        unmatched = self.a.form.n_nodes + self.b.form.n_nodes - 2 * len(self.pairs)
        return unmatched + float(self.costs.sum())

    @property
    def similarity(self) -> float:
        """One less the distance per branch: 1 for equal trees, 0 if no branches match."""
        return 1 - self.distance / max(self.a.form.n_nodes + self.b.form.n_nodes - 2, 1)

    @property
    def mirrored(self) -> bool:
        """Whether b was mirrored to fit a."""
        return self.pose is not None and bool(np.linalg.det(self.pose) < 0)

    def __repr__(self) -> str:
        pairs = counted(len(self.pairs) - 1, "pair")
        return f"<Matching by {self.cost}: {pairs} of branches, similarity {self.similarity:.2f}>"

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each pair of branches, by their labels, then for each unmatched one."""
        pairs = zip((self.pairs[1:] + 1).tolist(), self.costs[1:].tolist(), strict=True)
        rows = [{"a": a, "b": b, "cost": cost} for (a, b), cost in pairs]
        for name, side in (("a", self.a), ("b", self.b)):
            alone = np.flatnonzero(side.partner < 0) + 1
            rows += [{name: label, "cost": 1.0} for label in alone.tolist()]
        return table_of(rows, "a", "b", "cost")


def match_branches(a: Tree, b: Tree, *, cost: Cost = "auto") -> Matching:
    """Match two trees' branches by constrained unordered edit distance.

    Parameters
    ----------
    a, b
        The trees.
    cost
        "shape" pairs nodes that lie alike once b is moved, turned, scaled and, if need be,
        mirrored onto a. "position" takes coordinates as they are, for registered trees.
        "topology" counts nodes alone. "auto" is "shape" if both have coordinates, else
        "topology".

    Returns
    -------
    Matching
        The pairs, with the distance and the similarity.

    Examples
    --------
    >>> tree = ramiform.Tree([-1, 0, 1, 1])
    >>> ramiform.match_branches(tree, ramiform.Tree([-1, 0, 1, 1, 1]))
    <Matching by topology: 3 pairs of branches, similarity 0.86>
    """
    if cost not in get_args(Cost):
        raise UsageError(f"Unknown cost {cost!r}. Choose from {', '.join(get_args(Cost))}.")
    a, b = tree_of(a), tree_of(b)
    placed = a.xyz is not None and b.xyz is not None
    if cost == "auto":
        cost = "shape" if placed else "topology"
    if cost != "topology" and not placed:
        raise InputError(f"the cost {cost!r} needs coordinates in both trees", "use 'topology'")
    if cost == "position" and a.unit and b.unit and a.unit != b.unit:
        raise InputError(f"one tree is in {a.unit} and the other in {b.unit}", "use 'shape'")
    sides = [(a, canonical_form(a)), (b, canonical_form(b))]
    check_size(sides[0][1], sides[1][1])

    # Ties and local optima must fall the same way whichever tree is named first.
    swapped = _rank(*sides[0]) < _rank(*sides[1])
    fixed, moving = sides[::-1] if swapped else sides
    if cost == "topology":
        pairs, pose = best_pairs(fixed[1], moving[1]), None
        costs: Floats = np.zeros(len(pairs))
    else:
        from ramiform.compare.places import match_places

        fit = match_places(fixed, moving, align=cost == "shape")
        pairs, costs, pose = fit.pairs, fit.costs, fit.matrix if cost == "shape" else None
    if swapped:
        pairs, pose = pairs[:, ::-1], None if pose is None else np.linalg.inv(pose)
    order = np.argsort(pairs[:, 0])
    pairs = pairs[order]
    return Matching(
        _side(*sides[0], pairs), _side(*sides[1], pairs[:, ::-1]), pairs, costs[order], cost, pose
    )


def _rank(tree: Tree, form: Form) -> tuple[int, bytes, float]:
    lengths = tree.edge_lengths()
    return form.n_nodes, form.parent.tobytes(), 0 if lengths is None else float(lengths.sum())


def _side(tree: Tree, form: Form, pairs: Ints) -> Side:
    partner = np.full(form.n_nodes, -1)
    partner[pairs[:, 0]] = pairs[:, 1]
    leads_to_match = np.flatnonzero(sum_below(form.parent, partner >= 0))[1:]
    n_leads = np.bincount(form.parent[leads_to_match], minlength=form.n_nodes)
    passed_through = (partner < 0) & (n_leads == 1)
    joined = partner.copy()
    for node in leads_to_match[passed_through[form.parent[leads_to_match]]][::-1]:
        joined[form.parent[node]] = joined[node]
    return Side(tree, form, partner, joined)
