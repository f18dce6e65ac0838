"""DequantizePacked, for those of GGUF's formats that have 32 weights in a block."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from acl.core import DataType, ShapeError, Value, ops
from acl.core.ops import BinaryKind
from acl.core.ops.elementwise import BitCast

from ...emitter import Emitter
from ...operands import Ints, require_choice
from ..tensors import data_type_of
from .table import operator

_BLOCK = 32
_UNEVEN_STEPS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_DOUBLED_FLOAT4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


class _Blocks:
    """Reads the fields of all blocks in turn. Each result is (blocks, 1) or (blocks, 32), and F32 unless it is raw."""

    def __init__(self, emit: Emitter, data: Value) -> None:
        self._emit, self._data, self._offset = emit, data, 0

    def raw(self, count: int) -> Value:
        self._offset += count
        return self._emit.slice(self._data, {1: slice(self._offset - count, self._offset)})

    def half(self) -> Value:
        emit = self._emit
        low, high = (emit.cast(self.raw(1), DataType.S16) for _ in range(2))
        return emit.widened(emit(BitCast(DataType.F16), emit.add(low, emit.multiply(high, 256))))

    def nibbles(self) -> Value:
        """Raw. The low halves of 16 bytes come first, and then the high ones."""
        emit, data = self._emit, self.raw(_BLOCK // 2)
        return emit.concatenate(
            [emit.binary(BinaryKind.BIT_AND, data, 15), emit.binary(BinaryKind.SHIFT_RIGHT, data, 4)], 1
        )

    def steps(self, bits: int, middle: int = 0) -> Value:
        emit = self._emit
        if bits == 8:
            return emit.widened(emit.cast(self.raw(_BLOCK), DataType.S8))
        if bits == 4:
            return emit.subtract(emit.widened(self.nibbles()), middle)
        fifths = emit.binary(
            BinaryKind.SHIFT_RIGHT, emit.unsqueeze(self.raw(4), [2]), emit.constant(range(8), DataType.U8)
        )
        fifths = emit.reshape(emit.binary(BinaryKind.BIT_AND, fifths, 1), (fifths.shape[0], _BLOCK))
        return emit.add(emit.multiply(emit.widened(fifths), 16), self.steps(4, middle))

    def looked_up(self, table: Sequence[float], codes: Value) -> Value:
        emit = self._emit
        return emit(ops.Gather(), emit.constant(table, DataType.F32), emit.cast(codes, DataType.S32))

    def scaled(self, bits: int) -> Value:
        return self._emit.multiply(self.half(), self.steps(bits, 2 ** (bits - 1)))

    def scaled_and_shifted(self, bits: int) -> Value:
        scale, least = self.half(), self.half()
        return self._emit.add(self._emit.multiply(scale, self.steps(bits)), least)

    def uneven(self) -> Value:
        return self._emit.multiply(self.half(), self.looked_up(_UNEVEN_STEPS, self.nibbles()))

    def float4(self) -> Value:
        scale = self.looked_up(np.ldexp(1.0, np.arange(256) - 128).tolist(), self.raw(1))
        return self._emit.multiply(scale, self.looked_up(_DOUBLED_FLOAT4, self.nibbles()))


# The bytes of a block, and how to read it.
_FORMATS: dict[str, tuple[int, Callable[[_Blocks], Value]]] = {
    "gguf:q4_0": (18, lambda blocks: blocks.scaled(4)),
    "gguf:q5_0": (22, lambda blocks: blocks.scaled(5)),
    "gguf:q8_0": (34, lambda blocks: blocks.scaled(8)),
    "gguf:q4_1": (20, lambda blocks: blocks.scaled_and_shifted(4)),
    "gguf:q5_1": (24, lambda blocks: blocks.scaled_and_shifted(5)),
    "gguf:iq4_nl": (18, _Blocks.uneven),
    "gguf:mxfp4": (17, _Blocks.float4),
}


@operator("DequantizePacked", since=29)
def dequantize_packed(emit: Emitter, x: Value, *, format: str, shape: Ints, output_dtype: int = 1) -> Value:
    require_choice("format", format, _FORMATS)
    require_choice("the input's type", x.data_type.name, ("U8",))
    (size, read), count = _FORMATS[format], math.prod(shape) // _BLOCK
    if not shape or shape[-1] % _BLOCK or x.shape != (count * size,):
        raise ShapeError(f"bytes of shape {x.shape} do not hold a tensor of shape {shape[:8]} as {format}")
    return emit.reshape(
        emit.cast(read(_Blocks(emit, emit.reshape(x, (count, size)))), data_type_of(output_dtype)), shape
    )
