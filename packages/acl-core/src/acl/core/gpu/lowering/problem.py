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
from ...sizes import as_fixed, as_planned, estimate, is_free, surely_equal
from ...types import DataType
from ..driver.device import Limits
from .choices import keep_near, sure_divisor, typical


@dataclass(frozen=True, kw_only=True)
class Problem:
    """`batches` convolutions from `c` channels to `n`. Sizes may be free, but not those of a window.

    Only a problem without free sizes may be compared or looked up: see `planned`.
    """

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
    byte_weights: bool = False  # whether the weights are constants that are signed bytes once they are centred

    @cached_property
    def key(self) -> str:
        """What a tuned tiling is stored under. It leaves defaults out, so that a new field keeps stored keys valid."""

        def text(value: object) -> str:
            if isinstance(value, tuple):
                return "x".join(map(text, value))
            return value.name if isinstance(value, Enum) else str(value)

        values = ((field.name, getattr(self, field.name), field.default) for field in fields(self))
        values = (each for each in values if each[0] != "byte_weights")  # stored keys are older than it
        return " ".join(f"{name}={text(value)}" for name, value, default in values if value != default)

    @cached_property
    def m(self) -> int:
        return self.images * math.prod(self.output)

    @cached_property
    def k(self) -> int:
        return self.c if self.separable else math.prod(self.kernel) * self.c

    @property
    def pointwise(self) -> bool:
        plain = self.kernel == self.stride == (1, 1) and surely_equal((self.before, self.size), ((0, 0), self.output))
        return plain and not (self.planar or self.separable)

    @property
    def suits_matrix_units(self) -> bool:
        """Whether a row's terms come in aligned runs of four floats or 16 bytes, in every run. No guard."""
        if self.byte_weights:
            return sure_divisor(16, self.c) == 16
        return self.data_type in (DataType.F32, DataType.F16, DataType.S32) and sure_divisor(4, self.c) == 4

    def in_words(self, limits: Limits) -> Problem | None:
        """An 8-bit problem with four channels to each term, if the device can multiply those."""
        if limits.byte_products and self.byte_weights and sure_divisor(4, self.c) == 4:
            return replace(self, data_type=DataType.S32, c=self.c // 4, byte_weights=False)
        return None

    @property
    def planned(self) -> Problem:
        return as_planned(self)

    @property
    def typical(self) -> Problem:
        """The planned problem, grown where a free size happens to be tiny."""
        if not is_free(self):
            return self
        images = estimate(self.images) * (typical(self.m) // estimate(self.m))
        return replace(self.planned, images=images, c=typical(self.c), n=typical(self.n))

    def keep_near_typical(self) -> None:
        """Guard the free sizes widely, since a tiling that is right for all sizes is fast for only some."""
        keep_near(self.m * self.batches, typical(self.m) * estimate(self.batches))
        keep_near(self.c)
        keep_near(self.n)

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
        is_batched = isinstance(op, ops.MatMul) and estimate(math.prod(weights.shape[:-2])) > 1
        batches, rows = (math.prod(output[:-2]), output[-2]) if is_batched else (1, math.prod(output[:-1]))
        terms = (
            weights.shape[-2 if isinstance(op, ops.MatMul) else -1] if is_free(source.shape[-1]) else source.shape[-1]
        )
        flat = Problem(data_type=source.data_type, images=rows, c=terms, n=output[-1], batches=batches, separate=True)
        return replace(flat, byte_weights=isinstance(op, ops.Dense) and _has_byte_weights(node))
    problem = Problem(
        data_type=source.data_type,
        images=output[0],
        c=int(source.shape[3]),
        n=int(output[3]),
        size=(source.shape[1], source.shape[2]),
        output=(output[1], output[2]),
        kernel=(int(weights.shape[-3]), int(weights.shape[-2])),
        stride=as_fixed(op.stride),
        dilation=as_fixed(op.dilation),
        before=(op.padding[0][0], op.padding[1][0]),
    )
    if isinstance(op, ops.DepthwiseConv2D):
        return replace(problem, depthwise=True, general=not op.tuned, methods=())
    assert isinstance(op, ops.Conv2D)
    problem = replace(problem, c=problem.c // op.groups, n=problem.n // op.groups, batches=op.groups)
    problem = replace(problem, byte_weights=_has_byte_weights(node))
    if op.method is not None:
        return replace(problem, methods=(op.method,))
    if winograd and not has_fed_weights(node) and op.suits_winograd(source, weights):
        return replace(problem, methods=tuple(ConvolutionMethod))
    return problem


def has_fed_weights(node: Node) -> bool:
    """Whether the weights or the bias of a weighted layer are known only in a run."""
    return any(value is not None and value.constant is None for value in node.inputs[1:3])


def _has_byte_weights(node: Node) -> bool:
    source, weights = (value.info for value in node.operands[:2])
    if not source.data_type.is_quantized or weights.quantization is None or has_fed_weights(node):
        return False
    middle = 128 if weights.dtype.kind == "u" else 0
    return not is_free(source.shape[-1]) and all(zero == middle for zero in weights.quantization.zero_points)


def separable_of(depthwise: Problem, pointwise: Problem) -> Problem | None:
    """The two as one problem, if one kernel can do both."""
    plain = depthwise.depthwise and not depthwise.general and depthwise.n == depthwise.c
    small = math.prod(depthwise.kernel) <= 9 and depthwise.c % 4 == 0
    free = pointwise.pointwise and pointwise.batches == 1 and len(pointwise.methods) > 1
    return replace(depthwise, n=pointwise.n, depthwise=False, separable=True) if plain and small and free else None
