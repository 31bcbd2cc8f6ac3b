"""Keep users' text as text in CSV, Markdown, LaTeX and file names."""

import re

import pandas as pd

_NUMBER = re.compile(r"[+-]\d+(?:\.\d+)?")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After \\ these would start its optional argument or make it \\*.
    "[": "{[}",
    "*": "{*}",
    "λ": r"$\lambda$",
    "ε": r"$\varepsilon$",
    "σ": r"$\sigma$",
    "Δ": r"$\Delta$",
    "Σ": r"$\Sigma$",
    "±": r"$\pm$",
    "−": "$-$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "×": r"$\times$",
    "…": r"\ldots{}",
    "†": r"\dag{}",
    "–": "--",
}
_LAST_LATIN = 0xFF
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])")
_LONGEST_STEM = 50


def inert_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: object) -> object:
        if not isinstance(value, str) or _NUMBER.fullmatch(value):
            return value
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    return table.rename(columns=inert).map(inert).to_csv(index=False, lineterminator="\n")


def latex(text: str) -> str:
    """For pdfLaTeX with the T1 encoding. A letter that it has no glyph for is shown by its code."""

    def escaped(character: str) -> str:
        is_plain = ord(character) <= _LAST_LATIN and character.isprintable()
        return _LATEX.get(character, character if is_plain else f"(U+{ord(character):04X})")

    return "".join(map(escaped, " ".join(text.split()).replace("R̂", "R-hat")))


def markdown(text: str) -> str:
    """For a cell of a table, or a caption."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def file_stem(text: str) -> str:
    """Safe on any system. Different texts may share one."""
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:_LONGEST_STEM].rstrip("_") or "unnamed"
