"""Pooling, reductions, normalizations and resizing."""

from __future__ import annotations

import functools

from acl.core import ActivationInfo, DataType, ModelError, Value, ops
from acl.core.ops import Coordinates, NearestRounding, PoolingType, ReduceKind

from ..compositions import mirrored, product
from ..operands import axis_of
from .linear import window
from .rules import Call, rule, shape_of

_L2_EPSILON = 1e-6
_REDUCTIONS = {
    "MEAN": ReduceKind.MEAN,
    "SUM": ReduceKind.SUM,
    "REDUCE_MAX": ReduceKind.MAX,
    "REDUCE_MIN": ReduceKind.MIN,
    "REDUCE_ANY": ReduceKind.MAX,
    "REDUCE_ALL": ReduceKind.MIN,
}


def _pool(kind: PoolingType, call: Call) -> Value:
    return call.activate(_pooled(kind, call, call.real(0)))


def _pooled(kind: PoolingType, call: Call, source: Value) -> Value:
    kernel = call.options["FilterHeight"], call.options["FilterWidth"]
    stride, padding = window(call, shape_of(source, 4)[1:3], kernel)
    return call.emit(ops.Pool2D(kind, kernel, stride, padding), source)


def _reduce(kind: ReduceKind, call: Call) -> Value:
    if kind is ReduceKind.SUM and call[0].data_type is DataType.BOOL:
        kind = ReduceKind.MAX
    source = call.real(0) if kind is ReduceKind.MEAN else call[0]
    quantization = call.quantization if kind in (ReduceKind.MEAN, ReduceKind.SUM) else None
    result = call.emit(ops.Reduce(kind, _axes(call), bool(call.options["KeepDims"]), quantization), source)
    return call.as_output(result) if call.quantization else result


def _axes(call: Call) -> tuple[int, ...]:
    return tuple(sorted({axis_of(axis, call[0].info.rank) for axis in call.integers(1)}))


for _name, _pooling in (("MAX_POOL_2D", PoolingType.MAX), ("AVERAGE_POOL_2D", PoolingType.AVG)):
    rule(_name, 1, "Pool2D")(functools.partial(_pool, _pooling))
for _name, _reduction in _REDUCTIONS.items():
    rule(_name, 2, "Reducer")(functools.partial(_reduce, _reduction))


@rule("L2_POOL_2D", 1, "Pool2D")
def pool_root_mean_square(call: Call) -> Value:
    means = _pooled(PoolingType.AVG, call, call.emit.apply(ActivationInfo("square"), call[0]))
    return call.activate(call.emit.apply(ActivationInfo("sqrt"), means))


@rule("REDUCE_PROD", 2, "Reducer")
def multiply_along(call: Call) -> Value:
    source = call.emit.cast(call[0], DataType.F32) if call[0].data_type.is_quantized else call[0]
    return call.as_output(product(call.emit, source, _axes(call), call.options["KeepDims"]))


@rule("CUMSUM", 2, "Cumsum")
def sum_cumulatively(call: Call) -> Value:
    axis = axis_of(call.integers(1, 1)[0], call[0].info.rank)
    return call.emit(ops.CumSum(axis, call.options["Exclusive"], call.options["Reverse"]), call[0])


@rule("SOFTMAX", 1, "Softmax")
def softmax(call: Call) -> Value:
    axis = axis_of(-1, call[0].info.rank)
    return call.emit(ops.Softmax(axis, call.options["Beta"], quantization=call.quantization), call.real(0))


@rule("LOG_SOFTMAX", 1)
def log_softmax(call: Call) -> Value:
    source = call[0] if call[0].data_type.is_float else call.emit.cast(call[0], DataType.F32)
    return call.as_output(call.emit(ops.Softmax(axis_of(-1, source.info.rank), log=True), source))


@rule("L2_NORMALIZATION", 1, "L2Norm")
def normalize_length(call: Call) -> Value:
    """In F32 for every type: 8 bits cannot hold the sum of squares."""
    emit, source = call.emit, call.emit.cast(call[0], DataType.F32)
    total = emit.reduce(ReduceKind.SUM, emit.apply(ActivationInfo("square"), source), [axis_of(-1, source.info.rank)])
    length = emit.apply(ActivationInfo.clamp(_L2_EPSILON), emit.apply(ActivationInfo("sqrt"), total))
    return call.as_output(emit(ops.Binary(ops.BinaryKind.DIV, call.activation), source, length))


@rule("LOCAL_RESPONSE_NORMALIZATION", 1, "LocalResponseNormalization")
def normalize_locally(call: Call) -> Value:
    radius, bias, alpha, beta = (call.options[field] for field in ("Radius", "Bias", "Alpha", "Beta"))
    return call.emit(ops.LocalResponseNorm(radius, radius, alpha, beta, bias), call[0])


@rule("ARG_MAX", 2)
def arg_max(call: Call) -> Value:
    return _place_of_largest(call, call[0])


@rule("ARG_MIN", 2)
def arg_min(call: Call) -> Value:
    emit, source = call.emit, call.emit.as_stored(call[0])
    if source.data_type is DataType.BOOL:
        source = emit.cast(source, DataType.U8)
    return _place_of_largest(call, mirrored(emit, source))


def _place_of_largest(call: Call, source: Value) -> Value:
    axis = axis_of(call.integers(1, 1)[0], source.info.rank)
    return call.emit(ops.ArgMax(axis, data_type=call.output_type), source)


@rule("TOPK_V2", 2)
def top_k(call: Call) -> tuple[Value, Value]:
    op = ops.TopK(axis_of(-1, call[0].info.rank), call.sizes(1, 1)[0])
    values, indices = call.emit.several(op, call[0])
    return values, call.emit.cast(indices, call.operator.outputs[-1].data_type or DataType.S32)


@rule("RESIZE_BILINEAR", 2, "ResizeBilinear")
def resize_bilinear(call: Call) -> Value:
    height, width = call.sizes(1, 2)
    coordinates = Coordinates.ALIGN_CORNERS if call.options["AlignCorners"] else Coordinates.ASYMMETRIC
    if call.options["HalfPixelCenters"]:
        if call.options["AlignCorners"]:
            raise ModelError("align_corners and half_pixel_centers exclude each other")
        coordinates = Coordinates.HALF_PIXEL
    return call.emit(ops.Resize((height, width), ops.Interpolation.LINEAR, coordinates), call.real(0))


@rule("RESIZE_NEAREST_NEIGHBOR", 2, "ResizeNearestNeighbor")
def resize_nearest(call: Call) -> Value:
    height, width = call.sizes(1, 2)
    corners, centres = call.options["AlignCorners"], call.options["HalfPixelCenters"]
    coordinates, scale = Coordinates.ALIGN_CORNERS if corners else Coordinates.ASYMMETRIC, None
    if centres:
        coordinates = Coordinates.TF_HALF_PIXEL_FOR_NN
        if corners:
            down, across = map(_scale_between_corners, shape_of(call[0], 4)[1:3], (height, width))
            scale = down, across
    rounding = NearestRounding.ROUND_PREFER_CEIL if corners else NearestRounding.FLOOR
    op = ops.Resize((height, width), ops.Interpolation.NEAREST, coordinates, scale, rounding)
    return call.emit(op, call.real(0))


def _scale_between_corners(size: int, count: int) -> float:
    return (count - 1) / max(size - 1, 1) if count > 1 else count / max(size, 1)
