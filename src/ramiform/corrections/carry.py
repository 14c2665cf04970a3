"""Repeat one correction on a tree that was traced again, going by where it was made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ramiform.corrections import operations
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import Bools, Floats, Ints, Tree

NEAR = 3.0  # pixels within which a place counts as the same
EXACT = 0.5  # and within which a point is the very same
UPSTREAM = 12  # points to go back along a vessel, to tell it from one that crosses it
COVERED = 0.9  # a tracing has an added branch already if it passes this share of its points


class Carried(NamedTuple):
    """A tree with a correction repeated on it.

    fits: whether the correction holds in full.
    n_taken: the points that were never deleted, but now grew from a deleted part and went with it.
    """

    tree: Tree
    fits: bool = True
    n_taken: int = 0


@dataclass(frozen=True, eq=False)
class Landmark:
    """A point of a tree, free of its number: its place, and a place upstream of it."""

    place: Floats
    upstream: Floats
    reach: float

    @classmethod
    def of(cls, tree: Tree, point: int) -> "Landmark":
        xyz = _xyz(tree)
        # Tracing again can shift a fork, and drop the points within its bulge.
        reach = NEAR + 2 * _widest(tree, np.array([point]))
        return cls(xyz[point].copy(), xyz[_upstream(tree, np.array([point]))[0]].copy(), reach)

    def find(self, tree: Tree) -> int | None:
        xyz = _xyz(tree)
        near = _within(xyz, self.place - self.reach, self.place + self.reach)
        away = np.linalg.norm(xyz[near] - self.place, axis=1)
        if not len(near) or away.min() > self.reach:
            return None
        near = near[away <= away.min() + EXACT]
        astray = np.linalg.norm(xyz[_upstream(tree, near)] - self.upstream, axis=1)
        off = np.linalg.norm(xyz[near] - self.place, axis=1)
        return int(near[np.argmin(off + astray / UPSTREAM)])


class Deletion:
    """What was deleted stays deleted, together with whatever grows from it now."""

    name, leeway = "the deletion", None

    def __init__(self, before: Tree, point: int) -> None:
        from scipy.spatial import KDTree

        xyz, gone = _xyz(before), operations.below(before, point)
        self.place = xyz[point].copy()
        self.reach = NEAR + 2 * _widest(before, np.flatnonzero(gone))
        self.box = xyz[gone].min(axis=0) - self.reach, xyz[gone].max(axis=0) + self.reach
        around = _within(xyz, self.box[0] - self.reach, self.box[1] + self.reach)
        self.deleted = KDTree(xyz[gone], balanced_tree=False)
        self.kept = KDTree(xyz[around[~gone[around]]], balanced_tree=False)

    def apply(self, tree: Tree) -> Carried:
        deleted, kept = self._sorted(tree)
        carries = sum_below(tree.parent, kept) > 0
        # A vessel that crosses the deleted one may borrow a few of its points.
        run = _run_lengths(tree.parent, deleted & carries)
        feeds_others = run > NEAR + 2 * (0 if tree.radius is None else np.nan_to_num(tree.radius))
        starts_branch = tree.n_children()[tree.parent] > 1
        leads_nowhere = ~carries & (deleted | starts_branch)
        if not feeds_others.any():
            return Carried(_without(tree, leads_nowhere))

        carries = sum_below(tree.parent, kept & ~_from(tree, feeds_others)) > 0
        cuts = feeds_others | (~carries & (deleted | starts_branch))
        n_taken = np.count_nonzero(kept & _from(tree, cuts))
        if 2 * n_taken > np.count_nonzero(kept):  # the deleted part is now the tree's trunk
            return Carried(_without(tree, leads_nowhere), fits=False)
        return Carried(_without(tree, cuts), n_taken=int(n_taken))

    def _sorted(self, tree: Tree) -> tuple[Bools, Bools]:
        """Return the points that are surely deleted, and those that are surely not.

        The rest are shared by both, as at a crossing, or are new and lie close to both.
        """
        xyz = _xyz(tree)
        inside = _within(xyz, *self.box)
        to_deleted = self.deleted.query(xyz[inside], distance_upper_bound=self.reach)[0]
        near, to_deleted = inside[to_deleted <= self.reach], to_deleted[to_deleted <= self.reach]
        to_kept = self.kept.query(xyz[near], distance_upper_bound=self.reach)[0]
        deleted, kept = np.zeros(len(xyz), bool), np.ones(len(xyz), bool)
        deleted[near] = (to_deleted < to_kept) & (to_deleted <= NEAR)
        kept[near] = (to_kept < to_deleted) & (to_kept <= EXACT)
        deleted[0], kept[0] = False, True
        return deleted, kept


class Addition:
    name, leeway = "the branch added", NEAR

    def __init__(self, before: Tree, point: int, after: Tree) -> None:
        assert after.radius is not None
        self.start = Landmark.of(before, point)
        self.xyz = _xyz(after)[before.n_points :].copy()
        self.radius = after.radius[before.n_points :].copy()
        self.place = self.xyz[-1]
        self.new_ground = self.xyz[~_passes(before, self.xyz)]

    def apply(self, tree: Tree) -> Carried:
        if len(self.new_ground) > NEAR and _passes(tree, self.new_ground).mean() >= COVERED:
            return Carried(tree)
        if (point := self.start.find(tree)) is None:
            return Carried(tree, fits=False)
        return Carried(operations.extend(tree, point, self.xyz, self.radius))


class Move:
    name, leeway = "the move", 0.001

    def __init__(self, before: Tree, point: int, after: Tree) -> None:
        self.moved = Landmark.of(before, point)
        self.place = _xyz(after)[point].copy()

    def apply(self, tree: Tree) -> Carried:
        if (point := self.moved.find(tree)) is None:
            return Carried(tree, fits=False)
        return Carried(operations.move(tree, point, self.place))


class Reattachment:
    name, leeway = "the re-attachment", NEAR

    def __init__(self, before: Tree, point: int, onto: int) -> None:
        self.branch, self.onto = Landmark.of(before, point), Landmark.of(before, onto)
        self.place = self.branch.place
        self.heading = self.place - _xyz(before)[before.parent[point]]

    def apply(self, tree: Tree) -> Carried:
        xyz, point, onto = _xyz(tree), self.branch.find(tree), self.onto.find(tree)
        if not point or onto is None or operations.below(tree, point)[onto]:
            return Carried(tree, fits=False)
        turned_round = (xyz[point] - xyz[tree.parent[point]]) @ self.heading < 0
        if turned_round or np.linalg.norm(xyz[point] - self.place) > NEAR:
            return Carried(tree, fits=False)
        return Carried(operations.reattach(tree, point, onto))


class NewRoot:
    name, leeway = "the re-rooting", None

    def __init__(self, before: Tree, point: int) -> None:
        self.root = Landmark.of(before, point)
        self.place = self.root.place

    def apply(self, tree: Tree) -> Carried:
        if (point := self.root.find(tree)) is None:
            return Carried(tree, fits=False)
        return Carried(operations.reroot(tree, point))


# Each has a `name` and a `place`, for messages.
Carrier = Deletion | Addition | Move | Reattachment | NewRoot


def carrier(action: Mapping[str, Any], before: Tree, after: Tree) -> Carrier:
    """Return the correction that turned ``before`` into ``after``, free of point numbers."""
    point = action["point"]
    match action["tool"]:
        case "prune":
            return Deletion(before, point)
        case "move":
            return Move(before, point, after)
        case "reattach":
            return Reattachment(before, point, action["onto"])
        case "reroot":
            return NewRoot(before, point)
    return Addition(before, point, after)


def shows(correction: Carrier, tree: Tree) -> bool:
    """Tell whether a tree passes a correction's place within its ``leeway``, if it has to."""
    place, leeway = correction.place, correction.leeway
    return leeway is None or bool(len(_within(_xyz(tree), place - leeway, place + leeway)))


