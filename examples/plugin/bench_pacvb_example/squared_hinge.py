"""A loss: the squared hinge, with its closed form for Gaussian VB."""

from jax.scipy.stats import norm

from bench_pacvb.extend import Array, Loss


class SquaredHinge(Loss):
    task, is_differentiable, is_convex = "classes", True, True

    def value(self, scores: Array, targets: Array) -> Array:
        return (1 - targets * scores).clip(min=0) ** 2

    def mean_under_normal(self, mean: Array, variance: Array, targets: Array) -> Array:
        gap, sd = 1 - targets * mean, variance**0.5
        return (gap**2 + variance) * norm.cdf(gap / sd) + gap * sd * norm.pdf(gap / sd)
