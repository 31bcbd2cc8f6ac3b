"""The commands for users' own files: fit and predict."""

import json
from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from .._support.progress import display_paused, stage
from .common import Force, Plugins, command, console, console_beside, parsed_settings

_reading = partial(Option, rich_help_panel="Reading the file")
_column = partial(_reading, metavar="COLUMN")


def _not_empty(text: str | None) -> str | None:
    if text == "":
        raise typer.BadParameter("it must not be empty.")
    return text


File = Annotated[Path, Argument(help="CSV, TSV, xlsx, Parquet, ARFF, LIBSVM or ratings.")]
Header = Annotated[
    bool | None, _reading("--header/--no-header", help="Whether the first row holds names.")
]
Skip = Annotated[int, _reading(min=0, metavar="N", help="Lines to pass over at the start.")]
Separator = Annotated[
    str | None, _reading(metavar="TEXT", callback=_not_empty, help="What separates the cells.")
]
Decimal = Annotated[Literal[".", ","] | None, _reading(help="The decimal mark.")]
Sheet = Annotated[str | None, _reading(metavar="NAME", help="The sheet of a workbook.")]


def _chosen(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Those of a command's options that have these names and are set."""
    return {name: options[name] for name in names if options[name] is not None}


def fit(
    file: File,
    problem: Annotated[
        str | None, Option(help="classification, ranking, regression or factorization.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME", help="linear (the default), kernel, network, single-index, or yours."
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A setting of the model, like hidden=32,16."),
    ] = None,
    backend: Annotated[str | None, Option(help="By default, the VB that suits it.")] = None,
    loss: Annotated[
        str | None, Option(help="The loss to fit, such as hinge or cross-entropy.")
    ] = None,
    rank: Annotated[int | None, Option(help="A matrix's rank; 10 by default.")] = None,
    lam: Annotated[float | None, Option(help="λ; by default it is tuned.")] = None,
    class_weight: Annotated[
        str | None, Option(metavar="balanced", help="Give a rare class equal weight.")
    ] = None,
    informed: Annotated[
        bool | None,
        Option(
            "--informed/--no-informed",
            help="Centre the prior on a fit to the prior rows. On where a bound is possible.",
        ),
    ] = None,
    deploy: Annotated[
        Literal["mean", "draw"], Option(help="What predicts: the mean score, or a certified draw.")
    ] = "mean",
    on_class: Annotated[
        str | None, Option(metavar="LABEL", help="Also bound the error on this class.")
    ] = None,
    independent: Annotated[
        bool, Option("--independent", help="The rows are independent, though sorted by date.")
    ] = False,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Your own test rows, in place of a split.")
    ] = None,
    test_fraction: Annotated[float, Option(help="The share of rows kept for the test.")] = 0.2,
    prior_fraction: Annotated[
        float | None,
        Option(
            help="The prior's share of the other rows: 0.5 if informed (a matrix: 0.9), or 0.1."
        ),
    ] = None,
    eps: Annotated[float, Option(help="The chance that the certificate is false.")] = 0.05,
    seed: Annotated[int, Option(help="The seed of the split and of the fit.")] = 0,
    save: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Keep the model, for predict.")
    ] = None,
    force: Force = False,
    as_json: Annotated[bool, Option("--json", help="Print the answer as JSON.")] = False,
    label: Annotated[str | None, _column(help="The labels, by name or position from 1.")] = None,
    positive: Annotated[
        list[str] | None, _reading(metavar="LABEL", help="A class to set against the rest.")
    ] = None,
    label_range: Annotated[
        tuple[float, float] | None,
        _reading(
            metavar="LOW HIGH", help="Known in advance; real labels need it for a certificate."
        ),
    ] = None,
    drop: Annotated[list[str] | None, _column(help="Leave this column out.")] = None,
    keep: Annotated[list[str] | None, _column(help="Use this column as it is.")] = None,
    text: Annotated[list[str] | None, _column(help="Read this column as categories.")] = None,
    group: Annotated[
        str | None, _column(help="The patient, user or query that rows share, or none.")
    ] = None,
    missing: Annotated[
        list[str] | None, _reading(metavar="CODE", help="A code for a missing cell, like -999.")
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
    options = dict(locals())
    with command(plugins):
        from .._support.destinations import check_destination
        from ..data.reading.reading import Reading
        from ..interfaces.files.answer import plain_answer
        from ..interfaces.files.fit_file import Plan, fit_file
        from ..saving.archive import is_saved_posterior, save_prepared

        if save is not None:
            inputs = [file, test, *(plugins or [])]
            check_destination(save, is_saved_posterior, force=force, inputs=inputs)
        reading = Reading(**_chosen(options, Reading.model_fields))
        options["settings"] = parsed_settings(settings, "hidden=32")
        plan = Plan(**_chosen(options, (field.name for field in fields(Plan))))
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
    posterior: Annotated[Path, Argument(help="A file from fit --save.")],
    file: File,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="By default, standard output.")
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
        with stage(f"predicting {file}"):
            table = model.predict_file(
                file, header=header, skip=skip, separator=separator, decimal=decimal, sheet=sheet
            )
        for note in table.attrs["assumed"]:
            console(stderr=True).print(note)
        content = inert_csv(table.reset_index())
        with display_paused():
            if out is None:
                typer.echo(content, nl=False)
            else:
                check_destination(out, is_ours, force=force)
                write_atomically(out, content.encode())
