"""Data sets, and their split into prior, training and test rows."""
