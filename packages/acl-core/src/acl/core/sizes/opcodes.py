"""The operations that sizes are made of."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable

import numpy as np


class Opcode(enum.IntEnum):
    """Each takes two integers, though some ignore the second. An F32 is held as its bits, read as an int32."""

    ADD, MULTIPLY, FLOOR_DIVIDE, MINIMUM, MAXIMUM = range(5)
    TO_F32, FROM_F32, F32_ADD, F32_SUBTRACT, F32_MULTIPLY, F32_DIVIDE, F32_FLOOR, F32_CEIL, F32_SQRT = range(5, 14)
    F32_MINIMUM, F32_MAXIMUM = range(14, 16)


def _real(bits: int) -> np.float32:
    return np.int32(bits).view(np.float32)


def _on_reals(function: np.ufunc) -> Callable[[int, int], int]:
    def compute(left: int, right: int) -> int:
        with np.errstate(all="ignore"):
            return int(function(*(_real(left), _real(right))[: function.nin]).view(np.int32))

    return compute


# These raise ArithmeticError or ValueError where there is no result.
OPERATIONS: dict[Opcode, Callable[[int, int], int]] = {
    Opcode.ADD: operator.add,
    Opcode.MULTIPLY: operator.mul,
    Opcode.FLOOR_DIVIDE: operator.floordiv,
    Opcode.MINIMUM: min,
    Opcode.MAXIMUM: max,
    Opcode.TO_F32: lambda whole, _: int(np.int64(whole).astype(np.float32).view(np.int32)),
    Opcode.FROM_F32: lambda bits, _: int(np.int64(int(_real(bits)))),
    Opcode.F32_ADD: _on_reals(np.add),
    Opcode.F32_SUBTRACT: _on_reals(np.subtract),
    Opcode.F32_MULTIPLY: _on_reals(np.multiply),
    Opcode.F32_DIVIDE: _on_reals(np.divide),
    Opcode.F32_FLOOR: _on_reals(np.floor),
    Opcode.F32_CEIL: _on_reals(np.ceil),
    Opcode.F32_SQRT: _on_reals(np.sqrt),
    Opcode.F32_MINIMUM: lambda left, right: right if _real(right) < _real(left) or np.isnan(_real(right)) else left,
    Opcode.F32_MAXIMUM: lambda left, right: right if _real(right) > _real(left) or np.isnan(_real(right)) else left,
}
