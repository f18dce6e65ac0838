"""Recurrent layers, and their form as a row of steps."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from ..activation import ActivationInfo
from ..errors import ArgumentError, DataTypeError, LimitError, ShapeError
from ..sizes import index_range, surely_equal
from ..types import DataType, Shape, TensorInfo
from .base import Builder, CoreOperator, V, require_float, require_rank, require_same_type
from .declaring import operator_fields
from .elementwise import Activation, Binary, BinaryKind, Compare, CompareKind, Convert, Where
from .linear import Dense
from .movement import Broadcast, Concat, Reshape, Slice
from .reduction import Normalize

NORM_EPSILON = 1e-8
_MOST_UNROLLED_STEPS = 4096
_LSTM_OPERANDS = ("cell state", "peepholes", "norm scales", "norm offsets", "projection", "projection bias")


class Cell(enum.Enum):
    """The values count the gates, which lie side by side in this order."""

    RNN = 1
    GRU = 3  # update, reset, candidate
    LSTM = 4  # input, output, forget, candidate


class Coupling(enum.Enum):
    """Which gate of an LSTM is one minus the other. Its own sums are then ignored."""

    NONE = "none"
    FORGET_FROM_INPUT = "forget_from_input"
    INPUT_FROM_FORGET = "input_from_forget"


@dataclass(frozen=True)
class Direction:
    """One pass over the sequence, with its activations."""

    backward: bool = False
    gate: ActivationInfo = ActivationInfo("logistic")  # noqa: RUF009 (it is frozen)
    candidate: ActivationInfo = ActivationInfo("tanh")  # noqa: RUF009
    output: ActivationInfo = ActivationInfo("tanh")  # noqa: RUF009


@operator_fields()
class Recurrent(CoreOperator):
    """The recurrence of an RNN, GRU or LSTM. A `Dense` before it multiplies the input of all steps, and adds the bias.

    With H units, G gates, D directions, and a state of P elements (H, unless it is projected), the operands are:

        sums (steps, batch, D, G * H)       weights (D, G * H, P)      lengths (batch,), S32
        state (D, batch, P)                 cell state (D, batch, H)   reset bias (D, H)
        peepholes (D, 3 * H)                norm scales, norm offsets (D, 4 * H)
        projection (D, P, H)                projection bias (D, P)

    The results are the states of all steps (steps, batch, D, P), the last state, and an LSTM's last cell state.
    States that are left out start as zeros. Beyond its length a sequence gives zeros and keeps its states.

    An LSTM's gate is `activation(clip(norm(sums + weights @ state + peephole * cell state) * scale + offset))`.
    A GRU's reset gate scales the state, or with `resets_product`, the state's product plus the reset bias.
    """

    cell: Cell
    directions: tuple[Direction, ...] = (Direction(),)
    clip: float = math.inf  # bounds what the gates' and the candidate's activations are given
    cell_clip: float = math.inf
    projection_clip: float = math.inf
    coupling: Coupling = Coupling.NONE
    resets_product: bool = False

    operands = ("sums", "weights", "lengths", "state", "reset bias", *_LSTM_OPERANDS)
    optional_operands = 9
    weight_operands = (1, 9)
    sums_products = is_fusion = unrolls = True

    @property
    def kind_name(self) -> str:
        return self.cell.name

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return inputs[0].size * output.shape[-1]

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V] | None:
        """Each step by itself, in F32. So a plan holds for one number of steps."""
        assert inputs[0] is not None
        data_type = inputs[0].info.data_type
        if data_type not in (DataType.F32, DataType.F16):
            return None
        if inputs[0].info.shape[0] > _MOST_UNROLLED_STEPS:
            raise LimitError(
                f"this target runs a recurrent layer of at most {_MOST_UNROLLED_STEPS} steps; add 'neon' to the targets"
            )
        wide = [
            x and (builder.add(Convert(DataType.F32), x) if x.info.data_type is DataType.F16 else x) for x in inputs
        ]
        passes = [_Unrolled(self, builder, wide, index).results() for index in range(len(self.directions))]
        joined = [_joined(builder, parts, axis) for parts, axis in zip(zip(*passes), (2, 0, 0))]
        return [x if data_type is DataType.F32 else builder.add(Convert(data_type), x) for x in joined]

    def _infer(self, sums: TensorInfo, weights: TensorInfo, *others: TensorInfo | None) -> tuple[TensorInfo, ...]:
        require_float(sums, "the sums")
        require_rank(sums, 4, "the sums")
        require_rank(weights, 3, "the recurrent weights")
        if not self.directions or not all(bound > 0 for bound in (self.clip, self.cell_clip, self.projection_clip)):
            raise ArgumentError("a recurrent layer needs a direction, and its clips must be above zero")
        given = dict(zip(self.operands[1:], (weights, *others)))
        (steps, batch, _, columns), count = sums.shape, len(self.directions)
        units = columns // self.cell.value
        if sums.shape[2:] != (count, units * self.cell.value) or weights.size == 0:
            raise ShapeError(f"sums {sums.shape} do not hold {count} direction(s) of {self.cell.value} gate(s)")
        width = weights.shape[2] if given["projection"] else units
        shapes: dict[str, Shape] = {
            "weights": (count, columns, width),
            "lengths": (batch,),
            "state": (count, batch, width),
        }
        if self.cell is Cell.GRU and self.resets_product:
            shapes["reset bias"] = count, units
        if self.cell is Cell.LSTM:
            shapes |= {"cell state": (count, batch, units), "peepholes": (count, 3 * units)}
            shapes |= {"norm scales": (count, columns), "projection": (count, width, units)}
            shapes |= {"norm offsets": (count, columns)} if given["norm scales"] else {}
            shapes |= {"projection bias": (count, width)} if given["projection"] else {}
        for name, info in given.items():
            if info is None:
                continue
            if name not in shapes:
                raise ArgumentError(f"this {self.kind_name} takes no {name}")
            if info.shape != shapes[name]:
                raise ShapeError(f"the {name} must have shape {shapes[name]}, not {info.shape}")
            if name != "lengths":
                require_same_type(sums, info, f"the sums and the {name}")
            elif info.data_type is not DataType.S32:
                raise DataTypeError(f"the lengths must be S32, not {info.data_type.name}")
        results = [(steps, batch, count, width), shapes["state"], shapes.get("cell state")]
        return tuple(sums.with_shape(shape) for shape in results if shape)


def _joined(builder: Builder[V], parts: Sequence[V], axis: int) -> V:
    return builder.add(Concat(axis), *parts) if len(parts) > 1 else parts[0]


class _Unrolled(Generic[V]):
    """One direction, whose tensors are matrices with a row for each sequence."""

    def __init__(self, op: Recurrent, builder: Builder[V], inputs: Sequence[V | None], index: int) -> None:
        self.op, self.builder, self.direction = op, builder, op.directions[index]
        sums, weights, self.lengths = inputs[:3]
        assert sums is not None
        assert weights is not None
        self.steps, self.batch, _, columns = sums.info.shape
        self.units, self.width = columns // op.cell.value, weights.info.shape[2]
        self.sums = self._cut(sums, 2, index, 1)
        self.own = {
            name: builder.add(Reshape(x.info.shape[1:]), self._cut(x, 0, index, 1))
            for name, x in zip(op.operands, inputs)
            if x is not None and name not in ("sums", "lengths")
        }

    def results(self) -> list[V]:
        add, zero = self.builder.add, self.builder.constant(np.float32(0))
        widths = {"state": self.width} | ({"cell state": self.units} if self.op.cell is Cell.LSTM else {})
        states = [self.own.get(name) or add(Broadcast((self.batch, width)), zero) for name, width in widths.items()]
        advance = {Cell.RNN: self._rnn, Cell.GRU: self._gru, Cell.LSTM: self._lstm}[self.op.cell]
        lengths = self.lengths and add(Reshape((self.batch, 1)), self.lengths)
        order, outputs = -1 if self.direction.backward else 1, []
        for step in range(self.steps)[::order]:
            sums = add(Reshape((self.batch, self.sums.info.shape[3])), self._cut(self.sums, 0, step, 1))
            fresh = advance(sums, *states)
            output = fresh[0]
            if lengths:
                goes_on = add(Compare(CompareKind.GREATER), lengths, self.builder.constant(np.int32(step)))
                output = add(Where(), goes_on, output, zero)
                fresh = [add(Where(), goes_on, new, old) for new, old in zip(fresh, states)]
            states = fresh
            outputs.append(add(Reshape((1, self.batch, 1, self.width)), output))
        sequence = _joined(self.builder, outputs[::order] or [add(Broadcast((0, self.batch, 1, self.width)), zero)], 0)
        return [sequence, *(add(Reshape((1, *state.info.shape)), state) for state in states)]

    def _rnn(self, sums: V, *states: V) -> list[V]:
        return [self._activated(self.direction.candidate, self._product(states[0], 0, 1, sums))]

    def _gru(self, sums: V, *states: V) -> list[V]:
        state, rest = states[0], self._gates(sums, 2)
        gates = self._activated(self.direction.gate, self._product(state, 0, 2, self._gates(sums, 0, 2)))
        update, reset = self._gates(gates, 0), self._gates(gates, 1)
        if self.op.resets_product:
            product = self._plus(self._product(state, 2, 1), self.own.get("reset bias"))
            total = self._plus(self._times(reset, product), rest)
        else:
            total = self._product(self._times(reset, state), 2, 1, rest)
        candidate = self._activated(self.direction.candidate, total)
        return [self._plus(self._times(self._complement(update), candidate), self._times(update, state))]

    def _lstm(self, sums: V, *states: V) -> list[V]:
        op, own, (state, cell) = self.op, self.own, states
        totals = self._product(state, 0, 4, sums)

        def gate(index: int, seen: V | None) -> V:
            total = self._gates(totals, index)
            if seen is not None and "peepholes" in own:
                total = self._plus(total, self._times(seen, self._gates(own["peepholes"], index)))
            if "norm scales" in own:
                total = self.builder.add(Normalize(axes=(1,), epsilon=NORM_EPSILON), total)
                offsets = own.get("norm offsets")
                total = self._times(total, self._gates(own["norm scales"], index))
                total = self._plus(total, offsets and self._gates(offsets, index))
            return self._activated(self.direction.candidate if seen is None else self.direction.gate, total)

        admit = self._complement(gate(2, cell)) if op.coupling is Coupling.INPUT_FROM_FORGET else gate(0, cell)
        keep = self._complement(admit) if op.coupling is Coupling.FORGET_FROM_INPUT else gate(2, cell)
        cell = self._clipped(self._plus(self._times(keep, cell), self._times(admit, gate(3, None))), op.cell_clip)
        state = self._times(gate(1, cell), self.builder.add(Activation(self.direction.output), cell))
        if "projection" in own:
            state = self._plus(self.builder.add(Dense(), state, own["projection"]), own.get("projection bias"))
            state = self._clipped(state, op.projection_clip)
        return [state, cell]

    def _product(self, state: V, first: int, count: int, addend: V | None = None) -> V:
        weights = self._cut(self.own["weights"], 0, first * self.units, count * self.units)
        return self.builder.add(Dense(), state, weights, None, addend)

    def _gates(self, x: V, first: int, count: int = 1) -> V:
        return self._cut(x, x.info.rank - 1, first * self.units, count * self.units)

    def _cut(self, x: V, axis: int, start: int, count: int) -> V:
        ranges = [index_range(0, size) for size in x.info.shape]
        ranges[axis] = index_range(start, start + count)
        return x if surely_equal(count, x.info.shape[axis]) else self.builder.add(Slice(tuple(ranges)), x)

    def _plus(self, left: V, right: V | None) -> V:
        return self.builder.add(Binary(BinaryKind.ADD), left, right) if right else left

    def _times(self, left: V, right: V) -> V:
        return self.builder.add(Binary(BinaryKind.MUL), left, right)

    def _complement(self, gate: V) -> V:
        return self.builder.add(Activation(ActivationInfo.linear(-1, 1)), gate)

    def _clipped(self, x: V, bound: float) -> V:
        return x if bound == math.inf else self.builder.add(Activation(ActivationInfo.clamp(-bound, bound)), x)

    def _activated(self, activation: ActivationInfo, x: V) -> V:
        return self.builder.add(Activation(activation), self._clipped(x, self.op.clip))
