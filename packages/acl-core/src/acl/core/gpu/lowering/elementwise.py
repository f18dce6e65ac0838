"""Launches for operators that treat each element by itself."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...activation import IDENTITY
from ...ir.program import Node
from ...numerics import quantized
from ...numerics.evaluate import evaluate
from ...types import Array, TensorInfo
from ..driver.launch import Numbers
from .movement import strides_of
from .recorder import Recorder, activation_numbers, rounding_numbers, types, zero_point

_KIND_CODES = {kind: code for code, kind in enumerate(ops.BinaryKind)}


def unary(recorder: Recorder, node: Node) -> None:
    """Activation and Convert."""
    source, output = node.operands[0].info, node.output.info
    constants, table = types(source, output, source.size), recorder.unused
    arguments: Numbers = {}
    if source.dtype.itemsize == 1:
        [results] = evaluate(node.op, [_all_bytes(source)], [source.with_shape((256,))])
        table = recorder.table(results.astype(np.float32 if output.data_type.is_float else np.int32))
    elif output.quantization is not None:
        extent = np.iinfo(output.dtype)
        with np.errstate(over="ignore"):
            scales = np.float32(1) / np.array(output.quantization.scales, np.float32)
        arguments = rounding_numbers(quantized.Requantization(scales, zero_point(output), extent.min, extent.max))
    else:
        code, arguments = activation_numbers(getattr(node.op, "activation", IDENTITY))
        constants |= code
    slots = recorder.slot(node.operands[0]), table, recorder.slot(node.output)
    recorder.add_flat("unary", constants, arguments, slots, source.size // constants["V"])


def binary(recorder: Recorder, node: Node) -> None:
    op, output = node.op, node.output.info
    assert isinstance(op, ops.Binary)
    left, right = (value.info for value in node.operands)
    axes = _broadcast_axes(left, right, output)
    constants = {**types(left, output, axes[0][0]), "KIND": _KIND_CODES[op.kind]}
    arguments: dict[str, int | float] = {"RANK": len(axes), "LEFT_STEP": axes[0][1], "RIGHT_STEP": axes[0][2]}
    tables = [np.array(axes, np.int32)]
    if left.data_type.is_float:
        code, parameters = activation_numbers(op.activation)
        constants |= code
        arguments |= parameters
    elif op.kind in (ops.BinaryKind.ADD, ops.BinaryKind.SUB):
        arguments["FIRST"], arguments["SECOND"], rule = quantized.sum_rule(op, left, right, output)
        arguments |= rounding_numbers(rule)
    elif op.kind is ops.BinaryKind.MUL:
        arguments |= rounding_numbers(quantized.product_rule(left, right, output, op.activation))
    else:
        order = _all_bytes(left).astype(np.intp) - np.iinfo(left.dtype).min
        tables.append(quantized.pair_table(op, left, right, output)[np.ix_(order, order)])
        constants["KIND"], arguments["PAIRS_AT"] = _KIND_CODES[ops.BinaryKind.DIV], 3 * len(axes)
    arguments |= {"LEFT_ZERO": zero_point(left), "RIGHT_ZERO": zero_point(right)}
    slots = *map(recorder.slot, node.operands), recorder.table(*tables), recorder.slot(node.output)
    recorder.add_flat("binary", constants, arguments, slots, output.size // constants["V"])


def _all_bytes(info: TensorInfo) -> Array:
    stored = np.arange(256, dtype=np.uint8)
    return stored != 0 if info.dtype.kind == "b" else stored.view(info.dtype)


def _broadcast_axes(left: TensorInfo, right: TensorInfo, output: TensorInfo) -> list[list[int]]:
    """The fewest [extent, left stride, right stride] that walk the operands, innermost first."""
    axes: list[list[int]] = []
    strides = strides_of(left.shape, output.rank), strides_of(right.shape, output.rank)
    for extent, *steps in reversed(list(zip(output.shape, *strides))):
        if axes and steps == [axes[-1][0] * step for step in axes[-1][1:]]:
            axes[-1][0] *= extent
        elif extent > 1:
            axes.append([extent, *steps])
    return axes or [[1, 0, 0]]
