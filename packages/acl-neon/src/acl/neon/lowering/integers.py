"""Lowers the operators of dynamic quantization. Their operands are centred, and go through the int16 GEMM tile."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from acl.core import DataType, Node, Value, ops
from acl.core.geometry import round_up
from acl.core.ir.builder import ProgramBuilder
from acl.core.ops.dynamic import IntegerConv2D, IntegerMatMul, QuantizeDynamically
from acl.core.types import Array

from ..kernels.chain import Chain
from ..kernels.convolution import Filters, Indirect, Pointwise
from ..kernels.depthwise import GeneralDepthwise
from ..kernels.dynamic import FindScale, Quantize
from ..kernels.epilogue import SLACK, Epilogue
from ..kernels.exact import Calculate, Cast, Operation
from ..kernels.matmul import MatMul
from ..runtime.kernel import Kernel
from ..ukernels.table import Element, GemmKernel
from .context import Axis, Context, Finished
from .epilogue import UNBOUNDED
from .location import Location
from .packing import Panels, pack_depthwise, pack_panels

_MOST_EXACT_TAPS = 2**24 // 255**2  # so many products add up exactly in F32


def lower_quantization(context: Context, node: Node[QuantizeDynamically]) -> Finished:
    (steps, scale, zero_point), flat = node.outputs, (node.source.info.size,)
    source, target = (context.memory.view(context.place(value).reshaped(flat)) for value in (node.source, steps))
    search = FindScale(context.view(scale), context.view(zero_point), source)
    rounding = Quantize(target, source, context.repeated(scale, flat), context.repeated(zero_point, flat))
    return Finished("quantize_dynamically", [search, rounding])


def lower_matmul(context: Context, node: Node[IntegerMatMul]) -> Finished:
    kernels: list[Kernel] = []
    left, target, weights = _centre(context, node, 0, kernels), context.place(node.output), centred_weights(node)
    if weights is not None and weights.info.rank == 2:
        filters = _filters(context, ProgramBuilder().add(ops.Transpose((1, 0)), weights), 1, 1)
        operands = context.operands([left.as_rows(), target.as_rows()])
        link = Pointwise(operands, filters, _no_epilogue(context, weights.shape[1]))
        return Finished("integer_gemm", [*kernels, Chain([link])])
    right = _centre(context, node, 1, kernels) if weights is None else context.place(weights)
    places = (place.broadcast((*target.shape[:-2], *place.shape[-2:])) for place in (left, right, target))
    (first, second, result), gemm = map(context.memory.view, places), exact_gemm(context)
    epilogue = _no_epilogue(context, context.isa.lanes * max(gemm.tile_rows))
    return Finished("integer_matmul", [*kernels, MatMul(context.isa, gemm, first, second, result, epilogue)])


def lower_convolution(context: Context, node: Node[IntegerConv2D]) -> Finished:
    kernels: list[Kernel] = []
    op, source, weights = node.op, _centre(context, node, 0, kernels), centred_weights(node)
    assert weights is not None
    count, *kernel, depth = weights.shape
    window = [(kernel[axis], op.stride[axis], *op.padding[axis], op.dilation[axis]) for axis in range(2)]
    if depth == 1 and count == op.groups and math.prod(kernel) <= _MOST_EXACT_TAPS:
        return Finished("integer_depthwise", [*kernels, *_depthwise(context, node, source, weights, window)])
    operands = context.operands([source, context.place(node.output)], window)
    link = Indirect(operands, _filters(context, weights, op.groups, math.prod(kernel)), _no_epilogue(context, count))
    return Finished("integer_indirect_gemm", [*kernels, Chain([link])])


def _depthwise(context: Context, node: Node, source: Location, weights: Value, window: list[Axis]) -> list[Kernel]:
    """On floats, since the int16 kernel gives only rounded sums."""

    def pack(data: Array) -> Array:
        return pack_depthwise(context.isa, context.slabs.allocate, np.moveaxis(data[..., 0], 0, 2).astype(np.float32))

    memory, packed = context.memory, context.packed(weights, "integer depthwise", pack)
    reals, sums = (memory.add_temporary(value.info.with_type(DataType.F32)) for value in (node.source, node.output))
    operands, epilogue = context.operands([reals, sums], window), _no_epilogue(context, weights.shape[0])
    link = GeneralDepthwise(operands, memory.add_constant(packed), packed.strides[0], weights.info.size, epilogue)
    widen, narrow = Cast(memory.view(reals), memory.view(source)), Cast(context.view(node.output), memory.view(sums))
    return [widen, Chain([link]), narrow]


def _centre(context: Context, node: Node, index: int, kernels: list[Kernel]) -> Location:
    """Adds the kernels that write an operand, less its zero point, as int16."""
    memory = context.memory

    def widened(value: Value) -> Location:
        place = memory.add_temporary(value.info.with_type(DataType.S16))
        kernels.append(Cast(memory.view(place), context.view(value)))
        return place

    place = widened(node.operand(index))
    if zero_point := node.optional(index + 2):
        view, offsets = memory.view(place), widened(zero_point).broadcast(place.shape)
        kernels.append(Calculate(view, view, memory.view(offsets), Operation.SUB))
    return place


def centred_weights(node: Node) -> Value | None:
    """The weights less their zero point as int16, if both are constants."""
    given, builder = list(filter(None, node.inputs[1::2])), ProgramBuilder()
    if any(value.constant is None for value in given):
        return None
    weights, *zero_point = (builder.add(ops.Convert(DataType.S16), value) for value in given)
    return builder.add(ops.Binary(ops.BinaryKind.SUB), weights, *zero_point) if zero_point else weights


def exact_gemm(context: Context) -> GemmKernel:
    return next(kernel for kernel in context.isa.gemm_kernels if kernel.target == Element.INT32)


def _filters(context: Context, weights: Value, groups: int, segments: int) -> Filters:
    isa, gemm = context.isa, exact_gemm(context)

    def pack(data: Array) -> Panels:
        rows = np.ascontiguousarray(data)
        return pack_panels(isa, gemm, context.slabs.allocate, rows, groups, segments, context.budget.threads)

    panels = context.packed(weights, ("integer panels", groups, segments), pack)
    return Filters(
        gemm, context.memory.add_constant(panels.weights), panels.table, segments, weights.shape[-1], isa.lanes
    )


def _no_epilogue(context: Context, channels: int) -> Epilogue:
    zeros = np.zeros(round_up(channels, SLACK) + SLACK, np.float32)
    return Epilogue(context.memory.add_constant(zeros), zeros, UNBOUNDED)


LOWERINGS: dict[Any, Any] = {
    QuantizeDynamically: lower_quantization,
    IntegerMatMul: lower_matmul,
    IntegerConv2D: lower_convolution,
}
