"""Write a report's files: results.csv, the figures and index.html."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2
import pandas as pd

from ..runner.record import Record
from ..runner.store import write_atomically
from .pictures import pictures
from .results import as_csv
from .summary import LEGEND, Grid, summaries

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bench_pacvb.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()


def write_report(
    title: str,
    table: pd.DataFrame,
    headline: Sequence[Grid],
    records: Sequence[Record],
    directory: Path,
) -> None:
    write_atomically(directory / "results.csv", as_csv(table).encode())
    figures = pictures(table)
    for figure in figures:
        write_atomically(directory / f"{figure.name}.png", figure.png)
    page = _TEMPLATES.get_template("index.html").render(
        title=title,
        legend=LEGEND,
        headline=headline,
        counts=table["status"].value_counts().to_dict(),
        cases=list(summaries(table, brief=False)),
        figures=figures,
        machines=distinct(record.hardware for record in records),
        versions=distinct(record.versions for record in records),
        credits={record.cell.case.data: record.data_credit for record in records},
    )
    write_atomically(directory / "index.html", page.encode())


def distinct(descriptions: Iterable[Mapping[str, object]]) -> list[str]:
    lines = (", ".join(f"{key} {value}" for key, value in each.items()) for each in descriptions)
    return list(dict.fromkeys(lines))
