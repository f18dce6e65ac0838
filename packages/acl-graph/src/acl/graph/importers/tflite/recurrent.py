"""Recurrent layers. Their states are variable tensors, and their hybrid and 8-bit forms run in float."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from acl.core import DataType, ModelError, ShapeError, UnsupportedError, Value, ops
from acl.core.ops import CompareKind, ReduceKind
from acl.core.ops.recurrent import Cell, Coupling, Direction

from .linear import signed_weights
from .records import TensorRecord
from .rules import Call, rule, shape_of

_GATES = 0, 3, 1, 2  # the file's order is input, forget, candidate, output; this picks the core operator's
_PEEPHOLES = 0, 2, 1
_NORMED_STEP = 2**-10  # of a normalized sum in an integer LSTM
_INTEGER_LSTM_INTERMEDIATES = 5  # the sums of the four gates, and what is projected


class _Places(NamedTuple):
    """Where one direction's operands start among the inputs."""

    weights: int
    states: int
    extra_weights: int | None = None  # for the auxiliary input
    norms: int | None = None
    backward: bool = False


@rule("LSTM", 24, "LSTM", states=(18, 19))
def lstm_step(call: Call) -> list[Value]:
    if call.options["KernelType"]:
        raise UnsupportedError("the kernel type BASIC is not supported")
    sequence, *states = _lstm(call, _one_step(call), None, _Places(1, 18, norms=20))
    return _declared(call, [call.emit.squeeze(sequence, [0]), *states])


@rule("UNIDIRECTIONAL_SEQUENCE_LSTM", 24, "UnidirectionalSequenceLSTM", states=(18, 19))
def lstm(call: Call) -> list[Value]:
    sequence, *states = _lstm(call, _sequence(call, 0), None, _Places(1, 18, norms=20))
    return _declared(call, [_swapped(call, sequence), *states])


@rule("BIDIRECTIONAL_SEQUENCE_LSTM", 48, "BidirectionalSequenceLSTM", states=(35, 36, 37, 38))
def lstm_both_ways(call: Call) -> list[Value]:
    forward, backward, extra = _sources(call, 39, is_weighted=call.optional(41) is not None)
    ahead = _lstm(call, forward, extra, _Places(1, 35, 40))
    return _both_ways(call, ahead, _lstm(call, backward, extra, _Places(18, 37, 44, backward=True)))


@rule("RNN", 5, "RNN", states=(4,))
def rnn_step(call: Call) -> list[Value]:
    sequence, state = _rnn(call, _one_step(call), None, _Places(1, 4))
    return _declared(call, [call.emit.squeeze(sequence, [0]), state])


@rule("UNIDIRECTIONAL_SEQUENCE_RNN", 5, "SequenceRNN", states=(4,))
def rnn(call: Call) -> list[Value]:
    sequence, state = _rnn(call, _sequence(call, 0), None, _Places(1, 4))
    return _declared(call, [_swapped(call, sequence), state])


@rule("BIDIRECTIONAL_SEQUENCE_RNN", 12, "BidirectionalSequenceRNN", states=(4, 8))
def rnn_both_ways(call: Call) -> list[Value]:
    forward, backward, extra = _sources(call, 9, is_weighted=call.optional(10) is not None)
    ahead = _rnn(call, forward, extra, _Places(1, 4, 10))
    return _both_ways(call, ahead, _rnn(call, backward, extra, _Places(5, 8, 11, backward=True)))


