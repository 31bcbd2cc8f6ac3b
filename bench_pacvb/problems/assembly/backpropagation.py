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

# A tile's sums hide the latency of a multiplication, and leave some registers for its factors.
# There are 32 registers with AVX-512, and otherwise 16.
_IS_WIDE = binding.get_host_cpu_features().get("avx512f")
_LANES = 16 if _IS_WIDE else 8
_PRODUCT_HEIGHT, _PRODUCT_WIDTH = (8, 3) if _IS_WIDE else (4, 3)
_INNER_HEIGHT, _INNER_WIDTH = (4, 4) if _IS_WIDE else (4, 3)
# The inner products of a tile, padded to whole vectors.
_INNER_CELLS = 16
_VECTOR = ir.VectorType(ir.FloatType(), _LANES)
_LANE_NUMBERS = ir.VectorType(ir.IntType(32), _LANES)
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
    first: int,
    stop: int,
    gradient: np.ndarray,
) -> float:
    """Σ shares·loss over some blocks of `inputs`, of shape (blocks, columns + 1, BLOCK_ROWS).

    `widths` runs from the columns to the outputs. `weights` has a matrix (units, inputs + 1) for
    each layer in turn, and `gradient` is filled likewise.
    """
    layers, total = len(widths) - 1, 0.0
    # Where each layer begins among the weights, the rows of `values` and `slopes`, and the tiles.
    starts, tops = np.zeros(layers + 1, np.int64), np.zeros(layers + 1, np.int64)
    corners = np.zeros(layers + 1, np.int64)
    for k in range(layers):
        starts[k + 1] = starts[k] + (widths[k] + 1) * widths[k + 1]
        tops[k + 1] = tops[k] + widths[k + 1] + 1
        corners[k + 1] = corners[k] + _tile_count(widths[k + 1], widths[k] + 1) * _INNER_CELLS
    tiles = np.zeros(corners[-1], np.float32)
    values, slopes, by_row = aligned_rows(tops[-1]), aligned_rows(tops[-1]), aligned_rows(3)
    for top in tops[1:]:
        for row in range(BLOCK_ROWS):
            values[top - 1, row] = _ONE

    for block in range(first, stop):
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
            wanted_next = inputs[block + 1] if k == 0 and block + 1 < stop else below[:0]
            _add_inner_products(by_sum, below, tiles[corners[k] :], wanted_next)
            if k > 0:
                by_below = slopes[tops[k - 1] : tops[k] - 1]
                _multiply(weights[starts[k] :], 1, len(below), by_sum, by_below)
                _through_activation(by_below, below, is_tanh)
    for k in range(layers):
        _untile(tiles[corners[k] :], widths[k + 1], widths[k] + 1, gradient[starts[k] :])
    return total


@native
def aligned_rows(count: int) -> np.ndarray:
    """Empty, of shape (count, BLOCK_ROWS). A vector across two cache lines costs two loads."""
    cells = np.empty(count * BLOCK_ROWS + _CACHE_LINE, np.float32)
    first = (_CACHE_LINE - np.int64(cells.ctypes.data) % _CACHE_LINE) // cells.itemsize
    return cells[first : first + count * BLOCK_ROWS].reshape(count, BLOCK_ROWS)


@native
def _multiply(left: np.ndarray, down: int, across: int, right: np.ndarray, out: np.ndarray) -> None:
    """out[i] = Σₖ left[i·down + k·across]·right[k]."""
    for row in range(0, BLOCK_ROWS, _PRODUCT_WIDTH * _LANES):
        for i in range(0, len(out), _PRODUCT_HEIGHT):
            _product_tile(left, down, across, right, out, i, row)


