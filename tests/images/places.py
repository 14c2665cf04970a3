"""Where a voxel lies."""

import numpy as np
from scipy.spatial.transform import Rotation

from ramiform.tree.tree import Tree

OBLIQUE = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()


def position(grid, index):
    return grid.place(Tree([-1], [np.multiply(index, grid.spacing)])).xyz[0]
