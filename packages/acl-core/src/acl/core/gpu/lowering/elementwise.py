"""Launches for operators that treat each element by itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import ops
from ...activation import IDENTITY
from ...ir.program import Node
from ...numerics import quantized
from ...numerics.evaluate import evaluate
from ...sizes import is_free
from ...types import Array, DataType, TensorInfo
from ..driver.launch import Constants, Element, Numbers, Slot
from ..kernels.formulas import BINARIES
from . import expressions
from .recorder import Recorder, activation_numbers, indexed, rounding_numbers, types, vector_width, zero_point
from .strides import merged_axes, strides_of


def is_plain(node: Node) -> bool:
    """Whether `unary` or `binary` runs it. These take dense operands, and are the only kernels for 8-bit arithmetic."""
    source, result = node.source.data_type, node.output.data_type
    if isinstance(node.op, ops.Convert) and source.dtype.itemsize == 1:
        return result is not DataType.S64
    is_real = all(each.is_float or each.is_quantized for each in (source, result))
    if isinstance(node.op, ops.Binary):
        return source.is_quantized or (is_real and node.op.kind in BINARIES)
    return is_real and isinstance(node.op, ops.Activation | ops.Convert)


def compute(recorder: Recorder, node: Node[Any], before: Sequence[Node] = ()) -> None:
    """One node alone takes a kernel that more layers can share than a formula's."""
    if before or not is_plain(node) or not all(map(recorder.is_dense, node.operands)):
        expressions.compute(recorder, node, before)
    else:
        (binary if isinstance(node.op, ops.Binary) else unary)(recorder, node)


def unary(recorder: Recorder, node: Node[ops.Activation | ops.Convert]) -> None:
    source, output = node.source.info, node.output.info
    constants: Constants = {}
    arguments: Numbers = {}
    table: Slot | None = None
    if source.dtype.itemsize == 1:
        [results] = evaluate(node.op, [_all_bytes(source)], [source.with_shape((256,))])
        constants = {"TABLE_T": Element.of(output.dtype).summed_as}
        table = recorder.table(results.astype(np.float32 if output.data_type.is_float else np.int32))
    elif output.quantization is not None:
        extent = np.iinfo(output.dtype)
        with np.errstate(over="ignore"):
            scales = np.float32(1) / np.array(output.quantization.scales, np.float32)
        arguments = rounding_numbers(quantized.Requantization(scales, zero_point(output), extent.min, extent.max))
    else:
        constants, arguments = activation_numbers(
            node.op.activation if isinstance(node.op, ops.Activation) else IDENTITY
        )
    constants, slots = {**types(source, output, source.size), **constants}, {**recorder.ends(node), "table": table}
    recorder.add_flat("unary", constants, arguments, slots, source.size // vector_width(source.size))


def binary(recorder: Recorder, node: Node[ops.Binary]) -> None:
    op, left, right, output = node.op, node.operand(0).info, node.operand(1).info, node.output.info
    axes = merged_axes(output.shape, [strides_of(each.shape, output.rank) for each in (left, right)])
    (run, left_step, right_step), width = axes[0], vector_width(axes[0][0])
    constants: Constants = {}
    arguments: Numbers = {}
    pairs: Slot | None = None
    if left.data_type.is_float:
        activation, arguments = activation_numbers(op.activation)
        constants = {**activation, "COMBINED": BINARIES[op.kind]}
    elif op.kind in (ops.BinaryKind.ADD, ops.BinaryKind.SUB):
        first, second, rule = quantized.sum_rule(op, left, right, output)
        constants = {"COMBINED": "a * FIRST + b * SECOND"}
        arguments = {"FIRST": first, "SECOND": second, **rounding_numbers(rule)}
    elif op.kind is ops.BinaryKind.MUL:
        constants = {"COMBINED": BINARIES[op.kind]}
        arguments = rounding_numbers(quantized.product_rule(left, right, output, op.activation))
    else:
        order = _all_bytes(left).astype(np.intp) - np.iinfo(left.dtype).min
        pairs = recorder.table(quantized.pair_table(op, left, right, output)[np.ix_(order, order)])
    widths = {"LEFT_V": width if left_step else 1, "RIGHT_V": width if right_step else 1}
    words, table = [word for axis in axes for word in axis], None
    if is_free(words):
        formula, entries = indexed("AXES", words)
        constants, arguments = {**constants, **formula, "RANK": len(axes)}, {**arguments, **entries}
    else:
        table = recorder.table(np.array(words, np.int32))
    recorder.add_flat(
        "binary",
        {**types(left, output, run), **widths, **constants},
        {"RANK": len(axes), "LEFT_ZERO": zero_point(left), "RIGHT_ZERO": zero_point(right), **arguments},
        {
            **dict(zip(("left", "right", "dst"), map(recorder.slot, (*node.operands, node.output)))),
            "axes": table,
            "pairs": pairs,
        },
        output.size // width,
    )


def _all_bytes(info: TensorInfo) -> Array:
    stored = np.arange(256, dtype=np.uint8)
    return stored != 0 if info.dtype.kind == "b" else stored.view(info.dtype)
