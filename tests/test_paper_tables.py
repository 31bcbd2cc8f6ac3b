"""The tables for a paper: which entry is bold, what the legend says, and how pdflatex sets them."""

import re
import shutil
import subprocess

import pytest
from made_up import HARDWARE, record, store

from bench_pacvb.report.exports import exported, table_files
from bench_pacvb.report.grid import Grid, Row
from bench_pacvb.report.results import SCORES, results_table
from bench_pacvb.report.score_names import heading_of
from bench_pacvb.report.sections import load_sections
from bench_pacvb.report.summary import summaries
from bench_pacvb.runner.contents import SuiteRun, remember_run

ODD = "=1+1 <b>|$\\bad{ 50%_[x] *é* 名 #1 ^~ -- \\fi ł θ"
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def bold(records, heading):
    """The methods whose entry under this heading is bold, in the tables of the one case."""
    (case,) = summaries(results_table(records), brief=False)
    (grid,) = (grid for grid in case.grids if heading in grid.headings)
    return {row.label for row in grid.rows if grid.headings.index(heading) in row.best}


def section_of(directory, records, head=""):
    text = f'{head}\nbackends = ["smc"]\ncases = [{{problem = "classification", data = "x"}}]'
    keys = [each.cell.key for each in records]
    remember_run(store(directory, records), SuiteRun(source="mine.toml", text=text, cells=keys))
    return load_sections([directory], pytest.fail)[0]


def test_only_a_whole_certificate_is_the_best_bound_and_an_alarm_does_not_void_it():
    bounds = {"mala": 0.1, "vb-full": 0.3, "vb-diagonal": 1.0}
    records = [record(name, seed, bound_kl=bounds[name]) for name in bounds for seed in (0, 1)]
    records += [record("vb-flow", 0, bound_kl=0.05), record("vb-flow", 1, status="timeout")]
    assert bold(records, "kl bound") == {"vb-full"}
    records += [record("smc", seed, alarms=["stuck"], bound_kl=0.2) for seed in (0, 1)]
    assert bold(records, "kl bound") == {"smc"}
    assert bold([record("mala"), record("vb-full", bound_kl=1.0)], "kl bound") == set()


def test_each_score_has_its_own_direction_or_none():
    records = [
        record("smc", test_risk=0.1, test_auc=0.7, kl=3, metric_mine=1),
        record("vb-full", test_risk=0.2, test_auc=0.8, kl=4, metric_mine=2),
        record("mala", alarms=["stuck"], test_risk=0.01, test_auc=0.99),
    ]
    assert bold(records, "test risk") == {"smc"}
    assert bold(records, "test AUC") == {"vb-full"}
    assert bold(records, "KL") == bold(records, "user's metric mine") == set()


def test_values_that_print_alike_are_bold_alike():
    bounds = {"smc": 0.20001, "vb-full": 0.20009, "vb-diagonal": 0.20011}  # rounded up
    records = [record(name, bound_kl=bound) for name, bound in bounds.items()]
    assert bold(records, "kl bound") == {"smc", "vb-full"}


def test_a_baseline_competes_in_error_but_not_in_time():
    records = [record("smc", wall_time=2), record("vb-full", wall_time=1)]
    records.append(record("constant", test_error_mean=0.05, wall_time=0.001))
    assert bold(records, "test error of the mean") == {"constant"}
    assert bold(records, "time (s)") == {"vb-full"}


def test_times_are_compared_on_one_machine_only():
    elsewhere = {"hardware": HARDWARE | {"cores": 64}}
    records = [record("smc", wall_time=2), record("vb-full", wall_time=3)]
    records.append(record("mala", extra=elsewhere, wall_time=0.1))
    assert bold(records, "time (s), machine A") == {"smc"}
    assert bold(records, "time (s), machine B") == set()


