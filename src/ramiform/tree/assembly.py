"""Build one rooted tree from points in any order and in any number of pieces."""

from dataclasses import dataclass, replace
from math import fsum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramiform.errors import InputError
from ramiform.tree import linking
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import SOMA, Bools, Floats, Ints, Tree, frozen
from ramiform.wording import counted

# Gaps are judged against the tree's span, since many files state no unit.
SHORT_GAP = 0.15  # any piece is joined across this share of the span
LONG_GAP = 0.5  # up to this share, a piece is joined across a gap shorter than itself
FAR_END = 5.0  # a gap at the end of a drawn path counts this many times one at its start
AT_SOMA = 3.0  # a drawn piece that starts within this many soma radii is joined by its start
SOMA_SPAN = 0.5  # "soma" points spread wider than this share use type 1 for something else
MAX_PIECES = 20_000
MAX_LOOSE_ENDS = 100_000
MAX_COORDINATE = 1e15


@dataclass(frozen=True, slots=True)
class Assembly:
    """A tree, and what was changed to make it. ``cable`` is its length, if already known."""

    tree: Tree
    repairs: tuple[str, ...] = ()
    joined_length: float = 0.0
    omitted_length: float = 0.0
    cable: float | None = None

    def noting(self, *repairs: str) -> "Assembly":
        return replace(self, repairs=(*repairs, *self.repairs))


@dataclass(frozen=True, slots=True)
class Points:
    """The arrays of a :class:`Tree` that do not depend on its links, for n points in any order."""

    n: int
    xyz: Floats | None = None
    radius: Floats | None = None
    kind: Ints | None = None
    unit: str | None = None

    @classmethod
    def of(
        cls,
        xyz: ArrayLike | int,
        radius: ArrayLike | None = None,
        kind: ArrayLike | None = None,
        unit: str | None = None,
    ) -> "Points":
        """Check positions in 2-D or 3-D, or take the number of points that have none.

        Radii and kinds that say nothing are dropped.
        """
        n, places = (xyz, None) if isinstance(xyz, int) else (0, np.asarray(xyz, np.float64))
        if places is not None and (n := len(places)):
            if places.shape[1:] not in ((2,), (3,)):
                raise InputError("a position needs two or three coordinates", "correct it")
            if not (np.abs(places) <= MAX_COORDINATE).all():
                raise InputError("a position is missing, infinite or absurdly large", "correct it")
            places = places if places.shape[1] == 3 else np.column_stack([places, np.zeros(n)])
        if not n:
            raise InputError("it holds no points", "export the tracing again")
        radii = None if radius is None else np.asarray(radius, np.float64)
        if radii is not None:
            radii = np.where((radii >= 0) & (radii <= MAX_COORDINATE), radii, np.nan)
        kinds = None if kind is None else np.asarray(kind, np.int32)
        if any(values is not None and values.shape != (n,) for values in (radii, kinds)):
            raise InputError(
                "it does not have one radius or type for each point", "export it again"
            )
        return cls(n, places, radii, kinds, unit).informative()

    def informative(self) -> "Points":
        """Return the points without radii or kinds that are all 0 or unknown."""
        radius = self.radius if self.radius is not None and (self.radius > 0).any() else None
        kind = self.kind if self.kind is not None and self.kind.any() else None
        return Points(self.n, self.xyz, radius, kind, self.unit)

    def take(self, indices: Ints) -> "Points":
        arrays: list[Any] = [self.xyz, self.radius, self.kind]
        xyz, radius, kind = (None if a is None else a.take(indices, axis=0) for a in arrays)
        return Points(len(indices), xyz, radius, kind, self.unit)

    def distances(self, a: Ints, b: Ints) -> Floats:
        """Return the distance from each of ``a`` to each of ``b``; 1 if there are no positions."""
        if self.xyz is None:
            return np.ones(len(a))
        return linking.distances(self.xyz, a, b)

    def tree(self, order: Ints, parent: Ints, length: Floats | None = None) -> Tree:
        """Return the tree of the points in ``order``; ``parent`` is indexed like the points."""
        place = np.empty(self.n, np.int32)
        place[order] = np.arange(len(order))
        links = place[parent[order]]
        links[0] = -1
        kept, length = self.take(order), None if length is None else length[order]
        return Tree.trusted(links, kept.xyz, kept.radius, kept.kind, length, self.unit)


def span(xyz: Floats) -> float:
    """Return twice the greatest distance from the centroid: a size that rotation leaves alone."""
    return 2 * float(np.linalg.norm(xyz - xyz.mean(axis=0), axis=1).max())


