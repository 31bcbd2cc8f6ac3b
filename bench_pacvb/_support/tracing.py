"""Let problems cross into compiled code as arguments, so that new data or λ compile nothing."""

import functools
import hashlib
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from .constants import Constant
from .numerics import Array

T = TypeVar("T", bound="Traceable")

# A method may hand its own problem to compiled code, which must not start another trace of it.
_is_digesting = ContextVar("is_digesting", default=False)


class Traceable:
    """Makes each subclass a JAX pytree of its attributes.

    Numeric arrays, floats and other Traceables are traced. Attributes that start with an
    underscore stay on the host. All else is a constant of the compiled code, which is compiled
    again when the constant's contents change.
    """

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        jax.tree_util.register_pytree_node(cls, _flatten, functools.partial(_unflatten, cls))

    def _programs(self) -> list[tuple[str, tuple[int, ...]]]:
        """Methods that may read more than the attributes, each with the shape of its argument."""
        return []

    def _leaving_python(self) -> None:
        """Called as it is handed to JAX, whose compiled code may run without a new trace."""


def _is_constant(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind not in "biuf"
    return not isinstance(value, float | np.floating | jax.Array | Traceable)


class _Layout(NamedTuple):
    """All but the traced values. JAX reuses compiled code where this is equal."""

    traced: tuple[str, ...]
    constants: tuple[tuple[str, Constant], ...]
    programs: tuple[bytes | None, ...] = ()

    def describes(self, state: dict[str, Any]) -> bool:
        """Whether a rebuilt object has gained no attribute, and has the same constants."""
        for name, constant in self.constants:
            if state.get(name) is not constant.value:
                return False
        return len(state) == len(self.traced) + len(self.constants) + 1


def _flatten(item: Traceable) -> tuple[list[Any], _Layout]:
    item._leaving_python()
    state = vars(item)
    # JAX rebuilds trees around placeholder leaves, whose types say nothing. A rebuilt tree also
    # keeps its constants, so that a loop over `jax.device_put(problem)` hashes nothing.
    earlier: _Layout | None = state.get("_layout")
    if earlier is not None and earlier.describes(state):  # as at every call of a compiled loop
        return [state[name] for name in earlier.traced], earlier
    public = {name: value for name, value in state.items() if name[0] != "_"}
    if earlier is None:
        traced, known = tuple(name for name in public if not _is_constant(public[name])), {}
    else:
        traced, known = earlier.traced, dict(earlier.constants)
    constants = tuple(
        (name, known[name] if name in known and known[name].value is value else Constant(value))
        for name, value in public.items()
        if name not in traced
    )
    leaves, layout = [state[name] for name in traced], _Layout(traced, constants)
    if earlier is not None:
        return leaves, layout._replace(programs=earlier.programs)
    programs = tuple(
        _program_digest(_unflatten(type(item), layout, leaves), method, shape)
        for method, shape in item._programs()
        if not _is_digesting.get()
    )
    return leaves, layout._replace(programs=programs)


def _unflatten(cls: type[T], layout: _Layout, leaves: Any) -> T:
    item = object.__new__(cls)
    vars(item).update(zip(layout.traced, leaves, strict=True), _layout=layout)
    vars(item).update((name, constant.value) for name, constant in layout.constants)
    return item


def _program_digest(item: Traceable, method: str, shape: tuple[int, ...]) -> bytes | None:
    """Of a fresh trace, which holds whatever the method reads from a global or from its class."""
    fresh = jax.jit(lambda item, theta: getattr(item, method)(theta))
    token = _is_digesting.set(True)
    try:
        program = fresh.lower(item, np.zeros(shape)).as_text()
    except Exception:  # a method that cannot be traced is never compiled, so never stale
        return None
    finally:
        _is_digesting.reset(token)
    return hashlib.sha256(program.encode()).digest()


def random_indices(key: Array, count: int, limit: Array) -> Array:
    """Uniform on range(limit), with replacement. `randint` takes far longer to compile and run."""
    return (jax.random.uniform(key, (count,)) * limit).astype(np.int32)
