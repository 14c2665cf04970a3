"""Grow a tree across a picture, step by step, in the habit of a vessel, a neuron or a root."""

from typing import NamedTuple

import numpy as np

from ramiform.kernel import kernel
from ramiform.tree.tree import Floats, Ints, Tree

STEP = 2.0  # pixels
MOST_POINTS, MOST_BRANCHES = 9_000, 1_500
CELL = 5.0  # pixels in the grid by which branches see each other
OUTSIDE = 40.0  # a branch ends this far beyond the picture


class Habit(NamedTuple):
    """How a tree grows. Lengths are in pixels and angles in radians; all values are floats."""

    tip: float = 0.6  # the radius at which branches end
    taper: float = 0.6  # 1 narrows evenly; less keeps the calibre until late
    spacing: float = 40.0  # between forks
    stem: float = 0.0  # before a trunk's first fork
    thinning_out: float = 1.0  # the factor by which the spacing grows in each generation
    generations: float = 5.0
    even: float = 0.3  # the share of forks whose two children are alike
    side_calibre: float = 0.5  # of a side branch, as a share of its parent's
    side_length: float = 0.6  # the same for the length that is left to grow
    angle: float = 1.0  # of a side branch
    wander: float = 0.012  # the typical curvature
    memory: float = 25.0  # the length over which a bend persists
    wiggle: float = 0.1  # the swing of a tortuous course
    wavelength: float = 25.0
    jag: float = 0.0  # the kink at each step
    pull: float = 0.004  # away from the root, per pixel
    confine: float = 0.0  # the pull towards the picture's middle, at its edge
    depth: float = 0.0  # the typical slope out of the picture's plane
    avoid: float = 0.5  # the share of branches that end before they meet another


def walk_tree(
    rng: np.random.Generator, habit: Habit, root: Floats, trunks: Floats, shape: tuple[int, ...]
) -> Tree:
    """Return a tree in pixels, whose z is its depth along the line of sight.

    trunks: (t, 4) the heading, radius, length and steady curvature of each trunk.
    """
    habit = Habit(*map(float, habit))
    taken = np.zeros([int((side + 2 * OUTSIDE) / CELL) + 1 for side in shape], np.int64)
    points, parent = _walk(rng, habit, np.array(root, float), np.array(trunks, float), taken)
    return Tree.trusted(parent, points[:, :3], points[:, 3])


@kernel
def _walk(
    rng: np.random.Generator, habit: Habit, root: Floats, trunks: Floats, taken: Ints
) -> tuple[Floats, Ints]:
    """Grow branches in the order in which they bud, so that the trunks have the right of way."""
    points = np.zeros((MOST_POINTS, 4))
    parent = np.full(MOST_POINTS, -1)
    buds = np.zeros((MOST_BRANCHES, 6))  # a trunk's four values, the first point, the generation
    buds[: len(trunks), :4] = trunks
    points[0, 0], points[0, 1], points[0, 3] = root[0], root[1], trunks[:, 1].max()
    n_points, n_buds, branch = 1, len(trunks), 0
    middle_x, middle_y = CELL * taken.shape[1] / 2 - OUTSIDE, CELL * taken.shape[0] / 2 - OUTSIDE
    while branch < n_buds:
        course, radius, length, curl, start, generation = buds[branch]
        branch += 1
        last = int(start)
        x, y, z = points[last, 0], points[last, 1], points[last, 2]
        bend, slope = rng.normal() * habit.wander, rng.normal() * habit.depth
        tilt = 0.0
        phase, swing = rng.uniform(0, 6.3), habit.wiggle * rng.uniform(0.2, 1.8)
        spacing = habit.spacing * habit.thinning_out**generation
        next_fork = spacing * rng.uniform(0.2, 1.5) + (habit.stem if generation == 0 else 0.0)
        shy, gone = rng.random() < habit.avoid and generation > 0, 0.0
        while gone < length and n_points < MOST_POINTS:
            gone += STEP
            limber = min(1.3, (2.5 / (radius + 1)) ** 0.5)  # thick tubes bend less
            fade = STEP / habit.memory
            bend += np.sqrt(2 * fade) * habit.wander * rng.normal() - fade * bend
            tilt += 0.018 * habit.depth * rng.normal() - 0.08 * tilt - 0.002 * slope
            slope += limber * tilt
            outwards = np.arctan2(y - root[1], x - root[0]) if gone > STEP else course
            course += STEP * (limber * bend + curl + habit.pull * np.sin(outwards - course))
            to_middle = middle_x - x, middle_y - y
            astray = (to_middle[0] / middle_x) ** 2 + (to_middle[1] / middle_y) ** 2
            inwards = np.arctan2(to_middle[1], to_middle[0])
            course += STEP * habit.confine * astray * np.sin(inwards - course)
            curl *= 0.995
            phase += rng.uniform(0, 12.6) * STEP / (habit.wavelength * (0.6 + 0.4 * radius))
            angle = course + limber * (swing * np.sin(phase) + habit.jag * rng.normal())
            x += STEP * np.cos(slope) * np.cos(angle)
            y += STEP * np.cos(slope) * np.sin(angle)
            z += STEP * np.sin(slope)
            radius -= (radius - habit.tip) * habit.taper * STEP / max(length - gone, 4 * STEP)

            row = int((y + 2 * CELL * np.sin(course) + OUTSIDE) / CELL)
            column = int((x + 2 * CELL * np.cos(course) + OUTSIDE) / CELL)
            if not (2 < row < taken.shape[0] - 3 and 2 < column < taken.shape[1] - 3):
                break
            if shy and gone > 10 + 3 * radius and taken[row, column] not in (0, branch):
                break
            taken[int((y + OUTSIDE) / CELL), int((x + OUTSIDE) / CELL)] = branch
            points[n_points] = x, y, z, radius
            parent[n_points], last = last, n_points
            n_points += 1

            if gone < next_fork or generation >= habit.generations or n_buds == MOST_BRANCHES:
                continue
            next_fork = gone + spacing * rng.uniform(0.15, 1.85)
            if rng.random() < habit.even:
                share, reach = rng.uniform(0.65, 0.9), rng.uniform(0.6, 1.1)
            else:
                share = min(habit.side_calibre * rng.uniform(0.5, 1.4), 1.0)
                reach = habit.side_length * rng.uniform(0.2, 1.3)
            if reach * (length - gone) < 5 + 2 * radius:
                continue
            turn = habit.angle * rng.uniform(0.6, 1.4) * (1.0 if rng.random() < 0.5 else -1.0)
            calibre = max(share * radius, habit.tip)
            side = course + turn * (1.25 - 0.6 * share)
            buds[n_buds] = side, calibre, reach * (length - gone), 0.0, float(last), generation + 1
            n_buds += 1
            course -= 0.5 * turn * (share * reach) ** 2
            radius = max(radius * (1 - 0.22 * share**3 * reach), habit.tip)
    return points[:n_points], parent[:n_points]
