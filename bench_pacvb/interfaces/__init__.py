"""Other ways in: a file to fit, and the calls of the R package PACVB."""
