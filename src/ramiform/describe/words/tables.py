"""Measure the attributes of every branch of a skeleton, and of spots spread evenly on its cable.

A value that is undefined, such as the first branch's angle to its parent, is NaN. Vectors are
(3, n) arrays.
"""

from dataclasses import dataclass

import numpy as np

from ramiform.describe.words.attributes import BRANCH, SPOT, SWC_TYPES, Attribute
from ramiform.describe.words.branches import STEPS, Branches
from ramiform.kernel import kernel
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Floats, Ints

FEWEST_SPOTS, MOST_SPOTS, SPOTS_PER_NODE = 128, 384, 2
# The reach of each neighbourhood, in root-mean-square distances from the tree's centre.
TOUCHING, CROWDING, SURROUND = 0.15, 0.35, 1.0
TINY = 1e-9  # a distance below this share of the cable is rounding error

Columns = dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Tables:
    """The attributes of a batch of t trees.

    branches: (n, len(BRANCH)) one row for each node; the rows of roots mean nothing.
    rank: (n,) a number that orders a tree's branches by their shape alone.
    spots: (m, len(SPOT)), and spot_offsets: (t + 1,).
    centre: (3, t) the cable's centre of mass, from the root.
    spread: (3, t) the cable's standard deviation along its principal axes, widest first.
    """

    branches: Floats
    rank: Floats
    spots: Floats
    spot_offsets: Ints
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, skeleton: Branches) -> "Tables":
        with np.errstate(all="ignore"):
            return _measure(skeleton)


