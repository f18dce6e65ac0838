"""Recognises RMS normalization in a program whose activations, and layer norms, are already recognised."""

from __future__ import annotations

import math

from acl.core import ActivationFunction as F
from acl.core import Node, Program, Value, ops
from acl.core.rewrites.rewriter import Rewriter, either_way
from acl.core.sizes import is_free, surely_equal
from acl.core.types import Shape

_ROOTS = {ops.BinaryKind.MUL: F.RSQRT, ops.BinaryKind.DIV: F.SQRT}


def recognise_rms_norms(program: Program) -> Program:
    if not any(isinstance(node.op, ops.Reduce) for node in program.nodes):
        return program
    return Rewriter.sweep(program, {ops.Binary: [_rms_norm]})


def _rms_norm(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    """x / sqrt(mean of squares + epsilon), or the product with the reciprocal root. x may be weighted first."""
    kind = node.op.kind
    if kind not in _ROOTS or not node.output.data_type.is_float or node.output in rw.exact:
        return None
    for numerator, spread in either_way(node)[: 1 if kind is ops.BinaryKind.DIV else 2]:
        root = _function(rw, spread, _ROOTS[kind])
        if not (found := root and _padded_mean_square(rw, root.source)):
            continue
        op, x, shape = found
        if _is_reshaped(rw, numerator, x, shape):
            result = rw.add(op, numerator)
            return result if node.op.activation.is_identity else rw.add(ops.Activation(node.op.activation), result)
        product = rw.private(numerator, ops.Binary)
        if product and product.op == ops.Binary(ops.BinaryKind.MUL):
            for factor, weight in either_way(product):
                if _is_reshaped(rw, factor, x, shape):
                    return rw.add(node.op.changed(kind=ops.BinaryKind.MUL), rw.add(op, factor), weight)
    return None


def _padded_mean_square(rw: Rewriter, value: Value) -> tuple[ops.RmsNormalize, Value, Shape] | None:
    """The operator that would divide by the root of `value`, what was squared, and the shape in which it is summed."""
    factor, epsilon = 1.0, 0.0
    if line := _function(rw, value, F.LINEAR):
        value, factor, epsilon = line.source, line.op.activation.a, line.op.activation.b
    total = rw.writer(value, ops.Reduce)
    if not (total and total.op.keep_axes and (square := _function(rw, _unshaped(rw, total.source), F.SQUARE))):
        return None
    axes = tuple(sorted(total.op.axes))
    count = math.prod(total.source.shape[axis] for axis in axes)
    if total.op.kind is ops.ReduceKind.SUM and not is_free(count):
        factor *= count
    elif total.op.kind is not ops.ReduceKind.MEAN:
        return None
    if not (math.isclose(factor, 1, rel_tol=2e-7) and axes and axes[-1] - axes[0] == len(axes) - 1):
        return None
    return ops.RmsNormalize(axes, epsilon), square.source, total.source.shape


def _is_reshaped(rw: Rewriter, value: Value, source: Value, shape: Shape) -> bool:
    return surely_equal(value.shape, shape) and _unshaped(rw, value) is _unshaped(rw, source)


def _unshaped(rw: Rewriter, value: Value) -> Value:
    """The layout pass moves a square before the reshape that splits a tensor into heads."""
    view = rw.writer(value, ops.Reshape)
    return view.source if view else value


def _function(rw: Rewriter, value: Value, function: F) -> Node[ops.Activation] | None:
    node = rw.writer(value, ops.Activation)
    return node if node and node.op.activation.function is function else None
