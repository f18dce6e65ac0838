"""Convolutions and matrix products."""

from __future__ import annotations

from acl.core import QuantizationInfo, ShapeError, UnsupportedError, Value, ops
from acl.core.geometry import checked_extent, span
from acl.core.ops.base import require_rank

from ...emitter import Emitter
from ...operands import Ints, require_least_rank, require_length
from .table import operator
from .windows import Axis, as_plane, geometry, on_image, volume_geometry, window_axes, with_height
from .windows import kernel_of as kernel_of


@operator("Conv")
def conv(
    emit: Emitter,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = window_axes(x, kernel_of(x, weights, kernel_shape), strides, dilations, pads, auto_pad)
    return convolve(emit, x, weights, bias, axes, group)


def convolve(
    emit: Emitter,
    x: Value,
    weights: Value,
    bias: Value | None,
    axes: list[Axis],
    groups: int,
    quantization: QuantizationInfo | None = None,
) -> Value:
    if weights.shape[1] * groups != x.shape[1]:
        raise ShapeError(
            f"weights {weights.shape} in {groups} group(s) need {weights.shape[1] * groups} channels, "
            f"but input {x.shape} has {x.shape[1]}"
        )
    height, width = as_plane(axes)
    op: ops.Operator
    if len(axes) == 3:
        op = ops.Conv3D(groups=groups, quantization=quantization, **volume_geometry(axes))
        filters = emit.channels_last(weights)
    elif groups > 1 and weights.shape[1] == 1:
        op = ops.DepthwiseConv2D(quantization=quantization, **geometry(height, width))
        filters = emit.transpose(emit.reshape(weights, (weights.shape[0], height.kernel, width.kernel)), (1, 2, 0))
    else:
        op = ops.Conv2D(groups=groups, quantization=quantization, **geometry(height, width))
        filters = emit.channels_last(with_height(emit, weights))
    return on_image(emit, x, lambda image: emit(op, image, filters, bias))


@operator("ConvTranspose")
def conv_transpose(
    emit: Emitter,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = window_axes(x, kernel_of(x, weights, kernel_shape), strides, dilations, pads, auto_pad)
    channels, filters = weights.shape[:2]
    if channels != x.shape[1] or channels % checked_extent("group", group, 1):
        raise ShapeError(f"weights {weights.shape} in {group} group(s) do not fit input {x.shape}")
    output_padding = output_padding or (0,) * len(axes)
    require_length(output_padding, len(axes), "output_padding")
    if len(output_shape) == x.info.rank:  # some exporters put the batch and the channels in front
        output_shape = output_shape[2:]
    if not output_shape and auto_pad.startswith("SAME"):
        output_shape = tuple(size * axis.stride for size, axis in zip(x.shape[2:], axes))
    require_length(output_shape or axes, len(axes), "output_shape")
    for index, axis in enumerate(axes):
        extra = checked_extent("output_padding", output_padding[index], 0)
        before, after = (checked_extent("pads", side, 0) for side in axis.padding)
        if output_shape:
            full = (x.shape[2 + index] - 1) * axis.stride + span(axis.kernel, axis.dilation) + extra
            total = full - output_shape[index]
            before = max(0, total // 2 if auto_pad == "SAME_UPPER" else total - total // 2)
            after = total - before
        axes[index] = axis._replace(padding=(before, after - extra))

    op: ops.Operator
    if len(axes) == 3:
        op = ops.ConvTranspose3D(groups=group, **volume_geometry(axes))
    else:
        axes = list(as_plane(axes))
        op = ops.ConvTranspose2D(groups=group, **geometry(*axes))
    kernel = [axis.kernel for axis in axes]
    grouped = emit.channels_last(emit.reshape(weights, (group, channels // group, filters, *kernel)))
    ohwi = emit.reshape(grouped, (group * filters, *kernel, channels // group))
    return on_image(emit, x, lambda image: emit(op, image, ohwi, bias))


@operator("Gemm", since=7)
def gemm(
    emit: Emitter,
    left: Value,
    right: Value,
    addend: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    require_rank(right.info, 2, "the right operand")
    if not left.data_type.is_float and not (alpha.is_integer() and beta.is_integer()):
        raise UnsupportedError(f"alpha={alpha} and beta={beta} must be whole numbers for integer matrices")
    if transA and left.info.rank > 1:
        left = emit.swap_last_axes(left)
    if addend is not None and beta != 1:
        addend = emit.multiply(addend, beta) if beta else None
    if _suits_dense(left, right):
        weights = right if transB else emit.transpose(right, (1, 0))
        row = weights.shape[:1]
        bias_shapes = (row, (1, *row))[: left.info.rank]
        if alpha == 1 and addend is not None and addend.constant is not None and addend.shape in bias_shapes:
            return emit(ops.Dense(), left, weights, emit.reshape(addend, row))
        product = emit(ops.Dense(), left, weights)
    else:
        product = multiply_matrices(emit, left, emit.transpose(right, (1, 0)) if transB else right)
    product = product if alpha == 1 else emit.multiply(product, alpha)
    result = product if addend is None else emit.add(product, addend)
    if result.shape != product.shape:
        raise ShapeError(f"the addend must broadcast to the product's shape {product.shape}, not to {result.shape}")
    return result


@operator("MatMul")
def matmul(emit: Emitter, left: Value, right: Value) -> Value:
    return multiply_matrices(emit, left, right)


def multiply_matrices(emit: Emitter, left: Value, right: Value, quantization: QuantizationInfo | None = None) -> Value:
    """`numpy.matmul`, in which a vector is a row on the left and a column on the right."""
    require_least_rank(left, 1)
    require_least_rank(right, 1)
    rows = emit.reshape(left, (1, *left.shape)) if left.info.rank == 1 else left
    columns = emit.reshape(right, (*right.shape, 1)) if right.info.rank == 1 else right
    if _suits_dense(rows, columns):
        product = emit(ops.Dense(quantization=quantization), rows, emit.transpose(columns, (1, 0)))
    else:
        product = emit(ops.MatMul(quantization=quantization), rows, columns)
    kept_columns = right.shape[-1:] if right.info.rank > 1 else ()
    return emit.reshape(product, (*product.shape[:-2], *left.shape[-2:-1], *kept_columns))


def _suits_dense(left: Value, right: Value) -> bool:
    real = left.data_type.is_float or left.data_type.is_quantized
    return real and right.constant is not None and right.info.rank == 2 and right.info.size > 0
