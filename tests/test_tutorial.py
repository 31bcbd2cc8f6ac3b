"""The tutorial runs as it is written, and prints what it shows."""

import re
import shlex
from pathlib import Path

import pytest
from test_own_data import call

PAGE = Path(__file__).parents[1] / "docs/tutorials/certify-a-model.md"
NUMBER = r"-?\d+\.\d+(?:e-?\d+)?"


def test_the_tutorial_takes_a_file_to_a_certified_and_reloaded_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(text, {})
            continue
        command, shown = text.split("\n", 1)
        printed = call(*shlex.split(command)[2:])
        assert re.sub(NUMBER, "#", printed).split() == re.sub(NUMBER, "#", shown).split()
        numbers = [list(map(float, re.findall(NUMBER, each))) for each in (printed, shown)]
        assert numbers[0] == pytest.approx(numbers[1], rel=0.01, abs=1e-3)
    printed = capsys.readouterr().out
    assert "['benign' 'benign' 'malignant' 'malignant' 'malignant']" in printed
    assert "the true risk of the posterior mean is at most" in printed
    assert "Bare.nuclei" in printed
