"""What is written for one traced image: its trees, its mask, its overlay and its summary."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ramiform.formats.swc import swc_text
from ramiform.images.write import MASK_SUFFIXES, mask_bytes
from ramiform.report.overlay import draw_overlay
from ramiform.workflows.trace.case import TracedImage

DIGITS = 6  # significant digits of a pixel's size to which positions are written


@dataclass(frozen=True)
class Products:
    """One image's results, by suffix, to be written where the batch was started."""

    files: dict[str, bytes]
    picture: bytes
    summary: dict[str, Any]


def products_of(traced: TracedImage, save_mask: bool) -> Products:
    every, found = (traced, *traced.others), traced.found
    files = {tree_suffix(number): _swc(one) for number, one in enumerate(every, 1)}
    if save_mask and found is not None:
        files[MASK_SUFFIXES[found.mask.ndim]] = mask_bytes(found.mask, traced.image.grid)
    decisions = traced.tracing.decisions if traced.tracing else []
    picture = draw_overlay(traced.image, found, [one.tree for one in every], decisions)
    return Products(files, picture, {**_summary(traced), "others": [*map(_summary, traced.others)]})


def tree_suffix(number: int) -> str:
    return ".swc" if number == 1 else f".tree{number}.swc"


def _swc(traced: TracedImage) -> bytes:
    tree = traced.tree
    assert tree.xyz is not None
    places = DIGITS // 2 - int(np.floor(np.log10(min(traced.image.grid.spacing))))
    radius = None if tree.radius is None else tree.radius.round(places)
    short = replace(tree, xyz=tree.xyz.round(places) + 0.0, radius=radius)
    return swc_text(short, traced.comments()).encode()


def _summary(traced: TracedImage) -> dict[str, Any]:
    tracing, tree = traced.tracing, traced.tree
    decisions = tracing.decisions if tracing else []
    kinds = Counter(decision.kind for decision in decisions)
    return {
        "status": traced.status,
        "confidence": round(tracing.confidence, 3) if tracing else 1.0,
        "unit": tree.unit or "unknown",
        "frame": traced.image.grid.frame,
        "root_guessed": bool(tracing and tracing.root_guessed),
        "mesh": bool(tracing and tracing.mesh),
        "n_tips": int((tree.n_children()[1:] == 0).sum()),
        **{f"n_{kind}s": kinds[kind] for kind in ("crossing", "cut", "bridge")},
        "length": _short(np.asarray(tree.edge_lengths()).sum()),
        "dropped_length": _short(tracing.dropped_length if tracing else 0),
        "pruned_length": _short(tracing.pruned_length if tracing else 0),
        **traced.imaging(),
        "doubts": " ".join(tracing.doubts if tracing else ()),
        "read_as": "; ".join(traced.reading),
        "cautions": " ".join(traced.cautions),
        "decisions": [
            {
                "kind": decision.kind,
                **{axis: round(at, 1) for axis, at in zip("xyz", decision.position, strict=False)},
                "confidence": round(decision.confidence, 3),
                "length": decision.length and _short(decision.length),
            }
            for decision in decisions
        ],
    }


def _short(value: Any) -> float:
    return float(f"{value:.5g}")
