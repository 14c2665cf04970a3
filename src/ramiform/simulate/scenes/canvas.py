"""A picture being painted, with the truth about each of its pixels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ramiform.kernel import kernel
from ramiform.tree.tree import Floats, Ints, Tree

Grey = Floats  # single precision, for speed
THINNEST = 0.6  # pixels; a thinner tube is drawn at this radius, and fainter


@dataclass(frozen=True)
class CrossSection:
    """How a tube looks across its width.

    flat: 0 for the chord through a round tube, 1 for an even band.
    hollow: the depth of a stripe along the middle, as from a light reflex or a stained wall.
    adding: how much of a tube shows where it lies behind another.
    """

    flat: float = 0.0
    hollow: float = 0.0
    adding: float = 1.0


class Canvas:
    """Tubes are bright here, by about 1 for a trunk. The camera may turn that round.

    light: the picture.
    tube: the share of each pixel that a tree covers.
    offset: the distance to the nearest centreline, in widths of the line that stands for it.
    rootward: (2, rows, columns) the direction towards the root along that centreline.
    root, disc, soma, instrument, text: from 0 to 1, where each of these lies.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.light, self.tube, self.root, self.disc, self.soma, self.instrument, self.text = (
            np.zeros(shape, np.float32) for _ in range(7)
        )
        self.offset = np.full(shape, 9, np.float32)
        self.rootward = np.zeros((2, *shape), np.float32)
        self.y = np.arange(shape[0], dtype=np.float32)[:, None]
        self.x = np.arange(shape[1], dtype=np.float32)

    def add_tree(self, tree: Tree, brightness: ArrayLike, profile: CrossSection) -> Grey:
        """Record a tree as true, and return its light for the caller to add."""
        truth = self.tube, self.offset, self.rootward
        return _light_of(tree, brightness, profile, self.shape, truth)

    def stroke(self, tree: Tree, brightness: ArrayLike, profile: CrossSection) -> Grey:
        """Return the light of lines that are no tree."""
        nothing = np.zeros((2, 0, 0), np.float32)
        return _light_of(tree, brightness, profile, self.shape, (nothing[0], nothing[1], nothing))

    def mark_root(self, position: Floats, width: float = 7.0) -> None:
        self.root = np.maximum(self.root, self.glow(position, width))

    def frame(self, centre: Floats, angle: float) -> tuple[Grey, Grey]:
        """Return each pixel's distance from ``centre`` along a direction, and across it."""
        x, y = self.x - float(centre[0]), self.y - float(centre[1])
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return x * cos + y * sin, y * cos - x * sin

    def distance(self, centre: Floats, stretch: float = 1.0, angle: float = 0.0) -> Grey:
        """Return the distance from ``centre``, with circles stretched along ``angle``."""
        along, across = self.frame(centre, angle)
        return np.sqrt((along / stretch) ** 2 + across**2)

    def glow(self, centre: Floats, width: float) -> Grey:
        rows = np.exp(-0.5 * ((self.y - float(centre[1])) / width) ** 2)
        return rows * np.exp(-0.5 * ((self.x - float(centre[0])) / width) ** 2)

    def cover(self, share: Grey, light: Any) -> None:
        """Hide what is there, and its truth, under something opaque."""
        self.light += share * (light - self.light)
        for truth in (self.tube, self.root, self.disc, self.soma, self.instrument, self.text):
            truth *= 1 - share
        self.offset[share > 0.5] = 9


def step(distance: Grey, softness: float) -> Grey:
    """Return 1 where ``distance`` is positive and 0 where negative, with a soft edge between."""
    return 0.5 + 0.5 * np.tanh(distance / softness)


