"""Matrix factorization: entry (i, j) has the score prior_mean + ⟨U_i, V_j⟩ + a_i + b_j."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np

from ..._support import checks
from ..._support.numerics import Array, Seed, random_stream
from ..._support.placement import in_host_blocks, risk_of_each
from ..._support.tracing import random_indices
from ...core.block_capabilities import ConjugateBlocks
from ...core.capabilities import Average, Continuous, Differentiable, Plantable
from ...core.labelling import Ids, MatrixPositions, has_ids
from ...core.problem import PROBLEMS
from ...core.table_capabilities import EntryTable, SquaredEntries
from ...distributions.low_rank import AnyNormal
from ...distributions.triangles import Quadratic
from ...losses.base import LOSSES, why_unplantable
from ...losses.margins import Hinge
from ...losses.squared import Squared
from ...outputs.numbers import Numbers
from ...outputs.two_classes import TwoClasses
from ...posteriors.exact import Exact, Solvable
from ...posteriors.monte_carlo import Strata, average_of_rounds
from ...priors.factor import FactorPrior
from ...priors.informed_factor import InformedFactorPrior
from ..examples import OnExamples
from .bilinear import SquaredErrors, bilinear_scores, entry_scores, score_moments, whole_matrices
from .entries import Entries, checked_indices, checked_shape, smallest_shape
from .solution import of_two_columns

_LOSSES = {"squared": Squared(), "hinge": Hinge()}
_MOST_CERTIFIED_TERMS = 4_000_000
_FITTED_TERMS = 400_000


class Factorization(OnExamples, Continuous, Differentiable):
    """Low-rank matrix completion: of numbers by the squared loss, or of signs by the hinge.

    Entry (i, j) is predicted by `prior_mean` + ⟨Uᵢ, Vⱼ⟩, plus aᵢ + bⱼ if there are offsets. θ lists
    each row's factors and offset, and then each column's. Under the squared loss, λ = n/(2σ²) gives
    the Bayesian posterior for noise of deviation σ.

    Parameters
    ----------
    positions
        (rows, cols), two arrays of indices from 0. A DataFrame of two columns, or a pair with text,
        holds ids instead. One more row and one more column then stand for any new id, and new
        inputs are refused if one of their two columns has no known id.
    values
        The observed entries.
    rank
        The number of columns of U and of V.
    lam
        λ. The risk is a mean, so λ is on the scale of the number of examples, which is its default.
    loss
        "squared", or "hinge" for entries of two classes, which the sign predicts.
    shape
        By default the smallest that fits. Give it if some rows or columns may be unobserved.
    offsets
        Whether each row and each column has an offset.
    prior_mean
        A constant that is added to every prediction.
    prior_variance
        Column k of U and of V has the prior N(0, γₖ·I). This fixes every γₖ, which is otherwise
        free.
    variance_shape
        The shape of the inverse gamma prior of a free γₖ.
    variance_scale
        The scale of that prior.
    offset_variance
        The prior variance of the offsets.
    label_range
        The (low, high) of the entries, known in advance. A certificate of the squared loss needs
        it.
    classes
        (negative, positive), for the hinge loss. By default they are the sorted values.
    groups
        A matrix refuses it.
    ids
        Another problem's `ids`, to build a problem on other entries of the same matrix.
    """

    benchmark: ClassVar[Mapping[str, Any]] = {
        "data": "digits",
        "data_options": {"images": 40},
        "lam_per_example": 8.0,
        "options": {"rank": 3, "offsets": True},
    }

    def __init__(
        self,
        positions: Any,
        values: Any,
        *,
        rank: int = 10,
        lam: float | None = None,
        loss: str = "squared",
        shape: tuple[int, int] | None = None,
        offsets: bool = False,
        prior_mean: float = 0.0,
        prior_variance: float | None = None,
        variance_shape: float = 1.0,
        variance_scale: float = 0.1,
        offset_variance: float = 1.0,
        label_range: tuple[float, float] | None = None,
        classes: Any = None,
        groups: Any = None,
        ids: Ids | None = None,
    ) -> None:
        if ids is not None or has_ids(positions):
            if shape is not None:
                raise ValueError("shape goes with positions. A matrix of ids has a line for each.")
            self._labelling = ids = ids or Ids.found_in(positions)
            positions, shape = ids.arranged(positions), ids.shape
        refuse_groups(groups)
        self.loss = _LOSSES[checks.known_name("loss", loss, _LOSSES)]
        has_numbers = self.loss.task == "numbers"
        if (classes if has_numbers else label_range) is not None:
            raise ValueError("label_range goes with the squared loss, and classes with the hinge.")
        shape = None if shape is None else checked_shape(shape)
        indices = checked_indices(positions, shape)
        self.centre = checks.finite_number("prior_mean", prior_mean)
        self.output = (
            Numbers(label_range, self.centre) if has_numbers else TwoClasses(values, classes)
        )
        #: From the labels, to give the entries' values. Conjugate updates need centred numbers.
        self.subtracted = self.centre if has_numbers else 0.0
        self.targets = targets = self.output.targets("values", values)
        checks.same_length(rows=len(indices), values=len(targets))
        self.entries = Entries(indices, targets - self.subtracted, shape or smallest_shape(indices))
        prior = FactorPrior(
            self.entries.shape,
            rank,
            variance_shape=variance_shape,
            variance_scale=variance_scale,
            column_variance=prior_variance,
            offset_variance=offset_variance if checks.flag("offsets", offsets) else None,
        )
        super().__init__(prior=prior, size=len(targets), lam=lam)

    @property
    def ids(self) -> Ids | None:
        """For a problem on other entries of the same matrix."""
        return self._labelling if isinstance(self._labelling, Ids) else None

    @property
    def is_informed(self) -> bool:
        return isinstance(self.prior, InformedFactorPrior)

    @property
    def has_symmetries(self) -> bool:
        return not self.is_informed or self.prior.leaves_a_sign_open

    def on_entries(self, indices: np.ndarray, targets: np.ndarray, shape: tuple[int, int]) -> Self:
        """The same loss, λ and law of a vector, on other entries of a matrix of any shape."""
        return self._changed(
            entries=Entries(indices.astype(np.int32), targets - self.subtracted, shape),
            targets=targets,
            size=len(targets),
            prior=self.prior.with_shape(shape),
        )

    def with_learnt_offsets(self) -> Self:
        return self._changed(prior=self.prior.with_free_offsets())

    def with_informed_prior(self, prior: InformedFactorPrior) -> Self:
        return self._changed(prior=prior)

    def examples(self) -> tuple[Any, np.ndarray]:
        return MatrixPositions(self.entries.indices.T), self.targets

    def definition(self) -> dict[str, Any]:
        """The data and the settings that fix the posterior, by the names that users give them."""
        if type(prior := self.prior) is not FactorPrior:
            raise ValueError("A matrix with an informed prior does not state its settings.")
        return {
            "problem": PROBLEMS.name_of(type(self)),
            "positions": self.entries.indices,
            "values": self.targets,
            "shape": np.array(prior.shape),
            "lam": self.lam,
            "prior_mean": self.centre,
            "loss": LOSSES.described(self.loss),
            "rank": prior.rank,
            "variance_shape": prior.variance_shape,
            "variance_scale": prior.scale,
            "fixed_variances": np.where(prior.is_fixed, prior.fixed_variance, 0.0),
        }

    def _keep(self, indices: np.ndarray) -> None:
        entries = self.entries
        self.entries = Entries(entries.indices[indices], entries.values[indices], entries.shape)

    def with_random_labels(self, theta: np.ndarray, rng: np.random.Generator) -> Self:
        indices, shape = self.entries.indices, self.entries.shape
        targets = self.loss.random_targets(self.scores(theta, indices), self.lam / self.size, rng)
        entries = Entries(indices, targets - self.subtracted, shape)
        return self._changed(output=self.output.for_any_target(), targets=targets, entries=entries)

    @property
    def usual_lam(self) -> float:
        return self.size * self.loss.usual_lam_per_example(self.targets)

    @property
    def cancelled_in_risk(self) -> float:
        return self.entries.mean_square

    def _centred_scores(self, theta: Array, indices: Array) -> Array:
        rows = self.prior.gathered(theta, indices[:, 0])
        cols = self.prior.gathered(theta, indices[:, 1] + self.entries.shape[0])
        return bilinear_scores(self.prior.rank, rows, cols)

    def _host_scores(self, theta: np.ndarray, indices: np.ndarray) -> np.ndarray:
        prior = self.prior
        vectors = np.reshape(theta, (-1, prior.vectors, prior.width))
        scores = entry_scores(prior.rank, vectors, self.entries.shape[0], indices)
        return scores.reshape(*np.shape(theta)[:-1], len(indices))

    def _losses(self, centred_scores: Array, values: Array, *, certified: bool = False) -> Array:
        if certified:
            labels = values + self.subtracted
            return self.output.certified_loss.value(centred_scores + self.centre, labels)
        return self.loss.value(centred_scores + (self.centre - self.subtracted), values)

    def _host_risk(self, theta: np.ndarray, *, certified: bool = False) -> np.ndarray:
        def of_block(block: np.ndarray) -> np.ndarray:
            scores = self._host_scores(block, self.entries.indices)
            return self._losses(scores, self.entries.values, certified=certified).mean(axis=1)

        return in_host_blocks(of_block, theta, self.size)

    def risk(self, theta: Array) -> Array:
        return risk_of_each(theta, self, Factorization._device_risk, self._host_risk, self.size)

    def certified_risk(self, theta: Array) -> Array:
        on_host = partial(self._host_risk, certified=True)
        return risk_of_each(theta, self, Factorization._device_certified_risk, on_host, self.size)

    def _device_risk(self, theta: Array) -> Array:
        entries, loss = self.entries, self._losses
        if not entries.is_dense:
            return loss(self._centred_scores(theta, entries.indices), entries.values).mean(axis=-1)
        scores = whole_matrices(self.prior.rank, *self.prior.blocks(theta))
        if isinstance(self.loss, Squared):
            terms = scores * (entries.counts * scores - 2 * entries.totals)
            return terms.sum(axis=(1, 2)) / self.size + entries.mean_square
        ups, downs = (entries.counts + entries.totals) / 2, (entries.counts - entries.totals) / 2
        return (ups * loss(scores, 1) + downs * loss(scores, -1)).sum(axis=(1, 2)) / self.size

    def _device_certified_risk(self, theta: Array) -> Array:
        scores = self._centred_scores(theta, self.entries.indices)
        return self._losses(scores, self.entries.values, certified=True).mean(axis=-1)

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        chosen = random_indices(key, size, self.size)
        scores = self._centred_scores(theta, jnp.asarray(self.entries.indices)[chosen])
        return self._losses(scores, jnp.asarray(self.entries.values)[chosen]).mean()

    def risk_in_block(
        self, side: int, other_mean: Array, other_covariance: Array | None = None
    ) -> Quadratic:
        errors = SquaredErrors(self.entries, self.prior.rank)
        return errors.risk_in_block(side, other_mean, other_covariance)

    def entry_table(self) -> EntryTable:
        return EntryTable(self.entries.indices, self.entries.values)

    def quadratic_bound(self, means: list[Array], covariances: list[Array]) -> SquaredErrors:
        entries, rank = self.entries, self.prior.rank
        if isinstance(self.loss, Hinge):
            mean, variance = score_moments(rank, entries.indices, means, covariances)
            values, weights = self.loss.squared_bound(mean + self.centre, variance, entries.values)
            entries = entries.reweighted(values - self.centre, weights)
        return SquaredErrors(entries, rank)

    def risk_of_vectors(
        self, draw: Callable[[int, np.ndarray], np.ndarray], *, certified: bool
    ) -> Average:
        most = _MOST_CERTIFIED_TERMS if certified else _FITTED_TERMS
        strata, rng = Strata(self.size, None, most), random_stream(0, "entries of the terms")

        def next_round() -> np.ndarray:
            chosen = strata.rows(rng)[:, 0]
            rows, cols = self.entries.indices[chosen].T
            scores = bilinear_scores(self.prior.rank, draw(0, rows), draw(1, cols))
            losses = self._losses(scores, self.entries.values[chosen], certified=certified)
            return losses.reshape(strata.passes, -1)

        return average_of_rounds(next_round, most, certified=certified)

    def gaussian_risk(self, normal: AnyNormal, *, certified: bool) -> Average | None:
        if not (certified and normal.is_diagonal):
            return None
        means, deviations = map(self.prior.blocks, (normal.mean, np.sqrt(normal.variances)))
        rng = random_stream(0, "certified draws")

        def draw(side: int, lines: np.ndarray) -> np.ndarray:
            noise = rng.standard_normal((self.prior.width, len(lines)))
            return means[side][:, lines] + deviations[side][:, lines] * noise

        return self.risk_of_vectors(draw, certified=True)

    def starting_points(self, count: int, seed: Seed) -> np.ndarray:
        """Factors whose products have the data's scale. The prior's tails are too heavy."""
        if self.is_informed:
            return self.prior.sample(count, seed)
        variance = np.sqrt(self.entries.mean_square / self.prior.rank) or 1.0
        noise = random_stream(seed, "start").standard_normal((count, self.dimension))
        return np.sqrt(variance) * noise

    def withholds(self, capability: object) -> str | None:
        if capability is Plantable:
            return why_unplantable(self.loss)
        is_squared = isinstance(self.loss, Squared)
        if capability in (ConjugateBlocks, SquaredEntries) and not is_squared:
            return "a matrix has that only under the squared loss"
        is_tiny = self.prior.width == 1 and self.entries.shape[1] == 2 and not self.is_informed
        if capability is Solvable and not (is_tiny and is_squared and self.prior.is_fixed.all()):
            return (
                "a matrix has one only at rank 1, with two columns, no offsets, a fixed γ and the "
                "squared loss"
            )
        return None

    def solve(self) -> Exact:
        return of_two_columns(self, self.entries)

    def probe_inputs(self, count: int) -> tuple[np.ndarray, ...]:
        return MatrixPositions(self.entries.indices[self._evenly_spread(count)].T)

    @property
    def assumptions(self) -> tuple[str, ...]:
        rows, cols = self.entries.shape
        return (
            *super().assumptions,
            f"The bound covers only entries of this {rows} × {cols} matrix that are drawn like "
            "the observed ones.",
        )

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        return checked_indices(inputs, self.entries.shape)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.centre + self._host_scores(theta, inputs)

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        (labels, options), prior = self.output.without_examples(), self.prior
        options |= {"loss": LOSSES.name_of(type(self.loss)), "prior_mean": self.centre}
        options |= {"shape": prior.shape, "rank": prior.rank, "offsets": prior.width > prior.rank}
        return ([0, 0], [0, 0]), labels, options


def refuse_groups(groups: Any) -> None:
    if groups is not None:
        raise ValueError(
            "A matrix takes no groups. Each row and column has factors of its own, so a fit says "
            "nothing of a new user or item: it is certified on further entries of this matrix."
        )
