"""Problems that are assembled from a model, a loss, an output and a prior."""
