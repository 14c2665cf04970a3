"""Learn from a few of the user's own masks what they count as a tube.

A small head is fitted on the features of the shipped network. It starts from what that already
knows, so five examples are enough. Its file holds plain numbers.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ramiform.errors import InputError
from ramiform.runner import Runner
from ramiform.trace.guide import Guide
from ramiform.trace.segment.bands import Grey
from ramiform.trace.segment.classic.classifier import FORMAT, Layers, RidgeClassifier
from ramiform.trace.segment.network import features_in
from ramiform.trace.segment.picture import Picture
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.trace.segment.stack import slabs, working_stack
from ramiform.trace.segment.tubes import Position, join_up, weigh
from ramiform.trace.segment.view import View, best_sight, consensus
from ramiform.tree.tree import Bools
from ramiform.wording import counted

VERSION = 2  # names the network too: new weights need a new version, and the old ones kept
N_FEATURES, N_PIXELS = 32, 4  # of one square of 2 by 2 pixels
HIDDEN, EPOCHS, PENALTY = (48,), 12, 0.05
TRAINING_SQUARES = 120_000
MIRRORS = ((), (0,), (1,), (0, 1))
NEAR = 9  # most squares are drawn from a box of this side around a real or a seeming tube


@dataclass(frozen=True, eq=False)
class Example:
    picture: Picture
    mask: Bools


@dataclass(frozen=True, eq=False, repr=False)
class PixelClassifier:
    """What counts as a tube in the user's images. :func:`learn_classifier` makes one.

    Attributes
    ----------
    layers
        Weights and biases, from the network's features to the log odds of four pixels.
    views
        The channel, polarity and scale of the images that it learned from.
    dimensions, n_images
        Those of the examples.
    """

    layers: Layers
    views: tuple[View, ...]
    dimensions: int
    n_images: int

    def __repr__(self) -> str:
        return f"<PixelClassifier learned from {counted(self.n_images, 'image')}>"

    def segment(
        self,
        image: ArrayLike,
        *,
        spacing: Position | None = None,
        root: Position | None = None,
        root_radius: float | None = None,
    ) -> Segmentation:
        """Segment a grey image; the options are those of :func:`segment_image`."""
        picture = Picture.of(np.asarray(image)[..., None], spacing)
        found = join_up(self.weigh(picture), root=root, root_radius=root_radius)
        return replace(found, spacing=tuple(picture.spacing.tolist()))

    def weigh(self, picture: Picture) -> Guide:
        """Return the evidence for tubes, as this classifier sees them."""
        if len(picture.shape) != self.dimensions:
            raise InputError(
                f"the image is {len(picture.shape)}-D, but the classifier learned from "
                f"{self.dimensions}-D images"
            )
        guide = weigh(picture, best_sight(picture, shared=self.views, head=self._head), self._head)
        learned = f"with a classifier fitted to {counted(self.n_images, 'example')}"
        return replace(guide, notes=(*guide.notes, learned))

    def to_bytes(self) -> bytes:
        """Return the file's content: JSON."""
        layers = [[weights.tolist(), biases.tolist()] for weights, biases in self.layers]
        own = {**vars(self), "layers": layers, "views": [asdict(view) for view in self.views]}
        return json.dumps({"format": FORMAT, "version": VERSION, **own}).encode()

    def _head(self, features: Grey) -> Grey:
        _, rows, columns = features.shape
        odds = _forward(self.layers, features.reshape(N_FEATURES, -1).T)
        return odds.reshape(rows, columns, 2, 2).transpose(0, 2, 1, 3).reshape(2 * rows, -1)


Classifier = PixelClassifier | RidgeClassifier


def classifier_from(data: bytes) -> Classifier:
    """Read what ``to_bytes`` wrote, in this or an earlier release."""
    try:
        content = json.loads(data)
        if content["format"] != FORMAT:
            raise ValueError
        if content["version"] <= VERSION:
            return _classifier_of(content)
    except (ValueError, TypeError, LookupError, RecursionError):
        raise InputError(
            "this is not a pixel classifier, or it is damaged", "fit one with --learn-from"
        ) from None
    raise InputError("the pixel classifier is from a newer release", "update Ramiform")


def _classifier_of(content: dict[str, Any]) -> Classifier:
    layers = tuple(
        (np.array(weights, np.float32), np.array(biases, np.float32))
        for weights, biases in content["layers"]
    )
    if content["version"] == 1:
        return RidgeClassifier.from_content(content, layers)
    probe = _forward(layers, np.ones((1, N_FEATURES), np.float32))
    views = tuple(View(**view) for view in content["views"])
    are_sound = all(0 < v.zoom < 10 and v.layer in range(v.n_layers) and v.side >= 0 for v in views)
    if probe.shape != (1, N_PIXELS) or not np.isfinite(probe).all() or not are_sound:
        raise ValueError
    return PixelClassifier(layers, views, int(content["dimensions"]), int(content["n_images"]))