def assemble(
    points: Points,
    parent: Ints,
    length: Floats | None = None,
    *,
    root: int | None = None,
    lines: Ints | None = None,
    outward: float | None = None,
) -> Assembly:
    """Return the tree of points whose ``parent`` is another's index, or -1 for a piece's root.

    The main piece is the one with ``root``, else with the soma, else the longest. Other pieces are
    joined to it across short gaps, and far-off ones are left out. Siblings keep their order.
    ``length`` holds stated lengths of the edge to each parent, and ``lines`` each point's line.
    With ``outward``, pieces were drawn away from the tree, so their roots are the likelier joints:
    a gap at a tip counts that many times.
    """
    if length is not None and not ((length >= 0) & (length <= MAX_COORDINATE)).all():
        raise InputError("a length is missing, negative or absurdly large", "correct it")
    below = np.flatnonzero(parent >= 0)
    above, roots = parent[below], np.flatnonzero(parent < 0)
    if len(roots) > MAX_PIECES or (len(roots) > 1 and not len(below)):
        raise InputError(
            f"its {counted(points.n, 'point')} form {len(roots):,} unconnected pieces"
            + (f", and the limit is {MAX_PIECES:,}" if len(below) else ""),
            "check that each point names its parent",
        )
    order, _, _, piece = linking.walked(points.n, above, below, roots)
    if len(order) < points.n:
        raise _loop_error(parent, int(piece.argmin()), lines)

    stated = None if length is None else length[below]
    cable: Floats = np.zeros(points.n)
    if len(roots) > 1:
        edges = stated if stated is not None else points.distances(above, below)
        cable = np.bincount(piece[below], edges, points.n).astype(np.float64, copy=False)
    soma = _soma_points(points)
    repairs = []
    if root is None:
        root = _main_root(points, parent, piece, cable, soma)
        if parent[root] >= 0:
            repairs.append("moved the root to the soma")

    gaps = None
    if len(roots) > 1 and points.xyz is not None:
        handicap = _handicaps(points, parent, roots, root, soma, outward) if outward else None
        ends, targets = _bridges(points, parent, order, roots, cable[roots], piece[root], handicap)
        above, below = np.r_[above, targets], np.r_[below, ends]
        gaps = points.distances(ends, targets)
        stated = None if stated is None else np.r_[stated, gaps]
        if len(ends):
            repairs.append(
                f"joined {counted(len(ends), 'detached piece')} of length "
                f"{fsum(cable[piece[ends]]):.4g} across gaps of up to {gaps.max():.3g}"
            )
    order, links, via, reached = linking.walked(points.n, above, below, np.array([root]))
    lost = roots[reached[roots] < 0]
    omitted = fsum(cable[lost])
    if len(lost):
        repairs.append(
            f"left out {counted(points.n - len(order), 'point')} of length {omitted:.4g} in "
            + counted(len(lost), "detached piece" if points.xyz is None else "far-off piece")
        )
    kept = roots[(reached[roots] >= 0) & (roots != piece[root])]
    tree = points.tree(order, links, None if stated is None else np.r_[stated, 0.0][via])
    merged = merge_soma(tree) if np.count_nonzero(soma) > 1 else tree
    total = (
        fsum(cable[roots]) - omitted + fsum(gaps) if merged is tree and gaps is not None else None
    )
    return Assembly(merged, tuple(repairs), fsum(cable[kept]), omitted, total)


def merge_soma(tree: Tree) -> Tree:
    """Return the tree with the soma points that are linked to its root merged into the root."""
    if tree.kind is None or tree.kind[0] != SOMA:
        return tree
    inside = {0}
    for point in np.flatnonzero(tree.kind == SOMA).tolist():
        if int(tree.parent[point]) in inside:
            inside.add(point)
    if len(inside) == 1:
        return tree
    body = np.array(sorted(inside))
    keep = np.ones(tree.n_points, bool)
    keep[body[1:]] = False
    place = np.cumsum(keep, dtype=np.int32) - 1
    place[body] = 0
    parent = place[tree.parent[keep]]
    parent[0] = -1
    arrays: list[Any] = [tree.xyz, tree.radius, tree.kind, tree.length]
    xyz, radius, kind, length = (None if a is None else a.compress(keep, axis=0) for a in arrays)
    # NeuroMorpho's three-point soma has its centre first. Any other is an outline or a stack.
    if tree.xyz is not None and xyz is not None and (len(body) != 3 or tree.parent[body[2]] != 0):
        xyz[0], spread = soma_of(tree.xyz[body])
        if tree.radius is not None and radius is not None:
            radius[0] = np.nanmax([spread, *tree.radius[body]])
    return Tree.trusted(parent, xyz, radius, kind, length, tree.unit)


def soma_of(outline: Floats) -> tuple[Floats, float]:
    """Return the centroid of some points, and their mean distance from it."""
    centre = np.array([fsum(axis) for axis in outline.T]) / len(outline)
    return centre, fsum(np.linalg.norm(outline - centre, axis=1)) / len(outline)


def _soma_points(points: Points) -> Bools:
    none = np.zeros(points.n, bool)
    soma = none if points.kind is None else points.kind == SOMA
    if soma.all():
        return none
    if points.xyz is not None and np.count_nonzero(soma) > 3:
        return none if span(points.xyz[soma]) > SOMA_SPAN * span(points.xyz) else soma
    return soma


