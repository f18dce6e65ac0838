"""A dense layer in several launches, where its weights exceed the largest buffer, as a vocabulary's may."""

from __future__ import annotations

from dataclasses import replace

from ... import ops
from ...geometry import round_up
from ...ir.constant import Constant
from ...ir.program import Node, Value
from ...sizes import index_range
from ...types import Array, QuantizationInfo, TensorInfo
from . import indexing, linear, movement
from .problem import Problem, has_fed_weights
from .recorder import Recorder
from .tiling import Tiling

_ALIGNMENT = 16  # of a part's filters, which leaves each part as fit for the tiling as the whole


def multiply(recorder: Recorder, node: Node, problem: Problem, tiling: Tiling, rows: Array | None = None) -> None:
    most = _most_filters(recorder, node, problem)
    if most is None:
        return linear.convolve(recorder, node, problem, tiling, rows)
    parts, (source, weights, bias, residual) = [], node.inputs
    for first in range(0, problem.n, most):
        filters = range(first, min(first + most, problem.n))
        operands = source, _of_constant(weights, filters), _of_constant(bias, filters), _of(recorder, residual, filters)
        parts.append(Value(node.output.name, node.output.info.with_shape((*node.output.shape[:-1], len(filters)))))
        part = replace(node, inputs=operands, outputs=(parts[-1],))
        linear.convolve(recorder, part, replace(problem, n=len(filters)), tiling, rows)
    indexing.concatenate(recorder, Node(node.name, ops.Concat(node.output.info.rank - 1), tuple(parts), node.outputs))


def _most_filters(recorder: Recorder, node: Node, problem: Problem) -> int | None:
    """Of one part. None where all fit, or where no part would."""
    if has_fed_weights(node):
        return None
    each = 8 + problem.k * max(2, node.operand("weights").info.dtype.itemsize)  # with its bias and scale
    fitting = recorder.limits.buffer_bytes // each
    return fitting - fitting % _ALIGNMENT if _ALIGNMENT <= fitting < round_up(problem.n, 4) else None


def _of_constant(value: Value | None, filters: range) -> Value | None:
    """The weights or the biases of `filters`."""
    if value is None:
        return None
    assert value.constant is not None
    cut, quantization = slice(filters.start, filters.stop), value.info.quantization
    if quantization is not None and quantization.per_channel:
        quantization = QuantizationInfo(quantization.scales[cut], quantization.zero_points[cut])
    info = TensorInfo((len(filters), *value.shape[1:]), value.data_type, quantization=quantization)
    return Value(value.name, info, Constant.derive(("filters", filters), [value.constant], lambda data: data[cut]))


def _of(recorder: Recorder, residual: Value | None, filters: range) -> Value | None:
    if residual is None:
        return None
    *outer, _ = residual.shape
    part = Value(residual.name, residual.info.with_shape((*outer, len(filters))))
    op = ops.Slice((*(index_range(0, size) for size in outer), filters))
    movement.rearrange(recorder, Node(residual.name, op, (residual,), (part,)))
    return part
