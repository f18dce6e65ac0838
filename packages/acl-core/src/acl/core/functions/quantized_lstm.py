"""One step of an LSTM with 8-bit weights and states, and a 16-bit cell."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from .. import ops
from ..activation import ActivationInfo
from ..errors import DataTypeError
from ..ir.program import Value
from ..types import DataType, QuantizationInfo
from .arguments import positive, several
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options
from .recurrent import GATES, PLAIN_LSTM, LSTMParams, bias_name, gates_of, lstm_operands, lstm_step, projected
from .terms import Term

_NORM_SCALE = 2**-12
_NORM_BIAS_SCALE = 2**-10  # in units of the norm's weights


def quantized_lstm(
    layer: Layer,
    src: Operand,
    input_to_forget_weights: Operand,
    input_to_cell_weights: Operand,
    input_to_output_weights: Operand,
    recurrent_to_forget_weights: Operand,
    recurrent_to_cell_weights: Operand,
    recurrent_to_output_weights: Operand,
    forget_gate_bias: Operand,
    cell_bias: Operand,
    output_gate_bias: Operand,
    cell_state_in: Operand,
    output_state_in: Operand,
    cell_state_out: Operand | None,
    output_state_out: Operand | None,
    dst: Operand | None,
    lstm_params: LSTMParams = PLAIN_LSTM,
    **options: Unpack[Options],
) -> None:
    (source, state, cell_state), weights = lstm_operands(
        layer,
        (src, output_state_in, cell_state_in),
        (input_to_forget_weights, input_to_cell_weights, input_to_output_weights),
        (recurrent_to_forget_weights, recurrent_to_cell_weights, recurrent_to_output_weights),
        (forget_gate_bias, cell_bias, output_gate_bias),
        lstm_params,
    )
    _require_type(cell_state, DataType.S16, DataType.F32)
    of_state = _quantization(state)
    of_hidden = of_state
    if lstm_params.hidden_state_scale is not None:
        scale = positive(lstm_params.hidden_state_scale, "hidden_state_scale")
        of_hidden = QuantizationInfo(scale, lstm_params.hidden_state_zero)
    real = _real_weights(layer, weights, lstm_params, _quantization(source).scale, of_hidden.scale)
    scales = dict(zip(GATES, several(lstm_params.intermediate_scales, "intermediate_scales", positive, 4)))
    scales |= {"norm": _NORM_SCALE, "state": positive(lstm_params.cell_state_scale, "cell_state_scale")}

    gates, units, is_short = gates_of(weights), cell_state.shape[1], cell_state.data_type is DataType.S16

    def stored(term: Term, name: str) -> Term:
        return _as_short(term * (1 / scales[name])) * scales[name]

    def products(value: Value, origin: str) -> Term:
        """Those of all gates, each in steps of its own scale."""
        first, *others = (real[f"{origin}_to_{gate}_weights"] / scales[gate] for gate in gates)
        return _as_short(Term.real(layer, value).through(ops.Dense(), first.through(ops.Concat(0), *others)))

    both = (products(source, "input") + products(state, "recurrent")) * np.repeat([scales[x] for x in gates], units)
    sums = {gate: both.columns(index * units, (index + 1) * units) for index, gate in enumerate(gates)}
    cell = Term.real(layer, cell_state) * scales["state"] if is_short else Term(layer, cell_state)
    hidden, kept = lstm_step(sums, cell, real, ActivationInfo.tanh(), lstm_params.cell_clip, stored)

    output = layer.converted(hidden.value, state.data_type, of_hidden)
    if "projection_weights" in weights:
        hidden = projected(Term.real(layer, output), real, lstm_params.projection_clip)
        output = layer.converted(hidden.value, state.data_type, of_state)
    elif of_hidden != of_state:  # the integers pass as they are
        output = layer.add(ops.Reinterpret(state.data_type, of_state), output)
    cell = _as_short(kept["cell"] / scales["state"]).to(DataType.S16) if is_short else kept["cell"]
    layer.store_as_it_is(cell.value, cell_state_out, "cell_state_out")
    layer.store_as_it_is(output, output_state_out, "output_state_out")
    layer.store(output, dst)


class QLSTMLayer(Function):
    """One step of an LSTM whose input, output state and matrices have 8 bits, with S32 biases.

    The cell state, peepholes and norms' weights are S16, with their scales in `lstm_params`. The cell state may also be
    F32, for its real values. The step is computed in F32, and rounded wherever the integer form stores a result.
    """

    validate = Validate(quantized_lstm)
    configure = Configure(quantized_lstm)


def _as_short(levels: Term) -> Term:
    return levels.rounded().clamped(-(2**15), 2**15 - 1)


def _real_weights(
    layer: Layer, weights: dict[str, Value], params: LSTMParams, input_scale: float, hidden_scale: float
) -> dict[str, Term]:
    peepholes = [f"cell_to_{gate}_weights" for gate in GATES if gate != "cell"]
    norms = [f"{gate}_layer_norm_weights" for gate in GATES]
    scales = dict(zip(peepholes, several(params.peephole_scales, "peephole_scales", positive, 3)))
    scales.update(zip(norms, several(params.layer_norm_scales, "layer_norm_scales", positive, 4)))
    for gate, norm in zip(GATES, norms):
        if matrix := weights.get(f"input_to_{gate}_weights"):
            of_products = input_scale * _quantization(matrix).scale
            scales[bias_name(gate)] = scales[norm] * _NORM_BIAS_SCALE if norm in weights else of_products
    if matrix := weights.get("projection_weights"):
        scales["projection_bias"] = hidden_scale * _quantization(matrix).scale
    real = {}
    for name, value in weights.items():
        if name in scales:
            _require_type(value, DataType.S32 if name.endswith("bias") else DataType.S16)
            real[name] = Term.real(layer, value) * scales[name]
        else:
            _quantization(value)
            real[name] = Term.real(layer, value)
    return real


def _quantization(value: Value) -> QuantizationInfo:
    _require_type(value, DataType.QASYMM8_SIGNED, DataType.QASYMM8)
    assert value.info.quantization is not None
    if value.info.quantization.per_channel:
        raise DataTypeError(f"{value.name} must have one scale, not one for each channel")
    return value.info.quantization


def _require_type(value: Value, *allowed: DataType) -> None:
    if value.data_type not in allowed:
        names = " or ".join(data_type.name for data_type in allowed)
        raise DataTypeError(f"{value.name} must be {names}, not {value.data_type.name}")
