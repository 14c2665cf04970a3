"""Segment an image that is already in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ramiform.errors import InputError, UsageError
from ramiform.images.image import Grid, Image
from ramiform.trace.regions import region_of
from ramiform.trace.segment.learn import Classifier
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.workflows.trace.options import TraceOptions
from ramiform.workflows.trace.tracer import ImageTracer


def segment_image(
    image: ArrayLike | Image,
    *,
    spacing: Sequence[float] | None = None,
    root: Sequence[float] | None = None,
    root_radius: float | None = None,
    polarity: str = "auto",
    width: float | None = None,
    exclude: Sequence[ArrayLike] = (),
    classifier: Classifier | None = None,
) -> Segmentation:
    """Find the tubes in an image.

    Parameters
    ----------
    image
        What :func:`read_image` gave, which may be a mask already; or a grey [y, x] or
        [z, y, x] array; or a coloured [y, x, 3 or 4] one.
    spacing
        The size of a pixel along x, y and z; by default the image's own.
    root, root_radius
        In pixels. Only what connects to the root is kept.
    polarity
        Whether the tubes are "bright" or "dark"; found unless given.
    width
        A typical tube's width in pixels; found unless given.
    exclude
        Regions to leave out: two opposite corners of a rectangle, or the corners of a polygon.
    classifier
        What :func:`learn_classifier` or :func:`load_classifier` gave.

    Returns
    -------
    Segmentation
        Its ``mask``, and the evidence that :func:`trace_mask` uses.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> xray = ramiform.render_xray(ramiform.grow_tree(rng, order=3), rng)
    >>> tracing = ramiform.trace_mask(ramiform.segment_image(xray.image))
    >>> tracing.doubtful
    False
    """
    is_grey = not isinstance(image, Image) and np.asarray(image).dtype != bool
    options = TraceOptions(
        root=None if root is None else tuple(root),
        root_radius=root_radius,
        kind="grey" if is_grey else "auto",
        polarity=polarity,
        tube_width=width,
        exclude=tuple(map(region_of, exclude)),
        classifier=classifier,
    )
    if not isinstance(image, Image):
        pixels = np.asarray(image)
        if pixels.dtype.kind not in "biuf":
            raise UsageError("Give an array of numbers, or what read_image returns.")
        is_colour = pixels.ndim == 3 and pixels.shape[-1] in (3, 4)
        image = Image(pixels, "array", layers="colour" if is_colour else None)
    if spacing is not None:
        if len(spacing) < len(image.shape):
            raise InputError(f"the spacing needs {len(image.shape)} positive numbers")
        image = replace(image, grid=Grid((*map(float, spacing), spacing[0])[:3], None))
    return ImageTracer(image, options).segmentation()
