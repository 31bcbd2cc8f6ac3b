"""Suites, their cells, and the records that cells leave on disk."""
