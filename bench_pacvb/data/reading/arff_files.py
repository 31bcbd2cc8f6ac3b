"""ARFF, by liac-arff. SciPy's reader has no strings, no sparse rows and no letters beyond ASCII.

Weka takes tabs, comments and spare commas anywhere. liac-arff does not, so each line is tidied.
"""

import re

import arff
import pandas as pd

from . import limits
from .table import unique_names

_ROW = re.compile(r"^[ \t]*([^\s%@])", re.M)
_ATTRIBUTE = re.compile(r"^[ \t]*(@)attribute", re.M | re.I)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A quoted word, a bare one such as 5%, a brace, a comment, or the nothing between two commas.
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,{{}}%]+(?:%(?=[,}}]|\s*(?:%|$)))?|[{{}}]|%.*|(?<=,)(?=\s*,)")
# ARFF's integer is any number, which liac-arff would round. It has no dates.
_TYPES = {"integer": "numeric", "date": "string"}


def arff_frame(source: str, text: str) -> tuple[pd.DataFrame, list[str]]:
    """Also gives the columns that have a list of categories."""
    limits.check(source, rows=len(_ROW.findall(text)), columns=len(_ATTRIBUTE.findall(text)))
    names: list[str] = []
    lines = []
    for number, line in enumerate(text.split("\n"), start=1):
        tokens = [token for token in _TOKEN.findall(line) if not token.startswith("%")]
        keyword = tokens[0].lower() if tokens else ""
        if keyword == "@relation":
            line = "@relation r"
        elif keyword == "@attribute":
            line = f"@attribute a{len(names)} {_type(tokens[2:], number)}"
            names.append(tokens[1].strip("'\"").replace("\\'", "'"))
        elif keyword == "{" and tokens[-1] == "}":
            pairs = zip(tokens[1:-1:2], tokens[2::2], strict=True)
            line = "{" + ",".join(map(" ".join, pairs)) + "}"
        else:
            line = ",".join(tokens)
        lines.append(line)
    read, names = arff.load(lines), unique_names(names)
    listed = [names[n] for n, (_, kind) in enumerate(read["attributes"]) if isinstance(kind, list)]
    return pd.DataFrame(read["data"], columns=names), listed


def _type(tokens: list[str], line: int) -> str:
    if not tokens or (tokens[0] == "{") != (tokens[-1] == "}"):
        raise ValueError(f"the attribute on line {line} has no type, or an unclosed list")
    if tokens[0] == "{":
        return "{" + ",".join(tokens[1:-1]) + "}"
    return _TYPES.get(tokens[0].lower(), tokens[0])
