"""The path of `smc` for a neural network."""
