"""What the backends that wrap another library's sampler hand to it, and read from it."""
