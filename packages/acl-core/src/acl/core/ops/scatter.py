"""Operators that read, write or find single elements by their indices. Negative indices count back."""

from __future__ import annotations

from ..errors import ArgumentError, DataTypeError, ShapeError
from ..types import DataType, TensorInfo
from .base import CoreOperator, require_axes, require_per_tensor, require_same_type
from .declaring import operator_fields
from .elementwise import BinaryKind
from .indexing import GatherND, require_index_type

_REDUCTIONS = (None, BinaryKind.ADD, BinaryKind.MUL, BinaryKind.MIN, BinaryKind.MAX)


@operator_fields()
class GatherElements(CoreOperator):
    """Each index picks the element that stands at the index's own place, except along `axis`."""

    axis: int = 0

    operands = ("input", "indices")
    is_heavy = False

    def _infer(self, source: TensorInfo, indices: TensorInfo) -> TensorInfo:
        require_axes([self.axis], source)
        require_per_tensor(source)
        require_index_type(indices.data_type)
        if indices.rank != source.rank or any(
            axis != self.axis and indices.shape[axis] > size for axis, size in enumerate(source.shape)
        ):
            raise ShapeError(f"indices of shape {indices.shape} do not fit input {source.shape}")
        return source.with_shape(indices.shape)


@operator_fields()
class ScatterElements(CoreOperator):
    """The input, with the updates at the places that `GatherElements` would read. `reduction` is as in `ScatterND`."""

    axis: int = 0
    reduction: BinaryKind | None = None

    operands = ("input", "indices", "updates")
    is_heavy = False

    def _infer(self, source: TensorInfo, indices: TensorInfo, updates: TensorInfo) -> TensorInfo:
        _check_updates(updates, GatherElements(self.axis).infer([source, indices])[0], self.reduction)
        return source


@operator_fields()
class ScatterND(CoreOperator):
    """The input, with the updates at the places that `GatherND` would read.

    A `reduction` (ADD, MUL, MIN or MAX) combines each update with what is there. Without one, the last update wins.
    """

    reduction: BinaryKind | None = None

    operands = ("input", "indices", "updates")
    is_heavy = False

    def _infer(self, source: TensorInfo, indices: TensorInfo, updates: TensorInfo) -> TensorInfo:
        _check_updates(updates, GatherND().infer([source, indices])[0], self.reduction)
        return source


@operator_fields()
class NonZero(CoreOperator):
    """The coordinates of the elements that are not zero, in order, and their count. Both are S64.

    The coordinates have a row for each axis, padded with zeros to a column for each element of the input.
    Without `zero_fill`, the columns beyond the count may hold anything.
    """

    zero_fill: bool = True

    is_heavy = False
    is_step = True

    def _infer(self, source: TensorInfo) -> tuple[TensorInfo, ...]:
        _require_plain(source)
        return TensorInfo((source.rank, source.size), DataType.S64), TensorInfo((), DataType.S64)


def _check_updates(updates: TensorInfo, replaced: TensorInfo, reduction: BinaryKind | None) -> None:
    require_same_type(replaced, updates, "the input and the updates")
    if updates.quantization != replaced.quantization:
        raise DataTypeError("the input and the updates must be quantized alike")
    if updates.shape != replaced.shape:
        raise ShapeError(f"the updates must have shape {replaced.shape}, not {updates.shape}")
    if reduction not in _REDUCTIONS:
        raise ArgumentError(f"{reduction} is no reduction of a scatter")
    if reduction in (BinaryKind.ADD, BinaryKind.MUL):
        _require_plain(updates, "updates that are added or multiplied")


def _require_plain(info: TensorInfo, what: str = "the input") -> None:
    if info.data_type.is_quantized:
        raise DataTypeError(f"{what} must not be quantized")
