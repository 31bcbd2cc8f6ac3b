"""Display names, and the pair that a verdict compares."""

import io

import pandas as pd
import pytest
from made_up import record, store
from test_report import Page
from test_verdicts import ladder

import bench_pacvb as bp
from bench_pacvb.report.cards import cards
from bench_pacvb.report.folder import ReportFolder
from bench_pacvb.report.results import results_table
from bench_pacvb.report.sections import load_sections
from bench_pacvb.report.verdicts import verdicts
from bench_pacvb.report.wording import verdict_grid
from bench_pacvb.report.write import write_report
from bench_pacvb.runner.cell import Case
from bench_pacvb.runner.contents import SuiteRun, remember_run
from bench_pacvb.runner.suite import parsed_suite

ODD = r"=1+1 <b>$\bad{x} 50%_ ../y"
CASE = '[[cases]]\nproblem = "classification"\ndata = "glass"\n'


def compared(*names, compare=(), **families):
    records = [
        record(name, extra={"family": families[name]} if name in list(families) else {})
        for name in names
    ]
    return [(each.first, each.second) for each in verdicts(results_table(records), compare)]


def section_of(directory, text, records):
    keys = [each.cell.key for each in records]
    remember_run(store(directory, records), SuiteRun(source="mine.toml", text=text, cells=keys))
    return load_sections([directory], pytest.fail)[0]


@pytest.mark.parametrize("family", ["other", "MCMC", "SMC", "Online", "Truth", "Baseline"])
def test_a_users_backend_is_in_the_verdict_whatever_its_family(family):
    assert compared("smc", "vb-full", "mine", mine=family) == [("vb-full", "mine")]


def test_the_opponent_is_of_the_other_kind_if_one_ran():
    assert compared("smc", "vb-full", "mine", mine="VB") == [("mine", "smc")]
    assert compared("vb-full", "mine", mine="VB") == [("vb-full", "mine")]
    assert compared("smc", "mine", "constant") == [("smc", "mine")]
    assert compared("vb-full", "a", "b") == [("vb-full", "a"), ("vb-full", "b")]
    assert compared("a", "b") == [("a", "b")]
    assert compared("mine", "constant") == []


def test_the_suite_chooses_the_pair():
    short = {"name": "smc", "effort": 0.1}
    ran = "smc", short, "vb-full", "mala", "mine"
    assert compared(*ran, compare=["smc", "mala"]) == [("smc", "mala")]
    assert compared(*ran, compare=["smc", "smc (effort=0.1)"]) == [("smc", "smc (effort=0.1)")]
    assert compared(*ran, compare=["smc", "nuts"]) == []


def test_the_words_name_the_two_methods_and_no_time_rests_on_a_users_alarm():
    other = {"family": "other"}
    records = [
        each.model_copy(update=other) if each.cell.method.name == "mine" else each
        for each in ladder(name="mine")
    ]
    found = list(verdicts(results_table(records)))
    assert "A cost is vb-full's score less mine's" in verdict_grid(found).caption
    (card,) = cards(found, [])
    assert card.sentences.startswith("mine matches vb-full's bound in about 20 times the time")
    assert "only an estimate for mine" in card.sentences
    stuck = results_table([record("vb-full"), record("mine", alarms=["stuck"], extra=other)])
    assert verdict_grid(list(verdicts(stuck))).rows[0].values[-1] == "an alarm was raised"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('compare = ["smc", "vb-ful"]\nbackends = ["smc", "vb-full"]', "Did you mean 'vb-full'"),
        ('compare = ["smc"]\nbackends = ["smc"]', "compare: List should have at least 2"),
        ('compare = ["smc", "S"]\nbackends = [{name = "smc", display_name = "S"}]', "different"),
        ('compare = ["smc", "mala"]\nbackends = ["mala", {name = "smc", tune = "cv"}]', "tuning"),
        ('backends = [{name = "smc", display_name = " "}]', "display_name: a display name must"),
        (
            'backends = [{name = "smc", display_name = "A"}, '
            '{name = "smc", effort = 2.0, display_name = "B"}]',
            "smc has two display names",
        ),
    ],
)
def test_a_slip_is_named_before_anything_runs(text, message):
    with pytest.raises(ValueError, match=message):
        parsed_suite(f"{text}\n{CASE}", "mine.toml")