def _passes(tree: Tree, places: Floats) -> Bools:
    """Return which of the places the tree comes near."""
    from scipy.spatial import KDTree

    xyz = _xyz(tree)
    around = xyz[_within(xyz, places.min(axis=0) - NEAR, places.max(axis=0) + NEAR)]
    return KDTree(around).query(places, distance_upper_bound=NEAR)[0] <= NEAR


def _xyz(tree: Tree) -> Floats:
    assert tree.xyz is not None
    return tree.xyz


def _widest(tree: Tree, points: Ints) -> float:
    return 0.0 if tree.radius is None else float(np.nan_to_num(tree.radius[points]).max())


def _within(xyz: Floats, low: Floats, high: Floats) -> Ints:
    """Return the points in a box. One axis first is several times quicker than all at once."""
    points = np.flatnonzero((xyz[:, 0] >= low[0]) & (xyz[:, 0] <= high[0]))
    return points[((xyz[points] >= low) & (xyz[points] <= high)).all(axis=1)]


def _upstream(tree: Tree, points: Ints) -> Ints:
    for _ in range(UPSTREAM):
        points = np.maximum(tree.parent[points], 0)
    return points


def _run_lengths(parent: Ints, marked: Bools) -> Ints:
    """Return how many marked points lie in an unbroken row up to each, that one included."""
    run = np.zeros(len(parent), np.int64)
    for point in np.flatnonzero(marked).tolist():
        run[point] = run[parent[point]] + 1
    return run


def _from(tree: Tree, tops: Bools) -> Bools:
    return sum_from_root(tree.parent, tops) > 0


def _without(tree: Tree, tops: Bools) -> Tree:
    return tree.subset(~_from(tree, tops))
