"""Operators that treat each element by itself."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from ..activation import IDENTITY, ActivationFunction, ActivationInfo
from ..errors import DataTypeError
from ..types import DataType, QuantizationInfo, TensorInfo
from .base import (
    CoreOperator,
    broadcast,
    require_fusable,
    require_per_tensor,
    require_real,
    require_same_type,
    result_info,
)

_EXACT_ON_INTEGERS = (ActivationFunction.ABS, ActivationFunction.SQUARE)
_STEP_FUNCTIONS = (ActivationFunction.FLOOR, ActivationFunction.CEIL)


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


class CompareKind(enum.Enum):
    EQUAL = "equal"
    GREATER = "greater"
    LESS = "less"


@dataclass(frozen=True, eq=False, repr=False)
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


@dataclass(frozen=True, eq=False, repr=False)
class Binary(CoreOperator):
    """`activation(left <kind> right)`, broadcast as in NumPy. NaN passes through MIN and MAX."""

    kind: BinaryKind
    activation: ActivationInfo = IDENTITY
    quantization: QuantizationInfo | None = None

    operands = ("left operand", "right operand")
    is_elementwise = takes_epilogue = requantizes = True

    @property
    def is_step(self) -> bool:
        return self.kind is BinaryKind.FLOOR_DIV

    @property
    def kind_name(self) -> str:
        return self.kind.value.title().replace("_", "")

    def _infer(self, left: TensorInfo, right: TensorInfo) -> TensorInfo:
        require_same_type(left, right, "the operands")
        if left.data_type is DataType.BOOL and self.kind not in (BinaryKind.MIN, BinaryKind.MAX):
            raise DataTypeError(f"{self.kind.value} takes no BOOL operands")
        require_per_tensor(left)
        require_per_tensor(right)
        require_fusable(self.activation, left)
        return result_info(left, broadcast(left.shape, right.shape), self.quantization)


@dataclass(frozen=True, eq=False, repr=False)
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


@dataclass(frozen=True, eq=False, repr=False)
class Where(CoreOperator):
    operands = ("condition", "value if true", "value if false")
    is_heavy = False
    is_elementwise = True

    def _infer(self, condition: TensorInfo, chosen: TensorInfo, otherwise: TensorInfo) -> TensorInfo:
        if condition.data_type is not DataType.BOOL:
            raise DataTypeError(f"the condition must be BOOL, not {condition.data_type.name}")
        _require_alike(chosen, otherwise)
        return chosen.with_shape(broadcast(condition.shape, chosen.shape, otherwise.shape))


@dataclass(frozen=True, eq=False, repr=False)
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


def _require_alike(first: TensorInfo, second: TensorInfo) -> None:
    require_same_type(first, second, "the operands")
    require_per_tensor(first)
    if first.quantization != second.quantization:
        raise DataTypeError(f"the operands must be quantized alike, not {first.quantization} and {second.quantization}")
