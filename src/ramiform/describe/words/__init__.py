"""Branch words: conditions on branches, counted over a tree."""
