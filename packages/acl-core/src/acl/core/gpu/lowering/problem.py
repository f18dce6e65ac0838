"""Convolutions, dense layers and matrix products, reduced to the sizes that decide how they are best tiled."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from enum import Enum
from functools import cached_property

from ... import ops
from ...geometry import Pair, ceil_div, round_up
from ...ir.program import Node
from ...ops import ConvolutionMethod
from ...types import DataType


@dataclass(frozen=True, kw_only=True)
class Problem:
    """`batches` convolutions from `c` channels to `n`."""

    data_type: DataType
    images: int
    c: int
    n: int
    size: Pair = (1, 1)
    output: Pair = (1, 1)
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    before: Pair = (0, 0)  # the padding above and to the left
    batches: int = 1
    separate: bool = False  # whether the batches are matrices one after the other, and not groups of channels
    planar: bool = False  # whether the input is NCHW
    from_f32: bool = False  # whether the input of an F16 problem is still F32
    depthwise: bool = False
    separable: bool = False  # whether the window is a depthwise layer's, and a 1x1 convolution to `n` follows it
    general: bool = False  # whether a depthwise kernel for any size was asked for
    methods: tuple[ConvolutionMethod, ...] = (ConvolutionMethod.DIRECT, ConvolutionMethod.GEMM)

    @cached_property
    def key(self) -> str:
        """What a tuned tiling is stored under. It leaves defaults out, so that a new field keeps stored keys valid."""

        def text(value: object) -> str:
            if isinstance(value, tuple):
                return "x".join(map(text, value))
            return value.name if isinstance(value, Enum) else str(value)

        values = ((field.name, getattr(self, field.name), field.default) for field in fields(self))
        return " ".join(f"{name}={text(value)}" for name, value, default in values if value != default)

    @cached_property
    def m(self) -> int:
        return self.images * math.prod(self.output)

    @cached_property
    def k(self) -> int:
        return self.c if self.separable else math.prod(self.kernel) * self.c

    @property
    def pointwise(self) -> bool:
        plain = self.kernel == self.stride == (1, 1) and self.before == (0, 0)
        return plain and self.size == self.output and not (self.planar or self.separable)

    def tiles(self, tile: int) -> Pair:
        return ceil_div(self.output[0], tile), ceil_div(self.output[1], tile)

    def transformed(self, tile: int) -> Problem:
        """The products in the middle of Winograd's F(tile, 3)."""
        return Problem(
            data_type=DataType.F32,
            images=self.images * math.prod(self.tiles(tile)),
            c=self.c,
            n=round_up(self.n, 4),
            batches=(tile + 2) ** 2,
            separate=True,
        )


def problem_of(node: Node, *, winograd: bool = True) -> Problem | None:
    """None for a node that has no tiling to choose."""
    op, output = node.op, node.output.shape
    if not isinstance(op, ops.Weighted | ops.MatMul):
        return None
    source, weights = (value.info for value in node.operands[:2])
    if not isinstance(op, ops.Convolving):
        batches = math.prod(output[:-2]) if isinstance(op, ops.MatMul) and math.prod(weights.shape[:-2]) > 1 else 1
        rows = math.prod(output[:-1]) // batches
        return Problem(
            data_type=source.data_type, images=rows, c=source.shape[-1], n=output[-1], batches=batches, separate=True
        )
    problem = Problem(
        data_type=source.data_type,
        images=output[0],
        c=source.shape[3],
        n=output[3],
        size=(source.shape[1], source.shape[2]),
        output=(output[1], output[2]),
        kernel=(weights.shape[-3], weights.shape[-2]),
        stride=op.stride,
        dilation=op.dilation,
        before=(op.padding[0][0], op.padding[1][0]),
    )
    if isinstance(op, ops.DepthwiseConv2D):
        return replace(problem, depthwise=True, general=not op.tuned, methods=())
    assert isinstance(op, ops.Conv2D)
    problem = replace(problem, c=problem.c // op.groups, n=problem.n // op.groups, batches=op.groups)
    if op.method is not None:
        return replace(problem, methods=(op.method,))
    if winograd and op.suits_winograd(source, weights):
        return replace(problem, methods=tuple(ConvolutionMethod))
    return problem


def separable_of(depthwise: Problem, pointwise: Problem) -> Problem | None:
    """The two as one problem, if one kernel can do both."""
    plain = depthwise.depthwise and not depthwise.general and depthwise.n == depthwise.c
    small = math.prod(depthwise.kernel) <= 9 and depthwise.c % 4 == 0
    free = pointwise.pointwise and pointwise.batches == 1 and len(pointwise.methods) > 1
    return replace(depthwise, n=pointwise.n, depthwise=False, separable=True) if plain and small and free else None
