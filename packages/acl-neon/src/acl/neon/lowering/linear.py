"""Lowers convolutions, dense layers and matrix products."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from acl.core import ConvolutionMethod, Node, Value, ops
from acl.core.geometry import round_up
from acl.core.numerics.quantized import centred, quantization_of
from acl.core.types import Array, Shape

from ..kernels.convolution import Direct, Filters, Indirect, Pointwise
from ..kernels.depthwise import GeneralDepthwise, SlidingDepthwiseStage
from ..kernels.matmul import MatMul
from ..kernels.winograd import Winograd
from ..machine import l2_bytes
from ..runtime.image import Image
from ..ukernels.table import Product
from .context import Context, Finished, Staged
from .epilogue import make_epilogue
from .location import element_bytes, stored_bytes
from .methods import convolution_method, is_pointwise, winograd_size, winograd_tiles
from .packing import Panels, in_zip_order, pack_depthwise, pack_panels, pack_winograd, tall_tile_vectors

Window = tuple[tuple[int, int, int, int], ...]

_TILE_ROW_MULTIPLE = 12  # suits tiles of 4 and of 6 rows
_WINOGRAD_CHUNK = 128  # filters whose products are held at once
_LEAST_BYTE_DEPTH = 16  # shorter sums do not repay narrowing the input


def window_of(op: ops.Convolving | ops.Pool2D, kernel: Shape) -> Window:
    return tuple((kernel[axis], op.stride[axis], op.padding[axis][0], op.dilation[axis]) for axis in range(2))


def lower_convolution(context: Context, node: Node) -> Staged | Finished:
    op = node.op
    assert isinstance(op, ops.Conv2D)
    method = convolution_method(node, context.options)
    if method is ConvolutionMethod.WINOGRAD:
        return _winograd(context, node, op)
    if method is ConvolutionMethod.GEMM and is_pointwise(node):
        return lower_pointwise(context, node)
    kernel = node.operands[1].shape[1:3]
    direct = method is ConvolutionMethod.DIRECT
    segments = kernel[0] if direct and op.groups == op.dilation[1] == 1 else math.prod(kernel)
    filters, correction = _filters(context, node, segments, bytes_allowed=not direct)
    epilogue = make_epilogue(node, _residual(node, context.image), correction)
    source, target = context.image(node.operands[0]), context.image(node.output)
    block = _pixel_block(node, target.width * (1 if direct else target.height))
    stage = (Direct if direct else Indirect)(
        context.isa, source, target, window_of(op, kernel), filters, epilogue, block
    )
    stage.cold_target = _is_cold(context, node.output)
    least_band = 1 if direct else -(-_least_pixels(node) // target.width)
    return Staged("direct" if direct else "indirect_gemm", stage, _gemm_cycles(context, node), least_band=least_band)


def lower_pointwise(context: Context, node: Node) -> Staged:
    def image(value: Value) -> Image:
        return context.image(value) if context.rings else context.storage.location(value).as_rows().image()

    source, target, residual = image(node.operands[0]), image(node.output), _residual(node, image)
    filters, correction = _filters(context, node, 1, bytes_allowed=True)
    block = _pixel_block(node, target.height * target.width)
    stage = Pointwise(context.isa, source, target, filters, make_epilogue(node, residual, correction), block)
    stage.cold_target = _is_cold(context, node.output)
    stage.cold_source = _is_cold(context, node.operands[0]) and not _streams_weights(node)
    granule = 1 if context.rings else _TILE_ROW_MULTIPLE
    return Staged("gemm", stage, _gemm_cycles(context, node), granule, _least_pixels(node))


def lower_depthwise(context: Context, node: Node) -> Staged:
    op, weights, isa = node.op, node.operands[1], context.isa
    assert isinstance(op, ops.DepthwiseConv2D)

    def pack(data: Array) -> Array:
        values = centred(data, weights.info, np.int16) if weights.data_type.is_quantized else data
        return pack_depthwise(isa, context.slabs.allocate, values)

    layer = isa, context.image(node.operands[0]), context.image(node.output), window_of(op, weights.shape)
    slides = op.tuned and SlidingDepthwiseStage.suits(*layer)
    epilogue = make_epilogue(node, reorder=functools.partial(in_zip_order, isa))
    stage = (SlidingDepthwiseStage if slides else GeneralDepthwise)(
        *layer, context.packed(weights, "depthwise", pack), epilogue
    )
    name = "depthwise_{}x{}".format(*weights.shape) if slides else "depthwise"
    return Staged(name, stage, node.multiply_adds / isa.lanes, least_band=4 if node.output.shape[1] < 10 else 1)


def lower_matmul(context: Context, node: Node) -> Finished:
    values, batch = (*node.operands, node.output), node.output.shape[:-2]
    left, right, target = (
        context.storage.location(value).reshaped((math.prod(value.shape[:-2]), value.shape[-2], 1, value.shape[-1]))
        for value in values
    )
    matrices = [np.arange(math.prod(value.shape[:-2])).reshape(value.shape[:-2]) for value in node.operands]
    pairs = np.stack([np.broadcast_to(each, batch).ravel() for each in matrices], axis=1).astype(np.int64)
    tiles = context.tiles_for(_gemm_cycles(context, node))
    block = round_up(max(96, target.shape[1] // tiles), _TILE_ROW_MULTIPLE)
    kernel = MatMul(context.isa, left.image(), right.image(), target.image(), pairs, make_epilogue(node), block)
    return Finished("matmul", [context.sized(kernel, _gemm_cycles(context, node))])


def _residual(node: Node, image: Callable[[Value], Image]) -> Image | None:
    return None if node.inputs[3] is None else image(node.inputs[3])


def _filters(context: Context, node: Node, segments: int, bytes_allowed: bool) -> tuple[Filters, Array | int]:
    """The packed weights, and what their form adds to the bias."""
    isa, source, weights = context.isa, node.operands[0], node.operands[1]
    groups = node.op.groups if isinstance(node.op, ops.Conv2D) else 1
    depth = weights.info.size // weights.shape[0]
    lowest = isa.byte_dot_lowest
    bytes_wanted = bytes_allowed and lowest is not None and groups == 1 and depth >= _LEAST_BYTE_DEPTH

    def pack(data: Array) -> Panels:
        if weights.data_type.is_quantized:
            data = centred(data, weights.info, np.int16)
            if bytes_wanted and data.min() >= -128 and data.max() <= 127:
                data = data.astype(np.int8)
        return pack_panels(isa, context.slabs.allocate, data, groups, segments, context.threads)

    panels = context.packed(weights, ("panels", groups, segments, bytes_wanted), pack)
    offset = 0
    if panels.product == Product.BYTE_QUADS and lowest is not None:
        offset = quantization_of(source.info).zero_point - int(np.iinfo(source.info.dtype).min) + lowest
    filters = Filters(panels.weights, panels.table, panels.product, segments, depth // segments, offset)
    return filters, 0 if panels.sums is None else -offset * panels.sums


def _gemm_cycles(context: Context, node: Node) -> float:
    size = element_bytes(node.output.info)
    return node.multiply_adds * size / (8 * context.isa.lanes) + stored_bytes(node.operands[1].info) / 8


def _is_cold(context: Context, value: Value) -> bool:
    return value not in context.rings and stored_bytes(value.info) > l2_bytes() // 2


def _streams_weights(node: Node) -> bool:
    return stored_bytes(node.operands[1].info) > l2_bytes() // 2


def _least_pixels(node: Node) -> int:
    """Threads that share out pixels each read all the weights; below this many it is cheaper to share out filters."""
    return 48 if stored_bytes(node.operands[1].info) > l2_bytes() // 8 else 2 * _TILE_ROW_MULTIPLE


def _pixel_block(node: Node, pixels: int) -> int:
    """How many pixels go through all the panels at a time: their inputs and results must stay in cache meanwhile."""
    weights, size = node.operands[1], element_bytes(node.output.info)
    filters, depth = weights.shape[0], weights.info.size // weights.shape[0]
    if _streams_weights(node):
        block = max(48, l2_bytes() // 4 // (size * depth))
    else:
        block = max(24, l2_bytes() // 8 // (size * (depth + filters)))
    blocks = max(1, round(pixels / block))
    return round_up(-(-pixels // blocks), _TILE_ROW_MULTIPLE)


def _winograd(context: Context, node: Node, op: ops.Conv2D) -> Finished:
    isa, weights, size = context.isa, node.operands[1], winograd_size(node)
    filters, _, _, channels = weights.shape
    points, tiles = (size + 2) ** 2, winograd_tiles(node, size)
    panel = isa.lanes * tall_tile_vectors(isa)
    chunks = -(-filters * (4 if context.threads > 1 else 1) // _WINOGRAD_CHUNK)  # small ones share out more evenly
    chunk = round_up(-(-filters // chunks), panel)
    packed = context.packed(
        weights,
        ("winograd", size, chunk),
        lambda data: pack_winograd(isa, context.slabs.allocate, data, size, chunk, panel, context.threads),
    )
    if packed.nbytes > l2_bytes() // 2:
        block = max(24, l2_bytes() // (4 * points * (channels + chunk)))
    else:
        block = max(12, l2_bytes() // 2 // (4 * points * (channels + chunk)))
    blocks = max(1, round(tiles / block))
    if blocks > 1 or filters <= chunk * (context.threads - 1):
        blocks = round_up(blocks, context.threads)
    kernel = Winograd(
        isa,
        context.image(node.operands[0]),
        context.image(node.output),
        (op.padding[0][0], op.padding[1][0]),
        size,
        packed,
        chunk,
        panel,
        make_epilogue(node, _residual(node, context.image)),
        blocks,
    )
    return Finished(f"winograd_f{size}3", [context.sized(kernel, _gemm_cycles(context, node) / 2)])
