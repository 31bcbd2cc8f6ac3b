"""The asv suite. Its parameters come from entry points, so installed plug-ins are tracked too.

asv imports this folder as a top-level package, so imports of the core are absolute. It starts a
process for each value, so whatever needs JAX is imported only where it is used.
"""
