"""Tables for a paper: measured, wrapped and split so that they fit a column, then written."""
