"""The pixel classifier of format 1: a small neural network that reads ridge filters."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ramiform.errors import InputError
from ramiform.trace.segment.classic.features import N_FEATURES, UNTRAINED, features_at
from ramiform.trace.segment.classic.filters import Grey
from ramiform.trace.segment.classic.ridges import (
    Position,
    Tubes,
    checked,
    describe,
    enhance,
    keep_tree,
)
from ramiform.trace.segment.classic.survey import survey
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.tree.tree import Ints
from ramiform.wording import counted

Layers = tuple[tuple[Grey, Grey], ...]
FORMAT = "ramiform pixel classifier"
JUDGED_PIXELS = 4_000_000  # in a larger image, the rest lie far from any ridge
OTHER_SCALE = 2.5  # tubes this much wider or narrower than those learned are at another zoom
SURE_POLARITY = 0.75
PRIOR = 0.3  # the untrained mask's vote, in log odds, which settles what the network is unsure of
GAP = 6.0  # in scales; a learned fragment is more often real than an untrained one
BATCH = 2**16


@dataclass(frozen=True, eq=False)
class RidgeClassifier:
    """Layers of (weights, biases) whose last output is positive inside a tube.

    bright, scale, dimensions: those of the images that it learned from.
    """

    layers: Layers
    bright: bool
    scale: float
    dimensions: int
    n_images: int

    def segment(
        self,
        image: ArrayLike,
        *,
        spacing: Position | None = None,
        root: Position | None = None,
        root_radius: float | None = None,
    ) -> Segmentation:
        """Segment an image; the options are those of ``segment_image``."""
        image, steps = checked(image, spacing)
        if image.ndim != self.dimensions:
            raise InputError(
                f"the image is {image.ndim}-D, but the classifier learned from "
                f"{self.dimensions}-D images"
            )
        found = survey(image, steps)
        bright = found.bright if found.margin > SURE_POLARITY else self.bright
        zoomed = found.evidence and abs(np.log(found.scale / self.scale)) > np.log(OTHER_SCALE)
        tubes = enhance(image, steps, bright, found.scale if zoomed else self.scale)
        judged = _judged(tubes)
        margin = np.full(tubes.height.shape, -8, np.float32)
        margin.ravel()[judged] = _forward(self.layers, features_at(tubes, judged))
        belief = 1 / (1 + np.exp(-margin.clip(-30, 30)))
        confidence = float(belief[margin > 0].sum() / max(belief.sum(), 1))
        mask, notes = keep_tree(tubes, margin, belief, root, root_radius, GAP)
        how = f"segmented by a classifier fitted to {counted(self.n_images, 'mask')}, as "
        notes.insert(0, how + describe(bright, tubes))
        sizes = None if spacing is None else tuple(spacing)
        return Segmentation(mask, tuple(notes), confidence, spacing=sizes)

    def to_bytes(self) -> bytes:
        """Return the file's content: JSON."""
        layers = [[weights.tolist(), biases.tolist()] for weights, biases in self.layers]
        return json.dumps({"format": FORMAT, "version": 1, **vars(self), "layers": layers}).encode()

    @classmethod
    def from_content(cls, content: dict[str, Any], layers: Layers) -> "RidgeClassifier":
        """Raise ``ValueError`` if the file's numbers do not fit together."""
        probe = _forward(layers, np.ones((2, N_FEATURES), np.float32))
        sizes = float(content["scale"]), int(content["dimensions"])
        if not (np.isfinite(probe).all() and 0.5 <= sizes[0] < 1e4):
            raise ValueError
        return cls(layers, bool(content["bright"]), *sizes, int(content["n_images"]))


def _judged(tubes: Tubes) -> Ints:
    """Return the flat indices of the pixels that are worth classifying."""
    if tubes.ridge.size <= JUDGED_PIXELS:
        return np.arange(tubes.ridge.size)
    near = tubes.strongest_near(tubes.ridge, 3).ravel()
    return np.sort(np.argpartition(near, -JUDGED_PIXELS)[-JUDGED_PIXELS:])


def _forward(layers: Sequence[tuple[Grey, Grey]], features: Grey) -> Grey:
    scores = np.empty(len(features), np.float32)
    for start in range(0, len(features), BATCH):
        values = features[start : start + BATCH]
        for weights, biases in layers[:-1]:
            values = np.maximum(values @ weights + biases, 0)
        scores[start : start + BATCH] = (values @ layers[-1][0] + layers[-1][1]).ravel()
    scores += PRIOR * np.tanh(3 * features[:, UNTRAINED])
    return scores
