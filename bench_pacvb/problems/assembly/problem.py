"""A problem that is model × loss × output × prior."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from ..._support import checks
from ..._support.numerics import Array, Seed
from ..._support.sparse_tables import Rows, densified, finite_table, is_worth_keeping_sparse
from ...bounds.certificate import NoBound
from ...core.capabilities import (
    Average,
    Continuous,
    FastOnHost,
    HingeMargins,
    Plantable,
    StoredMargins,
)
from ...core.index_capability import SquaredIndex
from ...core.network_capabilities import Layered, Turnable
from ...core.problem import PROBLEMS
from ...core.table_capabilities import ClassErrors, RankedRows
from ...core.tuning_history import TuningHistory
from ...distributions.low_rank import AnyNormal
from ...losses.base import LOSSES, Loss, why_unplantable
from ...models.base import MODELS, Model
from ...models.kernel import Kernel
from ...models.linear import Linear
from ...posteriors.base import Posterior
from ...posteriors.exact import Solvable
from ...priors.base import PRIORS
from ...priors.gaussian import GaussianPrior
from ..examples import OnExamples
from ..solutions import by_quadrature
from .guards import check_users_parts
from .kernel_rows import why_centres_void_bounds
from .kernels import kernel_for
from .mean_loss import MeanLoss
from .own_draws import average_of_terms
from .sparse_loss import SparseLoss, who_needs_dense_rows
from .turning import Turning

#: An instance, a registered name, or {"name": ..., setting: ...}.
Choice = Any

# Evaluations of one example's loss, beyond which an exact answer takes minutes.
MOST_EXACT_WORK = 2e9
_QUADRATURE_NODES = 200_000
# Rows times coordinates.
_MOST_WORK_OF_A_DRAW = 200_000
_NEED_NORMAL_PRIOR = (
    HingeMargins,
    StoredMargins,
    FastOnHost,
    Layered,
    Turnable,
    ClassErrors,
    RankedRows,
    SquaredIndex,
)


class Assembled(OnExamples, Turning, Continuous):
    """The kernel `fitted` holds the examples, the model and the loss, and most capabilities.

    For a `Kernel`, it holds the linear model on the features, and that is all that backends see.
    """

    fitted: MeanLoss
    #: A `Kernel`, and the inputs whose features `fitted` holds.
    _mapped: tuple[Kernel, np.ndarray] | None = None

    def __init__(
        self,
        inputs: Rows,
        y: Any,
        model: Choice,
        loss: Choice,
        prior: Choice,
        prior_options: Mapping[str, Any],
        *,
        lam: float | None,
        groups: Any,
        centre: float = 0.0,
    ) -> None:
        """The subclass has set `output`, and `inputs` is its own checked copy."""
        model, loss = MODELS.build(model), self.output.fitted_loss(loss)
        if model.outputs != self.output.width:
            model = model.with_outputs(self.output.width)
        self.targets = self.output.targets("y", y)
        checks.same_length(X=inputs.shape[0], y=len(self.targets))
        inputs = _in_form_for(inputs, model, loss)
        if isinstance(model, Kernel):
            model = model.for_rows(inputs)
            self._tuning_history = TuningHistory(refusal=why_centres_void_bounds(model, inputs))
        dimension = checks.whole_number("The model's dimension", model.dimension(inputs.shape[1]))
        prior = _built_prior(prior, dimension, prior_options)
        super().__init__(prior=prior, size=inputs.shape[0], lam=lam, groups=groups)
        check_users_parts(model, loss, prior, inputs, self.targets)
        if not issparse(inputs):
            inputs.flags.writeable = True
        self._hold(model, loss, inputs, centre)

    def _fitted_shares(self) -> np.ndarray | None:
        return self.row_shares

    def _hold(self, model: Model, loss: Loss, inputs: np.ndarray, centre: float) -> None:
        self._mapped = (model, inputs) if type(model) is Kernel else None
        if type(model) is Kernel:
            inputs.flags.writeable = False
            inputs, model = self._features(model, inputs), model.linear_part
        self.fitted = self._mean_loss(model, loss, inputs, centre)
        vars(self).pop("_certified", None)

    def _features(self, kernel: Kernel, inputs: np.ndarray) -> np.ndarray:
        return kernel.features(inputs)

    def with_kernel(self, kernel: Kernel) -> Self:
        """The same examples under other centres or another gamma, for which the caller pays."""
        prior, inputs = self.prior, self.examples()[0]
        kernel = kernel.with_outputs(self.output.width)
        if (dimension := kernel.dimension(inputs.shape[1])) != self.dimension:
            if not self._has_normal_prior or np.ptp(prior.mean) > 0:
                raise ValueError(
                    f"The prior is for {self.dimension} coordinates, and this kernel has "
                    f"{dimension}. Only a Gaussian prior with one number as its mean can follow."
                )
            prior = GaussianPrior(dimension, prior.mean[0], prior.variance)
        changed = self._changed(prior=prior)
        changed._hold(kernel, self.loss, inputs, self.centre)
        return changed

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.fitted, SparseLoss)

    def densified(self, who: str = "This") -> Self:
        if not self.is_sparse:
            return self
        changed = self._changed(_exact_draw=self._exact_draw)
        changed._hold(self.model, self.loss, densified(self.examples()[0], who), self.centre)
        return changed

    def on_features(self) -> Self:
        """With a `Kernel`, the same posterior as one of the linear model on its features."""
        return self._changed(_mapped=None)

    def _mean_loss(self, model: Model, loss: Loss, inputs: np.ndarray, centre: float) -> MeanLoss:
        kernel = SparseLoss if issparse(inputs) else kernel_for(model, loss)
        return kernel(model, loss, inputs, self.targets, self._fitted_shares(), centre)

    def _keep(self, indices: np.ndarray) -> None:
        kept = self.fitted.inputs_at(indices) if self._mapped is None else self._mapped[1][indices]
        self._hold(self.model, self.loss, kept, self.centre)

    def refuse_as_other_rows(self, name: str, other: Self) -> None:
        """Rows that gave a kernel its centres may inform the prior, but test nothing."""
        super().refuse_as_other_rows(name, other)
        if reason := why_centres_void_bounds(self.model, other.examples()[0]):
            raise NoBound(reason)

    def with_labels(self, targets: np.ndarray) -> Self:
        """They are the numbers that the loss takes, and need not lie in a label range."""
        changed = self._changed(targets=targets)
        changed._hold(self.model, self.loss, self.examples()[0], self.centre)
        return changed

    def with_random_labels(self, theta: np.ndarray, rng: np.random.Generator) -> Self:
        scores = np.asarray(self.scores(theta[None], self.examples()[0]))[0]
        drawn = self.loss.random_targets(scores, self._row_weights, rng)
        targets = checks.finite_array("The planted labels", drawn, ndim=1)
        targets = targets.astype(self.targets.dtype, copy=False)
        checks.same_length(X=self.size, random_targets=len(targets))
        return self._changed(output=self.output.for_any_target()).with_labels(targets)

    @property
    def _row_weights(self) -> Array:
        return self.lam / self.size if self.row_shares is None else self.lam * self.row_shares

    def _in_loss(self, loss: Loss) -> MeanLoss:
        """On the same examples, without any class weights."""
        kernel = SparseLoss if self.is_sparse else kernel_for(self.fitted.model, loss)
        inputs, targets = self.fitted.examples()
        inputs = np.array(inputs) if kernel.overwrites_inputs else inputs
        return kernel(self.fitted.model, loss, inputs, targets, self.row_shares, self.centre)

    @cached_property
    def _certified(self) -> MeanLoss:
        return self._in_loss(self.output.certified_loss)

    @property
    def model(self) -> Model:
        return self.fitted.model if self._mapped is None else self._mapped[0]

    @property
    def loss(self) -> Loss:
        return self.fitted.loss

    @property
    def centre(self) -> float:
        return self.fitted.centre

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self.fitted.examples() if self._mapped is None else (self._mapped[1], self.targets)

    @property
    def _columns(self) -> int:
        return self.fitted.columns if self._mapped is None else self._mapped[1].shape[1]

    def risk(self, theta: Array) -> Array:
        return self.fitted.risk(theta)

    def certified_risk(self, theta: Array) -> Array:
        return self._certified.risk(theta)

    def gaussian_risk(self, normal: AnyNormal, *, certified: bool) -> Average | None:
        kernel = self._certified if certified else self.fitted
        if (closed_form := kernel.under_normal(normal)) is not None:
            return closed_form
        if certified:
            return average_of_terms(kernel, normal, certified=True)
        # Whole draws give the more precise mean, though a certificate could not count on it.
        is_small = self.size * self.dimension <= _MOST_WORK_OF_A_DRAW
        return None if is_small else average_of_terms(kernel, normal, certified=False)

    def _providers(self) -> tuple[Any, ...]:
        return self, self.fitted

    def withholds(self, capability: object) -> str | None:
        if capability is Solvable:
            return "this problem's table is sparse" if self.is_sparse else self._why_unsolvable()
        if capability is Plantable:
            return self._why_unplantable()
        if capability in _NEED_NORMAL_PRIOR and not self._has_normal_prior:
            return "this problem's prior is not Gaussian"
        if capability is Turnable:
            return self._why_not_turnable()
        return self.fitted.withholds(capability)

    @property
    def _has_normal_prior(self) -> bool:
        return isinstance(self.prior, GaussianPrior)

    def _why_unplantable(self) -> str | None:
        return why_unplantable(self.loss, self._row_weights)

    def _why_unsolvable(self) -> str | None:
        if not (self.is_linear_in_theta and self.loss.is_convex and self._has_normal_prior):
            return "there is one only for a linear model with a convex loss and a Gaussian prior"
        if self.dimension > 2:
            return f"quadrature is for one or two dimensions, not {self.dimension}"
        if _QUADRATURE_NODES * self.size > MOST_EXACT_WORK:
            return f"{self.size} examples are too many to compute it"
        return None

    def solve(self) -> Posterior:
        return by_quadrature(self)

    @property
    def usual_lam(self) -> float:
        return self.example_count * self.loss.usual_lam_per_example(self.targets)

    @property
    def has_symmetries(self) -> bool:
        return self.model.has_symmetries

    @property
    def has_linear_scores(self) -> bool:
        return type(self.model) is Linear

    @property
    def is_linear_in_theta(self) -> bool:
        return type(self.fitted.model) is Linear

    def linear_design(self, inputs: np.ndarray) -> np.ndarray:
        return inputs if self._mapped is None else self._mapped[0].features(inputs)

    @property
    def has_users_code(self) -> bool:
        return super().has_users_code or self.fitted.has_users_code

    def starting_points(self, count: int, seed: Seed) -> np.ndarray:
        return np.asarray(self.model.starting_points(super().starting_points(count, seed), seed))

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        table = finite_table("X", inputs)
        checks.column_count("X", table, self._columns)
        return table if self.has_linear_scores else checks.dense("X", table)

    def probe_inputs(self, count: int) -> np.ndarray:
        return self.examples()[0][self._evenly_spread(count)]

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.centre + self.model.scores(theta, inputs)

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        """A prediction needs neither the loss nor the prior, so their plug-ins need not be kept."""
        labels, options = self.output.without_examples()
        if not self.has_linear_scores:
            options["model"] = self.model
        return np.zeros((2, self._columns)), labels, options

    def definition(self) -> dict[str, Any]:
        """The data and the settings that fix the posterior, by the names that users give them."""
        inputs, labels = self.densified("A reference").examples()
        return {
            "problem": PROBLEMS.name_of(type(self)),
            "inputs": inputs,
            "labels": labels,
            "groups": None if self.grouping is None else self.grouping.codes,
            "shares": self.fitted.shares,
            "lam": self.lam,
            "centre": self.centre,
            "model": MODELS.described(self.model),
            "loss": LOSSES.described(self.loss),
            "prior": PRIORS.described(self.prior),
        }


def _in_form_for(inputs: Rows, model: Model, loss: Loss) -> Rows:
    """A sparse table stays so if that pays, and if there is a kernel for it."""
    if not (issparse(inputs) and is_worth_keeping_sparse(inputs)):
        return checks.dense("X", inputs)
    if (who := who_needs_dense_rows(model, loss)) is None:
        return inputs
    advice = "It stays sparse for one linear score with the zero-one, hinge or squared loss. "
    return densified(inputs, who, advice)


def _built_prior(choice: Choice, dimension: int, options: Mapping[str, Any]) -> Any:
    """`options` are those of the problem that stand for a prior's settings, such as prior_mean."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(choice, str | Mapping):
        named = {"name": choice} if isinstance(choice, str) else choice
        settings = {option.removeprefix("prior_"): value for option, value in given.items()}
        takes = PRIORS.keywords(named.get("name"))
        for option, setting in zip(given, settings, strict=True):
            if setting not in takes:
                raise ValueError(f"The {named['name']} prior has no {option}.")
            if setting in named:
                raise ValueError(f"The prior's {setting} is given twice: leave out {option}.")
        choice = PRIORS.build({**settings, **named}, dimension=dimension)
    elif given:
        raise ValueError(f"The prior is already built, so it takes no {' or '.join(given)}.")
    if isinstance(choice, type) or getattr(choice, "dimension", None) != dimension:
        raise ValueError(f"prior must be a name, or an instance whose dimension is {dimension}.")
    return choice
