"""Choose how to look at an image: in which channel, for bright or dark tubes, and at what size."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from ramiform.trace.segment.network import Evidence, Head, evidence_in
from ramiform.trace.segment.picture import Picture

GLANCE = 256  # the side of the square at which each channel and polarity is tried
MOST_LAYERS = 12  # of the frames of a film, this many are tried
# Widths are those that nine tenths of the tubes stay under, in working pixels.
BEST_WIDTH = 3.9
BEST_WIDTH_IN_STACK = 9.0  # tubes that overlap in a projection must still be told apart in depth
UNRESOLVED, BLURRED = 3.3, 1.8  # a width below the first says little; none seems below the second
CENTRE_WIDTH = 2.2  # over which the network spreads a centreline
LEAST_SIDE, MOST_SIDE, MOST_ZOOM = 256, 2200, 1.19  # bounds on the working picture
SETTLED, SAME_KIND = 1.12, 1.6  # zooms within these factors are one; suit one kind of image
WORTHWHILE = 1.05  # how much more tree a closer look must show
LEEWAY = 1.7  # tubes may be this much too wide, if that keeps the picture at its least side
BOLD_STEP = 2.6  # from a glance at which the tubes are too thin to measure
CLEAR_MERIT, CLEAR_SHARE = 300.0, 0.95  # one layer that shows this settles the polarity of all
LEAST_MERIT = 25.0  # a glance that finds less has found nothing


@dataclass(frozen=True)
class View:
    """How the network is shown an image.

    layer: the channel or frame, from 0. zoom: working pixels to one of the image's.
    n_layers, side: those of the images that the view was chosen for.
    """

    layer: int
    bright: bool
    zoom: float
    n_layers: int = 1
    side: float = field(default=0.0, repr=False)


@dataclass(frozen=True, eq=False)
class Sight:
    """A view, the evidence in it, and the share of all merit that speaks for its polarity."""

    view: View
    evidence: Evidence
    polarity_share: float = 1.0


def look(picture: Picture, view: View, head: Head | None = None) -> Evidence:
    grey = picture.window(view.zoom).take(picture.plane(view.layer, view.bright))
    return evidence_in(grey if view.bright else -grey, head)


def best_sight(
    picture: Picture,
    *,
    bright: bool | None = None,
    width: float | None = None,
    shared: Sequence[View] = (),
    head: Head | None = None,
) -> Sight:
    """Find the view that shows the most tree, unless one of the ``shared`` views suits too.

    bright, width: the polarity, and a typical tube's width in pixels, if they are known.
    """
    # The frames of a film differ from one case to the next, but its colours do not.
    shared = [view for view in shared if view.n_layers == picture.n_layers]
    layers = sorted({view.layer for view in shared if not picture.is_film})
    glimpse = _glance(picture, layers, bright)
    if width is not None:
        view = replace(glimpse.view, zoom=_bounded(picture, 0.75 * BEST_WIDTH / width))
        return replace(glimpse, view=view, evidence=look(picture, view, head))
    offered = [
        replace(
            view,
            layer=glimpse.view.layer if picture.is_film else view.layer,
            zoom=min(view.zoom, _most_zoom(picture)),
        )
        for view in sorted(shared, key=lambda view: _ratio(view.side, picture.side))
        if view.bright == glimpse.view.bright and view.zoom * picture.side < SAME_KIND * MOST_SIDE
    ]
    for view in offered[:1]:  # it usually suits, which spares the search
        evidence = look(picture, view, head)
        if _ratio(_better_zoom(picture, view, evidence), view.zoom) < SAME_KIND:
            return replace(glimpse, view=view, evidence=evidence)
    own = _focused(picture, _glance(picture, [], bright) if layers else glimpse)
    near = (
        v
        for v in offered
        if v.bright == own.view.bright and _ratio(v.zoom, own.view.zoom) < SAME_KIND
    )
    view = next(near, own.view)
    if view is own.view and head is None:
        return own
    return replace(own, view=view, evidence=look(picture, view, head))


def consensus(views: Iterable[View]) -> tuple[View, ...]:
    """Return one view for each kind of image among those that these views were chosen for."""
    kinds: list[list[View]] = []
    for view in sorted(views, key=lambda view: (view.n_layers, view.bright, view.zoom)):
        last = kinds[-1][-1] if kinds else None
        alike = last and (last.n_layers, last.bright) == (view.n_layers, view.bright)
        if last and alike and _ratio(last.zoom, view.zoom) < SAME_KIND:
            kinds[-1].append(view)
        else:
            kinds.append([view])
    return tuple(
        replace(kind[len(kind) // 2], layer=Counter(v.layer for v in kind).most_common(1)[0][0])
        for kind in kinds
    )


def merit_of(evidence: Evidence) -> float:
    """Return how much tree there is: the length of sure centreline, most of all in large pieces."""
    sure = evidence.tube > 0.5
    piece = ndimage.label(sure, np.ones((3, 3)))[0][sure]
    length = np.bincount(piece, evidence.centre[sure] ** 2)
    return float((length**1.5).sum() ** (1 / 1.5))


def _glance(picture: Picture, layers: Sequence[int], bright: bool | None) -> Sight:
    """Try the layers and polarities at a small size, or a larger one if that shows nothing."""
    evenly = np.linspace(0, picture.n_layers - 1, MOST_LAYERS).round().astype(int)
    layers = layers or sorted(set(evenly.tolist()))
    zoom, finest = min(GLANCE / picture.side, _most_zoom(picture)), _bounded(picture, np.inf)
    while True:
        best: tuple[float, Sight] | None = None
        polarities = [True, False] if bright is None else [bright]
        for layer in sorted(layers, key=lambda layer: abs(layer - picture.n_layers // 2)):
            views = [
                View(layer, b, zoom, picture.n_layers, round(picture.side)) for b in polarities
            ]
            seen = [look(picture, view) for view in views]
            merits = np.array([merit_of(evidence) for evidence in seen])
            better, share = int(merits.argmax()), float(merits.max() / max(merits.sum(), 1e-9))
            if best is None or merits[better] > best[0]:
                best = merits[better], Sight(views[better], seen[better], share)
            if merits[better] > CLEAR_MERIT and share > CLEAR_SHARE:
                polarities = [views[better].bright]
        assert best is not None
        if best[0] >= LEAST_MERIT or zoom >= finest:
            return best[1]
        zoom = min(BOLD_STEP * zoom, finest)


def _focused(picture: Picture, sight: Sight) -> Sight:
    """Zoom until the tubes have the width at which the network reads them best.

    Past the glance, it zooms in only while that shows more of the tree.
    """
    for attempt in range(5):
        zoom = _better_zoom(picture, sight.view, sight.evidence, bold=attempt == 0)
        if _ratio(zoom, sight.view.zoom) < SETTLED:
            break
        view = replace(sight.view, zoom=zoom)
        closer = replace(sight, view=view, evidence=look(picture, view))
        is_past_glance = zoom > sight.view.zoom > SETTLED * LEAST_SIDE / picture.side
        if is_past_glance and _shown(closer) < WORTHWHILE * _shown(sight):
            break
        sight = closer
    return sight


def _shown(sight: Sight) -> float:
    """Return how much tree a sight shows, in the image's own pixels."""
    return merit_of(sight.evidence) / sight.view.zoom


