"""Lowers convolutions, dense layers and matrix products."""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from acl.core import ConvolutionMethod, DataType, Node, ops
from acl.core.geometry import ceil_div, round_up
from acl.core.numerics.quantized import centred
from acl.core.numerics.winograd import FILTER_TRANSFORMS
from acl.core.types import Array, Shape

from ..kernels.convolution import Direct, Filters, Indirect, Pointwise
from ..kernels.depthwise import CentredWindow, GeneralDepthwise, SlidingWindow, SquareWindow
from ..kernels.epilogue import Epilogue
from ..kernels.line_winograd import LineWinograd
from ..kernels.matmul import MatMul
from ..kernels.winograd import Winograd
from ..ukernels.table import Element, GemmKernel, Packer
from . import fed_weights
from .context import Axis, Context, Finished, Linked
from .epilogue import make_epilogue
from .exact_winograd import FILTER_TRANSFORM
from .holding import byte_offset
from .integers import exact_gemm
from .location import ELEMENTS, NUMPY_TYPES, Location
from .methods import (
    LineForm,
    SquareForm,
    convolution_method,
    is_pointwise,
    line_form,
    rounds_operands,
    slides,
    square_form,
)
from .packing import (
    Panels,
    WindowWeights,
    depthwise_row_bytes,
    in_window_order,
    in_zip_order,
    pack_centred_window,
    pack_depthwise,
    pack_line_winograd,
    pack_panels,
    pack_winograd,
    panel_table,
    panel_widths,
    winograd_panel_width,
)

_WINOGRAD_CHUNK = 128  # filters whose products are held at once
_LEAST_SHIFTED_VECTORS = 3  # of filters, since shifted weights cost one more


def window_of(op: ops.Convolving | ops.Pool2D, kernel: Shape) -> list[Axis]:
    return [(kernel[axis], op.stride[axis], *op.padding[axis], op.dilation[axis]) for axis in range(2)]


def lower_convolution(context: Context, node: Node[ops.Conv2D]) -> Linked | Finished:
    op, method = node.op, convolution_method(node, context.options)
    if method is ConvolutionMethod.WINOGRAD:
        return _line_winograd(context, node, form) if (form := line_form(node)) else _winograd(context, node)
    if method is ConvolutionMethod.GEMM and is_pointwise(node):
        return lower_pointwise(context, node)
    kernel, direct = node.operand("weights").shape[1:3], method is ConvolutionMethod.DIRECT
    segments = kernel[0] if direct and op.groups == op.dilation[1] == 1 else math.prod(kernel)
    operands = context.operands(_streamed(context, node), window_of(op, kernel))
    filters, epilogue = _filters(context, node, segments, may_join=not direct)
    link = (Direct if direct else Indirect)(operands, filters, epilogue)
    return Linked("direct" if direct else _named("indirect_gemm", filters.kernel), link)


def lower_pointwise(context: Context, node: Node[ops.Weighted]) -> Linked:
    places = [place.as_image() if context.rings else place.as_rows() for place in _streamed(context, node)]
    filters, epilogue = _filters(context, node, 1, may_join=True)
    return Linked(_named("gemm", filters.kernel), Pointwise(context.operands(places), filters, epilogue))


def lower_depthwise(context: Context, node: Node[ops.DepthwiseConv2D]) -> Linked:
    op, weights, isa = node.op, node.operand("weights"), context.isa
    height, width, channels = weights.shape
    block = isa.lanes * (1 if weights.data_type.is_float else 2)
    is_fixed = all(value.constant is not None for value in node.operands[1:])
    fold = block // math.gcd(block, channels) if channels < block and op.stride[1] == 1 and is_fixed else 1

    def pack(data: Array) -> Array:
        values = centred(data, weights.info, np.int16) if weights.data_type.is_quantized else data
        return pack_depthwise(isa, context.slabs.allocate, np.tile(values, fold))

    sliding = slides(node, block)
    if sliding and weights.data_type.is_quantized:
        return _centred_window(context, node)
    if weights.constant is None:
        buffer, row_bytes = fed_weights.pack_depthwise(context, weights), depthwise_row_bytes(channels)
    else:
        packed = context.packed(weights, ("depthwise", fold), pack)
        buffer, row_bytes = context.memory.add_constant(packed), packed.strides[0]
    link = (GeneralDepthwise if not sliding else SquareWindow if height == width == 3 else SlidingWindow)(
        context.operands(_streamed(context, node), window_of(op, weights.shape)),
        buffer,
        row_bytes,
        weights.info.size,
        make_epilogue(context, node, channels, reorder=functools.partial(in_zip_order, isa), repeats=fold),
        fold,
    )
    suffix = "_f16" if weights.data_type is DataType.F16 else ""
    return Linked(f"depthwise_{height}x{width}{suffix}" if sliding else "depthwise", link)


