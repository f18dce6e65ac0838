"""INT16 tensors with a scale, as in 16x8 models.

Inside a model they are held as the F32 numbers that they stand for, so their layers run on the float kernels. Each is
clamped to its range, and only a model's outputs are rounded to whole steps.
"""

from __future__ import annotations

from collections.abc import Sequence

from acl.core import ActivationInfo, DataType, Value

from ..emitter import Emitter
from .records import TensorRecord
from .rules import Call, Lowering, listed

_LOWEST, _HIGHEST = -(2**15), 2**15 - 1


def lower_in_float(lower: Lowering, call: Call) -> Sequence[Value]:
    """Applies a rule to an operator with an INT16 operand. Its 8-bit operands become floats too."""
    emit, declared = call.emit, call.operator.outputs
    inputs = [emit.cast(each, DataType.F32) if each and each.data_type.is_quantized else each for each in call.inputs]
    outputs = tuple(
        each._replace(data_type=DataType.F32, quantization=None) if each.quantization else each for each in declared
    )
    start = len(emit.builder.nodes)
    results = listed(lower(Call(emit, call.operator._replace(outputs=outputs), inputs, call.findings)))
    scales = {each.wide_quantization for each in call.operator.tensors if each.data_type is DataType.F32}
    if len(scales) == 1 and all(node.op.is_movement for node in emit.builder.nodes[start:]):
        outputs = tuple(each._replace(wide_quantization=None) for each in declared)  # nothing has left the range
    else:
        outputs = declared
    return [*(_in_range(emit, value, tensor) for value, tensor in zip(results, outputs)), *results[len(outputs) :]]


def real_of(emit: Emitter, stored: Value, tensor: TensorRecord) -> Value:
    scale, zero_point = _parameters(tensor)
    return emit.apply(ActivationInfo.linear(scale, -scale * zero_point), emit.cast(stored, DataType.F32))


def stored_of(emit: Emitter, real: Value, tensor: TensorRecord) -> Value:
    scale, zero_point = _parameters(tensor)
    steps = emit.apply(ActivationInfo("round"), emit.apply(ActivationInfo.linear(1 / scale, zero_point), real))
    return emit.cast(emit.apply(ActivationInfo.clamp(_LOWEST, _HIGHEST), steps), DataType.S16)


def _in_range(emit: Emitter, real: Value, tensor: TensorRecord) -> Value:
    if tensor.quantization and tensor.data_type:
        return emit.cast(real, tensor.data_type, tensor.quantization)
    if not tensor.is_scaled_int16 or not real.data_type.is_float:
        return real
    scale, zero_point = _parameters(tensor)
    return emit.apply(ActivationInfo.clamp(scale * (_LOWEST - zero_point), scale * (_HIGHEST - zero_point)), real)


def _parameters(tensor: TensorRecord) -> tuple[float, int]:
    assert tensor.wide_quantization is not None
    return tensor.wide_quantization.scale, tensor.wide_quantization.zero_point
