"""Seeded random programs of the views, element-wise operators and layers that the GPU back ends fuse."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import ops
from ..ir.program import Value
from ..sizes import index_range
from ..types import Shape
from .case import Draft

_FREE = 101  # a prime, which stands for the free length while a program is chosen
_MOST_ELEMENTS = 600 * _FREE


class _Tensor(NamedTuple):
    value: Value
    shape: Shape  # with `_FREE` for the length


class Mixture:
    """A recipe. Its operators depend on the seed alone, so it serves any `length`."""

    def __init__(self, seed: int, steps: int = 14) -> None:
        self.__name__, self._seed, self._steps = f"mixture{seed}", seed, steps

    def __call__(self, draft: Draft, length: int) -> list[Value]:
        return _Mixer(draft, length, random.Random(self._seed)).outputs(self._steps)


class _Mixer:
    def __init__(self, draft: Draft, length: int, chance: random.Random) -> None:
        self._draft, self._length, self._chance = draft, length, chance

    def outputs(self, steps: int) -> list[Value]:
        chance = self._chance
        moves = self._reshape, self._transpose, self._slice, self._take, self._broadcast, self._join, self._turn
        sums = self._activate, self._combine, self._combine, self._choose, self._triangle, self._pick
        layers = self._dense, self._gate, self._attend, self._normalize
        made = [self._input((chance.choice((1, 2)), _FREE, chance.choice((2, 3)), chance.choice((4, 6, 8, 16))))]
        while len(made) <= steps:
            source = made[-1] if chance.random() < 0.85 else chance.choice(made)
            result = chance.choice((*moves, *sums, *sums[:3], *layers))(source)
            if 1 < math.prod(result.shape) <= _MOST_ELEMENTS and len(result.shape) < 6:
                made.append(result)
        return list(dict.fromkeys(each.value for each in (made[-1], chance.choice(made[1:]))))

    def _sizes(self, shape: Sequence[int]) -> Shape:
        return tuple(size if size % _FREE else size // _FREE * self._length for size in shape)

    def _input(self, shape: Shape) -> _Tensor:
        return _Tensor(self._draft.tensor(*self._sizes(shape)), shape)

    def _other(self, shape: Shape) -> Value:
        """An operand that broadcasts to `shape`."""
        own = tuple(size if self._chance.random() < 0.7 else 1 for size in shape[self._chance.randrange(len(shape)) :])
        return self._input(own).value if math.prod(own) % _FREE == 0 else self._draft.fixed(*own)

    def _fixed_axis(self, x: _Tensor) -> int | None:
        axes = [axis for axis, size in enumerate(x.shape) if size % _FREE]
        return self._chance.choice([*axes, axes[-1]]) if axes else None

    def _reshaped(self, x: _Tensor, shape: Shape) -> _Tensor:
        return _Tensor(self._draft.add(ops.Reshape(self._sizes(shape)), x.value), shape)

    def _sliced(self, x: _Tensor, axis: int, cut: range) -> _Tensor:
        ranges = [index_range(0, size) for size in x.value.shape]
        ranges[axis] = cut
        return _Tensor(self._draft.add(ops.Slice(tuple(ranges)), x.value), _with(x.shape, axis, len(cut)))

    def _joined(self, axis: int, *parts: _Tensor) -> _Tensor:
        shape = _with(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        return _Tensor(self._draft.add(ops.Concat(axis), *(part.value for part in parts)), shape)

    def _reshape(self, x: _Tensor) -> _Tensor:
        axis = self._chance.randrange(len(x.shape))
        both = math.prod(x.shape[axis : axis + 2])
        first = self._chance.choice([factor for factor in (1, 2, 3, 4, _FREE, both) if both % factor == 0])
        return self._reshaped(x, (*x.shape[:axis], first, *[both // first] * (first < both), *x.shape[axis + 2 :]))

    def _transpose(self, x: _Tensor) -> _Tensor:
        order = list(range(len(x.shape)))
        count = len(order) - self._chance.randrange(2)
        order[:count] = self._chance.sample(order[:count], count)
        return _Tensor(self._draft.add(ops.Transpose(tuple(order)), x.value), tuple(x.shape[axis] for axis in order))

    def _slice(self, x: _Tensor) -> _Tensor:
        if (axis := self._fixed_axis(x)) is None:
            return x
        size = x.shape[axis]
        return self._sliced(x, axis, self._chance.choice((range(size // 2, size), range(size)[::-1], range(size)[::2])))

    def _take(self, x: _Tensor) -> _Tensor:
        """Runs of neighbours at a regular pace, as a rule."""
        if (axis := self._fixed_axis(x)) is None:
            return x
        size, width = x.shape[axis], self._chance.randint(1, 4)
        starts = range(self._chance.randrange(3), size - width + 1, self._chance.randint(2, 6))
        indices = tuple(start + each for start in starts for each in range(width)) or (size - 1, 0)
        taken = _Tensor(self._draft.add(ops.Take(axis, indices), x.value), _with(x.shape, axis, len(indices)))
        return self._reshaped(taken, (*x.shape[:axis], len(starts), width, *x.shape[axis + 1 :])) if starts else taken

    def _broadcast(self, x: _Tensor) -> _Tensor:
        shape = _with(x.shape, x.shape.index(1), 4) if 1 in x.shape else (2, *x.shape)
        return _Tensor(self._draft.add(ops.Broadcast(self._sizes(shape)), x.value), shape)

    def _join(self, x: _Tensor) -> _Tensor:
        axis = self._chance.randrange(len(x.shape))
        other = self._input(_with(x.shape, axis, self._chance.choice((1, 4)) if x.shape[axis] % _FREE else _FREE))
        parts = self._chance.sample([x, self._activate(x), other, self._combine(other)], self._chance.randint(2, 3))
        return self._joined(axis, *parts)

    def _turn(self, x: _Tensor) -> _Tensor:
        if (axis := self._fixed_axis(x)) is None or (size := x.shape[axis]) < 2:
            return x
        low, high = (self._sliced(x, axis, cut) for cut in (range(size // 2), range(size // 2, size)))
        turned = self._combine(self._joined(axis, self._activate(high), low))
        return x._replace(value=self._draft.binary("add", x.value, turned.value))

    def _activate(self, x: _Tensor) -> _Tensor:
        return x._replace(value=self._draft.activate(x.value, self._chance.choice(("tanh", "abs", "relu6", "swish"))))

    def _combine(self, x: _Tensor) -> _Tensor:
        other = self._activate(x).value if self._chance.random() < 0.3 else self._other(x.shape)
        kind, (left, right) = (
            self._chance.choice(("add", "sub", "mul", "max")),
            self._chance.sample([x.value, other], 2),
        )
        return x._replace(value=self._draft.binary(kind, left, right))

    def _choose(self, x: _Tensor) -> _Tensor:
        holds = self._draft.add(ops.Compare(ops.CompareKind.LESS), self._other(x.shape), self._other(x.shape))
        return x._replace(value=self._draft.add(ops.Where(), holds, x.value, self._other(x.shape)))

    def _triangle(self, x: _Tensor) -> _Tensor:
        op, diagonal = ops.Trilu(self._chance.random() < 0.5), self._chance.randint(-1, 2)
        if len(x.shape) < 2:
            return x
        return x._replace(value=self._draft.add(op, x.value, self._draft.constant(np.int64(diagonal))))

    def _pick(self, x: _Tensor) -> _Tensor:
        if (axis := self._fixed_axis(x)) is None:
            return x
        shape, picks = _with(x.shape, axis, 4), self._draft.random.randint(-x.shape[axis], x.shape[axis], 4)
        indices = self._draft.constant(picks.reshape(_with((1,) * len(shape), axis, 4)))
        indices = self._draft.add(ops.Broadcast(self._sizes(shape)), indices)
        return _Tensor(self._draft.add(ops.GatherElements(axis), x.value, indices), shape)

    def _dense(self, x: _Tensor, activation: str | None = None, filters: int = 0) -> _Tensor:
        if x.shape[-1] % _FREE == 0:
            return x
        filters = filters or self._chance.choice((x.shape[-1], 5, 8))
        result = self._draft.weighted(ops.Dense, x.value, (filters, x.shape[-1]), activation)
        return _Tensor(result, (*x.shape[:-1], filters))

    def _gate(self, x: _Tensor) -> _Tensor:
        filters = self._chance.choice((6, 8))
        gate, up = (self._dense(x, activation, filters) for activation in self._chance.sample(("swish", None), 2))
        return gate._replace(value=self._draft.binary("mul", gate.value, up.value))

    def _attend(self, x: _Tensor) -> _Tensor:
        if len(x.shape) < 3 or x.shape[-1] % _FREE == 0:
            return x
        keys, values = (self._chance.choice((x, self._activate(x))) for _ in range(2))
        bias = self._other((*x.shape[:-1], x.shape[-2])) if self._chance.random() < 0.5 else None
        return x._replace(value=self._draft.add(ops.Attention(scale=0.1), x.value, keys.value, values.value, bias))

    def _normalize(self, x: _Tensor) -> _Tensor:
        op = self._chance.choice((ops.RmsNormalize((len(x.shape) - 1,), 0.5), ops.CumSum(len(x.shape) // 2)))
        return x._replace(value=self._draft.add(op, x.value))


def _with(shape: Shape, axis: int, size: int) -> Shape:
    return *shape[:axis], size, *shape[axis + 1 :]
