"""From a centreline to a rooted tree: which junctions are forks, and which are crossings."""
