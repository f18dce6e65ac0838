"""Cases for recurrent layers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from .. import ops
from ..activation import ActivationInfo
from ..ir.program import Value
from ..types import DataType
from .case import F16, F32, Case, Draft, each

_BOTH = ops.Direction(), ops.Direction(backward=True)
_UNUSUAL = (
    ops.Direction(True, ActivationInfo.hard_sigmoid(0.2), ActivationInfo("relu"), ActivationInfo.tanh(0.5, 2)),
    ops.Direction(candidate=ActivationInfo.elu(), output=ActivationInfo()),
)


def cases() -> Iterator[Case]:
    for cell in ops.Cell:
        layer, name = partial(_layer, cell=cell), f"recurrent-{cell.name.lower()}"
        states = ("state", "cell state") if cell is ops.Cell.LSTM else ("state",)
        yield from each(f"{name}-plain", (F32, F16), layer)
        yield from each(f"{name}-one-step", (F32,), partial(layer, steps=1, batch=1, units=37, given=states))
        yield from each(f"{name}-wide", (F32,), partial(layer, batch=1, units=83, directions=_BOTH), tiny=False)
        yield from each(
            f"{name}-lengths", (F32,), partial(layer, batch=7, given=("lengths", *states), directions=_BOTH)
        )
        yield from each(f"{name}-activations", (F32,), partial(layer, directions=_UNUSUAL, clip=0.7))
    gru, lstm = partial(_layer, cell=ops.Cell.GRU), partial(_layer, cell=ops.Cell.LSTM)
    yield from each("recurrent-gru-product", (F32,), partial(gru, resets_product=True, given=("reset bias", "state")))
    yield from each("recurrent-lstm-peepholes", (F32,), partial(lstm, given=("peepholes",), directions=_BOTH))
    for coupling in ops.Coupling.FORGET_FROM_INPUT, ops.Coupling.INPUT_FROM_FORGET:
        yield from each(f"recurrent-lstm-{coupling.value}", (F32,), partial(lstm, coupling=coupling, cell_clip=0.5))
    everything = tuple(name for name in ops.Recurrent.operands[2:] if name != "reset bias")
    recipe = partial(lstm, batch=4, given=everything, directions=_BOTH, projection_clip=0.6)
    yield from each("recurrent-lstm-normed-projected", (F32, F16), recipe)


def _layer(
    d: Draft, cell: ops.Cell, steps: int = 3, batch: int = 2, units: int = 9, given: Sequence[str] = (), **fields: Any
) -> Sequence[Value]:
    op = ops.Recurrent(cell, **fields)
    count, columns, width = len(op.directions), cell.value * units, 5 if "projection" in given else units
    reach = (3 / width) ** 0.5
    makers = {
        "lengths": lambda: d.given([(steps + 3 * row) % (steps + 1) for row in range(batch)], None, DataType.S32),
        "state": lambda: d.tensor(count, batch, width),
        "cell state": lambda: d.tensor(count, batch, units),
        "reset bias": lambda: d.fixed(count, units),
        "peepholes": lambda: d.fixed(count, 3 * units),
        "norm scales": lambda: d.fixed(count, columns, low=0.5, high=1),
        "norm offsets": lambda: d.fixed(count, columns),
        "projection": lambda: d.fixed(count, width, units, low=-0.5, high=0.5),
        "projection bias": lambda: d.fixed(count, width, low=-0.3, high=0.3),
    }
    sums, weights = d.tensor(steps, batch, count, columns), d.fixed(count, columns, width, low=-reach, high=reach)
    return d.add_node(op, [sums, weights, *(makers[name]() if name in given else None for name in op.operands[2:])])
