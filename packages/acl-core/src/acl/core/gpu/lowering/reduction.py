"""Launches for pooling, resizing, reductions and normalizations."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ... import ops
from ...geometry import ceil_div
from ...ir.program import Node
from ...numerics import quantized
from ...types import DataType, Shape, TensorInfo
from ..driver.device import Limits
from ..driver.launch import Numbers, Reduction
from .movement import rearrange
from .recorder import Recorder, Slots, rounding_numbers, types, vector_width, zero_point

_REDUCTIONS = {ops.ReduceKind.MAX: Reduction.MAXIMUM, ops.ReduceKind.MIN: Reduction.MINIMUM}
_STRETCH = 512  # the most elements that one item adds up; it keeps float sums accurate and loops short
_SOFTMAX_LOOPS = 24  # for each element, most of them in the 8-bit division


def loop_iterations(node: Node, limits: Limits) -> int:
    """The most that one work-item runs, for the operators here that cannot split their loops."""
    op, shape = node.op, node.source.shape
    lanes = min(64, limits.group_size)
    match op:
        case ops.Pool2D() if not op.is_global(shape):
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


def pool(recorder: Recorder, node: Node[ops.Pool2D]) -> None:
    op, source, output = node.op, node.source.info, node.output.info
    is_max = op.kind is ops.PoolingType.MAX
    rows, columns = (op.divisors(axis, source.shape[1 + axis]).astype(np.int64) for axis in range(2))
    counts = np.ones(1) if is_max else np.outer(rows, columns)
    scales = quantized.mean_rule(source, output, counts).scales if source.quantization else 1 / counts
    window = dict(zip(("KH", "KW", "SH", "SW", "DH", "DW"), (*op.kernel, *op.stride, *op.dilation)))
    arguments = {**_image_sizes(node), **window, "PT": op.padding[0][0], "PL": op.padding[1][0], "IS_MAX": is_max}
    table = {"scales": recorder.table(scales.astype(np.float32))}
    baked = [*window, "IS_MAX"] if recorder.limits.is_gpu else []
    _add_image_kernel(recorder, "pool", node, {**arguments, **_scaling(source, output, 1)}, table, baked)


def resize(recorder: Recorder, node: Node[ops.Resize]) -> None:
    op, source = node.op, node.source.info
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
        recorder,
        "resize",
        node,
        {**arguments, "SRC_ZERO": zero_point(source), **scaling},
        {"taps": recorder.table(*tables)},
    )


def reduce(recorder: Recorder, node: Node[ops.Reduce]) -> None:
    op, value, output = node.op, node.source, node.output.info
    outer, length, inner = _around(value.shape, sorted(op.axes))
    kind = _REDUCTIONS.get(op.kind, Reduction.TOTAL)
    scaling = _scaling(value.info, output, length if op.kind is ops.ReduceKind.MEAN else 1)
    source, slot = value.info, recorder.slot(value)
    while True:
        lanes = _lanes(recorder, outer, length, inner)
        chunk = lanes["LANES"] * _STRETCH
        parts = max(1, ceil_div(length, chunk))
        partial = TensorInfo((outer, parts, inner), DataType.F32 if source.data_type.is_float else DataType.S32)
        target = recorder.slot(node.output) if parts == 1 else recorder.scratch(partial.nbytes)
        constants = {**types(source, output if parts == 1 else partial, inner), **lanes}
        arguments = {"LENGTH": length, "INNER": inner, "PARTS": parts, "CHUNK": chunk, "KIND": kind}
        numbers = {**arguments, **(scaling if parts == 1 else {"SCALE": 1.0}), "SRC_ZERO": zero_point(source)}
        baked = ["KIND"] if recorder.limits.is_gpu else []
        recorder.add_flat(
            "reduce", constants, numbers, {"src": slot, "dst": target}, partial.size // constants["V"], baked
        )
        if parts == 1:
            return
        source, slot, length = partial, target, parts


def softmax(recorder: Recorder, node: Node[ops.Softmax]) -> None:
    op, source = node.op, node.source.info
    if source.quantization is None:
        numbers: Numbers = {"BETA": float(op.beta)}
        table: Slots = {}
    else:
        terms, rule = quantized.softmax_rule(source, node.output.info, op.beta, source.shape[op.axis])
        numbers, table = rounding_numbers(rule), {"terms": recorder.table(terms)}
    _add_row_kernel(recorder, "softmax", node, [op.axis], {**numbers, "IS_LOG": op.log}, table, baked=["IS_LOG"])


def normalize(recorder: Recorder, node: Node[ops.Normalize]) -> None:
    channels = node.output.shape[-1]
    scale, offset = (
        np.full(channels, neutral if value is None else value.read(), np.float32)
        for value, neutral in zip(node.inputs[1:], (1, 0))
    )
    arguments = {"EPSILON": float(node.op.epsilon), "C": channels}
    _add_row_kernel(
        recorder, "normalize_rows", node, node.op.axes, arguments, {"affine": recorder.table(scale, offset)}, channels
    )


def normalize_locally(recorder: Recorder, node: Node[ops.LocalResponseNorm]) -> None:
    op, info = node.op, node.output.info
    factors = {"SCALE": float(op.scale), "BETA": float(op.beta), "BIAS": float(op.bias)}
    arguments = {"C": info.shape[-1], "BEFORE": op.before, "AFTER": op.after, **factors}
    recorder.add_flat("lrn", types(info, info), arguments, recorder.ends(node), info.size)


def arg_max(recorder: Recorder, node: Node[ops.ArgMax]) -> None:
    op, source, output = node.op, node.source, node.output
    _, length, inner = _around(source.shape, [op.axis])
    arguments = {"LENGTH": length, "INNER": inner, "LAST": op.last}
    recorder.add_flat("argmax", types(source.info, output.info), arguments, recorder.ends(node), output.info.size)


def _scaling(source: TensorInfo, output: TensorInfo, count: int) -> Numbers:
    """The numbers that divide a sum of centred values by `count`."""
    if source.quantization is None:
        return {"SCALE": 1 / count if count else math.nan}
    return {"SRC_ZERO": zero_point(source), **rounding_numbers(quantized.mean_rule(source, output, max(count, 1)))}


def _image_sizes(node: Node) -> dict[str, int]:
    return dict(zip(("H", "W", "OH", "OW", "C"), (*node.source.shape[1:3], *node.output.shape[1:])))


def _add_image_kernel(
    recorder: Recorder, kernel: str, node: Node, arguments: Numbers, table: Slots, baked: Sequence[str] = ()
) -> None:
    source, output = node.source, node.output
    constants = types(source.info, output.info, output.shape[3])
    slots = {**recorder.ends(node), **table}
    recorder.add_flat(kernel, constants, arguments, slots, output.info.size // constants["V"], baked)


def _add_row_kernel(
    recorder: Recorder,
    kernel: str,
    node: Node,
    axes: Sequence[int],
    arguments: Numbers,
    table: Slots,
    channels: int = 4,
    baked: Sequence[str] = (),
) -> None:
    source, output = node.source, node.output
    outer, length, inner = _around(source.shape, axes)
    constants = {**types(source.info, output.info, math.gcd(inner, channels)), **_lanes(recorder, outer, length, inner)}
    slots = {**recorder.ends(node), **table}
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
