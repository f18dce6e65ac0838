"""Lowers activations, arithmetic and conversions."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from acl.core import Node, TensorInfo, ops
from acl.core.numerics import quantized
from acl.core.types import Array

from ..kernels.elementwise import Activate, AddBytes, Combine, Convert, LookUp, LookUpBytes
from ..runtime.image import Operands
from ..ukernels.codes import Arithmetic
from .context import Context, Linked
from .epilogue import UNBOUNDED, clamp_or_function, kernel_activation
from .location import merge_axes
from .tables import Tabulated


def lower_activation(context: Context, node: Node[ops.Activation]) -> Linked:
    activation = node.op.activation
    if node.source.data_type.is_quantized:
        return _look_up(context, node, quantized.activation_table(activation, node.source.info, node.output.info))
    link = Activate(_operands(context, node), kernel_activation(activation))
    return Linked(activation.function.value, link)


def lower_table(context: Context, node: Node[Tabulated]) -> Linked:
    return _look_up(context, node, np.frombuffer(node.op.results, node.output.info.dtype))


def _look_up(context: Context, node: Node, results: Array) -> Linked:
    """`results` are as stored, for the 256 stored inputs from the lowest up."""
    table, lowest = _centred_table(results[:, None], node.output.info), _lowest(node.source.info)
    before, after = (context.memory.offset(value) for value in (node.source, node.output))
    if before is None or after is None:
        return Linked("table", LookUp(_operands(context, node), table, (lowest, 0)))
    bits = np.roll(table + after, lowest + before).astype(np.uint8)
    return Linked("table", LookUpBytes(_operands(context, node), bits.ravel()))


def lower_binary(context: Context, node: Node[ops.Binary]) -> Linked:
    op, output, operands = node.op, node.output.info, _operands(context, node)
    infos, kind = (node.operand(0).info, node.operand(1).info, output), Arithmetic[op.kind.name]
    if not output.data_type.is_quantized:
        return Linked(op.kind.value, Combine(operands, kind, *clamp_or_function(op.activation)))
    if op.kind is ops.BinaryKind.MUL:
        first, second, rule = 0, 0, quantized.product_rule(*infos, op.activation)
    elif op.kind in (ops.BinaryKind.ADD, ops.BinaryKind.SUB):
        kind, (first, second, rule) = Arithmetic.ADD, quantized.sum_rule(op, *infos)
    else:
        table = _centred_table(quantized.pair_table(op, *infos), output)
        return Linked("table", LookUp(operands, table, (_lowest(infos[0]), _lowest(infos[1]))))
    if (offset := context.memory.offset(node.output)) is not None:
        left, right = (context.memory.offset(value) or 0 for value in node.operands)
        constant, bounds = -left * first - right * second, rule.centred_bounds
        return Linked(op.kind.value, AddBytes(operands, (first, second), constant, rule.scales[0], bounds, offset))
    return Linked(op.kind.value, Combine(operands, kind, rule.centred_bounds, None, (first, second), rule.scales[0]))


def lower_conversion(context: Context, node: Node) -> Linked:
    source, output = node.source.info, node.output.info
    before, scale, bounds = -0.0, 1.0, UNBOUNDED  # adding minus zero changes no float
    if isinstance(node.op, ops.Reinterpret):
        taken, added = (context.memory.offset(value) or 0 for value in (node.source, node.output))
        before, bounds = _zero_point(source) - _zero_point(output) + added - taken, (-255, 255)
    elif source.quantization and output.quantization:
        rule = quantized.mean_rule(source, output)
        if node.output in context.memory.held:
            return _look_up(context, node, rule.apply(np.arange(256) + _lowest(source), output.dtype))
        scale, bounds = rule.scales[0], rule.centred_bounds
    elif output.quantization:
        with np.errstate(over="ignore"):
            scale = float(np.float32(1) / np.float32(output.quantization.scale))
        bounds = _lowest(output), _lowest(output) + 255
    elif source.quantization:
        scale = source.quantization.scale
    return Linked("convert", Convert(_operands(context, node), before, scale, bounds))


def _operands(context: Context, node: Node) -> Operands:
    """As images of one shape, with runs as long as their strides allow."""
    shape = node.output.shape
    places = [context.place(value).broadcast(shape) for value in (node.source, node.output, *node.operands[1:])]
    if context.rings:
        return context.operands([place.as_image() for place in places])
    axes = merge_axes(shape, *(place.strides for place in places))
    if not axes or any(stride not in (0, place.itemsize) for stride, place in zip(axes[-1][1:], places)):
        axes.append((1, *(place.itemsize for place in places)))
    if len(axes) == 2:  # rows can be shared between threads, and pixels cannot
        axes.insert(1, (1, *axes[0][1:]))
    sizes, *strides = zip(*[(1, *[0] * len(places))] * (4 - len(axes)), *axes)
    return context.operands([replace(place, shape=sizes, strides=steps) for place, steps in zip(places, strides)])


def _zero_point(info: TensorInfo) -> int:
    return info.quantization.zero_point if info.quantization else 0


def _lowest(info: TensorInfo) -> int:
    return int(np.iinfo(info.dtype).min) - _zero_point(info)


def _centred_table(table: Array, output: TensorInfo) -> Array:
    return np.ascontiguousarray(quantized.centred(table, output, np.int16))
