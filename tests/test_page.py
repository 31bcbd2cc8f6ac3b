"""The files of a report, drawn from made-up records; and the page, in a real browser."""

import json
import lzma
import shlex
import shutil
import subprocess

import made_up
import pandas as pd
import pytest
from made_up import record, store
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from test_report import Page
from typer.testing import CliRunner

import bench_pacvb as bp
from bench_pacvb.cli import app
from bench_pacvb.report.sections import load_sections
from bench_pacvb.runner.contents import SuiteRun, remember_run
from bench_pacvb.runner.store import Store

ODD = "=1+1 <b>|$\\bad{ 50%_[x] *é* 名"
QUOTED = "\"one\" 'two' &amp; </svg><b>"
BROWSERS = ("google-chrome", "chromium", "chromium-browser")
BROWSER = next(filter(None, map(shutil.which, BROWSERS)), None)


def call(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def add_suite(directory, name, records, head=""):
    text = f'{head}\nbackends = ["smc"]\ncases = [{{problem = "classification", data = "x"}}]'
    keys = [each.cell.key for each in records]
    remember_run(store(directory, records), SuiteRun(source=f"{name}.toml", text=text, cells=keys))


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Thirty backends in one suite, an awkward name, and a suite in which every cell failed."""
    directory = tmp_path_factory.mktemp("report")
    many = [
        record(f"chain-{k}", wall_time=1.5 ** (7 * k % 27), ess=k + 1, predictive_error=0.8**k)
        for k in range(27)
    ]
    many += [record("vb-full", bound_kl=1.0), record("smc", wall_time=100, predictive_error=0.001)]
    many.append(record(ODD, alarms=[QUOTED], predictive_error=0.01))
    head = 'figures = ["error_against_time", "bound_parts"]\nheadline = ["bound_kl"]'
    add_suite(directory, "many", many, head)
    add_suite(directory, "sizes", list(made_up.sizes()), 'figures = ["scaling"]')
    failures = [record(name, 0, {"data": ODD}, "failed", ODD) for name in ("smc", "vb-full")]
    add_suite(directory, "broken", failures)
    call("report", "--no-run", "--out", directory)
    return directory


def test_the_files_of_a_report(drawn):
    stems = ["broken-status_grid", "many-bound_parts", "many-error_against_time", "sizes-scaling"]
    figures = sorted(path.name for path in (drawn / "figures").iterdir())
    assert figures == [f"{stem}.{suffix}" for stem in stems for suffix in ("pdf", "png")]
    counts = pd.read_csv(drawn / "results.csv")["suite"].value_counts().to_dict()
    assert counts == {"many": 30, "sizes": 15, "broken": 2}

    bounds = pd.read_csv(drawn / "tables/many-bound_kl.csv", index_col="backend")["coins"]
    assert bounds[["smc", "chain-0", "vb-full"]].tolist() == ["0.200", "~0.200", "vacuous"]
    assert bounds[f"'{ODD}"] == "~0.200 !"
    source = (drawn / "tables/broken-unfinished.md").read_text(encoding="utf-8")
    tokens = MarkdownIt().enable("table").parse(source)
    texts = [[(part.type, part.content) for part in token.children or []] for token in tokens]
    assert texts.count([("text", ODD)]) == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_latex_table_compiles_and_fits_a_column(drawn, tmp_path):
    tables = "\n".join(rf"\input{{{path.name}}}" for path in (drawn / "tables").glob("*.tex"))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage[T1]{fontenc}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}\raggedright {tables}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "-interaction=nonstopmode"]
    command += [f"-output-directory={tmp_path}", str(tmp_path / "paper.tex")]
    done = subprocess.run(command, cwd=drawn / "tables", capture_output=True, encoding="latin-1")
    assert done.returncode == 0, done.stdout
    assert "many-cases.tex" in done.stdout
    assert "Overfull" not in done.stdout


@pytest.fixture
def browsed(drawn, tmp_path_factory):
    """The page alone in a folder, with no network. It must fetch nothing and raise nothing."""
    if BROWSER is None:
        pytest.skip("needs Chromium or Chrome")
    alone = tmp_path_factory.mktemp("alone") / "alone.html"
    shutil.copy(drawn / "index.html", alone)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page, faults, requests = browser.new_page(offline=True), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())
        yield page
        browser.close()
    assert (faults, requests) == ([], [alone.as_uri()])


def test_the_page_in_a_browser(browsed):
    """One test, so that the tests' workers start one browser between them."""
    check_tables(browsed)
    check_tooltips(browsed)
    check_legend(browsed)
    browsed.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (1400, 360):
        browsed.set_viewport_size({"width": width, "height": 800})
        assert browsed.evaluate("document.documentElement.scrollWidth") <= width
        check_layout(browsed, width)


def check_tables(page):
    assert page.locator("b").count() == 0
    text = page.inner_text("body")
    for shown in (
        "Abacus 3000",
        "jax 9.9.9",
        "--suite many.toml",
        "The bound is vacuous (1 or more)",
    ):
        assert shown in text

    case = page.locator("section[data-name=many] > details").first
    case.locator("summary").click()
    table = case.locator("table").first
    place = table.locator("thead th").all_inner_texts().index("time (s)")
    for is_descending in (False, True):
        table.get_by_role("button", name="time (s)").first.click()
        column = table.locator(f"tbody tr > :nth-child({place + 1})").all_inner_texts()
        times = list(map(float, column))
        assert len(times) == 30
        assert times == sorted(times, reverse=is_descending)

    rows = page.locator("tbody tr:visible")
    page.get_by_role("searchbox").fill("MANY chain-26")
    starts = [row.split()[0] for row in rows.all_inner_texts()]
    assert starts == ["coins", *["chain-26"] * 4]  # its verdict comes first
    page.get_by_role("searchbox").fill("no such thing")
    assert (rows.count(), page.get_by_text("No row matches").is_visible()) == (0, True)
    page.get_by_role("searchbox").fill("")
    assert rows.count() > 30


def scatter_of(page):
    return page.locator("figure", has_text="error in predictions against time")


def marker_of(page, method):
    """Chosen without a selector, in which the name would need quoting."""
    markers = scatter_of(page).locator(".axes > svg > g > use")
    owners = markers.evaluate_all("all => all.map(each => each.parentNode.dataset.method)")
    return markers.nth(owners.index(method))


def tooltip_at(page, target):
    target.hover(force=True)  # what is on top may be the panel itself
    return page.inner_text("#tip").split("\n")


def check_tooltips(page):
    lines = tooltip_at(page, marker_of(page, "smc"))
    assert {"classification on coins", "smc", "0.001", "100"} <= set(lines)
    assert {ODD, QUOTED, "0.01"} <= set(tooltip_at(page, marker_of(page, ODD)))
    row = page.locator(".rows [data-method=chain-3] > rect[data-tip]")
    assert {"chain-3", "~0.200", "~ an estimate"} <= set(tooltip_at(page, row))
    square = page.locator(".squares [data-method=smc] > rect")
    assert {"smc", "failed", ODD} <= set(tooltip_at(page, square))
    assert page.locator("b").count() == 0

    page.mouse.move(0, 0)
    assert page.is_hidden("#tip")
    panel = page.locator("section[data-name=sizes] .axes > svg").first
    for key, time in [("ArrowRight", "2.5"), ("ArrowRight", "25"), ("ArrowLeft", "2.5")]:
        panel.press(key)
        assert time in page.inner_text("#tip").split("\n")
    panel.press("Escape")
    assert page.is_hidden("#tip")

    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => each.id)")
    used = page.evaluate("[...document.querySelectorAll('use')].map(each => each.href.baseVal)")
    assert len(set(ids)) == len(ids)
    assert {name.removeprefix("#") for name in used} <= set(ids)


