"""What a grey image tells the tracer beyond its mask: support, direction and a tree's start."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ramiform.trace.centreline.roots import Origin
from ramiform.trace.segment.bands import COARSE, Grey
from ramiform.trace.segment.network import Evidence
from ramiform.trace.segment.view import View
from ramiform.trace.segment.window import Window
from ramiform.tree.tree import Floats

SMALLEST_DISC, SMALLEST_SOMA = 12.0, 3.0  # radii, in working pixels
SURE_BODY = 0.88


@dataclass(frozen=True, eq=False)
class Guide:
    """Evidence on a working grid, read at (n, 3) positions in the image's pixels.

    shape, view: the image's shape, and how it was looked at.
    evidence: of a flat image, or of a stack's projection.
    tube: the probability of a tube in each working pixel or voxel.
    trace: the same or more, where a faint line may carry a bridge.
    depth: the distance between working slices, in working pixels.
    notes, doubts: as in :class:`Segmentation`.
    """

    shape: tuple[int, ...]
    view: View
    window: Window
    evidence: Evidence
    tube: Grey
    trace: Grey
    depth: float
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    def support(self, pixels: Floats) -> Floats:
        at = self.window.to_work(pixels)[:, : self.tube.ndim]
        return ndimage.map_coordinates(self.tube, at.T[::-1], order=1, mode="nearest")

    def coarse(self, field: Grey, pixels: Floats) -> Floats:
        at = (self.window.to_work(pixels)[:, :2] + 0.5) / COARSE - 0.5
        return ndimage.map_coordinates(field, at.T[::-1], order=1, mode="nearest")

    def rootward(self, pixels: Floats) -> Floats:
        """Return (n, 3) directions towards the root, each as long as it is sure."""
        x, y = (self.coarse(part, pixels) for part in self.evidence.rootward)
        return np.column_stack([x, y, np.zeros_like(x)])

    def edge_distance(self, pixels: Floats) -> Floats:
        """Return how many working pixels each position lies from the picture's edge."""
        at = self.window.to_work(pixels)[:, :2]
        return np.minimum(at, np.subtract(self.window.size, 1) - at).min(axis=1)

    def body_at(self, position: Floats) -> Origin | None:
        """Return the disc or soma in which a position lies, if any."""
        inside = (b for b in self.bodies if np.hypot(*(b.xyz - position)[:2]) < b.radius)
        return next(inside, None)

    @cached_property
    def bodies(self) -> list[Origin]:
        """The discs and somata, surest first, in the image's pixels."""
        found = []
        for kind, field, smallest in (
            ("disc", self.evidence.disc, SMALLEST_DISC),
            ("soma", self.evidence.soma, SMALLEST_SOMA),
        ):
            piece = ndimage.label(field > 0.5)[0]
            for number, box in enumerate(ndimage.find_objects(piece), 1):
                inside = piece[box] == number
                radius = COARSE * np.sqrt(inside.sum() / np.pi)
                if radius >= smallest and field[box][inside].max() > SURE_BODY:
                    cell = np.argwhere(inside).mean(axis=0) + [side.start for side in box]
                    work = np.append(COARSE * (cell[::-1] + 0.5) - 0.5, 0)
                    centre = self.window.origin + work * self.window.step
                    size = float(radius * self.window.step[:2].mean())
                    found.append(
                        (self.evidence.root[box][inside].sum(), Origin(centre, size, kind))
                    )
        return [body for _, body in sorted(found, key=lambda pair: -pair[0])]
