"""The figures that the README and the findings quote, against the reference run's records."""

import pytest
from quotes import corrected_pages
from quotes.page import Figure, Page
from quotes.records import Run


@pytest.fixture(scope="module")
def run():
    return Run()


def test_the_quoted_figures_are_those_of_the_records(run):
    changes = [change for page in corrected_pages(run) for change in page.changes]
    assert changes == [], "`python -m reports.quotes` corrects them"


def test_the_default_report_has_no_gap_no_alarm_and_no_useless_certificate(run):
    cells = run.sections["quick"].every_cell
    assert set(cells["status"]) == {"ok"}
    assert {"MCMC", "Langevin", "SMC", "VB"} <= set(cells["family"])
    assert not any(cells["alarms"])
    certified = cells[cells["bound_status"] == "certified"]
    assert certified["case"].nunique() == 4
    assert (certified["bound_kl"] < certified["constant_risk"]).all()


def test_a_wrong_figure_is_corrected_with_the_decimals_that_it_had():
    page = Page("a.md", "Not 7.\n\nIt is `f(2)` 0.12 ! [0.5], 64-32-10 or −1,000: met, 0.30.\n")
    page.quote("It\nis", Figure(0.121, is_bound=True), ..., -1234.4, False, 0.304)
    assert page.text == "Not 7.\n\nIt is `f(2)` 0.13 [0.5], 64-32-10 or −1,234: missed, 0.30.\n"
    assert len(page.changes) == 3


@pytest.mark.parametrize("words", ["It is", "It was"])
def test_a_figure_that_has_left_its_paragraph_is_missed(words):
    with pytest.raises(LookupError, match=r"a\.md:1"):
        Page("a.md", "It is 1.\n\nIt has 2.\n").quote(words, 1.0, 2.0)
