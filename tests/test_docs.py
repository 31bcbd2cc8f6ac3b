import re
from pathlib import Path

import pytest

import bench_pacvb as bp
from bench_pacvb.runner.execute import run_cell
from bench_pacvb.runner.suite import load_suite

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        )
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code):
    exec(code, {"__name__": __name__})


@pytest.mark.parametrize("text", examples("toml"))
def test_suite_examples_run(text, tmp_path):
    (tmp_path / "suite.toml").write_text(text, encoding="utf-8")
    cells = load_suite(str(tmp_path / "suite.toml")).cells()
    assert {run_cell(*cell).status for cell in cells} == {"ok"}


def test_links_lead_somewhere_and_every_public_name_is_documented():
    texts = {page: page.read_text(encoding="utf-8") for page in PAGES}
    for page, text in texts.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    manual = "\n".join(texts.values())
    assert [name for name in bp.__all__ if f"bp.{name}" not in manual] == []
    assert [name for name in bp.backends() if f"`{name}`" not in manual] == []
