"""What a backend returns."""
