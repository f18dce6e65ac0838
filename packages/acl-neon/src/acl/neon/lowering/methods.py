"""The fixed rules that choose a convolution's algorithm, fitted to measurements.

They look at shapes and types alone, so results depend neither on the thread count nor on the machine's caches.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from acl.core import CompileOptions, ConvolutionMethod, Node, ops
from acl.core.geometry import ceil_div
from acl.core.sizes import larger

from ..kernels.depthwise import can_slide
from ..ukernels.table import Element, InstructionSet

_MOST_DIRECT_CHANNELS = 8
_MOST_DIRECT_8_BIT_CHANNELS = 64  # the indirect method would make bytes of each tap's few channels apart
_LEAST_WINOGRAD_CHANNELS = 12
# What a transform costs for one point of one channel, and what streaming one weight from memory costs, both in
# multiply-adds of the GEMM tile.
_TRANSFORM_COST = 7
_WEIGHT_COST = 9
_LEAST_LINE_WEIGHTS = 96  # of a filter; with fewer the transforms cost what they save
_LEAST_LINE_PIXELS = 32  # or a quarter, where the weights are so few that their larger form stays in cache
_CACHED_WEIGHTS = 1 << 18
_MOST_LINE_PRODUCTS = 3.4  # for each tap, where the plain method has 4


class LineForm(NamedTuple):
    """Winograd along one axis of the image, with tiles of four outputs and the taps cut into equal groups."""

    axis: int
    stride: int
    points: int
    groups: int


class SquareForm(NamedTuple):
    """Winograd's F(size, 3) along both axes."""

    size: int
    rounds: bool  # whether it multiplies in BF16, whose error F(4, 3) would magnify too much


def has_product(isa: InstructionSet, element: Element) -> bool:
    return any(kernel.left == element for kernel in isa.gemm_kernels)


def feasible(options: CompileOptions, isa: InstructionSet) -> CompileOptions:
    """Fast math changes no F32 layer's method where there are no BF16 products."""
    return options if has_product(isa, Element.BFLOAT16) else replace(options, fast_math=False)


def slides(node: Node[ops.DepthwiseConv2D], least_channels: int) -> bool:
    """Whether a kernel that slides along the rows takes the layer."""
    op, weights = node.op, node.operand("weights")
    height, width, channels = weights.shape
    stride, dilation, is_square = op.stride[1], op.dilation[1], height == width == 3
    if not (op.tuned and (weights.data_type.is_float or is_square) and channels >= least_channels):
        return False
    in_phases = is_square and stride == 1 and 1 < dilation <= node.source.shape[2]
    reach = width // 2 * dilation
    return (in_phases or can_slide(width, stride, dilation)) and all(side <= reach for side in op.padding[1])


def rounds_operands(node: Node[ops.Weighted], options: CompileOptions) -> bool:
    """Whether the layer may multiply in BF16."""
    weights = node.operand("weights")
    return options.fast_math and weights.constant is not None and weights.data_type.is_float


def convolution_method(node: Node[ops.Conv2D], options: CompileOptions) -> ConvolutionMethod:
    op, source, weights = node.op, node.source.info, node.operand("weights").info
    if op.method is not None:
        return op.method
    filters, _, kernel_width, channels = weights.shape
    may_transform = options.winograd and node.operand("weights").constant is not None  # or each run would pay for it
    if may_transform and op.suits_winograd(source, weights) and channels >= _LEAST_WINOGRAD_CHANNELS:
        pixels = node.output.info.size // filters
        plain = 9 * channels * filters * larger(pixels, _WEIGHT_COST) * _product_cost(rounds_operands(node, options))
        if _form_cost(node, square_form(node, options)) < plain:
            return ConvolutionMethod.WINOGRAD
    if may_transform and _suits_line_winograd(node):
        return ConvolutionMethod.WINOGRAD
    most_direct = _MOST_DIRECT_8_BIT_CHANNELS if weights.data_type.is_quantized else _MOST_DIRECT_CHANNELS
    if channels <= most_direct and kernel_width > 1 and op.groups == op.dilation[1] == 1:
        return ConvolutionMethod.DIRECT
    return ConvolutionMethod.GEMM


def line_form(node: Node[ops.Conv2D]) -> LineForm | None:
    """The one with the fewest products, if the kernel is a line."""
    kernel = node.operand("weights").shape[1:3]
    if kernel.count(1) != 1:
        return None
    axis = 1 - kernel.index(1)
    stride = node.op.stride[axis]
    forms = (LineForm(axis, stride, taps + 3, stride * ceil_div(kernel[axis], stride * taps)) for taps in range(2, 6))
    return min(forms, key=lambda form: form.points * form.groups)


def _suits_line_winograd(node: Node[ops.Conv2D]) -> bool:
    op, weights, form = node.op, node.operand("weights").info, line_form(node)
    if form is None or not weights.data_type.is_float or op.groups != 1 or op.stride[1 - form.axis] != 1:
        return False
    filters, length = weights.shape[0], node.output.shape[1 + form.axis]
    least_pixels = _LEAST_LINE_PIXELS // (4 if weights.size <= _CACHED_WEIGHTS else 1)
    return (
        op.padding[1 - form.axis] == (0, 0)
        and 1 in (op.stride[form.axis], op.dilation[form.axis])
        and form.points * form.groups <= _MOST_LINE_PRODUCTS * weights.shape[1 + form.axis]
        and weights.shape[3] >= _LEAST_WINOGRAD_CHANNELS
        and weights.size >= _LEAST_LINE_WEIGHTS * filters
        and length >= 3 * op.dilation[form.axis] + 4  # or most tiles would be half empty
        and node.output.info.size >= least_pixels * filters
    )


def square_form(node: Node[ops.Conv2D], options: CompileOptions) -> SquareForm:
    """Tiles of 4, or of 2 on maps so small that the larger weights would cost more than they save."""
    forms = SquareForm(2, rounds_operands(node, options)), SquareForm(4, False)
    return min(forms, key=lambda form: _form_cost(node, form))


def _product_cost(rounds: bool) -> int:
    return 1 if rounds else 2


def _form_cost(node: Node, form: SquareForm) -> int:
    return winograd_cost(node, form.size, _product_cost(form.rounds))


def winograd_cost(node: Node, size: int, product_cost: int) -> int:
    """Of F(size, 3), in multiply-adds of 16 bits."""
    (batch, height, width, filters), channels = node.output.shape, node.operand("weights").shape[3]
    tiles = batch * ceil_div(height, size) * ceil_div(width, size)
    products = channels * filters * larger(tiles, _WEIGHT_COST) * product_cost
    return (size + 2) ** 2 * (products + _product_cost(False) * _TRANSFORM_COST * tiles * (channels + filters))


def is_pointwise(node: Node[ops.Conv2D]) -> bool:
    return node.operand("weights").shape[1:3] == node.op.stride == (1, 1) and node.op.padding == ((0, 0), (0, 0))
