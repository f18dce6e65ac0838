"""Stores a program's tensors as F16. Its inputs and outputs keep their types."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from acl.core import ActivationFunction, ActivationInfo, DataType, Node, Program, Value, ops
from acl.core.numerics.evaluate import KERNELS
from acl.core.ops.dynamic import QuantizeDynamically
from acl.core.rewrites.rewriter import Rewriter
from acl.core.types import Array

from ..graph import SizeValue

_HALF = np.finfo(np.float16)
_MAX_INSPECTED = 4096  # elements of a constant, unless it may be a mask
_LARGEST_SHIFT = 256  # beyond it, F16 cannot tell apart the inputs that a shift brings near zero


def narrow_to_half(program: Program) -> Program:
    rw = Rewriter(program)
    replaced: dict[Value, Value] = {}
    # Floats made of integers, such as indices, which F16 would round.
    whole: set[Value] = {value for value in program.inputs if isinstance(value, SizeValue)}

    def fetch(value: Value, data_type: DataType) -> Value:
        result = replaced.get(value, value)
        if result.data_type is data_type:
            return result
        return rw.add_node(ops.Convert(data_type), [result], output_names=[value.name])[0]

    outputs, wide = set(program.outputs), _beyond_half(program)
    for node in program.nodes:
        rw.enter(node)
        variables = [value for value in node.operands if value.constant is None and value.data_type.is_float]
        # A scale that is found in a run multiplies sums that F16 cannot hold.
        if isinstance(node.op, QuantizeDynamically) or (not node.op.sums_products and whole.issuperset(variables)):
            whole.update(node.outputs)
        if isinstance(node.op, ops.Convert):
            source = replaced.get(node.operands[0], node.operands[0])
            results = (source,) if source.info == node.output.info else rw.add_node(node.op, [source])
        elif node.output in whole or node in wide or not _can_narrow(rw, node):
            results = rw.copy(node, tuple([value and fetch(value, value.data_type) for value in node.inputs]))
        else:
            inputs = [
                value and fetch(value, _narrow_type(node, index, value)) for index, value in enumerate(node.inputs)
            ]
            results = rw.add_node(node.op, inputs, output_names=[value.name for value in node.outputs])
        replaced.update(zip(node.outputs, results))
        for value in outputs.intersection(node.outputs):  # now, so that the conversion has this node's name and target
            fetch(value, value.data_type)
    return rw.finish([fetch(value, value.data_type) for value in program.outputs])


def _narrow_type(node: Node, index: int, value: Value) -> DataType:
    is_bias = (index in node.op.weight_operands and value.info.rank == 1) or (
        isinstance(node.op, ops.Attention) and index > 2
    )
    return DataType.F16 if value.data_type is DataType.F32 and not is_bias else value.data_type


def _score_biases(node: Node) -> list[Value]:
    """What attention adds to its scores, which may be a mask beyond F16's range."""
    return node.operands[3:] if isinstance(node.op, ops.Attention) else []


def _can_narrow(rw: Rewriter, node: Node) -> bool:
    op = node.op
    if type(op) not in KERNELS:
        return False
    if op.sums_products:
        return True
    return not any(value in rw.exact for value in (*node.operands, *node.outputs) if value.constant is None)


def _beyond_half(program: Program) -> set[Node]:
    """The nodes that may meet numbers beyond F16's range, up to the product or normalization that tames them."""
    biases = [value for node in program.nodes for value in _score_biases(node)]
    before_softmax = _leading_to(program, lambda node: isinstance(node.op, ops.Softmax), biases)
    before_shift = _leading_to(program, lambda node: _largest_shift(node) > 0)
    unrounded = {value for value in program.inputs if value.data_type is DataType.F32}
    large = unrounded & before_softmax  # an input that reaches a softmax by no product may be a mask
    tiny: set[Value] = set()
    wide: set[Node] = set()
    for node in program.nodes:
        if node.op.sums_products:
            continue
        sizes = _constant_sizes(node, node.output in before_softmax)
        is_large = not large.isdisjoint(node.operands) or sizes.max(initial=0) > _HALF.max
        is_tiny = not tiny.isdisjoint(node.operands) or sizes.min(initial=1) < _HALF.smallest_normal
        # An input loses its mean before it is rounded.
        is_unrounded = any(value in unrounded and value in before_shift for value in node.operands)
        if is_large or is_tiny or is_unrounded or _largest_shift(node) > _LARGEST_SHIFT:
            wide.add(node)
        if not isinstance(node.op, ops.Softmax | ops.Normalizing):
            hides_tiny = _adds(node) and sizes.size == 0  # as a sum of two maps does
            for values, holds in (large, is_large), (tiny, is_tiny and not hides_tiny), (unrounded, is_unrounded):
                values.update(node.outputs if holds else ())
    return wide


def _leading_to(program: Program, is_end: Callable[[Node], bool], ends: Iterable[Value] = ()) -> set[Value]:
    """The values that reach such a node, or one of `ends`, by way of no product."""
    values = set(ends)
    for node in reversed(program.nodes):
        if not node.op.sums_products and (node.output in values or is_end(node)):
            values.update(node.operands)
    return values


def _constant_sizes(node: Node, may_mask: bool) -> Array:
    """The finite sizes above zero among the numbers that `node` applies to its variables."""
    numbers = [np.array([node.op.value if isinstance(node.op, ops.Pad) else 0.0])]
    if activation := _activation(node):
        parameters = np.abs([activation.a, activation.b])
        numbers.append(np.minimum(parameters, 1) if activation.bounds else parameters)  # a far bound is harmless
    scales = isinstance(node.op, ops.Binary) and node.op.kind in (ops.BinaryKind.MUL, ops.BinaryKind.DIV)
    for value in () if isinstance(node.op, ops.Normalizing) else node.operands:
        if value.constant and (_is_small(value) or (may_mask and value.data_type is DataType.F32)):
            sizes = abs(value.read()).ravel()
            numbers.append(sizes if scales else sizes[np.isfinite(sizes)].max(initial=0, keepdims=True))
    sizes = abs(np.concatenate(numbers))
    return np.asarray(sizes[np.isfinite(sizes) & (sizes > 0)])


def _adds(node: Node) -> bool:
    return isinstance(node.op, ops.Binary) and node.op.kind in (ops.BinaryKind.ADD, ops.BinaryKind.SUB)


def _largest_shift(node: Node) -> float:
    activation = _activation(node)
    offset = abs(activation.b) if activation and activation.function is ActivationFunction.LINEAR else 0
    addends = [value.read() for value in node.operands if _adds(node) and value.constant and _is_small(value)]
    return float(max([offset, *(abs(addend).max(initial=0) for addend in addends)]))


def _is_small(value: Value) -> bool:
    return value.data_type is DataType.F32 and value.info.size <= _MAX_INSPECTED


def _activation(node: Node) -> ActivationInfo | None:
    return node.op.activation if isinstance(node.op, ops.Activation) else node.op.epilogue
