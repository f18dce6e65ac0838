"""Reference recurrent layers."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ... import ops
from ...errors import ShapeError
from ...ops.recurrent import NORM_EPSILON
from ...types import Array
from ..formulas import activate
from .call import Call

Operands = Mapping[str, Array]  # one direction's, by name


def recur(op: ops.Recurrent, call: Call) -> tuple[Array, ...]:
    given = {name: call.wide(index) for index, name in enumerate(op.operands) if call.has(index)}
    sums = given.pop("sums")
    steps, batch, count, columns = sums.shape
    lengths = given.pop("lengths", np.full(batch, steps))
    if ((lengths < 0) | (lengths > steps)).any():
        raise ShapeError(f"a sequence's length lies outside 0..{steps}")
    sequence = np.zeros(call.output.shape)
    states = given.pop("state", np.zeros((count, batch, sequence.shape[3])))
    cells = given.pop("cell state", np.zeros((count, batch, columns // op.cell.value)))
    advance = {ops.Cell.RNN: _rnn, ops.Cell.GRU: _gru, ops.Cell.LSTM: _lstm}[op.cell]
    for index, direction in enumerate(op.directions):
        own = {name: array[index] for name, array in given.items()}
        for step in range(steps)[:: -1 if direction.backward else 1]:
            rows = lengths > step
            state, cell = advance(op, direction, own, sums[step, rows, index], states[index, rows], cells[index, rows])
            sequence[step, rows, index] = states[index, rows] = state
            cells[index, rows] = cell
    return sequence, states, cells


def _rnn(
    op: ops.Recurrent, direction: ops.Direction, own: Operands, sums: Array, state: Array, cell: Array
) -> tuple[Array, Array]:
    return activate(direction.candidate, (sums + state @ own["weights"].T).clip(-op.clip, op.clip)), cell


def _gru(
    op: ops.Recurrent, direction: ops.Direction, own: Operands, sums: Array, state: Array, cell: Array
) -> tuple[Array, Array]:
    parts, weights = np.split(sums, 3, 1), np.split(own["weights"].T, 3, 1)
    update, reset = (
        activate(direction.gate, (parts[gate] + state @ weights[gate]).clip(-op.clip, op.clip)) for gate in range(2)
    )
    if op.resets_product:
        product = reset * (state @ weights[2] + own.get("reset bias", 0))
    else:
        product = (reset * state) @ weights[2]
    candidate = activate(direction.candidate, (parts[2] + product).clip(-op.clip, op.clip))
    return (1 - update) * candidate + update * state, cell


def _lstm(
    op: ops.Recurrent, direction: ops.Direction, own: Operands, sums: Array, state: Array, cell: Array
) -> tuple[Array, Array]:
    totals = np.split(sums + state @ own["weights"].T, 4, 1)

    def gate(index: int, seen: Array | None) -> Array:
        total = totals[index]
        if seen is not None and "peepholes" in own:
            total = total + seen * np.split(own["peepholes"], 3)[index]
        if "norm scales" in own:
            total = (total - total.mean(1, keepdims=True)) / np.sqrt(total.var(1, keepdims=True) + NORM_EPSILON)
            total = total * np.split(own["norm scales"], 4)[index]
        if "norm offsets" in own:
            total = total + np.split(own["norm offsets"], 4)[index]
        return activate(direction.candidate if seen is None else direction.gate, total.clip(-op.clip, op.clip))

    admit = 1 - gate(2, cell) if op.coupling is ops.Coupling.INPUT_FROM_FORGET else gate(0, cell)
    keep = 1 - admit if op.coupling is ops.Coupling.FORGET_FROM_INPUT else gate(2, cell)
    cell = (keep * cell + admit * gate(3, None)).clip(-op.cell_clip, op.cell_clip)
    state = gate(1, cell) * activate(direction.output, cell)
    if "projection" in own:
        state = state @ own["projection"].T + own.get("projection bias", 0)
        state = state.clip(-op.projection_clip, op.projection_clip)
    return state, cell
