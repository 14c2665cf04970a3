"""One image from file to tree, in steps that the command, `study` and the workbench share.

    image = open_image(entry, options)
    masked = mask_of(image, options)
    tracing = trace_masked(masked, options)

:func:`trace_entry` runs them all, and puts a person's corrections in place of the result.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ramiform.corrections.history import History
from ramiform.corrections.records import (
    Records,
    digest_of,
    place_pixels,
    read_correction,
    stale_record,
)
from ramiform.errors import InputError, RamiformError
from ramiform.images.image import Image
from ramiform.images.masks import find_mask
from ramiform.images.read import read_image
from ramiform.sources.entries import Entry, Reading, reading_of, refusal
from ramiform.trace.segment.tubes import Polarity, clearest_layer, segment_image
from ramiform.trace.tracing import Tracing, trace_mask
from ramiform.tree.assembly import Assembly
from ramiform.tree.cohort import Provenance
from ramiform.tree.tree import Bools, Tree
from ramiform.wording import counted
from ramiform.workflows.trace.options import TraceOptions

DEFAULTS: TraceOptions = TraceOptions()
COLOURS = ("red", "green", "blue")


@dataclass(frozen=True, eq=False)
class Masked:
    """An image's foreground.

    image: with one layer or in colour. If it was a mask itself, its pixels are ``mask``.
    notes: how the mask was found.
    """

    image: Image
    mask: Bools
    notes: tuple[str, ...]
    confidence: float = 1.0
    segmented: bool = False


@dataclass(frozen=True, eq=False)
class TracedImage:
    """A tree in the image's frame and unit, and how it came about.

    masked, tracing: None where a corrected tree made the step needless or it failed.
    status: "traced", or "corrected" or "checked" in the workbench.
    reading: how the image was read. cautions: what to know before trusting the tree.
    """

    tree: Tree
    image: Image
    masked: Masked | None
    tracing: Tracing | None
    status: Provenance
    reading: tuple[str, ...]
    cautions: tuple[str, ...]

    @property
    def confidence(self) -> float:
        if self.tracing is None or self.masked is None:
            return 1.0
        return self.tracing.confidence * self.masked.confidence

    def comments(self) -> list[str]:
        """Return the lines for the head of its SWC file."""
        lines = ["Traced by Ramiform.", f"frame: {self.image.grid.frame}"]
        return lines + [line.replace("×", "x") for line in (*self.reading, *self.cautions)]


def open_image(entry: Entry, options: TraceOptions = DEFAULTS) -> Image:
    """Read an entry's image, with the user's spacing and unit."""
    image = read_image(entry.contents(), entry.file)
    return replace(image, grid=options.calibrated(image.grid, len(image.shape)))


def one_layer(image: Image, options: TraceOptions = DEFAULTS) -> tuple[NDArray[Any], list[str]]:
    """Return the channel or frame that was asked for, or else the clearest, and a note."""
    if image.layers is None:
        return image.pixels, []
    layers = image.pixels[..., :3] if image.layers == "colour" else image.pixels
    count, noun = layers.shape[-1], "frame" if image.layers == "frame" else "channel"
    if options.channel is not None and options.channel > count:
        raise InputError(f"it has {counted(count, noun)}, so there is no {noun} {options.channel}")
    if options.channel is None and _all_alike(layers):
        return layers[..., 0], []
    index = options.channel - 1 if options.channel else clearest_layer(layers, image.grid.spacing)
    name = f"the {COLOURS[index]} channel" if image.layers == "colour" else None
    name = name or f"{noun} {index + 1} of {count}"
    return layers[..., index], [name if options.channel else f"{name}, which shows the most tubes"]


def mask_of(image: Image, options: TraceOptions = DEFAULTS) -> Masked:
    """Take the foreground of a mask, or segment a grey image."""
    whole = image
    notes: list[str] = []
    if image.layers and (image.layers != "colour" or options.channel):
        pixels, notes = one_layer(image, options)
        image = replace(image, pixels=pixels, layers=None, palette=None)
    found = None
    if options.kind != "grey":
        found = find_mask(image, options.mask_labels, force=options.kind == "mask")
    if found is not None:
        if notes and not options.channel and _n_used(whole.pixels) > 1:
            raise InputError(f"each {whole.layers} may be a mask", "choose one with --channel")
        # The decoded pixels can go, which halves the memory that a large mask holds.
        image = replace(image, pixels=found.mask, layers=None)
        return Masked(image, found.mask, (*notes, found.note))

    # With a classifier, the label is that of the masks that it learned from.
    if set(options.mask_labels) - {"all"} and options.classifier is None:
        raise InputError("a label was asked for, but this is a grey image and no label map")
    grey, chosen = one_layer(image, options)
    where: dict[str, Any] = {
        "spacing": image.grid.spacing, "root": options.root, "root_radius": options.root_radius
    }  # fmt: skip
    if options.classifier is not None:
        made = options.classifier.segment(grey, **where)
    else:
        polarity = cast(Polarity, options.polarity)
        made = segment_image(grey, polarity=polarity, width=options.tube_width, **where)
    return Masked(image, made.mask, (*notes, *chosen, *made.notes), made.confidence, True)


def trace_masked(masked: Masked, options: TraceOptions = DEFAULTS) -> Tracing:
    """Trace a mask. The tree is at index * spacing, until ``grid.place`` moves it."""
    spacing = masked.image.grid.spacing[: masked.mask.ndim]
    return trace_mask(
        masked.mask, spacing=spacing, root=options.root, root_radius=options.root_radius
    )


def trace_entry(
    entry: Entry,
    options: TraceOptions = DEFAULTS,
    out: Path | None = None,
    *,
    as_in_page: bool = False,
) -> TracedImage:
    """Trace an entry with the options of its row. Every failure is an :class:`InputError`.

    ``out`` is a results folder that may hold corrections, besides those near the image.
    ``as_in_page`` takes the workbench's tree even if nobody has changed or checked it.
    """
    with as_refusal():
        return _trace_entry(entry, options.for_row(entry.columns), out, as_in_page)


def record_of(entry: Entry, out: Path | None) -> Path | None:
    """Return an image's record of edits: its folder's, or else one among the results in ``out``."""
    if entry.record is not None or out is None or not (records := Records(out.resolve())):
        return entry.record
    if entry.path is not None and entry.path.resolve().is_relative_to(records.base):
        return None
    return records.find(digest_of(entry.contents()), [])


@contextmanager
def as_refusal() -> Iterator[None]:
    """Turn whatever goes wrong with one image into an :class:`InputError`."""
    try:
        yield
    except InputError:
        raise
    except (RamiformError, OSError) as error:
        raise InputError(str(error).rstrip(".")) from None
    except MemoryError:
        raise InputError("memory ran out", "crop the image, or use fewer --jobs") from None
    except Exception as error:  # one image must not end a batch that has run for hours
        raise InputError(
            f"tracing failed with an unexpected {type(error).__name__}", "please report this fault"
        ) from error


def read_traced(entry: Entry) -> Reading:
    """Return an image's tree as a reading for a cohort; a bad image gives a refused one."""
    try:
        traced = trace_entry(entry, as_in_page=True)
    except InputError as error:
        return refusal(entry, error)
    said = [*traced.reading, *(text[0].lower() + text[1:].rstrip(".") for text in traced.cautions)]
    dropped = traced.tracing.dropped_length if traced.tracing else 0.0
    made = Assembly(traced.tree, (f"traced from {said[0]}", *said[1:]), omitted_length=dropped)
    return reading_of(entry, [made], traced.status)


