"""Lowers selection, comparison, casts, and the element-wise arithmetic of plain integers."""

from __future__ import annotations

import numpy as np

from acl.core import ActivationFunction, Node, ops
from acl.core.ir.builder import constant_value

from ..kernels.exact import Calculate, Cast, Compare, Operation, Where
from ..runtime.kernel import Kernel
from .context import Context, Finished
from .location import View


def lower_where(context: Context, node: Node[ops.Where]) -> Finished:
    return Finished("where", [Where(*_views(context, node))])


def lower_compare(context: Context, node: Node[ops.Compare]) -> Finished:
    kind, (target, left, right) = node.op.kind, _views(context, node)
    if kind is ops.CompareKind.GREATER:
        left, right = right, left
    return Finished(kind.value, [Compare(target, left, right, kind is ops.CompareKind.EQUAL)])


def lower_cast(context: Context, node: Node[ops.Convert]) -> Finished:
    return Finished("cast", [Cast(*_views(context, node))])


def lower_binary(context: Context, node: Node[ops.Binary]) -> Finished:
    target, left, right = _views(context, node)
    return Finished(node.op.kind.value, [Calculate(target, left, right, Operation[node.op.kind.name])])


def lower_activation(context: Context, node: Node[ops.Activation]) -> Finished:
    activation, dtype, (target, source) = node.op.activation, node.output.info.dtype, _views(context, node)
    extent = np.iinfo(dtype)

    def number(value: float) -> View:
        nearest = constant_value(np.array(int(min(max(value, extent.min), extent.max)), dtype))
        return context.view(nearest, node.output.shape)

    kernels: list[Kernel]
    if activation.bounds is not None:
        lowest, highest = map(number, activation.bounds)
        kernels = [Calculate(target, source, lowest, Operation.MAX), Calculate(target, target, highest, Operation.MIN)]
    elif activation.function is ActivationFunction.ABS:
        kernels = [Calculate(target, source, number(-1), Operation.PRELU)]
    else:
        kernels = [Calculate(target, source, source, Operation.MUL)]
    return Finished(activation.function.value, kernels)


def _views(context: Context, node: Node) -> list[View]:
    return [context.view(value, node.output.shape) for value in (node.output, *node.operands)]
