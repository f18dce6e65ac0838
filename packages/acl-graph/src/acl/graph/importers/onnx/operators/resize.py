"""Resize and Upsample, along any axes."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

from acl.core import DataType, ModelError, QuantizationInfo, ShapeError, Value, ops
from acl.core.geometry import checked_extent
from acl.core.ops import Coordinates, Interpolation, NearestRounding
from acl.core.ops.resize import scaled_size
from acl.core.sizes import surely_equal

from ...emitter import Emitter
from ...operands import Floats, Ints, axes_of, free_sizes, member, numbers, require_choice, require_length
from .quantization import as_quantized, as_stored
from .table import operator

_FLOATS = ("F32", "F16", "BF16", "F64")


class _Stretch(NamedTuple):
    """An axis's new size, and its scale, if that size may have been rounded from one."""

    size: int
    scale: float | None = None


@operator("Upsample", since=7)
def upsample_by_attribute(emit: Emitter, x: Value, *, scales: Floats, mode: str = "nearest") -> Value:
    return _resize(emit, x, _by_scales(x, tuple(range(x.info.rank)), scales), _early_method(mode))


@operator("Upsample", since=9)
def upsample(emit: Emitter, x: Value, scales: Value, *, mode: str = "nearest") -> Value:
    return upsample_by_attribute(emit, x, scales=numbers(scales, "the scales"), mode=mode)


@operator("Resize", since=10)
def resize_by_scales(emit: Emitter, x: Value, scales: Value, *, mode: str = "nearest") -> Value:
    method, stretches = _early_method(mode), _by_scales(x, tuple(range(x.info.rank)), numbers(scales, "the scales"))
    if mode == "nearest":  # in this opset alone, an axis that shrinks rounds up
        shrinking = {axis: stretches.pop(axis) for axis in list(stretches) if (stretches[axis].scale or 1) < 1}
        x = _resize(emit, x, shrinking, dataclasses.replace(method, rounding=NearestRounding.CEIL))
    return _resize(emit, x, stretches, method)


