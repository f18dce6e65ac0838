"""Rewrites a program into the nodes that have kernels here.

Afterwards 8-bit inputs and outputs are plain integers, since inside they are held centred; F16 is only stored and
moved; and every output is a tensor of its own that some node writes.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acl.core import DataType, Node, Program, ProgramBuilder, Value, ops

from .transposed import as_convolution

_MOVES = (ops.Reshape, ops.Transpose, ops.Slice, ops.Broadcast, ops.Concat, ops.Pad, ops.Take, ops.Convert)


def legalize(program: Program) -> Program:
    builder = _Legalizer()
    values: dict[Value, Value] = {}
    for value in program.inputs:
        values[value] = builder.input(value.name, value.info.with_type(_plain(value)))
        if value.data_type.is_quantized:
            meaning = ops.Reinterpret(value.data_type, value.info.quantization)
            values[value] = builder.add(meaning, values[value], name=value.name)
    for node in program.nodes:
        builder.scope = node.name
        values[node.output] = builder.add(node.op, *(value and values.get(value, value) for value in node.inputs))
    outputs: list[Value] = []
    for value in program.outputs:
        result = builder.add(ops.Reinterpret(_plain(value)), values.get(value, value), name=value.name)
        if result.constant is not None or result in builder.inputs or result in outputs:
            copy = Node(value.name, ops.Reshape(result.shape), (result,), (Value(value.name, result.info),))
            builder.nodes.append(copy)
            result = copy.output
        outputs.append(result)
    return builder.finish(outputs)


def _plain(value: Value) -> DataType:
    return DataType.of(value.info.dtype)


class _Legalizer(ProgramBuilder):
    """`add` rewrites what it is given, and what its rewrites add, until nothing is left to rewrite."""

    def add(self, op: ops.Operator, *inputs: Value | None, name: str = "") -> Value:
        operands = (*inputs, *[None] * (len(op.operands) - len(inputs)))
        present = [value for value in operands if value is not None]
        source = present[0]
        if isinstance(op, ops.Reinterpret | ops.Convert) and op.infer([source.info])[0] == source.info:
            return source
        rewritten = None if all(value.constant for value in present) else self._rewrite(op, source, operands)
        return rewritten or super().add(op, *operands, name=name)

    def _rewrite(self, op: ops.Operator, source: Value, inputs: Sequence[Value | None]) -> Value | None:
        if not isinstance(op, _MOVES) and any(value and value.data_type is DataType.F16 for value in inputs):
            result = self.add(op, *(value and self.add(ops.Convert(DataType.F32), value) for value in inputs))
            return self.add(ops.Convert(source.data_type), result) if result.data_type.is_float else result
        match op:
            case ops.ConvTranspose2D() | ops.DepthwiseConv2D() if inputs[3] is not None:
                sums = self.add(replace(op, activation=type(op.activation)()), *inputs[:3])
                return self.add(ops.Binary(ops.BinaryKind.ADD, op.activation), sums, inputs[3])
            case ops.ConvTranspose2D():
                return as_convolution(self, op, inputs)
            case ops.DepthwiseConv2D() if inputs[1] and inputs[1].shape[2] > source.shape[3]:
                return self._without_multiplier(op, source, inputs[1], inputs[2])
            case ops.Pad() if op.mode is not ops.PaddingMode.CONSTANT:
                for axis, size in enumerate(source.shape):
                    if any(op.padding[axis]):
                        source = self.add(ops.Take(axis, tuple(op.sources(axis, size).tolist())), source)
                return source
            case ops.Reduce() if not op.axes or max(op.axes) - min(op.axes) >= len(op.axes):
                return self._reduce_adjacent(op, source)
            case ops.Normalize() if (inputs[1] or inputs[2]) and not _scales_in_kernel(op, source):
                result = self.add(op, source)
                for kind, operand in zip((ops.BinaryKind.MUL, ops.BinaryKind.ADD), inputs[1:]):
                    result = self.add(ops.Binary(kind), result, operand) if operand else result
                return result
            case ops.Binary() if inputs[1] and _broadcast_patterns(source, inputs[1]) > 4:
                whole = ops.Broadcast(np.broadcast_shapes(source.shape, inputs[1].shape))
                return self.add(op, self.add(whole, source), self.add(whole, inputs[1]))
        return None

    def _without_multiplier(self, op: ops.DepthwiseConv2D, source: Value, weights: Value, bias: Value | None) -> Value:
        channels, filters = source.shape[3], weights.shape[2]
        if channels > 1:
            repeat = ops.Take(3, tuple(np.repeat(np.arange(channels), filters // channels).tolist()))
            return self.add(op, self.add(repeat, source), weights, bias)
        weights = self.add(ops.Transpose((2, 0, 1)), weights)
        convolution = ops.Conv2D(
            stride=op.stride,
            padding=op.padding,
            dilation=op.dilation,
            activation=op.activation,
            quantization=op.quantization,
        )
        return self.add(convolution, source, self.add(ops.Reshape((*weights.shape, 1)), weights), bias)

    def _reduce_adjacent(self, op: ops.Reduce, source: Value) -> Value:
        output = op.infer([source.info])[0]
        kept = [axis for axis in range(source.info.rank) if axis not in op.axes]
        moved = self.add(ops.Transpose((*op.axes, *kept)), source)
        flat = self.add(ops.Reshape((source.info.size // output.size, output.size)), moved)
        return self.add(ops.Reshape(output.shape), self.add(replace(op, axes=(0,)), flat))


def _scales_in_kernel(op: ops.Normalize, source: Value) -> bool:
    last = source.info.rank - 1
    return op.axes == (last,) or (op.axes[-1] == last - 1 and source.shape[last] > 1)


def _broadcast_patterns(left: Value, right: Value) -> int:
    """How many axes are left once neighbours that broadcast alike are merged."""
    sizes = itertools.zip_longest(reversed(left.shape), reversed(right.shape), fillvalue=1)
    return len(list(itertools.groupby((first == 1, second == 1) for first, second in sizes if first * second > 1)))
