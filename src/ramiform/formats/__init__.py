"""Bytes to trees, and trees to bytes."""
