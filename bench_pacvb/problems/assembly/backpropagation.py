"""A dense network's gradient in float32, on blocks of rows that stay in the cache.

Within a block the rows lie along the last axis, so every loop here vectorises, and nothing is
transposed. Each layer's inputs end in a row of ones, which carries its biases.

BLAS would spend much of its time copying such small matrices into its own layout. So the two
products are written here, on tiles that fill the processor's vector registers.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._support.native import native

BLOCK_ROWS = 192
#: The losses that have their slopes here.
SQUARED, LOGISTIC, SOFTMAX = range(3)

# Twelve sums hide the latency of a multiplication, and leave four of 16 registers for its factors.
_TILE_HEIGHT, _TILE_WIDTH = 4, 3
_LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_VECTOR = ir.VectorType(ir.FloatType(), _LANES)
_CACHE_LINE = 64

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
# Lower values would give subnormal slopes, on which arithmetic is slow.
_LOWEST_EXPONENT = np.float32(-30)
_SQUARINGS = 6
_TAYLOR = tuple(np.float32(1 / term) for term in (720, 120, 24, 6, 2, 1, 1))
_ARTANH = tuple(np.float32(1 / term) for term in (11, 9, 7, 5, 3, 1))
_LOG_OF_TWO = np.float32(np.log(2))


@native
def loss_and_gradient(
    weights: np.ndarray,
    widths: np.ndarray,
    is_tanh: bool,
    loss: int,
    floor: np.float32,
    inputs: np.ndarray,
    targets: np.ndarray,
    shares: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Σ shares·loss over `inputs`, of shape (blocks, columns + 1, BLOCK_ROWS).

    `widths` runs from the columns to the outputs. `weights` has a matrix (units, inputs + 1) for
    each layer in turn, and so has the gradient.
    """
    layers, total, gradient = len(widths) - 1, 0.0, np.zeros(len(weights), np.float32)
    # Where each layer begins among the weights, and among the rows of `values` and `slopes`.
    starts, tops = np.zeros(layers + 1, np.int64), np.zeros(layers + 1, np.int64)
    for k in range(layers):
        starts[k + 1] = starts[k] + (widths[k] + 1) * widths[k + 1]
        tops[k + 1] = tops[k] + widths[k + 1] + 1
    values, slopes, by_row = aligned_ones(tops[-1]), aligned_ones(tops[-1]), aligned_ones(3)

    for block in range(len(inputs)):
        for k in range(layers):
            below = inputs[block] if k == 0 else values[tops[k - 1] : tops[k]]
            sums = values[tops[k] : tops[k + 1] - 1]
            _multiply(weights[starts[k] :], len(below), 1, below, sums)
            if k < layers - 1:
                _activate(sums, is_tanh)
        scores, by_score = values[tops[-2] : -1], slopes[tops[-2] : -1]
        if loss == SOFTMAX:
            total += _softmax(scores, targets[block], shares[block], floor, by_row, by_score)
        elif loss == LOGISTIC:
            total += _logistic(scores, targets[block], shares[block], floor, by_score)
        else:
            total += _squared(scores, targets[block], shares[block], by_score)
        for k in range(layers - 1, -1, -1):
            below = inputs[block] if k == 0 else values[tops[k - 1] : tops[k]]
            by_sum = slopes[tops[k] : tops[k + 1] - 1]
            _add_inner_products(by_sum, below, gradient[starts[k] :])
            if k > 0:
                by_below = slopes[tops[k - 1] : tops[k] - 1]
                _multiply(weights[starts[k] :], 1, len(below), by_sum, by_below)
                _through_activation(by_below, below, is_tanh)
    return total, gradient


@native
def aligned_ones(count: int) -> np.ndarray:
    """Of shape (count, BLOCK_ROWS). A vector that straddles two cache lines costs two loads."""
    cells = np.empty(count * BLOCK_ROWS + _CACHE_LINE, np.float32)
    for index in range(len(cells)):
        cells[index] = _ONE
    first = (_CACHE_LINE - np.int64(cells.ctypes.data) % _CACHE_LINE) // cells.itemsize
    return cells[first : first + count * BLOCK_ROWS].reshape(count, BLOCK_ROWS)


@native
def _multiply(left: np.ndarray, down: int, across: int, right: np.ndarray, out: np.ndarray) -> None:
    """out[i] = Σₖ left[i·down + k·across]·right[k]."""
    for row in range(0, BLOCK_ROWS, _TILE_WIDTH * _LANES):
        for i in range(0, len(out), _TILE_HEIGHT):
            _product_tile(left, down, across, right, out, i, row)