def _measure(s: Branches) -> Tables:
    branch = _topology(s) | _lengths(s) | _radii(s)
    branch |= {name: s.kind == code for name, code in SWC_TYPES.items()}
    steps = s.knots[1:] - s.knots[:-1]
    cloud = _Cloud(s, steps)
    tiny = cloud.tiny[s.owner]
    end, chord = s.knots[-1], s.knots[-1] - s.knots[0]
    heading = _unit(chord, tiny)

    rank = branch["path"] + 0.618 * branch["cable"] + 0.318 * branch["reach"]
    rank += 0.414 * _norm(end) + 0.271 * _norm(chord)
    node, along, spot_offsets = _spread_spots(s, rank)
    step = np.minimum((along * STEPS).astype(np.intp), STEPS - 1)
    first = step * (3 * len(s.parent)) + node + np.arange(3)[:, None] * len(s.parent)
    tangent = steps.take(first)
    place = s.knots.take(first) + (along * STEPS - step) * tangent
    spot = {name: branch[name][node] for name in ("tips", "depth", "length", *SWC_TYPES)}
    spot["path"] = branch["path"][node] - (1 - along) * spot["length"]
    spot["reach"] = branch["reach"][node] - along * spot["length"]
    spot["radius"] = s.radius.take(node + len(s.parent) * (along > 0.5))

    for table, offsets, at, direction in (
        (branch, s.offsets, end, heading),
        (spot, spot_offsets, place, _unit(tangent, tiny[node])),
    ):
        table |= cloud.place(at, direction, table["path"], np.diff(offsets))
        table |= cloud.neighbourhoods(at, offsets, place, spot_offsets)

    # Finer steps than these would mostly measure how densely the branch was sampled.
    quarters = np.diff(s.knots[:: STEPS // 4], axis=0)
    course = np.sqrt(np.einsum("kan,kan->kn", quarters, quarters)).sum(axis=0)
    branch["detour"] = np.round(100 * course / np.maximum(_norm(chord), tiny) - 100, 2).clip(0, 500)
    halves = (_unit(half, tiny) for half in np.diff(s.knots[:: STEPS // 2], axis=0))
    branch["bend"] = _degrees(_dot(*halves))
    branch["parent_angle"] = _degrees(_dot(heading, heading.take(s.parent, 1)))
    known = np.nan_to_num(heading)
    others = np.array([s.over_children(axis)[s.parent] for axis in known]) - known
    branch["sibling_angle"] = _degrees(_dot(heading, _unit(others, 1e-6)))
    spot |= {name: branch[name][node] for name in ("detour", "bend")}
    return Tables(
        _stack(branch, BRANCH), rank, _stack(spot, SPOT), spot_offsets, cloud.centre, cloud.spread()
    )


def _topology(s: Branches) -> Columns:
    up = s.parent
    is_branch = up != np.arange(len(up))
    children = s.over_children(is_branch)
    is_tip = is_branch & (children == 0)
    is_fork = is_branch & ~is_tip
    tips, depth = s.below(is_tip), s.above(is_branch)
    # For two children this is the usual partition asymmetry, |a - b| / (a + b - 2).
    gaps = np.sqrt((children * s.over_children(is_branch * tips**2) - tips**2).clip(0))
    asymmetry = np.where(
        is_fork, 100 * gaps / ((children - 1) ** 0.5 * (tips - children).clip(1)), 0
    )
    return {
        "tips": tips,
        "depth": depth,
        "height": s.most_below(depth) - depth,
        "strahler": s.strahler,
        "children": children,
        "tip_children": s.over_children(is_tip),
        "asymmetry": np.where(is_fork, asymmetry, np.nan),
        "subtree_asymmetry": s.below(asymmetry) / s.below(is_fork),
        "siblings": children[up] - 1,
        "sibling_tips": tips[up] - tips,
        "parent_strahler": s.strahler[up],
        "tip_share": 100 * tips / tips[up],
        "tree_share": 100 * tips / tips[s.offsets[s.owner]],
        "stem_tips": s.above(tips * (depth == 1)),
        "relative_depth": 100 * depth / s.per_tree(depth, np.maximum)[s.owner],
    }


def _lengths(s: Branches) -> Columns:
    path, cable = s.above(s.length), s.below(s.length)
    return {
        "length": s.length,
        "path": path,
        "relative_path": 100 * path / s.per_tree(path, np.maximum)[s.owner],
        "reach": s.most_below(path) - path + s.length,
        "cable": cable,
        "cable_share": _percent(cable, (cable - s.length)[s.parent]),
        "mean_length": cable / s.below(np.ones(len(cable))),
        "length_ratio": _percent(s.length, s.length[s.parent]),
    }


def _radii(s: Branches) -> Columns:
    radius = s.radius.mean(0)
    weight = (s.length + 1e-100) * (radius > 0)
    mean = s.per_tree(np.nan_to_num(radius) * weight) / s.per_tree(weight)
    return {
        "radius": radius,
        "radius_ratio": _percent(radius, radius[s.parent]),
        "relative_radius": _percent(radius, mean[s.owner]),
        "taper": _percent(s.radius[1], s.radius[0]),
    }


def _spread_spots(s: Branches, rank: Floats) -> tuple[Ints, Floats, Ints]:
    """Lay each tree's branches end to end, by rank, and mark them at even distances.

    Returns each spot's branch, its place on the branch from 0 to 1, and the trees' offsets.
    """
    total = s.per_tree(s.length)
    counts = (SPOTS_PER_NODE * np.diff(s.offsets)).clip(FEWEST_SPOTS, MOST_SPOTS) * (total > 0)
    offsets = offsets_of(counts)
    order = np.argsort(
        s.owner + rank / (2 * s.per_tree(rank, np.maximum) + 1e-100)[s.owner], stable=True
    )
    width = np.nan_to_num(s.length * (counts / total)[s.owner])[order]
    ends = np.cumsum(width)
    # An irrational phase keeps spots off the forks of regular trees.
    taken = np.repeat(
        np.arange(len(order)), np.diff(np.ceil(ends - 0.5**0.5), prepend=0).astype(int)
    )
    along = 1 - (ends[taken] - np.arange(offsets[-1]) - 0.5**0.5) / width[taken]
    return order[taken], along.clip(0, 1), offsets


class _Cloud:
    """The centre and covariance of each tree's cable, and where things lie relative to them."""

    def __init__(self, s: Branches, steps: Floats) -> None:
        total = s.per_tree(s.length)
        middles = s.knots[:-1] + steps / 2
        weight = np.nan_to_num(s.length / (STEPS * total[s.owner]))
        self.cable, self.tiny = total, TINY * total
        self.centre = s.per_tree(middles.sum(0) * weight)
        moments = s.per_tree(np.einsum("kan,kbn->abn", middles, middles) * weight)
        self.covariance = moments - self.centre[:, None] * self.centre
        self.variance = np.trace(self.covariance)
        self.farthest = s.per_tree(_norm(s.knots[-1]), np.maximum)

    def spread(self) -> Floats:
        variances = np.linalg.eigvalsh(np.nan_to_num(self.covariance.T)).T[::-1]
        return np.sqrt(np.where(variances > 1e-6 * variances[0], variances, 0))

    def place(self, at: Floats, heading: Floats, path: Floats, counts: Ints) -> Columns:
        def each(values: Floats) -> Floats:
            return np.repeat(values, counts, axis=-1)

        radial, tiny = _norm(at), each(self.tiny)
        # The axis fades out where the root is at the centre, instead of swinging about.
        axis = self.centre / np.sqrt(_dot(self.centre, self.centre) + 0.01 * self.variance)
        forward = _dot(at, each(axis))
        spread = np.einsum("abn,bn->an", each(100 * self.covariance / self.variance), heading)
        return {
            "radial": radial,
            "relative_radial": 100 * radial / each(self.farthest),
            "directness": _percent(radial, path),
            "radial_angle": _degrees(_dot(heading, at) / np.where(radial > tiny, radial, np.nan)),
            "central": _norm(at - each(self.centre)),
            "forward": np.where(abs(forward) > tiny, forward, 0),
            "sideways": np.sqrt((radial**2 - forward**2).clip(0)),
            "alignment": _dot(spread, heading),
            **dict(zip("xyz", at, strict=True)),
            **dict(zip(("x_angle", "y_angle", "z_angle"), _degrees(heading), strict=True)),
        }

    def neighbourhoods(
        self, at: Floats, offsets: Ints, spots: Floats, spot_offsets: Ints
    ) -> Columns:
        near = np.zeros((3, at.shape[1]), np.float32)
        at, spots = at.astype(np.float32), spots.astype(np.float32)
        _crowd(at, offsets, spots, spot_offsets, (1 / self.variance).astype(np.float32), near)
        # Parallel threads at this spacing would put as much cable into the neighbourhood.
        volume = np.repeat(
            8 * np.pi / 15 * CROWDING**3 * self.variance**1.5 / self.cable, np.diff(offsets)
        )
        spacing = np.sqrt(100 * volume / (near[1] + 0.3))
        return {"touching": near[0], "crowding": near[1], "surround": near[2], "spacing": spacing}


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("an,an->n", a, b)


def _norm(a: Floats) -> Floats:
    return np.sqrt(_dot(a, a))


def _unit(a: Floats, tiny: Floats | float) -> Floats:
    norm = _norm(a)
    return a / np.where(norm > tiny, norm, np.nan)


def _degrees(cosine: Floats) -> Floats:
    # Single precision is quicker, and makes an angle of 0 exactly 0.
    return np.arccos(cosine.astype(np.float32).clip(-1, 1)) * np.float32(180 / np.pi)


def _percent(part: Floats, whole: Floats) -> Floats:
    """Capped, so that one sliver of a branch cannot swamp a tree's mean."""
    return np.where(whole > 0, np.minimum(100 * part / whole, 1000), np.nan)


def _stack(columns: Columns, table: tuple[Attribute, ...]) -> Floats:
    return np.array([columns[a.name] for a in table], np.float32).T.copy()


@kernel
def _crowd(
    at: Floats, offsets: Ints, spots: Floats, spot_offsets: Ints, sharpness: Floats, out: Floats
) -> None:
    """Add up, in percent, the spots near each position, each weighing 1 - (distance / reach)²."""
    one, zero = np.float32(1), np.float32(0)
    for tree in range(len(sharpness)):
        a, b = offsets[tree], offsets[tree + 1]
        x, y, z = at[0, a:b], at[1, a:b], at[2, a:b]
        share = np.float32(100 / (spot_offsets[tree + 1] - spot_offsets[tree]))
        for scale, reach in enumerate((TOUCHING, CROWDING, SURROUND)):
            sharp, total = sharpness[tree] / np.float32(reach * reach), out[scale, a:b]
            for spot in range(spot_offsets[tree], spot_offsets[tree + 1]):
                sx, sy, sz = spots[0, spot], spots[1, spot], spots[2, spot]
                for i in range(b - a):
                    dx, dy, dz = x[i] - sx, y[i] - sy, z[i] - sz
                    weight = one - sharp * (dx * dx + dy * dy + dz * dz)
                    total[i] += share * (weight if weight > zero else zero)
