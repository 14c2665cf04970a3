"""Fit a pixel classifier to the user's masks and tracings, or load a saved one."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ramiform.content import read_bytes
from ramiform.corrections.records import read_correction
from ramiform.errors import InputError
from ramiform.images.image import Image
from ramiform.images.read import read_image
from ramiform.runner import Runner
from ramiform.sheets.cells import cell
from ramiform.simulate.phantoms import paint_tubes
from ramiform.sources.containers import Folder
from ramiform.sources.entries import Entry
from ramiform.sources.listing import list_source
from ramiform.sources.locating import Locator
from ramiform.sources.read import read_tree
from ramiform.trace.segment.learn import (
    Classifier,
    Example,
    PixelClassifier,
    classifier_from,
    fit_classifier,
)
from ramiform.tree.tree import Bools, Tree
from ramiform.tree.units import unit_factor
from ramiform.workflows.trace.case import DEFAULTS, open_image
from ramiform.workflows.trace.options import TraceOptions
from ramiform.workflows.trace.tracer import ImageTracer

UNKNOWN_RADIUS = 1 / 400  # of the image's longer side, for a tracing without radii
MOSTLY_INSIDE = 0.9


def learn_classifier(
    sheet: str | Path, options: TraceOptions = DEFAULTS, runner: Runner | None = None
) -> PixelClassifier:
    """Learn from examples what counts as a tube in your images.

    Any bad example is an error: leaving it out would change every image's result.

    Parameters
    ----------
    sheet
        A sheet or a folder of images. An image is an example if its row names a ``mask`` or a
        ``tracing``, or if its tree was marked as checked in the workbench.
    options
        How the images are read.
    runner
        Where the work runs.

    Returns
    -------
    PixelClassifier
        For ``classifier=`` of :func:`trace_images` and :func:`segment_image`.
    """
    examples = []
    for entry in list_source(sheet, label="none", subject="none", trees=False).entries:
        named = cell(entry.columns, "mask") or cell(entry.columns, "tracing")
        try:
            if entry.error is not None and (named or not entry.columns):
                raise entry.error
            if named or (
                entry.record and not entry.format and read_correction(entry.record).checked
            ):
                examples.append(_example(entry, options.for_row(entry.columns)))
        except InputError as error:
            raise error.in_file(error.file or entry.file) from None
    if not examples:
        raise InputError(
            "it has no masks, tracings or checked cases to learn from",
            "give a sheet with the columns 'file' and 'mask' or 'tracing', or check a few cases "
            "in the workbench",
            str(sheet),
        )
    return fit_classifier(examples, runner)


def load_classifier(path: str | Path) -> Classifier:
    """Read a classifier that ``trace --learn-from`` saved, in this or an earlier release.

    Parameters
    ----------
    path
        Its ``classifier.json``.

    Returns
    -------
    PixelClassifier
        As from :func:`learn_classifier`.
    """
    try:
        return classifier_from(read_bytes(Path(path)))
    except InputError as error:
        raise error.in_file(str(path)) from None


def _example(entry: Entry, options: TraceOptions) -> Example:
    image = open_image(entry, options)
    picture = ImageTracer(image, replace(options, mask_labels=())).picture
    mask_name, tracing_name = cell(entry.columns, "mask"), cell(entry.columns, "tracing")
    name = mask_name or tracing_name
    if name is None:
        assert entry.record is not None
        return Example(picture, _painted(read_correction(entry.record).placed(image.grid), image))
    try:
        folder = Folder(str(entry.base))
        path = folder.path / (Locator(folder, "").find(name) or (name,))[0]
        mask = _drawn(path, options) if mask_name else _painted(read_tree(path), image)
        if mask.shape != image.shape:
            sizes = [" × ".join(map(str, each.shape[::-1])) for each in (mask, image)]
            raise InputError(f"the mask is {sizes[0]}, but {entry.file} is {sizes[1]}")
    except InputError as error:
        raise error.in_file(name) from None
    return Example(picture, mask)


def _drawn(path: Path, options: TraceOptions) -> Bools:
    found = ImageTracer(read_image(path), TraceOptions(mask_labels=options.mask_labels)).given_mask
    if found is None:
        raise InputError("it is a grey image, not a mask", "check the sheet's columns")
    return found.mask


def _painted(tree: Tree, image: Image) -> Bools:
    """Return the pixels that a tree covers; it lies in the image's frame and unit."""
    grid, size = image.grid, np.array([*image.shape[::-1], 1][:3])
    tree = tree.scaled(unit_factor(tree.unit, grid.unit) or 1.0, grid.unit)
    if tree.xyz is None:
        raise InputError("the tracing has no positions")
    pixels = grid.to_pixels(tree.xyz) * (size > 1)
    if (np.abs(pixels - (size - 1) / 2) <= size / 2).all(axis=1).mean() < MOSTLY_INSIDE:
        raise InputError("the tracing does not lie on its image", "check its unit and the spacing")
    guess = UNKNOWN_RADIUS * size.max() * grid.spacing[0]
    radius = np.full(tree.n_points, guess) if tree.radius is None else tree.radius
    lying = Tree(tree.parent, pixels * grid.spacing, np.where(radius > 0, radius, guess))
    return paint_tubes(lying, np.array(grid.spacing), size[::-1]).reshape(image.shape)
