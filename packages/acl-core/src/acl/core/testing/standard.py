"""Cases for the rarer operators of ONNX."""

from __future__ import annotations

from collections.abc import Iterator

from ..ir.program import Value
from ..ops.elementwise import BitCast
from ..types import DataType
from .case import F16, F32, Case, Draft, each


def cases() -> Iterator[Case]:
    yield from each("bitcast", (F32, F16), _bits)


def _bits(d: Draft) -> Value:
    return d.add(BitCast(DataType.S32 if d.data_type is F32 else DataType.S16), d.tensor(3, 5))
