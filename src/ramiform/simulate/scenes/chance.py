"""The few kinds of random draw that a scene is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ramiform.tree.tree import Floats

Item = TypeVar("Item")


@dataclass(frozen=True)
class Chance:
    rng: np.random.Generator

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """Draw a size or a strength, for which each doubling is equally likely."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def count(self, low: int, high: int) -> int:
        """Draw a whole number; both bounds are included."""
        return int(self.rng.integers(low, high + 1))

    def happens(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def sign(self, positive: float = 0.5) -> float:
        return 1.0 if self.happens(positive) else -1.0

    def angle(self) -> float:
        return self.between(0, 2 * np.pi)

    def one_of(self, items: Sequence[Item]) -> Item:
        return items[self.count(0, len(items) - 1)]

    def place(self, shape: tuple[int, ...], margin: float = 0.0) -> Floats:
        """Draw an (x, y) that keeps ``margin``, a share of each side, from the picture's edges."""
        return self.rng.uniform(margin, 1 - margin, 2) * shape[::-1]


def heading(angle: float) -> Floats:
    return np.array([np.cos(angle), np.sin(angle)])
