"""Add a branch in a volume: from a click on its projection to a path that joins the tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ramiform.errors import InputError
from ramiform.trace.snap import join_point
from ramiform.tree.paths import nearest_point
from ramiform.tree.tree import Bools, Floats, Ints, Tree

FAINT = 0.2  # the least brightness of a vessel, where the background has 0 and the mask 1
DARK_COST = 100.0  # of a step through the background; one along the mask's middle costs under 1
MAX_GAP = 10  # voxels in a row that a path may cross in the dark
MARGIN = 12  # voxels around the tip and the tree within which the path is sought
MAX_SEARCHED = 6_000_000  # voxels
MAX_REACH = 12  # voxels around the line of sight
SAMPLE = 200_000  # voxels from which the levels of brightness are taken


class VolumeSnapper:
    """Finds paths in one volume. Places are (x, y, z) in voxels.

    grey, mask: [z, y, x] values, and the vessels as segmented.
    spacing: a voxel's size along x, y and z.
    """

    def __init__(self, grey: NDArray[Any], mask: Bools, spacing: tuple[float, ...]) -> None:
        self._grey, self._mask = grey, mask
        self._step = np.array(spacing) / spacing[0]  # a tree's radii are in widths of a voxel
        self._size = np.array(mask.shape[::-1])
        self._sample = np.random.default_rng(0).integers(mask.size, size=SAMPLE)
        values = np.nan_to_num(grey.flat[self._sample].astype(float))
        self._dark = float(np.median(values))
        bright = float(np.nanmedian(grey[mask].astype(float))) if mask.any() else values.max()
        self._contrast = bright - self._dark or 1.0  # negative where the vessels are dark

    def faint_voxels(self, most: int) -> Ints:
        """Return the flat indices of about the ``most`` brightest voxels that the mask lacks."""
        outside = self._sample[~self._mask.flat[self._sample]]
        share = min(most / self._mask.size, 1)
        brightness = self._brightness(self._grey.flat[outside])
        level = max(float(np.quantile(brightness, 1 - share)), FAINT)
        value = self._dark + level * self._contrast
        bright = self._grey >= value if self._contrast > 0 else self._grey <= value
        return np.flatnonzero(bright & ~self._mask)

    def under_click(self, tree: Tree, at: Floats, along: Floats, reach: float) -> Floats:
        """Return the vessel's voxel on the line of sight that runs through ``at``.

        Where the line passes several vessels, it is one that the tree does not have yet.
        """
        voxels, off_line = self._near_line(at, along, min(max(reach, 1.0), MAX_REACH))
        where = tuple(voxels.T[::-1])
        inside, brightness = self._mask[where], self._brightness(self._grey[where])
        seen = np.flatnonzero(inside | (brightness >= FAINT))
        if not len(seen):
            raise InputError("no vessel can be seen there", "click on one, or turn the view")
        untraced = seen[~self._traced(tree, voxels[seen])]
        seen = untraced if len(untraced) else seen
        merit = np.where(inside, 1.5, brightness.clip(max=1)) - 0.1 * off_line
        best = voxels[seen[merit[seen].argmax()]]
        # The line passes through the vessel, so take the middle of its passage.
        on_line = seen[merit[seen] >= merit[seen].max() - 0.05]
        passage = voxels[on_line][np.abs(voxels[on_line] - best).max(axis=1) <= MARGIN].astype(
            float
        )
        return passage[nearest_point(passage, np.median(passage, axis=0))]

    def path(self, tree: Tree, tip: Floats, anchor: int | None) -> tuple[int, Floats, Floats]:
        """Return the point of ``tree`` that the tip is joined to, the path from it, and its radii.

        anchor: the only point to join.
        """
        from skimage.graph import MCP_Geometric

        assert tree.xyz is not None
        nearest = nearest_point(tree.xyz * self._step, tip * self._step)
        low, high = self._box(tip, tree.xyz[nearest if anchor is None else anchor])
        box = tuple(slice(a, b) for a, b in zip(low[::-1], high[::-1], strict=True))
        inside, brightness = self._mask[box].T, self._brightness(self._grey[box].T)
        depth = ndimage.distance_transform_edt(inside, self._step)
        outside = np.minimum(2 / brightness.clip(0.01, 1) ** 2, DARK_COST)
        cost = np.where(inside, 1 / np.maximum(depth, 1), outside)

        goals = np.rint(tree.xyz if anchor is None else tree.xyz[[anchor]]).astype(int) - low
        goals = goals[((goals >= 0) & (goals < high - low)).all(axis=1)]
        if not len(goals):
            raise InputError("that part of the tree is outside the image")
        search = MCP_Geometric(cost, sampling=tuple(self._step))
        totals = search.find_costs([tip.astype(int) - low], goals, find_all_ends=False)[0]
        voxels = np.array(search.traceback(goals[totals[tuple(goals.T)].argmin()]))[::-1]
        on_path = tuple(voxels.T)
        dark = ~inside[on_path] & (brightness[on_path] < FAINT)
        if np.convolve(dark, np.ones(MAX_GAP + 1)).max() > MAX_GAP:
            raise InputError(
                "no vessel that can be seen leads from there to the tree",
                "click nearer to the tree, and go on from there",
            )
        if len(voxels) < 3:
            raise InputError("that place is on the tree already", "click the tip of a new branch")

        path = (voxels + low).astype(float)
        path[1:-1] = ndimage.gaussian_filter1d(path, 1.0, axis=0, mode="nearest")[1:-1]
        radius = np.where(inside[on_path], depth[on_path] - 0.5 * self._step.min(), np.nan)
        return join_point(tree, path[0]) if anchor is None else anchor, path[1:], radius[1:]

    def _traced(self, tree: Tree, voxels: Ints) -> Bools:
        """Return which voxels lie within the tree's own vessels."""
        from scipy.spatial import KDTree

        assert tree.xyz is not None
        gaps, points = KDTree(tree.xyz * self._step, balanced_tree=False).query(voxels * self._step)
        radius = 0 if tree.radius is None else np.nan_to_num(tree.radius[points])
        return np.asarray(gaps <= 1.5 * radius + self._step.max())

    def _brightness(self, values: NDArray[Any]) -> Floats:
        return np.nan_to_num((values.astype(float) - self._dark) / self._contrast)

    def _near_line(self, at: Floats, along: Floats, reach: float) -> tuple[Ints, Floats]:
        """Return the voxels within ``reach`` of a line, and how far from it each is."""
        way = along * self._step
        if not np.linalg.norm(way):
            raise InputError("the edit names no direction")
        way /= np.linalg.norm(way)
        across = np.linalg.svd(way[None])[2][1:]
        fine = min(self._step.min(), 1.0)
        offsets = np.indices((2 * int(reach) + 1,) * 2).reshape(2, -1).T - int(reach)
        middle = (self._size / 2 - at) * self._step @ way
        half = np.linalg.norm(self._size * self._step) / 2
        line = at * self._step + np.arange(middle - half, middle + half, fine)[:, None] * way
        places = (line[:, None] + offsets @ across).reshape(-1, 3) / self._step
        voxels = np.rint(places[((places > -0.5) & (places < self._size - 0.5)).all(axis=1)])
        off_line = np.linalg.norm((voxels - at) * self._step @ across.T, axis=1)
        return voxels.astype(int), off_line

    def _box(self, a: Floats, b: Floats) -> tuple[Ints, Ints]:
        margin = MARGIN + 0.3 * np.linalg.norm((a - b) * self._step) / self._step
        low = np.maximum(np.minimum(a, b) - margin, 0).astype(int)
        high = np.minimum(np.maximum(a, b) + margin + 1, self._size).astype(int)
        if np.prod(high - low) > MAX_SEARCHED:
            raise InputError("that is too far from the tree", "add the branch in shorter steps")
        return low, high
