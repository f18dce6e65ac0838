"""The table of operators, and what each one's lowering is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import tflite

from acl.core import (
    ActivationInfo,
    DataType,
    DataTypeError,
    LimitError,
    ModelError,
    ProgramBuilder,
    QuantizationInfo,
    ShapeError,
    UnsupportedError,
    Value,
    limits,
    ops,
)
from acl.core.activation import IDENTITY
from acl.core.types import Shape

from ...graph import known
from .records import OperatorRecord

FUSED = "FusedActivationFunction"
ANY = limits.MAX_NODES  # as a count of operands

Fused = tflite.ActivationFunctionType
_FUSED_ACTIVATIONS = {
    Fused.NONE: IDENTITY,
    Fused.RELU: ActivationInfo("relu"),
    Fused.RELU_N1_TO_1: ActivationInfo.clamp(-1, 1),
    Fused.RELU6: ActivationInfo("relu6"),
    Fused.TANH: ActivationInfo.tanh(),
}


class Call:
    """One operator of the file, with inputs whose shapes are known. `call[index]` is an input that must be there."""

    def __init__(self, builder: ProgramBuilder, operator: OperatorRecord, inputs: Sequence[Value | None]) -> None:
        self.builder = builder
        self.operator = operator
        self.inputs = inputs
        self.options = operator.options

    def __getitem__(self, index: int) -> Value:
        value = self.optional(index)
        if value is None:
            raise ModelError(f"input {index} is missing")
        return value

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def all_inputs(self) -> list[Value]:
        return [self[index] for index in range(len(self.inputs))]

    @property
    def quantization(self) -> QuantizationInfo | None:
        """That of the first output."""
        return self.operator.outputs[0].quantization

    @property
    def output_type(self) -> DataType:
        data_type = self.operator.outputs[0].data_type
        assert data_type is not None
        return data_type

    @property
    def activation(self) -> ActivationInfo:
        number = self.options.get(FUSED, Fused.NONE)
        if number not in _FUSED_ACTIVATIONS:
            name = "SIGN_BIT" if number == Fused.SIGN_BIT else number
            raise UnsupportedError(f"the fused activation {name} is not supported")
        return _FUSED_ACTIVATIONS[number]

    def integers(self, index: int, count: int | None = None, most: int = limits.MAX_RANK) -> list[int]:
        """The elements of an input that holds sizes, axes or the like."""
        value = self[index]
        if value.data_type not in (DataType.S32, DataType.S64):
            raise DataTypeError(f"input {index} must be INT32 or INT64, not {value.data_type.name}")
        if count is not None and value.info.size != count:
            raise ShapeError(f"input {index} must have {count} elements, not shape {value.shape}")
        if count is None and value.info.size > most:
            raise LimitError(f"input {index} has {value.info.size} elements; the limit is {most}")
        return list(known(value).ravel().tolist())

    def pairs(self, index: int, count: int) -> tuple[tuple[int, int], ...]:
        numbers = self.integers(index, 2 * count)
        return tuple(zip(numbers[::2], numbers[1::2]))

    def add(self, op: ops.Operator, *inputs: Value | None) -> Value:
        return self.builder.add_node(op, inputs, self.operator.name)[0]

    def constant(self, data: Any) -> Value:
        return self.builder.constant(data, name=self.operator.name)

    def reshape(self, value: Value, shape: Iterable[int]) -> Value:
        shape = tuple(shape)
        return value if shape == value.shape else self.add(ops.Reshape(shape), value)

    def convert(self, value: Value, data_type: DataType, quantization: QuantizationInfo | None = None) -> Value:
        if (value.data_type, value.info.quantization) == (data_type, quantization):
            return value
        return self.add(ops.Convert(data_type, quantization), value)

    def activate(self, value: Value) -> Value:
        """Applies the fused activation, for operators that have no epilogue."""
        return value if self.activation.is_identity else self.add(ops.Activation(self.activation), value)


Lowering = Callable[[Call], Value | Sequence[Value]]


@dataclass(frozen=True)
class Rule:
    lower: Lowering
    most_inputs: int
    options: str  # the name of the schema's table
    fields: tuple[str, ...]


RULES: dict[str, Rule] = {}


def rule(kind: str, most_inputs: int, options: str = "", *fields: str) -> Callable[[Lowering], Lowering]:
    """Registers the lowering of an operator, which reads `fields` of the table `options`."""

    def register(lower: Lowering) -> Lowering:
        RULES[kind] = Rule(lower, most_inputs, options, fields)
        return lower

    return register


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} does not exist in a tensor of {rank} axes")
    return axis % rank


def shape_of(value: Value, rank: int, what: str = "the input") -> Shape:
    if value.info.rank != rank:
        raise ShapeError(f"{what} must have {rank} axes, not shape {value.shape}")
    return value.shape
