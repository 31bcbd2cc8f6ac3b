"""Save a posterior as plain arrays and JSON, and load it to predict. No example is stored."""

import dataclasses
import io
import json
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .._support.atomic import write_atomically
from .._support.destinations import check_destination
from .._support.memory import memory_limit
from ..bounds.certificate import Certificate
from ..core.labelling import ColumnNames, Ids, Labelling, Positions
from ..core.problem import PROBLEMS, Problem, problem
from ..data.reading.preparation import Preparation
from ..distributions.normal import Normal
from ..posteriors.base import Posterior
from ..posteriors.draw import Draw
from ..posteriors.factorised import Factorised
from ..posteriors.gaussian import Gaussian
from ..posteriors.particles import Particles
from ..posteriors.weights import Weights
from .saved_posterior import SavedPosterior

FORMAT_VERSION = 2
# A changed byte in an archive can also ask for a password, another compression or a wild offset.
_UNREADABLE = (
    *(ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError, OSError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, SyntaxError),
)


def save(
    posterior: Posterior,
    path: str | os.PathLike[str],
    certificate: Certificate | None = None,
    *,
    force: bool = False,
) -> None:
    """Write what predictions need to an .npz file.

    Parameters
    ----------
    posterior
        The result of `fit` or `tune`, whose mean then predicts, or one draw from it.
    path
        A new file, or an earlier saved posterior. Any other file raises FileExistsError, and a
        read-only one PermissionError.
    certificate
        Kept with it, if given.
    force
        Also replace a file that is no saved posterior.

    Examples
    --------
    >>> one = posterior.draw(seed=0)
    >>> bp.save(one, "model.npz", bp.certify(one))
    """
    if not isinstance(posterior, Posterior):
        raise TypeError(f"save needs the result of bp.fit(...), not {type(posterior).__name__}.")
    if certificate and "this predictor" in certificate.about and not isinstance(posterior, Draw):
        raise ValueError(
            "This certificate is about one draw, but the posterior would predict by its mean. Save "
            "that draw, which for an estimator is its predictor_."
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
    inputs, labels, options = posterior.problem.without_examples()
    description = {
        "format_version": FORMAT_VERSION,
        "problem": PROBLEMS.name_of(type(posterior.problem)),
        "blank": {"inputs": inputs, "labels": labels, "options": options},
        "labelling": dataclasses.asdict(posterior.problem.labelling),
        "certificate": certificate and dataclasses.asdict(certificate),
        "preparation": preparation and preparation.model_dump(mode="json"),
    }
    stream = io.BytesIO()
    text = json.dumps(description, default=_plain)
    np.savez_compressed(stream, description=np.bytes_(text), **_arrays(posterior))
    write_atomically(path, stream.getvalue())


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise ValueError(f"{value!r} cannot be saved: labels must be numbers or text.")
    return value.tolist()


def _arrays(posterior: Posterior) -> dict[str, Any]:
    if isinstance(posterior, Gaussian):
        return {"mean": posterior.mean, "root": posterior.as_normal().covariance_factor}
    if isinstance(posterior, Weights):
        return {"log_weights": posterior.log_weights}
    if isinstance(posterior, Factorised):
        names = "row_means", "col_means", "row_covariances", "col_covariances"
        return dict(zip(names, [*posterior.means, *posterior.covariances], strict=True))
    return dict(zip(("theta", "weights"), posterior.weighted_points(), strict=True))


def _restored(blank: Problem, arrays: Any) -> Posterior:
    if "root" in arrays:
        return Gaussian.from_normal(blank, Normal(arrays["mean"], arrays["root"]))
    if "log_weights" in arrays:
        return Weights(blank, arrays["log_weights"])
    if "row_means" in arrays:
        parts = (
            [arrays[f"row_{part}"], arrays[f"col_{part}"]] for part in ("means", "covariances")
        )
        return Factorised(blank, *parts)
    return Particles(blank, arrays["theta"], np.log(arrays["weights"]))


def is_saved_posterior(path: Path) -> bool:
    """Only the description is read, since another's archive may be huge."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("description.npy") as stream:
            description = json.loads(np.load(stream, allow_pickle=False).item())
        return {"format_version", "problem", "blank"} <= set(description)
    except _UNREADABLE:
        return False


def load(path: str | os.PathLike[str]) -> SavedPosterior:
    """Open a file from `save` or from `bench-pacvb fit --save`. It runs no code from the file.

    Parameters
    ----------
    path
        A saved posterior of any release.

    Returns
    -------
    SavedPosterior
        With `predict`, `decision_function`, `summary`, `sample` and the saved `certificate`.

    Examples
    --------
    >>> bp.load("model.npz").predict(X)
    """
    damaged = ValueError(f"{path} is not a saved posterior, or it is damaged.")
    content = Path(path).read_bytes()
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > memory_limit():
                raise damaged
            arrays = dict(archive)
        description = json.loads(arrays["description"].item())
        version = int(description["format_version"])
        opened = None if version > FORMAT_VERSION else _opened(description, arrays)
    except _UNREADABLE:
        raise damaged from None
    if opened is None:
        raise ValueError(f"{path} has format version {version}. Upgrade bench-pacvb to open it.")
    return opened


def _opened(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> SavedPosterior:
    blank, certificate = description["blank"], description["certificate"]
    built = problem(description["problem"], blank["inputs"], blank["labels"], **blank["options"])
    posterior = _restored(built.labelled(_labelling(description.get("labelling"))), arrays)
    if certificate is not None:
        certificate = Certificate(
            **certificate | {"assumptions": tuple(certificate["assumptions"])}
        )
    if (preparation := description["preparation"]) is not None:
        preparation = Preparation.model_validate(preparation)
        posterior.units = preparation.units(blank["options"].get("centre", 0.0))
    return SavedPosterior(posterior, certificate, preparation)


def _labelling(fields: dict[str, list[str]] | None) -> Labelling:
    """Format 1 has none."""
    names = {key: tuple(values) for key, values in (fields or {}).items()}
    if "rows" in names:
        return Ids(**names)
    return ColumnNames(**names) if names.get("columns") else Positions()
