"""Turns an operator's record into the operations that apply its rule."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from acl.core import ModelError, ProgramBuilder, UnsupportedError, Value, ops

from ...graph import Operation
from ..emitter import Emitter, translating
from . import detection, elementwise, indexing, linear, logic, pieces, random, recurrent, reduction, shapes  # noqa: F401 (they fill RULES)
from .complex_numbers import ON_COMPLEX
from .int16 import lower_in_float
from .records import OperatorRecord, TensorRecord
from .rules import RULES, Call, Lowering, listed
from .soft_suppression import is_soft, soft_suppression


def operations_of(operator: OperatorRecord) -> list[Operation]:
    name, kind, survey = operator.name, operator.kind.removeprefix("custom "), RULES[operator.kind].survey
    inputs = tuple("" if tensor is None else tensor.name for tensor in operator.inputs)
    outputs = tuple(tensor.name for tensor in operator.outputs)
    if is_soft(operator):
        return soft_suppression(name, inputs, outputs)
    lower = functools.partial(_lower, operator)
    if survey is None:
        return [Operation(name, kind, inputs, outputs, lower)]
    findings = tuple(f"{name} (finding {index})" for index in range(survey.findings))
    return [
        Operation(f"{name} (survey)", kind, inputs, findings, functools.partial(_survey, survey.lower, operator)),
        Operation(name, kind, inputs + findings, outputs, lower),
    ]


def relabelling(operator: OperatorRecord, source: str, result: TensorRecord) -> Operation:
    """Gives the stored values of `source` the name and the scale of `result`."""

    def lower(builder: ProgramBuilder, inputs: Sequence[Value | None]) -> list[Value]:
        return [_as_declared(Emitter(builder, ()), value, result) for value in inputs if value]

    return Operation(result.name, operator.kind, (source,), (result.name,), lower)


def _survey(
    lower: Lowering, operator: OperatorRecord, builder: ProgramBuilder, inputs: Sequence[Value | None]
) -> Sequence[Value]:
    with translating():
        return listed(lower(Call(Emitter(builder, ()), operator, inputs)))


def _lower(operator: OperatorRecord, builder: ProgramBuilder, inputs: Sequence[Value | None]) -> list[Value]:
    emit, count = Emitter(builder, [tensor.name for tensor in operator.outputs]), len(operator.inputs)
    call = Call(emit, operator, inputs[:count], list(filter(None, inputs[count:])))
    with translating():
        results = listed(_lowering_of(operator)(call))
        if len(results) != len(operator.outputs):
            raise ModelError(f"it has {len(results)} outputs, but the file lists {len(operator.outputs)}")
        return [_as_declared(emit, value, tensor) for value, tensor in zip(results, operator.outputs)]


def _lowering_of(operator: OperatorRecord) -> Lowering:
    if operator.is_complex:
        return ON_COMPLEX[operator.kind]
    if any(tensor.is_scaled_int16 for tensor in operator.tensors):
        return functools.partial(lower_in_float, RULES[operator.kind].lower)
    return RULES[operator.kind].lower


def _as_declared(emit: Emitter, value: Value, tensor: TensorRecord) -> Value:
    """TFLite's operators that move or pool elements keep the stored integers, whatever scale the output declares."""
    assert tensor.data_type is not None
    if value.info.dtype != tensor.data_type.dtype:
        raise UnsupportedError(f"an output of type {tensor.type_name} from {value.data_type.name} is not supported")
    if value.info.quantization == tensor.quantization:
        return value
    return emit(ops.Reinterpret(tensor.data_type, tensor.quantization), value)