def test_a_display_name_changes_no_key_and_no_record():
    plain = parsed_suite(f'backends = ["smc"]\n{CASE}', "a.toml")
    named = f'backends = [{{name = "smc", display_name = "S"}}]\n{CASE}display_name = "G"'
    before, after = (
        [(cell.key, cell.model_dump_json()) for cell, _ in suite.cells()]
        for suite in (plain, parsed_suite(named, "a.toml"))
    )
    assert before == after
    assert "display_name" not in after[0][1]


def test_display_names_stay_text_in_every_file(tmp_path):
    text = (
        f"figures = []\ncompare = ['{ODD}', 'smc']\n"
        f"backends = ['smc', {{name = 'mala', display_name = '{ODD}'}}]\n"
        f"{CASE}display_name = '@{ODD}'"
    )
    records = [record(name, 0, {"data": "glass"}) for name in ("smc", "mala")]
    write_report([section_of(tmp_path, text, records)], ReportFolder(tmp_path), [])
    page = Page(tmp_path / "index.html")
    assert f"{ODD} against smc" in page.text
    assert "b" not in page.tags
    files = {path.name: path.read_text("utf-8") for path in tmp_path.glob("tables/*")}
    assert {name.partition(".")[0] for name in files} >= {"mine-cases", "mine-verdicts"}
    verdict = pd.read_csv(io.StringIO(files["mine-verdicts.csv"])).iloc[0]
    assert verdict[["case", "first / second"]].tolist() == [f"'@{ODD}", f"'{ODD} / smc"]
    for name in (name for name in files if name.endswith(".tex")):
        assert r"\textbackslash{}bad\{x\}" in files[name]
        assert r"\bad" not in files[name]
    results = pd.read_csv(tmp_path / "results.csv").set_index("method")
    assert results.loc["mala", ["method_name", "case_name"]].tolist() == [f"'{ODD}", f"'@{ODD}"]
    figure = bp.figures.bound_parts(bp.load_results(tmp_path))
    figure.savefig(io.BytesIO(), format="pdf")
    assert figure.axes[0].get_title("right") == f"@{ODD}"
    assert ODD in [" ".join(each.get_text().split()) for each in figure.axes[0].get_yticklabels()]


def test_a_name_holds_for_each_value_of_a_list_of_options():
    text = f"backends = ['smc']\n{CASE}display_name = 'G'\noptions = {{prior_variance = [1, 2]}}"
    cases = [
        Case(problem="classification", data="glass", options={"prior_variance": value})
        for value in (1, 2, 3)
    ]
    named = parsed_suite(text, "a.toml").display_names().of_cases(cases)
    assert list(named.values()) == [("G", "prior_variance=1"), ("G", "prior_variance=2")]


def test_namesakes_are_never_pooled_and_named_cases_still_make_a_curve(tmp_path):
    text = (
        "backends = ['smc', {name = 'mala', display_name = 'smc'}]\n"
        f"{CASE}display_name = 'Glass'\nlam = [1.0, 2.0, 3.0]"
    )
    records = [
        record(name, 0, {"data": "glass", "lam": lam}, lam=lam)
        for lam in (1.0, 2.0, 3.0)
        for name in ("smc", "mala", {"name": "mala", "effort": 0.5})
    ]
    cases = section_of(tmp_path, text, records).brief_cases
    assert [case.title for case in cases] == [f"Glass (lam={lam}.0)" for lam in (1, 2, 3)]
    assert [row.label for row in cases[0].grids[0].rows] == ["smc", "smc: mala", "smc (effort=0.5)"]
    assert bp.figures.along_lambda(bp.load_results(tmp_path)).axes[0].get_title() == "Glass"
