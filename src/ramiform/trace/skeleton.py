"""The unrooted centreline of a mask or a segmentation, with its gaps bridged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ramiform.errors import InputError
from ramiform.trace.centreline.extract import centreline
from ramiform.trace.centreline.gaps import bridge_gaps
from ramiform.trace.centreline.graph import Graph
from ramiform.trace.centreline.support import prune_weak_twigs, supported_bridges
from ramiform.trace.centreline.voxels import Voxels, fill_holes
from ramiform.trace.regions import Region, covered
from ramiform.trace.segment.linking import SURE
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.tree.tree import Bools, Floats, Ints

SOLID = 0.9  # a mask with more foreground than this is refused
WIDEST_LUMEN = 0.05  # of a face of the stack; a larger hole there lies between vessels


@dataclass(frozen=True, eq=False)
class Centreline:
    """graph: at index × spacing. spurs, bridges: pairs of its points that were removed and added.

    pixel: the size of the pixels that were thinned. n_holes: the number that were filled.
    """

    graph: Graph
    spurs: Ints
    bridges: Ints
    pixel: float
    flat: bool
    n_holes: int


def centreline_of(found: Segmentation, spacing: Floats) -> Centreline:
    guide = found.guide
    mask = found.belief if guide is None else found.belief > SURE
    mask = mask[0] if mask.ndim == 3 and len(mask) == 1 else mask
    _refuse_empty_or_solid(mask)
    step = spacing if guide is None else spacing * guide.window.step
    pixel, flat = float(step[: mask.ndim].min()), mask.ndim == 2
    voxels, n_holes = fill_holes(Voxels.of(mask if flat else _with_capped_tubes(mask)))
    graph, spurs = centreline(voxels, step, pixel)
    if not len(graph.pairs) or graph.pair_lengths.sum() < graph.radius.max():
        raise InputError(
            "the mask holds only dots or round blobs, and nothing that branches or runs",
            "check the threshold or the label",
        )
    hidden = covered(found.excluded, found.shape[-2:]) if found.excluded else None

    def support(xyz: Floats) -> Floats:
        """A mask supports any bridge but one through an excluded region."""
        pixels = xyz / spacing
        values = np.ones(len(xyz)) if guide is None else guide.support(pixels)
        if hidden is None:
            return values
        return values * ~ndimage.map_coordinates(hidden, pixels.T[1::-1], order=0, mode="nearest")

    if guide is not None:
        xyz = graph.xyz + guide.window.origin * spacing
        graph = replace(graph, xyz=xyz, rootward=guide.rootward(xyz / spacing))
        graph = prune_weak_twigs(graph, support, step)
    graph, bridges = supported_bridges(graph, bridge_gaps(graph, pixel, flat=flat)[1], support)
    return Centreline(graph, spurs, bridges, pixel, flat, 0 if guide else n_holes)


def mask_without(mask: Bools, regions: Sequence[Region]) -> Bools:
    return np.logical_and(mask, ~covered(regions, mask.shape[-2:])) if regions else mask


def _refuse_empty_or_solid(mask: Bools) -> None:
    filled = np.count_nonzero(mask)
    if not filled:
        raise InputError("the mask is empty", "check the threshold or the label")
    if filled > SOLID * mask.size:
        raise InputError(
            f"the mask is solid ({filled / mask.size:.0%} foreground)",
            "check the threshold, and that the vessels are the foreground",
        )


def _with_capped_tubes(mask: Bools) -> Bools:
    """Close hollow tubes where they leave the stack, so that they are filled like any cavity."""
    capped = mask
    for axis in range(3):
        for end in (0, -1):
            face = np.moveaxis(mask, axis, 0)[end]
            if not face.any():
                continue
            hole = ndimage.label(ndimage.binary_fill_holes(face) & (face == 0))[0]
            lumen = (hole > 0) & (np.bincount(hole.ravel()) < WIDEST_LUMEN * face.size)[hole]
            if lumen.any():
                capped = mask.astype(bool) if capped is mask else capped
                np.moveaxis(capped, axis, 0)[end] |= lumen
    return capped
