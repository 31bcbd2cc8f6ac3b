"""The result of `bench-pacvb fit`, in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..bounds.printing import confidence, rounded_up

_LOSS = {"classification": "error rate", "ranking": "share of misordered pairs (1 − AUC)"}


def plain_answer(answer: Mapping[str, Any]) -> str:
    return "\n".join([*_data(answer), "", *_result(answer)])


def _data(answer: Mapping[str, Any]) -> Iterator[str]:
    yield "{rows} rows, {features} features and {missing_cells} missing cells.".format(**answer)
    if counts := answer["class_counts"]:
        yield "Classes: " + ", ".join(f"{name!r} {count}" for name, count in counts.items()) + "."
    yield from (f"- {note}" for note in answer["assumed"])
    yield (
        "{prior_rows} rows set the scale and fill gaps, {train_rows} train and {test_rows} test."
    ).format(**answer)


def _result(answer: Mapping[str, Any]) -> Iterator[str]:
    loss = _LOSS.get(answer["problem"], "error rate" if answer["class_counts"] else None)
    has_range = answer["constant_risk"] is not None
    loss = loss or "mean squared error" + ", over the squared label range," * has_range
    yield "{problem} by {backend}, at λ = {lam:.4g}.".format(**answer)
    yield f"On the test rows, the {loss} is {answer['test_risk']:.4f} for a drawn predictor."
    if "test_rmse" in answer:
        yield f"The posterior mean has a root mean square error of {answer['test_rmse']:.4g}."
    else:
        yield f"For the posterior mean it is {answer['test_error_mean']:.4f}."
    if has_range:
        yield f"A constant predictor has {answer['constant_risk']:.4f} on the training rows."
    if (value := answer["certificate"]) is None:
        yield f"No certificate: {answer['why_no_certificate']}."
        if "estimate" in answer:
            yield f"Its estimate of the bound is {rounded_up(answer['estimate'])}."
    else:
        yield (
            f"Certificate: with probability {confidence(answer['eps'])}, the true {loss} of a "
            f"drawn predictor is at most {rounded_up(value)}, if the rows are independent and "
            "drawn alike."
        )
        if value >= answer["constant_risk"]:
            yield "That is vacuous." if value >= 1 else "That is no better than the constant."
    yield from (f"Alarm: {alarm}." for alarm in answer["alarms"])
