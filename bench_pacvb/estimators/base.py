"""What the three estimators share: split the rows, prepare them, fit, deploy and certify."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._support import checks
from ..bounds.certificate import Certificate, NoBound
from ..bounds.certify import certify
from ..core.capabilities import GaussianClosedForm, Testable
from ..core.problem import Problem
from ..core.tuning_history import TuningHistory
from ..data.groups import Groups
from ..data.splits import Rows, split_rows
from ..models.base import MODELS, Model
from ..models.kernel import Kernel
from ..problems.assembly.kernel_rows import why_centres_void_bounds
from ..problems.assembly.problem import Assembled
from ..tuning.holdout import same_rows_holdout
from ..tuning.usual import PRIOR_FRACTION, usual_backend, usual_fit
from .certificates import Bound, after_search, of_draw, of_mean
from .dependence import Dependence, dependence_in
from .migration import migrated
from .model_settings import PREFIX, settings_of, with_settings
from .pickling import from_plain, to_plain
from .posterior import EstimatorPosterior
from .seeds import seeds_from
from .surroundings import frame_before_the_pipeline, surroundings_of
from .tables import TableReader, checked_table

_NO_ROWS = np.arange(0)
_NO_CERTIFIED_DRAW = "there is no certificate of a draw to compare it with"
_PREPARED_ON_ITS_ROWS = "the features were prepared on the rows of the fit"


@dataclass(repr=False, eq=False)
class GibbsEstimator(BaseEstimator):
    _has_intercept: ClassVar[bool] = True
    # Whether the fitted problem had groups, which one that was unpickled no longer tells.
    _has_groups = False

    backend: str | None = None
    _: KW_ONLY
    model: Any = "linear"
    deploy: str = "draw"
    transformer: Any = None
    lam: float | str | None = None
    prior_variance: float = 1.0
    prior_fraction: float = PRIOR_FRACTION
    holdout_fraction: float = 0.3
    eps: float = 0.05
    effort: float = 1.0
    settings: Mapping[str, Any] | None = None
    random_state: Any = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.prior_fraction != 0 and self.transformer is None
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | (settings_of(self.model) if deep else {})

    def set_params(self, **params: Any) -> Self:
        of_model = {key: params.pop(key) for key in list(params) if key.startswith(PREFIX)}
        super().set_params(**params)
        if of_model:
            self.model = with_settings(self.model, of_model)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return to_plain(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "deploy" in state:
            super().__setstate__(from_plain(state))
            return
        super().__setstate__(migrated(self, state))
        if hasattr(self, "posterior_"):
            inputs, targets = self.posterior_.problem.capability(Testable).examples()
            self._finish(inputs, targets, _NO_ROWS, None)

    def holdout_certificate(
        self, X: Any, y: Any, groups: Any = None, *, on_class: Any = None
    ) -> Certificate:
        """Bound the true risk of the deployed predictor from rows that had no part in the fit.

        Parameters
        ----------
        X, y, groups
            As for `fit`. If that had groups, or found some, these rows need them too.
            Otherwise, where an identifier or whole rows repeat, one random row of each group
            counts. Rows in the order of a date raise `NoBound`.
        on_class
            A label, to bound the error on that class alone.

        Returns
        -------
        Certificate
            At the estimator's `eps`.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(400, 2))
        >>> model = bp.GibbsClassifier(lam=100).fit(X[:200], X[:200, 0] > 0)
        >>> model.holdout_certificate(X[200:], X[200:, 0] > 0).n
        200
        """
        inputs = self._inputs(X)
        fitted_to = self.predictor_.problem
        assert isinstance(fitted_to, Assembled)
        if self._has_groups and groups is None:
            raise ValueError("The fit has groups, so these rows need groups= too.")
        test = self._problem(fitted_to.model, inputs, y, None, _NO_ROWS)
        table = self.posterior_.reader.checked(X)
        found = dependence_in(table, test.capability(Testable).examples()[1], groups)
        if found.refusal is not None:
            raise NoBound(found.refusal)
        if groups is None and found.groups is not None:
            kept, found = found.with_one_row_a_group(seed=0)
            test = self._problem(fitted_to.model, inputs[kept], np.asarray(y)[kept], None, _NO_ROWS)
        elif self._has_groups or found.groups is not None:
            test = self._problem(fitted_to.model, inputs, y, groups, _NO_ROWS)
        bound = certify(self.predictor_.fitted, "holdout", self.eps, test=test, on_class=on_class)
        self.posterior_.dependence.refuse_its_ids_in(table)
        return replace(bound, assumptions=(*bound.assumptions, *found.notes))

    def _problem(
        self, model: Model, inputs: np.ndarray, y: np.ndarray, groups: Any, prior_labels: np.ndarray
    ) -> Problem:
        raise NotImplementedError

    def _finish(
        self, inputs: np.ndarray, targets: np.ndarray, prior_rows: np.ndarray, bound: Bound | None
    ) -> None:
        """Set what follows from the deployed predictor. `targets` are as the problem's own."""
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
        model = MODELS.build(self.model)
        X, targets = self._checked_table(X, y), self._targets(y)
        seed = int(check_random_state(self.random_state).randint(2**31))
        found = in_X = dependence_in(X, targets, groups)
        if (original := frame_before_the_pipeline(len(y))) is not None and original is not X:
            found = found.with_hidden(dependence_in(original, targets, groups))
        rows, found = self._split(targets, seed, found)
        reader, inputs, assumptions = TableReader.fitted(
            X,
            y,
            rows,
            None if found.groups is None else found.groups.codes,
            task="numbers" if is_regressor(self) else "classes",
            transformer=self.transformer,
            model=model,
            has_intercept=self._has_intercept and model.wants_intercept,
            left_out=found.identifiers,
        )
        if isinstance(model, Kernel) and found.refusal is None:
            # A user's centres come from X as it was given, which the problems never see.
            counted = reader.as_numbers(X)[rows.train if self.deploy == "draw" else rows.test]
            refusal = why_centres_void_bounds(model, checks.dense("X", counted))
            found = found._replace(refusal=refusal)
        model = model.learned_from(inputs[rows.prior])

        def problem_on(part: np.ndarray) -> Problem:
            own_groups = None if found.groups is None else found.groups.at(part)
            return self._problem(model, inputs[part], y[part], own_groups, y[rows.prior])

        shares_rows = np.array_equal(rows.prior, rows.train)
        can_teach = not shares_rows and self._can_learn(targets, rows.prior, found.groups)
        train, teacher = problem_on(rows.train), problem_on(rows.prior) if can_teach else None
        deploys_draw = self.deploy == "draw" and train.certificate_refusal is None
        lam = train.usual_lam if self.lam is None and not deploys_draw else self.lam
        fit_seed, draw_seed = seeds_from(seed, inputs, targets, rows)
        options: dict[str, Any] = {"eps": self.eps, "seed": fit_seed, "effort": self.effort}
        options.update(self.settings or {})
        backend = self._backend_for(train, is_sparse=issparse(inputs))
        fitted = usual_fit(train, backend, teacher=teacher, lam=lam, **options)

        cancels_scalers = len(rows.prior) > 0 and self.transformer is None
        around = surroundings_of(self, cancels_scalers=cancels_scalers)
        refusal = train.certificate_refusal or found.refusal or around.refusal
        notes, seen = (*found.notes, *assumptions), reader.hashes_as_given(X, targets, rows)
        fitted.problem = fitted.problem.with_tuning_history(
            TuningHistory(around.priors, notes=notes, informants=seen)
        )
        why_no_draw = refusal or (_PREPARED_ON_ITS_ROWS if shares_rows else None)
        self.posterior_ = EstimatorPosterior(fitted, reader, why_no_draw)
        self.posterior_.dependence, self._has_groups = in_X, found.groups is not None
        self.predictor_ = self.posterior_.draw(draw_seed) if deploys_draw else self.posterior_

        self.certificate_: Certificate | None = None
        self.why_no_certificate_, bound = refusal, None
        if refusal is None and deploys_draw:
            bound = self._certified(partial(of_draw, self.predictor_, self.eps))
        elif refusal is None:
            test = problem_on(rows.test)
            bound = self._certified(
                partial(of_mean, fitted, test, self.eps, around.candidates, notes)
            )
        self.same_rows_holdout_: Certificate | None = None
        self.why_no_same_rows_holdout_: str | None = _NO_CERTIFIED_DRAW
        if deploys_draw and bound is not None:
            self._set_same_rows_holdout(problem_on, rows, found.groups, around.candidates, fit_seed)
        for stale in ("coef_", "intercept_", "coef_names_"):  # only a linear model has them
            self.__dict__.pop(stale, None)
        self._finish(inputs, targets, rows.prior, bound)

    def _set_same_rows_holdout(
        self,
        problem_on: Callable[[np.ndarray], Problem],
        rows: Rows,
        groups: Groups | None,
        candidates: int,
        seed: int,
    ) -> None:
        share, eps = 1 - self.holdout_fraction, self.eps / candidates
        try:
            rival = same_rows_holdout(problem_on, rows, groups, share=share, eps=eps, seed=seed)
        except NoBound as error:
            self.why_no_same_rows_holdout_ = error.reason
        else:
            self.same_rows_holdout_ = after_search(rival, self.eps, candidates)
            self.why_no_same_rows_holdout_ = None

    def _backend_for(self, train: Problem, *, is_sparse: bool) -> str:
        """A single linear score gets a full covariance, however many its dense columns are."""
        has_one_score = train.classes is None or len(train.classes) == 2
        is_plain = train.has_linear_scores and has_one_score and train.offers(GaussianClosedForm)
        return self.backend or ("vb-full" if is_plain and not is_sparse else usual_backend(train))

    def _certified(self, bound: Bound) -> Bound | None:
        """Set the certificate, and return the bound if it applies."""
        try:
            self.certificate_ = bound()
        except NoBound as error:
            self.why_no_certificate_ = error.reason
            return None
        return bound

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

    def _can_learn(self, targets: np.ndarray, part: np.ndarray, groups: Groups | None) -> bool:
        return len(part) > 0

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = self.posterior_.reader.checked(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return self.posterior_.reader(table)

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        """Of the draw, or else the mean score. Only if it is linear is that the score of mean θ."""
        return self.predictor_.fitted.decision_function(inputs)

    def _coefficients(self) -> np.ndarray | None:
        """Of a linear predictor, in the user's units: a row a score, with any intercept first."""
        if (units := self.predictor_.units) is None:
            return None
        names = self.posterior_.reader.preparation.units(0.0).names
        self.coef_names_ = np.array(names[self._has_intercept :], dtype=object)
        return units.at(self.predictor_.mean).reshape(-1, len(names))
