"""The speed suite's peers, probes and targets."""