def check_legend(page):
    def faded():
        return scatter_of(page).evaluate(
            """figure => {
                figure.getAnimations({subtree: true}).forEach(each => each.finish());
                const markers = [...figure.querySelectorAll(".axes > svg > g:has(use)")];
                return markers.filter(each => getComputedStyle(each).opacity < 1).length;
            }"""
        )

    entries = scatter_of(page).get_by_role("button")
    assert (entries.count(), faded()) == (29, 0)
    entries.nth(3).click()
    entries.nth(4).hover()
    assert faded() == 27
    entries.nth(3).click()
    page.mouse.move(0, 0)
    assert faded() == 0


def check_layout(page, width):
    """The panel takes the width, its type keeps its size, and its marks stay at their values."""

    def middle(target):
        box = target.bounding_box()
        return box["x"] + box["width"] / 2

    scatter = scatter_of(page)
    assert scatter.locator(".axes").bounding_box()["width"] > 0.7 * width
    tick = scatter.locator(".ticks").get_by_text("100", exact=True)
    assert 11 < tick.bounding_box()["height"] < 18
    assert middle(marker_of(page, "smc")) == pytest.approx(middle(tick), abs=1)

    bars = page.locator(".rows")
    bar = bars.locator(".paths [data-method=smc] path").last.bounding_box()
    name = bars.locator(".names").get_by_text("smc", exact=True).bounding_box()
    assert name["y"] < bar["y"] + bar["height"] / 2 < name["y"] + name["height"]
    zero, one = (middle(bars.locator(".ticks").get_by_text(x, exact=True)) for x in "01")
    assert bar["x"] + bar["width"] == pytest.approx(zero + 0.2 * (one - zero), abs=3)


