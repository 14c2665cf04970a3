"""What changes along a branch: its calibre, with narrowings and dilations, and its curvature."""

from dataclasses import dataclass

import numpy as np

from ramiform.describe.measures.cable import Cable
from ramiform.kernel import kernel
from ramiform.tree.canonical import Forms
from ramiform.tree.tree import SOMA, Floats, Ints

NARROWING, DILATION, TAPER, END_RADIUS, TURNING, SQUARED_TURNING, CURVED_LENGTH = range(7)
END_SHARE = 0.25  # of a branch's length, over which its radius at the end is averaged
STRAIGHT = 1e-6  # radians; less is rounding


@dataclass(frozen=True, eq=False)
class Courses:
    """For each of n nodes, the branch above it; NaN where that cannot be known.

    turning, squared_turning: the integrals of curvature and its square, over ``curved_length``.
    """

    narrowing: Floats
    dilation: Floats
    taper: Floats
    end_radius: Floats
    turning: Floats
    squared_turning: Floats
    curved_length: Floats

    @classmethod
    def of(cls, cable: Cable, forms: Forms, n_children: Ints) -> "Courses":
        out = np.full((CURVED_LENGTH + 1, len(forms.parent)), np.nan)
        radius = np.where(cable.kind == SOMA, np.nan, cable.radius)
        most = int(np.diff(cable.forest.offsets).max())
        _walk_branches(
            cable.forest.parent, cable.forest.offsets, forms.parent, forms.point, forms.offsets,
            n_children, cable.xyz, radius, cable.length, np.empty(most, np.int64),
            np.empty((4, most)), out,
        )  # fmt: skip
        return cls(*out)


@kernel
def _walk_branches(
    parent: Ints,
    offsets: Ints,
    node_parent: Ints,
    node_point: Ints,
    node_offsets: Ints,
    n_children: Ints,
    xyz: Floats,
    radius: Floats,
    length: Floats,
    path: Ints,
    scratch: Floats,
    out: Floats,
) -> None:
    for tree in range(len(offsets) - 1):
        root, first = offsets[tree], node_offsets[tree]
        for node in range(first + 1, node_offsets[tree + 1]):
            # The branch's points, from its far end back to its start.
            start, n = root + node_point[first + node_parent[node]], 1
            path[0] = root + node_point[node]
            while path[n - 1] != start:
                path[n] = root + parent[path[n - 1]]
                n += 1
            _calibre(path, n, n_children[node] > 0, radius, length, scratch, out, node)
            _curvature(path, n, xyz, radius, out, node)


@kernel
def _calibre(
    path: Ints,
    n: int,
    ends_in_fork: bool,
    radius: Floats,
    length: Floats,
    scratch: Floats,
    out: Floats,
    node: int,
) -> None:
    distance, own, widest, narrowest = scratch[0], scratch[1], scratch[2], scratch[3]
    total = 0.0
    for i in range(n - 1):
        total += length[path[i]]
    # A fork is wider than its branches, so points within its radius say nothing of them.
    far_margin = radius[path[0]] if ends_in_fork else -1.0
    near_margin = radius[path[n - 1]]
    along = end_sum = end_length = 0.0
    m = 0
    for i in range(n - 1):
        value, edge = radius[path[i]], length[path[i]]
        if not np.isnan(value):
            overlap = max(min(edge, END_SHARE * total - along), 0.0)
            end_sum += overlap * value
            end_length += overlap
            if value > 0 and not (along <= far_margin or total - along <= near_margin):
                distance[m], own[m] = along, value
                m += 1
        along += edge
    out[END_RADIUS, node] = end_sum / end_length
    if m < 3:
        return

    widest[0] = narrowest[0] = own[0]
    for i in range(1, m):
        widest[i], narrowest[i] = max(widest[i - 1], own[i]), min(narrowest[i - 1], own[i])
    wide = narrow = own[m - 1]
    narrowing = dilation = x = y = xx = xy = 0.0
    for i in range(m - 1, -1, -1):
        wide, narrow = max(wide, own[i]), min(narrow, own[i])
        narrowing = max(narrowing, 1 - own[i] / min(wide, widest[i]))
        dilation = max(dilation, own[i] / max(narrow, narrowest[i]) - 1)
        x += distance[i]
        y += own[i] - own[0]
        xx += distance[i] ** 2
        xy += distance[i] * (own[i] - own[0])
    out[NARROWING, node], out[DILATION, node] = narrowing, dilation
    if distance[m - 1] > distance[0]:
        out[TAPER, node] = (m * xy - x * y) / (m * xx - x * x)


@kernel
def _curvature(path: Ints, n: int, xyz: Floats, radius: Floats, out: Floats, node: int) -> None:
    if np.isnan(xyz[path[0], 0]):
        return
    turning = squared = curved = before = ax = ay = az = 0.0
    last = path[0]
    for i in range(1, n):
        at = path[i]
        bx, by, bz = xyz[at, 0] - xyz[last, 0], xyz[at, 1] - xyz[last, 1], xyz[at, 2] - xyz[last, 2]
        step = np.sqrt(bx * bx + by * by + bz * bz)
        # Steps shorter than the diameter follow the pixels or the hand, not the tube.
        if step == 0 or step < 2 * radius[at] * (1 - 1e-9):
            continue
        if before > 0:
            across = (ay * bz - az * by) ** 2 + (az * bx - ax * bz) ** 2 + (ax * by - ay * bx) ** 2
            angle = np.arctan2(np.sqrt(across), ax * bx + ay * by + az * bz)
            share = (before + step) / 2
            curved += share
            if angle > STRAIGHT:
                turning += angle
                squared += angle * angle / share
        ax, ay, az, before, last = bx, by, bz, step, at
    out[TURNING, node], out[SQUARED_TURNING, node] = turning, squared
    out[CURVED_LENGTH, node] = curved
