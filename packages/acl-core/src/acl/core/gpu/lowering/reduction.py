"""Launches for pooling, resizing, reductions and normalizations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ... import ops
from ...ir.program import Node, Value
from ...numerics import quantized
from ...types import DataType, Shape, TensorInfo
from ..driver.device import Limits
from ..driver.launch import Numbers, Slot
from .movement import rearrange
from .recorder import Recorder, rounding_numbers, types, vector_width, zero_point

_KIND_CODES = {ops.ReduceKind.SUM: 0, ops.ReduceKind.MEAN: 0, ops.ReduceKind.MAX: 1, ops.ReduceKind.MIN: 2}
_STRETCH = 512  # the most elements that one item adds up; it keeps float sums accurate and loops short
_SOFTMAX_LOOPS = 24  # for each element, most of them in the 8-bit division


def loop_iterations(node: Node, limits: Limits) -> int:
    """The most that one work-item runs, for the operators here that cannot split their loops."""
    op, shape = node.op, node.operands[0].shape
    lanes = min(64, limits.group_size)
    match op:
        case ops.Pool2D() if not _is_global(node):
            return min(op.kernel[0], shape[1]) * (min(op.kernel[1], shape[2]) + 2)
        case ops.Resize() if op.antialias:
            return math.prod(op.taps(axis, shape[1 + axis])[0].shape[1] + 2 for axis in range(2))
        case ops.Softmax():
            return shape[op.axis] * (_SOFTMAX_LOOPS if node.output.data_type.is_quantized else 3) // lanes + 64
        case ops.Normalize():
            return 3 * _around(shape, op.axes)[1] // lanes + 64
        case ops.LocalResponseNorm():
            return min(shape[-1], op.before + op.after + 1) + 1
        case ops.ArgMax():
            return shape[op.axis]
    return 0


def pool(recorder: Recorder, node: Node) -> None:
    op, source, output = node.op, node.operands[0].info, node.output.info
    assert isinstance(op, ops.Pool2D)
    is_max = op.kind is ops.PoolingType.MAX
    if _is_global(node):
        return reduce(
            recorder, replace(node, op=ops.Reduce(ops.ReduceKind.MAX if is_max else ops.ReduceKind.MEAN, (1, 2)))
        )
    rows, columns = (op.divisors(axis, source.shape[1 + axis]).astype(np.int64) for axis in range(2))
    counts = np.ones(1) if is_max else np.outer(rows, columns)
    scales = quantized.mean_rule(source, output, counts).scales if source.quantization else 1 / counts
    window = dict(zip(("KH", "KW", "SH", "SW", "DH", "DW"), (*op.kernel, *op.stride, *op.dilation)))
    arguments = {**_image_sizes(node), **window, "PT": op.padding[0][0], "PL": op.padding[1][0], "IS_MAX": is_max}
    table = recorder.table(scales.astype(np.float32))
    baked = [*window, "IS_MAX"] if recorder.limits.is_gpu else []
    _add_image_kernel(recorder, "pool", node, {**arguments, **_scaling(source, output, 1)}, table, baked)


def resize(recorder: Recorder, node: Node) -> None:
    op, source = node.op, node.operands[0].info
    assert isinstance(op, ops.Resize)
    if op.interpolation is ops.Interpolation.NEAREST:
        return rearrange(recorder, node)
    tables = []
    for axis in range(2):
        indices, weights = op.taps(axis, source.shape[1 + axis])
        words = quantized.resize_weights(weights) if source.quantization else weights.astype(np.float32).view(np.int32)
        tables.append(np.stack([indices, words], axis=2))
    rows, columns = tables
    scaling = rounding_numbers(quantized.resize_rule(node.output.info)) if source.quantization else {"SCALE": 1.0}
    arguments = {**_image_sizes(node), "KH": rows.shape[1], "KW": columns.shape[1], "COLUMNS_AT": rows.size}
    _add_image_kernel(
        recorder, "resize", node, {**arguments, "SRC_ZERO": zero_point(source), **scaling}, recorder.table(*tables)
    )


def reduce(recorder: Recorder, node: Node) -> None:
    op, value, output = node.op, node.operands[0], node.output.info
    assert isinstance(op, ops.Reduce)
    value, axes = _with_axes_together(recorder, value, op.axes)
    outer, length, inner = _around(value.shape, axes)
    scaling = _scaling(value.info, output, length if op.kind is ops.ReduceKind.MEAN else 1)
    source, slot = value.info, recorder.slot(value)
    while True:
        lanes = _lanes(recorder, outer, length, inner)
        chunk = lanes["LANES"] * _STRETCH
        parts = max(1, -(-length // chunk))
        partial = TensorInfo((outer, parts, inner), DataType.F32 if source.data_type.is_float else DataType.S32)
        target = recorder.slot(node.output) if parts == 1 else recorder.scratch(partial.nbytes)
        constants = {**types(source, output if parts == 1 else partial, inner), **lanes}
        arguments = {"LENGTH": length, "INNER": inner, "PARTS": parts, "CHUNK": chunk, "KIND": _KIND_CODES[op.kind]}
        numbers = {**arguments, **(scaling if parts == 1 else {"SCALE": 1.0}), "SRC_ZERO": zero_point(source)}
        baked = ["KIND"] if recorder.limits.is_gpu else []
        recorder.add_flat("reduce", constants, numbers, (slot, target), partial.size // constants["V"], baked)
        if parts == 1:
            return
        source, slot, length = partial, target, parts


def softmax(recorder: Recorder, node: Node) -> None:
    op, source = node.op, node.operands[0].info
    assert isinstance(op, ops.Softmax)
    if source.quantization is None:
        numbers: Numbers = {"BETA": float(op.beta)}
        table = recorder.unused
    else:
        terms, rule = quantized.softmax_rule(source, node.output.info, op.beta, source.shape[op.axis])
        numbers, table = rounding_numbers(rule), recorder.table(terms)
    _add_row_kernel(recorder, "softmax", node, [op.axis], {**numbers, "IS_LOG": op.log}, table, baked=["IS_LOG"])


def normalize(recorder: Recorder, node: Node) -> None:
    assert isinstance(node.op, ops.Normalize)
    channels = node.output.shape[-1]
    scale, offset = (
        np.full(channels, neutral if value is None else value.read(), np.float32)
        for value, neutral in zip(node.inputs[1:], (1, 0))
    )
    arguments = {"EPSILON": float(node.op.epsilon), "C": channels}
    _add_row_kernel(recorder, "normalize_rows", node, node.op.axes, arguments, recorder.table(scale, offset), channels)


def normalize_locally(recorder: Recorder, node: Node) -> None:
    op, info = node.op, node.output.info
    assert isinstance(op, ops.LocalResponseNorm)
    factors = {"SCALE": float(op.scale), "BETA": float(op.beta), "BIAS": float(op.bias)}
    arguments = {"C": info.shape[-1], "BEFORE": op.before, "AFTER": op.after, **factors}
    recorder.add_flat(
        "lrn", types(info, info), arguments, (recorder.slot(node.operands[0]), recorder.slot(node.output)), info.size
    )


def arg_max(recorder: Recorder, node: Node) -> None:
    op, source, output = node.op, node.operands[0], node.output
    assert isinstance(op, ops.ArgMax)
    _, length, inner = _around(source.shape, [op.axis])
    arguments = {"LENGTH": length, "INNER": inner, "LAST": op.last}
    slots = recorder.slot(source), recorder.slot(output)
    recorder.add_flat("argmax", types(source.info, output.info), arguments, slots, output.info.size)


def _is_global(node: Node) -> bool:
    op = node.op
    assert isinstance(op, ops.Pool2D)
    whole = op.kernel == node.operands[0].shape[1:3] and node.output.shape[1:3] == op.dilation == (1, 1)
    return whole and op.padding == ((0, 0), (0, 0))


def _scaling(source: TensorInfo, output: TensorInfo, count: int) -> Numbers:
    """The numbers that divide a sum of centred values by `count`."""
    if source.quantization is None:
        return {"SCALE": 1 / count if count else math.nan}
    return {"SRC_ZERO": zero_point(source), **rounding_numbers(quantized.mean_rule(source, output, max(count, 1)))}


def _image_sizes(node: Node) -> dict[str, int]:
    return dict(zip(("H", "W", "OH", "OW", "C"), (*node.operands[0].shape[1:3], *node.output.shape[1:])))


def _add_image_kernel(
    recorder: Recorder, kernel: str, node: Node, arguments: Numbers, table: Slot, baked: Sequence[str] = ()
) -> None:
    source, output = node.operands[0], node.output
    constants = types(source.info, output.info, output.shape[3])
    slots = recorder.slot(source), table, recorder.slot(output)
    recorder.add_flat(kernel, constants, arguments, slots, output.info.size // constants["V"], baked)


def _add_row_kernel(
    recorder: Recorder,
    kernel: str,
    node: Node,
    axes: Sequence[int],
    arguments: Numbers,
    table: Slot,
    channels: int = 4,
    baked: Sequence[str] = (),
) -> None:
    source, output = node.operands[0], node.output
    outer, length, inner = _around(source.shape, axes)
    constants = {**types(source.info, output.info, math.gcd(inner, channels)), **_lanes(recorder, outer, length, inner)}
    slots = recorder.slot(source), table, recorder.slot(output)
    numbers = {**arguments, "LENGTH": length, "INNER": inner}
    recorder.add_flat(kernel, constants, numbers, slots, outer * inner // constants["V"], baked)


def _lanes(recorder: Recorder, outer: int, length: int, inner: int) -> dict[str, int]:
    """How many items share a row, and whether they are neighbours, as the elements of a row are."""
    rows = outer * inner // vector_width(inner)
    idle = recorder.limits.is_gpu and (inner == 1 or rows < 1024 * recorder.limits.compute_units)
    lanes = recorder.group_size if length > (256 if idle else _STRETCH) else 8 if idle and length >= 16 else 1
    return {"LANES": min(lanes, recorder.group_size), "LANES_FIRST": inner == 1 and lanes > 1}


def _around(shape: Shape, axes: Sequence[int]) -> tuple[int, int, int]:
    """The elements before, along and after `axes`, which are in order with no longer axis between them."""
    first, end = (axes[0], axes[-1] + 1) if axes else (0, 0)
    return math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:])


def _with_axes_together(recorder: Recorder, value: Value, axes: Sequence[int]) -> tuple[Value, Sequence[int]]:
    axes = sorted(axes)
    if _around(value.shape, axes)[1] == math.prod(value.shape[axis] for axis in axes) and value.info.size:
        return value, axes
    op = ops.Transpose((*axes, *(axis for axis in range(value.info.rank) if axis not in axes)))
    moved = Value(value.name, op.infer([value.info])[0])
    rearrange(recorder, Node(value.name, op, (value,), (moved,)))
    return moved, range(len(axes))
