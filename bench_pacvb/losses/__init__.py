"""Losses of a score."""
