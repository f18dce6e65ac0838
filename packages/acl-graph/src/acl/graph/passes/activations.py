"""Recognises activations and layer norms that a file spells out in parts."""

from __future__ import annotations

import math

from acl.core import ActivationFunction as F
from acl.core import ActivationInfo, Node, Program, Value, ops
from acl.core.activation import IDENTITY
from acl.core.rewrites.rewriter import Rewriter, either_way

from .affine import Affine, may_move_shift, scalar

_K = ops.BinaryKind
_POWERS = {2.0: F.SQUARE, 0.5: F.SQRT, -0.5: F.RSQRT}
_ROUNDING = 2e-7  # of a float32 constant or two


def recognise_activations(program: Program) -> Program:
    return Rewriter.sweep(
        program,
        {ops.Binary: [_scalar_operand, _gated_activation, _layer_norm, _unary_in_disguise], ops.Activation: [_chain]},
    )


def merged_clamps(first: ActivationInfo, second: ActivationInfo) -> ActivationInfo | None:
    """One activation that does `first` and then `second`, if the first does nothing or both only clamp."""
    if first.is_identity:
        return second
    if first.bounds is None or second.bounds is None:
        return None
    lower, upper = second.bounds
    return ActivationInfo.clamp(*(min(max(bound, lower), upper) for bound in first.bounds))


def _apply(rw: Rewriter, activation: ActivationInfo, source: Value) -> Value:
    """`activation(source)`, merged with the activations before it where they make one."""
    if activation.is_identity:
        return source
    if activation.function is F.LINEAR:
        scale, offset = activation.a, activation.b
        earlier = rw.private(source, ops.Activation)
        if earlier and earlier.op.activation.function is F.LINEAR:
            first = earlier.op.activation
            merged_step = Affine.checked(earlier.source, first.a * scale, first.b * scale + offset)
            if merged_step and may_move_shift(first.b, scale):
                source, scale, offset = earlier.source, first.a * scale, first.b * scale + offset
                scale = 1.0 if math.isclose(scale, 1, rel_tol=_ROUNDING) else scale
        if (scale, offset) == (1, 0):
            return source
        if offset == 0 and (ramp := _ramp(rw, source)) and _near(scale * ramp[2], 1, source):
            return rw.add(ops.Activation(ramp[1]), ramp[0])
        activation = ActivationInfo.linear(scale, offset)
    elif activation.bounds is not None and (earlier := rw.private(source, ops.Activation)):
        first = earlier.op.activation
        if merged := merged_clamps(first, activation):
            activation, source = merged, earlier.source
        elif first.function is F.LINEAR and activation.bounds == (0, 1):
            activation, source = ActivationInfo.hard_sigmoid(first.a, first.b), earlier.source
    return rw.add(ops.Activation(activation), source)


def _may_regroup(rw: Rewriter, node: Node) -> bool:
    return node.output.data_type.is_float and node.output not in rw.exact


def _chain(rw: Rewriter, node: Node[ops.Activation]) -> Value | None:
    if _may_regroup(rw, node) and rw.writer(node.source, ops.Activation):
        return _apply(rw, node.op.activation, node.source)
    return None