def test_another_loss_has_the_same_risk_but_another_posterior_and_weights_have_neither():
    hinge = {"name": "vb-full", "options": {"loss": "hinge"}}
    weighted = {"name": "vb-full", "options": {"class_weight": "balanced"}}
    records = [record("smc", log_z_error=0.5), record("vb-full", log_z_error=-2)]
    records += [record(hinge, test_risk=0.1, log_z_error=0.1), record(weighted, test_risk=0.01)]
    assert bold(records, "test risk") == {"vb-full (loss=hinge)"}
    assert bold(records, "error in log Z") == {"smc"}


@pytest.mark.parametrize(("cases", "line"), [("ab", "column"), ("abcd", "row")])
def test_a_headline_compares_methods_within_each_case(tmp_path, cases, line):
    records = [
        record(name, 0, {"data": case}, bound_kl=0.1 * (1 + place) + excess)
        for place, case in enumerate(cases)
        for name, excess in {"smc": 0, "vb-full": 0.02, "mala": -0.02}.items()
    ]
    section = section_of(tmp_path, records, 'headline = ["bound_kl"]\nverdicts = false')
    text = table_files(section)["tables/mine-bound_kl.tex"].decode()
    found = set(re.findall(r"\\benchbest\{([\d.]+)", text))
    assert found == {f"0.{1 + place}00" for place in range(len(cases))}
    assert f"the lowest value in a {line}" in text
    assert r"\caption{The kl bound: " in text
    assert r"\label{tab:mine-bound_kl}" in text


def test_the_leaderboard_has_its_first_ranks_in_bold(tmp_path):
    bounds = {"smc": 0.2, "vb-full": 0.3, "mala": 0.1}
    records = [
        record(name, seed, bound_kl=bound + seed / 1000)
        for name, bound in bounds.items()
        for seed in range(3)
    ]
    (grid,) = section_of(tmp_path, records).leaderboard.by_case
    place = grid.headings.index("certificate")
    assert [row.label for row in grid.rows if place in row.best] == ["smc"]


@pytest.mark.parametrize("suffix", ["tex", "md"])
def test_a_legend_has_the_marks_of_its_table_and_no_others(suffix):
    rows = [Row("a*~", ["why†", "0.2"]), Row("b", ["", "~0.1"])]
    grid = Grid("Bounds.", ["reason", "bound"], rows, text_columns=1, bold_means="Bold is best.")
    text = exported([grid], "a-b")[suffix]
    assert "an estimate" in text
    assert not re.search("some seeds|constant|alarm|vacuous|Bold is", text.replace("~", " "))
    rows[0] = Row("a", ["", "0.2†"], has_alarm=True, best=frozenset([1]))
    text = exported([grid], "a-b")[suffix].replace("~", " ")
    assert all(said in text for said in ("constant predictor", "an alarm", "Bold is best"))


def test_no_heading_is_the_name_of_a_column():
    assert not [score for score in SCORES if re.search("_|^bound [a-z]+$", heading_of(score))]


def test_labels_differ_even_where_names_do_not(tmp_path):
    records = [record("smc", 0, {"data": data}) for data in ("a b", "a_b", "cases", ODD)]
    section = section_of(tmp_path, records)
    files = table_files(section)
    files |= table_files(section, taken=files)
    texts = [text.decode() for name, text in files.items() if name.endswith(".tex")]
    labels = [label for text in texts for label in set(re.findall(r"\\label\{(.*?)\}", text))]
    assert len(set(labels)) == len(labels) == 8
    assert all(re.fullmatch(r"tab:[a-z0-9_:-]+", label) for label in labels)