def _main_root(points: Points, parent: Ints, piece: Ints, cable: Floats, soma: Bools) -> int:
    """Prefer the longest piece, then its own root, then the widest point, then the position."""
    body = np.flatnonzero(soma)
    outermost = body[(parent[body] < 0) | ~soma[parent[body]]]
    tops = outermost if len(body) else np.flatnonzero(parent < 0)
    if len(tops) == 1:
        return int(tops[0])
    keys: list[NDArray[Any]] = [] if points.xyz is None else list(points.xyz[tops].T)
    if points.radius is not None:
        keys.append(-points.radius[tops])
    # Single precision hides the rounding that the order of rows leaves in the sums.
    keys += [parent[tops] >= 0, -cable[piece[tops]].astype(np.float32)]
    return int(tops[np.lexsort(keys)[0]])


def _handicaps(
    points: Points, parent: Ints, roots: Ints, root: int, soma: Bools, usual: float
) -> Floats:
    """Return for each piece how many times a gap at a tip counts one at its start."""
    handicaps = np.full(len(roots), usual)
    if points.xyz is None or not soma[root]:
        return handicaps
    away = np.linalg.norm(points.xyz[roots] - points.xyz[root], axis=1)
    reach = 0.0 if points.radius is None else AT_SOMA * float(np.nan_to_num(points.radius[root]))
    on_soma = (parent >= 0) & soma[parent]
    if soma[on_soma].all() and not soma[roots].all():
        # Nothing grows from the soma, so the nearest starts must be its neurites.
        reach = max(reach, 2 * away[~soma[roots]].min())
    handicaps[away <= reach] = MAX_COORDINATE
    return handicaps


def _bridges(
    points: Points,
    parent: Ints,
    order: Ints,
    roots: Ints,
    cable: Floats,
    main: int,
    tip_handicap: Floats | None,
) -> tuple[Ints, Ints]:
    """Return the loose end by which each piece is joined, and the point that it joins.

    ``order`` goes through the pieces of ``roots`` in turn, and ``main`` is the main piece's root.
    """
    assert points.xyz is not None
    xyz, marks = np.empty((points.n, 3)), np.zeros((4, points.n), np.int32)
    kind = np.empty(0, np.int32) if points.kind is None else points.kind
    pieces = np.zeros((len(roots), 5))
    given = frozen(points.xyz), frozen(kind, np.int32), frozen(parent, np.int64)
    ends = marks[2, : linking.survey(*given, order, xyz, marks, pieces)].astype(np.int64)
    starts, main = pieces[:, 0].astype(np.int64), int(roots.searchsorted(main))
    if tip_handicap is not None:  # a drawn piece may fork at its very start
        ends = np.union1d(ends, starts)
    owner = starts.searchsorted(ends, "right") - 1
    ends, owner = ends[owner != main], owner[owner != main]
    if len(ends) > MAX_LOOSE_ENDS:
        raise InputError(
            f"its detached pieces have more ends than the limit of {MAX_LOOSE_ENDS:,}",
            "save each tree in a file of its own",
        )
    rough = cable.astype(np.float32)
    by_place = np.lexsort([rough[owner], *xyz[ends].T])
    ends, owner = ends[by_place], owner[by_place]
    # The piece with the soma may be a mere stump, so the longest piece sets the scale too.
    size = 2 * np.sqrt(max(pieces[main, 4], pieces[rough == rough.max(), 4].max()))
    reach = np.clip(cable[owner], SHORT_GAP * size, LONG_GAP * size)
    handicap = np.ones(len(ends))
    if tip_handicap is not None:
        handicap = np.where(ends == starts[owner], 1.0, tip_handicap[owner] ** 2)

    counts = -(-np.diff(starts, append=points.n) // linking.BLOCK)
    first_block = offsets_of(counts)
    shift = np.repeat(starts - linking.BLOCK * first_block[:-1], counts)
    blocks = np.append(shift + linking.BLOCK * np.arange(len(shift)), points.n)
    target, joined = np.full(len(ends), -1), np.empty(len(starts), np.int64)
    count = linking.bridge(
        xyz, marks[0], marks[1], blocks, np.empty((len(blocks), 2, 3)), first_block,
        ends, owner, reach, handicap, main, target, np.full(len(ends), np.inf), joined,
    )  # fmt: skip
    return order[ends[joined[:count]]], order[target[joined[:count]]]


def _loop_error(parent: Ints, point: int, lines: Ints | None) -> InputError:
    seen = set()
    while point not in seen:
        seen.add(point)
        point = int(parent[point])
    return InputError(
        "the parent links form a loop (a cycle), so a point is its own ancestor",
        "correct the parent of a point in the loop",
        line=None if lines is None else int(lines[point]),
    )
