"""Constants: views of the file's bytes, or recipes that unpack them when they are read."""

from __future__ import annotations

import math

import numpy as np

from acl.core import ModelError, TensorInfo, UnsupportedError, Value
from acl.core.ir.constant import Constant
from acl.core.types import Array, Shape

from .records import Sparsity, TensorRecord


def constant_of(tensor: TensorRecord) -> Value:
    assert tensor.data_type is not None
    info = TensorInfo(tensor.shape, tensor.data_type, quantization=tensor.quantization)
    raw = np.frombuffer(tensor.data or b"", np.uint8)
    if tensor.sparsity is not None:
        if tensor.type_name == "INT4":
            raise UnsupportedError("sparse INT4 weights are not supported")
        return Value(tensor.name, info, _sparse(raw, info, tensor.sparsity))
    needed = (info.size + 1) // 2 if tensor.type_name == "INT4" else info.nbytes
    if raw.size < needed:
        raise ModelError(f"{tensor.type_name} {info.shape} needs {needed} bytes, but its buffer has {raw.size}")
    raw = raw[:needed]
    if tensor.type_name == "INT4":
        constant = Constant.derive(("int4", info.shape), [Constant(raw)], lambda pairs: _nibbles(pairs, info.shape))
    else:
        constant = Constant((raw != 0 if tensor.type_name == "BOOL" else raw.view(info.dtype)).reshape(info.shape))
    return Value(tensor.name, info, constant)


def _nibbles(pairs: Array, shape: Shape) -> Array:
    signed = pairs.view(np.int8)
    return np.stack([(signed << 4) >> 4, signed >> 4], axis=1).ravel()[: math.prod(shape)].reshape(shape)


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
