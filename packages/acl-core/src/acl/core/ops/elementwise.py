"""Operators that treat each element by itself."""

from __future__ import annotations

import enum

from ..activation import IDENTITY, ActivationFunction, ActivationInfo
from ..errors import ArgumentError, DataTypeError
from ..types import SUB_BYTE_BITS, DataType, QuantizationInfo, TensorInfo
from .base import (
    CoreOperator,
    broadcast,
    require_fusable,
    require_per_tensor,
    require_real,
    require_same_type,
    result_info,
)
from .declaring import operator_fields

_EXACT_ON_INTEGERS = (ActivationFunction.ABS, ActivationFunction.SQUARE)
_STEP_FUNCTIONS = tuple(map(ActivationFunction, ("floor", "ceil", "round", "sign", "thresholded_relu")))


class BinaryKind(enum.Enum):
    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    DIV = "div"  # integers round towards zero
    FLOOR_DIV = "floor_div"
    MIN = "min"
    MAX = "max"
    POW = "pow"
    SQUARED_DIFFERENCE = "squared_difference"
    PRELU = "prelu"  # left if left > 0 else left * right
    MOD = "mod"  # what FLOOR_DIV leaves, with the sign of right
    FMOD = "fmod"  # what a division towards zero leaves, with the sign of left
    ATAN2 = "atan2"  # the angle of the point (right, left)
    BIT_AND = "bit_and"
    BIT_OR = "bit_or"
    BIT_XOR = "bit_xor"
    SHIFT_LEFT = "shift_left"  # a count that is negative, or the type's width or more, shifts every bit out
    SHIFT_RIGHT = "shift_right"  # a sign bit is repeated

    @property
    def is_bitwise(self) -> bool:
        return self.value.startswith(("bit_", "shift_"))

    def takes(self, data_type: DataType) -> bool:
        if data_type is DataType.BOOL:
            return self in (BinaryKind.MIN, BinaryKind.MAX)
        return self is not BinaryKind.ATAN2 if data_type.is_integer else not self.is_bitwise


Formula = ActivationFunction | BinaryKind
_ACTIVATIONS, _KINDS = list(ActivationFunction), list(BinaryKind)
# What any back end with a lowering for the operator can expect. It gets the later ones only if it lists them.
COMMON_FORMULAS: frozenset[Formula] = frozenset(
    [*_ACTIVATIONS[: _ACTIVATIONS.index(ActivationFunction.TAN)], *_KINDS[: _KINDS.index(BinaryKind.MOD)]]
)


class CompareKind(enum.Enum):
    EQUAL = "equal"
    GREATER = "greater"
    LESS = "less"


@operator_fields()
class Activation(CoreOperator):
    """A function of each element. Plain integers take only clamps, abs and square."""

    activation: ActivationInfo
    quantization: QuantizationInfo | None = None

    is_elementwise = requantizes = True

    @property
    def is_step(self) -> bool:
        return self.activation.function in _STEP_FUNCTIONS

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_per_tensor(source)
        exact = self.activation.bounds is not None or self.activation.function in _EXACT_ON_INTEGERS
        if not exact or source.data_type is DataType.BOOL:
            require_real(source)
        return result_info(source, source.shape, self.quantization)


@operator_fields()
class Binary(CoreOperator):
    """`activation(left <kind> right)`, broadcast as in NumPy. NaN passes through MIN and MAX."""

    kind: BinaryKind
    activation: ActivationInfo = IDENTITY
    quantization: QuantizationInfo | None = None

    operands = ("left operand", "right operand")
    is_elementwise = takes_epilogue = requantizes = True

    @property
    def is_step(self) -> bool:
        return self.kind in (BinaryKind.FLOOR_DIV, BinaryKind.MOD, BinaryKind.FMOD)

    @property
    def kind_name(self) -> str:
        return self.kind.value.title().replace("_", "")

    def _infer(self, left: TensorInfo, right: TensorInfo) -> TensorInfo:
        require_same_type(left, right, "the operands")
        if not self.kind.takes(left.data_type):
            raise DataTypeError(f"{self.kind.value} takes no {left.data_type.name} operands")
        require_per_tensor(left)
        require_per_tensor(right)
        require_fusable(self.activation, left)
        return result_info(left, broadcast(left.shape, right.shape), self.quantization)


@operator_fields()
class Compare(CoreOperator):
    kind: CompareKind

    operands = ("left operand", "right operand")
    is_heavy = False
    is_elementwise = is_step = True

    @property
    def kind_name(self) -> str:
        return self.kind.value.title()

    def _infer(self, left: TensorInfo, right: TensorInfo) -> TensorInfo:
        _require_alike(left, right)
        return TensorInfo(broadcast(left.shape, right.shape), DataType.BOOL)


@operator_fields()
class Where(CoreOperator):
    operands = ("condition", "value if true", "value if false")
    is_heavy = False
    is_elementwise = True

    def _infer(self, condition: TensorInfo, chosen: TensorInfo, otherwise: TensorInfo) -> TensorInfo:
        if condition.data_type is not DataType.BOOL:
            raise DataTypeError(f"the condition must be BOOL, not {condition.data_type.name}")
        _require_alike(chosen, otherwise)
        return chosen.with_shape(broadcast(condition.shape, chosen.shape, otherwise.shape))


@operator_fields()
class Convert(CoreOperator):
    """The same real numbers in another type: a cast, or quantization, dequantization or requantization.

    A quantized type converts only to and from floats and quantized types. Floats become integers by truncation.
    """

    data_type: DataType
    quantization: QuantizationInfo | None = None

    is_heavy = False
    is_elementwise = True

    @property
    def is_step(self) -> bool:
        return not (self.data_type.is_float or self.data_type.is_quantized)

    def _infer(self, source: TensorInfo) -> TensorInfo:
        output = source.with_type(self.data_type, self.quantization)
        types = source.data_type, self.data_type
        if any(kind.is_quantized for kind in types) and not all(kind.is_quantized or kind.is_float for kind in types):
            raise DataTypeError(f"{types[0].name} cannot be converted to {types[1].name}")
        if all(kind.is_quantized for kind in types):
            require_per_tensor(source)
            require_per_tensor(output, "the output")
        return output


@operator_fields()
class BitCast(CoreOperator):
    """The same bits, read as another type of the same width."""

    data_type: DataType

    is_heavy = False
    is_elementwise = is_step = True

    def _infer(self, source: TensorInfo) -> TensorInfo:
        types = source.data_type, self.data_type
        if any(kind.is_quantized or kind in SUB_BYTE_BITS for kind in types):
            raise DataTypeError(f"the bits of {types[0].name} cannot be read as {types[1].name}")
        if source.dtype.itemsize != self.data_type.dtype.itemsize:
            raise ArgumentError(f"{types[0].name} and {types[1].name} differ in width")
        return source.with_type(self.data_type)


def _require_alike(first: TensorInfo, second: TensorInfo) -> None:
    require_same_type(first, second, "the operands")
    require_per_tensor(first)
    if first.quantization != second.quantization:
        raise DataTypeError(f"the operands must be quantized alike, not {first.quantization} and {second.quantization}")
