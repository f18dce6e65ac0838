"""One step of a plain recurrent layer, and of an LSTM."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Unpack

from .. import ops
from ..activation import ActivationInfo
from ..errors import ArgumentError, ShapeError
from ..ir.program import Value
from ..ops.base import require_float, require_same_type
from .arguments import ActivationLike, expect, finite
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options
from .terms import Term, require_shape

GATES = "input", "forget", "cell", "output"
_NORM_EPSILON = 1e-8


@dataclass(frozen=True, eq=False, kw_only=True)
class LSTMParams:
    """The optional parts of an LSTM. Without weights for the input gate, that is one minus the forget gate (CIFG)."""

    input_to_input_weights: Operand | None = None
    recurrent_to_input_weights: Operand | None = None
    input_gate_bias: Operand | None = None
    cell_to_input_weights: Operand | None = None
    cell_to_forget_weights: Operand | None = None
    cell_to_output_weights: Operand | None = None
    projection_weights: Operand | None = None
    projection_bias: Operand | None = None
    input_layer_norm_weights: Operand | None = None
    forget_layer_norm_weights: Operand | None = None
    cell_layer_norm_weights: Operand | None = None
    output_layer_norm_weights: Operand | None = None
    cell_clip: float = 0  # 0 clips nothing
    projection_clip: float = 0
    # Only `QLSTMLayer` reads the rest. Each sequence is one number, or one for each gate that can have such a tensor.
    intermediate_scales: float | Sequence[float] = 2**-12  # of the sums of the input, forget, cell and output gates
    hidden_state_zero: int = 0
    hidden_state_scale: float | None = None  # None takes this and the zero point from the output state
    cell_state_scale: float = 2**-11
    peephole_scales: float | Sequence[float] = 2**-15
    layer_norm_scales: float | Sequence[float] = 2**-15


PLAIN_LSTM = LSTMParams()


def recurrence(
    layer: Layer,
    src: Operand,
    weights: Operand,
    recurrent_weights: Operand,
    bias: Operand | None,
    hidden_state: Operand,
    dst: Operand | None,
    activation: ActivationLike,
    **options: Unpack[Options],
) -> None:
    source, state = layer.source("src", src), layer.source("hidden_state", hidden_state)
    require_float(source.info, "src")
    require_same_type(source.info, state.info, "src and hidden_state")
    require_shape(source, "(batch, inputs)", None, None)
    require_shape(state, "(batch, units)", source.shape[0], None)
    forward, back = layer.parameter("weights", weights), layer.parameter("recurrent_weights", recurrent_weights)
    require_shape(forward, "(units, inputs)", state.shape[1], source.shape[1])
    require_shape(back, "(units, units)", state.shape[1], state.shape[1])
    matrix = layer.add(ops.Concat(1), forward, layer.add(ops.Transpose((1, 0)), back))
    op = ops.Dense(activation=ActivationInfo.of(activation))
    result = layer.add(op, layer.add(ops.Concat(1), source, state), matrix, layer.optional("bias", bias))
    layer.store(result, hidden_state, "hidden_state")
    layer.store(result, dst)


class RNNLayer(Function):
    """One step: `activation(src @ weights.T + hidden_state @ recurrent_weights + bias)`.

    Each run writes the result to both `hidden_state` and `dst`.
    """

    validate = Validate(recurrence)
    configure = Configure(recurrence)


def long_short_term_memory(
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
    output_state_in: Operand,
    cell_state_in: Operand,
    scratch_buffer: Operand | None,
    output_state_out: Operand | None,
    cell_state_out: Operand | None,
    dst: Operand | None,
    lstm_params: LSTMParams = PLAIN_LSTM,
    activation: ActivationLike = "tanh",
    cell_threshold: float = 0,
    projection_threshold: float = 0,
    **options: Unpack[Options],
) -> None:
    sources, weights = lstm_operands(
        layer,
        (src, output_state_in, cell_state_in),
        (input_to_forget_weights, input_to_cell_weights, input_to_output_weights),
        (recurrent_to_forget_weights, recurrent_to_cell_weights, recurrent_to_output_weights),
        (forget_gate_bias, cell_bias, output_gate_bias),
        lstm_params,
    )
    for value in (*sources, *weights.values()):
        require_float(value.info, value.name)
    for state in sources[1:]:
        require_same_type(sources[0].info, state.info, f"src and {state.name}")
    inputs, previous, cell = (Term.real(layer, value) for value in sources)
    real = {name: Term.real(layer, value) for name, value in weights.items()}

    # The products of all gates are one.
    gates, units = gates_of(real), cell.shape[1]
    rows = [real[f"input_to_{gate}_weights"].beside(real[f"recurrent_to_{gate}_weights"]) for gate in gates]
    products = inputs.beside(previous).through(ops.Dense(), rows[0].through(ops.Concat(0), *rows[1:]))
    sums = {gate: products.columns(index * units, (index + 1) * units) for index, gate in enumerate(gates)}
    cell_limit = finite(cell_threshold, "cell_threshold") or lstm_params.cell_clip
    hidden, kept = lstm_step(sums, cell, real, ActivationInfo.of(activation), cell_limit, lambda term, name: term)
    hidden = projected(
        hidden, real, finite(projection_threshold, "projection_threshold") or lstm_params.projection_clip
    )

    output = hidden.to(sources[0].data_type).value
    if scratch_buffer is not None:
        first, *others = (kept[name] for name in ("input", "cell", "forget", "output") if name in gates)
        layer.store(first.beside(*others).to(output.data_type).value, scratch_buffer, "scratch_buffer")
    layer.store(output, output_state_out, "output_state_out")
    layer.store(kept["cell"].to(output.data_type).value, cell_state_out, "cell_state_out")
    layer.store(output, dst)


class LSTMLayer(Function):
    """One step of an LSTM on floats, computed in F32. A state's tensor may be given as both its input and its output.

    Weights are (units, inputs) and (units, outputs). `scratch_buffer` may be None; otherwise it gets the input gate
    (unless that is coupled), the cell state, the forget gate and the output gate, side by side.
    """

    validate = Validate(long_short_term_memory)
    configure = Configure(long_short_term_memory)


def lstm_operands(
    layer: Layer,
    sources: Sequence[Operand],
    input_weights: Sequence[Operand],
    recurrent_weights: Sequence[Operand],
    biases: Sequence[Operand],
    params: LSTMParams,
) -> tuple[list[Value], dict[str, Value]]:
    """The input and the two states, and all weights by their names. Their shapes fit each other."""
    values = [layer.source(*named) for named in zip(("src", "output_state_in", "cell_state_in"), sources)]
    require_shape(values[0], "(batch, inputs)", None, None)
    require_shape(values[1], "(batch, outputs)", values[0].shape[0], None)
    require_shape(values[2], "(batch, units)", values[0].shape[0], None)
    inputs, outputs, units = (value.shape[1] for value in values)
    given = {field.name: getattr(params, field.name) for field in fields(expect(params, LSTMParams, "lstm_params"))}
    given = {name: each for name, each in given.items() if name.endswith(("weights", "bias")) and each is not None}
    for gate, *operands in zip(GATES[1:], input_weights, recurrent_weights, biases):
        given.update(zip((f"input_to_{gate}_weights", f"recurrent_to_{gate}_weights", bias_name(gate)), operands))
    weights = {name: layer.parameter(name, operand) for name, operand in given.items()}

    gates = gates_of(weights)
    for needed, group in (
        (GATES[:1], ("input_to_{}_weights", "recurrent_to_{}_weights", "{}_gate_bias")),
        ([gate for gate in gates if gate != "cell"], ("cell_to_{}_weights",)),
        (gates, ("{}_layer_norm_weights",)),
    ):
        names = [pattern.format(gate) for gate in needed for pattern in group]
        if (lacking := [name for name in names if name not in weights]) and lacking != names:
            raise ArgumentError(f"{', '.join(names)} go together, but {lacking[0]} is lacking")
    for name, needs in (
        ("cell_to_input_weights", "input_to_input_weights"),
        ("input_layer_norm_weights", "input_to_input_weights"),
        ("projection_bias", "projection_weights"),
    ):
        if name in weights and needs not in weights:
            raise ArgumentError(f"{name} is given without {needs}")
    if outputs != units and "projection_weights" not in weights:
        raise ShapeError(f"without a projection the output state needs {units} columns, not {outputs}")
    shapes = {
        "input_to": ("(units, inputs)", (units, inputs)),
        "recurrent_to": ("(units, outputs)", (units, outputs)),
        "projection_weights": ("(outputs, units)", (outputs, units)),
        "projection_bias": ("(outputs,)", (outputs,)),
    }
    for name, value in weights.items():
        meaning, shape = next((shapes[start] for start in shapes if name.startswith(start)), ("(units,)", (units,)))
        require_shape(value, meaning, *shape)
    return values, weights


def lstm_step(
    sums: Mapping[str, Term],
    cell: Term,
    weights: Mapping[str, Term],
    activation: ActivationInfo,
    cell_limit: float,
    stored: Callable[[Term, str], Term],
) -> tuple[Term, dict[str, Term]]:
    """From each gate's products, the hidden state; and by name the three gates and the new "cell".

    `stored(term, name)` is what remains of a gate's sum, of a "norm" or of the "state" in the type that holds it.
    """

    def gate(name: str, state: Term, function: ActivationInfo | str = "logistic") -> Term:
        total, bias = sums[name], weights[bias_name(name)]
        if peephole := weights.get(f"cell_to_{name}_weights"):
            total += stored(state * peephole, name)
        if norm := weights.get(f"{name}_layer_norm_weights"):
            total = stored(stored(total, name).through(ops.Normalize((1,), _NORM_EPSILON), norm, bias), "norm")
        else:
            total = stored(total + bias, name)
        return total.activated(function)

    forget = gate("forget", cell)
    admit = gate("input", cell) if "input" in sums else 1 - forget
    cell = stored(_clipped(forget * cell + admit * gate("cell", cell, activation), cell_limit), "state")
    emit = gate("output", cell)
    return emit * cell.activated(activation), {"input": admit, "forget": forget, "cell": cell, "output": emit}


def projected(hidden: Term, weights: Mapping[str, Term], limit: float) -> Term:
    matrix_and_bias = [weights[name] for name in ("projection_weights", "projection_bias") if name in weights]
    return _clipped(hidden.through(ops.Dense(), *matrix_and_bias), limit) if matrix_and_bias else hidden


def gates_of(weights: Mapping[str, object]) -> Sequence[str]:
    return GATES if "input_to_input_weights" in weights else GATES[1:]


def bias_name(gate: str) -> str:
    return "cell_bias" if gate == "cell" else f"{gate}_gate_bias"


def _clipped(term: Term, limit: float) -> Term:
    if finite(limit, "a clipping threshold") < 0:
        raise ArgumentError(f"a clipping threshold must not be negative, but is {limit}")
    return term.clamped(-limit, limit) if limit else term
