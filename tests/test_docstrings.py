"""Every public name explains itself, with an example that runs."""

import doctest
import inspect
import re

import numpy as np
import pytest

import bench_pacvb as bp
import bench_pacvb.extend


def public_objects():
    found = {name: getattr(home, name) for home in (bp, bp.extend) for name in home.__all__}
    found |= {f"figures.{name}": getattr(bp.figures, name) for name in bp.figures.__all__}
    return {
        name: item
        for name, item in found.items()
        if (inspect.isclass(item) or inspect.isfunction(item)) and is_ours(item)
    }


def is_ours(item):
    return getattr(item, "__module__", "").partition(".")[0] == "bench_pacvb"


def docstrings():
    """Of the public names and their public members, once for a member that several inherit."""
    found = {}
    for name, item in public_objects().items():
        found[item.__doc__] = name
        for parent in filter(is_ours, getattr(item, "__mro__", ())):
            for member, value in vars(parent).items():
                if not member.startswith("_") and hasattr(value, "__get__"):
                    found.setdefault(value.__doc__, f"{name}.{member}")
    return [pytest.param(text, id=name) for text, name in found.items() if ">>>" in (text or "")]


@pytest.mark.parametrize("text", docstrings())
def test_the_example_runs(text, request, tmp_path, monkeypatch):
    name = request.node.callspec.id
    monkeypatch.chdir(tmp_path)
    given = {"np": np, "bp": bp, "__name__": __name__}
    example = doctest.DocTestParser().get_doctest(text, given, name, None, None)
    runner = doctest.DocTestRunner(False, False, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    assert not runner.run(example, out=report.append).failed, "".join(report)


def gaps_in(item):
    text = inspect.cleandoc(item.__doc__ or "")
    sections = dict(re.findall(r"^(\w+)\n-{3,}\n(.*?)(?=^\w+\n-{3,}$|\Z)", text, re.M | re.S))
    signature = inspect.signature(item)
    is_function = inspect.isfunction(item)
    takes_arguments = is_function or not getattr(item, "_is_protocol", False)
    headings = " ".join(re.findall(r"^\S.*", sections.get("Parameters", ""), re.M))
    described = re.findall(r"\w+", headings)
    gaps = [
        f"the parameter {name}"
        for name in signature.parameters
        if takes_arguments and name not in described
    ]
    if is_function and signature.return_annotation is not None and "Returns" not in sections:
        gaps.append("Returns")
    return gaps if ">>>" in sections.get("Examples", "") else [*gaps, "Examples"]


def test_public_names_have_parameters_returns_and_examples():
    gaps = {name: gaps_in(item) for name, item in public_objects().items()}
    assert {name: each for name, each in gaps.items() if each} == {}
