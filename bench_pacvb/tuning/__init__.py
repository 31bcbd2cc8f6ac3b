"""`tune`: the choice of λ and of the prior."""
