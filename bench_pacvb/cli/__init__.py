"""The command line. Each command imports what it needs, so that --help is instant."""

import typer

from .check import check
from .files import fit, predict
from .parts import list_names
from .references import references
from .suites import report, run

app = typer.Typer(
    help="Compare sampling with variational Bayes for PAC-Bayes Gibbs posteriors.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for function in (report, run, fit, predict, check, references):
    app.command()(function)
app.command("list")(list_names)
