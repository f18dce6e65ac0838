"""Cases for recurrent layers. Their states are variable tensors."""

import itertools

import numpy as np

from ..flatbuffer import Op, Tensor, constant, options
from .making import F32, I8, I16, I32, NONE, RELU, RELU6, TANH, cases

BATCH, STEPS, INPUTS, UNITS, PROJECTED = 2, 5, 6, 7, 4


def state(*shape, **fields):
    return Tensor(shape=shape, fields={"isVariable": True}, **fields)


def sequence(make, time_major, width=INPUTS):
    return make.input((STEPS, BATCH, width) if time_major else (BATCH, STEPS, width), -1, 1)


def lstm_operands(make, parts):
    """The 17 weights of one direction, its two states, and the four scales of its norms."""
    width = PROJECTED if "projection" in parts else UNITS

    def per_gate(shape, count=4, given=True):
        present = [given and (gate > 0 or "coupled" not in parts) for gate in range(count)]
        return [make.constant(shape, -0.7, 0.7) if each else None for each in present]

    weights = [*per_gate((UNITS, INPUTS)), *per_gate((UNITS,) if "diagonal" in parts else (UNITS, width))]
    weights += [*per_gate((UNITS,), 3, "peepholes" in parts), *per_gate((UNITS,))]
    weights += [make.constant(shape, -1, 1) if "projection" in parts else None for shape in [(width, UNITS), (width,)]]
    return weights, [state(BATCH, width), state(BATCH, UNITS)], per_gate((UNITS,), 4, "norm" in parts)


@cases([F32], *[(parts, False) for parts in ["plain", "coupled+peepholes", "projection", "norm", "diagonal"]])
@cases([F32], ("peepholes+projection+norm", True, 0.4), ("coupled+norm", True, 0, RELU6), ("projection", None, 0.4))
def lstm(make, parts, time_major, clip=0, activation=TANH):
    weights, states, norms = lstm_operands(make, parts)
    fields = {"fusedActivationFunction": activation, "cellClip": clip, "projClip": clip}
    if time_major is None:
        return Op(
            "LSTM", [make.input((BATCH, INPUTS)), *weights, *states, *norms], [Tensor()], options("LSTM", **fields)
        )
    table = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **fields)
    table.diagonalRecurrentTensors = "diagonal" in parts
    return Op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", [sequence(make, time_major), *weights, *states, *norms], [Tensor()], table
    )


# LiteRT misplaces an LSTM's states where the batch comes first and the outputs are merged.
BOTH_WAYS = (False, False, "alone"), (True, False, "weighted"), (True, True, "backward")


@cases([F32], *BOTH_WAYS)
def lstm_both_ways(make, time_major, merged, auxiliary):
    ahead, back = lstm_operands(make, "peepholes"), lstm_operands(make, "peepholes")
    extra = None if auxiliary == "alone" else sequence(make, time_major)
    extra_weights = [make.constant((UNITS, INPUTS), -1, 1) if auxiliary == "weighted" else None for _ in range(8)]
    inputs = [sequence(make, time_major), *ahead[0], *back[0], *ahead[1], *back[1], extra, *extra_weights]
    table = options(
        "BidirectionalSequenceLSTM", fusedActivationFunction=TANH, timeMajor=time_major, mergeOutputs=merged
    )
    return Op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, [Tensor() for _ in range(2 - merged)], table)


def rnn_operands(make):
    return [
        *(make.constant(shape, -0.5, 0.5) for shape in [(UNITS, INPUTS), (UNITS, UNITS), (UNITS,)]),
        state(BATCH, UNITS),
    ]


@cases([F32], (False, TANH), (True, RELU), (None, NONE))
def rnn(make, time_major, activation):
    if time_major is None:
        table = options("RNN", fusedActivationFunction=activation)
        return Op("RNN", [make.input((BATCH, INPUTS)), *rnn_operands(make)], [Tensor()], table)
    table = options("SequenceRNN", timeMajor=time_major, fusedActivationFunction=activation)
    return Op("UNIDIRECTIONAL_SEQUENCE_RNN", [sequence(make, time_major), *rnn_operands(make)], [Tensor()], table)


@cases([F32])
def rnn_of_a_half_model(make):
    op, start = rnn(make, False, TANH), constant(make.random.normal(size=(BATCH, UNITS)), np.float16)
    return [Op("DEQUANTIZE", [start], op.inputs[-1:]), op]


@cases([F32], *BOTH_WAYS)
def rnn_both_ways(make, time_major, merged, auxiliary):
    extra = None if auxiliary == "alone" else sequence(make, time_major)
    extra_weights = [make.constant((UNITS, INPUTS), -1, 1) if auxiliary == "weighted" else None for _ in range(2)]
    inputs = [sequence(make, time_major), *rnn_operands(make), *rnn_operands(make), extra, *extra_weights]
    table = options("BidirectionalSequenceRNN", fusedActivationFunction=TANH, timeMajor=time_major, mergeOutputs=merged)
    return Op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, [Tensor() for _ in range(2 - merged)], table)


def scaled(make, dtype, shape, scale, bound):
    return Tensor(dtype, scale, data=np.rint(make.random.uniform(-bound, bound, shape) / scale).astype(dtype))


@cases([F32], *itertools.product([1, 2], [NONE, RELU]))
@cases([I8], (2, RELU))
def svdf(make, rank, activation):
    source, filters, memory = make.input((BATCH, INPUTS), -1, 1), UNITS * rank, 3
    if make.is_quantized:
        in_time, bias = scaled(make, I16, (filters, memory), 2**-14, 1), scaled(make, I32, (UNITS,), 2**-26, 1)
        history = state(BATCH, memory * filters, dtype=I16, scale=2**-12)
    else:
        in_time, bias, history = (
            make.constant((filters, memory)),
            make.constant((UNITS,)),
            state(BATCH, memory * filters),
        )
    inputs = [source, make.weights((filters, INPUTS)), in_time, bias, history]
    return Op("SVDF", inputs, [make.output(0, 2)], options("SVDF", rank=rank, fusedActivationFunction=activation))


@cases([I8], ("plain",), ("coupled+projection",), ("norm+peepholes",), ("plain", 2**-15))
def integer_lstm(make, parts, cell_scale=2**-11):
    """Each weight takes the type and the scale that TensorFlow's converter gives it."""
    source, output, hidden = sequence(make, False), make.output(-1, 1), make.output(-1, 1)
    output = make.output(-3, 3) if "projection" in parts else output
    weights, (last, cell), norms = lstm_operands(make, parts)
    gate_bias = 2**-24 if "norm" in parts else source.scale * 2**-7
    forms = (
        [(I8, 2**-7)] * 8 + [(I16, 2**-15)] * 3 + [(I32, gate_bias)] * 4 + [(I8, 2**-7), (I32, hidden.scale * 2**-7)]
    )
    forms += [(I16, 2**-14)] * 4
    stored = [
        each and scaled(make, form[0], each.data.shape, form[1], 0.7) for each, form in zip(weights + norms, forms)
    ]
    last.dtype, last.scale, last.zero_point, cell.dtype, cell.scale = (
        I8,
        output.scale,
        output.zero_point,
        I16,
        cell_scale,
    )
    table = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    op = Op("UNIDIRECTIONAL_SEQUENCE_LSTM", [source, *stored[:17], last, cell, *stored[17:]], [output], table)
    op.intermediates = [*(Tensor(I16, 2**-12) for _ in range(4)), hidden]
    return op