@rule("SVDF", 5, "SVDF", states=(4,))
def svdf(call: Call) -> list[Value]:
    """Each filter keeps its latest responses, and weighs them by their age. `Rank` filters add up to one unit."""
    emit, rank = call.emit, call.options["Rank"]
    (batch, _), (filters, memory) = shape_of(call[0], 2), shape_of(call[2], 2, "the weights in time")
    if rank < 1 or filters % rank or memory < 1:
        raise ShapeError(f"weights in time of shape {call[2].shape} do not fit the rank {rank}")
    newest = emit.unsqueeze(emit(ops.Dense(), _real(call, 0), _real(call, 1)), [2])
    older = emit.slice(emit.reshape(_real(call, 4), (batch, filters, memory)), {2: slice(1, memory)})
    history = emit.concatenate([older, newest], 2)
    terms = emit.reshape(emit.multiply(history, _real(call, 2)), (batch, filters // rank, rank * memory))
    total = emit.reduce(ReduceKind.SUM, terms, [2], keep_axes=False)
    total = emit.add(total, call.real_bias(3, 4, 2)) if call.optional(3) else total
    return _declared(call, [call.activate(total), emit.reshape(history, call[4].shape)])


def _rnn(call: Call, source: Value, extra: Value | None, at: _Places) -> list[Value]:
    emit = call.emit
    sums = emit(ops.Dense(), source, _real(call, at.weights), call.real_bias(at.weights + 2, 0, at.weights))
    if extra and at.extra_weights:
        sums = emit.add(sums, emit(ops.Dense(), extra, _real(call, at.extra_weights)))
    op = ops.Recurrent(Cell.RNN, (Direction(at.backward, candidate=call.activation),))
    return _recur(call, op, sums, {"weights": _real(call, at.weights + 1), "state": _real(call, at.states)})


def _lstm(call: Call, source: Value, extra: Value | None, at: _Places) -> list[Value]:
    emit, first, is_coupled = call.emit, at.weights, call.optional(at.weights) is None
    intermediates = call.operator.intermediates
    if len(intermediates) > _INTEGER_LSTM_INTERMEDIATES:
        raise UnsupportedError("an LSTM with 8-bit gates is not supported")
    # A missing input gate borrows the forget gate's operands. Its sums are not used.
    gates, peepholes = ([gate or int(is_coupled) for gate in order] for order in (_GATES, _PEEPHOLES))

    def stacked(start: int, order: Sequence[int] = gates) -> Value:
        return emit.concatenate([_real(call, start + gate) for gate in order], 0)

    recurrent = [_real(call, first + 4 + gate) for gate in gates]
    operands = {
        "weights": emit.concatenate([_diagonal(call, each) if each.info.rank == 1 else each for each in recurrent], 0),
        "state": _real(call, at.states),
        "cell state": _real(call, at.states + 1),
    }
    if call.optional(first + 9):
        operands["peepholes"] = stacked(first + 8, peepholes)
    if at.norms and call.optional(at.norms + 1):
        offsets = [call.real_bias(first + 11 + gate, at.norms + gate, times=_NORMED_STEP) for gate in gates]
        operands |= {"norm scales": stacked(at.norms), "norm offsets": emit.concatenate(offsets, 0)}
        bias = None
    else:
        bias = emit.concatenate([call.real_bias(first + 11 + gate, 0, first + gate) for gate in gates], 0)
    if call.optional(first + 15):
        operands["projection"] = _real(call, first + 15)
    if call.optional(first + 15) and call.optional(first + 16):
        hidden = intermediates[-1].quantization if intermediates else None
        operands["projection bias"] = call.real_bias(first + 16, first + 15, times=hidden.scale if hidden else 1)
    sums = emit(ops.Dense(), source, stacked(first), bias)
    if extra and at.extra_weights:
        sums = emit.add(sums, emit(ops.Dense(), extra, stacked(at.extra_weights)))
    op = ops.Recurrent(
        Cell.LSTM,
        (Direction(at.backward, candidate=call.activation, output=call.activation),),
        cell_clip=min(call.options["CellClip"] or math.inf, _largest(call.operator.inputs[at.states + 1])),
        projection_clip=call.options["ProjClip"] or math.inf,
        coupling=Coupling.INPUT_FROM_FORGET if is_coupled else Coupling.NONE,
    )
    return _recur(call, op, sums, operands)


def _recur(call: Call, op: ops.Recurrent, sums: Value, operands: dict[str, Value]) -> list[Value]:
    """The states of all steps, and the last ones. The core operator has an axis for its directions."""
    emit, batch = call.emit, sums.shape[1]
    states = {name: operands[name] for name in ("state", "cell state") if name in operands}
    operands = operands | {name: emit.reshape_to_fit(state, (batch, -1)) for name, state in states.items()}
    inputs = [emit.unsqueeze(operands[name], [0]) if name in operands else None for name in op.operands[1:]]
    sequence, *last = emit.several(op, emit.unsqueeze(sums, [2]), *inputs)
    return [emit.squeeze(sequence, [2]), *(emit.reshape(new, old.shape) for new, old in zip(last, states.values()))]


def _sources(call: Call, index: int, is_weighted: bool) -> tuple[Value, Value, Value | None]:
    """Each direction's input, and the one that both add. An auxiliary input without weights goes backward."""
    source, extra = _sequence(call, 0), call.optional(index) and _sequence(call, index)
    return (source, source, extra) if is_weighted else (source, extra or source, None)


def _both_ways(call: Call, ahead: list[Value], back: list[Value]) -> list[Value]:
    sequences = [_swapped(call, ahead[0]), _swapped(call, back[0])]
    merged = [call.emit.concatenate(sequences, 2)] if call.options["MergeOutputs"] else sequences
    return _declared(call, [*merged, *ahead[1:], *back[1:]])


def _one_step(call: Call) -> Value:
    return call.emit.reshape(_real(call, 0), (1, *shape_of(call[0], 2)))


def _sequence(call: Call, index: int) -> Value:
    shape_of(call[index], 3)
    return _swapped(call, _real(call, index))


def _swapped(call: Call, sequence: Value) -> Value:
    """Between the file's order of the axes and the one that has time first."""
    return sequence if call.options["TimeMajor"] else call.emit.transpose(sequence, (1, 0, 2))


def _largest(state: TensorRecord | None) -> float:
    """An INT16 cell state saturates in each step."""
    return state.wide_quantization.scale * 2**15 if state and state.wide_quantization else math.inf


def _diagonal(call: Call, vector: Value) -> Value:
    emit, places = call.emit, call.emit.indices(vector.shape[0])
    return emit.where(emit.compare(CompareKind.EQUAL, emit.unsqueeze(places, [1]), places), vector, call.zero(vector))


def _real(call: Call, index: int) -> Value:
    if not (call[index].data_type.is_float or call[index].data_type.is_quantized):
        raise ModelError(f"input {index} must be floats or have a scale, but is {call[index].data_type.name}")
    return call.emit.cast(signed_weights(call, call[index]), DataType.F32)


def _declared(call: Call, results: list[Value]) -> list[Value]:
    if len(results) != len(call.operator.outputs):
        raise ModelError("the file lists another number of outputs than it has")
    pairs = zip(results, call.operator.outputs)
    return [call.emit.cast(value, tensor.data_type or DataType.F32, tensor.quantization) for value, tensor in pairs]
