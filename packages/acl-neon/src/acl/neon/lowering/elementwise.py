"""Lowers activations, arithmetic and conversions."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from acl.core import DataType, Node, TensorInfo, ops
from acl.core.numerics import quantized
from acl.core.types import Array

from ..kernels.elementwise import Activate, Combine, Convert, LookUp
from ..runtime.image import Image
from ..ukernels.table import Arithmetic, Element
from .context import Context, Staged
from .epilogue import UNBOUNDED, clamp_or_function, kernel_activation
from .location import merge_axes

ELEMENTS = {
    DataType.F32: Element.FLOAT32,
    DataType.F16: Element.FLOAT16,
    DataType.U8: Element.UINT8,
    DataType.S8: Element.INT8,
    DataType.QASYMM8: Element.CENTRED,
    DataType.QASYMM8_SIGNED: Element.CENTRED,
}


def lower_activation(context: Context, node: Node) -> Staged:
    op, info, output = node.op, node.operands[0].info, node.output.info
    assert isinstance(op, ops.Activation)
    source, target = _images(context, node)
    if info.data_type.is_quantized:
        table = _centred_table(quantized.activation_table(op.activation, info, output)[:, None], output)
        return Staged("table", LookUp(context.isa, source, source, target, table, (_lowest(info), 0)), output.size)
    stage = Activate(context.isa, source, target, kernel_activation(op.activation))
    return Staged(op.activation.function.value, stage, output.size / 2)


def lower_binary(context: Context, node: Node) -> Staged:
    op, output = node.op, node.output.info
    assert isinstance(op, ops.Binary)
    left, right, target = _images(context, node)
    infos, kind = (node.operands[0].info, node.operands[1].info, output), Arithmetic[op.kind.name]
    if not output.data_type.is_quantized:
        stage = Combine(context.isa, left, right, target, kind, *clamp_or_function(op.activation))
        return Staged(op.kind.value, stage, output.size / 2)
    if op.kind is ops.BinaryKind.MUL:
        first, second, rule = 0, 0, quantized.product_rule(*infos, op.activation)
    elif op.kind in (ops.BinaryKind.ADD, ops.BinaryKind.SUB):
        kind, (first, second, rule) = Arithmetic.ADD, quantized.sum_rule(op, *infos)
    else:
        table = _centred_table(quantized.pair_table(op, *infos), output)
        lowest = _lowest(infos[0]), _lowest(infos[1])
        return Staged("table", LookUp(context.isa, left, right, target, table, lowest), 2 * output.size)
    stage = Combine(context.isa, left, right, target, kind, rule.centred_bounds, None, (first, second), rule.scales[0])
    return Staged(op.kind.value, stage, output.size / 2)


def lower_conversion(context: Context, node: Node) -> Staged:
    source, output = node.operands[0].info, node.output.info
    before, scale, bounds = -0.0, 1.0, UNBOUNDED  # adding minus zero changes no float
    if isinstance(node.op, ops.Reinterpret):
        before, bounds = _zero_point(source) - _zero_point(output), (-255, 255)
    elif source.quantization and output.quantization:
        rule = quantized.mean_rule(source, output)
        scale, bounds = rule.scales[0], rule.centred_bounds
    elif output.quantization:
        with np.errstate(over="ignore"):
            scale = float(np.float32(1) / np.float32(output.quantization.scale))
        bounds = _lowest(output), _lowest(output) + 255
    elif source.quantization:
        scale = source.quantization.scale
    first, target = _images(context, node)
    types = ELEMENTS[source.data_type], ELEMENTS[output.data_type]
    return Staged("convert", Convert(context.isa, first, target, types, before, scale, bounds), output.size / 4)


def _images(context: Context, node: Node) -> list[Image]:
    """The operands and the result as images of one shape, with runs as long as their strides allow."""
    values, shape = (*node.operands, node.output), node.output.shape
    if context.rings:
        return [
            context.rings.get(value) or context.storage.location(value).broadcast(shape).image() for value in values
        ]
    places = [context.storage.location(value).broadcast(shape) for value in values]
    axes = merge_axes(shape, *(place.strides for place in places))
    if not axes or any(stride not in (0, place.itemsize) for stride, place in zip(axes[-1][1:], places)):
        axes.append((1, *(place.itemsize for place in places)))
    if len(axes) == 2:  # rows can be shared between threads, and pixels cannot
        axes.insert(1, (1, *axes[0][1:]))
    sizes, *strides = zip(*[(1, *[0] * len(places))] * (4 - len(axes)), *axes)
    return [replace(place, shape=sizes, strides=steps).image() for place, steps in zip(places, strides)]


def _zero_point(info: TensorInfo) -> int:
    return info.quantization.zero_point if info.quantization else 0


def _lowest(info: TensorInfo) -> int:
    return int(np.iinfo(info.dtype).min) - _zero_point(info)


def _centred_table(table: Array, output: TensorInfo) -> Array:
    return np.ascontiguousarray(quantized.centred(table, output, np.int16))
