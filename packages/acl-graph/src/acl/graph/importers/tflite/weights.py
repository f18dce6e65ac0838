"""Constants: views of the file's bytes, or recipes that unpack them when they are read."""

from __future__ import annotations

import functools
import math

import numpy as np

from acl.core import DataType, ModelError, QuantizationInfo, TensorInfo, UnsupportedError, Value
from acl.core.geometry import ceil_div
from acl.core.ir.constant import Constant
from acl.core.types import Array, Shape

from .records import Blocks, Sparsity, TensorRecord

STORED_TYPES = {
    "FLOAT64": DataType.F64,
    "FLOAT32": DataType.F32,
    "FLOAT16": DataType.F16,
    "BFLOAT16": DataType.BF16,
    "COMPLEX128": DataType.F64,
    "COMPLEX64": DataType.F32,
    "BOOL": DataType.BOOL,
    **{f"INT{bits}": DataType[f"S{max(bits, 8)}"] for bits in (2, 4, 8, 16, 32, 64)},
    **{f"UINT{bits}": DataType[f"U{max(bits, 8)}"] for bits in (4, 8, 16, 32, 64)},
}
PACKED_BITS = {"INT4": 4, "UINT4": 4, "INT2": 2}  # each element is unpacked into a byte


def constant_of(tensor: TensorRecord) -> Value:
    assert tensor.data_type is not None
    shape = (*tensor.shape, 2) if tensor.is_complex else tensor.shape
    info, stored = TensorInfo(shape, tensor.data_type, quantization=tensor.quantization), _stored(tensor, shape)
    if tensor.blocks:
        stored = _scaled_by_blocks(stored, shape, tensor.blocks)
    elif tensor.is_scaled_int16:
        stored = _scaled(stored, shape, tensor.wide_quantization)
    return Value(tensor.name, info, stored)


def _stored(tensor: TensorRecord, shape: Shape) -> Constant:
    info, bits = TensorInfo(shape, STORED_TYPES[tensor.type_name]), PACKED_BITS.get(tensor.type_name)
    raw = np.frombuffer(tensor.data or b"", np.uint8)
    if tensor.sparsity is not None:
        if bits:
            raise UnsupportedError(f"sparse {tensor.type_name} weights are not supported")
        return _sparse(raw, info, tensor.sparsity)
    needed = ceil_div(info.size * bits, 8) if bits else info.nbytes
    if raw.size < needed:
        raise ModelError(f"{tensor.type_name} {info.shape} needs {needed} bytes, but its buffer has {raw.size}")
    raw = raw[:needed]
    if bits:
        unpack = functools.partial(_unpacked, bits, shape)
        return Constant.derive((tensor.type_name, shape), [Constant(raw.view(info.dtype))], unpack)
    return Constant((raw != 0 if tensor.type_name == "BOOL" else raw.view(info.dtype)).reshape(shape))


def _unpacked(bits: int, shape: Shape, packed: Array) -> Array:
    """The lowest bits come first. A shift to the right extends the sign of a signed type."""
    parts = [(packed << (8 - bits - low)) >> (8 - bits) for low in range(0, 8, bits)]
    return np.stack(parts, axis=1).ravel()[: math.prod(shape)].reshape(shape)


def _scaled(stored: Constant, shape: Shape, quantization: QuantizationInfo | None) -> Constant:
    assert quantization is not None
    axis, count = quantization.axis, len(quantization.scales)
    if quantization.per_channel and not (0 <= axis < len(shape) and shape[axis] == count):
        raise ModelError(f"{count} quantization scales do not fit axis {axis} of shape {shape}")
    return Constant.derive(("real", quantization), [stored], quantization.dequantize)


