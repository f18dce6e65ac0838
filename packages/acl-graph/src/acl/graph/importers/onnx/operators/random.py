"""Random numbers. With a seed, each fresh load of a model gives the same sequence of runs; it is acl's own."""

from __future__ import annotations

import struct

from acl.core import DataType, ModelError, Value, ops
from acl.core.ops.base import require_rank

from ... import random
from ...emitter import Emitter
from ...operands import Ints
from ..tensors import data_type_of
from .table import operator

_FLOAT, _INT32 = 1, 6  # codes of TensorProto's types


@operator("RandomNormal")
def random_normal(
    emit: Emitter, *, shape: Ints, dtype: int = _FLOAT, mean: float = 0.0, scale: float = 1.0, seed: float | None = None
) -> Value:
    return emit.cast(random.normal(emit, shape, _bits(seed), mean, scale), _float_type(dtype))


@operator("RandomNormalLike")
def random_normal_like(
    emit: Emitter, x: Value, *, dtype: int = 0, mean: float = 0.0, scale: float = 1.0, seed: float | None = None
) -> Value:
    return emit.cast(random.normal(emit, x.shape, _bits(seed), mean, scale), _float_type(dtype, x.data_type))


@operator("RandomUniform")
def random_uniform(
    emit: Emitter, *, shape: Ints, dtype: int = _FLOAT, high: float = 1.0, low: float = 0.0, seed: float | None = None
) -> Value:
    return emit.cast(random.uniform(emit, shape, _bits(seed), low, high), _float_type(dtype))


@operator("RandomUniformLike")
def random_uniform_like(
    emit: Emitter, x: Value, *, dtype: int = 0, high: float = 1.0, low: float = 0.0, seed: float | None = None
) -> Value:
    return emit.cast(random.uniform(emit, x.shape, _bits(seed), low, high), _float_type(dtype, x.data_type))


@operator("Bernoulli", since=15)
def bernoulli(emit: Emitter, x: Value, *, dtype: int = 0, seed: float | None = None) -> Value:
    hits = emit.compare(ops.CompareKind.LESS, random.uniform(emit, x.shape, _bits(seed)), emit.cast(x, DataType.F32))
    return emit.cast(hits, data_type_of(dtype) if dtype else x.data_type)


@operator("Multinomial", since=7)
def multinomial(
    emit: Emitter, logits: Value, *, dtype: int = _INT32, sample_size: int = 1, seed: float | None = None
) -> Value:
    require_rank(logits.info, 2, "the input")
    if data_type_of(dtype) not in (DataType.S32, DataType.S64):
        raise ModelError(f"dtype must be INT32 or INT64, not {data_type_of(dtype).name}")
    return emit.cast(random.multinomial(emit, logits, sample_size, _bits(seed)), data_type_of(dtype))


def _bits(seed: float | None) -> int | None:
    return None if seed is None else int.from_bytes(struct.pack("<f", seed), "little")


def _float_type(code: int, default: DataType = DataType.F32) -> DataType:
    data_type = data_type_of(code) if code else default
    if data_type.dtype.kind in "iub":
        raise ModelError(f"the result must be of a float type, not {data_type.name}")
    return data_type
