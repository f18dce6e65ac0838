"""Makes one node of a dynamic quantization, its integer product, and the float arithmetic that follows.

The node rounds where its parts do, so no bit changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acl.core import ActivationFunction, ActivationInfo, DataType, Node, Program, TensorInfo, Value, ops
from acl.core.activation import IDENTITY
from acl.core.ops.base import CoreOperator
from acl.core.ops.dynamic import IntegerMatMul, QuantizeDynamically
from acl.core.rewrites.projections import merge_projections
from acl.core.rewrites.rewriter import Rewriter, Rules, either_way
from acl.core.sizes import surely_equal

from .integers import centred_weights


@dataclass(frozen=True, eq=False, repr=False)
class DynamicDense(CoreOperator):
    """`activation(sums * (the input's scale * scales) + bias + residual)`. The weights are centred S16 of (N, K)."""

    activation: ActivationInfo = IDENTITY

    operands = ("input", "weights", "scales", "bias", "residual")
    optional_operands = 2
    weight_operands = (1, 2, 3)
    sums_products = takes_epilogue = True

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return output.size * inputs[1].shape[1]

    def _infer(self, source: TensorInfo, weights: TensorInfo, *others: TensorInfo | None) -> TensorInfo:
        return source.with_shape((*source.shape[:-1], weights.shape[0]))


def fuse_dynamic_layers(program: Program) -> Program:
    if not any(isinstance(node.op, IntegerMatMul) for node in program.nodes):
        return program
    rules: Rules = {ops.Binary: [_fuse_rescaling, _fuse_addition], ops.Activation: [_fuse_activation]}
    return merge_projections(Rewriter.sweep(program, rules), DynamicDense())


def _fuse_rescaling(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    if node.op.kind is not ops.BinaryKind.MUL or node.output.data_type is not DataType.F32 or 0 in node.output.shape:
        return None
    for reals, factors in either_way(node):
        cast = rw.private(reals, ops.Convert)
        product = rw.private(_unshaped(rw, cast.source), IntegerMatMul) if cast else None
        if not product or not surely_equal(reals.shape, node.output.shape) or reals.shape[-1:] != _columns(product):
            continue
        rounding, weights = rw.writer(_unshaped(rw, product.source), QuantizeDynamically), centred_weights(product)
        zero_point = product.optional("input's zero point")
        if not (rounding and zero_point and weights and weights.info.rank == 2 and weights.info.size):
            continue
        if _unshaped(rw, product.source) is not rounding.output or _unshaped(rw, zero_point) is not rounding.outputs[2]:
            continue
        if scales := _weight_scales(rw, factors, rounding.outputs[1], weights.shape[1]):
            source = _shaped(rw, rounding.source, (*reals.shape[:-1], weights.shape[0]))
            filters = rw.add(ops.Transpose((1, 0)), weights)
            return rw.add(DynamicDense(node.op.activation), source, filters, scales, name=product.name)
    return None


def _columns(product: Node) -> tuple[int, ...]:
    return product.output.shape[-1:]


def _unshaped(rw: Rewriter, value: Value) -> Value:
    view = rw.writer(value, ops.Reshape)
    return view.source if view else value


def _shaped(rw: Rewriter, value: Value, shape: tuple[int, ...]) -> Value:
    return value if surely_equal(value.shape, shape) else rw.add(ops.Reshape(shape), value)


def _weight_scales(rw: Rewriter, factors: Value, scale: Value, count: int) -> Value | None:
    """The constant that `scale` was multiplied by to give `factors`."""
    if _unshaped(rw, factors) is scale:  # a factor of 1 was dropped
        return rw.constant(np.ones(count, np.float32))
    if line := rw.writer(_unshaped(rw, factors), ops.Activation):
        activation = line.op.activation
        if activation.function is ActivationFunction.LINEAR and not activation.b:
            return (
                rw.constant(np.full(count, activation.a, np.float32)) if _unshaped(rw, line.source) is scale else None
            )
    product = rw.writer(factors, ops.Binary)
    if product and product.op == ops.Binary(ops.BinaryKind.MUL):
        for first, second in either_way(product):
            if _unshaped(rw, first) is scale:
                return _for_each_filter(rw, second, count)
    return None


def _for_each_filter(rw: Rewriter, value: Value, count: int) -> Value | None:
    """A constant that varies along the last axis at most, as a vector."""
    if value.constant is None or not (value.info.size == 1 or value.info.size == value.shape[-1] == count):
        return None
    return rw.add(ops.Broadcast((count,)), rw.add(ops.Reshape((value.info.size,)), value))


def _open_layer(rw: Rewriter, value: Value) -> Node[DynamicDense] | None:
    """The layer that wrote `value`, before any reshape that keeps its rows, if more may be fused into it."""
    view = rw.private(value, ops.Reshape)
    layer = rw.private(view.source if view else value, DynamicDense)
    return layer if layer and layer.op.activation.is_identity and value.shape[-1:] == _columns(layer) else None


def _fuse_addition(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    if node.op.kind is not ops.BinaryKind.ADD:
        return None
    for result, term in either_way(node):
        layer = _open_layer(rw, result)
        if not layer or layer.optional("residual") or not surely_equal(result.shape, node.output.shape):
            continue
        bias, residual = layer.optional("bias"), None
        if bias is None and (vector := _for_each_filter(rw, term, layer.output.shape[-1])):
            bias = vector
        elif surely_equal(term.shape, result.shape):
            residual = _shaped(rw, term, layer.output.shape)
        else:
            continue
        total = rw.add(DynamicDense(node.op.activation), *layer.inputs[:3], bias, residual, name=layer.name)
        return _shaped(rw, total, result.shape)
    return None


def _fuse_activation(rw: Rewriter, node: Node[ops.Activation]) -> Value | None:
    if not (layer := _open_layer(rw, node.source)):
        return None
    return _shaped(rw, rw.add(DynamicDense(node.op.activation), *layer.inputs, name=layer.name), node.output.shape)