def _scaled_by_blocks(stored: Constant, shape: Shape, blocks: Blocks) -> Constant:
    if not shape or blocks.size < 1 or shape[-1] % blocks.size:
        raise ModelError(f"blocks of {blocks.size} weights do not divide the last axis of shape {shape}")
    count, sources = math.prod(shape) // blocks.size, [stored]
    for what, part in ("scales", blocks.scales), ("zero points", blocks.zero_points):
        if part is not None:
            if part.data_type is None or part.data is None or math.prod(part.shape) != count:
                raise ModelError(f"its {count} blocks lack their {what}")
            sources.append(_stored(part, part.shape))

    def dequantize(weights: Array, scales: Array, zero_points: Array | None = None) -> Array:
        real = weights.reshape(count, blocks.size).astype(np.float32)
        with np.errstate(all="ignore"):
            if zero_points is not None:
                real -= zero_points.reshape(count, 1).astype(np.float32)
            real *= scales.reshape(count, 1).astype(np.float32)
        return real.reshape(shape)

    return Constant.derive(("blocks", blocks.size), sources, dequantize)


def _sparse(raw: Array, info: TensorInfo, sparsity: Sparsity) -> Constant:
    extents = _level_extents(info.shape, sparsity)
    count = _stored_count(sparsity, extents)
    if raw.size < count * info.dtype.itemsize:
        raise ModelError(f"its indices name {count} values, but its buffer has {raw.size} bytes")
    order, rank = sparsity.traversal_order, info.rank
    # Each axis of the tensor, followed by the axes of a block that divide it.
    owners = [axis if axis < rank else sparsity.block_map[axis - rank] for axis in order]
    permutation = sorted(range(len(order)), key=lambda level: (owners[level], order[level]))

    def densify(values: Array, *vectors: Array) -> Array:
        remaining = iter(vectors)
        places = np.zeros(1, np.int64)
        for level, extent in zip(sparsity.levels, extents):
            if isinstance(level, int):
                places = (places[:, None] * extent + np.arange(extent)).ravel()
            else:
                segments, indices = next(remaining), next(remaining)
                places = np.repeat(places, np.diff(segments)) * extent + indices
        dense = np.zeros(info.size, info.dtype)
        dense[places] = values
        return dense.reshape(extents).transpose(permutation).reshape(info.shape)

    vectors = [vector for level in sparsity.levels if not isinstance(level, int) for vector in level]
    sources = [Constant(array) for array in (raw[: count * info.dtype.itemsize].view(info.dtype), *vectors)]
    dense_levels = [isinstance(level, int) for level in sparsity.levels]
    return Constant.derive(("densify", info.shape, extents, permutation, dense_levels), sources, densify)


def _level_extents(shape: Shape, sparsity: Sparsity) -> list[int]:
    order, rank = sparsity.traversal_order, len(shape)
    count = rank + len(sparsity.block_map)
    if sorted(order) != list(range(count)) or len(sparsity.levels) != count:
        raise ModelError(f"the sparse traversal order does not fit shape {shape}")
    extents = list(shape)
    for block_axis, axis in enumerate(sparsity.block_map, rank):
        size = sparsity.levels[order.index(block_axis)]
        if not (isinstance(size, int) and size > 0 and 0 <= axis < rank and extents[axis] % size == 0):
            raise ModelError(f"the sparse blocks do not divide shape {shape}")
        extents[axis] //= size
        extents.append(size)
    return [extents[axis] for axis in order]


def _stored_count(sparsity: Sparsity, extents: list[int]) -> int:
    count = 1
    for level, extent in zip(sparsity.levels, extents):
        if isinstance(level, int):
            valid, count = level == extent, count * extent
        else:
            segments, indices = level
            valid = (
                segments.size == count + 1
                and (segments[0], segments[-1]) == (0, indices.size)
                and bool((segments[1:] >= segments[:-1]).all())
                and (indices.size == 0 or 0 <= int(indices.min()) <= int(indices.max()) < extent)
            )
            count = indices.size
        if not valid or extent == 0:
            raise ModelError(f"the sparse indices do not fit an axis of {extent} elements")
    return count
