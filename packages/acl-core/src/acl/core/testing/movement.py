"""Cases for operators that move elements or deal in indices."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .. import ops
from ..ir.program import Value
from ..ops import PaddingMode
from ..types import DataType, QuantizationInfo, Shape
from .case import F16, F32, REALS, S8, U8, Case, Draft, Recipe, each

_WIDTHS = (*REALS, DataType.S64)


def cases() -> Iterator[Case]:
    yield from _moves()
    yield from _indices()


def _apply(op: ops.Operator, *shape: int) -> Recipe:
    return lambda d: d.add(op, d.tensor(*shape))


def _moves() -> Iterator[Case]:
    yield from each("reshape-channels", REALS, _apply(ops.Reshape((2, 5, 9)), 2, 3, 5, 3))
    yield from each("reshape-to-scalar", (F32,), _apply(ops.Reshape(()), 1, 1))
    yield from each("reinterpret-plain", (U8,), _apply(ops.Reinterpret(DataType.U8), 3, 5))
    yield from each(
        "reinterpret-quantized", (DataType.S8,), _apply(ops.Reinterpret(S8, QuantizationInfo(0.5, 3)), 3, 5)
    )

    yield from each("transpose-to-nhwc", _WIDTHS, _apply(ops.Transpose((0, 2, 3, 1)), 2, 3, 5, 7))
    yield from each("transpose-to-nchw", REALS, _apply(ops.Transpose((0, 3, 1, 2)), 1, 5, 7, 19))
    yield from each("transpose-matrix", (F32, S8), _apply(ops.Transpose((1, 0)), 33, 18))
    yield from each("transpose-keeps-rows", (F32, U8), _apply(ops.Transpose((1, 0, 2)), 3, 4, 6))
    yield from each("transpose-six-axes", (F32, F16), _apply(ops.Transpose((0, 3, 1, 5, 2, 4)), 2, 3, 2, 2, 1, 3))
    yield from each("transpose-identity", (F32,), _apply(ops.Transpose((0, 1)), 3, 4))
    yield from each("transpose-large", (F32, U8), _apply(ops.Transpose((0, 2, 3, 1)), 2, 37, 45, 47), tiny=False)

    yield from each("slice-channels", _WIDTHS, _apply(ops.Slice((range(2), range(3), range(3, 10))), 2, 3, 11))
    yield from each("slice-steps", REALS, _apply(ops.Slice((range(1, 2), range(0, 7, 2), range(4, -1, -1))), 2, 7, 5))
    yield from each("slice-empty", (F32,), _apply(ops.Slice((range(3), range(0))), 3, 4))
    yield from each("broadcast-inner-and-outer", REALS, _apply(ops.Broadcast((2, 3, 4, 5)), 3, 1, 5))
    yield from each("broadcast-channels", (F32, U8), _apply(ops.Broadcast((3, 7)), 3, 1))
    yield from each("take-shuffle", REALS, _apply(ops.Take(3, (0, 3, 1, 4, 2, 5)), 1, 3, 4, 6))
    yield from each("take-rows", (F32, S8), _apply(ops.Take(1, (2, 2, 0)), 2, 3, 5))

    yield from each("concat-channels", _WIDTHS, partial(_concat, shape=(2, 3, 4, 0), axis=3, sizes=(3, 8, 1, 5)))
    yield from each("concat-rows", REALS, partial(_concat, shape=(2, 0, 3), axis=1, sizes=(1, 4)))
    yield from each("concat-batch", (F32,), partial(_concat, shape=(0, 2, 2, 4), axis=0, sizes=(1, 2)))
    yield from each("concat-many", (F32, U8), partial(_concat, shape=(2, 0), axis=1, sizes=(1, 2, 3) * 4))
    yield from each("concat-one", (F32,), partial(_concat, shape=(2, 0), axis=1, sizes=(3,)))
    yield from each("concat-with-empty", (F32,), partial(_concat, shape=(2, 0), axis=1, sizes=(3, 0, 2)))
    yield from each("concat-repeats-and-constant", (F32, S8), _concat_repeats)

    for mode in PaddingMode:
        types = REALS if mode in (PaddingMode.CONSTANT, PaddingMode.REFLECT) else (F32,)
        yield from each(f"pad-{mode.value}", types, _apply(ops.Pad(((0, 0), (2, 1), (0, 3), (0, 0)), mode), 2, 3, 4, 5))
    yield from each("pad-every-axis", _WIDTHS, _apply(ops.Pad(((1, 0), (0, 1), (1, 2)), value=-1.5), 2, 3, 3))
    yield from each("pad-channels", (F32, U8), _apply(ops.Pad(((0, 0), (0, 0), (0, 0), (0, 6))), 1, 3, 3, 6))
    yield from each("pad-reflect-beyond-input", (F32,), _apply(ops.Pad(((0, 0), (5, 7)), PaddingMode.REFLECT), 2, 3))


def _indices() -> Iterator[Case]:
    yield from each("gather-rows", REALS, partial(_gather, op=ops.Gather(1), indices=(2, 3)))
    yield from each("gather-batched", (F32,), partial(_gather, op=ops.Gather(2, 1), indices=(3, 2)))
    yield from each("gather-coordinates", REALS, partial(_gather, op=ops.GatherND(), indices=(4, 2)))
    yield from each("gather-coordinates-batched", (F32,), partial(_gather, op=ops.GatherND(1), indices=(3, 2, 1)))
    yield from each("argmax-channels", REALS, _apply(ops.ArgMax(3), 1, 4, 5, 21))
    yield from each("argmax-first-of-ties", (F32, U8), partial(_with_ties, op=ops.ArgMax(1, True, False, DataType.S32)))
    yield from each("argmax-last-of-ties", (F32,), partial(_with_ties, op=ops.ArgMax(0, last=True)))
    yield from each("argmax-nan", (F32,), lambda d: d.add(ops.ArgMax(1), d.spoilt(4, 5)))
    yield from each("topk-largest", REALS, partial(_with_ties, op=ops.TopK(1, 3)))
    yield from each("topk-smallest", (F32,), partial(_with_ties, op=ops.TopK(0, 2, largest=False)))


def _concat(d: Draft, shape: Shape, axis: int, sizes: Shape) -> Value:
    parts: list[Value] = []
    for size in sizes:
        parts.append(d.tensor(*shape[:axis], size, *shape[axis + 1 :], like=parts[0] if parts else None))
    return d.add(ops.Concat(axis), *parts)


def _concat_repeats(d: Draft) -> Value:
    part = d.activate(d.tensor(1, 2, 3, 4), "abs")
    return d.add(ops.Concat(3), part, d.fixed(1, 2, 3, 3, like=part), part)


def _gather(d: Draft, op: ops.Operator, indices: Shape) -> Value:
    return d.add(op, d.tensor(3, 4, 5), d.given(d.random.randint(-3, 3, indices), data_type=DataType.S32))


def _with_ties(d: Draft, op: ops.Operator) -> tuple[Value, ...]:
    return d.add_node(op, [d.given(d.random.randint(0, 3, (5, 9)), d.quantization())])
