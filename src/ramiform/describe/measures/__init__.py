"""Morphometry per branch and per tree."""
