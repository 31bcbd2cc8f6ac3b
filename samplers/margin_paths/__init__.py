"""The paths of `smc` for linear classifiers and rankers, which move on cached margins."""
