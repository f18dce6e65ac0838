"""Cases for dynamic quantization, and for the rarer operators of ONNX."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..ir.program import Value
from ..ops import Binary, BinaryKind, Convert, Operator
from ..ops.distinct import Unique
from ..ops.dynamic import DequantizeBlocks, IntegerConv2D, IntegerMatMul, QuantizeDynamically
from ..ops.elementwise import BitCast
from ..ops.matrices import Determinant
from ..types import DataType, Shape
from .case import F32, FLOATS, REALS, Case, Draft, around, each

_BYTES = (DataType.U8, DataType.S8)
# The shapes of the input, the weights and their zero points.
_PRODUCTS: dict[str, tuple[Shape | None, ...]] = {
    "columns": ((2, 7, 37), (37, 53), (), (53,)),
    "rows": ((13, 8), (8, 16), (13, 1), ()),
    "batches": ((2, 1, 5, 9), (3, 9, 27), None, (3, 1, 27)),
    "plain": ((1, 1), (1, 1), None, None),
    "long-sum": ((3, 1500), (1500, 2), None, None),
}
# The input's shape, and the number of filters.
_LAYERS = {"odd": (2, 4, 37, 35), "wide": (29, 16, 230), "one-row": (1, 70, 9), "one-filter": (5, 3, 1)}
_CONVOLUTIONS: dict[str, tuple[Shape, Shape, dict[str, Any]]] = {
    "3x3": ((2, 5, 7, 5), (19, 3, 3, 5), {"padding": around(1)}),
    "1x1": ((1, 4, 5, 16), (32, 1, 1, 16), {}),
    "grouped": ((1, 9, 8, 6), (9, 2, 3, 2), {"groups": 3, "stride": (2, 1), "dilation": (1, 2)}),
    "depthwise": ((2, 6, 5, 11), (11, 3, 5, 1), {"groups": 11, "padding": ((2, 0), (1, 3))}),
}


def cases() -> Iterator[Case]:
    yield from each("bitcast", FLOATS, _bits)
    yield from each("determinant", FLOATS, lambda d: d.add(Determinant(), d.tensor(2, 3, 3)))
    yield from each("unique", REALS, _distinct_rows)
    yield from each("dynamic-quantize", (F32,), _quantize)
    for bits in (2, 4, 8):
        yield from each(f"blocks-{bits}-bits", FLOATS, partial(_blocks, bits=bits))
    for name, shapes in _PRODUCTS.items():
        for form, fixed in ("stored", True), ("fed", False):
            recipe = partial(_product, op=IntegerMatMul(), shapes=shapes, fixed=fixed)
            yield from each(f"dynamic-matmul-{name}-{form}", _BYTES, recipe)
    for name, shape in _LAYERS.items():
        yield from each(f"dynamic-dense-{name}", _BYTES, partial(_dense_layers, shape=shape), tiny=name != "wide")
    for name, (source, weights, options) in _CONVOLUTIONS.items():
        shapes = source, weights, (), (weights[0], 1, 1, 1)
        yield from each(f"dynamic-conv-{name}", _BYTES, partial(_product, op=IntegerConv2D(**options), shapes=shapes))


def _bits(d: Draft) -> Value:
    return d.add(BitCast(DataType.S32 if d.data_type is F32 else DataType.S16), d.tensor(3, 5))


def _distinct_rows(d: Draft) -> list[Value]:
    rows = d.given(d.random.randint(0, 3, (12, 2)), d.quantization())
    return [result for sorts in (False, True) for result in d.add_node(Unique(sorts), [rows])]


def _quantize(d: Draft) -> list[Value]:
    ties, spoilt = np.arange(-101, 410) / 2, [1, math.nan, -2]
    sources = d.noise((3, 67)), d.noise((9,), 1, 2), d.noise((9,), -2, -1), np.zeros(5), ties, spoilt, [math.inf, 1], 3
    return [result for source in sources for result in d.add_node(QuantizeDynamically(), [d.given(source)])]


def _dense_layers(d: Draft, shape: Shape) -> list[Value]:
    """As files spell them: bare, with a bias and an activation, and with a residual too."""
    *rows, depth, filters = shape
    steps, scale, zero_point = d.add_node(QuantizeDynamically(), [d.given(d.noise((*rows, depth), -1), data_type=F32)])

    def layer(each_filter: Shape, has_zero_points: bool) -> Value:
        weights, zeros = (
            d.constant(np.asarray(d.random.randint(0, 256, size)).astype(d.data_type.dtype))
            for size in ((depth, filters), each_filter)
        )
        sums = d.add(IntegerMatMul(), steps, weights, zero_point, zeros if has_zero_points else None)
        factors = d.add(Binary(BinaryKind.MUL), scale, d.constant(d.noise(each_filter, 1e-3, 2e-3).astype(np.float32)))
        return d.add(Binary(BinaryKind.MUL), d.add(Convert(F32), sums), factors)

    bias, residual = d.constant(d.noise((filters,)).astype(np.float32)), d.noise((*rows, filters))
    biased = d.binary("add", bias, layer((filters,), False), "gelu")
    joined = d.binary("add", d.given(residual, data_type=F32), d.binary("add", layer((filters,), True), bias))
    return [layer((), False), biased, d.activate(joined, "relu")]


def _blocks(d: Draft, bits: int) -> Value:
    blocks = d.given(d.random.randint(0, 256, (3, 2, 8)), data_type=DataType.U8)
    return d.add(DequantizeBlocks(bits), blocks, d.tensor(3, 2), d.given(d.random.randint(0, 2**bits, (3, 2))))


def _product(d: Draft, op: Operator, shapes: Sequence[Shape | None], fixed: bool = True) -> Value:
    def operand(index: int, shape: Shape) -> Value:
        data = np.asarray(d.random.randint(0, 256, shape)).astype(d.data_type.dtype)
        return d.constant(data) if fixed and index % 2 else d.given(data)

    return d.add(op, *(None if shape is None else operand(index, shape) for index, shape in enumerate(shapes)))