def awkward_grids():
    """Wide and long; of very long words; of repeated labels and prose; and many small ones."""
    entry = "~0.123† ± 0.045 [0.678]* !"
    rows = [Row(f"chain-{k} (effort=0.25, start=vb)", [entry] * 7) for k in range(45)]
    rows[3] = rows[3]._replace(best=frozenset(range(7)))
    yield Grid("Wide. " + "More words. " * 40, [f"case {k}" for k in range(7)], rows, name="wide")
    rows = [Row("signs", ["-1.1 (-2.2 to -3.3)"] * 12)]
    yield Grid("Signs", list("abcdefghijkl"), rows, name="signs")
    word = "W" * 80
    rows = [Row(word, ["-1.0e-07", word], best=frozenset([1])), Row(ODD, ["1", ODD])]
    yield Grid(f"{word} {ODD}", [word, ODD], rows, name="words", bold_means="Bold is best.")
    rows = [Row(word, [ODD, "an error " * 400, "1"]) for _ in range(3)]
    yield Grid("Prose", ["backends", "reason", "cells"], rows, name="prose", text_columns=2)
    yield from [Grid("Small", ["x"], [Row("a", ["1"])], name="small")] * 60


def typeset(folder, options, body):
    """The log, the labels and the PDF of an article with the packages that the manual names."""
    (folder / "paper.tex").write_text(
        rf"\documentclass[{options}]{{article}}\usepackage[T1]{{fontenc}}"
        rf"\usepackage{{booktabs,graphicx}}\pdfcompresslevel=0 \begin{{document}}{body}"
        r"\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="latin-1")
    assert done.returncode == 0, done.stdout
    labels = re.findall(r"\\newlabel\{(.*?)\}\{\{(\d+)", (folder / "paper.aux").read_text("utf-8"))
    log, pdf = ((folder / f"paper.{suffix}").read_text("latin-1") for suffix in ("log", "pdf"))
    return log, labels, pdf


@needs_latex
@pytest.mark.parametrize("options", ["twocolumn,a4paper", "twocolumn,12pt", "10pt"])
def test_awkward_tables_fit_a_column_and_a_page_without_shrinking(tmp_path, options):
    grids = list(awkward_grids())
    (tmp_path / "a-b.tex").write_text(exported(grids, "a-b")["tex"], encoding="utf-8")
    log, labels, pdf = typeset(tmp_path, options, r"\input{a-b}")
    assert not re.search("Overfull|too large|multiply|Missing character", log)
    assert [int(number) for _, number in labels] == list(range(1, len(grids) + 1))
    scales = [float(scale) for scale in re.findall(r"(?m)^([\d.]+) 0 0 [\d.]+ 0 0 cm", pdf)]
    assert min(scales, default=1) > 0.999
    sizes = [float(size) for size in re.findall(r"/F\d+ ([\d.]+) Tf", pdf)]
    assert sorted(sizes)[2] > 7.9  # the one exponent, a sign and a digit, is smaller


def test_a_split_table_keeps_every_entry_beside_its_label():
    rows = [Row(f"row{k}", [f"{k}.{place:03}" for place in range(20)]) for k in range(70)]
    grid = Grid("Large", [f"column{place}" for place in range(20)], rows)
    narrow = exported([grid], "a-b")["tex"].partition("% for a wide column")[0]
    found = {}
    for part in narrow.split(r"\toprule")[1:]:
        head, *lines = (line.split(" & ") for line in re.findall(r"(?m)^(.* & .*) \\\\$", part))
        for label, *values in lines:
            found |= {(label, name): value for name, value in zip(head[1:], values, strict=True)}
    assert found == {
        (row.label, name): value
        for row in rows
        for name, value in zip(grid.headings, row.values, strict=True)
    }


@needs_latex
def test_a_table_stays_in_a_users_own_float_or_box_and_takes_no_number(tmp_path):
    grid = Grid("Ours", ["x"], [Row("a", ["1"])], name="b")
    (tmp_path / "a-b.tex").write_text(exported([grid], "a-b")["tex"], encoding="utf-8")
    body = r"""
    \begin{table}\centering\input{a-b}\caption{Mine}\label{mine}\end{table}
    \begin{table*}\caption{Wide}\label{wide}\input{a-b}\end{table*}
    \noindent\begin{minipage}{\linewidth}Text \input{a-b}\end{minipage}
    \input{a-b}"""
    log, labels, _ = typeset(tmp_path, "twocolumn", body)
    assert dict(labels) == {"mine": "1", "wide": "2", "tab:a-b": "3"}
    assert "Overfull" not in log
