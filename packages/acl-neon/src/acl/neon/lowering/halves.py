"""Decides which nodes compute in F16: none, but for the layers that fast math speeds up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acl.core import CompileOptions, ConvolutionMethod, DataType, Node, Program, Value, ops
from acl.core.rewrites.rewriter import Rewriter

from ..ukernels.table import Element, InstructionSet
from .kinds import GATHERS
from .methods import convolution_method, has_product, slides

_LARGEST_HALF = float(np.finfo(np.float16).max)


def compute_in_f32(program: Program, rounds_each: bool) -> Program:
    """Unless it `rounds_each` result, an F16 tensor is stored only where a cast, a lookup or the caller needs it."""
    stand_ins: dict[Value, Value] = {}

    def rule(rw: Rewriter, node: Node) -> Sequence[Value] | None:
        op, halves = node.op, [value for value in node.operands if value.data_type is DataType.F16]
        if isinstance(op, ops.Convert):
            if node.source.data_type is not DataType.F32 or op.data_type is not DataType.F16 or rounds_each:
                return None
            rounded = rw.add(op, node.source)
            stand_ins[rounded] = rw.add(ops.Convert(DataType.F32), rounded)
            return [rounded]
        if not halves or _only_selects(op) or (op.is_movement and not _all_in(stand_ins, halves)):
            return None
        inputs = [value and _as_type(rw, stand_ins, value, DataType.F16, DataType.F32) for value in node.inputs]
        return _restored(rw, {} if rounds_each else stand_ins, node, rw.add_node(op, inputs))

    return Rewriter.sweep(program, {ops.Operator: [rule]})


def compute_in_f16(program: Program, isa: InstructionSet, options: CompileOptions) -> Program:
    """For the layers that have such a kernel, and the copies between them. The program computes in F32 so far."""
    stand_ins: dict[Value, Value] = {}

    def narrowed(rw: Rewriter, value: Value | None) -> Value | None:
        return value and _as_type(rw, stand_ins, value, DataType.F32, DataType.F16)

    def layer(rw: Rewriter, node: Node[ops.Weighted]) -> Sequence[Value] | None:
        if not _gains_from_halves(node, isa, options):
            return None
        op = node.op.changed(method=ConvolutionMethod.GEMM) if isinstance(node.op, ops.Conv2D) else node.op
        return _restored(rw, stand_ins, node, rw.add_node(op, [narrowed(rw, value) for value in node.inputs]))

    def movement(rw: Rewriter, node: Node) -> Sequence[Value] | None:
        if not _all_in(stand_ins, node.operands):
            return None
        return _restored(rw, stand_ins, node, rw.add_node(node.op, [narrowed(rw, value) for value in node.inputs]))

    rules: dict[type, list[Callable[[Rewriter, Node[Any]], Sequence[Value] | None]]] = {
        **{kind: [layer] for kind in (ops.Conv2D, ops.DepthwiseConv2D, ops.Dense)},
        **{kind: [movement] for kind in (ops.Reshape, ops.Transpose, ops.Slice, ops.Concat)},
    }
    return Rewriter.sweep(program, rules)


def _only_selects(op: ops.Operator) -> bool:
    replaces = isinstance(op, ops.ScatterND | ops.ScatterElements) and op.reduction is None
    return replaces or isinstance(op, (*GATHERS, ops.Where, ops.Trilu))


def _all_in(stand_ins: dict[Value, Value], values: Sequence[Value]) -> bool:
    return all(value in stand_ins or value.constant is not None for value in values)


def _as_type(rw: Rewriter, stand_ins: dict[Value, Value], value: Value, old: DataType, new: DataType) -> Value:
    return stand_ins.get(value) or rw.add(ops.Convert(new), value) if value.data_type is old else value


def _restored(rw: Rewriter, stand_ins: dict[Value, Value], node: Node, results: Sequence[Value]) -> list[Value]:
    """`results` in the types of the node's outputs. A conversion that nothing reads is dropped later."""
    restored = []
    for result, output in zip(results, node.outputs):
        restored.append(result if result.info == output.info else rw.add(ops.Convert(output.data_type), result))
        if restored[-1] is not result:
            stand_ins[restored[-1]] = result
    return restored


def _gains_from_halves(node: Node[Any], isa: InstructionSet, options: CompileOptions) -> bool:
    op, constants = node.op, list(filter(None, (node.operand("weights"), node.optional("bias"))))
    if node.source.data_type is not DataType.F32 or any(value.constant is None for value in constants):
        return False
    if node.source.shape[-1] % 2 or node.output.shape[-1] % 2:
        return False
    if isinstance(op, ops.DepthwiseConv2D):
        has_kernel = slides(node, 2 * isa.lanes)
    elif isinstance(op, ops.Conv2D):
        has_kernel = op.groups == 1 and convolution_method(node, options) is ConvolutionMethod.GEMM
    else:  # transformers' tensors may outgrow F16, and BF16 is as quick for them
        has_kernel = type(op) is ops.Dense and not has_product(isa, Element.BFLOAT16)
    return has_kernel and all(np.abs(value.read()).max() <= _LARGEST_HALF for value in constants)
