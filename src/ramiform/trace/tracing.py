"""From a mask to a rooted tree with radii."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ramiform.errors import InputError, UsageError
from ramiform.trace.centreline.extract import centreline
from ramiform.trace.centreline.gaps import bridge_gaps
from ramiform.trace.centreline.graph import norms
from ramiform.trace.centreline.roots import guess_root, place_root, restore_stem
from ramiform.trace.centreline.voxels import Voxels, fill_holes
from ramiform.trace.junctions.decisions import Decision, bridge_decisions
from ramiform.trace.junctions.reading import Junctions
from ramiform.tree.tree import Floats, Tree

Position = Sequence[float]
Forced = Iterable[tuple[Position, str]]
MESH_LOOPS, MESH_RATIO = 8, 1.5  # a mesh has at least this many loops, and this many per free end
SOLID = 0.9  # a mask with more foreground than this is refused


@dataclass(frozen=True, eq=False)
class Tracing:
    """A traced tree, and what a person should know before trusting it.

    tree: positions are index × spacing (x = column, y = row, z = slice); its unit is not set.
    root: the root in pixels.
    decisions: every crossing, cut, bridge and doubtful fork, least certain first.
    dropped_length: centreline that could not be joined to the root, in the tree's unit.
    pruned_length: spurs that were taken for roughness of the outline, in the same unit.
    mesh: whether the mask has so many loops that any tree is arbitrary.
    confidence: from 0 to 1, for putting the least certain tracings first.
    """

    tree: Tree
    root: tuple[float, ...]
    root_guessed: bool
    decisions: list[Decision]
    dropped_length: float
    pruned_length: float
    mesh: bool
    notes: list[str]
    confidence: float


def trace_mask(
    mask: ArrayLike,
    *,
    spacing: Position | None = None,
    root: Position | None = None,
    root_radius: float | None = None,
    forced: Forced = (),
) -> Tracing:
    """Trace a [y, x] or [z, y, x] mask.

    spacing: the size of a pixel along x, y and z; 1 unless given.
    root: (x, y) or (x, y, z) in pixels; guessed unless given.
    root_radius: in pixels, if the root is a disc such as the nipple or the optic disc.
    forced: pairs of a position and "crossing" or "fork", which settle the nearest junction.
    """
    return Skeleton(mask, spacing=spacing).trace(root=root, root_radius=root_radius, forced=forced)


class Skeleton:
    """A mask's unrooted centreline. Building it is the slow step; tracing it again is quick."""

    def __init__(self, mask: ArrayLike, *, spacing: Position | None = None) -> None:
        mask = np.asarray(mask)
        if mask.ndim not in (2, 3):
            raise InputError(f"a mask has 2 or 3 dimensions, but this has {mask.ndim}")
        self.shape = mask.shape[::-1]
        self.spacing = self._vector("spacing", (1,) * mask.ndim if spacing is None else spacing, 1)
        if (self.spacing <= 0).any():
            raise InputError(f"the spacing {self.spacing.tolist()} is not positive")
        if mask.ndim == 3 and len(mask) == 1:
            mask = mask[0]
        filled = np.count_nonzero(mask)
        if not filled:
            raise InputError("the mask is empty", "check the threshold or the label")
        if filled > SOLID * mask.size:
            raise InputError(
                f"the mask is solid ({filled / mask.size:.0%} foreground)",
                "check the threshold, and that the vessels are the foreground",
            )
        self._flat = mask.ndim == 2
        self._pixel = float(self.spacing[: mask.ndim].min())
        voxels, self._n_holes = fill_holes(Voxels.of(mask))
        graph, self._spurs = centreline(voxels, self.spacing, self._pixel)
        if not len(graph.pairs) or graph.pair_lengths.sum() < graph.radius.max():
            raise InputError(
                "the mask holds only dots or round blobs, and nothing that branches or runs",
                "check the threshold or the label",
            )
        self._graph, self._bridges = bridge_gaps(graph, self._pixel, flat=self._flat)
        self._last: tuple[object, Junctions, float] | None = None

    def trace(
        self, *, root: Position | None = None, root_radius: float | None = None, forced: Forced = ()
    ) -> Tracing:
        """Choose the most plausible tree; the options are those of :func:`trace_mask`."""
        pixel, scale = self._pixel, self.spacing[: len(self.shape)]
        disc = float((root_radius or 0) * self.spacing[:2].mean())
        if not 0 <= disc < np.inf:
            raise UsageError(f"The root's radius must be 0 or more pixels, not {root_radius}.")
        position = guess_root(self._graph) if root is None else self._root_position(root, disc)
        junctions, dropped = self._rooted(position, disc, given=root is not None)
        graph, origin = junctions.graph, junctions.root
        rulings, places, notes = self._rulings(junctions, forced)
        tree, decisions, unmet = junctions.read(rulings, scale)
        notes += [
            f"The junction at {places[site]} cannot be read as a {rulings[site]} from this root."
            for site in unmet
        ]
        decisions += bridge_decisions(graph, self._bridges, scale, pixel)
        decisions.sort(key=lambda decision: decision.confidence)

        kept = graph.pair_lengths.sum()
        n_tips = np.count_nonzero(graph.degree == 1)
        n_loops = len(graph.pairs) - np.count_nonzero(graph.degree) + 1
        mesh = bool(n_loops >= MESH_LOOPS and n_loops > MESH_RATIO * n_tips)
        away = norms(origin.xyz - position)
        if root is None:
            notes.append("The root is a guess: the thickest end or place of the largest piece.")
        elif away > disc + 3 * graph.radius[origin.inside].max() + 5 * pixel:
            notes.append(f"The root was moved {away / pixel:.0f} pixels to reach the mask.")
        if mesh:
            notes.append(
                f"The mask is a mesh ({n_loops} loops, {n_tips} free ends), so any tree through it "
                "is arbitrary."
            )
        if (share := dropped / (kept + dropped)) > 0.05:
            notes.append(
                f"{share:.0%} of the centreline is not joined to the root and is left out."
            )
        if self._n_holes:
            notes.append(f"Small holes filled: {self._n_holes}.")

        # A decision matters by its stake, and at least as much as one tip.
        doubt = sum((1 - d.confidence) * max(d.stake, 0.5 / (n_tips + 1)) for d in decisions)
        confidence = np.exp(-doubt) * (1 - share) * (0.1 if mesh else 1)
        return Tracing(
            tree=tree,
            root=tuple((origin.xyz[: len(scale)] / scale).tolist()),
            root_guessed=root is None,
            decisions=decisions,
            dropped_length=dropped,
            pruned_length=float(norms(np.diff(graph.xyz[self._spurs], axis=1)).sum()),
            mesh=mesh,
            notes=notes,
            confidence=float(confidence * (0.9 if root is None else 1)),
        )

    def _rooted(self, position: Floats, disc: float, *, given: bool) -> tuple[Junctions, float]:
        """Return what can reach the root, and the length that cannot. The last one is kept."""
        key, last = (*position.tolist(), disc, given), self._last
        if last is None or last[0] != key:
            whole = self._graph
            if given and not disc:
                whole = restore_stem(whole, self._spurs, position, self._pixel)
            whole, root = place_root(whole, position, disc, self._pixel)
            reached = np.isin(whole.piece, whole.piece[root.inside])[whole.pairs[:, 0]]
            junctions = Junctions(whole.keeping(reached), root, self._pixel, flat=self._flat)
            last = self._last = key, junctions, float(whole.pair_lengths[~reached].sum())
        return last[1:]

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
            if (site := junctions.sites.nearest(junctions.graph, xyz, self._pixel)) >= 0:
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
