"""Pools over any number of axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from acl.core import (
    ActivationFunction,
    DataType,
    ModelError,
    PoolingType,
    QuantizationInfo,
    UnsupportedError,
    Value,
    ops,
)
from acl.core.geometry import ceil_div, overhang, span, window_count
from acl.core.ops.base import require_float
from acl.core.sizes import larger

from ...emitter import Emitter
from ...operands import Ints, require_choice, require_least_rank
from .quantization import as_quantized, as_stored
from .table import operator
from .windows import Axis, as_plane, geometry, on_image, volume_geometry, window_axes


def _average_pool(counts_overhang: bool) -> Callable[..., Value]:
    def lower(
        emit: Emitter,
        x: Value,
        *,
        kernel_shape: Ints,
        auto_pad: str = "NOTSET",
        ceil_mode: int = 0,
        count_include_pad: int = 0,
        dilations: Ints = (),
        pads: Ints = (),
        strides: Ints = (),
    ) -> Value:
        axes = window_axes(x, kernel_shape, strides, dilations, pads, auto_pad)
        if ceil_mode and count_include_pad and any(map(_overhangs_dilated, axes, x.shape[2:])):
            raise UnsupportedError(
                "dilations with ceil_mode and count_include_pad are not supported where the last window overhangs: "
                "ONNX's reference counts the overhang, and ONNX Runtime does not"
            )
        as_padding = bool(counts_overhang and count_include_pad and not ceil_mode)
        axes = [_fitted(axis, size, as_padding) for axis, size in zip(axes, x.shape[2:])]
        return _pool(emit, x, PoolingType.AVG, axes, bool(ceil_mode), bool(count_include_pad))

    return lower


# The standard leaves open whether count_include_pad counts what overhangs the whole map. These follow ONNX Runtime.
average_pool = operator("AveragePool")(_average_pool(counts_overhang=True))
operator("AveragePool", since=19)(_average_pool(counts_overhang=False))


def _fitted(axis: Axis, size: int, as_padding: bool = False) -> Axis:
    """A window that overhangs the whole map by less than a stride gives one output. Cuts it to fit, or pads the map."""
    excess = overhang(size, axis.kernel, axis.padding, axis.dilation)
    if not size or not 0 < excess < axis.stride:
        return axis
    if as_padding:
        return axis._replace(padding=(axis.padding[0], axis.padding[1] + excess))
    return axis._replace(kernel=axis.kernel - ceil_div(excess, axis.dilation), stride=max(axis.stride, axis.dilation))


def _overhangs_dilated(axis: Axis, size: int) -> bool:
    window = size, axis.kernel, axis.stride, axis.padding, axis.dilation
    slack = size + sum(axis.padding) - span(axis.kernel, axis.dilation)
    return axis.dilation > 1 and (window_count(*window, ceil_mode=True) - 1) * axis.stride > slack


@operator("MaxPool")
def max_pool(
    emit: Emitter,
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
) -> list[Value]:
    axes = list(map(_fitted, window_axes(x, kernel_shape, strides, dilations, pads, auto_pad), x.shape[2:]))
    if x.data_type in (DataType.U8, DataType.S8):
        result = as_stored(
            emit, _pool(emit, as_quantized(emit, x, QuantizationInfo(1)), PoolingType.MAX, axes, bool(ceil_mode))
        )
    else:
        result = _pool(emit, x, PoolingType.MAX, axes, bool(ceil_mode))
    if emit.output_count == 1:
        return [result]
    require_choice("storage_order", storage_order, (0, 1))
    return [result, _indices_of_maxima(emit, x, axes, bool(ceil_mode), bool(storage_order))]


@operator("LpPool", since=2)
def lp_pool(
    emit: Emitter,
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: int = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = window_axes(x, kernel_shape, strides, dilations, pads, auto_pad)
    for index, (axis, size) in enumerate(zip(axes, x.shape[2:])):  # what overhangs adds zeros, as padding does
        count = window_count(size, axis.kernel, axis.stride, axis.padding, axis.dilation, bool(ceil_mode))
        reach = (count - 1) * axis.stride + span(axis.kernel, axis.dilation) - size - axis.padding[0]
        axes[index] = axis._replace(padding=(axis.padding[0], larger(reach, 0))) if ceil_mode else axis

    def sums(terms: Value) -> Value:
        return emit.multiply(_pool(emit, terms, PoolingType.AVG, axes, False, True), math.prod(kernel_shape))

    return _norms(emit, x, p, sums)


@operator("GlobalLpPool", since=2)
def global_lp_pool(emit: Emitter, x: Value, *, p: int = 2) -> Value:
    return _norms(emit, x, p, lambda terms: _pool_globally(emit, terms, ops.ReduceKind.SUM))


def _norms(emit: Emitter, x: Value, p: int, sums: Callable[[Value], Value]) -> Value:
    if p < 1:
        raise ModelError(f"p must be at least 1, not {p}")
    require_float(x.info)
    wide = emit.widened(x)  # powers soon overflow F16
    if p == 2:
        norms = emit.apply(ActivationFunction.SQRT, sums(emit.apply(ActivationFunction.SQUARE, wide)))
    elif p == 1:
        norms = sums(emit.apply(ActivationFunction.ABS, wide))
    else:
        powers = emit.binary(ops.BinaryKind.POW, emit.apply(ActivationFunction.ABS, wide), p)
        norms = emit.binary(ops.BinaryKind.POW, sums(powers), 1 / p)
    return emit.cast(norms, x.data_type)


@operator("GlobalAveragePool")
def global_average_pool(emit: Emitter, x: Value) -> Value:
    return _pool_globally(emit, x, ops.ReduceKind.MEAN)


@operator("GlobalMaxPool")
def global_max_pool(emit: Emitter, x: Value) -> Value:
    return _pool_globally(emit, x, ops.ReduceKind.MAX)


def _pool_globally(emit: Emitter, x: Value, kind: ops.ReduceKind) -> Value:
    require_least_rank(x, 3)
    return emit.channels_first(emit(ops.Reduce(kind, tuple(range(1, x.info.rank - 1))), emit.channels_last(x)))


def _pool(
    emit: Emitter, x: Value, kind: PoolingType, axes: list[Axis], ceil_mode: bool, count_padding: bool = False
) -> Value:
    def pool(height: Axis, width: Axis, image: Value) -> Value:
        kernel = height.kernel, width.kernel
        op = ops.Pool2D(kind, kernel, ceil_mode=ceil_mode, count_padding=count_padding, **geometry(height, width))
        return emit(op, image)

    if len(axes) <= 2:
        return on_image(emit, x, functools.partial(pool, *as_plane(axes)))
    x = emit.channels_last(x)  # the maximum and the mean of a box are both separable
    planes = pool(axes[-2], axes[-1], emit.reshape(x, (math.prod(x.shape[:-3]), *x.shape[-3:])))
    x = emit.reshape(planes, (*x.shape[:-3], *planes.shape[1:]))
    for index, axis in enumerate(axes[:-2], 1):
        before, after = x.shape[:index], x.shape[index + 1 :]
        lines = pool(
            axis, Axis(), emit.reshape(x, (math.prod(before), x.shape[index], math.prod(after[:-1]), after[-1]))
        )
        x = emit.reshape(lines, (*before, lines.shape[1], *after))
    return emit.channels_first(x)


def _indices_of_maxima(emit: Emitter, x: Value, axes: list[Axis], ceil_mode: bool, column_major: bool) -> Value:
    """The place in the flattened input of each window's first maximum."""
    kernel = tuple(axis.kernel for axis in axes)
    op = ops.LocateMaxima(kernel=kernel, ceil_mode=ceil_mode, column_major=column_major, **volume_geometry(axes))
    places = emit(op, emit.channels_last(x if x.data_type.is_float else emit.cast(x, DataType.F32)))
    planes = emit.multiply(emit.indices(x.shape[0] * x.shape[1]), math.prod(x.shape[2:]))
    return emit.add(emit.channels_first(places), emit.reshape(planes, (*x.shape[:2], *[1] * len(axes))))
