"""The pixels of an image's trees, and what else the tracer may know about them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.trace.guide import Guide
from ramiform.trace.regions import Region
from ramiform.tree.tree import Bools, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """The tubes of an image. Give it to :func:`trace_mask`, which also uses its evidence.

    Attributes
    ----------
    mask
        True in the tubes, in the image's shape.
    notes
        How the image was read.
    confidence
        From 0 to 1, how clearly the tubes stood out.
    doubts
        Reasons to think that the mask is wrong, if there are any.
    spacing
        The size of a pixel along x, y and z, if it was known.
    """

    belief: NDArray[Any]  # a mask, or with a guide the probabilities on its working grid
    notes: tuple[str, ...] = ()
    confidence: float = 1.0
    doubts: tuple[str, ...] = ()
    spacing: tuple[float, ...] | None = None
    guide: Guide | None = None
    bridges: Floats = field(default_factory=lambda: np.empty((0, 5)))  # as in Linked
    excluded: tuple[Region, ...] = ()

    @cached_property
    def mask(self) -> Bools:
        """The pixels that were taken for tubes."""
        if self.guide is None:
            return self.belief
        return self.guide.window.restore(self.belief, self.guide.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the image."""
        return self.belief.shape if self.guide is None else self.guide.shape

    def __repr__(self) -> str:
        size = " × ".join(map(str, self.shape[::-1]))
        return f"<Segmentation of {size} pixels: {'; '.join(self.notes)}>"
