"""A backend's settings: their checks, and how effort scales them."""

import dataclasses
import typing
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar

from .._support import checks

T = TypeVar("T")


def setting(default: T, *, least: int = 1, is_fraction: bool = False) -> T:
    """A field of a backend whose value is checked against its annotation.

    An `int` must be whole, a `float` positive, a `Literal` one of its names, and a `bool` True or
    False. Add `| None` to allow None.

    Parameters
    ----------
    default
        The value, unless the user gives another.
    least
        The smallest value of an `int`.
    is_fraction
        Whether a `float` must also be below 1.

    Returns
    -------
    dataclasses.Field

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from bench_pacvb.extend import setting
    >>> @dataclass(frozen=True)
    ... class Mine(bp.Backend):
    ...     chains: int = setting(4, least=2)
    ...     def fit(self, problem, *, seed, effort): ...
    >>> Mine(chains=1)
    Traceback (most recent call last):
    ValueError: chains must be a whole number of at least 2, not 1.
    """
    return dataclasses.field(default=default, metadata={setting: (least, is_fraction)})


def scaled(amount: float, effort: float, least: int = 1) -> int:
    """A count of draws or steps, multiplied by the effort.

    Parameters
    ----------
    amount
        The count at an effort of 1.
    effort
        As `fit` receives it.
    least
        The smallest count that the method can work with.

    Returns
    -------
    int

    Examples
    --------
    >>> bp.extend.scaled(1000, 0.25), bp.extend.scaled(1000, 1e-6, least=16)
    (250, 16)
    """
    return max(least, round(amount * effort))


def check_settings(backend: Any) -> None:
    for name, (check, allows_none) in _checks_of(backend.__class__).items():
        if (value := getattr(backend, name)) is not None or not allows_none:
            check(name, value)


@cache
def _checks_of(backend: type) -> dict[str, tuple[Any, bool]]:
    found = {}
    for field in dataclasses.fields(backend):
        if setting in field.metadata:
            kind = typing.get_type_hints(backend)[field.name]
            is_union = typing.get_origin(kind) in (typing.Union, UnionType)
            kinds = set(typing.get_args(kind)) if is_union else {kind}
            check = _check_of(field.name, kinds - {NoneType}, *field.metadata[setting])
            found[field.name] = check, NoneType in kinds
    return found


def _check_of(name: str, kinds: set[Any], least: int, is_fraction: bool) -> Any:
    if kinds == {int}:
        return partial(checks.whole_number, least=least)
    if kinds == {float}:
        return checks.fraction if is_fraction else checks.positive_number
    if kinds == {bool}:
        return checks.flag
    if set(map(typing.get_origin, kinds)) == {Literal}:
        names = [each for kind in kinds for each in typing.get_args(kind)]
        return partial(checks.known_name, known=names)
    raise TypeError(f"Annotate the setting {name} as int, float, bool or a Literal of names.")
