"""Keep a part of each tree: one compartment, or what any tracing would have reached."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ramiform.errors import InputError, UsageError
from ramiform.tree.canonical import Form, canonical_form, point_branches
from ramiform.tree.cohort import Cohort, InputRecord
from ramiform.tree.store import TreeStore
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import SOMA, Bools, Floats, Tree
from ramiform.tree.units import unit_factor

COMPARTMENTS = {"axon": (2,), "dendrites": (3, 4), "basal": (3,), "apical": (4,)}
RULES = {"radius": "min_radius", "length": "min_length", "generation": "max_generation"}
RULE = re.compile(r"\s*([a-z]+)\s*=\s*(\d+(?:[.,]\d+)?|\.\d+)\s*", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Cut:
    """The part of each tree to keep. The rules apply in the order in which they are listed here.

    Parameters
    ----------
    compartment
        "axon", "dendrites", "basal" or "apical", by SWC type. Cable that links it to the root
        stays too.
    min_radius
        Keep the branches of at least this mean radius, in the tree's unit, and those that lead to
        one. A narrowing therefore does not cut off what lies beyond it.
    min_length
        Remove each side branch whose longest path is shorter than this. At each fork the child
        with the longest path continues its parent, and always stays.
    max_generation
        Keep the branches with at most so many forks between them and the root.

    Examples
    --------
    >>> tree = ramiform.Tree([-1, 0, 1, 1], xyz=[[0, 0], [5, 0], [9, 0], [5, 1]])
    >>> ramiform.Cut(min_length=2).apply(tree).n_points
    3
    """

    compartment: str | None = None
    min_radius: float | None = None
    min_length: float | None = None
    max_generation: int | None = None

    def __post_init__(self) -> None:
        if self.compartment is not None and self.compartment not in COMPARTMENTS:
            raise UsageError(
                f"Unknown compartment {self.compartment!r}. Choose from {', '.join(COMPARTMENTS)}."
            )
        for rule, name in RULES.items():
            value = getattr(self, name)
            if value is not None and not 0 <= value < np.inf:
                raise UsageError(f"A cut by {rule} takes a number of 0 or more, not {value}.")
        if self.max_generation is not None and self.max_generation % 1:
            raise UsageError("A cut by generation takes a whole number.")

    @classmethod
    def parse(cls, compartment: str | None, rules: Sequence[str] | None) -> "Cut | None":
        """Return the cut that ``--compartment`` and ``--cut`` ask for, or None if neither does."""
        if compartment is None and not rules:
            return None
        limits = {}
        for rule in rules or ():
            found = RULE.fullmatch(rule)
            if found is None or found[1].lower() not in RULES:
                raise UsageError(
                    f"Cannot read the cut {rule!r}. Write radius=R, length=L or generation=G, "
                    "with a number in the trees' unit, and repeat --cut for several."
                )
            limits[found[1].lower()] = float(found[2].replace(",", "."))
        generation = limits.get("generation")
        if generation is not None and not generation.is_integer():
            raise UsageError("A cut by generation takes a whole number.")
        name = None if compartment is None else compartment.strip().lower()
        return cls(
            compartment={"dendrite": "dendrites", "axons": "axon"}.get(name or "", name),
            min_radius=limits.get("radius"),
            min_length=limits.get("length"),
            max_generation=None if generation is None else int(generation),
        )

    def __str__(self) -> str:
        parts = [] if self.compartment is None else [f"the compartment '{self.compartment}'"]
        if self.min_radius is not None:
            parts.append(f"branches of radius {self.min_radius:g} or more")
        if self.min_length is not None:
            parts.append(f"side branches of length {self.min_length:g} or more")
        if self.max_generation is not None:
            parts.append(f"generations up to {self.max_generation:g}")
        return ", and ".join(parts) or "the whole tree"

    def apply(self, tree: Tree, unit: str | None = None) -> Tree:
        """Return what is left of the tree. Raise :class:`InputError` if that is nothing.

        ``unit`` is that of the limits, if it is not the tree's.
        """
        factor = unit_factor(unit, tree.unit) or 1.0
        if self.compartment is not None:
            tree = _compartment(tree, self.compartment)
        if self.min_radius is not None:
            tree = _thick_branches(tree, self.min_radius * factor)
        if self.min_length is not None:
            tree = _long_branches(tree, self.min_length * factor)
        if self.max_generation is not None:
            form = canonical_form(tree)
            generation = sum_from_root(form.parent, form.parent >= 0) - 1
            tree = _of_branches(tree, form, generation <= self.max_generation)
        return tree


def cut_cohort(cohort: Cohort, cut: Cut | None, unit: str | None = None) -> Cohort:
    """Return the cohort with every tree cut. A tree of which nothing is left is refused.

    ``unit`` is that of the limits; by default the one that most of the trees state.
    """
    if cut is None:
        return cohort
    unit = unit or usual_unit(cohort)
    trees, cases, log = TreeStore(), [], list(cohort.log)
    places = {record.file: place for place, record in enumerate(log)}
    for tree, case in zip(cohort.trees, cohort.cases, strict=True):
        try:
            trees.append(cut.apply(tree, unit))
            cases.append(case)
        except InputError as error:
            refusal = InputRecord(
                case.name, "refused", 0, case.label, error=error.in_file(case.name)
            )
            place = places.pop(case.file, None) if case.part is None else None
            if place is None:
                log.append(refusal)
            else:
                log[place] = refusal
    notes = (*cohort.notes, f"Each tree was cut to {cut}.")
    return replace(cohort, trees=trees, cases=cases, log=log, notes=notes)


def usual_unit(cohort: Cohort) -> str | None:
    """Return the unit that most of the trees state, if any does."""
    units = Counter(tree.unit for tree in cohort.trees if tree.unit)
    return max(sorted(units), key=units.__getitem__, default=None)


def _compartment(tree: Tree, name: str) -> Tree:
    inside = np.isin(-1 if tree.kind is None else tree.kind, COMPARTMENTS[name])
    if not inside.any():
        types = " or ".join(map(str, COMPARTMENTS[name]))
        raise InputError(
            f"it has no points of the compartment '{name}' (SWC type {types})",
            "choose another compartment, or leave out --compartment",
        )
    return tree.subset(sum_below(tree.parent, inside) > 0)


def _thick_branches(tree: Tree, least: float) -> Tree:
    if tree.radius is None or np.isnan(tree.radius[1:]).all():
        raise InputError("it has no radii to cut by", "cut by length or generation")
    form = canonical_form(tree)
    branch, lengths = point_branches(tree, form), tree.edge_lengths()
    # An edge has the radius of its far point, since the near one may be a soma or a thick fork.
    known = ~np.isnan(tree.radius) & (True if tree.kind is None else tree.kind != SOMA)
    weights = known * (1.0 if lengths is None else lengths)
    summed = np.bincount(branch, weights * np.nan_to_num(tree.radius))
    total = np.bincount(branch, weights)
    thick = (total > 0) & (summed >= least * total * (1 - 1e-9))
    if not thick[1:].any():
        raise InputError(
            f"it has no branch of radius {least:g} or more", "cut at a radius in the tree's unit"
        )
    return _of_branches(tree, form, sum_below(form.parent, thick) > 0)


def _long_branches(tree: Tree, least: float) -> Tree:
    lengths = tree.edge_lengths()
    if lengths is None:
        raise InputError("it has no lengths to cut by", "cut by generation")
    form = canonical_form(tree)
    own = np.bincount(point_branches(tree, form), lengths).astype(float)
    longest, continues = _longest_paths(form, own)
    if longest[0] < least:
        raise InputError(
            f"its longest path is shorter than {least:g}", "cut at a length in the tree's unit"
        )
    removed = (longest < least) & ~continues
    return _of_branches(tree, form, sum_from_root(form.parent, removed) == 0)


def _longest_paths(form: Form, lengths: Floats) -> tuple[Floats, Bools]:
    """Return the longest path that each branch starts, and whether it is its fork's longest."""
    parent, own = form.parent.tolist(), lengths.tolist()
    beyond, heir = [0.0] * form.n_nodes, [0] * form.n_nodes
    for node in range(form.n_nodes - 1, 0, -1):
        path = own[node] + beyond[node]
        if path >= beyond[parent[node]]:
            beyond[parent[node]], heir[parent[node]] = path, node
    continues = np.zeros(form.n_nodes, bool)
    continues[heir] = True
    return lengths + np.array(beyond), continues


def _of_branches(tree: Tree, form: Form, kept: Bools) -> Tree:
    return tree.subset(kept[point_branches(tree, form)])
