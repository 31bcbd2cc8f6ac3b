"""From θ and inputs to scores."""
