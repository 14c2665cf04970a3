"""Pair the nodes of two trees by where they lie, fitting one tree onto the other if need be."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ramiform.compare.align import fit_pose, likely_turns
from ramiform.compare.edit import FULL_SAVING, best_pairs
from ramiform.tree.canonical import Form
from ramiform.tree.sums import sum_below
from ramiform.tree.tree import Floats, Ints, Tree

# Two nodes whose places are this far apart, in units of the trees' size, have nothing in common.
TOLERANCE = 1.0
# Anatomy is often near symmetric, and scans often share axes. So a pose that is far from the given
# one, or mirrored, must save this much more or halve the pairs' costs. Otherwise left would be
# matched with right by chance.
CLEARLY_MORE = 1.1
NEGLIGIBLE_COST = 0.03
MAX_STARTS = 8
REFITS = 3
NODE_PAIRS_IN_ALL = 40_000_000  # larger trees get fewer starts
ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Fit:
    """(k, 2) pairs of nodes, their (k,) costs, and the pose ``xyz @ matrix + shift`` used."""

    pairs: Ints
    costs: Floats
    matrix: Floats
    shift: Floats

    @property
    def saving(self) -> float:
        return float((2 - self.costs[1:]).sum())

    def clearly_beats(self, other: "Fit") -> bool:
        closer = 2 * self.costs.mean() + NEGLIGIBLE_COST < other.costs.mean()
        return self.saving > other.saving * (1 if closer else CLEARLY_MORE)


def match_places(fixed: tuple[Tree, Form], moving: tuple[Tree, Form], *, align: bool) -> Fit:
    """Return the best matching of the trees as they lie or, with ``align``, in their best pose."""
    here, there = _places(*fixed), _places(*moving)
    centre_here, centre_there = here[:, :3].mean(axis=0), there[:, :3].mean(axis=0)
    size_here, size_there = (float(np.sqrt(p[:, :3].var(axis=0).sum())) for p in (here, there))
    size = (size_here if align else (size_here + size_there) / 2) or 1.0

    def match(matrix: Floats, shift: Floats) -> Fit:
        posed = there * np.linalg.norm(matrix[0])
        posed[:, :3], posed[:, 3:6] = there[:, :3] @ matrix + shift, there[:, 3:6] @ matrix + shift
        savings = np.empty((len(here), len(there)), np.int32)
        for start in range(0, len(here), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            savings[rows] = _saving(cdist(here[rows], posed) / size)
        pairs = best_pairs(fixed[1], moving[1], savings)
        gaps = np.linalg.norm(here[pairs[:, 0]] - posed[pairs[:, 1]], axis=1) / size
        gaps[0] = 0  # the roots correspond by definition
        return Fit(pairs, 2 - 2 * _saving(gaps) / FULL_SAVING, matrix, shift)

    def settle(turn: Floats) -> Fit:
        """Alternate between matching and fitting the pose to the matches."""
        matrix = turn * size / (size_there or size)
        fit = match(matrix, centre_here - centre_there @ matrix)
        for _ in range(REFITS):
            ours, theirs = here[fit.pairs[:, 0], :3] / size, there[fit.pairs[:, 1], :3] / size
            matrix, shift = fit_pose(theirs, ours, (2 - fit.costs) ** 2, fit.matrix)
            refit = match(matrix, shift * size)
            if refit.saving <= fit.saving:
                break
            fit = refit
        return fit

    if not align:
        return match(np.eye(3), np.zeros(3))
    turns = likely_turns(
        (there[:, :3] - centre_there) / (size_there or 1), (here[:, :3] - centre_here) / size
    )
    n_starts = min(max(NODE_PAIRS_IN_ALL // (len(here) * len(there) * (REFITS + 1)), 1), MAX_STARTS)
    given = settle(np.eye(3))
    fits = sorted(map(settle, turns[:n_starts]), key=lambda fit: -round(fit.saving, 6))
    upright = next((fit for fit in fits if np.linalg.det(fit.matrix) > 0), given)
    best = upright if upright.clearly_beats(given) else given
    return fits[0] if fits[0].clearly_beats(best) else best


def _saving(gaps: Floats) -> Floats:
    return np.rint(np.maximum(1 - gaps / TOLERANCE, 0) * FULL_SAVING)


def _places(tree: Tree, form: Form) -> Floats:
    """Return (n, 7): each node's position, and the centre and spread of the tips that it leads to.

    None of these changes when a side branch that one tracing missed splits the node's own branch.
    """
    assert tree.xyz is not None
    at = tree.xyz[form.point] - tree.xyz[0]
    is_tip = form.n_children() == 0
    n_tips = sum_below(form.parent, is_tip)
    moments = [sum_below(form.parent, v * is_tip) / n_tips for v in (*at.T, (at**2).sum(axis=1))]
    centre = np.column_stack(moments[:3])
    spread = np.sqrt(np.maximum(moments[3] - (centre**2).sum(axis=1), 0))
    return np.column_stack([at + tree.xyz[0], centre + tree.xyz[0], np.where(is_tip, 0, spread)])