def fit_classifier(examples: Sequence[Example], runner: Runner | None = None) -> PixelClassifier:
    """Fit a classifier. The order of the examples makes no difference."""
    runner = (runner or Runner()).local()
    if len({example.mask.ndim for example in examples}) != 1:
        raise InputError("learning needs at least one image, and all in 2-D or all in 3-D")
    examples = sorted(examples, key=_digest)
    views = consensus(runner.map(lambda example: _view_of(example, ()), examples))

    def draw(number: int) -> list[tuple[Grey, Grey, Grey]]:
        rng, example = np.random.default_rng(number), examples[number]
        planes = list(_planes(example, _view_of(example, views)))
        count = TRAINING_SQUARES // (len(examples) * len(planes) * len(MIRRORS)) + 1
        return [
            _squares(np.flip(grey, axes), np.flip(truth, axes), count, rng)
            for grey, truth in planes
            for axes in MIRRORS
        ]

    drawn = runner.map(draw, range(len(examples)), "Measuring the examples")
    parts = [part for example in drawn for part in example]
    features, truth, weight = (np.concatenate(column) for column in zip(*parts, strict=True))
    if truth.all() or not truth.any():
        raise InputError("the masks mark nothing that is as wide as the images' tubes")
    *first, (weights, biases) = layers = _train(features, truth)
    cut = _best_cut(_forward(layers, features).ravel(), truth.ravel(), weight.repeat(N_PIXELS))
    last = weights, biases - cut
    return PixelClassifier((*first, last), views, examples[0].mask.ndim, len(examples))


def _digest(example: Example) -> bytes:
    return hashlib.sha256(example.picture.layers.tobytes() + example.mask.tobytes()).digest()


def _view_of(example: Example, shared: Sequence[View]) -> View:
    """Return an example's best view, with the polarity that its mask shows."""
    picture, mask = example.picture, example.mask
    if mask.shape != picture.shape or mask.all() or not mask.any():
        raise InputError("each mask must have its image's size, and be neither empty nor solid")
    around = ndimage.maximum_filter(mask, 9) & ~mask
    contrast = picture.layers[mask].mean(axis=0) - picture.layers[around].mean(axis=0)
    bright = bool(contrast[np.abs(contrast).argmax()] > 0)
    return best_sight(picture, bright=bright, shared=shared).view


def _planes(example: Example, view: View) -> Iterator[tuple[Grey, Grey]]:
    """Yield the pictures that the network would be shown of an example, each with its mask."""
    picture, window = example.picture, example.picture.window(view.zoom)
    layer, sign = picture.layers[..., view.layer], 1 if view.bright else -1
    if picture.is_flat:
        yield sign * window.take(layer), window.take(example.mask)
        return
    stack, truth = sign * working_stack(layer, window), working_stack(example.mask, window)
    for slab in slabs(len(stack), window.stride * picture.steps[2] * view.zoom):
        yield stack[slab].max(axis=0), truth[slab].max(axis=0)


def _squares(
    grey: Grey, truth: Grey, count: int, rng: np.random.Generator
) -> tuple[Grey, Grey, Grey]:
    """Sample squares, mostly where tubes are or seem to be; each has the share it stands for."""
    features, odds = features_in(np.ascontiguousarray(grey))
    rows, columns = (side // 2 for side in grey.shape)

    def by_square(pixels: Any) -> Any:
        whole = pixels[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2)
        return whole.transpose(0, 2, 1, 3).reshape(-1, N_PIXELS)

    marked = truth > 0.4
    seeming = odds[: grey.shape[0], : grey.shape[1]] > -2
    telling = by_square(ndimage.maximum_filter(marked | seeming, NEAR)).any(axis=1)
    picks, weights = [], []
    for group, share in ((np.flatnonzero(telling), 0.85), (np.flatnonzero(~telling), 0.15)):
        picks.append(rng.choice(group, min(int(share * count) + 1, len(group)), replace=False))
        weights.append(np.full(len(picks[-1]), len(group) / max(len(picks[-1]), 1)))
    at = np.concatenate(picks)
    return (
        features[:, at // columns, at % columns].T,
        by_square(marked)[at],
        np.concatenate(weights),
    )


def _train(features: Grey, truth: Grey) -> Layers:
    from sklearn.neural_network import MLPClassifier

    # A feature that hardly varies in these images may vary in others, and must not be blown up.
    centre, spread = features.mean(axis=0), np.maximum(features.std(axis=0), np.float32(0.3))
    scaled = (features - centre) / spread
    size = min(256, len(truth) // 128 + 1)  # few squares get smaller batches, and so as many steps
    network = MLPClassifier(
        HIDDEN,
        alpha=PENALTY * size / 256,
        batch_size=size,
        learning_rate_init=0.003,
        random_state=0,
    )
    states = []
    for _ in range(EPOCHS):
        network.partial_fit(scaled, truth, classes=range(N_PIXELS))
        states.append([array.copy() for array in network.coefs_ + network.intercepts_])
    # The mean over the second half of training is steadier than its end.
    mean = [np.mean(arrays, axis=0) for arrays in zip(*states[EPOCHS // 2 :], strict=True)]
    first, *others = zip(mean[: len(HIDDEN) + 1], mean[len(HIDDEN) + 1 :], strict=True)
    weights = first[0] / spread[:, None]
    return ((weights, first[1] - centre @ weights), *others)


def _best_cut(scores: Grey, truth: Grey, weight: Grey) -> np.float32:
    """Return the threshold with the best Dice overlap on the training pixels."""
    order = np.argsort(-scores)
    hits, marked = np.cumsum((truth * weight)[order]), np.cumsum(weight[order])
    return np.float32(scores[order[np.argmax(hits / (marked + hits[-1]))]])


def _forward(layers: Layers, values: Grey) -> Grey:
    for weights, biases in layers[:-1]:
        values = np.maximum(values @ weights + biases, 0)
    return values @ layers[-1][0] + layers[-1][1]
