"""No printed certificate claims more than the computed one."""

import re
from fractions import Fraction

import pytest
from hypothesis import example, given, strategies as st

from bench_pacvb.bounds.certificate import Certificate


def printed(value, eps):
    spent = {"the bound": eps}
    text = str(Certificate(value, "certified", "it", (), "kl", eps, spent, 0.0, 0.0, 9, None))
    return re.search(r"probability (.+), it is at most (\S+).*- (\S+) on", text, re.DOTALL).groups()


@pytest.mark.parametrize(
    ("value", "eps", "expected"),
    [
        (0.1, 0.05, ("0.95", "0.1000", "0.05")),
        (0.12341, 0.05 / 7, ("0.992857", "0.1235", "0.00715")),
        (1e-30, 1e-9, ("0.999999999", "0.0001", "1e-9")),
        (0.5, 1.5e-300, ("1 − 1.5e-300", "0.5000", "1.5e-300")),
    ],
)
def test_a_certificate_in_words(value, eps, expected):
    assert printed(value, eps) == expected


@given(st.floats(0, 1e300), st.floats(0, 1, exclude_min=True, exclude_max=True))
@example(0.99994, 4.9e-7)
def test_rounding_is_against_the_certificate_and_slight(value, eps):
    probability, bound, _ = printed(value, eps)
    _, minus, chance = probability.partition(" − ")
    chance = Fraction(chance) if minus else 1 - Fraction(probability)
    assert Fraction(repr(eps)) <= chance <= Fraction(repr(eps)) * Fraction("1.001")
    assert 0 <= Fraction(bound) - Fraction(repr(value)) < Fraction("0.0001")