def test_several_suites_share_a_directory_and_the_page_tells_how_to_remake_it(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, backends in [
        ("one", ["vb-diagonal"]),
        ("two words", ["vb-diagonal", "vb-isotropic"]),
    ]:
        (tmp_path / f"{name}.toml").write_text(
            f"figures = []\nbaselines = false\nbackends = {backends}\n"
            'cases = [{problem = "classification", data = "glass"}]'
        )
    suites = ["--suite", tmp_path / "one.toml", "--suite", "two words.toml"]
    output = call("report", *suites, "--jobs", 0, "--out", tmp_path / "out", "--pack")
    assert "2 cells: 1 stored, 1 to run" in output
    assert len(list((tmp_path / "out/records").iterdir())) == 1
    assert bp.load_results("out")["suite"].tolist() == ["one", "two words", "two words"]
    assert len(bp.load_results("out", suite="one")) == 1

    page = (tmp_path / "out/index.html").read_bytes()
    assert str(tmp_path).encode() not in page
    text = Page(tmp_path / "out/index.html").text
    run, redraw = (line for line in text.splitlines() if "python -m" in line)
    assert "2 cells: 2 stored" in call("report", *shlex.split(run.partition(".report ")[2]))
    for path in tmp_path.glob("*.toml"):
        path.unlink()
    call("report", *shlex.split(redraw.partition(".report ")[2]))
    assert (tmp_path / "out/index.html").read_bytes() == page


def test_a_headline_has_the_number_and_the_marks_of_the_detailed_table(tmp_path):
    scores = [(-0.12, 1, 0.45001), (0.1, 2, 0.45002), (0.05, 30, 0.45003)]
    records = [
        record("smc", seed, log_z_error=error, wall_time=time, bound_kl=bound)
        for seed, (error, time, bound) in enumerate(scores)
    ]
    records.append(record("smc", 3, log_z_error=9, wall_time=99, bound_kl=0.1))
    head = 'figures = []\nbudget_seeds = [3]\nheadline = ["log_z_error", "wall_time", "bound_kl"]'
    add_suite(tmp_path, "one", records, head)
    (section,) = load_sections([tmp_path], pytest.fail)
    statistics = [grid.caption.partition(": ")[2].split()[0] for grid in section.opening]
    assert list(
        zip(statistics, (grid.rows[0].values[0] for grid in section.opening), strict=True)
    ) == [
        ("root", "0.095 (-0.120 to 0.100)"),
        ("median", "2.000 (1.000 to 30.000)"),
        ("mean", "0.451† ± 0.000"),
    ]
    detailed = {value for grid in section.brief_cases[0].grids for value in grid.rows[0].values}
    assert {"0.095", "2.000", "0.4501†"} <= detailed

    table = bp.load_results(tmp_path)
    assert table["is_budget_seed"].tolist() == [False, False, False, True]
    assert table["constant_beats_bound"].tolist() == [True, True, True, False]
    assert bp.figures.bound_parts(table).axes[0].texts[0].get_text() == "0.451†"


def test_a_redraw_removes_its_own_leftovers_and_nothing_else(tmp_path):
    add_suite(tmp_path, "one", [record("smc")], 'figures = []\nheadline = ["test_risk"]')
    call("report", "--no-run", "--out", tmp_path)
    (tmp_path / "tables/one-mine.tex").write_text("mine")
    assert (tmp_path / "tables/one-test_risk.tex").exists()
    add_suite(tmp_path, "one", [record("smc")], "figures = []")
    call("report", "--no-run", "--out", tmp_path)
    left = sorted(path.name for path in tmp_path.glob("tables/*.tex"))
    assert left == ["one-cases.tex", "one-mine.tex"]


def test_packing_loses_nothing_and_a_damaged_archive_is_named(tmp_path):
    records = Store(store(tmp_path, made_up.lams()))
    first = next(records.directory.iterdir())
    first.write_text(json.dumps(json.loads(first.read_text()) | {"from_a_later_release": 1}))
    before = records.latest()
    (records.directory / "torn.json").write_text("{")
    records.pack()
    (archive,) = set(records.directory.iterdir()) - {records.directory / "torn.json"}
    assert records.latest() == before
    assert b"from_a_later_release" in lzma.decompress(archive.read_bytes())

    (records.directory / "torn.json").unlink()
    records.add(record("vb-full"))
    assert len(bp.load_results(tmp_path)) == 7
    archive.write_bytes(archive.read_bytes()[:-20])
    with pytest.warns(UserWarning, match=archive.name):
        assert len(bp.load_results(tmp_path)) == 1


def test_load_results_refuses_what_it_cannot_read(drawn, tmp_path):
    for arguments, message in [
        ([], "one or more"),
        ([[drawn]], "separate"),
        ([tmp_path], "no rec"),
    ]:
        with pytest.raises(ValueError, match=message):
            bp.load_results(*arguments)
    with pytest.raises(ValueError, match="Did you mean 'sizes'"):
        bp.load_results(drawn, suite="size")
