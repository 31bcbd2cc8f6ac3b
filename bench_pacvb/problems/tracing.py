"""Let problems cross into compiled code as arguments, so that new data or λ compile nothing."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

from ..numerics import Array, block_length, full_precision, padded, theta_blocks

T = TypeVar("T", bound="Traceable")

_HOST_TEMPORARIES = 2


class Traceable:
    """Makes each subclass a JAX pytree of its attributes.

    Numeric arrays, floats and other Traceables are traced. Attributes that start with an
    underscore stay on the host. All else is a constant of the compiled code.
    """

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        jax.tree_util.register_pytree_node(cls, _flatten, functools.partial(_unflatten, cls))


def _is_constant(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind not in "biuf"
    return not isinstance(value, float | np.floating | jax.Array | Traceable)


class _ByIdentity:
    """Carries an unhashable constant, such as a list or a DataFrame."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def _hashable(value: object) -> object:
    try:
        hash(value)
    except TypeError:
        return _ByIdentity(value)
    return value


def _flatten(item: Any) -> tuple[list[Any], Any]:
    state = vars(item)
    # JAX rebuilds trees around placeholder leaves, whose types say nothing.
    traced = state.get("_traced") or tuple(
        name for name, value in state.items() if name[0] != "_" and not _is_constant(value)
    )
    constants = tuple(
        (name, _hashable(value))
        for name, value in state.items()
        if name[0] != "_" and name not in traced
    )
    return [state[name] for name in traced], (traced, constants)


def _unflatten(cls: type[T], layout: Any, leaves: Any) -> T:
    traced, constants = layout
    item = object.__new__(cls)
    vars(item).update(zip(traced, leaves, strict=True), _traced=traced)
    for name, value in constants:
        vars(item)[name] = value.value if isinstance(value, _ByIdentity) else value
    return item


def random_indices(key: Array, count: int, limit: Array) -> Array:
    """Uniform on range(limit), with replacement. `randint` takes far longer to compile and run."""
    return (jax.random.uniform(key, (count,)) * limit).astype(np.int32)


def as_rows(problem: Any, theta: Array) -> Array:
    if theta.shape[-1:] != (problem.dimension,):
        raise ValueError(f"θ must have shape (..., {problem.dimension}), not {theta.shape}.")
    return theta.reshape(-1, problem.dimension)


def host_is_the_device() -> bool:
    return jax.default_backend() == "cpu"


def suits_the_host(theta: Array) -> bool:
    """True for concrete values, unless there is an accelerator to send them to."""
    return not isinstance(theta, jax.core.Tracer) and host_is_the_device()


def batched_on_host(
    problem: Any, function: Callable[[np.ndarray], np.ndarray], theta: Array
) -> np.ndarray:
    """What `batched` does with concrete values, for a NumPy function of a (count, d) array."""
    theta = np.asarray(theta, dtype=np.float64)
    flat = as_rows(problem, theta)
    values = np.empty(len(flat))
    with np.errstate(over="ignore", invalid="ignore"):  # as under XLA, the caller judges the result
        for block in theta_blocks(len(flat), _HOST_TEMPORARIES * problem.size):
            values[block] = function(flat[block])
    return values.reshape(theta.shape[:-1])[()]


def batched(method: Callable[[Any, Array], Array]) -> Callable[[Any, Array], Array]:
    """Turn a problem's JAX function of a (count, d) array into one that anyone can call.

    The result takes θ of shape (..., d). Under a trace it is the function itself. On concrete
    values it runs compiled, in float64 and in blocks of bounded memory, and returns NumPy.
    """
    compiled = jax.jit(method)

    @functools.wraps(method)
    def evaluate(problem: Any, theta: Array) -> Array:
        if not isinstance(theta, jax.core.Tracer):
            theta = np.asarray(theta, dtype=np.float64)
        flat = as_rows(problem, theta)
        if isinstance(theta, jax.core.Tracer):
            return method(problem, flat).reshape(theta.shape[:-1])
        length = min(block_length(problem.size), 1 << (len(flat) - 1).bit_length())
        values = np.empty(len(flat))
        with full_precision():
            on_device = jax.device_put(problem)
            for start in range(0, len(flat), length):
                block = flat[start : start + length]
                result = np.asarray(compiled(on_device, padded(block, length)))
                values[start : start + length] = result[: len(block)]
        return values.reshape(theta.shape[:-1])[()]

    return evaluate
