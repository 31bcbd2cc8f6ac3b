"""What the three estimators share: split the rows, prepare them, fit, deploy and certify."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import checks
from ..bounds.certificate import Certificate, NoBound
from ..bounds.certify import certify
from ..data.groups import Groups
from ..data.splits import Rows, split_rows
from ..posteriors.base import Posterior
from ..problems.base import Choices, Problem
from ..tuning.usual import usual_fit
from .dependence import Dependence, dependence_in
from .migration import migrated
from .posterior import EstimatorPosterior
from .preparation import Preparation, checked_table
from .streams import seeds_from
from .surroundings import Surroundings, surroundings_of

_NO_ROWS = np.arange(0)
_SCALED_ON_ITS_ROWS = "the features were prepared on the rows of the fit"

#: `certify` with all but `on_class` given.
Bound = Callable[..., Certificate]


class GibbsEstimator(BaseEstimator):
    _has_intercept: ClassVar[bool] = True

    backend: str
    deploy: str
    transformer: Any
    lam: float | str | None
    prior_variance: float
    prior_fraction: float
    holdout_fraction: float
    eps: float
    effort: float
    settings: Mapping[str, Any] | None
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.prior_fraction != 0 and self.transformer is None
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "deploy" in state:
            super().__setstate__(state)
            return
        super().__setstate__(migrated(self, state))
        if hasattr(self, "posterior_"):
            self._finish(*self.posterior_.problem.examples(), None)

    def holdout_certificate(
        self, X: Any, y: Any, groups: Any = None, *, on_class: Any = None
    ) -> Certificate:
        """Bound the true risk of the deployed predictor from rows that had no part in the fit.

        Parameters
        ----------
        X, y, groups
            As for `fit`.
        on_class
            A label, to bound the error on that class alone.

        Returns
        -------
        A certificate at the estimator's `eps`.

        Examples
        --------
        >>> model.fit(X, y).holdout_certificate(X_test, y_test).value
        """
        inputs = self._inputs(X)
        test = self._problem(inputs, np.asarray(y), groups, _NO_ROWS)
        return certify(self.predictor_.fitted, "holdout", self.eps, test=test, on_class=on_class)

    def _problem(
        self, inputs: np.ndarray, y: np.ndarray, groups: Any, prior_labels: np.ndarray
    ) -> Problem:
        raise NotImplementedError

    def _finish(self, inputs: np.ndarray, targets: np.ndarray, bound: Bound | None) -> None:
        """Set what follows from the deployed predictor. `targets` are ±1 for two classes."""
        raise NotImplementedError

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return y

    def _checked_table(self, X: Any, y: np.ndarray) -> Any:
        table = checked_table(X)
        validate_data(self, X, skip_check_array=True)
        checks.same_length(X=table.shape[0], y=len(y))
        return table

    def _fit(self, X: Any, y: np.ndarray, groups: Any) -> None:
        self._check_arguments()
        X, targets = self._checked_table(X, y), self._targets(y)
        seed = int(check_random_state(self.random_state).randint(2**31))
        found = dependence_in(X, targets) if groups is None else _declared(groups, len(y))
        rows, found = self._split(targets, seed, found)
        preparation, inputs, assumptions = Preparation.fitted(
            X,
            y,
            rows,
            found.groups,
            transformer=self.transformer,
            has_intercept=self._has_intercept,
            left_out=found.identifiers,
        )

        def problem_on(part: np.ndarray) -> Problem:
            own_groups = None if found.groups is None else found.groups[part]
            return self._problem(inputs[part], y[part], own_groups, y[rows.prior])

        seeds, has_own_prior_rows = (
            seeds_from(seed, inputs, targets, rows),
            np.array_equal(rows.prior, rows.train),
        )
        can_teach = not has_own_prior_rows and self._can_learn(targets, rows.prior, found.groups)
        train = problem_on(rows.train)
        draws = self.deploy == "draw" and train.certificate_refusal is None
        fitted = usual_fit(
            train,
            self.backend,
            teacher=problem_on(rows.prior) if can_teach else None,
            lam=train.usual_lam if self.lam is None and not draws else self.lam,
            eps=self.eps,
            seed=seeds.fit,
            effort=self.effort,
            **self.settings or {},
        )

        cancels_scalers = len(rows.prior) > 0 and self.transformer is None
        around = surroundings_of(self, cancels_scalers=cancels_scalers)
        refusal = train.certificate_refusal or found.refusal or around.refusal
        notes = (*found.notes, *assumptions)
        seen = preparation.hashes_as_given(X, targets, rows)
        fitted.problem = fitted.problem.after(Choices(around.priors, notes=notes, informants=seen))
        self.posterior_ = EstimatorPosterior(
            fitted, preparation, refusal or (_SCALED_ON_ITS_ROWS if has_own_prior_rows else None)
        )
        self.predictor_ = self.posterior_.draw(seeds.draw) if draws else self.posterior_

        bound: Bound | None = None
        if refusal is None and draws:
            bound = partial(_of_draw, self.predictor_, self.eps)
        elif refusal is None:
            bound = partial(_held_out, fitted, problem_on(rows.test), self.eps, around, notes)
        self.certificate_, self.why_no_certificate_ = None, refusal
        try:
            self.certificate_ = bound() if bound else None
        except NoBound as error:
            self.why_no_certificate_, bound = error.reason, None
        self._finish(inputs, targets, bound)

    def _check_arguments(self) -> None:
        checks.known_name("value of deploy", self.deploy, ["draw", "mean"])
        checks.fraction("eps (ε)", self.eps)
        checks.fraction("holdout_fraction", self.holdout_fraction)
        if self.prior_fraction != 0:
            checks.fraction("prior_fraction", self.prior_fraction)
        elif self.transformer is not None:
            raise ValueError(
                "transformer is fitted on the prior rows: raise prior_fraction from 0."
            )

    def _split(self, targets: np.ndarray, seed: int, found: Dependence) -> tuple[Rows, Dependence]:
        """By the seed and the groups alone, so that the parts are independent of each other."""
        if self.deploy == "draw":
            return split_rows(len(targets), seed, 0.0, self.prior_fraction, found.groups), found
        rows = split_rows(len(targets), seed, self.holdout_fraction, 0.0, found.groups)
        return self._prepared_on(rows.train)._replace(test=rows.test), found

    def _prepared_on(self, train: np.ndarray) -> Rows:
        """No rows need be set aside for the prior where no bound depends on it."""
        return Rows(_NO_ROWS if self.prior_fraction == 0 else train, train, _NO_ROWS)

    def _can_learn(self, targets: np.ndarray, part: np.ndarray, groups: np.ndarray | None) -> bool:
        return len(part) > 0

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        preparation = self.posterior_.preparation
        table = preparation.checked(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return preparation(table)

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        return self.predictor_.problem.scores(self.predictor_.mean[None], inputs)[0]

    def _coefficients(self) -> np.ndarray:
        """Of the deployed predictor, in the user's units. Any intercept comes first."""
        units = self.predictor_.units
        self.coef_names_ = np.array(units.names[self._has_intercept :], dtype=object)
        return units.at(self.predictor_.mean)


def _declared(groups: Any, rows: int) -> Dependence:
    grouping = Groups.of(groups, rows)
    return Dependence(None if grouping.count == rows else grouping.codes)


def _of_draw(draw: Posterior, eps: float, on_class: Any = None) -> Certificate:
    if draw.kl_status == "estimated":
        raise NoBound("this backend only estimates the KL. Use 'smc', VB or deploy='mean'")
    return certify(draw, eps=eps, on_class=on_class)


def _held_out(
    fitted: Posterior,
    test: Problem,
    eps: float,
    around: Surroundings,
    notes: tuple[str, ...],
    on_class: Any = None,
) -> Certificate:
    """An outside search has seen the rows that are held out, so its candidates share ε."""
    count = around.candidates
    bound = certify(fitted, "holdout", eps / count, test=test, on_class=on_class)
    if count > 1:
        note = f"An outside search chose among {count} settings on these rows, which share ε."
        spent = {f"the choice among {count} settings": eps - bound.eps, **bound.spent}
        bound, notes = replace(bound, eps=eps, spent=spent), (*notes, note)
    return replace(bound, assumptions=(*bound.assumptions, *notes))