@native
def _add_inner_products(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out[i·len(right) + j] += ⟨left[i], right[j]⟩."""
    for j in range(0, len(right), _TILE_WIDTH):
        for i in range(0, len(left), _TILE_HEIGHT):
            _inner_tile(left, right, out, i, j)


class _Tile:
    """Writes LLVM's code for a tile of sums. Its compiler would not keep them in registers."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.code = builder
        self.arguments = [
            context.make_array(kind)(context, builder, each)
            if isinstance(kind, types.Array)
            else each
            for kind, each in zip(signature.args, arguments, strict=True)
        ]
        self.sums = {
            (i, j): cgutils.alloca_once_value(builder, _VECTOR(None))
            for i in range(_TILE_HEIGHT)
            for j in range(_TILE_WIDTH)
        }

    def length(self, array: Any) -> Any:
        return self.code.extract_value(array.shape, 0)

    def indices(self, array: Any, first: Any, count: int) -> list[Any]:
        """A tile that overhangs the array repeats its last index."""
        last = self.code.sub(self.length(array), first.type(1))
        wanted = [self.code.add(first, first.type(step)) for step in range(count)]
        return [self.code.select(self.code.icmp_signed("<", at, last), at, last) for at in wanted]

    def vector_at(self, array: Any, index: Any, row: Any, vectors_on: int = 0) -> Any:
        offset = self.code.add(self.code.mul(index, index.type(BLOCK_ROWS)), row)
        first = self.code.gep(array.data, [self.code.add(offset, row.type(vectors_on * _LANES))])
        return self.code.bitcast(first, _VECTOR.as_pointer())

    def vector(self, array: Any, index: Any, row: Any, vectors_on: int = 0) -> Any:
        return self.code.load(self.vector_at(array, index, row, vectors_on), align=4)

    def repeated(self, number: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(32), _LANES)
        first = self.code.insert_element(_VECTOR(None), number, lanes.element(0))
        return self.code.shuffle_vector(first, first, lanes(None))

    def add_products(self, lefts: list[Any], rights: list[Any]) -> None:
        for (i, j), total in self.sums.items():
            product = self.code.fmul(lefts[i], rights[j], flags=["contract"])
            self.code.store(
                self.code.fadd(self.code.load(total), product, flags=["contract"]), total
            )

    def sum_of_lanes(self, vector: Any) -> Any:
        kind = ir.FunctionType(_VECTOR.element, [_VECTOR.element, _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{_LANES}f32"
        reduce = cgutils.get_or_insert_function(self.code.module, kind, name)
        return self.code.call(reduce, [_VECTOR.element(-0.0), vector], fastmath=["reassoc"])


@intrinsic
def _product_tile(_, left, down, across, right, out, i, row):  # type: ignore[no-untyped-def]
    def write(*call: Any) -> None:
        tile = _Tile(*call)
        code, (left, down, across, right, out, i, row) = tile.code, tile.arguments
        units = tile.indices(out, i, _TILE_HEIGHT)
        with cgutils.for_range(code, tile.length(right)) as loop:
            column = code.gep(left.data, [code.mul(loop.index, across)])
            numbers = [code.load(code.gep(column, [code.mul(unit, down)])) for unit in units]
            rights = [tile.vector(right, loop.index, row, j) for j in range(_TILE_WIDTH)]
            tile.add_products([tile.repeated(number) for number in numbers], rights)
        for (unit, j), total in tile.sums.items():
            code.store(code.load(total), tile.vector_at(out, units[unit], row, j), align=4)

    return types.void(left, types.intp, types.intp, right, out, types.intp, types.intp), write


@intrinsic
def _inner_tile(_, left, right, out, i, j):  # type: ignore[no-untyped-def]
    def write(*call: Any) -> None:
        tile = _Tile(*call)
        code, (left, right, out, i, j) = tile.code, tile.arguments
        downs, acrosses = tile.indices(left, i, _TILE_HEIGHT), tile.indices(right, j, _TILE_WIDTH)
        with cgutils.for_range(code, i.type(BLOCK_ROWS // _LANES)) as loop:
            row = code.mul(loop.index, i.type(_LANES))
            lefts = [tile.vector(left, index, row) for index in downs]
            tile.add_products(lefts, [tile.vector(right, index, row) for index in acrosses])
        cells = {
            (a, b): code.gep(out.data, [code.add(code.mul(down, tile.length(right)), across)])
            for a, down in enumerate(downs)
            for b, across in enumerate(acrosses)
        }
        # All are read before any is written, so that a repeated index is added to once.
        before = {at: code.load(cell) for at, cell in cells.items()}
        for at, cell in cells.items():
            code.store(code.fadd(before[at], tile.sum_of_lanes(code.load(tile.sums[at]))), cell)

    return types.void(left, right, out, types.intp, types.intp), write


@native
def _exp(x: np.float32) -> np.float32:
    """For x ≤ 0, to about five digits. A call of the C library's would not vectorise."""
    small, value = max(x, _LOWEST_EXPONENT) * np.float32(0.5**_SQUARINGS), _ZERO
    for coefficient in _TAYLOR:
        value = value * small + coefficient
    for _ in range(_SQUARINGS):
        value *= value
    return value


@native
def _activate(values: np.ndarray, is_tanh: bool) -> None:
    for unit in range(len(values)):
        for row in range(BLOCK_ROWS):
            value = values[unit, row]
            if is_tanh:
                decay = _exp(-_TWO * abs(value))
                values[unit, row] = np.copysign((_ONE - decay) / (_ONE + decay), value)
            else:
                values[unit, row] = _ZERO if value <= 0 else value


@native
def _through_activation(slopes: np.ndarray, activated: np.ndarray, is_tanh: bool) -> None:
    for unit in range(len(slopes)):
        for row in range(BLOCK_ROWS):
            value = activated[unit, row]
            slopes[unit, row] *= _ONE - value * value if is_tanh else np.float32(value > _ZERO)


@native
def _squared(scores: np.ndarray, targets: np.ndarray, shares: np.ndarray, out: np.ndarray) -> float:
    """Like the other losses, it gives Σ shares·loss, and puts the slopes of that in `out`."""
    total = 0.0
    for row in range(BLOCK_ROWS):
        error = scores[0, row] - targets[row]
        out[0, row] = _TWO * shares[row] * error
        total += shares[row] * error * error
    return total


@native
def _logistic(
    scores: np.ndarray, signs: np.ndarray, shares: np.ndarray, floor: np.float32, out: np.ndarray
) -> float:
    total = 0.0
    for row in range(BLOCK_ROWS):
        margin = signs[row] * scores[0, row]
        own, both = min(margin, _ZERO), _ONE + _exp(-abs(margin))
        right = _exp(own) / both
        out[0, row] = shares[row] * signs[row] * _damping(right, floor) * (right - _ONE)
        total += shares[row] * _cross_entropy(own, both, floor)
    return total


@native
def _softmax(
    scores: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
    floor: np.float32,
    by_row: np.ndarray,
    out: np.ndarray,
) -> float:
    top, sums, own, total = by_row[0], by_row[1], by_row[2], 0.0
    for row in range(BLOCK_ROWS):
        top[row], sums[row], own[row] = scores[0, row], _ZERO, scores[int(labels[row]), row]
    for label in range(1, len(scores)):
        for row in range(BLOCK_ROWS):
            top[row] = max(top[row], scores[label, row])
    for label in range(len(scores)):
        for row in range(BLOCK_ROWS):
            out[label, row] = _exp(scores[label, row] - top[row])
            sums[row] += out[label, row]
    for row in range(BLOCK_ROWS):
        total += shares[row] * _cross_entropy(own[row] - top[row], sums[row], floor)
    for row in range(BLOCK_ROWS):
        own[row] = shares[row] * _damping(_exp(own[row] - top[row]) / sums[row], floor)
    for label in range(len(scores)):
        for row in range(BLOCK_ROWS):
            is_own = np.float32(labels[row] == np.float32(label))
            out[label, row] = own[row] * (out[label, row] / sums[row] - is_own)
    return total


@native
def _cross_entropy(exponent: np.float32, normaliser: np.float32, floor: np.float32) -> np.float32:
    """For a probability exp(exponent)/normaliser of the row's own class."""
    floored = floor * normaliser + (_ONE - floor) * _exp(exponent)
    beyond = max(_LOWEST_EXPONENT - exponent, _ZERO) if floor == 0 else _ZERO
    return _log(normaliser / floored) + beyond


@native
def _log(x: np.float32) -> np.float32:
    """For x ≥ 1. A float's bits give its power of two, and a series in artanh the rest."""
    bits = np.float32(x).view(np.int32)
    fraction = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    ratio, series = (fraction - _ONE) / (fraction + _ONE), _ZERO
    for coefficient in _ARTANH:
        series = series * ratio * ratio + coefficient
    return np.float32((bits >> 23) - 127) * _LOG_OF_TWO + _TWO * ratio * series


@native
def _damping(probability: np.float32, floor: np.float32) -> np.float32:
    """What the floor leaves of the plain cross-entropy's slope."""
    above_floor = (_ONE - floor) * probability
    return above_floor / (floor + above_floor)
