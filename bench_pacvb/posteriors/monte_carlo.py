"""A mean risk from fresh draws, with enough of them for its upper limit to cost next to nothing.

For a term X in [0, 1] of mean μ, a guess c in [0, 1] that was made before X was drawn, and a bet b
in [0, 1), exp(b(μ − X) − ψ(b)(X − c)²) has a mean of at most 1, with ψ(b) = −b − log(1 − b). That
follows from log(1 + bx) ≥ bx − ψ(b)x² for x ≥ −1. The product over the terms is a supermartingale,
so Ville's inequality gives an empirical Bernstein limit that holds wherever one stops.
Unlike Chernoff's, it is small if the terms vary little.
"""

import math
from collections.abc import Callable
from itertools import count

import numpy as np

from .._support.progress import tracked
from ..core.capabilities import Average

_BETS = 0.9 / 2.0 ** np.arange(10)
# Drawing stops once the limit is so near the mean, at the usual chance of its being false.
_NEGLIGIBLE, _USUAL_EPS = 0.0007, 0.001
_MOST_STRATA = 2**16
_TERMS_OF_A_ROUND = 2**14
_FEWEST_ROUNDS = 8


class GuessedAverage(Average):
    """Of terms in [0, 1]. `spread` is their mean squared distance from the guesses at them."""

    spread: float

    def margin(self, eps: float) -> float:
        """The true mean exceeds `value` by more with a probability of at most `eps`."""
        assert self.draws is not None
        doubt = math.log(len(_BETS) / eps) / self.draws
        return float(np.min((doubt - (_BETS + np.log1p(-_BETS)) * self.spread) / _BETS))


def average_of_rounds(
    next_round: Callable[[], np.ndarray], most: int, *, certified: bool
) -> Average:
    """Of about `most` terms, or of fewer if they are of the certified loss and those will do.

    `next_round` gives new independent terms, of shape (passes, strata). The means of the strata
    must average to the mean that is wanted. The guess at a term is the mean of its stratum so far.
    """
    if certified:  # the first round only makes the guesses
        first = next_round()
        totals, passes = first.sum(axis=0), len(first)
    total, squares, counted = 0.0, 0.0, 0
    for _ in tracked(count(), "mean risk"):
        terms = next_round()
        total, counted = total + float(terms.sum()), counted + terms.size
        if not certified:
            if counted >= most:
                return Average(total / counted, counted)
            continue
        squares += float(((terms - totals / passes) ** 2).sum())
        totals, passes = totals + terms.sum(axis=0), passes + len(terms)
        average = GuessedAverage(total / counted, counted)
        average.spread = squares / counted
        if counted >= most or not average.margin(_USUAL_EPS) > _NEGLIGIBLE:
            break
    return average


class Strata:
    """Rows for the terms of a round, each as likely as its share. Where it can, a stratum is a row.

    A term may be the mean over several rows, `together`, which then share its θ.
    """

    def __init__(self, size: int, shares: np.ndarray | None, most: int, together: int = 1) -> None:
        self.count = min(math.ceil(size / together), _MOST_STRATA)
        self.passes = math.ceil(
            min(_TERMS_OF_A_ROUND / together, most / _FEWEST_ROUNDS) / self.count
        )
        self._size, self._together = size, together
        self._ends = None if shares is None else np.cumsum(shares) / shares.sum()

    def rows(self, rng: np.random.Generator) -> np.ndarray:
        """Of shape (passes × strata, together)."""
        slots = self.count * self._together
        rows = np.tile(np.arange(slots), self.passes)
        if self._ends is not None or slots != self._size:
            quantiles = (rows + rng.random(len(rows))) / slots
            if self._ends is None:
                found = quantiles * self._size
            else:
                found = self._ends.searchsorted(quantiles, "right")
            rows = np.minimum(found.astype(np.int64), self._size - 1)
        return rows.reshape(-1, self._together)
