"""Which figures of the manual come from which records of the reference run.

A test compares them. After a new run, `python -m reports.quotes` writes the new figures into the
pages and lists what it changed, so that the sentences around them can be read again.
"""

from . import accuracy, holdout, overview, performance, results
from .page import Page
from .records import Run

_PAGES = {
    "README.md": overview.readme,
    "reports/README.md": overview.durations,
    "docs/findings/results.md": results.quote,
    "docs/findings/holdout.md": holdout.quote,
    "docs/findings/accuracy.md": accuracy.quote,
    "docs/findings/performance.md": performance.quote,
}


def corrected_pages(run: Run) -> list[Page]:
    pages = []
    for name, quote in _PAGES.items():
        pages.append(page := Page.read(name))
        quote(page, run)
    return pages
