"""A Sphinx extension that fills in the API reference, so that no page lists names by hand.

A page asks for a part by a comment, which GitHub hides:

    <!-- api: module bench_pacvb -->          all that the module's `__all__` lists
    <!-- api: class package.module.Name -->   a class that users get, but do not import
    <!-- api: registered backends -->         each bundled entry point, with its keywords
"""

import importlib
import inspect
import json
import pkgutil
import re
from importlib.metadata import distribution
from typing import Literal, get_args, get_origin

from sphinx.application import Sphinx
from sphinx.util import logging

import bench_pacvb as bp

_REQUEST = re.compile(r"^<!-- api: (\w+) (\S+) -->$", re.MULTILINE)
# On GitHub such a link opens the page. In the site it should reach the name itself.
_LINK_TO_A_NAME = re.compile(r"\]\([\w./-]+\.md(#bench_pacvb\.[\w.]+)\)")
_SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)\n((?: .*\n?)+)", re.MULTILINE)


def module_reference(name: str) -> str:
    module = importlib.import_module(name)
    items = {each: getattr(module, each) for each in sorted(module.__all__, key=str.lower)}
    items = {each: item for each, item in items.items() if not inspect.ismodule(item)}
    lines = [f".. module:: {name}", "", ".. autosummary::", "   :signatures: none", ""]
    lines += [f"   {each}" for each in items]
    for each, item in items.items():
        if inspect.isclass(item):
            lines += ["", class_directive(each, item)]
        else:
            lines += ["", f".. auto{'function' if inspect.isroutine(item) else 'data'}:: {each}"]
    return as_myst("\n".join(lines))


def class_directive(name: str, kind: type) -> str:
    """With what the class inherits from private bases, since those have no entry of their own."""
    public = {*bp.__all__, *bp.extend.__all__}
    documented = [object, *(base for base in kind.__mro__[1:] if base.__name__ in public)]
    stops = ", ".join(sorted({each.__name__ for base in documented for each in base.__mro__}))
    return f".. autoclass:: {name}\n   :members:\n   :inherited-members: {stops}"


def class_reference(name: str) -> str:
    return as_myst(class_directive(name, pkgutil.resolve_name(name)))


def is_skipped(app: Sphinx, what: str, name: str, member: object, *_: object) -> bool | None:
    """Skip other libraries' methods, and a named tuple's fields. None leaves it to Sphinx."""
    if (member.__doc__ or "").startswith("Alias for field number"):
        return True
    is_ours = (getattr(member, "__module__", None) or "").startswith("bench_pacvb")
    return True if inspect.isroutine(member) and not is_ours else None


def as_myst(rst: str) -> str:
    return f"```{{eval-rst}}\n{rst}\n```"


def registered_reference(group: str) -> str:
    points = distribution("bench-pacvb").entry_points.select(group=f"bench_pacvb.{group}")
    return "\n\n".join(entry_reference(point.name, point.load()) for point in sorted(points))


def entry_reference(name: str, kind: type) -> str:
    """A heading, the description, and a table of keywords. One with no description is a warning."""
    meanings = {}
    for parent in reversed(kind.__mro__):
        meanings |= described_parameters(parent)
    rows = []
    for keyword, parameter in inspect.signature(kind).parameters.items():
        if keyword not in meanings:
            logging.getLogger(__name__).warning(f"No docstring describes {keyword} of {name}.")
        cells = f"`{keyword}`", shown_default(parameter), meanings.get(keyword, "")
        rows.append(f"| {' | '.join(cells)}{shown_choices(parameter)} |")
    table = ["| Name | Default | Meaning |", "|---|---|---|", *rows] if rows else []
    return "\n".join([f"## `{name}`", "", sections(kind)[""], "", *table])


def sections(kind: type) -> dict[str, str]:
    """The class's own docstring by heading. What precedes any heading has the empty one."""
    parts = ["", *_SECTION.split(inspect.cleandoc(vars(kind).get("__doc__") or ""))]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def described_parameters(kind: type) -> dict[str, str]:
    return {
        name: " ".join(meaning.split()).replace("|", r"\|")
        for names, meaning in _ENTRY.findall(sections(kind).get("Parameters", ""))
        for name in names.split(", ")
    }


def shown_default(parameter: inspect.Parameter) -> str:
    return "required" if parameter.default is parameter.empty else as_code(parameter.default)


def shown_choices(parameter: inspect.Parameter) -> str:
    if get_origin(parameter.annotation) is not Literal:
        return ""
    return f" The choices are {', '.join(map(as_code, get_args(parameter.annotation)))}."


def as_code(value: object) -> str:
    return f"`{json.dumps(value) if isinstance(value, str) else value}`"


_WRITERS = {
    "module": module_reference,
    "class": class_reference,
    "registered": registered_reference,
}


def fill_in(app: Sphinx, page: str, source: list[str]) -> None:
    text = _REQUEST.sub(lambda request: _WRITERS[request[1]](request[2]), source[0])
    source[0] = _LINK_TO_A_NAME.sub(r"](\1)", text)


def setup(app: Sphinx) -> None:
    app.connect("source-read", fill_in)
    app.connect("autodoc-skip-member", is_skipped)
