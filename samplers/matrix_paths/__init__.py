"""The paths of `smc` for a factorised matrix."""
