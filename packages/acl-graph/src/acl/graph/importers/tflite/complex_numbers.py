"""Complex tensors, which are held as floats with one more axis: the real part, and then the imaginary one."""

from __future__ import annotations

from collections.abc import Sequence

from acl.core import ActivationInfo, ModelError, Value, ops
from acl.core.geometry import checked_extent
from acl.core.ops import ReduceKind
from acl.core.sizes import larger, smaller

from ..emitter import Emitter
from ..operands import require_least_rank
from .rules import RULES, Call, Lowering, listed, rule

# These treat the two parts alike.
_PART_BY_PART = """
    ADD BROADCAST_TO CONCATENATION EXPAND_DIMS FILL GATHER GATHER_ND MIRROR_PAD NEG PACK PAD PADV2 RANK RESHAPE
    REVERSE_V2 SELECT SELECT_V2 SHAPE SLICE SPLIT SPLIT_V SQUEEZE STRIDED_SLICE SUB SUM TILE TRANSPOSE UNPACK
    ZEROS_LIKE
"""


@rule("RFFT2D", 2)
def transform(call: Call) -> Value:
    """The last two axes are first cut, or padded with zeros, to the transform's size."""
    emit, source = call.emit, call[0]
    require_least_rank(source, 2)
    rank, lengths = source.info.rank, [checked_extent("a length", each, 1) for each in call.integers(1, 2)]
    kept = emit.slice(source, {rank - 2 + at: slice(0, smaller(source.shape[at - 2], lengths[at])) for at in range(2)})
    padding = (*[(0, 0)] * (rank - 2), *((0, larger(size - had, 0)) for size, had in zip(lengths, kept.shape[-2:])))
    rows = emit(ops.Fourier(onesided=True), emit.unsqueeze(emit(ops.Pad(padding), kept), [-1]))
    if lengths[0] == 1:
        return rows
    swap = (*range(rank - 2), rank - 1, rank - 2, rank)
    return emit.transpose(emit(ops.Fourier(), emit.transpose(rows, swap)), swap)


@rule("REAL", 1)
def real_part(call: Call) -> Value:
    return _part(call.emit, _complex(call, 0), 0)


@rule("IMAG", 1)
def imaginary_part(call: Call) -> Value:
    return _part(call.emit, _complex(call, 0), 1)


@rule("COMPLEX_ABS", 1)
def magnitude(call: Call) -> Value:
    emit, squares = call.emit, call.emit.apply(ActivationInfo("square"), _complex(call, 0))
    return emit.apply(ActivationInfo("sqrt"), emit.reduce(ReduceKind.SUM, squares, [squares.info.rank - 1], False))


def _multiply(call: Call) -> Value:
    emit = call.emit
    a, b, c, d = (_part(emit, _complex(call, index), part) for index in range(2) for part in range(2))
    real = emit.subtract(emit.multiply(a, c), emit.multiply(b, d))
    return _paired(emit, real, emit.add(emit.multiply(a, d), emit.multiply(b, c)))


def _cast(call: Call) -> Value:
    emit, source = call.emit, call.operator.inputs[0]
    if source and source.is_complex:
        return call.as_output(call[0] if call.operator.outputs[0].is_complex else _part(emit, call[0], 0))
    real = call.as_output(emit.as_stored(call[0]))
    return _paired(emit, real, emit.broadcast(call.zero(real), real.shape))


def _part_by_part(call: Call) -> Sequence[Value]:
    emit, operator = call.emit, call.operator

    def results(part: int) -> Sequence[Value]:
        pairs = zip(call.inputs, operator.inputs)
        inputs = [
            _part(emit, value, part) if value and tensor and tensor.is_complex else value for value, tensor in pairs
        ]
        return listed(RULES[operator.kind].lower(Call(emit, operator, inputs)))

    both = zip(results(0), results(1), operator.outputs)
    return [_paired(emit, real, imaginary) if tensor.is_complex else real for real, imaginary, tensor in both]


# What takes the place of an operator's rule where an operand is complex.
ON_COMPLEX: dict[str, Lowering] = {
    **dict.fromkeys(_PART_BY_PART.split(), _part_by_part),
    **{kind: RULES[kind].lower for kind in ("RFFT2D", "REAL", "IMAG", "COMPLEX_ABS")},
    "MUL": _multiply,
    "CAST": _cast,
}


def _complex(call: Call, index: int) -> Value:
    value, tensor = call[index], call.operator.inputs[index]
    if not (tensor and tensor.is_complex):
        raise ModelError(f"input {index} must be complex, not {value.data_type.name}")
    return value


def _part(emit: Emitter, pairs: Value, part: int) -> Value:
    return emit.reshape(emit.slice(pairs, {pairs.info.rank - 1: slice(part, part + 1)}), pairs.shape[:-1])


def _paired(emit: Emitter, real: Value, imaginary: Value) -> Value:
    return emit.concatenate([emit.unsqueeze(part, [-1]) for part in (real, imaginary)], real.info.rank)
