"""Operators that join, cut, pad and pick from tensors."""

from __future__ import annotations

import itertools

import tflite

from acl.core import ArgumentError, DataType, ModelError, ShapeError, UnsupportedError, Value, ops

from ...graph import known
from .rules import ANY, FUSED, Call, axis_of, rule
from .shapes import with_new_axis

_MIRROR_MODES = {
    tflite.MirrorPadMode.REFLECT: ops.PaddingMode.REFLECT,
    tflite.MirrorPadMode.SYMMETRIC: ops.PaddingMode.SYMMETRIC,
}
_MAX_FIXED_INDICES = 4096
_MASKS = "BeginMask", "EndMask", "EllipsisMask", "NewAxisMask", "ShrinkAxisMask"


@rule("CONCATENATION", ANY, "ConcatenationOptions", "Axis", FUSED)
def concatenate(call: Call) -> Value:
    return call.activate(_join(call, call.all_inputs(), axis_of(call.options["Axis"], call[0].info.rank)))


@rule("PACK", ANY, "PackOptions", "Axis")
def pack(call: Call) -> Value:
    axis = axis_of(call.options["Axis"], call[0].info.rank + 1)
    return _join(call, [with_new_axis(call, value, axis) for value in call.all_inputs()], axis)


def _join(call: Call, parts: list[Value], axis: int) -> Value:
    if call.quantization is not None:
        parts = [call.convert(part, call.output_type, call.quantization) for part in parts]
    return call.add(ops.Concat(axis), *parts)


@rule("SPLIT", 2)
def split(call: Call) -> list[Value]:
    source, count = call[1], len(call.operator.outputs)
    axis = axis_of(call.integers(0, 1)[0], source.info.rank)
    return _cut(call, source, axis, [source.shape[axis] // count] * count)


@rule("SPLIT_V", 3)
def split_unevenly(call: Call) -> list[Value]:
    source, sizes = call[0], call.integers(1, len(call.operator.outputs))
    axis = axis_of(call.integers(2, 1)[0], source.info.rank)
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = source.shape[axis] - sum(sizes) - 1
    return _cut(call, source, axis, sizes)


@rule("UNPACK", 1, "UnpackOptions", "Axis")
def unpack(call: Call) -> list[Value]:
    source = call[0]
    axis = axis_of(call.options["Axis"], source.info.rank)
    shape = (*source.shape[:axis], *source.shape[axis + 1 :])
    return [call.reshape(part, shape) for part in _cut(call, source, axis, [1] * len(call.operator.outputs))]


def _cut(call: Call, source: Value, axis: int, sizes: list[int]) -> list[Value]:
    if min(sizes) < 0 or sum(sizes) != source.shape[axis]:
        raise ShapeError(f"axis {axis} of shape {source.shape} does not split into parts of {sizes[:16]}")
    ranges = [range(size) for size in source.shape]
    parts = []
    for start, end in itertools.pairwise(itertools.accumulate(sizes, initial=0)):
        ranges[axis] = range(start, end)
        parts.append(call.add(ops.Slice(tuple(ranges)), source))
    return parts


@rule("SLICE", 3)
def take_slice(call: Call) -> Value:
    shape = call[0].shape
    starts, sizes = call.integers(1, len(shape)), call.integers(2, len(shape))
    if any(size < -1 for size in sizes):
        raise ArgumentError(f"the sizes {sizes} must be -1 or above")
    ranges = (range(start, extent if size == -1 else start + size) for start, size, extent in zip(starts, sizes, shape))
    return call.add(ops.Slice(tuple(ranges)), call[0])


@rule("STRIDED_SLICE", 4, "StridedSliceOptions", *_MASKS, "Offset")
def take_strided_slice(call: Call) -> Value:
    source, starts = call[0], call.integers(1, most=32)
    entries = list(zip(starts, call.integers(2, len(starts)), call.integers(3, len(starts))))
    open_start, open_end, ellipses, new_axes, dropped = (
        {entry for entry in range(len(entries)) if call.options[mask] >> entry & 1} for mask in _MASKS
    )
    spare_axes = source.info.rank - (len(entries) - len(ellipses | new_axes))
    if len(ellipses) > 1 or spare_axes < 0:
        raise ShapeError(
            f"a slice of {len(entries)} entries, {len(ellipses)} of them '...', does not fit {source.shape}"
        )
    ranges: list[range] = []
    shape: list[int] = []
    for entry, (start, end, step) in enumerate(entries):
        remaining = source.shape[len(ranges) :]
        if entry in ellipses:
            ranges += map(range, remaining[:spare_axes])
            shape += remaining[:spare_axes]
        elif entry in new_axes:
            shape.append(1)
        elif entry in dropped:
            index = 0 if entry in open_start else start + remaining[0] * (start < 0)
            ranges.append(range(index, index + 1))
        elif step == 0:
            raise ArgumentError("a stride is 0")
        else:
            indices, first = range(remaining[0]), None if entry in open_start else start
            end += indices[first::step].start if call.options["Offset"] else 0
            ranges.append(indices[first : None if entry in open_end else end : step])
            shape.append(len(ranges[-1]))
    remaining = source.shape[len(ranges) :]
    return call.reshape(call.add(ops.Slice((*ranges, *map(range, remaining))), source), (*shape, *remaining))


@rule("PAD", 2)
@rule("PADV2", 3)
def pad(call: Call) -> Value:
    source, given, value = call[0], call.optional(2), 0
    if given is not None:
        if given.info.size != 1:
            raise ShapeError(f"the padding value must be one number, not of shape {given.shape}")
        value = known(call.convert(given, DataType.F32) if given.data_type.is_quantized else given).item()
    return call.add(ops.Pad(call.pairs(1, source.info.rank), value=value), source)


@rule("MIRROR_PAD", 2, "MirrorPadOptions", "Mode")
def mirror_pad(call: Call) -> Value:
    if call.options["Mode"] not in _MIRROR_MODES:
        raise UnsupportedError(f"mirror mode number {call.options['Mode']} is not supported")
    mode, padding = _MIRROR_MODES[call.options["Mode"]], call.pairs(1, call[0].info.rank)
    if any(max(sides) > size - (mode is ops.PaddingMode.REFLECT) for sides, size in zip(padding, call[0].shape)):
        raise ModelError(f"shape {call[0].shape} is too small to be mirrored by {padding}")
    return call.add(ops.Pad(padding, mode), call[0])


@rule("GATHER", 2, "GatherOptions", "Axis", "BatchDims")
def gather(call: Call) -> Value:
    source, indices, batch_axes = call[0], call[1], call.options["BatchDims"]
    axis = axis_of(call.options["Axis"], source.info.rank)
    if batch_axes == 0 and indices.constant is not None and indices.info.size <= _MAX_FIXED_INDICES:
        # Unlike Gather, Take runs on the device.
        fixed = (index + source.shape[axis] * (index < 0) for index in call.integers(1, indices.info.size))
        picked = call.add(ops.Take(axis, tuple(fixed)), source)
        return call.reshape(picked, (*source.shape[:axis], *indices.shape, *source.shape[axis + 1 :]))
    return call.add(ops.Gather(axis, batch_axes + indices.info.rank * (batch_axes < 0)), source, indices)


@rule("GATHER_ND", 2)
def gather_nd(call: Call) -> Value:
    return call.add(ops.GatherND(), call[0], call[1])
