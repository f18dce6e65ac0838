"""Pooling, reductions, normalizations and resizing."""

from __future__ import annotations

import functools

import numpy as np

from acl.core import ActivationInfo, DataType, ModelError, ShapeError, Value, ops
from acl.core.geometry import checked_extent
from acl.core.ops import Coordinates, NearestRounding, PoolingType, ReduceKind

from .linear import WINDOW, window
from .rules import ANY, FUSED, Call, axis_of, rule, shape_of

_L2_EPSILON = 1e-6
_REDUCTIONS = {
    "MEAN": ReduceKind.MEAN,
    "SUM": ReduceKind.SUM,
    "REDUCE_MAX": ReduceKind.MAX,
    "REDUCE_MIN": ReduceKind.MIN,
}


def _pool(kind: PoolingType, call: Call) -> Value:
    kernel = call.options["FilterHeight"], call.options["FilterWidth"]
    stride, padding = window(call, shape_of(call[0], 4)[1:3], kernel)
    return call.activate(call.add(ops.Pool2D(kind, kernel, stride, padding), call[0]))


def _reduce(kind: ReduceKind, call: Call) -> Value:
    axes = tuple(sorted({axis_of(axis, call[0].info.rank) for axis in call.integers(1, most=ANY)}))
    quantization = call.quantization if kind in (ReduceKind.MEAN, ReduceKind.SUM) else None
    result = call.add(ops.Reduce(kind, axes, bool(call.options["KeepDims"]), quantization), call[0])
    return call.convert(result, result.data_type, call.quantization) if result.data_type.is_quantized else result


for _name, _pooling in (("MAX_POOL_2D", PoolingType.MAX), ("AVERAGE_POOL_2D", PoolingType.AVG)):
    rule(_name, 1, "Pool2DOptions", *WINDOW, "FilterHeight", "FilterWidth")(functools.partial(_pool, _pooling))
for _name, _reduction in _REDUCTIONS.items():
    rule(_name, 2, "ReducerOptions", "KeepDims")(functools.partial(_reduce, _reduction))


@rule("SOFTMAX", 1, "SoftmaxOptions", "Beta")
def softmax(call: Call) -> Value:
    axis = axis_of(-1, call[0].info.rank)
    return call.add(ops.Softmax(axis, call.options["Beta"], quantization=call.quantization), call[0])


@rule("LOG_SOFTMAX", 1)
def log_softmax(call: Call) -> Value:
    return call.add(ops.Softmax(axis_of(-1, call[0].info.rank), log=True), call[0])


@rule("L2_NORMALIZATION", 1, "L2NormOptions", FUSED)
def normalize_length(call: Call) -> Value:
    """In F32 for every type: 8 bits cannot hold the sum of squares."""
    source = call.convert(call[0], DataType.F32)
    squares = call.add(ops.Activation(ActivationInfo("square")), source)
    total = call.add(ops.Reduce(ReduceKind.SUM, (axis_of(-1, source.info.rank),)), squares)
    length = call.add(ops.Activation(ActivationInfo("sqrt")), total)
    length = call.add(ops.Activation(ActivationInfo.clamp(_L2_EPSILON)), length)
    result = call.add(ops.Binary(ops.BinaryKind.DIV, call.activation), source, length)
    return call.convert(result, call.output_type, call.quantization)


@rule("LOCAL_RESPONSE_NORMALIZATION", 1, "LocalResponseNormalizationOptions", "Radius", "Bias", "Alpha", "Beta")
def normalize_locally(call: Call) -> Value:
    radius, bias, alpha, beta = (call.options[field] for field in ("Radius", "Bias", "Alpha", "Beta"))
    return call.add(ops.LocalResponseNorm(radius, radius, alpha, beta, bias), call[0])


@rule("ARG_MAX", 2)
def arg_max(call: Call) -> Value:
    axis = axis_of(call.integers(1, 1)[0], call[0].info.rank)
    return call.add(ops.ArgMax(axis, data_type=call.output_type), call[0])


@rule("TOPK_V2", 2)
def top_k(call: Call) -> tuple[Value, Value]:
    op = ops.TopK(axis_of(-1, call[0].info.rank), call.integers(1, 1)[0])
    values, indices = call.builder.add_node(op, [call[0]], call.operator.name)
    return values, call.convert(indices, DataType.S32)


@rule("RESIZE_BILINEAR", 2, "ResizeBilinearOptions", "AlignCorners", "HalfPixelCenters")
def resize_bilinear(call: Call) -> Value:
    height, width = call.integers(1, 2)
    coordinates = Coordinates.ALIGN_CORNERS if call.options["AlignCorners"] else Coordinates.ASYMMETRIC
    if call.options["HalfPixelCenters"]:
        if call.options["AlignCorners"]:
            raise ModelError("align_corners and half_pixel_centers exclude each other")
        coordinates = Coordinates.HALF_PIXEL
    return call.add(ops.Resize((height, width), ops.Interpolation.LINEAR, coordinates), call[0])


@rule("RESIZE_NEAREST_NEIGHBOR", 2, "ResizeNearestNeighborOptions", "AlignCorners", "HalfPixelCenters")
def resize_nearest(call: Call) -> Value:
    source, sizes = call[0], shape_of(call[0], 4)[1:3]
    if 0 in sizes:
        raise ShapeError(f"input {source.shape} (NHWC) has no pixels to resize")
    height, width = (checked_extent("an output size", count, 1) for count in call.integers(1, 2))
    corners, centres = call.options["AlignCorners"], call.options["HalfPixelCenters"]
    if corners:
        coordinates, rounding = Coordinates.ALIGN_CORNERS, NearestRounding.ROUND_PREFER_CEIL
    else:
        coordinates = Coordinates.TF_HALF_PIXEL_FOR_NN if centres else Coordinates.ASYMMETRIC
        rounding = NearestRounding.FLOOR
    op = ops.Resize((height, width), ops.Interpolation.NEAREST, coordinates, rounding=rounding)
    picks = [_nearest_pixels(size, count, corners, centres) for size, count in zip(sizes, op.size)]
    is_real = source.data_type.is_float or source.data_type.is_quantized
    if is_real and all(picks[axis] == op.taps(axis, sizes[axis])[0].ravel().tolist() for axis in range(2)):
        return call.add(op, source)
    return call.add(ops.Take(2, tuple(picks[1])), call.add(ops.Take(1, tuple(picks[0])), source))


def _nearest_pixels(size: int, count: int, corners: bool, centres: bool) -> list[int]:
    """TensorFlow finds them in F32, and at some ratios that lands on another pixel than the exact position does."""
    ends = int(corners and count > 1)
    scale = np.float32(size - ends) / np.float32(count - ends)
    positions = ((np.arange(count, dtype=np.float32) + np.float32(centres / 2)) * scale).astype(np.float64)
    return list(np.minimum(np.floor(positions + corners / 2), size - 1).astype(np.int64).tolist())