def _better_zoom(picture: Picture, view: View, evidence: Evidence, *, bold: bool = False) -> float:
    on_centre = evidence.centre > 0.5
    if not on_centre.any():
        return _bounded(picture, 2 * view.zoom)
    area, length = (
        ndimage.uniform_filter(f, 15)[on_centre] for f in (evidence.tube, evidence.centre)
    )
    width = CENTRE_WIDTH * float(np.quantile(area / length, 0.9))
    best = BEST_WIDTH if picture.is_flat else BEST_WIDTH_IN_STACK
    factor = np.sqrt((best**2 - BLURRED**2) / max(width**2 - BLURRED**2, 1))
    # Thin tubes that lie close together merge at a glance, and pass for fewer, wider ones.
    return _bounded(
        picture, view.zoom * (max(factor, BOLD_STEP) if bold and width < UNRESOLVED else factor)
    )


def _bounded(picture: Picture, zoom: float) -> float:
    most = min(MOST_SIDE / picture.side, _most_zoom(picture))
    least = min(LEAST_SIDE / picture.side, LEEWAY * zoom)
    return float(f"{min(max(zoom, least), most):.3g}")


def _most_zoom(picture: Picture) -> float:
    return MOST_ZOOM if picture.is_flat else 1.0


def _ratio(a: float, b: float) -> float:
    return max(a, b) / max(min(a, b), 1e-9)
