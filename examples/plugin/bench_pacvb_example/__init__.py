"""A worked example of a bench-pacvb plug-in."""
