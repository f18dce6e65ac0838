"""Recurrent layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from acl.core import ActivationInfo, DataType, ModelError, ShapeError, Value, ops
from acl.core.ops.base import require_rank

from ...emitter import Emitter
from ...operands import Floats, require_choice, require_length, require_one_type
from .table import Strings, operator

# Each function, with the defaults of the parameters that it takes from the lists of alphas and betas.
_FUNCTIONS: dict[str, tuple[str, tuple[float, ...]]] = {
    "relu": ("relu", ()),
    "tanh": ("tanh", ()),
    "sigmoid": ("logistic", ()),
    "softplus": ("soft_relu", ()),
    "softsign": ("softsign", ()),
    "thresholdedrelu": ("thresholded_relu", (1.0,)),
    "affine": ("linear", (1.0, 0.0)),
    "leakyrelu": ("leaky_relu", (0.01,)),
    "scaledtanh": ("tanh", (1.0, 1.0)),
    "hardsigmoid": ("hard_sigmoid", (0.2, 0.5)),
    "elu": ("elu", (1.0,)),
}
_ROLES = {
    ops.Cell.RNN: ("candidate",),
    ops.Cell.GRU: ("gate", "candidate"),
    ops.Cell.LSTM: ("gate", "candidate", "output"),
}
_BACKWARD = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


def _simple_layer(cell: ops.Cell) -> Callable[..., Sequence[Value]]:
    def lower(
        emit: Emitter,
        x: Value,
        weights: Value,
        recurrence: Value,
        bias: Value | None = None,
        lengths: Value | None = None,
        state: Value | None = None,
        *,
        activation_alpha: Floats = (),
        activation_beta: Floats = (),
        activations: Strings = (),
        clip: float = math.inf,
        direction: str = "forward",
        hidden_size: int | None = None,
        layout: int = 0,
        linear_before_reset: int = 0,
        output_sequence: int = 0,
    ) -> Sequence[Value]:
        directions = _directions(cell, direction, activations, activation_alpha, activation_beta)
        op = ops.Recurrent(cell, directions, clip, resets_product=bool(linear_before_reset) and cell is ops.Cell.GRU)
        return _layer(emit, op, hidden_size, layout, x, weights, recurrence, bias, lengths, [state])

    return lower


operator("RNN")(_simple_layer(ops.Cell.RNN))
operator("GRU")(_simple_layer(ops.Cell.GRU))


@operator("LSTM")
def lstm(
    emit: Emitter,
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    state: Value | None = None,
    cell_state: Value | None = None,
    peepholes: Value | None = None,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Strings = (),
    clip: float = math.inf,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
    output_sequence: int = 0,
) -> Sequence[Value]:
    directions = _directions(ops.Cell.LSTM, direction, activations, activation_alpha, activation_beta)
    coupling = ops.Coupling.FORGET_FROM_INPUT if input_forget else ops.Coupling.NONE
    op = ops.Recurrent(ops.Cell.LSTM, directions, clip, coupling=coupling)
    return _layer(emit, op, hidden_size, layout, x, weights, recurrence, bias, lengths, [state, cell_state], peepholes)


@operator("com.microsoft.DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    emit: Emitter,
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None,
    lengths: Value | None,
    state: Value | None,
    cell_state: Value | None,
    peepholes: Value | None,
    weights_scale: Value,
    weights_zero_point: Value,
    recurrence_scale: Value,
    recurrence_zero_point: Value,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Strings = (),
    clip: float = math.inf,
    direction: str = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
) -> Sequence[Value]:
    """The weights are dequantized, and the input and the state are not rounded to 8 bits."""
    matrices = (
        _dequantized(emit, weights, weights_scale, weights_zero_point),
        _dequantized(emit, recurrence, recurrence_scale, recurrence_zero_point),
    )
    attributes: dict[str, Any] = {"activation_alpha": activation_alpha, "activation_beta": activation_beta}
    attributes |= {"activations": activations, "clip": clip, "direction": direction, "hidden_size": hidden_size}
    return lstm(
        emit, x, *matrices, bias, lengths, state, cell_state, peepholes, input_forget=input_forget, **attributes
    )


def _dequantized(emit: Emitter, stored: Value, scale: Value, zero_point: Value) -> Value:
    """From (directions, inputs, gates' units), with a scale for each direction or for each of its columns."""
    require_rank(stored.info, 3, "the weights")
    require_one_type(stored, zero_point)
    count, _, columns = stored.shape
    if not {scale.shape, zero_point.shape} <= {(count,), (count, columns)}:
        raise ShapeError(f"scales {scale.shape} and zero points {zero_point.shape} do not fit weights {stored.shape}")
    scale, zero_point = (emit.reshape_to_fit(each, (count, 1, -1)) for each in (scale, zero_point))
    steps = emit.subtract(emit.cast(stored, DataType.F32), emit.cast(zero_point, DataType.F32))
    return emit.swap_last_axes(emit.multiply(steps, scale))


def _directions(
    cell: ops.Cell, direction: str, names: Strings, alphas: Floats, betas: Floats
) -> tuple[ops.Direction, ...]:
    require_choice("direction", direction, _BACKWARD)
    backward, roles = _BACKWARD[direction], _ROLES[cell]
    if not names:
        return tuple(map(ops.Direction, backward))
    if cell is ops.Cell.RNN and len(names) == 2:  # the standard's default, whatever the direction
        names = names[: len(backward)]
    require_length(names, len(backward) * len(roles), "activations")
    parameters = iter(alphas), iter(betas)
    functions = (_activation(name, parameters) for name in names)
    return tuple(ops.Direction(each, **dict(zip(roles, functions))) for each in backward)


def _activation(name: str, parameters: Sequence[Iterator[float]]) -> ActivationInfo:
    require_choice("the activation", name.lower(), _FUNCTIONS)
    function, defaults = _FUNCTIONS[name.lower()]
    return ActivationInfo(function, *map(next, parameters, defaults))


def _layer(
    emit: Emitter,
    op: ops.Recurrent,
    hidden_size: int | None,
    layout: int,
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None,
    lengths: Value | None,
    states: Sequence[Value | None],
    peepholes: Value | None = None,
) -> list[Value]:
    require_choice("layout", layout, (0, 1))
    for name, value in ("the input", x), ("the weights", weights), ("the recurrence weights", recurrence):
        require_rank(value.info, 3, name)
    require_one_type(*filter(None, (x, weights, recurrence, bias, *states, peepholes)))
    count, units = len(op.directions), recurrence.shape[2]
    columns = op.cell.value * units
    if hidden_size not in (None, units):
        raise ModelError(f"hidden_size={hidden_size} contradicts recurrence weights {recurrence.shape}")
    for name, given, shape in ("weights", weights, (count, columns, x.shape[2])), ("bias", bias, (count, 2 * columns)):
        if given is not None and given.shape != shape:
            raise ShapeError(f"the {name} must have shape {shape}, not {given.shape}")

    def steps_first(value: Value) -> Value:
        return emit.transpose(value, (1, 0, 2)) if layout else value

    x, states = steps_first(x), [state and steps_first(state) for state in states]
    bias, reset_bias = _biases(emit, op, bias, units) if bias else (None, None)
    sums = emit(ops.Dense(), x, emit.reshape(weights, (count * columns, x.shape[2])), bias)
    sums = emit.reshape(sums, (*x.shape[:2], count, columns))
    cell_state = states[1] if op.cell is ops.Cell.LSTM else None
    sequence, *last = emit.several(op, sums, recurrence, lengths, states[0], reset_bias, cell_state, peepholes)
    if lengths is not None and any(states):  # ONNX Runtime gives zeros for an empty sequence
        is_empty = emit.compare(ops.CompareKind.EQUAL, emit.reshape(lengths, (x.shape[1], 1)), 0)
        last = [emit.where(is_empty, 0, state) for state in last]
    return [emit.transpose(sequence, (1, 0, 2, 3) if layout else (0, 2, 1, 3)), *map(steps_first, last)]


def _biases(emit: Emitter, op: ops.Recurrent, both: Value, units: int) -> tuple[Value, Value | None]:
    """The sum of the input's and the recurrence's biases, and apart from it what a GRU's reset gate scales."""
    columns, reset_bias = op.cell.value * units, None
    first, second = emit.split(both, 1, (columns, columns))
    if op.resets_product:
        second, reset_bias = emit.split(second, 1, (2 * units, units))
        second = emit(ops.Pad(((0, 0), (0, units))), second)
    return emit.reshape(emit.add(first, second), (first.info.size,)), reset_bias
