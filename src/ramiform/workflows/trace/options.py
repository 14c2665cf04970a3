"""How an image is to be read and traced: the command's options, and a sheet's own for its row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ramiform.errors import InputError, UsageError
from ramiform.images.image import Grid, known_unit
from ramiform.sheets.cells import cell, parse_numbers
from ramiform.tree.units import unit_named

if TYPE_CHECKING:
    from ramiform.trace.regions import Region
    from ramiform.trace.segment.learn import Classifier
    from ramiform.trace.segment.view import View

CHOICES = {"kind": ("auto", "mask", "grey"), "polarity": ("auto", "bright", "dark")}


@dataclass(frozen=True)
class TraceOptions:
    """The options of ``ramiform trace``; ``docs/images.md`` describes each."""

    root: tuple[float, ...] | None = None
    root_radius: float | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    mask_labels: tuple[str, ...] = ()
    channel: int | None = None
    kind: str = "auto"
    polarity: str = "auto"
    tube_width: float | None = None
    exclude: "tuple[Region, ...]" = ()
    shortest_twig: float | None = None
    all_trees: bool = False
    classifier: "Classifier | None" = None
    views: "tuple[View, ...]" = ()  # those that the images of a batch have agreed on

    def __post_init__(self) -> None:
        root, spacing = self.root, self.spacing
        if root is not None and not (len(root) in (2, 3) and all(map(math.isfinite, root))):
            raise UsageError("The root is X,Y or X,Y,Z in pixels, such as 120,45.")
        if spacing is not None and not (0 < len(spacing) <= 3 and all(map(_positive, spacing))):
            raise UsageError("The spacing is one, two or three positive numbers: X[,Y[,Z]].")
        if self.root_radius and not _positive(self.root_radius):
            raise UsageError("The root's radius is 0 or more pixels.")
        if self.tube_width is not None and not 1 <= self.tube_width < math.inf:
            raise UsageError("The tubes' width is 1 pixel or more.")
        if self.shortest_twig and not _positive(self.shortest_twig):
            raise UsageError("The shortest twig is 0 or more pixels.")
        if self.all_trees and root is not None:
            raise UsageError("With all trees, each root is found; give no root.")
        if self.unit is not None and unit_named(self.unit) is None:
            raise UsageError(f"The unit is nm, um, mm, cm, m, in or px, not {self.unit!r}.")
        if self.channel is not None and self.channel < 1:
            raise UsageError("Channels and frames are counted from 1.")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise UsageError(f"The {name} is one of {', '.join(choices)}.")

    def for_row(self, columns: Mapping[str, str]) -> "TraceOptions":
        """Return the options for one row of a sheet, whose own cells take precedence."""
        radius, channel = _number(columns, "root_radius"), _number(columns, "trace_channel")
        labels = (cell(columns, "mask_label") or "").lower().replace(",", " ").split()
        twig = _number(columns, "shortest_twig")
        try:
            options = replace(
                self,
                root=_vector(columns, "root", 2) or self.root,
                root_radius=self.root_radius if radius is None else radius,
                spacing=_vector(columns, "spacing", 1) or self.spacing,
                unit=cell(columns, "spacing_unit") or self.unit,
                mask_labels=(*labels,) or self.mask_labels,
                channel=self.channel if channel is None else int(channel),
                exclude=(*self.exclude, *_regions(columns)),
                shortest_twig=self.shortest_twig if twig is None else twig,
            )
        except UsageError as error:
            raise InputError(f"in its row of the sheet: {error}".rstrip(".")) from None
        # A radius for the whole batch does not apply where the root is guessed.
        return options if options.root else replace(options, root_radius=None)

    def calibrated(self, grid: Grid, dimensions: int) -> Grid:
        """Return the file's grid with the spacing and unit that the user gave."""
        if unit_named(self.unit) == "px":
            return Grid()
        if self.spacing is not None:
            if len(self.spacing) == 2 and dimensions == 3:
                raise InputError("the spacing has no z, but the image is 3-D", "give X,Y,Z")
            if len(self.spacing) == 1 and grid.unit == "px" and len(set(grid.spacing)) > 1:
                raise InputError("its pixels are not square", "give a spacing for each axis")
            spacing = self.spacing * 3 if len(self.spacing) == 1 else self.spacing
            own = None if grid.unit == "px" else grid.unit
            given = Grid.stated(spacing, self.unit or own, "the user")
            return replace(given, axes=grid.axes, origin=grid.origin) if grid.axes else given
        if self.unit is not None and grid.face_value is not None:
            grid = grid.face_value
        if self.unit is None or grid.unit is not None:
            return grid
        unit, factor = known_unit(self.unit)
        spacing, origin = (tuple(factor * v for v in both) for both in (grid.spacing, grid.origin))
        return replace(grid, spacing=spacing, origin=origin, unit=unit)


def _positive(value: float) -> bool:
    return 0 < value < math.inf


def _number(columns: Mapping[str, str], name: str) -> float | None:
    text = cell(columns, name)
    return None if text is None else float(parse_numbers([text], name)[0])


def _regions(columns: Mapping[str, str]) -> "tuple[Region, ...]":
    if (text := cell(columns, "exclude_region")) is None:
        return ()
    from ramiform.trace.regions import regions_in

    return regions_in(text)


def _vector(columns: Mapping[str, str], name: str, least: int) -> tuple[float, ...]:
    values = [_number(columns, f"{name}_{axis}") for axis in "xyz"]
    given = tuple(value for value in values if value is not None)
    if given and None in values[: max(len(given), least)]:
        missing = f"{name}_{'xyz'[values.index(None)]}"
        raise InputError(f"its row of the sheet has no {missing}", "fill it in, or empty the rest")
    return given
