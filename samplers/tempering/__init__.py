"""The frame of `smc`: populations, ladders, plans, and the choice of a path."""
