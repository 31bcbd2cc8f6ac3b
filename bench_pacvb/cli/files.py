"""The commands for users' own files: fit and predict."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from .common import Force, Plugins, command, console, console_beside


def _reading(*names: str, **keywords: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Reading the file", **keywords)


File = Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, Parquet, ARFF, LIBSVM or ratings.")]
Header = Annotated[
    bool | None, _reading("--header/--no-header", help="Whether the first row holds names.")
]
Skip = Annotated[int, _reading(min=0, metavar="N", help="Lines to pass over at the start.")]
Separator = Annotated[str | None, _reading(metavar="TEXT", help="What parts the cells.")]
Decimal = Annotated[str | None, _reading(metavar=".|,", help="The decimal mark.")]
Sheet = Annotated[str | None, _reading(metavar="NAME", help="The sheet of a workbook.")]
_COLUMNS = {"metavar": "COLUMN"}


def _layout(
    header: bool | None, skip: int, separator: str | None, decimal: str | None, sheet: str | None
) -> dict[str, Any]:
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , and not {decimal!r}.")
    if separator == "":
        raise ValueError("--separator must not be empty.")
    return {
        "header": header,
        "skip": skip,
        "separator": separator,
        "decimal": decimal,
        "sheet": sheet,
    }


def fit(
    file: File,
    problem: Annotated[
        str | None, typer.Option(help="classification, ranking, regression or factorization.")
    ] = None,
    backend: Annotated[str | None, typer.Option(help="By default, the VB that suits it.")] = None,
    loss: Annotated[str | None, typer.Option(help="The loss to fit, such as hinge.")] = None,
    rank: Annotated[int | None, typer.Option(help="For a matrix; 10 by default.")] = None,
    lam: Annotated[float | None, typer.Option(help="λ; by default it is tuned.")] = None,
    class_weight: Annotated[
        str | None, typer.Option(metavar="balanced", help="Give a rare class equal weight.")
    ] = None,
    informed: Annotated[
        bool | None,
        typer.Option(
            "--informed/--no-informed",
            help="Centre the prior on a fit to the prior rows. On, if there can be a bound.",
        ),
    ] = None,
    deploy: Annotated[
        Literal["mean", "draw"],
        typer.Option(help="The model: the posterior mean, or one certified draw."),
    ] = "mean",
    on_class: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Also bound the error on this class.")
    ] = None,
    independent: Annotated[
        bool, typer.Option("--independent", help="The rows are, though in the order of a date.")
    ] = False,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own test rows, in place of a split.")
    ] = None,
    test_fraction: Annotated[float, typer.Option(help="Of all rows.")] = 0.2,
    prior_fraction: Annotated[
        float | None,
        typer.Option(help="Of the rows that do not test: 0.5 for an informed prior, else 0.1."),
    ] = None,
    eps: Annotated[float, typer.Option(help="The chance that the certificate is false.")] = 0.05,
    seed: Annotated[int, typer.Option(help="For the split and the fit.")] = 0,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.npz", help="Keep the model, for predict.")
    ] = None,
    force: Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
    label: Annotated[
        str | None, _reading(help="By name, or by position from 1.", **_COLUMNS)
    ] = None,
    positive: Annotated[
        list[str] | None, _reading(metavar="LABEL", help="A class to set against the rest.")
    ] = None,
    label_range: Annotated[
        tuple[float, float] | None,
        _reading(
            metavar="LOW HIGH", help="Known in advance; real labels need it for a certificate."
        ),
    ] = None,
    drop: Annotated[list[str] | None, _reading(help="Leave it out.", **_COLUMNS)] = None,
    keep: Annotated[list[str] | None, _reading(help="Use it as it is.", **_COLUMNS)] = None,
    text: Annotated[list[str] | None, _reading(help="Read it as categories.", **_COLUMNS)] = None,
    group: Annotated[
        str | None,
        _reading(help="The patient, user or query that rows share, or none.", **_COLUMNS),
    ] = None,
    missing: Annotated[
        list[str] | None, _reading(metavar="CODE", help="It marks a missing cell, as -999 may.")
    ] = None,
    drop_unlabelled: Annotated[
        bool, _reading("--drop-unlabelled", help="Leave out the rows that have no label.")
    ] = False,
    header: Header = None,
    skip: Skip = 0,
    separator: Separator = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    plugins: Plugins = None,
) -> None:
    """Fit a posterior to your file, and certify it."""
    with command(plugins):
        from .._support.destinations import check_destination
        from ..data.reading.reading import Reading
        from ..interfaces.files.answer import plain_answer
        from ..interfaces.files.fit_file import Plan, fit_file
        from ..saving.archive import is_saved_posterior, save_prepared

        if save is not None:
            inputs = [file, test, *(plugins or [])]
            check_destination(save, is_saved_posterior, force=force, inputs=inputs)
        reading = Reading(
            label=label,
            positive=positive or [],
            label_range=label_range,
            drop=drop or [],
            keep=keep or [],
            text=text or [],
            group=group,
            missing=missing or [],
            drop_unlabelled=drop_unlabelled,
            **_layout(header, skip, separator, decimal, sheet),
        )
        plan = Plan(
            problem=problem,
            backend=backend,
            loss=loss,
            rank=rank,
            lam=lam,
            class_weight=class_weight,
            informed=informed,
            deploy=deploy,
            on_class=on_class,
            independent=independent,
            test=test,
            test_fraction=test_fraction,
            prior_fraction=prior_fraction,
            eps=eps,
            seed=seed,
        )
        fitted = fit_file(file, reading, plan)
        console_beside(save).print(
            json.dumps(fitted.answer, indent=1) if as_json else plain_answer(fitted.answer)
        )
        if save is not None:
            check_destination(save, is_saved_posterior, force=force)
            save_prepared(fitted.model, save, fitted.certificate, fitted.preparation)
            if fitted.preparation.layout.task == "entries":
                console(stderr=True).print(
                    f"{save} lists the training entries' ids, which a matrix needs to predict."
                )


def predict(
    posterior: Annotated[Path, typer.Argument(help="A file from fit --save.")],
    file: File,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="By default, standard output.")
    ] = None,
    force: Force = False,
    header: Header = None,
    skip: Skip = 0,
    separator: Separator = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    plugins: Plugins = None,
) -> None:
    """Predict each row of a new file, as CSV."""
    with command(plugins):
        from .._support.atomic import write_atomically
        from .._support.destinations import check_destination
        from .._support.escaping import inert_csv
        from ..data.reading.predictions import is_predictions
        from ..saving.archive import load

        model = load(posterior)
        is_ours = partial(is_predictions, model.schema)
        if out is not None:
            check_destination(out, is_ours, force=force, inputs=[posterior, file, *(plugins or [])])
        table = model.predict_file(file, **_layout(header, skip, separator, decimal, sheet))
        for note in table.attrs["assumed"]:
            console(stderr=True).print(note)
        content = inert_csv(table.reset_index())
        if out is None:
            typer.echo(content, nl=False)
        else:
            check_destination(out, is_ours, force=force)
            write_atomically(out, content.encode())
