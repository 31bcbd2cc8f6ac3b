"""Save a posterior as plain arrays and JSON, and load it to predict. No example is stored."""

import dataclasses
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._support.atomic import write_atomically
from .._support.constants import is_bundled
from .._support.destinations import check_destination
from .._support.numerics import random_stream
from ..bounds.certificate import Certificate
from ..core.labelling import ColumnNames, Ids
from ..core.problem import PROBLEMS, Problem, problem
from ..data.reading.preparation import Preparation
from ..models.base import MODELS, Model
from ..models.function import Function
from ..posteriors.base import Posterior
from ..posteriors.guards import checked_scores
from .container import UNREADABLE, packed, unpacked
from .functions import OtherModel, function_of, recognised, stored_function
from .kinds import first_format, refuse_if_missing, restored, saved_form
from .saved_posterior import SavedPosterior

FORMAT_VERSION = 2
_COMPARED = 8


def save(
    posterior: Posterior,
    path: str | os.PathLike[str],
    certificate: Certificate | None = None,
    *,
    force: bool = False,
) -> None:
    """Write what predictions need to an .npz file of arrays and JSON, with no pickle or example.

    Parameters
    ----------
    posterior
        The result of `fit` or `tune`, whose mean then predicts, or one draw from it. A plug-in
        problem must be registered, and define `without_examples`.
    path
        A new file, or an earlier saved posterior. Any other file raises FileExistsError, and a
        read-only one PermissionError.
    certificate
        Kept with it, if given. That of another posterior, or of another draw, raises ValueError.
    force
        Also replace a file that is no saved posterior.

    Examples
    --------
    >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
    >>> one = bp.fit(problem, "vb-full").draw(seed=0)
    >>> bp.save(one, "model.npz", bp.certify(one))
    """
    if not isinstance(posterior, Posterior):
        raise TypeError(f"save needs the result of bp.fit(...), not {type(posterior).__name__}.")
    if certificate and certificate.posterior_digest not in (None, posterior.digest):
        raise ValueError(
            "This certificate is about another draw or posterior than the one to be saved. Save "
            "the very one that was certified, which for an estimator is its predictor_."
        )
    check_destination(Path(path), is_saved_posterior, force=force, switch="force=True")
    fitted, preparation = posterior.for_saving()
    save_prepared(fitted, Path(path), certificate, preparation)


def save_prepared(
    posterior: Posterior,
    path: Path,
    certificate: Certificate | None,
    preparation: Preparation | None,
) -> None:
    content = packed(description_of(posterior, certificate, preparation))
    function = function_of(posterior.problem)
    try:
        opened(*unpacked(content), function)
    except UNREADABLE as error:
        raise ValueError(
            f"This posterior is not saved, as it could not be loaded: {error}. See that "
            f"{type(posterior.problem).__name__} takes what without_examples() gives, and "
            f"{type(posterior).__name__}.from_saved what to_saved() gives."
        ) from error
    if posterior.problem.has_users_code:
        _refuse_other_scores(posterior.problem, posterior_in(*unpacked(content), function).problem)
    write_atomically(path, content)


def _refuse_other_scores(fitted: Problem, loaded: Problem) -> None:
    """A constructor that converts a setting, or draws at random, builds another predictor."""
    inputs = fitted.probe_inputs(_COMPARED)
    if inputs is None and np.ndim(blank := fitted.without_examples()[0]) == 2:
        inputs = random_stream(0, "saved scores").random((_COMPARED, np.shape(blank)[1]))
    if inputs is None or type(fitted).scores is Problem.scores:
        return
    theta = np.asarray(fitted.prior.sample(_COMPARED, 0))
    before, after = (checked_scores(p, theta, p.checked_inputs(inputs)) for p in (fitted, loaded))
    if not np.allclose(before, after, equal_nan=True):
        raise ValueError(
            "This posterior is not saved, as it would predict otherwise once loaded. A model must "
            "keep each keyword unchanged, as an attribute of that name, and draw nothing at "
            "random. A problem's without_examples() must give all that its scores read."
        )


