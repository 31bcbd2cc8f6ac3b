"""What the figures share."""

import textwrap
from typing import Any

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
FAMILY_COLOURS = dict(zip(("SMC", "VB", "MCMC", "Langevin", "Online"), PALETTE, strict=False))
GREY = "#555555"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
}


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=3, placeholder="…")
