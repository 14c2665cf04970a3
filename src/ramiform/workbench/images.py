"""An image as the editor needs it: its pixels, its mask and its skeleton, each made only once."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ramiform.corrections.journal import Event
from ramiform.errors import InputError
from ramiform.images.image import Image
from ramiform.sources.entries import Entry
from ramiform.tree.tree import Bools, Tree
from ramiform.workbench.listing import files_of
from ramiform.workflows.trace.options import TraceOptions

if TYPE_CHECKING:
    from ramiform.trace.snap import Snapper
    from ramiform.trace.tracing import Skeleton

Root = Sequence[float] | None
Regions = Sequence[Sequence[Sequence[float]]]


def read_pixels(entry: Entry, folder: Path) -> Image:
    from ramiform.images.read import read_image

    return read_image(files_of(entry, folder))


class OpenImage:
    """The steps of ``ramiform trace`` for one image, with any root."""

    def __init__(self, entry: Entry, folder: Path, options: TraceOptions) -> None:
        from ramiform.workflows.trace.tracer import ImageTracer

        image = read_pixels(entry, folder)
        self.options = options
        self.shape = image.shape
        self.grid = self.options.calibrated(image.grid, len(image.shape))
        self.image = replace(image, grid=self.grid)
        self.notes = [f"{self.image.describe()}.", *(f"{note}." for note in image.notes)]
        if image.private:
            self.notes.insert(0, "Text in this image may identify the patient.")
        self._tracer = ImageTracer(self.image, options)
        self._mask: Bools | None = None
        self._snapper: Snapper | None = None
        self._lock = threading.RLock()  # an edit waits for the step that was begun ahead of it

    @property
    def grey(self) -> NDArray[Any]:
        return self._tracer.grey

    @property
    def shown(self) -> NDArray[Any]:
        """The flat image, in colour if it has any."""
        if self.image.layers == "colour":
            return self.image.pixels[..., :3]
        return self._tracer.grey if self.image.layers else self.image.pixels

    def mask(self) -> Bools:
        """Return all the ducts that are found without a root, which may be none."""
        with self._lock:
            if self._mask is None:
                try:
                    self._mask = self._tracer.segmentation(self._where(None, None)).mask
                except InputError:
                    self._mask = np.zeros(self.shape, bool)
            return self._mask

    def snapper(self) -> "Snapper":
        from ramiform.trace.snap import Snapper

        if len(self.shape) == 3:
            raise InputError("branches can be drawn on flat images only")
        with self._lock:
            if self._snapper is None:
                mask = self.mask()
                is_mask = mask.any() and self._tracer.given_mask
                self._snapper = Snapper(None if is_mask else self._tracer.grey, mask)
            return self._snapper

    def skeleton(self, root: Root, radius: float | None, exclude: Regions = ()) -> "Skeleton":
        return self._tracer.skeleton(self._where(root, radius, exclude))

    def trace(
        self,
        root: Root,
        radius: float | None,
        forced: list[Any],
        *,
        exclude: Regions = (),
        shortest: float | None = None,
    ) -> tuple[Tree, Event]:
        """Return the automatic tree in pixels, and what a record keeps of how it was made."""
        where = self._where(root, radius, exclude)
        if shortest is not None:
            where = replace(where, shortest_twig=shortest)
        with self._lock:
            made, reading = self._tracer.trace(where, forced)[0], self._tracer.segmentation(where)
        tree, spacing = made.tree, self.grid.spacing
        assert tree.xyz is not None and tree.radius is not None
        xyz, radii = tree.xyz / spacing, tree.radius / spacing[0]
        return Tree.trusted(tree.parent, xyz, radii, tree.kind, unit="px"), {
            "root": root,
            "radius": radius,
            "forced": forced,
            "confidence": made.confidence,
            "doubtful": made.doubtful,
            "doubts": made.doubts,
            "notes": [*made.notes, *(f"{note[0].upper()}{note[1:]}." for note in reading.notes)],
            "decisions": [
                [one.kind, [round(value, 2) for value in one.position], round(one.confidence, 3)]
                for one in made.decisions
            ],
        }

    def _where(self, root: Root, radius: float | None, exclude: Regions = ()) -> TraceOptions:
        from ramiform.trace.regions import region_of

        return replace(
            self.options,
            root=None if root is None else tuple(root[: len(self.shape)]),
            root_radius=radius,
            exclude=(*self.options.exclude, *map(region_of, exclude)),
        )
