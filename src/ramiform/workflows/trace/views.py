"""Agree on a channel, a polarity and a scale for each kind of image in a batch.

Otherwise a group with wider vessels would be traced at a coarser scale, and seem to have fewer
twigs.
"""

import heapq
import math
import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from ramiform.errors import InputError
from ramiform.runner import Runner
from ramiform.sources.entries import Entry
from ramiform.trace.segment.view import View, consensus
from ramiform.workflows.trace.case import DEFAULTS, as_refusal, open_image
from ramiform.workflows.trace.options import TraceOptions
from ramiform.workflows.trace.tracer import ImageTracer

SURVEYED = 9
STEPS_PER_DOUBLING = 4  # the scale is rounded, so that a few more images seldom change it


def shared_views(
    entries: Iterable[Entry], options: TraceOptions = DEFAULTS, runner: Runner | None = None
) -> tuple[View, ...]:
    """Survey a few of the images, chosen by their names alone. One image, or masks, need none."""
    images = (entry for entry in entries if not (entry.format or entry.error))
    sample = heapq.nsmallest(SURVEYED, images, key=_lot)
    if len(sample) < 2 or options.classifier is not None or options.tube_width is not None:
        return ()
    first = _own_view(options, sample[0])
    if first == "mask":
        return ()
    others = (runner or Runner()).local().map(partial(_own_view, options), sample[1:])
    views = consensus(view for view in (first, *others) if isinstance(view, View))
    return tuple(replace(view, zoom=_rounded(view.zoom)) for view in views)


def _lot(entry: Entry) -> tuple[int, str]:
    return zlib.crc32(PurePath(entry.file).name.encode(errors="replace")), entry.file


def _own_view(options: TraceOptions, entry: Entry) -> View | str:
    try:
        with as_refusal():
            options = options.for_row(entry.columns)
            tracer = ImageTracer(open_image(entry, options), options)
            return "mask" if tracer.given_mask else tracer.sight().view
    except InputError:
        return "refused"  # it is reported when its turn comes


def _rounded(zoom: float) -> float:
    return round(2 ** (round(STEPS_PER_DOUBLING * math.log2(zoom)) / STEPS_PER_DOUBLING), 3)
