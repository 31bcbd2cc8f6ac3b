"""The result of `bench-pacvb fit`, in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...bounds.printing import confidence, rounded_up
from ...bounds.registry import bound_named
from .confusion import confusion_table

_MODEL = {"mean": "the posterior mean", "draw": "one draw from the posterior"}
_NONLINEAR_MODEL = _MODEL | {"mean": "the posterior mean of the score"}
_SHOWN_CLASSES = 12


def plain_answer(answer: Mapping[str, Any]) -> str:
    return "\n".join([*_data(answer), "", *_result(answer), *_confusion(answer)])


def _data(answer: Mapping[str, Any]) -> Iterator[str]:
    yield "{rows} rows, {features} features and {missing_cells} missing cells.".format(**answer)
    if counts := answer["class_counts"]:
        shown = [f"{name!r} {count}" for name, count in counts.items()]
        yield "Classes: " + ", ".join([*shown[:_SHOWN_CLASSES], "…"][: len(shown)]) + "."
    yield from (f"- {note}" for note in answer["assumed"])
    uses = "inform the prior" if answer["informed"] else "fill gaps"
    yield (
        f"{answer['prior_rows']} rows set the scale and {uses}, {answer['train_rows']} train and "
        f"{answer['test_rows']} test."
    )


def _result(answer: Mapping[str, Any]) -> Iterator[str]:
    loss, scores = _loss(answer), answer["deployed"]
    if answer["model"] in ("linear", None):
        yield "{problem} by {backend}, at λ = {lam:.4g}.".format(**answer)
        yield f"The model is {_MODEL[answer['deploy']]}."
    else:
        yield "{problem} with the {model} model by {backend}, at λ = {lam:.4g}.".format(**answer)
        yield f"The model is {_NONLINEAR_MODEL[answer['deploy']]}."
    yield from _certificate(answer, loss)
    if "test_error_mean" in scores:
        yield f"On the test rows, its {loss} is {scores['test_error_mean']:.4f}."
    if "test_rmse" in scores:
        yield f"Its root mean square error on the test rows is {scores['test_rmse']:.4g}."
    if answer["constant_risk"] is not None:
        yield f"A constant predictor has {answer['constant_risk']:.4f} on the training rows."
    yield from _on_class(answer)
    yield from _pac_bayes(answer, loss)
    yield from _same_rows_holdout(answer)
    yield from (f"Alarm: {alarm}." for alarm in answer["alarms"])


def _confusion(answer: Mapping[str, Any]) -> Iterator[str]:
    if len(classes := list(answer["class_counts"] or ())) > 2:
        yield ""
        yield from confusion_table(classes, answer["confusion"])


def _loss(answer: Mapping[str, Any]) -> str:
    if answer["problem"] == "ranking":
        loss = "share of misordered pairs (1 − AUC)"
    else:
        loss = "error rate" if answer["class_counts"] else "scaled mean squared error"
    return f"{loss}, averaged over groups," if answer["groups"] else loss


def _certificate(answer: Mapping[str, Any], loss: str) -> Iterator[str]:
    if (value := answer["certificate"]) is None:
        yield f"No certificate: {answer['why_no_certificate']}."
        return
    examples = "groups" if answer["groups"] else "rows"
    source = "PAC-Bayes bound"
    if bound_named(answer["bound"]).subject.uses_test:
        source = f"{answer['bound']} bound, from the test {examples}"
    yield (
        f"Certificate: with probability {confidence(answer['eps'])}, this model's true {loss} "
        f"is at most {rounded_up(value)}, if the {examples} are independent and drawn alike "
        f"({source})."
    )
    if not answer["class_counts"]:
        yield "That is the squared error over the square of the label range."
    if value >= answer["constant_risk"]:
        yield "That is vacuous." if value >= 1 else "That is no better than a constant predictor."


def _on_class(answer: Mapping[str, Any]) -> Iterator[str]:
    if (part := answer.get("on_class")) is None:
        return
    if part["certificate"] is None:
        yield f"No certificate on the class {part['class']!r}: {part['why_no_certificate']}."
    else:
        yield (
            f"On the class {part['class']!r}, with probability {confidence(answer['eps'])} by "
            f"itself, its true error rate is at most {rounded_up(part['certificate'])}."
        )


def _same_rows_holdout(answer: Mapping[str, Any]) -> Iterator[str]:
    if (rival := answer.get("same_rows_holdout")) is not None:
        verdict = "lower" if rival < answer["pac_bayes"] else "no lower"
        yield (
            f"Another model, fitted to most of the same rows and bounded on the rest, gets "
            f"{rounded_up(rival)}, which is {verdict} than PAC-Bayes. To keep the lower of two "
            "bounds, halve --eps."
        )
    elif (reason := answer.get("why_no_same_rows_holdout")) is not None:
        yield f"There is no holdout bound from the same rows to compare with, as {reason}."


def _pac_bayes(answer: Mapping[str, Any], loss: str) -> Iterator[str]:
    if "estimate" in answer:
        yield f"The PAC-Bayes bound is only estimated, at {rounded_up(answer['estimate'])}."
    elif answer["deploy"] == "mean" and answer["pac_bayes"] is not None:
        yield (
            f"PAC-Bayes certificate, which is about a random draw from the posterior and not about "
            f"this model: its true {loss} is at most {rounded_up(answer['pac_bayes'])} on average "
            f"({answer['test_risk']:.4f} on the test rows). --deploy draw certifies one draw."
        )
