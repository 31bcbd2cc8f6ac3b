"""Normal distributions, and their KL."""
