"""Why a fit may not happen. The runner turns each into a status."""

import numpy as np


class Unsupported(ValueError):
    """The backend cannot work on the problem. The runner records the cell as skipped."""

    def __init__(self, reason: str, backend: str | None = None) -> None:
        super().__init__(reason if backend is None else f"{backend} {reason}.")
        self.reason = reason


class TooLarge(Unsupported):
    """The fit would need more bytes than it may have. A run with more of them tries again."""

    def __init__(self, reason: str, backend: str | None = None, needed: float = 0.0) -> None:
        super().__init__(reason, backend)
        self.needed = needed


class Diverged(ValueError):
    """A fit produced numbers that are not finite. The runner records the cell as diverged.

    Parameters
    ----------
    message
        What went wrong, and what may mend it.
    theta
        Points of shape (count, d) at which it did. If the risk or the prior's density is NaN at one
        of them, `bp.fit` names that function instead.

    Examples
    --------
    >>> from bench_pacvb.extend import Diverged
    >>> isinstance(Diverged("The chain ran away. Lower step."), ValueError)
    True
    """

    def __init__(self, message: str, theta: np.ndarray | None = None) -> None:
        super().__init__(message)
        self.theta = theta
