"""Fit a pixel classifier to the images and masks of a sheet, or load a saved one."""

from dataclasses import replace
from pathlib import Path

from ramiform.content import read_bytes
from ramiform.errors import InputError
from ramiform.images.masks import find_mask
from ramiform.images.read import read_image
from ramiform.runner import Runner
from ramiform.sheets.cells import cell
from ramiform.sources.containers import Folder
from ramiform.sources.entries import Entry
from ramiform.sources.listing import list_source
from ramiform.sources.locating import Locator
from ramiform.trace.segment.learn import Example, PixelClassifier, fit_classifier
from ramiform.workflows.trace.case import DEFAULTS, one_layer, open_image
from ramiform.workflows.trace.options import TraceOptions


def learn_classifier(
    sheet: str | Path, options: TraceOptions = DEFAULTS, runner: Runner | None = None
) -> PixelClassifier:
    """Fit a classifier to a sheet's rows that have both a ``file`` and a ``mask``.

    Any bad pair is an error: leaving it out would change every image's result.
    """
    examples = []
    for entry in list_source(sheet, label="none", subject="none", trees=False).entries:
        try:
            if entry.error is not None and (cell(entry.columns, "mask") or not entry.columns):
                raise entry.error
            if name := cell(entry.columns, "mask"):
                examples.append(_example(entry, name, options.for_row(entry.columns)))
        except InputError as error:
            raise error.in_file(error.file or entry.file) from None
    if not examples:
        remedy = "give a sheet with the columns 'file' and 'mask'"
        raise InputError("it names no masks to learn from", remedy, str(sheet))
    return fit_classifier(examples, runner)


def load_classifier(path: str | Path) -> PixelClassifier:
    """Read a classifier that ``trace --learn-from`` saved."""
    try:
        return PixelClassifier.from_bytes(read_bytes(Path(path)))
    except InputError as error:
        raise error.in_file(str(path)) from None


def _example(entry: Entry, name: str, options: TraceOptions) -> Example:
    image = open_image(entry, options)
    try:
        folder = Folder(str(entry.base))
        located, _ = Locator(folder, "").find(name) or (name, False)
        drawn = read_image(folder.path / located)
        if drawn.layers not in (None, "colour"):
            drawn = replace(drawn, pixels=one_layer(drawn)[0], layers=None)
        found = find_mask(drawn, options.mask_labels)
        if found is None:
            raise InputError("it is a grey image, not a mask", "check the sheet's columns")
        if drawn.shape != image.shape:
            sizes = [" × ".join(map(str, each.shape[::-1])) for each in (drawn, image)]
            raise InputError(f"the mask is {sizes[0]}, but {entry.file} is {sizes[1]}")
    except InputError as error:
        raise error.in_file(name) from None
    return Example(one_layer(image, options)[0], found.mask, image.grid.spacing)