def _centred_window(context: Context, node: Node[ops.DepthwiseConv2D]) -> Linked:
    weights, isa = node.operand("weights"), context.isa
    channels, offset = weights.shape[2], context.memory.offset(node.source)

    def pack(data: Array) -> WindowWeights:
        values = centred(data, weights.info, np.int16)
        return pack_centred_window(isa, context.slabs.allocate, values, as_bytes=offset is not None)

    packed = context.packed(weights, ("window", offset is None), pack)
    correction = -(offset or 0) * packed.sums
    link = CentredWindow(
        context.operands(_streamed(context, node), window_of(node.op, weights.shape)),
        context.memory.add_constant(packed.blocks),
        packed.blocks.strides[0],
        weights.info.size,
        make_epilogue(context, node, channels, correction, functools.partial(in_window_order, isa, channels)),
        offset,
    )
    return Linked("depthwise_3x3", link)


def lower_matmul(context: Context, node: Node[ops.MatMul]) -> Finished:
    batch, isa = node.output.shape[:-2], context.isa
    places: list[Location] = [context.place(value) for value in (*node.operands, node.output)]
    left, right, target = (context.memory.view(place.broadcast((*batch, *place.shape[-2:]))) for place in places)
    kernel = _gemm_kernels(context, node)[0]
    epilogue = make_epilogue(context, node, isa.lanes * max(kernel.tile_rows))
    return Finished("matmul", [MatMul(isa, kernel, left, right, target, epilogue)])


def _named(method: str, kernel: GemmKernel) -> str:
    return method + {Element.BFLOAT16: "_bf16", Element.HALF_PAIR: "_f16"}.get(kernel.left, "")


def _streamed(context: Context, node: Node[ops.Weighted]) -> list[Location]:
    """The source, the result, and the residual if there is one."""
    return [context.place(value).in_words() for value in (node.source, node.output, node.optional("residual")) if value]


def _gemm_kernels(
    context: Context, node: Node, may_convert: bool = False, depth: int = 0, may_round: bool = False
) -> list[GemmKernel]:
    """The rows of the kernel table that take the node's input, the cheapest first."""
    element = Element.HALF_PAIR if node.source.data_type is DataType.F16 else ELEMENTS[node.source.data_type]
    usable = (
        kernel
        for kernel in context.isa.gemm_kernels
        if kernel.source == kernel.target == element
        and (
            depth >= kernel.least_depth
            or (kernel.left == context.memory.element(node.source) and kernel.packer != Packer.DOUBLE_WORDS)
        )
        and (may_convert or kernel.left == element)
        and (may_round or kernel.left != Element.BFLOAT16)
    )
    return sorted(usable, key=lambda kernel: kernel.cycles)


