"""A traced tree, with what a person should know before trusting it."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ramiform.display import Tabular, table_of
from ramiform.errors import UsageError
from ramiform.trace.junctions.decisions import Decision
from ramiform.tree.tree import Tree
from ramiform.wording import counted

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

TREE_COLOUR = "#ff9f1c"


@dataclass(frozen=True, eq=False, repr=False)
class Tracing(Tabular):
    """A traced tree, and what a person should know before trusting it.

    Attributes
    ----------
    tree
        Positions are index × spacing (x = column, y = row, z = slice); its unit is not set.
    root, root_guessed
        The root in pixels, and whether it was found rather than given.
    decisions
        Every crossing, cut, bridge and fork on a loop, least certain first.
    dropped_length, pruned_length
        Centreline that could not be joined to the root, and spurs that were taken for
        roughness of the outline, in the tree's unit.
    mesh
        Whether the mask has so many loops that any tree is arbitrary.
    notes
        Plain warnings.
    confidence
        From 0 to 1, for putting the least certain tracings first. It is not a probability.
    doubts
        The reasons why the tracing is probably wrong. There are none for most.
    spacing
        A pixel's size along x, y and z.
    """

    tree: Tree
    root: tuple[float, ...]
    root_guessed: bool
    decisions: list[Decision]
    dropped_length: float
    pruned_length: float
    mesh: bool
    notes: list[str]
    confidence: float
    doubts: list[str] = field(default_factory=list)
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)

    @property
    def doubtful(self) -> bool:
        """Whether the tracing is probably wrong."""
        return bool(self.doubts)

    @property
    def n_tips(self) -> int:
        """The number of free ends, the root not counted."""
        return int(np.count_nonzero(self.tree.n_children()[1:] == 0))

    def __repr__(self) -> str:
        state = "doubtful" if self.doubtful else f"confidence {self.confidence:.2f}"
        return f"<Tracing of {counted(self.n_tips, 'tip')}, {state}>"

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each decision, with its position in pixels."""
        return table_of([one.to_dict() for one in self.decisions], "kind", "x", "y", "confidence")

    def plot(self, image: ArrayLike | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the tree in pixels, over its image. A stack is seen along z.

        Parameters
        ----------
        image
            The pixels that were traced or their file, or what :func:`read_image` or
            :func:`segment_image` gave.
        ax
            The axis to draw on; by default that of a new figure.

        Returns
        -------
        Axes
            The axis.
        """
        from ramiform.tree.drawing import plot_tree

        assert self.tree.xyz is not None
        flat = Tree(self.tree.parent, (self.tree.xyz / self.spacing)[:, :2], unit="px")
        pixels = None if image is None else self._backdrop(image)
        ax = plot_tree(flat, ax, colors=TREE_COLOUR)
        if pixels is not None:
            ax.imshow(pixels, cmap="gray")
        return ax

    def _backdrop(self, image: Any) -> Any:
        if isinstance(image, str | PathLike):
            from ramiform.images.read import read_image

            image = read_image(Path(image))
        pixels = np.asarray(getattr(image, "pixels", getattr(image, "mask", image)))
        if pixels.ndim < len(self.root) or pixels.dtype.kind not in "biuf":
            raise UsageError("Give the image that was traced first, and an axis as ax=.")
        pixels = pixels.max(axis=0) if len(self.root) == 3 else pixels
        is_rgb = pixels.shape[2:] in ((3,), (4,)) and pixels.dtype == np.uint8
        return pixels if pixels.ndim == 2 or is_rgb else pixels.max(axis=-1)
