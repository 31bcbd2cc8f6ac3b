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
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
    "Ẑ": r"$\hat{Z}$",
    "\N{TILDE OPERATOR}": r"$\sim$",
    "∞": r"$\infty$",
    "±": r"$\pm$",
    "−": "$-$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "×": r"$\times$",
    "…": r"\ldots{}",
    "†": r"\dag{}",
    "–": r"\textendash{}",
}
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Pi Sigma Phi Psi Omega"
)
_LATEX |= {
    letter: f"$\\{name}$"
    for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΠΣΦΨΩ", _GREEK.split(), strict=True)
}
# Latin-1, the letters of Latin Extended-A that T1 has, and some punctuation.
_T1 = set(map(chr, range(0x17F))) - set("ĦħĸĿŀŉŦŧ") | set("‘’“”—")
# T1 would join these pairs into a dash or a quotation mark.
_LIGATURE = re.compile(r"([-,'])(?=\1)")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])")
_LONGEST_STEM = 50


def inert_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: object) -> object:
        if not isinstance(value, str) or _NUMBER.fullmatch(value):
            return value
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    return table.rename(columns=inert).map(inert).to_csv(index=False, lineterminator="\n")


def with_known_letters(text: str) -> str:
    """On one line. A letter that pdfLaTeX has no glyph for is shown by its code."""

    def shown(letter: str) -> str:
        is_known = letter in _LATEX or (letter in _T1 and letter.isprintable())
        return letter if is_known else f"(U+{ord(letter):04X})"

    return "".join(map(shown, " ".join(text.split()).replace("R̂", "R-hat")))


def latex(text: str) -> str:
    """For pdfLaTeX with the T1 encoding."""
    escaped = "".join(_LATEX.get(letter, letter) for letter in with_known_letters(text))
    return _LIGATURE.sub(r"\1{}", escaped)


def markdown(text: str) -> str:
    """For a cell of a table, or a caption."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def file_stem(text: str) -> str:
    """Safe on any system. Different texts may share one."""
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:_LONGEST_STEM].rstrip("_") or "unnamed"
