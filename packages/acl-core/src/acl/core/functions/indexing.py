"""Gathers, scatters, selection, reversal, ranges, and the indices of extremes."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from .. import limits, ops
from ..errors import ArgumentError, DataTypeError, LimitError, ShapeError
from ..ir.program import Value
from ..ops import BinaryKind, ReduceKind
from ..ops.base import require_axes
from ..types import Array, DataType, TensorInfo
from .arguments import PairLike, axes_of, axis_of, expect, finite, member
from .elementwise import result_type
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options, known_info
from .terms import Term


class ScatterFunction(enum.Enum):
    UPDATE = "update"
    ADD = "add"
    SUB = "sub"
    MAX = "max"
    MIN = "min"


@dataclass(frozen=True)
class ScatterInfo:
    """With `zero_initialization` the updates go into zeros, and not into a copy of the source."""

    func: ScatterFunction | str = ScatterFunction.UPDATE
    zero_initialization: bool = False


_PLAIN_UPDATE = ScatterInfo()


def gather(
    layer: Layer, src: Operand, indices: Operand, dst: Operand | None, axis: int = -1, **options: Unpack[Options]
) -> None:
    source, places = layer.source("src", src), index_source(layer, indices)
    if source.shape[axis := axis_of(axis, source.info.rank)] == 0 and places.info.size:
        raise ShapeError(f"axis {axis} of src has nothing to gather")
    layer.store(layer.add(ops.Gather(axis), source, places), dst)


class Gather(Function):
    """`numpy.take(src, indices, axis)`. A run raises an `ArgumentError` for an index outside the axis."""

    validate = Validate(gather)
    configure = Configure(gather)


def scatter(
    layer: Layer,
    src: Operand | None,
    updates: Operand,
    indices: Operand,
    dst: Operand | None,
    info: ScatterInfo = _PLAIN_UPDATE,
    **options: Unpack[Options],
) -> None:
    function = member(expect(info, ScatterInfo, "info").func, ScatterFunction, "func")
    if not info.zero_initialization:
        target = layer.source("src", src)  # type: ignore[arg-type]
    elif (shaped := known_info(src, "src") or known_info(dst)) is not None:
        target, layer.layout = zeros(layer, shaped), shaped.layout
    else:
        raise ArgumentError("the result's shape is unknown: pass src, or give dst an info")
    blocks, places = Term(layer, layer.source("updates", updates)), Term(layer, index_source(layer, indices))
    combination = "add" if function is ScatterFunction.SUB else function.value
    op = ops.ScatterND(None if function is ScatterFunction.UPDATE else BinaryKind(combination))
    op.infer([target.info, places.value.info, blocks.value.info])

    # Places outside the tensor are skipped: they all go to one more row, which is then dropped.
    count, depth = math.prod(places.shape[:-1]), places.shape[-1]
    sides, block = target.shape[:depth], math.prod(target.shape[depth:])
    rows, places = math.prod(sides), places.reshaped(count, depth).to(DataType.S64)
    inside = (places > -1).at_most(places < sides).reduced(ReduceKind.MIN, 1)
    row = (places * [math.prod(sides[axis + 1 :]) for axis in range(depth)]).reduced(ReduceKind.SUM, 1)
    table = Term(layer, target).reshaped(rows, block).through(ops.Pad(((0, 1), (0, 0))))
    blocks = 0 - blocks if function is ScatterFunction.SUB else blocks
    table = table.through(op, row.where(inside, rows).reshaped(count, 1), blocks.reshaped(count, block))
    layer.store(table.through(ops.Slice((range(rows), range(block)))).reshaped(*target.shape).value, dst)


class Scatter(Function):
    """A copy of `src`, combined with `updates` at the coordinates in the last axis of `indices`, in their order.

    The coordinates are those of the first axes. An update whose place is negative or beyond `src` is skipped.
    """

    validate = Validate(scatter)
    configure = Configure(scatter)


def selection(
    layer: Layer, condition: Operand, x: Operand, y: Operand, dst: Operand | None, **options: Unpack[Options]
) -> None:
    chosen, otherwise, mask = layer.source("x", x), layer.source("y", y), layer.source("condition", condition)
    layer.adopt_layout([x, y])
    if mask.data_type not in (DataType.BOOL, DataType.U8):
        raise DataTypeError(f"the condition must be BOOL or U8, not {mask.data_type.name}")
    if otherwise.shape != chosen.shape or mask.shape not in (chosen.shape, chosen.shape[:1]):
        raise ShapeError("y must have the shape of x, and the condition that shape or an element for each row of x")
    if chosen.data_type is otherwise.data_type:
        chosen, otherwise = (layer.like(value, chosen, dst) for value in (chosen, otherwise))
    truths = Term(layer, mask).to(DataType.BOOL).reshaped(*mask.shape, *[1] * (chosen.info.rank - mask.info.rank))
    layer.store(layer.add(ops.Where(), truths.value, chosen, otherwise), dst)


class Select(Function):
    """`x` where the condition is not zero, and else `y`. A condition of one axis chooses along the first."""

    validate = Validate(selection)
    configure = Configure(selection)


def reversal(layer: Layer, src: Operand, dst: Operand | None, axis: PairLike, **options: Unpack[Options]) -> None:
    source = layer.source("src", src)
    axes = axes_of(axis, source.info.rank)
    require_axes(axes, source.info)
    cuts = tuple(range(size)[:: -1 if each in axes else 1] for each, size in enumerate(source.shape))
    layer.store(layer.add(ops.Slice(cuts), source), dst)


class Reverse(Function):
    """`numpy.flip(src, axis)`, for one axis or several."""

    validate = Validate(reversal)
    configure = Configure(reversal)


def sequence(
    layer: Layer,
    dst: Operand | None,
    start: float,
    end: float,
    step: float = 1,
    *,
    data_type: DataType | None = None,
    **options: Unpack[Options],
) -> None:
    start, end, step = finite(start, "start"), finite(end, "end"), finite(step, "step")
    if step == 0 or (steps := (end - start) / step) <= 0:
        raise ArgumentError(f"steps of {step} do not lead from {start} to {end}")
    if steps > limits.MAX_TENSOR_ELEMENTS:
        raise LimitError(f"the range exceeds the limit of {limits.MAX_TENSOR_ELEMENTS} elements in a tensor")
    count, data_type = math.ceil(steps), result_type(dst, data_type, DataType.F32)
    info = TensorInfo((count,), data_type, quantization=layer.asked_quantization(dst))
    require_representable(info, start, start + (count - 1) * step)
    layer.store(layer.derived("range", info, lambda: stored_as(info, start + np.arange(count) * step)), dst)


class Range(Function):
    """`numpy.arange(start, end, step)` in the type of `dst`. An empty `dst` gets `data_type`, F32 by default."""

    validate = Validate(sequence)
    configure = Configure(sequence)


def extreme_index(
    layer: Layer, src: Operand, axis: int, dst: Operand | None, op: str = "arg_idx_max", **options: Unpack[Options]
) -> None:
    source = Term(layer, layer.source("src", src))
    if not isinstance(op, str) or op.lower() not in ("arg_idx_max", "arg_idx_min"):
        raise ArgumentError(f"op must be 'arg_idx_max' or 'arg_idx_min', not {op!r}")
    if op.lower() == "arg_idx_min":
        # An integer's complement, unlike its negative, cannot overflow.
        ones = ~np.zeros((), source.value.info.dtype) if source.value.data_type.is_integer else None
        source = Term.real(layer, source.value) * -1 if ones is None else source.alike(ones) - source
    found = source.through(ops.ArgMax(axis_of(axis, len(source.shape)), data_type=DataType.S32))
    layer.store_indices(found.value, dst, "dst")


class ArgMinMaxLayer(Function):
    """The index of the first largest or smallest element along `axis`, which the result lacks."""

    validate = Validate(extreme_index)
    configure = Configure(extreme_index)


def index_source(layer: Layer, indices: Operand, name: str = "indices") -> Value:
    """A source of any plain integers, as S32 or S64."""
    value = layer.source(name, indices)
    if not value.data_type.is_integer:
        raise DataTypeError(f"{name} must be integers, not {value.data_type.name}")
    return value if value.data_type is DataType.S32 else layer.converted(value, DataType.S64)


def zeros(layer: Layer, info: TensorInfo) -> Value:
    """A constant that stands for zeros, whatever its zero point."""
    plain = TensorInfo(info.shape, info.data_type, quantization=info.quantization)
    return layer.derived(f"zeros {plain!r}", plain, lambda: stored_as(plain, np.zeros(info.shape, np.int8)))


def stored_as(info: TensorInfo, numbers: Array) -> Array:
    return info.quantization.quantize(numbers, info.dtype) if info.quantization else numbers.astype(info.dtype)


def require_representable(info: TensorInfo, *numbers: float) -> None:
    if info.data_type is DataType.BOOL:
        raise DataTypeError("the result must hold numbers, not BOOL")
    extent = np.finfo(info.dtype) if info.dtype.kind == "f" else np.iinfo(info.dtype)
    for number in () if info.quantization else numbers:
        if not int(extent.min) <= number <= int(extent.max):
            raise ArgumentError(f"{info.data_type.name} cannot hold {number}")
