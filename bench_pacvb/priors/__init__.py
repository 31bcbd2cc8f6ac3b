"""Priors on θ."""