def _filters(context: Context, node: Node[ops.Weighted], segments: int, may_join: bool) -> tuple[Filters, Epilogue]:
    source, weights = node.source.info, node.operand("weights")
    groups = node.op.groups if isinstance(node.op, ops.Conv2D) else 1
    depth, element = weights.info.size // weights.shape[0], context.place(node.source).in_words().element
    kernels = _gemm_kernels(context, node, groups == 1, depth, may_join and rounds_operands(node, context.options))
    if weights.constant is None:
        buffer = fed_weights.pack_panels(context, weights, kernels[0], groups)
        table = panel_table(context.isa.lanes, kernels[0], weights.shape, groups, depth)
        filters = Filters(kernels[0], buffer, table, segments, depth // segments, context.isa.lanes)
        return filters, make_epilogue(context, node, weights.shape[0])

    def pack(data: Array) -> Panels:
        data = centred(data, weights.info, np.int16) if weights.data_type.is_quantized else data
        may_shift = len(data) >= _LEAST_SHIFTED_VECTORS * context.isa.lanes
        shifts = ((kernel, _shift_into(kernel, data)) for kernel in kernels)
        kernel, shift = next((each, by) for each, by in shifts if by is not None and (may_shift or by == 0))
        lay_out = functools.partial(pack_panels, context.isa, kernel, context.slabs.allocate)
        runs = 1 if may_join and kernel.left != element else segments
        if not shift:
            return lay_out(data, groups, runs, context.budget.threads)
        shift_panel = lay_out(np.full_like(data[:1], shift), 1, runs, 1).weights
        return replace(lay_out(data + shift, 1, runs, context.budget.threads), shift=shift, shift_panel=shift_panel)

    panels = context.packed(weights, ("panels", groups, segments, element, may_join and len(kernels) > 1), pack)
    offset, correction = 0, np.array(0)
    if panels.sums is not None:
        offset = byte_offset(source, panels.kernel.left)
        correction = -offset * (panels.sums - panels.shift * depth)
    buffer = context.memory.add_constant(panels.weights)
    run = depth // segments // (2 if panels.kernel.left == Element.HALF_PAIR else 1)
    shift_buffer = -1 if panels.shift_panel is None else context.memory.add_constant(panels.shift_panel)
    joined, lanes = may_join and panels.kernel.left != element, context.isa.lanes
    held = element, context.memory.offset(node.source) or 0
    filters = Filters(panels.kernel, buffer, panels.table, segments, run, lanes, offset, shift_buffer, joined, held)
    return filters, make_epilogue(context, node, weights.shape[0], correction)


def _shift_into(kernel: GemmKernel, weights: Array) -> int | None:
    """What to add to the weights so that the kernel's type holds them and the shift itself; None if nothing does."""
    if weights.dtype.kind == "f" or np.can_cast(weights.dtype, NUMPY_TYPES[kernel.weights]):
        return 0
    bounds = np.iinfo(NUMPY_TYPES[kernel.weights].str)
    least, most = bounds.min + kernel.symmetric - min(0, int(weights.min())), bounds.max - max(0, int(weights.max()))
    return min(max(0, least), most) if least <= most else None


def _winograd(context: Context, node: Node[ops.Conv2D]) -> Finished:
    is_exact = node.output.data_type.is_quantized
    form = SquareForm(4, False) if is_exact else square_form(node, context.options)
    isa, threads, weights, size = context.isa, context.budget.threads, node.operand("weights"), form.size
    filters, _, _, channels = weights.shape
    gemm = exact_gemm(context) if is_exact else _gemm_kernels(context, node, True, channels, form.rounds)[0]
    matrix = FILTER_TRANSFORM if is_exact else FILTER_TRANSFORMS[size]
    panel = winograd_panel_width(isa.lanes, gemm, filters)
    chunks = ceil_div(filters * (4 if threads > 1 else 1), _WINOGRAD_CHUNK)  # small ones share out more evenly
    chunk = round_up(ceil_div(filters, chunks), panel)
    if weights.constant is None:
        buffer = fed_weights.pack_winograd(context, weights, gemm, size, chunk, panel)
    else:

        def pack(data: Array) -> Array:
            values = centred(data, weights.info, np.float32) if is_exact else data
            return pack_winograd(isa, gemm, context.slabs.allocate, values, matrix, chunk, panel, threads)

        buffer = context.memory.add_constant(context.packed(weights, (form, chunk), pack))
    operands = context.operands(_streamed(context, node), window_of(node.op, (3, 3)))
    epilogue = make_epilogue(context, node, filters)
    kernel = Winograd(operands, gemm, size, buffer, channels, chunk, panel, epilogue)
    return Finished(_named(f"winograd_f{size}3", gemm), [kernel])


def _line_winograd(context: Context, node: Node[ops.Conv2D], form: LineForm) -> Finished:
    isa, threads, weights = context.isa, context.budget.threads, node.operand("weights")
    filters, _, _, channels = weights.shape
    gemm = _gemm_kernels(context, node)[0]
    packed = context.packed(
        weights, form, lambda data: pack_line_winograd(isa, gemm, context.slabs.allocate, data, form, threads)
    )
    places, window = _streamed(context, node), window_of(node.op, weights.shape[1:3])
    if form.axis == 0:
        places, window = [place.transposed((0, 2, 1, 3)) for place in places], window[::-1]
    widths = panel_widths(isa.lanes, gemm, filters)
    chunk = ceil_div(len(widths), round_up(ceil_div(filters, _WINOGRAD_CHUNK), threads if filters > 96 else 1))
    operands, buffer = context.operands(places, window), context.memory.add_constant(packed)
    columns, epilogue = np.cumsum([0, *widths], dtype=np.int64), make_epilogue(context, node, filters)
    kernel = LineWinograd(operands, gemm, form.points, form.groups, buffer, channels, columns, chunk, epilogue)
    return Finished(f"winograd_1d_f4{form.points - 3}", [kernel])
