"""Operators that join, cut and pad tensors."""

from __future__ import annotations

from acl.core import ArgumentError, DataType, ModelError, ShapeError, UnsupportedError, Value, ops
from acl.core.sizes import index_range, larger, length, smaller

from ..operands import axis_of, index_of, scalar
from . import schema
from .rules import ANY, Call, rule

_MIRROR_MODES = {
    schema.REFLECT: ops.PaddingMode.REFLECT,
    schema.SYMMETRIC: ops.PaddingMode.SYMMETRIC,
}
_MASKS = "BeginMask", "EndMask", "EllipsisMask", "NewAxisMask", "ShrinkAxisMask"


@rule("CONCATENATION", ANY, "Concatenation")
def concatenate(call: Call) -> Value:
    return call.activate(_join(call, call.all_inputs(), axis_of(call.options["Axis"], call[0].info.rank)))


@rule("PACK", ANY, "Pack")
def pack(call: Call) -> Value:
    axis = axis_of(call.options["Axis"], call[0].info.rank + 1)
    return _join(call, [call.emit.unsqueeze(value, [axis]) for value in call.all_inputs()], axis)


def _join(call: Call, parts: list[Value], axis: int) -> Value:
    if call.quantization is not None:
        parts = [call.as_output(part) for part in parts]
    return call.emit.concatenate(parts, axis)


@rule("SPLIT", 2)
def split(call: Call) -> list[Value]:
    source, count = call[1], len(call.operator.outputs)
    axis = axis_of(call.integers(0, 1)[0], source.info.rank)
    return call.emit.split(source, axis, [source.shape[axis] // count] * count)


@rule("SPLIT_V", 3)
def split_unevenly(call: Call) -> list[Value]:
    source, sizes = call[0], list(call.sizes(1, len(call.operator.outputs)))
    axis = axis_of(call.integers(2, 1)[0], source.info.rank)
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = source.shape[axis] - sum(sizes) - 1
    return call.emit.split(source, axis, sizes)


@rule("UNPACK", 1, "Unpack")
def unpack(call: Call) -> list[Value]:
    source = call[0]
    axis = axis_of(call.options["Axis"], source.info.rank)
    return [call.emit.squeeze(part, [axis]) for part in call.emit.split(source, axis, [1] * len(call.operator.outputs))]


@rule("SLICE", 3)
def take_slice(call: Call) -> Value:
    shape = call[0].shape
    starts, sizes = call.sizes(1, len(shape)), call.sizes(2, len(shape))
    if any(size < -1 for size in sizes):
        raise ArgumentError(f"the sizes {sizes} must be -1 or above")
    cuts = {
        axis: slice(start, shape[axis] if size == -1 else start + size)
        for axis, (start, size) in enumerate(zip(starts, sizes))
        if (start, size) != (0, -1)
    }
    return call.emit.slice(call[0], cuts)


@rule("STRIDED_SLICE", 4, "StridedSlice")
def take_strided_slice(call: Call) -> Value:
    source, starts = call[0], call.sizes(1)
    entries = list(zip(starts, call.sizes(2, len(starts)), call.integers(3, len(starts))))
    open_start, open_end, ellipses, new_axes, dropped = (
        {entry for entry in range(len(entries)) if call.options[mask] >> entry & 1} for mask in _MASKS
    )
    spare_axes = source.info.rank - (len(entries) - len(ellipses | new_axes))
    if len(ellipses) > 1 or spare_axes < 0:
        raise ShapeError(
            f"a slice of {len(entries)} entries, {len(ellipses)} of them '...', does not fit {source.shape}"
        )
    cuts: dict[int, range] = {}
    shape: list[int] = []
    axis = 0
    for entry, (start, end, step) in enumerate(entries):
        if entry in ellipses:
            shape += source.shape[axis : axis + spare_axes]
            axis += spare_axes
            continue
        if entry in new_axes:
            shape.append(1)
            continue
        size = source.shape[axis]
        if entry in dropped:
            index = 0 if entry in open_start else index_of(start, size)
            cuts[axis] = index_range(index, index + 1)
        elif step == 0:
            raise ArgumentError("a stride is 0")
        elif step == 1 and entry in open_end and (entry in open_start or start == 0):
            shape.append(size)
        else:
            lowest, highest = (0, size) if step > 0 else (-1, size - 1)
            first, last = (lowest, highest) if step > 0 else (highest, lowest)
            first = first if entry in open_start else _clamped(start, size, lowest, highest)
            end += first if call.options["Offset"] else 0
            cuts[axis] = index_range(first, last if entry in open_end else _clamped(end, size, lowest, highest), step)
            shape.append(length(cuts[axis]))
        axis += 1
    return call.emit.reshape(call.emit.slice(source, cuts), (*shape, *source.shape[axis:]))


def _clamped(index: int, size: int, lowest: int, highest: int) -> int:
    return larger(index + size, lowest) if index < 0 else smaller(index, highest)


@rule("PAD", 2)
@rule("PADV2", 3)
def pad(call: Call) -> Value:
    source, given, value = call[0], call.optional(2), 0
    if given is not None:
        value = scalar(call.emit.cast(given, DataType.F32) if given.data_type.is_quantized else given, "the padding")
    return call.emit(ops.Pad(call.pairs(1, source.info.rank), value=value), source)


@rule("MIRROR_PAD", 2, "MirrorPad")
def mirror_pad(call: Call) -> Value:
    if call.options["Mode"] not in _MIRROR_MODES:
        raise UnsupportedError(f"mirror mode number {call.options['Mode']} is not supported")
    mode, padding = _MIRROR_MODES[call.options["Mode"]], call.pairs(1, call[0].info.rank)
    if any(max(sides) > size - (mode is ops.PaddingMode.REFLECT) for sides, size in zip(padding, call[0].shape)):
        raise ModelError(f"shape {call[0].shape} is too small to be mirrored by {padding}")
    return call.emit(ops.Pad(padding, mode), call[0])
