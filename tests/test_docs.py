"""The manual's examples run. The build of the site checks its links and its API reference."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from bench_pacvb.cli import app
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import load_suite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# What the first release's manual showed must run too, whatever becomes of today's.
# Steps that depend on each other are run by test_tutorial.py and test_packaging.py.
MANUALS = [
    *(page for page in PAGES if page.name not in ("certify-a-model.md", "your-method.md")),
    ROOT / "tests/release/manual.md",
]


@pytest.fixture(autouse=True)
def short_monte_carlo_risks(monkeypatch):
    """A certificate pays for the fewer terms, and the examples only have to run."""
    monkeypatch.setattr("bench_pacvb.problems.assembly.own_draws._MOST_TERMS", 10_000)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def examples(language):
    """One that both manuals show runs once."""
    names = {}
    for page in MANUALS:
        for number, code in enumerate(blocks(page, language)):
            names.setdefault(code, f"{page.name}-{number}")
    return [pytest.param(code, id=name) for code, name in names.items()]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code, tmp_path, monkeypatch):
    if "reports/reference" in code:
        shutil.copytree(ROOT / "reports/reference", tmp_path / "reports/reference")
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": __name__})


@pytest.mark.parametrize("text", examples("toml"))
def test_suite_examples_run(text, tmp_path):
    (tmp_path / "suite.toml").write_text(text, encoding="utf-8")
    cells = load_suite(str(tmp_path / "suite.toml")).cells()
    first_seed = min(cell.seed for cell, _ in cells)  # the other seeds repeat the same code
    assert {run_cell(cell, data).status for cell, data in cells if cell.seed == first_seed} == {
        "ok"
    }


def test_each_page_has_one_title():
    def titles(page):
        tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
        return sum((token.type, token.tag) == ("heading_open", "h1") for token in tokens)

    assert [page.name for page in PAGES if titles(page) != 1] == []


def commands():
    """Each example of our own command line. A synopsis, with its brackets or capitals, is none."""
    pattern = r"(?:^    |`)(?:uv run )?(bench-pacvb|python -m bench_pacvb\.report)( [^`\n#]*)?"
    found = {
        ("report" * (program != "bench-pacvb") + rest).strip(): None
        for page in MANUALS
        for program, rest in re.findall(pattern, page.read_text(encoding="utf-8"), re.MULTILINE)
    }
    synopsis = r"\[|(?<!/)\b[A-Z]{3,}"
    return [shlex.split(line) for line in found if line and not re.search(synopsis, line)]


def test_every_command_in_the_manual_parses():
    program = typer.main.get_command(app)
    lines = [words for words in commands() if len(words) > 1 and "--help" not in words]
    assert len(lines) > 5
    for name, *arguments in lines:
        program.commands[name].make_context(name, arguments)


def test_the_commands_for_your_own_file_run(tmp_path, monkeypatch):
    # The command has no flag for effort, and a network's fit takes thousands of steps.
    monkeypatch.setattr("bench_pacvb_variational.adam.step_count", lambda *_: 100)
    data = load_dataset("breast")
    table = pd.DataFrame(data.inputs).add_prefix("test ")
    table.assign(diagnosis=data.labels)[:200].to_csv(tmp_path / "patients.csv", index=False)
    table[:5].to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.chdir(tmp_path)
    for words in commands():
        if words[0] in ("fit", "predict") and len(words) > 1:
            result = CliRunner().invoke(app, words)
            assert result.exit_code == 0, result.output
    assert len(pd.read_csv("predictions.csv")) == 5


def test_the_released_commands_for_suites_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("first.toml", "grid.toml"):
        Path(name).write_text(
            'backends = ["gibbs"]\nbaselines = ["constant"]\nfigures = []\n'
            '[[cases]]\nproblem = "classification"\ndata = "spect"\n'
        )
    for line, shown in [
        ("list", "vb-full"),
        ("run grid.toml --dry-run", "2 cells: 0 stored, 2 to run"),
        ("report --suite first.toml --out reports/first", "Wrote reports/first/index.html"),
    ]:
        assert shlex.split(line) in commands()
        result = CliRunner().invoke(app, line + " --jobs 0" * line.startswith("report"))
        assert (result.exit_code, shown in result.output) == (0, True), result.output
