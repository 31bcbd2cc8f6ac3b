"""Write a report's files: results.csv, tables.tex, the figures and index.html."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2
import pandas as pd

from ..atomic import write_atomically
from ..runner.record import Record
from .latex import latex_tables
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
    grids = [(grid.caption, grid) for grid in headline]
    for case in summaries(table, brief=True):
        grids += [(f"{case.title}: {grid.caption or case.size}", grid) for grid in case.grids]
    write_atomically(directory / "tables.tex", latex_tables(grids).encode())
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
        machines=distinct(record.hardware for record in records if record.hardware),
        versions=distinct(record.versions for record in records),
        credits={record.cell.case.data: record.data_credit for record in records},
    )
    write_atomically(directory / "index.html", page.encode())


def distinct(descriptions: Iterable[Mapping[str, object]]) -> list[str]:
    lines = (", ".join(f"{key} {value}" for key, value in each.items()) for each in descriptions)
    return list(dict.fromkeys(lines))
