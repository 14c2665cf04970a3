"""From a mask, or a segmentation with its evidence, to a rooted tree with radii."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ramiform.errors import InputError, UsageError
from ramiform.images.image import Image
from ramiform.images.masks import find_mask
from ramiform.trace.centreline.graph import Graph, norms, within
from ramiform.trace.centreline.roots import (
    Origin,
    Root,
    guess_root,
    main_piece,
    place_root,
    restore_stem,
)
from ramiform.trace.doubts import doubts_from, is_mesh, signs_of
from ramiform.trace.instruments import without_instruments
from ramiform.trace.junctions.decisions import Decision, bridge_decisions
from ramiform.trace.junctions.reading import Junctions
from ramiform.trace.origins import all_origins, body_on, find_origin
from ramiform.trace.result import Tracing
from ramiform.trace.segment.segmentation import Segmentation
from ramiform.trace.several import place_roots, split_at_origins
from ramiform.trace.skeleton import centreline_of
from ramiform.trace.twigs import without_short_twigs
from ramiform.tree.tree import SOMA, Floats, Tree

Position = Sequence[float]
Forced = Iterable[tuple[Position, str]]
FAR_ROOT = 0.15  # of the image; a given root that is further from any tube is a mistake
FOUND = {
    "point": "The root is a guess: the place to which the tree's taper and forks lead.",
    "disc": "The root is a disc that was found in the image.",
    "soma": "The root is a soma that was found in the image.",
}


def trace_mask(
    mask: ArrayLike | Segmentation | Image,
    *,
    spacing: Position | None = None,
    root: Position | None = None,
    root_radius: float | None = None,
    forced: Forced = (),
    shortest_twig: float | None = None,
) -> Tracing:
    """Trace a mask into a rooted tree.

    Parameters
    ----------
    mask
        A [y, x] or [z, y, x] array, in which non-zero is foreground, or what
        :func:`segment_image` gave, or :func:`read_image` of a mask's file.
    spacing
        The size of a pixel along x, y and z; the segmentation's, or 1, unless given.
    root
        (x, y) or (x, y, z) in pixels; found unless given.
    root_radius
        In pixels, if the root is a disc such as the nipple or the optic disc.
    forced
        Pairs of a position and "crossing" or "fork", which settle the nearest junction.
    shortest_twig
        In pixels; shorter side branches are left out.

    Returns
    -------
    Tracing
        The tree, the decisions that were made, and any doubts.

    Examples
    --------
    >>> mask = np.zeros((40, 60), bool)
    >>> mask[18:23, 5:55] = mask[5:20, 30:33] = True
    >>> ramiform.trace_mask(mask, root=(5, 20)).n_tips
    2
    """
    return Skeleton(mask, spacing=spacing).trace(
        root=root, root_radius=root_radius, forced=forced, shortest_twig=shortest_twig
    )


@dataclass(frozen=True, eq=False)
class _Rooted:
    """What can reach an origin, and the lengths of what cannot and of the instruments."""

    origin: Origin
    junctions: Junctions
    dropped: float
    instruments: float


class Skeleton:
    """A mask's unrooted centreline. Building it is the slow step; tracing it again is quick.

    Parameters
    ----------
    mask, spacing
        As for :func:`trace_mask`.
    """

    def __init__(
        self, mask: ArrayLike | Segmentation | Image, *, spacing: Position | None = None
    ) -> None:
        found = _as_segmentation(mask)
        if len(found.shape) not in (2, 3):
            raise InputError(
                f"a mask has 2 or 3 dimensions, but this has {len(found.shape)}",
                "give an array, or what segment_image makes of an image",
            )
        if len(found.shape) == 3 and found.shape[-1] in (3, 4):
            raise InputError("this looks like a coloured picture", "give one channel of the mask")
        self.shape = found.shape[::-1]
        spacing = (found.spacing or (1, 1, 1)) if spacing is None else spacing
        self.spacing = self._vector("spacing", spacing, 1)
        if (self.spacing <= 0).any():
            raise InputError(f"the spacing {self.spacing.tolist()} is not positive")
        self._found, self._guide = found, found.guide
        self._line = centreline_of(found, self.spacing)
        self._last: tuple[object, _Rooted] | None = None

    def trace(
        self,
        *,
        root: Position | None = None,
        root_radius: float | None = None,
        forced: Forced = (),
        shortest_twig: float | None = None,
    ) -> Tracing:
        """Choose the most plausible tree; the options are those of :func:`trace_mask`."""
        key, last = (None if root is None else tuple(root), root_radius), self._last
        if last is None or last[0] != key:
            last = self._last = key, self._rooted(self._origin(root, root_radius), root is not None)
        rooted = last[1]
        rulings, places, notes = self._rulings(rooted.junctions, forced)
        tree, decisions, unmet = rooted.junctions.read(rulings, self._scale)
        notes += [
            f"The junction at {places[site]} cannot be read as a {rulings[site]} from this root."
            for site in unmet
        ]
        decisions += self._bridges(rooted.junctions.graph)
        return self._tracing(tree, decisions, rooted, notes, root is None, shortest_twig)

    def trace_all(self, *, shortest_twig: float | None = None) -> list[Tracing]:
        """Trace every separate tree, each from a root that is found for it, the longest first."""
        line = self._line
        origins = all_origins(line.graph, self._guide, self.spacing)
        graph = line.graph
        for i, origin in enumerate(origins):
            graph, origins[i] = self._without_instruments(graph, origin, given=False)
        graph, root = place_roots(graph, origins, line.pixel)
        junctions = self._reaching(graph, root)[0]
        whole, decisions, _ = junctions.read({}, self._scale)
        decisions += self._bridges(junctions.graph)
        return [
            self._tracing(tree, own, _Rooted(origin, junctions, 0, 0), [], True, shortest_twig)
            for origin, tree, own in split_at_origins(whole, origins, decisions, self._scale)
        ]

    @property
    def _scale(self) -> Floats:
        return self.spacing[: len(self.shape)]

    def _origin(self, root: Position | None, root_radius: float | None) -> Origin:
        graph, guide = self._line.graph, self._guide
        disc = float((root_radius or 0) * self.spacing[:2].mean())
        if not 0 <= disc < np.inf:
            raise UsageError(f"The root's radius must be 0 or more pixels, not {root_radius}.")
        if root is None and guide is None:
            return Origin(guess_root(graph), disc)
        if root is None:
            assert guide is not None
            return find_origin(graph, guide, self.spacing, main_piece(graph))
        position = self._root_position(root, disc)
        # A click in a disc or a soma means all of it, unless a radius says otherwise.
        body = guide.body_at(position / self.spacing) if guide and root_radius is None else None
        found = body and body_on(graph, body, self.spacing, graph.degree > 0)
        return replace(found, xyz=position) if found else Origin(position, disc)

    def _rooted(self, origin: Origin, given: bool) -> _Rooted:
        line = self._line
        graph = line.graph
        if given and not origin.radius:
            graph = restore_stem(graph, line.spurs, origin.xyz, line.pixel)
        whole = graph.pair_lengths.sum()
        graph, origin = self._without_instruments(graph, origin, given)
        instruments = float(whole - graph.pair_lengths.sum())
        graph, root = place_root(graph, origin.xyz, origin.radius, line.pixel)
        junctions, dropped = self._reaching(graph, root)
        return _Rooted(origin, junctions, dropped, instruments)

    def _reaching(self, graph: Graph, root: Root) -> tuple[Junctions, float]:
        """Return the junctions of what can reach the root, and the length that cannot."""
        line = self._line
        reached = np.isin(graph.piece, graph.piece[root.inside])[graph.pairs[:, 0]]
        junctions = Junctions(graph.keeping(reached), root, line.pixel, flat=line.flat)
        return junctions, float(graph.pair_lengths[~reached].sum())

    def _without_instruments(
        self, graph: Graph, origin: Origin, given: bool
    ) -> tuple[Graph, Origin]:
        guide = self._guide
        if guide is None or origin.kind != "point" or not self._line.flat:
            return graph, origin
        nearest = np.where(graph.degree > 0, norms(graph.xyz - origin.xyz), np.inf).argmin()
        graph, root = without_instruments(
            graph, guide, self.spacing, int(nearest), seek_mouth=not given
        )
        return graph, origin if given else Origin(graph.xyz[root])

    def _bridges(self, graph: Graph) -> list[Decision]:
        line, guide = self._line, self._guide
        decisions = bridge_decisions(graph, line.bridges, self._scale, line.pixel)
        if guide is None:
            return decisions
        # A bridge's two ends lie on its pieces, and the shortest span only a dim pixel or two.
        built = self._found.bridges[self._found.bridges[:, 3] > 4]
        middles = guide.window.origin + built[:, :3] * guide.window.step
        used = within(graph.xyz[graph.degree > 0], middles * self.spacing, 3 * line.pixel)[0]
        for i in np.unique(used).tolist():
            place, length = middles[i, : len(self.shape)].tolist(), (built[i, 3] - 2) * line.pixel
            decisions.append(Decision("bridge", tuple(place), float(built[i, 4]), float(length)))
        return decisions

    def _tracing(
        self,
        tree: Tree,
        decisions: list[Decision],
        rooted: _Rooted,
        notes: list[str],
        root_guessed: bool,
        shortest_twig: float | None,
    ) -> Tracing:
        """Finish a tree, and say what there is to know about it."""
        line, graph, origin = self._line, rooted.junctions.graph, rooted.origin
        assert tree.xyz is not None
        root = tree.xyz[0]
        n_tips = int(np.count_nonzero(graph.degree == 1))
        n_loops = int(len(graph.pairs) - np.count_nonzero(graph.degree) + 1)
        share = rooted.dropped / (graph.pair_lengths.sum() + rooted.dropped)
        doubts, spacing = list(self._found.doubts), tuple(self.spacing.tolist())
        away = norms(root - origin.xyz)
        if root_guessed and self._guide is None:
            notes.append("The root is a guess: the thickest end or place of the largest piece.")
        elif root_guessed:
            notes.append(FOUND[origin.kind])
        elif (
            away
            > origin.radius + 3 * graph.radius[rooted.junctions.root.inside].max() + 5 * line.pixel
        ):
            moved = away / self._scale.min()
            said = f"The root was moved {moved:.0f} pixels to reach the mask."
            (doubts if moved > FAR_ROOT * max(self.shape) else notes).append(said)
        if rooted.instruments:
            notes.append("A catheter, cannula or wire is left out.")
        if share > 0.05:
            notes.append(
                f"{share:.0%} of the centreline is not joined to the root and is left out."
            )
        if line.n_holes:
            notes.append(f"Small holes filled: {line.n_holes}.")

        if mesh := is_mesh(n_loops, n_tips):
            doubts.append(
                f"The mask is a mesh ({n_loops} loops, {n_tips} free ends), so any tree through it "
                "is arbitrary."
            )
        is_midway = False
        if self._guide is not None:
            signs = signs_of(tree, self._guide, spacing)
            doubts += doubts_from(signs, self._found.confidence, share, root_guessed=root_guessed)
            is_midway = root_guessed and signs.is_midway
        if is_midway:  # no doubt in itself: some trees do divide at once
            notes.append("The root may lie partway along a vessel; check it.")
        # A decision matters by its stake, and at least as much as one tip.
        unsure = sum((1 - d.confidence) * max(d.stake, 0.5 / (n_tips + 1)) for d in decisions)
        confidence = np.exp(-unsure) * (1 - share) * self._found.confidence
        confidence *= (0.1 if doubts else 0.3 if is_midway else 1) * (0.9 if root_guessed else 1)

        tree = _with_soma(tree, origin) if origin.kind == "soma" else tree
        return Tracing(
            tree=without_short_twigs(tree, (shortest_twig or 0) * self._scale[:2].mean()),
            root=tuple((root[: len(self.shape)] / self._scale).tolist()),
            root_guessed=root_guessed,
            decisions=sorted(decisions, key=lambda decision: decision.confidence),
            dropped_length=rooted.dropped,
            pruned_length=float(norms(np.diff(graph.xyz[line.spurs], axis=1)).sum()),
            mesh=mesh,
            notes=[*doubts, *notes],
            confidence=float(confidence),
            doubts=doubts,
            spacing=spacing,
        )

    def _rulings(
        self, junctions: Junctions, forced: Forced
    ) -> tuple[dict[int, str], dict[int, str], list[str]]:
        """Return each site's last ruling and its place, and notes on those that point at none."""
        rulings, places, notes = {}, {}, []
        for position, kind in forced:
            if kind not in ("crossing", "fork"):
                raise UsageError(f"A junction is a 'crossing' or a 'fork', not {kind!r}.")
            xyz = self._vector("position", position, 0) * self.spacing
            place = f"({', '.join(f'{value:.0f}' for value in position)})"
            if (site := junctions.sites.nearest(junctions.graph, xyz, self._line.pixel)) >= 0:
                rulings[site], places[site] = kind, place
            else:
                notes.append(f"No junction near {place} can be read in two ways.")
        return rulings, places, notes

    def _vector(self, name: str, values: Position, fill: float) -> Floats:
        """Return x, y and z; a picture needs no z, and ignores one that is given."""
        vector = np.array(values, float).ravel()
        needed = 3 if len(self.shape) == 3 and self.shape[2] > 1 else 2
        if not needed <= len(vector) <= 3 or not np.isfinite(vector[:needed]).all():
            raise InputError(
                f"the {name} {vector.tolist()} does not fit a {needed}-D image",
                f"give {needed} numbers: {', '.join('xyz'[:needed])}",
            )
        return np.append(vector[:needed], [fill] * (3 - needed))

    def _root_position(self, root: Position, disc: float) -> Floats:
        at = self._vector("root", root, 0)
        beyond = (at - np.clip(at, -1, (*self.shape, 1)[:3])) * self.spacing
        if norms(beyond) > disc:
            raise InputError(
                f"the root {at[: len(self.shape)].tolist()} is outside the image "
                f"({' × '.join(map(str, self.shape))} pixels)",
                "give it in pixels, with x = column, y = row and z = slice, counted from 0",
            )
        return at * self.spacing


def _as_segmentation(mask: ArrayLike | Segmentation | Image) -> Segmentation:
    if isinstance(mask, Segmentation):
        return mask
    if not isinstance(mask, Image):
        return Segmentation(np.asarray(mask))
    found = find_mask(mask) if mask.layers in (None, "colour") else None
    if found is None:
        raise InputError("this image is no mask", "give what segment_image makes of it")
    return Segmentation(found.mask, (found.note,), spacing=mask.grid.spacing)


def _with_soma(tree: Tree, soma: Origin) -> Tree:
    assert tree.radius is not None
    is_root = np.arange(tree.n_points) == 0
    return replace(tree, radius=np.where(is_root, soma.radius, tree.radius), kind=is_root * SOMA)
