"""The paths of `smc` under the squared loss: linear, sparse and single-index."""
