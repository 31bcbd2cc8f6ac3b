"""How wide text is in a table's type, and where to break it. Lengths are in points."""

import re
from collections.abc import Iterator
from functools import lru_cache

from ..._support.escaping import with_known_letters

FONT_SIZE, LINE_HEIGHT = 8, 9.5
# The widths of Computer Modern in ems of its 10-point design, rounded up. Most fonts are narrower.
_EMS = {
    letter: width
    for width, letters in {
        0.28: "il.,:;!'|[]",
        0.34: "fj -",
        0.40: "rstI()",
        0.45: "cez†",
        0.50: "0123456789ago*/–",
        0.56: "bdhknpquvxy",
        0.84: "m%#",
        1.03: "MWÆŒ—…",
    }.items()
    for letter in letters
}
_OTHER_EMS = 0.78
#: A number is printed with a minus sign, and a negative power of ten needs as much again.
_MINUS_OVER_HYPHEN = 0.45
_POINTS_TO_AN_EM = 8.5  # small type is drawn wider than large type
_BOLD = 1.16
#: A word is cut only if it is wider than this, so a number never is.
_LONGEST_WORD = 85
#: From the best place for a break to the worst: between phrases, words, a word's parts, letters.
_BREAKS = (r"(?<=[,;:] )|(?<= )(?=[(\[±])", r"(?<= )(?<!± )", r"(?<=[=_/-])", r"(?<=.)")
#: A text with more letters is prose, whose lines are better full than broken between phrases.
_LONGEST_OF_PHRASES = 70
_GLUED_ALARM = "\N{NO-BREAK SPACE}!"


def width_of(text: str, is_bold: bool = False) -> float:
    ems = sum(_EMS.get(letter, _OTHER_EMS) for letter in text.rstrip())
    ems += _MINUS_OVER_HYPHEN * len(re.findall(r"-\d|\de(?=-)", text))
    return ems * _POINTS_TO_AN_EM * (_BOLD if is_bold else 1)


@lru_cache(maxsize=2**14)
def wrapped(text: str, width: float, is_bold: bool = False) -> tuple[str, ...]:
    """At least one line. A line is wider than `width` only if it is a single short word."""
    room = width / (_BOLD if is_bold else 1)
    lines = [""]
    glued = with_known_letters(text).replace(" !", _GLUED_ALARM)
    for piece in _pieces(glued, room, level=int(len(text) > _LONGEST_OF_PHRASES)):
        if lines[-1] and width_of(lines[-1] + piece) > room:
            lines.append("")
        lines[-1] += piece
    return tuple(line.rstrip().replace(_GLUED_ALARM, " !") for line in lines)


def _pieces(text: str, room: float, level: int) -> Iterator[str]:
    is_word = level > 1
    if width_of(text) <= (max(room, _LONGEST_WORD) if is_word else room):
        yield text
        return
    for piece in filter(None, re.split(_BREAKS[level], text)):
        yield from _pieces(piece, room, level + 1)
