"""Operations on the bits of plain integers."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from .. import ops
from ..errors import DataTypeError
from ..ops import BinaryKind
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options


def combination(layer: Layer, left: Operand, right: Operand, dst: Operand | None, **options: Unpack[Options]) -> None:
    first, second = layer.source("left", left), layer.source("right", right)
    layer.adopt_layout([left, right])
    layer.store(layer.add(ops.Binary(layer.variant), first, second), dst)


class _Bitwise(Function):
    validate = Validate(combination)
    configure = Configure(combination)


class BitwiseAnd(_Bitwise):
    """`left & right`, broadcast as in NumPy."""

    _variant = BinaryKind.BIT_AND


class BitwiseOr(_Bitwise):
    """`left | right`, broadcast as in NumPy."""

    _variant = BinaryKind.BIT_OR


class BitwiseXor(_Bitwise):
    """`left ^ right`, broadcast as in NumPy."""

    _variant = BinaryKind.BIT_XOR


def complement(layer: Layer, src: Operand, dst: Operand | None, **options: Unpack[Options]) -> None:
    source = layer.source("src", src)
    if not source.data_type.is_integer:
        raise DataTypeError(f"src must be plain integers, not {source.data_type.name}")
    ones = layer.constant(~np.zeros((), source.info.dtype))
    layer.store(layer.add(ops.Binary(BinaryKind.BIT_XOR), source, ones), dst)


class BitwiseNot(Function):
    """`~src`."""

    validate = Validate(complement)
    configure = Configure(complement)
