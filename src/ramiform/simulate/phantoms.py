"""Images of known trees: 3-D masks, and X-rays like those of contrast-filled breast ducts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from ramiform.errors import InputError, UsageError
from ramiform.kernel import kernel
from ramiform.simulate.scenes.canvas import Canvas, CrossSection
from ramiform.simulate.scenes.chance import Chance
from ramiform.simulate.scenes.galactogram import paint_galactogram
from ramiform.tree.tree import Bools, Floats, Ints, Tree, check_tree

MAX_VOXELS = 2**31
FILM_MARGIN = 0.08  # share of the image left around the tree
WHITE = 3.0  # the light that the film shows as white


@dataclass(frozen=True, eq=False, repr=False)
class Phantom:
    """An image, and the truth behind it.

    Attributes
    ----------
    image
        (rows, columns) uint8 for an X-ray; (slices, rows, columns) bool for a mask.
    mask
        The pixels that a tube covers.
    tree
        The true tree, point for point. In an X-ray it is in pixels (x = column, y = row, z =
        0); in a mask it is at index * spacing, in the unit that it came in.
    root
        (x, y[, z]) in pixels.
    spacing
        The size of a pixel along (x, y[, z]), in the unit that the tree came in.
    """

    image: NDArray[Any]
    mask: Bools
    tree: Tree
    root: tuple[float, ...]
    spacing: tuple[float, ...]

    def __repr__(self) -> str:
        return f"<Phantom of {' × '.join(map(str, self.image.shape[::-1]))} pixels>"


def render_mask(tree: Tree, spacing: ArrayLike = 1.0, *, margin: int = 3) -> Phantom:
    """Mark the voxels whose centres lie in a tree's tubes.

    A tube thinner than a voxel still leaves a connected line of voxels.

    Parameters
    ----------
    tree
        A tree with positions and radii.
    spacing
        The size of a voxel in the tree's unit: one number, or (x, y, z).
    margin
        The empty voxels around the tree.

    Returns
    -------
    Phantom
        The mask, and the tree as it lies in it.
    """
    xyz, radius = _geometry(tree)
    step = np.broadcast_to(np.asarray(spacing, float), 3).copy()
    if not (np.isfinite(step) & (step > 0)).all():
        raise UsageError("A phantom's spacing must be positive.")
    xyz = xyz - (xyz - radius[:, None]).min(axis=0) + margin * step
    extent = np.ceil((xyz + radius[:, None]).max(axis=0) / step) + margin + 1
    if extent.prod() > MAX_VOXELS:
        raise UsageError(f"The mask would have {extent.prod():.2g} voxels. Use a larger spacing.")
    truth = replace(tree, xyz=xyz, length=None)
    mask = paint_tubes(truth, step, extent[::-1].astype(int))
    return Phantom(mask, mask, truth, tuple((xyz[0] / step).tolist()), tuple(step.tolist()))


def paint_tubes(tree: Tree, spacing: Floats, shape: Ints) -> Bools:
    """Return a [z, y, x] mask of the voxels in a tree that lies at index × spacing."""
    mask = np.zeros(shape, bool)
    balls = np.column_stack(_geometry(_finely(tree, 0.4 * spacing.min())))
    _fill_balls(balls, spacing.astype(float), mask)
    return mask


def render_xray(
    tree: Tree,
    seed: int | np.random.Generator = 0,
    *,
    size: int = 512,
    angle: float = 0.0,
    contrast: float = 1.0,
    texture: float = 1.0,
    noise: float = 1.0,
) -> Phantom:
    """Draw a galactogram-like X-ray: bright ducts in a breast, with the nipple on the left.

    Parameters
    ----------
    tree
        A tree with positions and radii.
    seed
        The seed of random choices, or a NumPy generator to draw them from.
    size
        The longer side in pixels; the tree is scaled to fit.
    angle
        Degrees by which the tree is turned about the line from its root to its centre. At 0
        the beam runs along its flattest direction, as in a compressed breast.
    contrast, texture, noise
        The strength of the ducts, of the tissue's pattern and of the quantum noise, as
        multiples of the usual.

    Returns
    -------
    Phantom
        The image, and the truth behind it.
    """
    rng = np.random.default_rng(seed)
    if not 32 <= size <= 8192:
        raise UsageError("A phantom's size must be from 32 to 8192 pixels.")
    xyz, radius = _geometry(tree)
    xyz = _facing_the_beam(xyz, np.radians(angle))
    low = (xyz - radius[:, None]).min(axis=0)
    extent = (xyz + radius[:, None]).max(axis=0) - low
    pixel = extent[:2].max() / (size * (1 - 2 * FILM_MARGIN))
    xyz, radius = (xyz - low) / pixel + FILM_MARGIN * size, radius / pixel
    columns, rows = np.round(extent[:2] / pixel + 2 * FILM_MARGIN * size).astype(int)

    canvas = Canvas((int(rows), int(columns)))
    ducts = _finely(Tree(tree.parent, xyz, radius), max(2, float(radius.min())))
    paint_galactogram(canvas, Chance(rng), ducts, contrast=contrast, texture=texture)
    film = ndimage.gaussian_filter(0.06 + canvas.light / WHITE, 0.6)
    film += 0.02 * noise * np.sqrt(film.clip(0)) * rng.standard_normal(film.shape, np.float32)

    image = (film.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    truth = Tree(tree.parent, xyz[:, :2], radius, tree.kind, unit="px")
    mask = canvas.stroke(ducts, 1.0, CrossSection(flat=1, adding=0)) >= 0.5 * min(radius.min(), 1)
    return Phantom(image, mask, truth, tuple(xyz[0, :2].tolist()), (float(pixel),) * 2)


def _geometry(tree: Tree) -> tuple[Floats, Floats]:
    check_tree(tree)
    if tree.xyz is None or tree.radius is None or not (tree.radius > 0).all():
        raise InputError("a phantom needs a tree with positions and a positive radius everywhere")
    return tree.xyz, tree.radius


def _facing_the_beam(xyz: Floats, angle: float) -> Floats:
    """Turn the points so that x runs from the root to their centre, and z is the beam."""
    xyz = xyz - xyz[0]
    centre = xyz.mean(axis=0)
    frame = np.linalg.svd(centre[None])[2]  # its first row is along the centre, up to sign
    along = frame[0] * (1 if frame[0] @ centre >= 0 else -1)
    across = xyz @ frame[1:].T
    across -= across.mean(axis=0)
    widest = np.linalg.eigh(across.T @ across)[1][:, -1] @ frame[1:]
    up = np.cos(angle) * widest + np.sin(angle) * np.cross(along, widest)
    return xyz @ np.column_stack([along, up, np.cross(along, up)])


def _finely(tree: Tree, step: float) -> Tree:
    """Return the same tubes with points at most ``step`` apart."""
    ends = np.column_stack(_geometry(tree))
    starts = ends[tree.parent.clip(0)]
    counts = np.ceil(np.linalg.norm((ends - starts)[:, :3], axis=1) / step).astype(int).clip(1)
    edge, last = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - 1
    back = (last[edge] - np.arange(len(edge))) / counts[edge]
    points = ends[edge] + back[:, None] * (starts - ends)[edge]
    parent = np.arange(len(edge)) - 1
    parent[last[:-1] + 1] = last[tree.parent[1:]]
    return Tree.trusted(parent, points[:, :3], points[:, 3])


@kernel
def _fill_balls(balls: Floats, step: Floats, mask: Bools) -> None:
    depth, rows, columns = mask.shape
    for i in range(len(balls)):
        x, y, z, r = balls[i, 0], balls[i, 1], balls[i, 2], balls[i, 3]
        k, j, m = round(z / step[2]), round(y / step[1]), round(x / step[0])
        if 0 <= k < depth and 0 <= j < rows and 0 <= m < columns:
            mask[k, j, m] = True
        for k in range(max(int((z - r) / step[2]), 0), min(int((z + r) / step[2]) + 1, depth)):
            for j in range(max(int((y - r) / step[1]), 0), min(int((y + r) / step[1]) + 1, rows)):
                left = r * r - (k * step[2] - z) ** 2 - (j * step[1] - y) ** 2
                if left > 0:
                    first = int(np.floor((x - np.sqrt(left)) / step[0])) + 1
                    last = int(np.floor((x + np.sqrt(left)) / step[0]))
                    for m in range(max(first, 0), min(last + 1, columns)):
                        mask[k, j, m] = True
