"""From a mask to an unrooted centreline with radii, and the place of its root."""
