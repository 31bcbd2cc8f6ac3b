"""`python -m bench_pacvb.report`."""

import typer

from ..cli.suites import report

if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(report)
    app()
