"""An image as the editor needs it: its pixels, its mask and its skeleton, each made only once."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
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
    from ramiform.workflows.trace.case import Masked

Root = Sequence[float] | None


def read_pixels(entry: Entry, folder: Path) -> Image:
    from ramiform.images.read import read_image

    return read_image(files_of(entry, folder))


class OpenImage:
    """The steps of ``ramiform trace`` for one image, with any root."""

    def __init__(self, entry: Entry, folder: Path, options: TraceOptions) -> None:
        image = read_pixels(entry, folder)
        self.options = options
        self.shape = image.shape
        self.grid = self.options.calibrated(image.grid, len(image.shape))
        self.image = replace(image, grid=self.grid)
        self.notes = [f"{self.image.describe()}.", *(f"{note}." for note in image.notes)]
        if image.private:
            self.notes.insert(0, "Text in this image may identify the patient.")
        self._masks: dict[object, Masked] = {}
        self._skeletons: dict[object, Skeleton] = {}
        self._snapper: Snapper | None = None
        self._lock = threading.RLock()  # an edit waits for the step that was begun ahead of it

    @cached_property
    def grey(self) -> NDArray[Any]:
        from ramiform.workflows.trace.case import one_layer

        return one_layer(self.image, self.options)[0]

    @property
    def shown(self) -> NDArray[Any]:
        """The flat image, in colour if it has any."""
        return self.image.pixels[..., :3] if self.image.layers == "colour" else self.grey

    def mask(self) -> Bools:
        """Return all the ducts that are found without a root, which may be none."""
        with suppress(InputError):
            return self._masked(None, None)[1].mask
        return np.zeros(self.shape, bool)

    def snapper(self) -> "Snapper":
        from ramiform.trace.snap import Snapper

        if len(self.shape) == 3:
            raise InputError("branches can be drawn on flat images only")
        with self._lock:
            if self._snapper is None:
                mask = self.mask()
                is_mask = None in self._masks and not self._masks[None].segmented
                self._snapper = Snapper(None if is_mask else self.grey, mask)
            return self._snapper

    def skeleton(self, root: Root, radius: float | None) -> tuple["Masked", "Skeleton"]:
        from ramiform.trace.tracing import Skeleton

        with self._lock:
            key, masked = self._masked(root, radius)
            if key not in self._skeletons:
                spacing = self.grid.spacing[: len(self.shape)]
                self._skeletons = {key: Skeleton(masked.mask, spacing=spacing)}
            return masked, self._skeletons[key]

    def trace(self, root: Root, radius: float | None, forced: list[Any]) -> tuple[Tree, Event]:
        """Return the automatic tree in pixels, and what a record keeps of how it was made."""
        masked, skeleton = self.skeleton(root, radius)
        made = skeleton.trace(root=root, root_radius=radius, forced=forced)
        tree, spacing = made.tree, self.grid.spacing
        assert tree.xyz is not None and tree.radius is not None
        return Tree.trusted(tree.parent, tree.xyz / spacing, tree.radius / spacing[0], unit="px"), {
            "root": root,
            "radius": radius,
            "forced": forced,
            "confidence": made.confidence * masked.confidence,
            "notes": [*made.notes, *(f"{note[0].upper()}{note[1:]}." for note in masked.notes)],
            "decisions": [
                [one.kind, [round(value, 2) for value in one.position], round(one.confidence, 3)]
                for one in made.decisions
            ],
        }

    def _masked(self, root: Root, radius: float | None) -> tuple[object, "Masked"]:
        """Segmentation keeps what the root reaches; an image that is a mask has just one."""
        from ramiform.workflows.trace.case import mask_of

        with self._lock:
            at = None if root is None else tuple(root[: len(self.shape)])
            rootless = self._masks.get(None)
            key = None if at is None or (rootless and not rootless.segmented) else (at, radius)
            if key not in self._masks:
                masked = mask_of(self.image, replace(self.options, root=at, root_radius=radius))
                key = key if masked.segmented else None
                if key is not None:  # that of an earlier root can go
                    self._masks = {None: rootless} if rootless else {}
                self._masks[key] = masked
            return key, self._masks[key]
