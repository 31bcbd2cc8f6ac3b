"""Bounds and probabilities as text that never claims more than the number does."""

from decimal import ROUND_CEILING, Context, Decimal, localcontext

_UPWARDS = Context(rounding=ROUND_CEILING)
# Below this, 1 − ε is a row of nines too long to count.
_SMALLEST_SUBTRACTED = 1e-9


def rounded_up(value: float, spec: str = ".4f") -> str:
    """As `format(value, spec)`, but never below the value: 0.12341 gives 0.1235."""
    with localcontext(_UPWARDS):
        # By way of its shortest digits, or the float 0.1, a hair above a tenth, would give 0.1001.
        return format(Decimal(str(value)), spec)


def confidence(eps: float) -> str:
    """1 − eps, never rounded up: 0.95, 0.999999999, or 1 − 1e-12."""
    with localcontext(_UPWARDS):
        chance = Decimal(rounded_up(eps, ".4g")).normalize()
        return f"{1 - chance:f}" if eps >= _SMALLEST_SUBTRACTED else f"1 − {chance:e}"
