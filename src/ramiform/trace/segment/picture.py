"""A grey or coloured image as the segmenter takes it: finite, with its layers and its content."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramiform.errors import InputError
from ramiform.trace.segment.window import SMALLEST_SIDE, Box, Window, content_box, filled_share
from ramiform.tree.tree import Bools, Floats


@dataclass(frozen=True, eq=False)
class Picture:
    """layers: ([slices,] rows, columns, layers). is_film: whether those are moments in time.

    spacing: a pixel's size along x, y and z. valid: the pixels that show anatomy, or None for all.
    box, filled: where the content lies in each plane, and the share of that box which it fills.
    """

    layers: NDArray[Any]
    spacing: Floats
    box: Box
    filled: float
    valid: Bools | None = None
    is_film: bool = False
    _projections: dict[tuple[int, bool], NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        layers: ArrayLike,
        spacing: Sequence[float] | None = None,
        *,
        valid: Bools | None = None,
        is_film: bool = False,
    ) -> "Picture":
        layers = in_range(np.asarray(layers))
        shape = layers.shape[:-1]
        if len(shape) not in (2, 3) or min(shape[-2:]) < SMALLEST_SIDE:
            raise InputError(
                f"a grey image needs 2 or 3 dimensions and {SMALLEST_SIDE} pixels each way, "
                f"but this has the shape {shape}"
            )
        sizes = np.ones(3) if spacing is None else np.array(spacing[: len(shape)], float)
        if len(sizes) < len(shape) or not (np.isfinite(sizes) & (sizes > 0)).all():
            raise InputError(f"the spacing needs {len(shape)} positive numbers")
        plane, shown = layers[..., layers.shape[-1] // 2], valid
        if plane.ndim == 3:
            plane, shown = plane.max(axis=0), None if valid is None else valid.max(axis=0)
        box = content_box(plane, shown)
        sizes = np.append(sizes, sizes[0])[:3]
        return cls(layers, sizes, box, filled_share(plane, box), valid, is_film)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layers.shape[:-1]

    @property
    def is_flat(self) -> bool:
        return len(self.shape) == 2

    @property
    def n_layers(self) -> int:
        return self.layers.shape[-1]

    @property
    def steps(self) -> Floats:
        """A pixel's sides, in units of the finer of the first two."""
        return self.spacing / self.spacing[:2].min()

    @property
    def side(self) -> float:
        """The side of a square with the content's area."""
        extent = np.subtract(self.box[2:], self.box[:2]) * self.steps[:2]
        return float(np.sqrt(self.filled * extent.prod()))

    def window(self, zoom: float) -> Window:
        return Window.at(
            self.box, zoom, self.steps if not self.is_flat else [*self.steps[:2], np.inf]
        )

    def plane(self, layer: int, bright: bool) -> NDArray[Any]:
        """Return a layer. A stack is seen through, for its brightest or its darkest."""
        if self.is_flat:
            return self.layers[..., layer]
        if (layer, bright) not in self._projections:
            extreme = np.max if bright else np.min
            self._projections[layer, bright] = extreme(self.layers[..., layer], axis=0)
        return self._projections[layer, bright]


def in_range(image: NDArray[Any]) -> NDArray[Any]:
    """Return an image whose values are finite and fit single precision."""
    if image.dtype.kind == "f":
        finite = np.isfinite(image)
        if not finite.all():
            image = np.where(finite, image, np.median(image[finite]) if finite.any() else 0)
    if image.size and (image.dtype.kind == "f" or image.itemsize > 2):
        low, span = float(image.min()), float(image.max()) - float(image.min())
        if span and not (1e-6 < span < 1e9 and abs(low) < 100 * span):
            image = (image - low) / span
    return image
