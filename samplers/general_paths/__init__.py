"""The paths of `smc` that need nothing but a risk, and perhaps its gradient."""
