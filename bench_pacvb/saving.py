"""Save a posterior as plain arrays and JSON, and load it to predict. No example is stored."""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from .atomic import write_atomically
from .bounds.certificate import Certificate
from .data.scaling import Scaling, with_ones
from .destinations import check_destination
from .files.reading import Reading
from .files.schema import Schema
from .posteriors.base import Posterior
from .posteriors.factorised import Factorised
from .posteriors.gaussian import Gaussian
from .posteriors.particles import Particles
from .posteriors.weights import Weights
from .problems.base import Problem, problem
from .problems.normal import Normal
from .registry import PROBLEMS

FORMAT_VERSION = 1
_UNREADABLE = (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


class Preparation(BaseModel):
    """How the rows of a file became the problem's inputs."""

    layout: Schema
    scaling: Scaling | None
    has_intercept: bool


class SavedPosterior:
    """What `load` returns. It predicts and draws. With no examples, it cannot be certified anew."""

    def __init__(
        self, posterior: Posterior, certificate: Certificate | None, preparation: Preparation | None
    ) -> None:
        self._posterior, self._preparation = posterior, preparation
        #: The certificate that it was saved with, if any.
        self.certificate = certificate
        self.mean, self.sample = posterior.mean, posterior.sample
        self.decision_function = posterior.decision_function
        self.predict, self.predict_proba = posterior.predict, posterior.predict_proba

    def predict_file(self, path: str | os.PathLike[str], **reading: Any) -> pd.DataFrame:
        """A row for each of the file's, indexed by its line. Any label column is ignored."""
        if (preparation := self._preparation) is None:
            raise ValueError("This posterior was fitted on arrays, not by `bench-pacvb fit`.")
        schema = preparation.layout
        columns = Reading(**reading).columns(Path(path), schema)
        inputs = schema.inputs(columns)
        if preparation.scaling is not None:
            inputs = preparation.scaling(inputs)
            inputs = with_ones(inputs) if preparation.has_intercept else inputs
        if self._posterior.problem.classes is None:
            results = {"score" if schema.classes else "prediction": self.predict(inputs)}
        else:
            results = {
                "prediction": np.array(schema.classes)[(self.predict(inputs) > 0).astype(int)],
                "score": self.decision_function(inputs),
                "positive_share": self.predict_proba(inputs)[:, 1],
            }
        table = pd.DataFrame(results, index=columns.table.cells.index.rename("line"))
        table.attrs["assumed"] = columns.table.notes
        return table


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
        The result of `fit` or `tune`.
    path
        A new file, or an earlier saved posterior. Any other file raises FileExistsError, and a
        read-only one PermissionError.
    certificate
        Kept with it, if given.
    force
        Also replace a file that is no saved posterior.

    Examples
    --------
    >>> bp.save(posterior, "model.npz", bp.certify(posterior))
    """
    check_destination(Path(path), is_saved_posterior, force=force, switch="force=True")
    save_prepared(posterior, Path(path), certificate, None)


def save_prepared(
    posterior: Posterior,
    path: Path,
    certificate: Certificate | None,
    preparation: Preparation | None,
) -> None:
    if not isinstance(posterior, Posterior):
        raise TypeError(f"save needs the result of bp.fit(...), not {type(posterior).__name__}.")
    inputs, labels, options = posterior.problem.blank()
    description = {
        "format_version": FORMAT_VERSION,
        "problem": PROBLEMS.name_of(type(posterior.problem)),
        "blank": {"inputs": inputs, "labels": labels, "options": options},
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
        return {"mean": posterior.mean, "root": posterior.as_normal().root}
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
    """Open a file from `save` or from `bench-pacvb fit --save`. It runs no code from the file."""
    try:
        with Path(path).open("rb") as stream:
            seekable = stream if stream.seekable() else io.BytesIO(stream.read())
            arrays = dict(np.load(seekable, allow_pickle=False))
        description = json.loads(arrays["description"].item())
        version = description["format_version"]
    except _UNREADABLE:
        raise ValueError(f"{path} is not a saved posterior, or it is damaged.") from None
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}. Upgrade bench-pacvb to open it.")
    blank, certificate, preparation = map(description.get, ("blank", "certificate", "preparation"))
    built = problem(description["problem"], blank["inputs"], blank["labels"], **blank["options"])
    return SavedPosterior(
        _restored(built, arrays),
        certificate
        and Certificate(**certificate | {"assumptions": tuple(certificate["assumptions"])}),
        preparation and Preparation.model_validate(preparation),
    )
