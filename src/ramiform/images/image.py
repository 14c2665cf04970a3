"""Decoded pixels, and where they lie in space."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.tree.tree import Bools, Floats, Tree
from ramiform.tree.units import unit_factor, unit_named

MAX_PIXELS = 150_000_000  # in one plane
MAX_BYTES = 4 * 2**30  # decoded
SQUARE = 0.002  # sides of a pixel that differ by less than this share differ only by rounding
RARE_UNITS = {"pm": ("um", 1e-6), "å": ("um", 1e-4), "angstrom": ("um", 1e-4), "dm": ("mm", 100.0)}
Layers = Literal["colour", "channel", "frame"]


def known_unit(spelling: object) -> tuple[str | None, float]:
    """Return "um", "mm" or None, and the factor that converts lengths to it."""
    text = str(spelling).replace("\\u00C5", "Å")  # as ImageJ escapes it
    if text.strip().lower() in RARE_UNITS:
        return RARE_UNITS[text.strip().lower()]
    named = unit_named(text)
    kept = "um" if named in ("nm", "um") else "mm"
    factor = unit_factor(named, kept)
    return (None, 1.0) if factor is None else (kept, factor)


@dataclass(frozen=True)
class Grid:
    """Where the centre of pixel (column, row, slice) lies: origin + axes @ (index * spacing).

    Attributes
    ----------
    spacing
        (x, y, z); z is unused in a flat image.
    unit
        "mm", "um", "px", or None if the file does not say. A pixel that is not square has a
        shorter side of 1 px.
    source
        Where the spacing came from.
    axes
        Unit vectors of the columns, rows and slices in the patient's LPS frame, or None for
        the image's own frame. They need not be at right angles.
    face_value
        The grid that the header gives, if that looks like a writer's default and was set
        aside. It holds once the user names its unit.
    """

    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    unit: str | None = "px"
    source: str = ""
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    axes: tuple[tuple[float, ...], ...] | None = None
    face_value: "Grid | None" = None

    @classmethod
    def stated(cls, spacing: Sequence[float], unit: object, source: str) -> "Grid":
        """Return the grid for a file's spacing; pixels if it is absent or only a placeholder."""
        name, factor = known_unit(unit)
        steps = [float(step) * factor for step in spacing]
        if not all(0 < step < math.inf for step in steps) or (name is None and set(steps) <= {1}):
            return cls()
        if unit_named(str(unit)) == "px" and min(steps[:2]) == 1:
            name = "px"
        return cls(tuple([*steps, steps[0]][:3]), name, source)

    @classmethod
    def per_axis(cls, spacing: Sequence[float], units: Sequence[str], source: str) -> "Grid":
        """Like :meth:`stated`, where each axis has a unit of its own."""
        factors = factors_to_first(units)
        if factors is None:
            return cls(source=f"{source} gives the axes units that cannot be compared")
        return cls.stated(np.multiply(spacing, factors).tolist(), units[0], source)

    @classmethod
    def with_aspect(cls, width: float, height: float, source: str) -> "Grid":
        """Return the grid of pixels whose shape is known, but not their size."""
        if not (0 < width < math.inf and 0 < height < math.inf):
            return cls()
        if math.isclose(width, height, rel_tol=SQUARE):
            return cls()
        shorter = min(width, height)
        return cls((width / shorter, height / shorter, 1.0), "px", source)

    @property
    def frame(self) -> str:
        """The frame of positions: "LPS" for a patient's, or else "image"."""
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
        if self.unit == "px" and set(self.spacing) == {1}:
            reason = self.source or "no spacing"
            return f"{reason}, so in pixels (x = column, y = row)"
        size = " × ".join(f"{step:.4g}" for step in self.spacing[:dimensions])
        text = f"spacing {size} {self.unit or 'in an unknown unit'}, from {self.source}"
        return text if self.axes is None else f"{text}; patient frame (LPS)"

    def _axes(self) -> Floats:
        return np.eye(3) if self.axes is None else np.array(self.axes)


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """One decoded image.

    Attributes
    ----------
    pixels
        ([slices,] rows, columns), with a last axis of layers if ``layers`` names their kind.
        Colour is RGB or RGBA. Larger values are brighter.
    palette
        The RGB colour of each index, if the file held indices.
    private
        The file says that identifying text is burned into the pixels.
    valid
        Of :attr:`shape`, and False where the file says that a pixel shows no anatomy; or None
        if all do. The others hold a continuation of the valid ones, so that no edge shows.
    segments
        If the file is a segmentation, the numbers of the segments that each value but 0
        stands for. A value stands for several where they overlap.
    """

    pixels: NDArray[Any]
    format: str
    grid: Grid = field(default_factory=Grid)
    layers: Layers | None = None
    notes: tuple[str, ...] = ()
    palette: NDArray[Any] | None = None
    private: bool = False
    valid: Bools | None = None
    segments: Mapping[int, frozenset[int]] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """([slices,] rows, columns)."""
        return self.pixels.shape[:-1] if self.layers else self.pixels.shape

    def __repr__(self) -> str:
        return f"<Image: {self.describe()}>"

    def describe(self) -> str:
        """Return its format, size and spacing in words."""
        size = " × ".join(map(str, self.shape[::-1]))
        return f"{self.format}, {size}; {self.grid.describe(len(self.shape))}"


def factors_to_first(units: Sequence[str]) -> list[float] | None:
    """Return the factor from each unit to the first, or None if there is none for one of them."""
    if len(set(units)) == 1:
        return [1.0] * len(units)
    known = [known_unit(unit) for unit in units]
    first, from_first = known[0]
    factors = []
    for name, factor in known:
        between = unit_factor(name, first)
        if between is None:
            return None
        factors.append(factor * between / from_first)
    return factors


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


def cut_short() -> InputError:
    return InputError("the file ends before its last slice", "copy or export it again")
