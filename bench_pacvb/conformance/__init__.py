"""`check`: test what a backend claims, on problems with exact answers."""
