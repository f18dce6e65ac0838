"""Dynamic quantization, and weights that are quantized in blocks."""

from __future__ import annotations

from acl.core import DataType, ShapeError, Value, ops
from acl.core.geometry import ceil_div, checked_extent
from acl.core.ops.base import require_float
from acl.core.ops.dynamic import DequantizeBlocks, IntegerConv2D, IntegerMatMul, QuantizeDynamically

from ...emitter import Emitter
from ...operands import Ints, axis_of, require_choice, require_least_rank
from .linear import kernel_of
from .quantization import dequantize
from .table import operator
from .windows import as_plane, geometry, on_image, window_axes, with_height


@operator("DynamicQuantizeLinear", since=11)
def quantize_dynamically(emit: Emitter, x: Value) -> tuple[Value, ...]:
    return emit.several(QuantizeDynamically(), x)


@operator("MatMulInteger", since=10)
def integer_matmul(
    emit: Emitter, left: Value, right: Value, a_zero_point: Value | None = None, b_zero_point: Value | None = None
) -> Value:
    require_least_rank(left, 1)
    require_least_rank(right, 1)
    rows = emit.unsqueeze(left, [0]) if left.info.rank == 1 else left
    columns = emit.unsqueeze(right, [1]) if right.info.rank == 1 else right
    zero_points = a_zero_point and _for_rows(emit, a_zero_point), b_zero_point and _for_columns(emit, b_zero_point)
    product = emit(IntegerMatMul(), rows, columns, *zero_points)
    return emit.reshape(product, (*product.shape[:-2], *left.shape[-2:-1], *right.shape[1:][-1:]))


@operator("com.microsoft.MatMulIntegerToFloat")
def scaled_integer_matmul(
    emit: Emitter,
    left: Value,
    right: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero_point: Value | None = None,
    b_zero_point: Value | None = None,
    bias: Value | None = None,
) -> Value:
    require_float(a_scale.info, "a scale")
    sums = emit.cast(integer_matmul(emit, left, right, a_zero_point, b_zero_point), DataType.F32)
    scales = (emit.cast(_for_columns(emit, scale), DataType.F32) for scale in (a_scale, b_scale))
    result = emit.multiply(sums, emit.multiply(*scales))
    return emit.cast(emit.add(result, emit.cast(bias, DataType.F32)) if bias else result, a_scale.data_type)


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    emit: Emitter,
    x: Value,
    weights: Value,
    b_scale: Value,
    b_zero_point: Value | None = None,
    bias: Value | None = None,
) -> Value:
    steps, scale, zero_point = quantize_dynamically(emit, x)
    return scaled_integer_matmul(emit, steps, weights, scale, b_scale, zero_point, b_zero_point, bias)