def _scalar_operand(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    swapped = node.source.constant is not None
    source, other = either_way(node)[swapped]
    if (number := scalar(other)) is None or math.isnan(number):
        return None
    if source.shape != node.output.shape or not _may_regroup(rw, node):
        return None
    kind = node.op.kind
    if affine := Affine.of(node):
        activation = ActivationInfo.linear(float(affine.scale), float(affine.offset))
    elif kind in (_K.MAX, _K.MIN):
        activation = ActivationInfo.clamp(lower=number) if kind is _K.MAX else ActivationInfo.clamp(upper=number)
    elif kind is _K.PRELU and not swapped:
        activation = ActivationInfo.leaky_relu(number)
    elif kind is _K.POW and not swapped and number in _POWERS:
        activation = ActivationInfo(_POWERS[number])
    elif kind is _K.DIV and swapped and number == 1 and (root := _function(rw, source, F.SQRT)):
        activation, source = ActivationInfo(F.RSQRT), root.source
    else:
        return None
    return _apply(rw, node.op.activation, _apply(rw, activation, source))


def _unary_in_disguise(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    if not (_may_regroup(rw, node) and node.op.activation.is_identity):
        return None
    for first, second in either_way(node):
        if node.op.kind is _K.MUL and first is second:
            return rw.add(ops.Activation(ActivationInfo(F.SQUARE)), first)
        if node.op.kind is _K.MAX:
            source, slope, offset = _linear(rw, second)
            if source is first and offset == 0 and 0 < slope < 1:
                return rw.add(ops.Activation(ActivationInfo.leaky_relu(slope)), first)
    return None


def _gated_activation(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    """x times a function of x: swish, hard swish and both GELUs, with a constant factor anywhere."""
    if node.op.kind is not _K.MUL or not _may_regroup(rw, node):
        return None
    for value, gate in either_way(node):
        for source, factor, offset in ((value, 1.0, 0.0), _linear(rw, value)):
            if offset == 0 and (found := _gate(rw, gate, source)):
                result = rw.add(ops.Activation(found[0]), source)
                factor *= found[1]
                result = _apply(rw, IDENTITY if _near(factor, 1, source) else ActivationInfo.linear(factor), result)
                return _apply(rw, node.op.activation, result)
    return None


def _gate(rw: Rewriter, gate: Value, x: Value) -> tuple[ActivationInfo, float] | None:
    """(activation, factor) such that `x * gate` is `factor * activation(x)`."""
    if logistic := _function(rw, gate, F.LOGISTIC):
        source, slope, offset = (x, 1.0, 0.0) if logistic.source is x else _linear(rw, logistic.source)
        return (ActivationInfo.swish(slope), 1.0) if source is x and offset == 0 else None
    if ramp := _ramp(rw, gate):
        source, shape, height = ramp
        matches = source is x and _near(shape.a, 1 / 6, x) and _near(shape.b, 0.5, x)
        return (ActivationInfo(F.HARD_SWISH), height) if matches else None
    curve, factor, offset = _linear(rw, gate)
    if factor != offset:
        return None
    if (erf := _function(rw, curve, F.ERF)) and _multiple(rw, erf.source, math.sqrt(0.5)) is x:
        return ActivationInfo(F.GELU), 2 * factor
    tanh = _function(rw, curve, F.TANH)
    if tanh and tanh.op.activation == ActivationInfo.tanh():
        total = _binary(rw, _multiple(rw, tanh.source, math.sqrt(2 / math.pi)), _K.ADD)
        if total and any(a is x and _is_cube(rw, _multiple(rw, b, 0.044715), x) for a, b in either_way(total)):
            return ActivationInfo(F.GELU_TANH), 2 * factor
    return None


def _ramp(rw: Rewriter, value: Value) -> tuple[Value, ActivationInfo, float] | None:
    """(x, a hard sigmoid, height) such that `value` is `height * hard sigmoid(x)`."""
    if not (node := rw.writer(value, ops.Activation)):
        return None
    activation = node.op.activation
    if activation.function is F.HARD_SIGMOID:
        return node.source, activation, 1.0
    lower, height = activation.bounds or (-math.inf, math.inf)
    if lower != 0 or not 1e-3 < height < 1e3:
        return None
    source, slope, offset = _linear(rw, node.source)
    if not may_move_shift(offset, 1 / height):
        source, slope, offset = node.source, 1.0, 0.0
    return source, ActivationInfo.hard_sigmoid(slope / height, offset / height), height


def _is_cube(rw: Rewriter, value: Value | None, x: Value) -> bool:
    if power := _binary(rw, value, _K.POW):
        return power.source is x and scalar(power.operand(1)) == 3
    product = _binary(rw, value, _K.MUL)
    pairs = either_way(product) if product else ()
    return any(a is x and (square := _function(rw, b, F.SQUARE)) and square.source is x for a, b in pairs)


def _layer_norm(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    """(x - mean) / sqrt(variance + epsilon), or the product with the reciprocal root."""
    if node.op.kind not in (_K.DIV, _K.MUL) or not _may_regroup(rw, node):
        return None
    divides = node.op.kind is _K.DIV
    for centred, spread in either_way(node)[: 1 if divides else 2]:
        root = _function(rw, spread, F.SQRT if divides else F.RSQRT)
        difference = _binary(rw, centred, _K.SUB)
        if not (root and difference):
            continue
        variance, factor, epsilon = _linear(rw, root.source)
        mean, squares = rw.writer(difference.operand(1), ops.Reduce), rw.writer(variance, ops.Reduce)
        if not (mean and squares and mean.source is difference.source and factor == 1):
            continue
        axes = tuple(sorted(mean.op.axes))
        if not (mean.op == squares.op and mean.op.kind is ops.ReduceKind.MEAN and mean.op.keep_axes):
            continue
        square, gap = _function(rw, squares.source, F.SQUARE), _binary(rw, squares.source, _K.SQUARED_DIFFERENCE)
        is_variance = (square and square.source is centred) or (gap and difference.inputs in either_way(gap))
        if is_variance and axes and axes[-1] - axes[0] == len(axes) - 1:
            return _apply(rw, node.op.activation, rw.add(ops.Normalize(axes, epsilon), mean.source))
    return None


def _function(rw: Rewriter, value: Value, function: F) -> Node[ops.Activation] | None:
    node = rw.writer(value, ops.Activation)
    return node if node and node.op.activation.function is function else None


def _binary(rw: Rewriter, value: Value | None, kind: ops.BinaryKind) -> Node[ops.Binary] | None:
    node = rw.writer(value, ops.Binary) if value else None
    return node if node and node.op.kind is kind and node.op.activation.is_identity else None


def _linear(rw: Rewriter, value: Value) -> tuple[Value, float, float]:
    """(x, a, b) such that `value` is `a * x + b`."""
    node = _function(rw, value, F.LINEAR)
    return (node.source, node.op.activation.a, node.op.activation.b) if node else (value, 1.0, 0.0)


def _multiple(rw: Rewriter, value: Value, factor: float) -> Value | None:
    """x such that `value` is `factor * x`."""
    source, slope, offset = _linear(rw, value)
    return source if offset == 0 and _near(slope, factor, value) else None


def _near(number: float, wanted: float, tensor: Value) -> bool:
    """Whether `number` is `wanted`, as a file writes it beside a tensor of this type."""
    return math.isclose(number, wanted, rel_tol=1e-3 if tensor.info.dtype.itemsize == 2 else 3e-6)