@native
def _add_inner_products(
    left: np.ndarray, right: np.ndarray, tiles: np.ndarray, wanted_next: np.ndarray
) -> None:
    """Add each ⟨left[i], right[j]⟩ to its cell of `tiles`.

    Meanwhile `wanted_next` is fetched a little at a time, so that no product waits for the memory.
    """
    per_line, tile = _CACHE_LINE // wanted_next.itemsize, 0
    share = -(-wanted_next.size // (per_line * _tile_count(len(left), len(right)))) * per_line
    for j in range(0, len(right), _INNER_WIDTH):
        for i in range(0, len(left), _INNER_HEIGHT):
            for cell in range(tile * share, min((tile + 1) * share, wanted_next.size), per_line):
                _prefetch(wanted_next, cell)
            _inner_tile(left, right, tiles, i, j, tile)
            tile += 1


@native
def _tile_count(height: int, width: int) -> int:
    return -(-height // _INNER_HEIGHT) * -(-width // _INNER_WIDTH)


@native
def _untile(tiles: np.ndarray, height: int, width: int, out: np.ndarray) -> None:
    """From the cells of `_add_inner_products` to a flat matrix of that height and width."""
    for i in range(height):
        for j in range(width):
            tile = j // _INNER_WIDTH * _tile_count(height, 1) + i // _INNER_HEIGHT
            cell = i % _INNER_HEIGHT * _INNER_WIDTH + j % _INNER_WIDTH
            out[i * width + j] = tiles[tile * _INNER_CELLS + cell]


class _Tile:
    """Writes LLVM's code for a tile of sums. Its compiler would not keep them in registers."""

    def __init__(
        self, height: int, width: int, context: Any, builder: Any, signature: Any, arguments: Any
    ) -> None:
        self.code = builder
        self.arguments = [
            context.make_array(kind)(context, builder, each)
            if isinstance(kind, types.Array)
            else each
            for kind, each in zip(signature.args, arguments, strict=True)
        ]
        self.sums = {
            (i, j): cgutils.alloca_once_value(builder, _VECTOR(None))
            for i in range(height)
            for j in range(width)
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
        first = self.code.insert_element(_VECTOR(None), number, _LANE_NUMBERS.element(0))
        return self.code.shuffle_vector(first, first, _LANE_NUMBERS(None))

    def add_products(self, lefts: list[Any], rights: list[Any]) -> None:
        for (i, j), total in self.sums.items():
            product = self.code.fmul(lefts[i], rights[j], flags=["contract"])
            self.code.store(
                self.code.fadd(self.code.load(total), product, flags=["contract"]), total
            )

    def sums_of_lanes(self) -> list[Any]:
        """Vectors whose lanes have the totals of the tile's sums, in order.

        Each round adds up neighbouring lanes of two vectors at once. That takes under half the
        instructions of adding up each vector alone.
        """
        vectors = [self.code.load(total) for total in self.sums.values()]
        vectors += [_VECTOR(None)] * (_INNER_CELLS - len(vectors))
        evens, odds = (_LANE_NUMBERS(list(range(first, 2 * _LANES, 2))) for first in (0, 1))
        while len(vectors) * _LANES > _INNER_CELLS:
            vectors = [
                self.code.fadd(*(self.code.shuffle_vector(a, b, lanes) for lanes in (evens, odds)))
                for a, b in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors


@intrinsic
def _product_tile(_, left, down, across, right, out, i, row):  # type: ignore[no-untyped-def]
    def write(*call: Any) -> None:
        tile = _Tile(_PRODUCT_HEIGHT, _PRODUCT_WIDTH, *call)
        code, (left, down, across, right, out, i, row) = tile.code, tile.arguments
        units = tile.indices(out, i, _PRODUCT_HEIGHT)
        with cgutils.for_range(code, tile.length(right)) as loop:
            column = code.gep(left.data, [code.mul(loop.index, across)])
            numbers = [code.load(code.gep(column, [code.mul(unit, down)])) for unit in units]
            rights = [tile.vector(right, loop.index, row, j) for j in range(_PRODUCT_WIDTH)]
            tile.add_products([tile.repeated(number) for number in numbers], rights)
        for (unit, j), total in tile.sums.items():
            code.store(code.load(total), tile.vector_at(out, units[unit], row, j), align=4)

    return types.void(left, types.intp, types.intp, right, out, types.intp, types.intp), write


@intrinsic
def _inner_tile(_, left, right, tiles, i, j, number):  # type: ignore[no-untyped-def]
    def write(*call: Any) -> None:
        tile = _Tile(_INNER_HEIGHT, _INNER_WIDTH, *call)
        code, (left, right, tiles, i, j, number) = tile.code, tile.arguments
        downs, acrosses = tile.indices(left, i, _INNER_HEIGHT), tile.indices(right, j, _INNER_WIDTH)
        with cgutils.for_range(code, i.type(BLOCK_ROWS // _LANES)) as loop:
            row = code.mul(loop.index, i.type(_LANES))
            lefts = [tile.vector(left, index, row) for index in downs]
            tile.add_products(lefts, [tile.vector(right, index, row) for index in acrosses])
        first = code.mul(number, i.type(_INNER_CELLS))
        for vectors_on, sums in enumerate(tile.sums_of_lanes()):
            cells = tile.vector_at(tiles, i.type(0), first, vectors_on)
            code.store(code.fadd(code.load(cells, align=4), sums), cells, align=4)

    return types.void(left, right, tiles, types.intp, types.intp, types.intp), write


@intrinsic
def _prefetch(_, array, cell):  # type: ignore[no-untyped-def]
    def write(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, code, arguments[0]).data
        address = code.bitcast(code.gep(data, [arguments[1]]), cgutils.voidptr_t)
        # For reading, into the second-level cache, as data.
        hints = [cgutils.int32_t(hint) for hint in (0, 2, 1)]
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(hint.type for hint in hints)])
        prefetch = cgutils.get_or_insert_function(code.module, kind, "llvm.prefetch.p0")
        code.call(prefetch, [address, *hints])

    return types.void(array, types.intp), write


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
