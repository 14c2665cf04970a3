"""The steps from a decoded image to its tracing. The commands, Python and the page all use these.

Each slow step is done once, so that tracing again from another root is quick.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.images.image import Image
from ramiform.images.masks import find_mask
from ramiform.trace.guide import Guide
from ramiform.trace.lettering import mask_without_letters
from ramiform.trace.regions import Region, check_regions
from ramiform.trace.result import Tracing
from ramiform.trace.segment.classic.classifier import RidgeClassifier
from ramiform.trace.segment.classic.ridges import clearest_layer
from ramiform.trace.segment.picture import Picture
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.trace.segment.tubes import join_up, weigh
from ramiform.trace.segment.view import Sight, best_sight
from ramiform.trace.skeleton import mask_without
from ramiform.trace.tracing import Forced, Skeleton
from ramiform.wording import counted
from ramiform.workflows.trace.options import TraceOptions

COLOURS = ("red", "green", "blue")


class ImageTracer:
    """One image. ``options`` say how to read it; its methods take those that place the tree."""

    def __init__(self, image: Image, options: TraceOptions) -> None:
        self.options = options
        self.image = image
        self._evidence: Guide | None = None
        self._last: tuple[object, Segmentation] | None = None
        self._skeleton: Skeleton | None = None  # of the last segmentation
        self._lock = threading.RLock()  # a later step waits for one that was begun ahead of it

    @cached_property
    def given_mask(self) -> Segmentation | None:
        """The foreground, if the image is a mask itself."""
        image, options = self.image, self.options
        if options.kind == "grey":
            return None
        layers, notes = self._layers, []
        if image.layers and (image.layers != "colour" or options.channel):
            varying = [i for i in range(layers.shape[-1]) if _varies(layers[..., i])] or [0]
            image = replace(image, pixels=layers[..., varying[0]], layers=None, palette=None)
            notes = self._layer_notes(varying[0])
        found = find_mask(image, options.mask_labels, force=options.kind == "mask")
        if found is None:
            return None
        if notes and len(varying) > 1:
            raise InputError(f"each {self.image.layers} may be a mask", "choose one with --channel")
        # The decoded pixels can go, which halves the memory that a large mask holds.
        self.image = replace(image, pixels=found.mask, layers=None)
        del self._layers
        return Segmentation(found.mask, (*notes, found.note))

    @cached_property
    def picture(self) -> Picture:
        """The grey image, without what is transparent."""
        image, layers, valid = self.image, self._layers, self.image.valid
        # With a classifier, the label is that of the masks that it learned from.
        if set(self.options.mask_labels) - {"all"} and self.options.classifier is None:
            raise InputError("a label was asked for, but this is a grey image and no label map")
        if image.layers == "colour" and image.pixels.shape[-1] == 4:
            alpha = image.pixels[..., 3]
            if not (opaque := alpha >= alpha.max() / 2).all():
                usual = np.median(layers[opaque], axis=0).astype(layers.dtype)
                layers, valid = np.where(opaque[..., None], layers, usual), opaque
        return Picture.of(layers, image.grid.spacing, valid=valid, is_film=image.layers == "frame")

    def sight(self) -> Sight:
        """Return the best way to look at the grey image."""
        options = self.options
        bright = None if options.polarity == "auto" else options.polarity == "bright"
        return best_sight(
            self.picture, bright=bright, width=options.tube_width, shared=options.views
        )

    @property
    def grey(self) -> NDArray[Any]:
        """The channel or frame that is traced."""
        with self._lock:
            with suppress(InputError):  # a mask that is refused can still be shown
                if self._layers.shape[-1] > 1 and self.given_mask is None:
                    return self._layers[..., self._layer]
            return self._layers[..., 0]

    def as_traced(self) -> Image:
        """Return the image with only the channel or frame that was traced; colours stay."""
        if self.image.layers in (None, "colour"):
            return self.image
        return replace(self.image, pixels=self.grey, layers=None)

    def segmentation(self, where: TraceOptions | None = None) -> Segmentation:
        """Return the tubes that reach the root of ``where``, outside its excluded regions."""
        where = where or self.options
        with self._lock:
            rooted = self.given_mask is None and not where.all_trees
            root, radius = (where.root, where.root_radius) if rooted else (None, None)
            key = root, radius, where.exclude
            if self._last is None or self._last[0] != key:
                found = self._segment(root, radius, where.exclude)
                self._last = key, replace(found, spacing=self.image.grid.spacing)
                self._skeleton = None
            return self._last[1]

    def skeleton(self, where: TraceOptions | None = None) -> Skeleton:
        with self._lock:
            found = self.segmentation(where)
            if self._skeleton is None:
                self._skeleton = Skeleton(found)
            return self._skeleton

    def trace(self, where: TraceOptions | None = None, forced: Forced = ()) -> list[Tracing]:
        """Return the main tree, then any others that were asked for, at index × spacing."""
        where = where or self.options
        skeleton = self.skeleton(where)
        if where.all_trees:
            return skeleton.trace_all(shortest_twig=where.shortest_twig)
        main = skeleton.trace(
            root=where.root,
            root_radius=where.root_radius,
            forced=forced,
            shortest_twig=where.shortest_twig,
        )
        return [main]

    def _segment(
        self, root: Sequence[float] | None, radius: float | None, exclude: Sequence[Region]
    ) -> Segmentation:
        check_regions(exclude, self.image.shape)
        found, classifier = self.given_mask, self.options.classifier
        if found is None:
            if isinstance(classifier, RidgeClassifier):
                spacing = self.image.grid.spacing
                found = classifier.segment(
                    self.grey, spacing=spacing, root=root, root_radius=radius
                )
            else:
                found = join_up(self._guide, root=root, root_radius=radius, exclude=exclude)
            found = replace(found, notes=(*self._layer_notes(self._layer), *found.notes))
        if found.guide is None:
            mask = found.belief if found.belief.ndim == 3 else mask_without_letters(found.belief)
            notes = found.notes if mask is found.belief else (*found.notes, "without its text")
            found = replace(found, belief=mask_without(mask, exclude), notes=notes)
        return replace(found, excluded=tuple(exclude))

    @property
    def _guide(self) -> Guide:
        # Not a cached_property: in Python 3.11 that lets only one image at a time use the network.
        classifier = self.options.classifier
        assert not isinstance(classifier, RidgeClassifier)
        if self._evidence is None:
            picture = self.picture
            self._evidence = (
                classifier.weigh(picture) if classifier else weigh(picture, self.sight())
            )
        return self._evidence

    @cached_property
    def _layer(self) -> int:
        if not isinstance(self.options.classifier, RidgeClassifier):
            return self._guide.view.layer
        layers = self._layers
        return 0 if layers.shape[-1] == 1 else clearest_layer(layers, self.image.grid.spacing)

    @cached_property
    def _layers(self) -> NDArray[Any]:
        """The channels or frames to choose from, along the last axis."""
        image, channel = self.image, self.options.channel
        if image.layers is None:
            return image.pixels[..., None]
        layers = image.pixels[..., :3] if image.layers == "colour" else image.pixels
        count = layers.shape[-1]
        if channel is not None and channel > count:
            noun = self._noun
            raise InputError(f"it has {counted(count, noun)}, so there is no {noun} {channel}")
        if channel is not None:
            return layers[..., channel - 1 : channel]
        are_alike = all(np.array_equal(layers[..., 0], layers[..., i]) for i in range(1, count))
        return layers[..., :1] if are_alike else layers

    @property
    def _noun(self) -> str:
        return "frame" if self.image.layers == "frame" else "channel"

    def _layer_notes(self, chosen: int) -> list[str]:
        image, channel = self.image, self.options.channel
        if image.layers is None or (channel is None and self._layers.shape[-1] == 1):
            return []
        index = chosen if channel is None else channel - 1
        name = f"{self._noun} {index + 1} of {image.pixels.shape[-1]}"
        name = f"the {COLOURS[index]} channel" if image.layers == "colour" else name
        return [name if channel else f"{name}, which shows the most tubes"]


def _varies(layer: NDArray[Any]) -> bool:
    return bool(layer.min() < layer.max())
