"""Rings around a root disc, such as the optic disc, and the retinal calibre equivalents."""

from collections.abc import Iterable

import numpy as np

from ramiform.tree.canonical import canonical_form, point_branches
from ramiform.tree.tree import SOMA, Floats, Tree

N_RINGS = 4  # ring K lies from K to K + 1 disc radii from the root
ZONE_B = 2  # half a disc diameter to one diameter from the disc's margin
N_LARGEST = 6
# Knudtson and others, Current Eye Research 27 (2003): a trunk's width over its branches' norm.
BRANCHING = {"crae": 0.88, "crve": 0.95}
RING_COLUMNS = (
    *(f"ring_{name}_{k}" for name in ("length", "radius", "cover") for k in range(1, N_RINGS + 1)),
    "n_ring_vessels",
    *BRANCHING,
)


def ring_measures(tree: Tree, disc_radius: float) -> dict[str, float]:
    """Return ``RING_COLUMNS`` for a disc that is centred on the root; NaN where unknown."""
    row = dict.fromkeys(RING_COLUMNS, np.nan)
    if tree.xyz is None or not disc_radius > 0 or tree.n_points < 2:
        return row
    far = tree.xyz[1:] - tree.xyz[0]
    near = tree.xyz[tree.parent[1:]] - tree.xyz[0]
    inside = [_length_inside(near, far, k * disc_radius) for k in range(1, N_RINGS + 2)]
    radius = _edge_radii(tree)
    known = ~np.isnan(radius)
    for k, lengths in enumerate(np.diff(inside, axis=0), 1):
        row[f"ring_length_{k}"] = lengths.sum()
        if lengths[known].sum() > 0:
            row[f"ring_radius_{k}"] = float(np.average(radius[known], weights=lengths[known]))
        if known.any() and not lengths[~known].any():
            area = np.pi * disc_radius**2 * (2 * k + 1)
            row[f"ring_cover_{k}"] = 2 * lengths[known] @ radius[known] / area

    # A vessel is a branch that enters zone B from within, measured there up to its first fork.
    bound = ZONE_B * disc_radius
    enters = (np.linalg.norm(near, axis=1) <= bound) & (np.linalg.norm(far, axis=1) > bound)
    branch = point_branches(tree, canonical_form(tree))[1:]
    vessels = np.unique(branch[enters])
    row["n_ring_vessels"] = len(vessels)
    weights = (inside[ZONE_B] - inside[ZONE_B - 1]) * known
    summed, total = (
        np.bincount(branch, w)[vessels] for w in (weights * np.nan_to_num(radius), weights)
    )
    widths = 2 * summed[total > 0] / total[total > 0]
    if len(widths) >= N_LARGEST:
        row |= {name: calibre_equivalent(widths, ratio) for name, ratio in BRANCHING.items()}
    return row


def calibre_equivalent(widths: Iterable[float], branching: float) -> float:
    """Join the six widest vessels, the widest with the narrowest, until one trunk is left."""
    left = sorted(widths)[-N_LARGEST:]
    while len(left) > 1:
        half = len(left) // 2
        trunks = [branching * float(np.hypot(left[i], left[-1 - i])) for i in range(half)]
        left = sorted([*trunks, *left[half : len(left) - half]])
    return left[0]


def _length_inside(near: Floats, far: Floats, radius: float) -> Floats:
    """Return how much of each straight edge lies within ``radius`` of the origin."""
    length = np.linalg.norm(far - near, axis=1)
    closest = -np.einsum("ij,ij->i", near, far - near) / np.where(length > 0, length, 1)
    half_chord = np.sqrt((radius**2 - (near**2).sum(axis=1) + closest**2).clip(0))
    return (closest + half_chord).clip(0, length) - (closest - half_chord).clip(0, length)


def _edge_radii(tree: Tree) -> Floats:
    if tree.radius is None:
        return np.full(tree.n_points - 1, np.nan)
    far, near = tree.radius[1:], tree.radius[tree.parent[1:]]
    from_disc = tree.parent[1:] == 0
    if tree.kind is not None:
        from_disc |= tree.kind[tree.parent[1:]] == SOMA
    return np.where(from_disc, far, (near + far) / 2)
