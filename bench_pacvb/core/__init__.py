"""The contracts between the layers, and the registries."""
