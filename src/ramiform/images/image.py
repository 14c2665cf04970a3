"""Decoded pixels, and where they lie in space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.tree.tree import Floats, Tree
from ramiform.tree.units import unit_factor, unit_named

MAX_PIXELS = 150_000_000  # in one plane
MAX_BYTES = 4 * 2**30  # decoded


def known_unit(spelling: object) -> tuple[str | None, float]:
    """Return "um", "mm" or None, and the factor that converts lengths to it."""
    named = unit_named(str(spelling).replace("\\u00B5", "µ"))  # as ImageJ escapes it
    kept = "um" if named in ("nm", "um") else "mm"
    factor = unit_factor(named, kept)
    return (None, 1.0) if factor is None else (kept, factor)


@dataclass(frozen=True)
class Grid:
    """Where the centre of pixel (column, row, slice) lies: origin + axes @ (index * spacing).

    spacing: (x, y, z); z is unused in a flat image.
    unit: "mm", "um", "px", or None if the file does not say.
    source: where the spacing came from.
    axes: unit vectors of the columns, rows and slices in the patient's LPS frame, or None for
        the image's own frame.
    """

    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    unit: str | None = "px"
    source: str = ""
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    axes: tuple[tuple[float, ...], ...] | None = None

    @classmethod
    def stated(cls, spacing: Sequence[float], unit: object, source: str) -> "Grid":
        """Return the grid for a file's spacing; pixels if it is absent or only a placeholder."""
        name, factor = known_unit(unit)
        steps = [float(step) * factor for step in spacing]
        if not all(0 < step < math.inf for step in steps) or (name is None and set(steps) <= {1}):
            return cls()
        return cls(tuple([*steps, steps[0]][:3]), name, source)

    @property
    def frame(self) -> str:
        return "image" if self.axes is None else "LPS"

    def place(self, tree: Tree) -> Tree:
        """Move a tree from index * spacing into this grid's frame and unit."""
        assert tree.xyz is not None
        return replace(tree, xyz=tree.xyz @ self._axes() + self.origin, unit=self.unit)

    def to_pixels(self, xyz: Floats) -> Floats:
        """Return (column, row, slice) for (n, 3) positions in this grid's frame."""
        return (xyz - self.origin) @ np.linalg.inv(self._axes()) / self.spacing

    def describe(self, dimensions: int) -> str:
        """Say which units and frame the traced tree will have."""
        if self.unit == "px":
            return "no spacing, so in pixels (x = column, y = row)"
        size = " × ".join(f"{step:.4g}" for step in self.spacing[:dimensions])
        text = f"spacing {size} {self.unit or 'in an unknown unit'}, from {self.source}"
        return text if self.axes is None else f"{text}; patient frame (LPS)"

    def _axes(self) -> Floats:
        return np.eye(3) if self.axes is None else np.array(self.axes)


@dataclass(frozen=True, eq=False)
class Image:
    """One decoded image.

    pixels: ([slices,] rows, columns), with a last axis of layers if ``layers`` names their kind.
        Colour is RGB or RGBA. Larger values are brighter.
    palette: the RGB colour of each index, if the file held indices.
    private: the file says that identifying text is burned into the pixels.
    """

    pixels: NDArray[Any]
    format: str
    grid: Grid = field(default_factory=Grid)
    layers: Literal["colour", "channel", "frame"] | None = None
    notes: tuple[str, ...] = ()
    palette: NDArray[Any] | None = None
    private: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """([slices,] rows, columns)."""
        return self.pixels.shape[:-1] if self.layers else self.pixels.shape

    def describe(self) -> str:
        size = " × ".join(map(str, self.shape[::-1]))
        return f"{self.format}, {size}; {self.grid.describe(len(self.shape))}"


def check_size(columns: int, rows: int, planes: int, item_bytes: int) -> None:
    """Refuse, from its header alone, an image that is too large to decode."""
    size = columns * rows * planes * item_bytes
    if columns * rows > MAX_PIXELS or size > MAX_BYTES:
        raise too_large(f"{columns} × {rows} × {planes} values, {size / 2**30:.1f} GiB")
    if size <= 0:
        raise InputError("the image has no pixels")


def too_large(size: str) -> InputError:
    return InputError(
        f"the image is too large ({size}); the limits are {MAX_PIXELS // 10**6} million pixels "
        f"in a plane and {MAX_BYTES // 2**30} GiB in all",
        "crop it to the tree, or reduce its resolution",
    )
