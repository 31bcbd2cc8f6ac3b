"""When two constants of compiled code are the same, though either may be changed in place."""

import copy
import functools
import hashlib
from collections.abc import Callable, Hashable
from types import NoneType
from typing import Any

import cloudpickle

_IMMUTABLE = (NoneType, bool, int, str, bytes)
_SEQUENCES = (list, tuple)


def _is_table(value: object) -> bool:
    """An array, a Series, a DataFrame or the like."""
    return hasattr(type(value), "__array__")


def copied(value: Any) -> Any:
    """With copies of its tables, and of the lists, tuples, sets and dicts that hold them.

    Any other object is shared: it may be a file or a lock, or be compared with `is`.
    """
    if _is_table(value):
        return copy.deepcopy(value)
    if type(value) in (*_SEQUENCES, set):
        return type(value)(map(copied, value))
    if type(value) is dict:
        return {name: copied(item) for name, item in value.items()}
    return value


class Constant:
    """A value as it is now. It equals no `Constant` made after the value has changed."""

    def __init__(self, value: object) -> None:
        self.value = copied(value)
        self._key = _key(self.value)
        self._hash = hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and other._key == self._key

    def __hash__(self) -> int:
        return self._hash


class TracedAfresh:
    """Code whose owner keys compiled code by a fresh trace of it. Pickling it too would be slow."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def _key(value: Any) -> Hashable:
    kind: Any = type(value)
    if kind is TracedAfresh:
        return kind, id(value.function)
    if kind in _IMMUTABLE:
        return kind, value
    if kind is float:
        return kind, value.hex()  # NaN equals itself, and −0 differs from 0
    if kind in (*_SEQUENCES, set):
        return kind, *map(_key, value)
    if kind is dict:
        return kind, *map(_key, value.items())
    contents = _digest(value)
    if _is_table(value) and contents is not None:
        return kind, contents
    # Compiled code may still read a shared object, so an equal one cannot stand in for it.
    # The id stays its own, since the Constant keeps it alive.
    try:
        hash(value)
    except TypeError:
        return id(value), contents
    return value, contents


def _digest(value: object) -> bytes | None:
    """Of all that the value holds, the variables of a closure included."""
    try:
        return hashlib.sha256(cloudpickle.dumps(value)).digest()
    except Exception:  # each type refuses to be pickled in its own way
        return None


def is_bundled(kind: type) -> bool:
    return kind.__module__.startswith("bench_pacvb.")


def keeping_copies(init: Callable[..., None]) -> Callable[..., None]:
    """Make a problem own its tables once built, so that the caller's later edits miss them."""

    @functools.wraps(init)
    def build(self: Any, *arguments: Any, **keywords: Any) -> None:
        init(self, *arguments, **keywords)
        if type(self).__init__ is build:  # and not a parent's, halfway through
            vars(self).update(copied(vars(self)))

    return build