def _light_of(
    tree: Tree,
    brightness: ArrayLike,
    profile: CrossSection,
    shape: tuple[int, int],
    truth: tuple[Grey, Grey, Grey],
) -> Grey:
    assert tree.xyz is not None and tree.radius is not None
    faded = np.minimum(tree.radius / THINNEST, 1) * brightness
    points = np.column_stack([tree.xyz, np.maximum(tree.radius, THINNEST), faded])
    layers = np.zeros((3, *shape), np.float32)
    _paint(points, tree.parent, float(profile.flat), float(profile.hollow), layers, *truth)
    front, behind = np.maximum(layers[0], layers[1]), np.minimum(layers[0], layers[1])
    return front + profile.adding * behind


@kernel
def _paint(
    points: Floats, parent: Ints, flat: float, hollow: float,
    layers: Grey, tube: Grey, offset: Grey, rootward: Grey,
) -> None:  # fmt: skip
    """Paint each edge. ``layers`` holds the first tube at a pixel, any other, and the first's z.

    Edges at one depth are one tube and do not add up, so a fork is no brighter than its parent.
    """
    rows, columns = layers.shape[1:]
    for i in range(1, len(points)):
        x, y, z, radius, brightness = points[i]
        dx, dy = points[parent[i], 0] - x, points[parent[i], 1] - y
        length = np.sqrt(dx * dx + dy * dy) + 1e-9
        reach = radius + 1.5
        top, bottom = int(min(y, y + dy) - reach), int(max(y, y + dy) + reach)
        left, right = int(min(x, x + dx) - reach), int(max(x, x + dx) + reach)
        for row in range(max(top, 0), min(bottom + 1, rows)):
            for column in range(max(left, 0), min(right + 1, columns)):
                along = min(max(((column - x) * dx + (row - y) * dy) / length**2, 0.0), 1.0)
                away = np.sqrt((column - x - along * dx) ** 2 + (row - y - along * dy) ** 2)
                if away > reach:
                    continue
                covered = min(max(radius + 0.5 - away, 0.0), 1.0)
                if len(tube):
                    tube[row, column] = max(tube[row, column], covered)
                    nearness = away / (0.75 + 0.12 * radius)
                    if nearness < offset[row, column]:
                        offset[row, column] = nearness
                        rootward[0, row, column] = dx / length
                        rootward[1, row, column] = dy / length
                if covered == 0:
                    continue
                chord = np.sqrt(1 - (away / (radius + 0.5)) ** 2) * np.sqrt(covered)
                value = brightness * (flat * covered + (1 - flat) * chord)
                first = layers[0, row, column]
                if first == 0 or abs(z - layers[2, row, column]) < 2 * radius + 3:
                    layers[0, row, column] = max(first, value)
                    layers[2, row, column] = z
                else:
                    layers[1, row, column] = max(layers[1, row, column], value)
    if hollow > 0:
        _hollow_out(points, parent, hollow, layers)


@kernel
def _hollow_out(points: Floats, parent: Ints, hollow: float, layers: Grey) -> None:
    """Darken the middle of the tubes that are wide enough to show it."""
    rows, columns = layers.shape[1:]
    dimmed = np.zeros((rows, columns), np.float32)
    for i in range(1, len(points)):
        x, y, _, radius, _ = points[i]
        dx, dy = points[parent[i], 0] - x, points[parent[i], 1] - y
        depth = hollow * min((radius - 1.5) / 1.5, 1.0)
        if depth <= 0:
            continue
        width = radius * (0.3 + 0.5 * hollow)
        reach = width + abs(dx) + abs(dy) + 1
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, rows)):
            for column in range(max(int(x - reach), 0), min(int(x + reach) + 1, columns)):
                along = ((column - x) * dx + (row - y) * dy) / (dx * dx + dy * dy + 1e-9)
                along = min(max(along, 0.0), 1.0)
                away = np.sqrt((column - x - along * dx) ** 2 + (row - y - along * dy) ** 2)
                share = depth * min(max(width + 0.5 - away, 0.0) / 1.5, 1.0)
                dimmed[row, column] = max(dimmed[row, column], share)
    layers[0] *= 1 - dimmed
