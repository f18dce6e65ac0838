"""Stores a program's tensors as F16. Its inputs and outputs keep their types."""

from __future__ import annotations

import numpy as np

from acl.core import DataType, Node, Program, Value, ops
from acl.core.numerics.evaluate import KERNELS
from acl.core.rewrites.rewriter import Rewriter

_HALF = np.finfo(np.float16)
_MAX_INSPECTED = 4096  # elements of a constant


def narrow_to_half(program: Program) -> Program:
    rw = Rewriter(program)
    replaced: dict[Value, Value] = {}
    whole: set[Value] = set()  # floats made of integers, such as indices, which F16 would round

    def fetch(value: Value, data_type: DataType) -> Value:
        result = replaced.get(value, value)
        if result.data_type is data_type:
            return result
        return rw.add_node(ops.Convert(data_type), [result], output_names=[value.name])[0]

    outputs = set(program.outputs)
    for node in program.nodes:
        rw.enter(node)
        variables = [value for value in node.operands if value.constant is None and value.data_type.is_float]
        if not node.op.sums_products and whole.issuperset(variables):
            whole.update(node.outputs)
        if isinstance(node.op, ops.Convert):
            source = replaced.get(node.operands[0], node.operands[0])
            results = (source,) if source.info == node.output.info else rw.add_node(node.op, [source])
        elif node.output in whole or not _can_narrow(rw, node):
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
    is_bias = index in node.op.weight_operands and value.info.rank == 1
    return DataType.F16 if value.data_type is DataType.F32 and not is_bias else value.data_type


def _can_narrow(rw: Rewriter, node: Node) -> bool:
    op = node.op
    if type(op) not in KERNELS:
        return False
    if op.sums_products:
        return True
    if any(value in rw.exact for value in (*node.operands, *node.outputs) if value.constant is None):
        return False
    if isinstance(op, ops.Pad):
        return not _HALF.max < abs(op.value) < np.inf
    return isinstance(op, ops.Normalize) or all(map(_fits, node.operands))


def _fits(value: Value) -> bool:
    """False for a small constant that F16 would turn into infinities or zeros, such as a mask's -1e9 or an epsilon."""
    if value.constant is None or value.data_type is not DataType.F32 or value.info.size > _MAX_INSPECTED:
        return True
    sizes = np.abs(value.read())
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    return bool(largest == 0 or _HALF.smallest_normal <= largest <= _HALF.max)
