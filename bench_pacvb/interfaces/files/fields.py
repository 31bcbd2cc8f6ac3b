"""The fields of `bench-pacvb fit --json` that describe the file and the certificates."""

from typing import Any

import numpy as np

from ..._support.sparse_tables import stored_values
from ...data.reading.loading import Loaded
from .statements import Claims, Statement


def certificate_fields(claims: Claims, main: Statement) -> dict[str, Any]:
    pac_bayes = claims.pac_bayes()
    fields: dict[str, Any] = {"certificate": main.value, "eps": claims.eps}
    if (certificate := main.certificate) is None:
        fields["why_no_certificate"] = main.why_none
    else:
        shown = ("about", "bound", "n", "assumptions", "spent")
        fields |= {name: getattr(certificate, name) for name in shown}
    fields["pac_bayes"] = pac_bayes.value
    if pac_bayes.certificate is None:
        fields["why_no_pac_bayes"] = pac_bayes.why_none
    else:
        fields["kl"] = pac_bayes.certificate.kl
        fields["pac_bayes_assumptions"] = pac_bayes.certificate.assumptions
    if pac_bayes.estimate is not None:
        fields["estimate"] = pac_bayes.estimate
    return fields


def file_fields(loaded: Loaded) -> dict[str, Any]:
    dataset, schema = loaded.dataset, loaded.schema
    counts = [int((dataset.labels == code).sum()) for code in schema.class_codes]
    return {
        "rows": len(dataset.labels),
        "groups": None if dataset.groups is None else len(np.unique(dataset.groups)),
        "features": len(schema.features),
        "missing_cells": int(np.isnan(stored_values(dataset.inputs)).sum()),
        "label": schema.label,
        "class_counts": schema.classes and dict(zip(schema.classes, counts, strict=True)),
        "positive_class": schema.classes[1] if schema.classes and len(counts) == 2 else None,
        "assumed": loaded.notes,
    }
