"""One entry from file to tree, with a person's corrections in place of the automatic result."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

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
from ramiform.images.read import read_image
from ramiform.sources.entries import Entry, Reading, reading_of, refusal
from ramiform.trace.result import Tracing
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.tree.assembly import Assembly
from ramiform.tree.cohort import Provenance
from ramiform.tree.tree import Tree
from ramiform.workflows.trace.options import TraceOptions
from ramiform.workflows.trace.tracer import ImageTracer

DEFAULTS: TraceOptions = TraceOptions()


@dataclass(frozen=True, eq=False)
class TracedImage:
    """A tree in the image's frame and unit, and how it came about.

    found, tracing: None where a corrected tree made the step needless or it failed.
    status: "traced" or "doubtful"; or "corrected" or "checked" in the workbench.
    reading: how the image was read. cautions: what to know before trusting the tree.
    others: the image's other trees, if they were asked for.
    """

    tree: Tree
    image: Image
    found: Segmentation | None
    tracing: Tracing | None
    status: Provenance
    reading: tuple[str, ...]
    cautions: tuple[str, ...]
    others: tuple["TracedImage", ...] = ()

    def comments(self) -> list[str]:
        """Return the lines for the head of its SWC file."""
        lines = ["Traced by Ramiform.", f"frame: {self.image.grid.frame}", f"status: {self.status}"]
        return lines + [line.replace("×", "x") for line in (*self.reading, *self.cautions)]

    def imaging(self) -> dict[str, Any]:
        """Return the columns by which a study can tell whether its groups were imaged alike."""
        shape, spacing = self.image.shape, self.image.grid.spacing
        pixel = float(f"{np.mean(spacing[: len(shape)]):.5g}")
        return {"image_size": " x ".join(map(str, shape[::-1])), "pixel_size": pixel}


def open_image(entry: Entry, options: TraceOptions = DEFAULTS) -> Image:
    """Read an entry's image, with the user's spacing and unit."""
    image = read_image(entry.contents(), entry.file)
    return replace(image, grid=options.calibrated(image.grid, len(image.shape)))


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


def read_traced(entry: Entry, options: TraceOptions = DEFAULTS) -> Reading:
    """Return an image's tree as a reading for a cohort; a bad image gives a refused one."""
    try:
        traced = trace_entry(entry, options, as_in_page=True)
    except InputError as error:
        return refusal(entry, error)
    said = [*traced.reading, *(text[0].lower() + text[1:].rstrip(".") for text in traced.cautions)]
    dropped = traced.tracing.dropped_length if traced.tracing else 0.0
    made = Assembly(traced.tree, (f"traced from {said[0]}", *said[1:]), omitted_length=dropped)
    imaging = {name: str(value) for name, value in traced.imaging().items()}
    return reading_of(replace(entry, columns=imaging | dict(entry.columns)), [made], traced.status)


def _trace_entry(
    entry: Entry, options: TraceOptions, out: Path | None, as_in_page: bool
) -> TracedImage:
    tracer = ImageTracer(open_image(entry, options), options)
    reading, grid = (tracer.image.describe(), *tracer.image.notes), tracer.image.grid
    cautions = [] if grid.unit else ["The file does not state its unit; give it with --unit."]
    record = record_of(entry, out)
    correction = None if record is None else read_correction(record)
    if correction is not None and correction.tree is not None:
        found = None
        with suppress(InputError):
            found = None if as_in_page else tracer.segmentation()
        status: Provenance = "checked" if correction.checked else "corrected"
        status = "doubtful" if correction.doubtful else status
        said = (*cautions, correction.note)
        return TracedImage(
            correction.placed(grid), tracer.image, found, None, status, reading, said
        )
    if as_in_page and record is not None and (history := History(record)).tree is not None:
        said = (*cautions, "This is the tree that the workbench traced; nobody has checked it.")
        status = "doubtful" if history.is_doubtful else "traced"
        tree = place_pixels(history.tree, grid)
        return TracedImage(tree, tracer.image, None, None, status, reading, said)
    if record is None and entry.path is not None and not entry.parts:
        cautions += filter(None, [stale_record(entry.path, out)])
    found = tracer.segmentation()
    main, *others = (
        TracedImage(
            grid.place(tracing.tree),
            tracer.as_traced(),
            found,
            tracing,
            "doubtful" if tracing.doubtful else "traced",
            (*reading, *found.notes),
            (*cautions, *tracing.notes),
        )
        for tracing in tracer.trace()
    )
    return replace(main, others=tuple(others))
