"""One rooted tree, as flat arrays."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ramiform.errors import InputError, UsageError

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]

SOMA = 1  # the SWC type
# The optional per-point arrays: name -> (dtype, trailing shape).
POINT_ARRAYS: dict[str, tuple[type, tuple[int, ...]]] = {
    "xyz": (np.float64, (3,)),
    "radius": (np.float64, ()),
    "kind": (np.int32, ()),
    "length": (np.float64, ()),
}


def frozen(values: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Return a contiguous read-only view, copying only if the layout or dtype needs it."""
    view = np.ascontiguousarray(values, dtype).view()
    view.setflags(write=False)
    return view


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Tree:
    """An immutable rooted tree of n points. Point 0 is the root; parents precede children.

    It draws itself in a notebook.

    Parameters
    ----------
    parent
        (n,) the index of each point's parent; -1 for the root.
    xyz
        (n, 3) positions, or None. An (n, 2) array gets z = 0.
    radius
        (n,) radii, NaN where unknown, or None.
    kind
        (n,) SWC types (1 soma, 2 axon, 3 dendrite, 4 apical), or None.
    length
        (n,) stated lengths of the edge to each parent, or None to measure them from xyz.
    unit
        The unit of all of these ("um", "mm", "px"), or None if it is unknown.

    Examples
    --------
    >>> tree = ramiform.Tree([-1, 0, 0], xyz=[[0, 0], [3, 4], [0, 2]], unit="mm")
    >>> tree.edge_lengths()
    array([0., 5., 2.])
    """

    parent: Ints
    xyz: Floats | None = None
    radius: Floats | None = None
    kind: Ints | None = None
    length: Floats | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        parent = np.array(self.parent)
        n = parent.size
        if parent.ndim != 1 or n == 0 or parent.dtype.kind != "i":
            raise InputError("a tree's parent array must be a non-empty list of integers")
        if parent[0] != -1 or ((parent[1:] < 0) | (parent[1:] >= np.arange(1, n))).any():
            raise InputError(
                "a tree needs its root first (parent -1) and each parent before its children",
                "reorder the points",
            )
        object.__setattr__(self, "parent", frozen(parent, np.int32))
        for name, (dtype, trailing) in POINT_ARRAYS.items():
            if getattr(self, name) is None:
                continue
            values: NDArray[Any] = np.array(getattr(self, name), dtype)
            if name == "xyz" and values.shape == (n, 2):
                values = np.column_stack([values, np.zeros(n)])
            if values.shape != (n, *trailing):
                raise InputError(f"{name} has shape {values.shape}, but the tree has {n} points")
            if name != "radius" and not np.isfinite(values).all():
                raise InputError(f"{name} holds a value that is not a finite number")
            object.__setattr__(self, name, frozen(values))

    @classmethod
    def trusted(
        cls,
        parent: Ints,
        xyz: Floats | None = None,
        radius: Floats | None = None,
        kind: Ints | None = None,
        length: Floats | None = None,
        unit: str | None = None,
    ) -> "Tree":
        """Wrap arrays that are known to be valid, without checks or copies."""
        tree = object.__new__(cls)
        object.__setattr__(tree, "parent", frozen(parent, np.int32))
        for (name, (dtype, _)), values in zip(
            POINT_ARRAYS.items(), (xyz, radius, kind, length), strict=True
        ):
            object.__setattr__(tree, name, None if values is None else frozen(values, dtype))
        object.__setattr__(tree, "unit", unit)
        return tree

    @property
    def n_points(self) -> int:
        """The number of points."""
        return len(self.parent)

    def n_children(self) -> Ints:
        """Return each point's number of children."""
        return np.bincount(self.parent[1:], minlength=self.n_points)

    def edge_lengths(self) -> Floats | None:
        """Return each point's distance to its parent (0 for the root), or None if unknown."""
        if self.length is not None:
            lengths = self.length.copy()
        elif self.xyz is not None:
            step = self.xyz - self.xyz.take(self.parent, axis=0)
            lengths = np.sqrt(np.einsum("ij,ij->i", step, step))
        else:
            return None
        lengths[0] = 0
        return lengths

    def subset(self, keep: Bools) -> "Tree":
        """Return the tree of the kept points, which must include every kept point's parent."""
        parent = (np.cumsum(keep) - 1)[self.parent[keep]]
        if not keep[0] or not keep[self.parent[keep][1:]].all():
            raise InputError("a subset must keep the root and the parent of each kept point")
        parent[0] = -1
        arrays = {name: getattr(self, name) for name in POINT_ARRAYS}
        kept = {name: a.compress(keep, axis=0) for name, a in arrays.items() if a is not None}
        return Tree.trusted(parent, **kept, unit=self.unit)

    def scaled(self, factor: float, unit: str | None) -> "Tree":
        """Return the tree with every distance multiplied by ``factor``, in the new ``unit``."""
        arrays = {name: getattr(self, name) for name in ("xyz", "radius", "length")}
        scaled = {name: values * factor for name, values in arrays.items() if values is not None}
        return replace(self, **scaled, unit=unit)

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each point: its parent, and whatever else the tree has."""
        import polars as pl

        columns: dict[str, Any] = {"point": np.arange(self.n_points), "parent": self.parent}
        if self.xyz is not None:
            columns |= dict(zip("xyz", self.xyz.T, strict=True))
        columns |= {name: getattr(self, name) for name in ("radius", "kind", "length")}
        return pl.DataFrame({name: own for name, own in columns.items() if own is not None})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the tree on a Matplotlib axis, and return that. :func:`plot_tree` has options."""
        from ramiform.tree.drawing import plot_tree

        return plot_tree(self, ax)

    def __reduce__(self) -> tuple[Any, ...]:
        # Arrays that travel to a worker must arrive read-only too.
        return Tree.trusted, (self.parent, self.xyz, self.radius, self.kind, self.length, self.unit)

    def __repr__(self) -> str:
        has = [name for name in POINT_ARRAYS if getattr(self, name) is not None]
        return f"<Tree of {self.n_points} points{''.join(f', {name}' for name in has)}>"

    def _repr_svg_(self) -> str:
        from ramiform.tree.drawing import draw_tree

        return draw_tree(self)


def check_tree(given: object) -> None:
    """Say what to do where a function of one tree was given something else, such as a path."""
    if isinstance(given, Tree):
        return
    remedy = "Read a file with read_tree, or take one tree of a cohort with cohort[0]."
    if isinstance(getattr(given, "tree", None), Tree):  # such as a tracing or a phantom
        remedy = "Give its .tree."
    raise UsageError(f"This needs a Tree, but got a {type(given).__name__}. {remedy}")
