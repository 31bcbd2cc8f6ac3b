"""Problems: a risk, a prior and λ, with whatever closed forms they have."""
