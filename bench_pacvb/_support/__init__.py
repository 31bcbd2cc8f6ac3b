"""Plumbing that knows nothing of PAC-Bayes: argument checks, numerics, progress and writing."""
