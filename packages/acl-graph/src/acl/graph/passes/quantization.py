"""Turns float operators between dequantization and quantization into 8-bit ones. Every requantization stays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl.core import ActivationInfo, DataType, Node, Program, QuantizationInfo, Status, TensorInfo, Value, ops
from acl.core.ir.builder import unfold
from acl.core.numerics.quantized import quantization_of
from acl.core.rewrites.rewriter import Rewriter
from acl.core.types import Array

from .activations import merged_clamps
from .affine import derive
from .simplify import simplify


def quantize_operators(program: Program) -> Program:
    if not any(_is_quantizing(node.op, node.operands[0]) for node in program.nodes):
        return program
    return simplify(Rewriter.sweep(program, {ops.Operator: [_dequantize_later], ops.Convert: [_quantize_earlier]}))


def _is_quantizing(op: ops.Operator, source: Value) -> bool:
    return isinstance(op, ops.Convert) and op.data_type.is_quantized and source.data_type is DataType.F32


def _dequantize_later(rw: Rewriter, node: Node) -> Value | None:
    stored = [value and _stored(rw, value) for value in node.inputs] if node.op.only_selects else [None]
    if all(stored) and _is_valid(node.op, stored):
        return rw.add(ops.Convert(DataType.F32), rw.add(node.op, *stored))
    return None


def _quantize_earlier(rw: Rewriter, node: Node[ops.Convert]) -> Value | None:
    output = node.output.info
    if not _is_quantizing(node.op, node.source) or quantization_of(output).per_channel:
        return None
    if (stored := _stored(rw, node.source)) is not None:
        return _requantized(rw, stored, output)
    layer = rw.private(node.source, ops.Operator)
    clamp = ActivationInfo()
    if layer and isinstance(layer.op, ops.Activation) and layer.op.activation.bounds and not _stored(rw, layer.source):
        clamp, layer = layer.op.activation, rw.private(layer.source, ops.Operator)
    if layer is None or (operands := _stored_operands(rw, layer)) is None:
        return None
    op = layer.op
    if isinstance(op, ops.Concat):
        operands = [value and _requantized(rw, value, output) for value in operands]
    elif op.requantizes:
        op = op.changed(quantization=output.quantization)
    elif not isinstance(op, ops.Resize):
        return None
    if op.epilogue and (merged := merged_clamps(op.epilogue, clamp)):
        op, clamp = op.changed(activation=merged), ActivationInfo()
    if not _is_valid(op, operands) or op.infer([value.info if value else None for value in operands]) != (output,):
        return None
    result = rw.add(op, *operands, name=layer.name)
    return result if clamp.is_identity else rw.add(ops.Activation(clamp), result)


def _requantized(rw: Rewriter, stored: Value, like: TensorInfo) -> Value:
    if (stored.data_type, stored.info.quantization) == (like.data_type, like.quantization):
        return stored
    return rw.add(ops.Convert(like.data_type, like.quantization), stored)


def _stored_operands(rw: Rewriter, layer: Node) -> list[Value | None] | None:
    """The 8-bit operands of a float node, with the bias as S32."""
    if not isinstance(layer.op, ops.Weighted):
        operands = [value and _stored(rw, value) for value in layer.inputs]
        return operands if all(operands) else None
    bias, residual = layer.optional("bias"), layer.optional("residual")
    source, weights = _stored(rw, layer.source), _stored(rw, layer.operand("weights"), per_channel=True)
    if source is None or weights is None or residual is not None:
        return None
    if bias is None:
        return [source, weights]
    axis, scales = layer.op.filter_axis, quantization_of(weights.info)
    if bias.constant is None or (scales.per_channel and scales.axis != axis):
        return None
    units = quantization_of(source.info).scale * np.array(scales.scales)
    sizes = abs(bias.read()) / units
    if not (sizes <= 2**31).all():
        return None
    # Quantizers let the bias of a nearly dead filter fill all 32 bits, which leaves no room for the products.
    if (sizes > 2**30).any():
        factors = np.where(sizes > 2**30, 2, 1)
        weights, units = _coarsened(weights, factors, axis), units * factors
    integers = Value(bias.name, bias.info.with_type(DataType.S32), bias.constant)
    return [source, weights, derive(integers, "quantize bias", units, lambda array: np.rint(array / units))]


def _coarsened(weights: Value, factors: Array, axis: int) -> Value:
    """The same real weights, to the nearest step, with each filter's scale multiplied by its factor."""
    old = quantization_of(weights.info)
    new = QuantizationInfo(factors * old.scales, old.zero_points, axis)
    like = Value(weights.name, weights.info.with_type(weights.data_type, new), weights.constant)
    return derive(like, f"requantize {old} {axis}", factors, lambda q: new.quantize(old.dequantize(q), q.dtype))


def _stored(rw: Rewriter, value: Value, per_channel: bool = False) -> Value | None:
    """The 8-bit tensor that `value` was dequantized from."""
    if value.data_type is not DataType.F32:
        return None
    if value.constant is not None:
        stored = _stored_constant(rw, value)
    else:
        stored = node.source if (node := rw.writer(value, ops.Convert)) else None
    if stored is None or stored.info.quantization is None:
        return None
    return stored if per_channel or not stored.info.quantization.per_channel else None


def _stored_constant(rw: Rewriter, value: Value) -> Value | None:
    """Goes back through the folded reshapes and transposes of a constant, and does them again on its 8-bit source."""
    moves: list[ops.Operator] = []
    while (origin := unfold(value)) is not None:
        op, value = origin
        if isinstance(op, ops.Convert) and value.data_type.is_quantized:
            for move in reversed(moves):
                if not _is_valid(move, [value]):
                    return None
                value = rw.add(move, value)
            return value
        if not isinstance(op, (ops.Reshape, ops.Transpose)):
            break
        moves.append(op)
    return None


def _is_valid(op: ops.Operator, operands: Sequence[Value | None]) -> bool:
    return Status.of(lambda: op.infer([value.info if value else None for value in operands])).ok
