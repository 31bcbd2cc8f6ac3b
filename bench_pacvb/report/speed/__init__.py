"""The targets of the speed suite, and their tables."""
