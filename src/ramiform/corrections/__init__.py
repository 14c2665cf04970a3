"""A person's corrections to a tree: the operations, their journal, and replaying it."""
