"""Run the shipped network, which says of each pixel how much it looks like part of a tree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ramiform.trace.segment.bands import COARSE, COARSE_ANSWERS, TILE, Grey, bands_of

WEIGHTS = Path(__file__).with_name("tubes-1.onnx")  # learned classifiers need this very file
# From the 32 features of each square of 2 by 2 pixels to the log odds of a tube in each pixel.
Head = Callable[[Grey], Grey]
LARGEST_SIDE, OVERLAP = 1536, 96  # a larger picture is read in parts, which bounds the memory


@dataclass(frozen=True, eq=False)
class Evidence:
    """The network's answers for one picture, as probabilities.

    tube, centre: (rows, columns) that a pixel lies in a tube, and on its centreline.
    root, disc, soma, instrument, text: one value for each square of ``COARSE`` pixels.
    rootward: (2, ...) on the same squares, the x and y of the direction towards the root. Its
        length says how sure the direction is.
    """

    tube: Grey
    centre: Grey
    root: Grey
    disc: Grey
    soma: Grey
    instrument: Grey
    text: Grey
    rootward: Grey


def evidence_in(grey: Grey, head: Head | None = None) -> Evidence:
    """Return the evidence for bright tubes. A learned ``head`` says what counts as a tube."""
    rows, columns = grey.shape
    fine, coarse, *features = _in_parts(grey, ["fine", "coarse", "features"][: 3 if head else 2])
    tube, centre = _probability(fine[:, :rows, :columns])
    if head is not None:
        tube = _probability(head(features[0])[:rows, :columns])
        centre = np.minimum(centre, 2 * tube)
    coarse = coarse[:, : -(-rows // COARSE), : -(-columns // COARSE)]
    places = dict(zip(COARSE_ANSWERS[:-2], _probability(coarse[:-2]), strict=True))
    return Evidence(tube, centre, **places, rootward=coarse[-2:])


def features_in(grey: Grey) -> tuple[Grey, Grey]:
    """Return what a head reads, and the network's own log odds of a tube, both a little padded."""
    fine, features = _in_parts(grey, ["fine", "features"])
    return features, fine[0]


def _probability(log_odds: Grey) -> Grey:
    """The logistic function. NumPy's tanh is several times quicker than SciPy's expit."""
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def _in_parts(grey: Grey, names: list[str]) -> list[Grey]:
    bands = np.pad(bands_of(grey), [(0, 0), *((0, -side % TILE) for side in grey.shape)])
    wholes: list[Grey] = []
    for (rows, kept_rows), (columns, kept_columns) in product(*map(_parts, bands.shape[1:])):
        part = np.ascontiguousarray(bands[None, :, rows, columns])
        answers = [answer[0] for answer in _session().run(names, {"bands": part})]
        if part.size == bands.size:
            return answers
        strides = [part.shape[-1] // answer.shape[-1] for answer in answers]
        wholes = wholes or [
            np.empty((len(answer), *(side // stride for side in bands.shape[1:])), np.float32)
            for answer, stride in zip(answers, strides, strict=True)
        ]
        for whole, answer, stride in zip(wholes, answers, strides, strict=True):
            top, left = kept_rows // stride, kept_columns // stride
            target = whole[:, top : rows.stop // stride, left : columns.stop // stride]
            target[:] = answer[:, top - rows.start // stride :, left - columns.start // stride :]
    return wholes


def _parts(length: int) -> list[tuple[slice, int]]:
    """Return overlapping spans, each with the place from which it takes over from the last."""
    starts = range(0, max(length - 2 * OVERLAP, 1), LARGEST_SIDE - 2 * OVERLAP)
    return [
        (slice(start, min(start + LARGEST_SIDE, length)), start + OVERLAP if start else 0)
        for start in starts
    ]


@cache
def _session() -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # images are shared among the threads instead
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(WEIGHTS.read_bytes(), options, ["CPUExecutionProvider"])