def _trace_entry(
    entry: Entry, options: TraceOptions, out: Path | None, as_in_page: bool
) -> TracedImage:
    image = open_image(entry, options)
    reading, grid = (image.describe(), *image.notes), image.grid
    cautions = [] if grid.unit else ["The file does not state its unit; give it with --unit."]
    record = record_of(entry, out)
    correction = None if record is None else read_correction(record)
    if correction is not None and correction.tree is not None:
        try:
            found: Masked | None = mask_of(image, options)
        except InputError:
            found = None
        status: Provenance = "checked" if correction.checked else "corrected"
        tree, cautions = correction.placed(grid), [*cautions, correction.note]
        return TracedImage(tree, image, found, None, status, reading, (*cautions,))
    if as_in_page and record is not None and (drawn := History(record).tree) is not None:
        cautions.append("This is the tree that the workbench traced; nobody has checked it.")
        return TracedImage(
            place_pixels(drawn, grid), image, None, None, "traced", reading, (*cautions,)
        )
    if record is None and entry.path is not None and not entry.parts:
        cautions += filter(None, [stale_record(entry.path, out)])
    masked = mask_of(image, options)
    image = masked.image
    tracing = trace_masked(masked, options)
    reading, cautions = (*reading, *masked.notes), [*cautions, *tracing.notes]
    tree = grid.place(tracing.tree)
    return TracedImage(tree, image, masked, tracing, "traced", reading, (*cautions,))


def _all_alike(layers: NDArray[Any]) -> bool:
    return all(np.array_equal(layers[..., 0], layers[..., i]) for i in range(1, layers.shape[-1]))


def _n_used(layers: NDArray[Any]) -> int:
    return sum(layer.min() < layer.max() for layer in np.moveaxis(layers, -1, 0))