@operator("Resize", since=11)
def resize(
    emit: Emitter,
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    antialias: int = 0,
    axes: Ints = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Value:
    axes = axes_of(axes or range(x.info.rank), x.info.rank)
    roi, scales, sizes = (None if value is None or value.info.size == 0 else value for value in (roi, scales, sizes))
    if scales is not None and sizes is None:
        stretches = _by_scales(x, axes, numbers(scales, "the scales"))
    elif sizes is not None and scales is None:
        stretches = _by_sizes(x, axes, free_sizes(sizes, "the sizes"), keep_aspect_ratio_policy)
    else:
        raise ModelError("it needs either scales or sizes")
    interpolation = member(Interpolation, "mode", mode)
    method = ops.Resize(
        (1, 1),
        interpolation,
        rounding=member(NearestRounding, "nearest_mode", nearest_mode),
        cubic_coefficient=cubic_coeff_a,
        exclude_outside=bool(exclude_outside),
        antialias=bool(antialias) and interpolation is not Interpolation.NEAREST,
    )
    if coordinate_transformation_mode != "tf_crop_and_resize":
        coordinates = member(Coordinates, "coordinate_transformation_mode", coordinate_transformation_mode)
        return _resize(emit, x, stretches, dataclasses.replace(method, coordinates=coordinates))

    require_choice("with tf_crop_and_resize, mode", mode, ("linear",))
    require_choice("with tf_crop_and_resize, antialias", antialias, (0,))
    require_choice("with tf_crop_and_resize, the type", x.data_type.name, _FLOATS)
    require_choice("with tf_crop_and_resize, the size's source", "scales" if sizes is None else "sizes", ("sizes",))
    region = () if roi is None else numbers(roi, "the roi")
    require_length(region, 2 * len(axes), "the roi")
    return _crop(emit, x, stretches, dict(zip(axes, zip(region, region[len(axes) :]))), extrapolation_value)


def _early_method(mode: str) -> ops.Resize:
    """How pixels are sampled before opset 11, which has no attributes for it."""
    require_choice("mode", mode, ("nearest", "linear", "bilinear"))
    interpolation = Interpolation.NEAREST if mode == "nearest" else Interpolation.LINEAR
    return ops.Resize((1, 1), interpolation, Coordinates.ASYMMETRIC, rounding=NearestRounding.FLOOR)


def _by_scales(x: Value, axes: Ints, scales: Floats) -> dict[int, _Stretch]:
    require_length(scales, len(axes), f"for input {x.shape}, the scales")
    if not all(0 < scale < math.inf for scale in scales):
        raise ModelError(f"the scales must be positive and finite, not {scales}")
    return {axis: _Stretch(scaled_size(x.shape[axis], scale), scale) for axis, scale in zip(axes, scales)}


def _by_sizes(x: Value, axes: Ints, sizes: Ints, policy: str) -> dict[int, _Stretch]:
    require_length(sizes, len(axes), f"for input {x.shape}, the sizes")
    require_choice("keep_aspect_ratio_policy", policy, ("stretch", "not_larger", "not_smaller"))
    if policy == "stretch":
        return dict(zip(axes, map(_Stretch, sizes)))
    scales = [size / x.shape[axis] if x.shape[axis] else 1.0 for axis, size in zip(axes, sizes)]
    scale = min(scales) if policy == "not_larger" else max(scales)
    return {axis: _Stretch(math.floor(scale * x.shape[axis] + 0.5), scale) for axis in axes}


def _resize(emit: Emitter, x: Value, stretches: dict[int, _Stretch], method: ops.Resize) -> Value:
    changed = {
        axis: stretch
        for axis, stretch in stretches.items()
        if stretch.scale not in (None, 1) or stretch.size != x.shape[axis]
    }
    if all(stretch.size == x.shape[axis] for axis, stretch in changed.items()):  # ONNX Runtime and PyTorch copy too
        return x
    is_nearest = method.interpolation is Interpolation.NEAREST
    if x.data_type in (DataType.U8, DataType.S8):  # back ends compute on quantized tensors, not on plain integers
        unit = QuantizationInfo(1)
        steps = as_quantized(emit, x, unit)
        if is_nearest:
            return as_stored(emit, _resize(emit, steps, changed, method))
        result = _resize(emit, emit.cast(steps, DataType.F32), changed, method)
        return as_stored(emit, emit(ops.Convert(steps.data_type, unit), result))
    if not is_nearest:
        require_choice(f"with mode={method.interpolation.value}, the type", x.data_type.name, (*_FLOATS, "U8", "S8"))
    if x.data_type is DataType.BOOL:
        return emit.cast(_resize(emit, emit.cast(x, DataType.F32), changed, method), x.data_type)

    def resized(height: _Stretch | None, width: _Stretch | None, image: Value) -> Value:
        height, width = height or _Stretch(image.shape[1], 1), width or _Stretch(image.shape[2], 1)
        is_exact = all(map(_is_exact, (height, width), image.shape[1:3]))
        scale = None if is_exact else (height.scale, width.scale)
        op = method.changed(size=(height.size, width.size), scale=scale)
        if image.data_type.is_float or image.data_type.is_quantized:
            return emit(op, image)
        op.infer([image.info.with_type(DataType.F32)])
        for axis in range(2):  # F32 would round wide integers
            image = emit(ops.Gather(1 + axis), image, emit.constant(op.taps(axis, image.shape[1 + axis])[0][:, 0]))
        return image

    if x.info.rank == 4 and changed.keys() <= {2, 3}:
        return emit.channels_first(resized(changed.get(2), changed.get(3), emit.channels_last(x)))
    if x.info.rank == 4 and changed.keys() <= {1, 2}:
        return resized(changed.get(1), changed.get(2), x)
    for axis, stretch in changed.items():
        x = emit.along_axis(x, axis, functools.partial(resized, stretch, None))
    return x


def _is_exact(stretch: _Stretch, size: int) -> bool:
    if stretch.scale is None:
        return True
    outputs, inputs = float(stretch.scale).as_integer_ratio()
    return surely_equal(stretch.size * inputs, size * outputs)


def _crop(
    emit: Emitter, x: Value, stretches: dict[int, _Stretch], region: dict[int, tuple[float, float]], fill: float
) -> Value:
    """Samples a region, given in fractions of each axis, linearly. What lies outside the input is `fill`."""
    outside = []
    for axis, (start, end) in region.items():
        count, last = checked_extent("a size", stretches[axis].size, 1), x.shape[axis] - 1
        if last < 0 or not math.isfinite(end - start):
            raise ShapeError(f"there is no region from {start} to {end} on axis {axis} of shape {x.shape}")
        positions = (np.linspace(start, end, count) if count > 1 else np.array([(start + end) / 2])) * last
        outside.append((axis, emit.constant((positions < 0) | (positions > last), DataType.BOOL)))
        positions = np.clip(positions, 0, last)
        low, high = (emit(ops.Gather(axis), x, emit.constant(bound(positions))) for bound in (np.floor, np.ceil))
        fractions = emit.aligned(emit.constant(positions % 1, x.data_type), axis, low)
        x = emit.add(low, emit.multiply(emit.subtract(high, low), fractions))
    for axis, mask in outside:
        x = emit.where(emit.aligned(mask, axis, x), fill, x)
    return x
