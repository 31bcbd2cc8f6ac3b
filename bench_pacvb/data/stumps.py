"""Decision stumps, chosen on the prior rows alone."""

import numpy as np

_QUANTILES = np.linspace(0, 1, 17)[:-1]


def stump_votes(table: np.ndarray, prior_rows: np.ndarray) -> np.ndarray:
    """Whether each stump (columns) says yes on each row.

    Each feature is cut just above its quantiles on the prior rows, and read in both directions.
    The two constant answers come last.
    """
    votes = []
    for column in table.T:
        seen = np.unique(column[prior_rows])
        below = np.unique(np.quantile(column[prior_rows], _QUANTILES, method="lower"))
        below = below[below < seen[-1]]
        cuts = (below + seen[np.searchsorted(seen, below, side="right")]) / 2
        votes.append(column[:, None] > cuts)
    above = np.hstack(votes)
    return np.hstack([above, ~above, np.tile([False, True], (len(table), 1))])
