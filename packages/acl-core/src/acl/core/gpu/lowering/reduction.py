"""Launches for pooling, resizing, reductions and normalizations."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from ... import ops
from ...geometry import ceil_div
from ...ir.builder import constant_value
from ...ir.program import Node, Value
from ...numerics import quantized
from ...ops.regions import PoolRegions
from ...sizes import as_fixed, as_planned, estimate, is_free, smaller, surely_equal
from ...types import Array, DataType, Shape, TensorInfo
from ..driver.device import Limits
from ..driver.launch import Constants, Reduction, Slot
from . import last_group
from .choices import ceiling, keep_near, power_of_two_from, sure_divisor, typical
from .elementwise import unary
from .indexing import concatenate
from .movement import has_short_positions, rearrange
from .recorder import Arguments, Recorder, Slots, derived, rounding_numbers, types, vector_width, zero_point

_REDUCTIONS = {ops.ReduceKind.MAX: Reduction.MAXIMUM, ops.ReduceKind.MIN: Reduction.MINIMUM}
_STRETCH = 512  # the most elements that one item adds up; it keeps float sums accurate and loops short
_SOFTMAX_LOOPS = 24  # for each element, most of them in the 8-bit division
_MOST_HELD = 8  # quads of a row in one item's registers
_MOST_COUNTS = 2**20  # in a table of an average's scales


def loop_iterations(node: Node, limits: Limits) -> int:
    """The most that one work-item runs, for the operators here that cannot split their loops."""
    op, shape = node.op, node.source.shape
    lanes = min(64, limits.group_size)
    match op:
        case ops.Pool2D() if not op.is_global(shape):
            return smaller(op.kernel[0], shape[1]) * (smaller(op.kernel[1], shape[2]) + 2)
        case ops.Resize() if op.antialias:
            return math.prod(_tap_count(op, axis, shape[1 + axis]) + 2 for axis in range(2))
        case PoolRegions():
            return op.most_samples[0] * (op.most_samples[1] + 2)
        case ops.Softmax():
            return shape[op.axis] * (_SOFTMAX_LOOPS if node.output.data_type.is_quantized else 3) // lanes + 64
        case ops.Normalizing():
            return 3 * _around(shape, op.axes)[1] // lanes + 64
        case ops.CumSum():
            return 2 * shape[op.axis] // lanes + 2 * _STRETCH
        case ops.LocalResponseNorm():
            return smaller(shape[-1], op.before + op.after + 1) + 1
        case ops.ArgMax():
            return shape[op.axis]
    return 0


def pool(recorder: Recorder, node: Node[ops.Pool2D]) -> None:
    op, source, output = node.op, node.source.info, node.output.info
    is_max = op.kind is ops.PoolingType.MAX
    window = dict(zip(("KH", "KW", "SH", "SW", "DH", "DW"), (*op.kernel, *op.stride, *op.dilation)))
    arguments = {**_image_sizes(node), **window, "PT": op.padding[0][0], "PL": op.padding[1][0], "IS_MAX": is_max}
    constants: Constants = {}
    counts: Array
    if is_max:
        counts = np.ones(1)
    elif is_free((op, source.shape[1:3])) and (most := ceiling(math.prod(op.kernel))) <= _MOST_COUNTS:
        counts, constants = np.arange(1, most + 1), {"COUNTS_TAPS": 1}
        margins = (side * op.count_padding for sides in op.padding for side in sides)
        arguments |= zip(("ABOVE", "BELOW", "BEFORE", "AFTER"), margins)
    else:
        fixed, size = as_fixed((op, source.shape[1:3]))
        rows, columns = (fixed.divisors(axis, size[axis]).astype(np.int64) for axis in range(2))
        counts = np.outer(rows, columns)
    scales = quantized.mean_rule(source, output, counts).scales if source.quantization else 1 / counts
    table = {"scales": recorder.table(scales.astype(np.float32))}
    baked = [*window, "IS_MAX"] if recorder.limits.is_gpu else []
    _add_image_kernel(recorder, "pool", node, constants, {**arguments, **_scaling(source, output, 1)}, table, baked)


def resize(recorder: Recorder, node: Node[ops.Resize]) -> None:
    op, source = node.op, node.source.info
    if op.interpolation is ops.Interpolation.NEAREST:
        return rearrange(recorder, node)
    size = source.shape[1:3]
    scaling = rounding_numbers(quantized.resize_rule(node.output.info)) if source.quantization else {"SCALE": 1.0}
    counts = {name: _tap_count(op, axis, size[axis]) for axis, name in enumerate(("KH", "KW"))}
    arguments, scaling = {**_image_sizes(node), **counts}, {"SRC_ZERO": zero_point(source), **scaling}
    if is_free((op, size)) and all(_kernel_finds_taps(op, axis, source) for axis in range(2)):
        return _interpolate(recorder, node, {**arguments, **scaling})
    op, size = as_fixed((op, size))
    tables = []
    for axis in range(2):
        indices, weights = op.taps(axis, size[axis])
        words = quantized.resize_weights(weights) if source.quantization else weights.astype(np.float32).view(np.int32)
        tables.append(np.stack([indices, words], axis=2))
    numbers = {**arguments, "COLUMNS_AT": tables[0].size, **scaling}
    _add_image_kernel(recorder, "resize", node, {}, numbers, {"taps": recorder.table(*tables)})


def _tap_count(op: ops.Resize, axis: int, size: int) -> int:
    if op.interpolation is ops.Interpolation.NEAREST:
        return 1
    return 2 * op.filter_width(axis, size)[1]


def _kernel_finds_taps(op: ops.Resize, axis: int, source: TensorInfo) -> bool:
    size = source.shape[1 + axis]
    weights_fit = source.quantization is None or op.positions(axis, size)[2] < 2 ** (31 - quantized.RESIZE_WEIGHT_BITS)
    return weights_fit and has_short_positions(op, axis, size)


def _interpolate(recorder: Recorder, node: Node[ops.Resize], arguments: Arguments) -> None:
    op, numbers = node.op, {**arguments, "CUBIC_A": float(node.op.cubic_coefficient)}
    for axis, letter in enumerate("YX"):
        size = node.source.shape[1 + axis]
        numbers |= zip((f"START_{letter}", f"STEP_{letter}", f"DIVISOR_{letter}"), op.positions(axis, size))
        numbers[f"SQUEEZE_{letter}"] = float(op.filter_width(axis, size)[0])
    constants = {
        "IS_CUBIC": op.interpolation is ops.Interpolation.CUBIC,
        "EXCLUDES": op.exclude_outside,
        "WHOLE_WEIGHT": 2**quantized.RESIZE_WEIGHT_BITS,
    }
    _add_image_kernel(recorder, "interpolate", node, constants, numbers, {}, () if op.antialias else ("KH", "KW"))


def reduce(recorder: Recorder, node: Node[ops.Reduce]) -> None:
    op, value, output = node.op, node.source, node.output.info
    outer, length, inner = _around(value.shape, sorted(op.axes))
    kind = _REDUCTIONS.get(op.kind, Reduction.TOTAL)
    scaling = _scaling(value.info, output, length if op.kind is ops.ReduceKind.MEAN else 1)
    source, slot = value.info, recorder.slot(value)
    partial = TensorInfo((), DataType.F32 if source.data_type.is_float else DataType.S32)
    lanes, longest = _lanes(recorder, outer, length, inner), ceiling(length)
    while True:
        chunk = lanes["LANES"] * _STRETCH
        is_last = longest <= chunk
        parts = 1 if is_last else ceil_div(length, chunk)
        target = recorder.slot(node.output) if is_last else recorder.scratch(4 * outer * parts * inner)
        constants = {**types(source, output if is_last else partial, inner), **lanes}
        arguments = {"LENGTH": length, "INNER": inner, "PARTS": parts, "CHUNK": chunk, "KIND": kind}
        numbers = {**arguments, **(scaling if is_last else {"SCALE": 1.0}), "SRC_ZERO": zero_point(source)}
        baked = ["KIND"] if recorder.limits.is_gpu else []
        items = outer * parts * inner // constants["V"]
        recorder.add_flat("reduce", constants, numbers, {"src": slot, "dst": target}, items, baked)
        if is_last:
            return
        source, slot, length, longest = partial, target, parts, ceil_div(longest, chunk)
        lanes = _lanes(recorder, outer, longest, inner)


def running_sum(recorder: Recorder, node: Node[ops.CumSum]) -> None:
    directions = {"REVERSE": node.op.reverse, "EXCLUSIVE": node.op.exclusive}
    _add_row_kernel(recorder, "running_sum", node, [node.op.axis], directions, {}, channels=1)


def softmax(recorder: Recorder, node: Node[ops.Softmax]) -> None:
    op, source = node.op, node.source.info
    if source.quantization is None:
        numbers: Arguments = {"BETA": float(op.beta)}
        table: Slots = {}
    else:
        rule_for = functools.partial(quantized.softmax_rule, as_planned(source), as_planned(node.output.info), op.beta)
        numbers = rounding_numbers(rule_for(1)[1])
        table = {"terms": recorder.derived_table(lambda length: rule_for(length)[0], source.shape[op.axis])}
    _add_row_kernel(recorder, "softmax", node, [op.axis], {**numbers, "IS_LOG": op.log}, table, baked=["IS_LOG"])


def normalize(recorder: Recorder, node: Node[ops.Normalizing]) -> None:
    channels = node.output.shape[-1]
    if is_free(channels) and len(node.operands) == 1:
        channels = 4  # a neutral table may repeat
    arguments = {"EPSILON": float(node.op.epsilon), "C": channels, "CENTRES": node.op.centres}
    affine = {"affine": _affine(recorder, node, channels)}
    rows, length, inner = _around(node.output.shape, node.op.axes)
    is_last_axis = surely_equal((length, inner), (node.output.shape[-1], 1)) and not is_free(length)
    if is_last_axis and length % 4 == 0 and last_group.normalizes(recorder, node, affine["affine"]):
        return
    if recorder.limits.is_gpu and is_last_axis and length % 4 == 0 and length <= 4 * _MOST_HELD * recorder.group_size:
        lanes = min(power_of_two_from(ceil_div(length, 16)), recorder.group_size)
        constants = {**types(node.source.info, node.output.info), "LANES": lanes, "HELD": ceil_div(length, 4 * lanes)}
        recorder.add_flat("normalize_held", constants, arguments, {**recorder.ends(node), **affine}, rows, ["CENTRES"])
    else:
        _add_row_kernel(recorder, "normalize_rows", node, node.op.axes, arguments, affine, channels, ["CENTRES"])


def _affine(recorder: Recorder, node: Node[ops.Normalizing], channels: int) -> Slot:
    """The scales and then the offsets, in F32. Those that are not constant are put there on every run."""
    rows: list[Array | Value] = [
        value
        if value is not None and value.constant is None
        else np.full(int(channels), neutral if value is None else value.read(), np.float32)
        for value, neutral in zip(node.inputs[1:], (1, 0))
    ]
    if len(arrays := [row for row in rows if not isinstance(row, Value)]) == len(rows):
        return recorder.table(*arrays)
    parts = []
    for row in rows:
        part = row if isinstance(row, Value) else constant_value(row)
        parts.append(part if part.data_type is DataType.F32 else Value(part.name, TensorInfo(part.shape)))
        if parts[-1] is not part:
            unary(recorder, Node(node.name, ops.Convert(DataType.F32), (part,), (parts[-1],)))
    both = Value(node.name, TensorInfo((2 * channels,)))
    concatenate(recorder, Node(node.name, ops.Concat(0), tuple(parts), (both,)))
    return recorder.slot(both)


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


def _scaling(source: TensorInfo, output: TensorInfo, count: int) -> Arguments:
    """The numbers that divide a sum of centred values by `count`."""
    if source.quantization is None:
        return {"SCALE": derived(lambda terms: 1 / terms if terms else math.nan, count)}
    rule_for = functools.partial(quantized.mean_rule, as_planned(source), as_planned(output))
    scale = derived(lambda terms: float(rule_for(max(terms, 1)).scales[0]), count)
    return {"SRC_ZERO": zero_point(source), **rounding_numbers(rule_for(1)), "SCALE": scale}


def _image_sizes(node: Node) -> dict[str, int]:
    return dict(zip(("H", "W", "OH", "OW", "C"), (*node.source.shape[1:3], *node.output.shape[1:])))


def _add_image_kernel(
    recorder: Recorder,
    kernel: str,
    node: Node,
    constants: Constants,
    arguments: Arguments,
    table: Slots,
    baked: Sequence[str] = (),
) -> None:
    source, output = node.source, node.output
    typed = types(source.info, output.info, output.shape[3])
    slots = {**recorder.ends(node), **table}
    recorder.add_flat(kernel, {**typed, **constants}, arguments, slots, output.info.size // typed["V"], baked)


def _add_row_kernel(
    recorder: Recorder,
    kernel: str,
    node: Node,
    axes: Sequence[int],
    arguments: Arguments,
    table: Slots,
    channels: int = 4,
    baked: Sequence[str] = (),
) -> None:
    source, output = node.source, node.output
    outer, length, inner = _around(source.shape, axes)
    constants = {
        **types(source.info, output.info, sure_divisor(4, inner, channels)),
        **_lanes(recorder, outer, length, inner),
    }
    slots = {**recorder.ends(node), **table}
    numbers = {**arguments, "LENGTH": length, "INNER": inner}
    recorder.add_flat(kernel, constants, numbers, slots, outer * inner // constants["V"], baked)


def _lanes(recorder: Recorder, outer: int, length: int, inner: int) -> dict[str, int]:
    """How many items share a row, and whether they are neighbours, as the elements of a row are."""
    rows = estimate(outer * inner) // vector_width(inner)
    idle = recorder.limits.is_gpu and (estimate(inner) == 1 or rows < 1024 * recorder.limits.compute_units)
    if is_free(length):  # one lane would be too few for the longest
        keep_near(length)
        lanes = recorder.group_size if typical(length) > 256 else 8
    else:
        lanes = recorder.group_size if length > (256 if idle else _STRETCH) else 8 if idle and length >= 16 else 1
    return {"LANES": min(lanes, recorder.group_size), "LANES_FIRST": estimate(inner) == 1 and lanes > 1}


def _around(shape: Shape, axes: Sequence[int]) -> tuple[int, int, int]:
    """The elements before, along and after `axes`, which are in order with no longer axis between them."""
    first, end = (axes[0], axes[-1] + 1) if axes else (0, 0)
    return math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:])
