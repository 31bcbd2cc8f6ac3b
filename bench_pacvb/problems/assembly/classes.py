"""What classification and ranking share: classes, and what is known of linear margins."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from ..._support import checks
from ..._support.magnitudes import near_unit_size, swamped_sizes
from ..._support.sparse_tables import finite_table, row_lengths
from ...core.capabilities import BoundedMargins
from ...losses.base import Loss
from ...losses.many_classes import ManyClassZeroOne
from ...losses.margins import Hinge, MarginLoss, ZeroOne
from ...models.base import Model
from ...models.kernel import Kernel
from ...outputs.classes import Classes
from ...outputs.labels import class_indices
from ...posteriors.base import Posterior
from ..solutions import on_arcs
from .class_weights import checked_class_weight
from .margins import Margins
from .mean_loss import MeanLoss
from .problem import MOST_EXACT_WORK, Assembled, Choice

# The columns' sizes are read from a sample of the rows.
_FEWEST_GLANCED_ROWS, _MOST_GLANCED_ROWS = 32, 384
_MOST_SIZED_ROWS, _SIZING_WORK = 4096, 10**8
_LARGEST_RATIO = 1e100


class ClassProblem(Assembled):
    """What classification and ranking share.

    Parameters
    ----------
    X
        A table with a row for each example: an array, a DataFrame or a SciPy sparse matrix.
    y
        The labels, which may be any values.
    model
        A name such as "kernel", an instance such as `bp.Network()`, or a dict of name and settings.
    loss
        The loss to fit: "zero-one", "hinge" (for two classes), "cross-entropy", or your own.
    prior
        "gaussian", "sparse", or your own.
    lam
        λ. The risk is a mean, so λ is on the scale of the number of examples, which is its default.
    prior_variance
        The v of the Gaussian prior N(mean, v·I). By default it is 1.
    prior_mean
        The mean of that prior, as a number or a vector. By default it is 0.
    classes
        The classes in the order of their scores, or (negative, positive). By default they are the
        sorted labels. A label outside the list is refused.
    input_norm
        A limit on the Euclidean length of a row, known in advance. The hinge bound needs it.
    groups
        An id for each row. Rows with one id belong together, and the group is then the example.
    class_weight
        A dict of label: weight, in which a label that is left out has the weight 1; or "balanced",
        which gives the classes equal parts. It weights the fitted risk, and not the certified one.
    """

    output: Classes

    @staticmethod
    @abstractmethod
    def output_for(labels: Any, classes: Any) -> Classes:
        """`classes` are those declared, if any."""

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        model: Choice = "linear",
        loss: Choice = "zero-one",
        prior: Choice = "gaussian",
        lam: float | None = None,
        prior_variance: float | None = None,
        prior_mean: Any = None,
        classes: Any = None,
        input_norm: float | None = None,
        groups: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.output = output = self.output_for(y, classes)
        self._class_weight = checked_class_weight(class_weight, output.labels)
        self._input_norm = None if input_norm is None else checks.scale("input_norm", input_norm)
        inputs = finite_table("X", X)
        if (limit := self._input_norm) is not None:
            too_long = row_lengths(inputs) > limit * (1 + 1e-12)
            checks.refuse_where(too_long, f"X has rows longer than input_norm = {limit:g}")
        prior_options = {"prior_mean": prior_mean, "prior_variance": prior_variance}
        super().__init__(inputs, y, model, loss, prior, prior_options, lam=lam, groups=groups)

    def _hold(self, model: Model, loss: Loss, inputs: np.ndarray, centre: float) -> None:
        # Copies at another λ or prior share this, so that a search sizes the columns once.
        self._sizes_by_rows: dict[int, list[tuple[float, float]]] = {}
        super()._hold(model, loss, inputs, centre)

    def _in_loss(self, loss: Loss) -> MeanLoss:
        if isinstance(self.fitted, Margins) and isinstance(loss, MarginLoss):
            return self.fitted.in_loss(loss, self.row_shares)
        return super()._in_loss(loss)

    @property
    def strata(self) -> np.ndarray:
        return class_indices(self.targets, self.output.labels)

    @property
    def _margins(self) -> Margins:
        assert isinstance(self.fitted, Margins)
        return self.fitted

    @property
    def _counts_linear_errors(self) -> bool:
        return self.is_linear_in_theta and type(self.loss) is ZeroOne

    @property
    def is_scale_free(self) -> bool:
        counts_errors = self.is_linear_in_theta and type(self.loss) in (ZeroOne, ManyClassZeroOne)
        return counts_errors and self._has_normal_prior and not self.prior.mean.any()

    def probe_inputs(self, count: int) -> np.ndarray:
        if self.has_linear_scores and isinstance(self.fitted, Margins):
            return self._margin_rows(count)
        return super().probe_inputs(count)

    def _margin_rows(self, count: int) -> np.ndarray:
        return self._margins.margin_rows(min(count, self._margins.margin_count))

    def withholds(self, capability: object) -> str | None:
        if capability is BoundedMargins and not self.is_linear_in_theta:
            return "this problem's model is not linear"
        if capability is BoundedMargins and self.model.outputs > 1:
            return "this problem has more than two classes"
        return super().withholds(capability)

    @property
    def margin_norm(self) -> float | None:
        return self.model.feature_norm if isinstance(self.model, Kernel) else self._input_norm

    def in_hinge_loss(self) -> Self:
        return self._changed(fitted=self._in_loss(Hinge()))

    def convex_twins(self, worth: Callable[[float], bool]) -> Iterator[Self]:
        """The hinge loss, in units that give margins of about 1 to columns that others swamp."""
        if not self._counts_linear_errors:
            return
        # A glance at a few rows clears most tables. Rare features can mislead it the other way.
        glance = min(4 * self.dimension + _FEWEST_GLANCED_ROWS, _MOST_GLANCED_ROWS)
        if not any(worth(nats) for _, nats in self._swamped_sizes(glance)):
            return
        count = max(glance, _SIZING_WORK // self.dimension**2)
        prior_deviation = self.prior.as_normal().covariance_factor.max()
        for size, nats in self._swamped_sizes(min(count, _MOST_SIZED_ROWS)):
            if not worth(nats):
                return
            inputs = self.fitted.examples()[0]
            if abs(inputs).max() > _LARGEST_RATIO * size:
                raise ValueError(
                    f"Some columns of X are over {_LARGEST_RATIO:g} times smaller than others, "
                    "which is too wide a range to fit. Rescale them."
                )
            twin = self.with_lam(min(self.lam, self.usual_lam))
            twin._hold(self.fitted.model, Hinge(), inputs / size / prior_deviation, self.centre)
            yield twin

    def _swamped_sizes(self, rows: int) -> list[tuple[float, float]]:
        if rows not in self._sizes_by_rows:
            sized = self.fitted.inputs if self.is_sparse else self._margin_rows(rows)
            self._sizes_by_rows[rows] = list(swamped_sizes(sized))
        return self._sizes_by_rows[rows]

    def _why_unsolvable(self) -> str | None:
        if not self._counts_linear_errors:
            return super()._why_unsolvable()
        if not (self.dimension == 2 and self.is_scale_free):
            return "the zero-one loss has one only in two dimensions, under a centred prior"
        if 2 * self._margins.margin_count * self.size > MOST_EXACT_WORK:
            return f"{self.size} examples are too many to compute it"
        return None

    def solve(self) -> Posterior:
        if not self._counts_linear_errors:
            return super().solve()
        return on_arcs(self, near_unit_size(self._margin_rows(self._margins.margin_count)))
