"""Put an array's axes in one order, going by what the file declares each to be."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.images.image import Layers

SPACE = "ZYX"
COLOUR, CHANNEL, TIME = "S", "C", "T"


class Arranged(NamedTuple):
    pixels: NDArray[Any]  # ([z,] y, x[, layer])
    layers: Layers | None
    notes: tuple[str, ...] = ()


def arrange(pixels: NDArray[Any], axes: str) -> Arranged:
    """Return the pixels with space first, and all other axes merged into one of layers.

    ``axes`` has a letter for each axis: Z, Y, X, S for colour, T for time, or C for channels and
    whatever else is not space. Only Z ever becomes depth.
    """
    if any(axes.count(axis) > 1 for axis in SPACE) or "X" not in axes or "Y" not in axes:
        raise InputError("the image does not have two or three axes of space")
    single = tuple(i for i, axis in enumerate(axes) if pixels.shape[i] == 1 and axis not in "YX")
    pixels = pixels.squeeze(single)
    names = [axis for i, axis in enumerate(axes) if i not in single]
    if COLOUR in names and TIME in names:
        pixels = grey_of(np.moveaxis(pixels, names.index(COLOUR), -1))
        names.remove(COLOUR)

    space = [names.index(axis) for axis in SPACE if axis in names]
    others = sorted(set(range(len(names))) - set(space), key=lambda i: (names[i] != TIME, i))
    pixels = pixels.transpose([*space, *others])
    if not others:
        return Arranged(pixels, None)
    if len(others) == 1:
        kinds: dict[str, Layers] = {COLOUR: "colour", TIME: "frame"}
        return Arranged(pixels, kinds.get(names[others[0]], "channel"))
    sets, *within = pixels.shape[len(space) :]
    noun = "time points" if names[others[0]] == TIME else "sets"
    note = (
        f"its {sets} {noun} of {np.prod(within)} channels are numbered through, one after another"
    )
    return Arranged(pixels.reshape(*pixels.shape[: len(space)], -1), "channel", (note,))


def grey_of(colour: NDArray[Any]) -> NDArray[Any]:
    """Return one value for each pixel of a colour film: green, where blood is darkest."""
    green = colour[..., 1]
    return green if green.min() < green.max() else colour[..., :3].max(axis=-1)
