"""Checks of arguments. Each error names the argument and what is wrong with it."""

import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from .memory import memory_limit, shortage

# Squares of larger values, summed over rows, could overflow a float64.
LARGEST_VALUE = 1e100
# Of the inputs, while a problem is built.
_COPIES = 3


def known_name(kind: str, name: object, known: Iterable[str]) -> str:
    names = list(known)
    if isinstance(name, str) and name in names:
        return name
    names.sort()
    nearest = difflib.get_close_matches(str(name).lower(), names, n=3, cutoff=0.5)
    hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    raise ValueError(f"Unknown {kind} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")


def function_of(what: str, item: Any, *names: str) -> None:
    """Refuse what cannot be called with so many arguments, or names them in another order."""
    try:
        given = inspect.signature(item).bind(*names).arguments
        if any(own in names and own != name for own, name in given.items()):
            raise TypeError
    except TypeError:
        raise TypeError(f"{what} must be a function of ({', '.join(names)}): {item!r}.") from None


def known_keywords(
    kind: str, given: Mapping[str, object], function: Callable[..., object], skip: int = 0
) -> None:
    """Refuse keywords that `function` does not take after its first `skip` parameters."""
    # Reading a backend's signature takes a fifth as long as a small fit.
    read = class_keywords if isinstance(function, type) else _keywords
    if (names := read(function, skip)) is not None:
        for keyword in given:
            known_name(kind, keyword, names)


def _keywords(function: Any, skip: int) -> tuple[str, ...] | None:
    """None if it takes any."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return tuple(parameter.name for parameter in parameters)


class_keywords: Callable[[Any, int], tuple[str, ...] | None] = lru_cache(_keywords)


def _scalar(value: Any) -> Any:
    return value.item() if getattr(value, "shape", None) == () else value


def finite_number(name: str, value: Any) -> float:
    value = _scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def positive_number(name: str, value: Any) -> float:
    number = finite_number(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive, not {number:g}.")
    return number


def scale(name: str, value: Any, power: int = 1) -> float:
    """A length, or that power of one, whose square neither overflows nor underflows."""
    number, largest = positive_number(name, value), LARGEST_VALUE**power
    if not 1 / largest <= number <= largest:
        raise ValueError(
            f"{name} must lie between {1 / largest:g} and {largest:g}, not {number:g}. "
            "Change the units of the data."
        )
    return number


def not_negative(name: str, value: Any) -> float:
    number = finite_number(name, value)
    if number < 0:
        raise ValueError(f"{name} must not be negative, not {number:g}.")
    return number


def fraction(name: str, value: Any) -> float:
    number = finite_number(name, value)
    if not 0 < number < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {number:g}.")
    return number


def whole_number(name: str, value: Any, least: int = 1) -> int:
    value = _scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def dense(name: str, values: Any) -> Any:
    if not hasattr(values, "toarray"):
        return values
    if (needed := _COPIES * 8.0 * math.prod(values.shape)) > memory_limit():
        raise ValueError(
            f"As a dense table of shape {values.shape}, {name} {shortage(needed)}. Keep fewer "
            "features or rows."
        )
    return values.toarray(order="C")


def finite_array(name: str, values: Any, ndim: int) -> np.ndarray:
    """A read-only float64 copy, so that the caller's later edits cannot reach a certificate."""
    values = dense(name, values)
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked (missing) values. Impute or remove them first.")
    try:
        if np.iscomplexobj(values):
            raise TypeError("it has complex ones")
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, but its shape is {array.shape}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    if not (array.min() >= -LARGEST_VALUE and array.max() <= LARGEST_VALUE):
        refuse_where(np.isnan(array), f"{name} has NaN (missing) values")
        refuse_where(np.isinf(array), f"{name} has infinite values")
        refuse_where(abs(array) > LARGEST_VALUE, f"{name} has values beyond ±{LARGEST_VALUE:g}")
    array.flags.writeable = False
    return array


def with_columns(name: str, values: Any, columns: int) -> np.ndarray:
    table = finite_array(name, values, ndim=2)
    column_count(name, table, columns)
    return table


def column_count(name: str, table: Any, columns: int) -> None:
    if table.shape[1] != columns:
        raise ValueError(f"{name} has {table.shape[1]} columns, but the problem has {columns}.")


def refuse_where(bad: np.ndarray, complaint: str) -> None:
    if bad.any():
        first = ", ".join(map(str, np.argwhere(bad)[0]))
        raise ValueError(f"{complaint}: {bad.sum()} in all, the first at index [{first}].")


def same_length(**lengths: int) -> None:
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"Mismatched lengths: {listed}.")