def description_of(
    posterior: Posterior,
    certificate: Certificate | None = None,
    preparation: Preparation | None = None,
    *,
    with_model: bool = True,
) -> dict[str, Any]:
    """A caller that keeps the model itself puts it back among the blank problem's options."""
    inputs, labels, options = posterior.problem.without_examples()
    if not with_model:
        del options["model"]
    elif (function := function_of(posterior.problem)) is not None:
        options["model"] = stored_function(function, inputs.shape[1])
    elif isinstance(options.get("model"), Model):
        options["model"] = MODELS.described(options["model"])
    return {
        "format_version": FORMAT_VERSION,
        "problem": PROBLEMS.name_of(type(posterior.problem)),
        "module": type(posterior.problem).__module__,
        "blank": {"inputs": inputs, "labels": labels, "options": options},
        "labelling": dataclasses.asdict(posterior.problem.labelling),
        "posterior": saved_form(posterior),
        "certificate": certificate and dataclasses.asdict(certificate),
        "preparation": preparation and preparation.model_dump(mode="json"),
    }


def is_saved_posterior(path: Path) -> bool:
    """Only the description is read, since another's archive may be huge."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("description.npy") as stream:
            description = json.loads(np.load(stream, allow_pickle=False).item())
        return {"format_version", "problem", "blank"} <= set(description)
    except UNREADABLE:
        return False


def load(path: str | os.PathLike[str], model: Function | None = None) -> SavedPosterior:
    """Open a file from `save` or from `bench-pacvb fit --save`. It runs no code from the file.

    Parameters
    ----------
    path
        A saved posterior of any release. If its type or its problem is a plug-in's that is not
        registered, an ImportError names it.
    model
        For a posterior of a `bp.Function`, that function. One that scores otherwise is refused.

    Returns
    -------
    SavedPosterior
        With `predict`, `decision_function`, `summary`, `sample` and the saved `certificate`.

    Examples
    --------
    >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
    >>> bp.save(bp.Gaussian(problem, [2.0], 1.0), "model.npz")
    >>> bp.load("model.npz").predict([[0.5]]).tolist()
    ['yes']
    """
    content = Path(path).read_bytes()
    try:
        description, members = unpacked(content)
        if (version := int(description["format_version"])) <= FORMAT_VERSION:
            return opened(description, members, model)
    except OtherModel as error:
        raise ValueError(str(error)) from None
    except UNREADABLE as error:
        raise ValueError(f"{path} is not a saved posterior, or it is damaged.") from error
    raise ValueError(f"{path} has format version {version}. Upgrade bench-pacvb to open it.")


def opened(
    description: dict[str, Any], members: dict[str, np.ndarray], model: Function | None
) -> SavedPosterior:
    posterior = posterior_in(description, members, model)
    certificate = description["certificate"] and certificate_from(description["certificate"])
    if (preparation := description["preparation"]) is not None:
        preparation = Preparation.model_validate(preparation)
        posterior.units = preparation.units_for(posterior.problem)
    return SavedPosterior(posterior, certificate, preparation)


def posterior_in(
    description: dict[str, Any], members: dict[str, np.ndarray], model: Function | None
) -> Posterior:
    name, blank = description["problem"], description["blank"]
    refuse_if_missing(PROBLEMS, name, description.get("module"))
    options = dict(blank["options"])
    is_described = is_bundled(PROBLEMS.get(name)) and not isinstance(options.get("model"), Model)
    stored = options.get("model") if is_described else None
    if (model := recognised(stored, model)) is not None:
        refuse_if_missing(MODELS, options["model"]["name"], None)
        options["model"] = model
    built = problem(name, blank["inputs"], blank["labels"], **options)
    # Format 1 has no labelling.
    names = {key: tuple(values) for key, values in description.get("labelling", {}).items()}
    built = built.labelled(Ids(**names) if "rows" in names else ColumnNames(**names))
    return restored(built, description.get("posterior") or first_format(members))


def certificate_from(fields: dict[str, Any]) -> Certificate:
    return dataclasses.replace(Certificate(**fields), assumptions=tuple(fields["assumptions"]))