@operator("ConvInteger", since=10)
def integer_conv(
    emit: Emitter,
    x: Value,
    weights: Value,
    x_zero_point: Value | None = None,
    w_zero_point: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = window_axes(x, kernel_of(x, weights, kernel_shape), strides, dilations, pads, auto_pad)
    require_choice("the number of spatial axes", len(axes), (1, 2))
    op = IntegerConv2D(groups=group, **geometry(*as_plane(axes)))
    filters = emit.channels_last(with_height(emit, weights))
    zero_points = (
        x_zero_point and emit.reshape(x_zero_point, ()),
        w_zero_point and emit.reshape(w_zero_point, (w_zero_point.info.size, 1, 1, 1)),
    )
    return on_image(emit, x, lambda image: emit(op, image, filters, *zero_points))


@operator("com.microsoft.MatMulNBits")
def blocked_matmul(
    emit: Emitter,
    x: Value,
    packed: Value,
    scales: Value,
    zero_points: Value | None = None,
    g_idx: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,  # the least precision that the file would accept
    weight_prepacked: int = 0,
) -> Value:
    require_choice("weight_prepacked", weight_prepacked, (0,))
    require_choice("bits", bits, (2, 4, 8))
    shape = N, ceil_div(K, checked_extent("block_size", block_size, 1))
    blocks = emit.reshape(packed, (*shape, ceil_div(block_size * bits, 8)))
    scales = emit.reshape(scales, shape)
    zeros = _block_zero_points(emit, zero_points, scales, bits)
    if g_idx is not None:  # it names each column's block
        fields = emit.slice(_fields(emit, blocks, bits, scales.data_type), {1: slice(0, K)})
        owners = emit.slice(g_idx, {0: slice(0, K)})
        weights = emit.multiply(emit.subtract(fields, emit.gather(zeros, owners, 1)), emit.gather(scales, owners, 1))
    else:
        weights = emit.slice(emit(DequantizeBlocks(bits), blocks, scales, zeros), {1: slice(0, K)})
    return emit(ops.Dense(), x, weights, bias)


@operator("com.microsoft.GatherBlockQuantized")
def blocked_gather(
    emit: Emitter,
    table: Value,
    indices: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Value:
    """Only the rows that are picked are dequantized."""
    rank = table.info.rank
    along, across = axis_of(gather_axis, rank), axis_of(quantize_axis, rank)
    checked_extent("block_size", block_size, 1)
    if table.data_type is not DataType.U8:
        table, zero_points = emit.cast(table, DataType.S8), zero_points and emit.cast(zero_points, DataType.S8)
        if along == across:
            whole = dequantize(emit, table, scales, zero_points, axis=across, block_size=block_size)
            return emit.gather(whole, indices, along)
    rows, scales = emit.gather(table, indices, along), emit.gather(scales, indices, along)
    zeros = zero_points and emit.gather(zero_points, indices, along)
    if table.data_type is DataType.U8:
        require_choice("bits", bits, (2, 4, 8))
        require_choice("for U8 data, (gather_axis, quantize_axis)", (along, across), [(0, max(1, rank - 1))])
        rows = _fields(emit, emit.unsqueeze(rows, [-2]), bits, DataType.F32)
        zeros = _block_zero_points(emit, zeros, scales, bits)
        rows, zeros = emit.cast(rows, DataType.U8), emit.cast(zeros, DataType.U8)
    across += (indices.info.rank - 1) * (across > along)
    return dequantize(emit, rows, scales, zeros, axis=across, block_size=block_size)


def _block_zero_points(emit: Emitter, given: Value | None, scales: Value, bits: int) -> Value:
    """As floats like `scales`. They may come packed, with each row in whole bytes; without them it is the middle."""
    if given is None:
        return emit.broadcast(emit.like(2 ** (bits - 1), scales), scales.shape)
    if given.data_type is not DataType.U8:
        return emit.reshape(given, scales.shape)
    *rows, count = scales.shape
    packed = emit.reshape(given, (*rows, 1, ceil_div(count * bits, 8)))
    return emit.slice(_fields(emit, packed, bits, scales.data_type), {len(rows): slice(0, count)})


def _fields(emit: Emitter, blocks: Value, bits: int, data_type: DataType) -> Value:
    ones, zeros = (emit.broadcast(emit.constant(number, data_type), blocks.shape[:-1]) for number in (1, 0))
    return emit(DequantizeBlocks(bits), blocks, ones, zeros)


def _for_rows(emit: Emitter, numbers: Value) -> Value:
    """One number, or one for each row of the left matrix, shaped to broadcast over it."""
    if numbers.info.size == 1:
        return emit.reshape(numbers, ())
    if numbers.info.rank > 1 and numbers.shape[-1] != 1:
        raise ShapeError(f"zero points of shape {numbers.shape} are not one for each row")
    return emit.unsqueeze(numbers, [1]) if numbers.info.rank == 1 else numbers


def _for_columns(emit: Emitter, numbers: Value) -> Value:
    return emit.reshape(numbers, ()) if numbers.info.size == 1 else numbers
