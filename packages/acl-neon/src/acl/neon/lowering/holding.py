"""Chooses the 8-bit tensors that are held as the bytes which the processor multiplies. The others are centred int16."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np

from acl.core import ConvolutionMethod, Node, Program, TensorInfo, Value, ops
from acl.core.numerics import quantized
from acl.core.sizes import surely_equal

from ..ukernels.table import Element, InstructionSet
from .kinds import is_empty
from .location import NUMPY_TYPES
from .methods import slides
from .tables import Tabulated

_LARGEST_SCALE = 0.99  # bytes saturate after the rounding, so that must stay within int32


class _Takes(Enum):
    CENTRED = auto()
    ALIKE = auto()  # bytes for all of its tensors, or for none
    EITHER = auto()  # for each tensor


def byte_offset(info: TensorInfo, byte: Element) -> int:
    """What moves a centred tensor into the range of such bytes."""
    lowest = np.iinfo(NUMPY_TYPES[byte].str).min
    return int(quantized.quantization_of(info).zero_point - np.iinfo(info.dtype).min + lowest)


def hold_as_bytes(program: Program, isa: InstructionSet) -> tuple[Program, dict[Value, Element]]:
    """Also returns the values that are held so. A node is added wherever a reader needs the other form."""
    if isa.byte is None or not any(node.output.data_type.is_quantized for node in program.nodes):
        return program, {}
    takes, readers = _settle(program, isa), program.readers()
    held: set[Value] = set()
    other_form: dict[Value, Value] = {}
    nodes: list[Node] = []

    def suited(value: Value | None, node: Node) -> Value | None:
        if (
            value not in _images(node)
            or takes[node] is _Takes.EITHER
            or (takes[node] is _Takes.ALIKE) == (value in held)
        ):
            return value
        assert value is not None
        if value not in other_form:
            other_form[value] = copy = Value(value.name, value.info)
            nodes.append(Node(node.name, ops.Reinterpret(value.data_type, value.info.quantization), (value,), (copy,)))
            held.update([] if value in held else [copy])
        return other_form[value]

    for node in program.nodes:
        inputs = tuple([suited(value, node) for value in node.inputs])
        nodes.append(node if inputs == node.inputs else replace(node, inputs=inputs))
        is_wanted = all(takes[reader] is not _Takes.CENTRED for reader in readers.get(node.output, []))
        is_free = takes[node] is _Takes.EITHER and node.output.data_type.is_quantized
        if takes[node] is _Takes.ALIKE or (is_free and is_wanted):
            held.add(node.output)
    return replace(program, nodes=tuple(nodes)), dict.fromkeys(held, isa.byte)


def _images(node: Node) -> list[Value]:
    return [value for value in node.operands if value.data_type.is_quantized and value.constant is None]


def _settle(program: Program, isa: InstructionSet) -> dict[Node, _Takes]:
    """A light node takes bytes only between neighbours that do, since it would not repay a conversion."""
    takes, writers, readers = {node: _takes(node, isa) for node in program.nodes}, program.writers(), program.readers()
    for node in (*program.nodes, *reversed(program.nodes)):
        if takes[node] is _Takes.ALIKE and not isinstance(node.op, ops.DepthwiseConv2D):
            sides = [writers[value] for value in node.operands], readers.get(node.output, [])
            if any(all(takes[other] is _Takes.CENTRED for other in side) for side in sides):
                takes[node] = _Takes.CENTRED
    return takes


def _takes(node: Node[Any], isa: InstructionSet) -> _Takes:
    op, ends = node.op, [value.info for value in (*node.operands[:1], node.output)]
    if is_empty(node) or len(ends) < 2 or node.source.constant is not None:
        return _Takes.CENTRED
    if isinstance(op, ops.Reinterpret):
        return _Takes.EITHER if all(info.dtype.itemsize == 1 for info in ends) else _Takes.CENTRED
    if not all(info.data_type.is_quantized for info in ends):
        return _Takes.CENTRED
    if isinstance(op, ops.Weighted):
        return _layer_takes(node, isa)
    if isinstance(op, ops.Binary):
        is_alike = op.kind in (ops.BinaryKind.ADD, ops.BinaryKind.SUB) and _adds_whole_images(node)
    else:
        is_maximum = isinstance(op, ops.Pool2D) and op.kind is ops.PoolingType.MAX
        is_alike = is_maximum or isinstance(op, ops.Activation | ops.Convert | Tabulated)
    return _Takes.ALIKE if is_alike else _Takes.CENTRED


def _adds_whole_images(node: Node[ops.Binary]) -> bool:
    left, right = node.operands
    if right.constant is not None or not surely_equal(left.shape, right.shape):
        return False
    return bool(quantized.sum_rule(node.op, left.info, right.info, node.output.info)[2].scales[0] < _LARGEST_SCALE)


def _layer_takes(node: Node[Any], isa: InstructionSet) -> _Takes:
    op, weights = node.op, node.operand("weights")
    if quantized.product_rule(node.source.info, weights.info, node.output.info).scales.max() >= _LARGEST_SCALE:
        return _Takes.CENTRED
    if isinstance(op, ops.DepthwiseConv2D):
        if not (isa.slides_bytes and slides(node, 2 * isa.lanes)):
            return _Takes.CENTRED
        values = quantized.centred(weights.read(), weights.info)
        return _Takes.ALIKE if np.array_equal(values, values.astype(np.int8)) else _Takes.CENTRED
    is_plain = not isinstance(op, ops.Conv2D) or (op.groups == 1 and op.method is not ConvolutionMethod.WINOGRAD)
    return _Takes.EITHER if is_plain else _Takes.CENTRED
