"""Random pictures of trees among all that is not a tree, with the truth for every pixel."""
