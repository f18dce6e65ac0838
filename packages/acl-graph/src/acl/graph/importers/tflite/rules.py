"""The table of operators, and what each one's lowering is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from acl.core import ActivationInfo, DataType, ModelError, QuantizationInfo, ShapeError, UnsupportedError, Value, limits
from acl.core.activation import IDENTITY
from acl.core.types import Shape

from ..emitter import Emitter
from ..operands import free_sizes, integers
from . import schema
from .records import OperatorRecord

ANY = limits.MAX_NODES  # as a count of operands

_FUSED_ACTIVATIONS = {
    schema.NONE: IDENTITY,
    schema.RELU: ActivationInfo("relu"),
    schema.RELU_N1_TO_1: ActivationInfo.clamp(-1, 1),
    schema.RELU6: ActivationInfo("relu6"),
    schema.TANH: ActivationInfo.tanh(),
}


class Call:
    """One operator of the file, with inputs whose shapes are known. `call[index]` is an input that must be there."""

    def __init__(
        self, emit: Emitter, operator: OperatorRecord, inputs: Sequence[Value | None], findings: Sequence[Value] = ()
    ) -> None:
        self.emit = emit
        self.operator = operator
        self.inputs = inputs
        self.findings = findings  # of the rule's survey
        self.options = operator.options

    def __getitem__(self, index: int) -> Value:
        value = self.optional(index)
        if value is None:
            raise ModelError(f"input {index} is missing")
        return value

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def real(self, index: int) -> Value:
        """An input for an operator that takes no plain integers. Bytes without a scale stand for themselves."""
        is_bytes = self[index].data_type in (DataType.U8, DataType.S8)
        return self.emit.as_quantized(self[index], QuantizationInfo(1.0)) if is_bytes else self[index]

    def real_bias(self, index: int, *factors: int, times: float = 1) -> Value:
        """A bias as F32. One of integers counts in steps of the product of the scales of the inputs `factors`."""
        bias = self.emit.cast(self.emit.reshape(self[index], (self[index].info.size,)), DataType.F32)
        if not self[index].data_type.is_integer:
            return bias
        step = np.float64(times)
        for factor in factors:
            tensor = self.operator.inputs[factor]
            quantization = tensor and (tensor.quantization or tensor.wide_quantization)
            if not quantization:
                raise ModelError(f"input {index} is a bias of integers, but input {factor} has no scale")
            step = step * np.array(quantization.scales)
        return self.emit.multiply(bias, self.emit.constant(step, DataType.F32))

    def indices(self, index: int) -> Value:
        return self.emit.cast(self[index], DataType.S32) if self[index].data_type is DataType.S16 else self[index]

    def stored_scalar(self, index: int) -> Value:
        return self.emit.reshape(self.emit.as_stored(self[index]), ())

    def zero(self, model: Value) -> Value:
        return self.emit.like(0, model)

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
        number = self.options.get("FusedActivationFunction", schema.NONE)
        if number not in _FUSED_ACTIVATIONS:
            name = "SIGN_BIT" if number == schema.SIGN_BIT else number
            raise UnsupportedError(f"the fused activation {name} is not supported")
        return _FUSED_ACTIVATIONS[number]

    def integers(self, index: int, count: int | None = None) -> tuple[int, ...]:
        return integers(self[index], f"input {index}", count)

    def sizes(self, index: int, count: int | None = None) -> tuple[int, ...]:
        return free_sizes(self[index], f"input {index}", count)

    def pairs(self, index: int, count: int) -> tuple[tuple[int, int], ...]:
        numbers = self.sizes(index, 2 * count)
        return tuple(zip(numbers[::2], numbers[1::2]))

    def as_output(self, value: Value) -> Value:
        """The same real numbers in the type of the first output."""
        return self.emit.cast(value, self.output_type, self.quantization)

    def activate(self, value: Value) -> Value:
        """Applies the fused activation, for operators that have no epilogue."""
        return value if self.activation.is_identity else self.emit.apply(self.activation, value)


Lowering = Callable[[Call], Value | Sequence[Value]]
L = TypeVar("L", bound=Lowering)


class Survey(NamedTuple):
    """A first step for an operator whose output's size depends on its data. Planning runs it before it goes on."""

    lower: Lowering
    findings: int  # how many values it gives


class Rule(NamedTuple):
    lower: Lowering
    most_inputs: int
    options: str  # its name in `schema.OPTIONS`, if it has any
    survey: Survey | None
    states: tuple[int, ...]  # the inputs that it updates. Their new values follow its outputs


RULES: dict[str, Rule] = {}


def rule(
    kind: str, most_inputs: int, options: str = "", survey: Survey | None = None, states: tuple[int, ...] = ()
) -> Callable[[L], L]:
    """Registers the lowering of an operator, which is given the fields of the table `options`."""

    def register(lower: L) -> L:
        RULES[kind] = Rule(lower, most_inputs, options, survey, states)
        return lower

    return register


def listed(lowered: Value | Sequence[Value]) -> Sequence[Value]:
    return [lowered] if isinstance(lowered, Value) else lowered


def shape_of(value: Value, rank: int, what: str = "the input") -> Shape:
    if value.info.rank != rank:
        raise ShapeError(f"{what} must have {rank} axes, not shape {value.shape}")
    return value.shape
