"""The types and shapes of a body's inputs and of a host step's results, as numbers on which a plan can have guards."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acl.core import DataType, QuantizationInfo, TensorInfo, Value
from acl.core.sizes import Numbers

from ..graph import Container

_TYPES = tuple(DataType)
_EMPTY_OPTIONAL, _SEQUENCE = len(_TYPES), len(_TYPES) + 1


def describe(items: Sequence[Any]) -> Numbers:
    """For each, a code. A tensor's is followed by its rank and its shape."""
    numbers: Numbers = ()
    for item in items:
        if item is None or type(item) is list:
            numbers += (_EMPTY_OPTIONAL if item is None else _SEQUENCE,)
        else:
            shape = item.shape
            numbers += (_code(item.dtype), len(shape), *shape)
    return numbers


def described_values(quantizations: Mapping[str, QuantizationInfo | None], sizes: Sequence[int]) -> list[Value]:
    """The reverse of `describe`. Only the extents stay free."""
    remaining = iter(sizes)
    values: list[Value] = []
    for name, quantization in quantizations.items():
        code = int(next(remaining))
        if code in (_EMPTY_OPTIONAL, _SEQUENCE):
            values.append(Container(name, TensorInfo((), DataType.BOOL), None, code == _EMPTY_OPTIONAL))
        else:
            shape = [next(remaining) for _ in range(int(next(remaining)))]
            data_type = DataType.of(_TYPES[code].dtype, quantization is not None)
            values.append(Value(name, TensorInfo(shape, data_type, quantization=quantization)))
    return values


@functools.cache
def _code(dtype: np.dtype[Any]) -> int:
    return _TYPES.index(DataType.of(dtype))
