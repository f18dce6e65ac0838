"""Makes one dense layer of attention's projections, where they read the same tensor."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .. import ops
from ..activation import IDENTITY
from ..ir.program import Node, Program, Value
from ..sizes import index_range
from ..types import DataType
from .rewriter import Rewriter

_DENSE = ops.Dense()


def merge_projections(program: Program, layer: ops.Operator = _DENSE) -> Program:
    """The first axis of each of `layer`'s weight operands counts its filters."""
    if not any(isinstance(node.op, ops.Attention) for node in program.nodes):
        return program
    readers = program.readers()
    families: dict[Value, list[Node]] = {}
    for node in program.nodes:
        # A slice costs nothing where it is split into heads.
        is_split = any(isinstance(reader.op, ops.Reshape) for reader in readers.get(node.output, [node]))
        if node.op == layer and is_split and has_plain_weights(node):
            families.setdefault(node.source, []).append(node)
    return merge_families(program, families.values())


def merge_families(
    program: Program,
    families: Iterable[Sequence[Node]],
    whole_source: Callable[[Rewriter, Node], Value] = lambda rw, node: node.source,
) -> Program:
    """Each family of like layers becomes one, which reads `whole_source`, and slices of its result.

    Their activations may differ.
    """
    siblings = {node.output: family for family in families if len(family) > 1 for node in family}
    merged: dict[Node, Value] = {}

    def joined(rw: Rewriter, family: Sequence[Node], index: int) -> Value:
        op = family[0].op
        axis = op.filter_axis if isinstance(op, ops.Weighted) and index == 1 else 0
        return rw.add(ops.Concat(axis), *[_weight_operand(rw, each, index) for each in family])

    def rule(rw: Rewriter, node: Node) -> Value | None:
        if (family := siblings.get(node.output)) is None:
            return None
        differs = len({each.op.epilogue for each in family}) > 1
        if family[0] not in merged:
            op = node.op.changed(activation=IDENTITY) if differs else node.op
            weights = [joined(rw, family, index) for index in node.op.weight_operands]
            merged[family[0]] = rw.add(op, whole_source(rw, node), *weights)
        earlier = itertools.takewhile(lambda each: each.output is not node.output, family)
        start, (*outer, width) = sum(each.output.shape[-1] for each in earlier), node.output.shape
        cuts = *(index_range(0, size) for size in outer), range(start, start + width)
        part, activation = rw.add(ops.Slice(cuts), merged[family[0]]), node.op.epilogue or IDENTITY
        if not differs or activation.is_identity:
            return part
        flat = rw.add(ops.Reshape((part.info.size,)), part)  # a copy, since a slice of few channels fills no vector
        return rw.add(ops.Reshape(part.shape), rw.add(ops.Activation(activation), flat))

    return Rewriter.sweep(program, {ops.Operator: [rule]}) if siblings else program


def has_plain_weights(node: Node) -> bool:
    is_constant = all(value.constant is not None for value in node.operands[1:])
    return is_constant and node.output.data_type in (DataType.F32, DataType.F16) and node.optional("residual") is None


def _weight_operand(rw: Rewriter, node: Node, index: int) -> Value:
    """A bias is there, and F32."""
    if node.op.operands[index] != "bias":
        return node.operand(index)
    bias = node.optional("bias") or rw.constant(np.zeros(node.output.shape[-1], np.float32))
    return bias if bias.data_type is DataType.F32 else rw.add(ops.Convert(DataType.F32), bias)
