"""Operators that read or produce indices. A back end may leave them to NumPy on the host."""

from __future__ import annotations

from ..errors import DataTypeError, ShapeError
from ..types import DataType, TensorInfo
from .base import AlongAxis, CoreOperator, require_axes, require_per_tensor
from .declaring import operator_fields


@operator_fields()
class Gather(CoreOperator):
    """`numpy.take` along `axis`, within each index of the first `batch_axes` axes. Negative indices count back."""

    axis: int = 0
    batch_axes: int = 0

    operands = ("input", "indices")
    is_heavy = False

    def _infer(self, source: TensorInfo, indices: TensorInfo) -> TensorInfo:
        require_axes([self.axis], source)
        _check_indices(source, indices, self.batch_axes, self.axis)
        picked = indices.shape[self.batch_axes :]
        return source.with_shape((*source.shape[: self.axis], *picked, *source.shape[self.axis + 1 :]))


@operator_fields()
class GatherND(CoreOperator):
    """The last axis of the indices holds coordinates in the input's axes after the first `batch_axes`."""

    batch_axes: int = 0

    operands = ("input", "indices")
    is_heavy = False

    def _infer(self, source: TensorInfo, indices: TensorInfo) -> TensorInfo:
        _check_indices(source, indices, self.batch_axes, indices.rank - 1)
        if not 1 <= indices.shape[-1] <= source.rank - self.batch_axes:
            raise ShapeError(f"indices of shape {indices.shape} do not fit input {source.shape}")
        return source.with_shape((*indices.shape[:-1], *source.shape[self.batch_axes + indices.shape[-1] :]))


@operator_fields()
class ArgMax(AlongAxis):
    """The index of the first largest element, or of the last. NaN counts as the largest."""

    axis: int
    keep_axis: bool = False
    last: bool = False
    data_type: DataType = DataType.S64

    is_heavy = False

    @property
    def dropped_axes(self) -> tuple[int, ...]:
        return () if self.keep_axis else (self.axis,)

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_axes([self.axis], source)
        require_per_tensor(source)
        require_index_type(self.data_type)
        if source.shape[self.axis] == 0:
            raise ShapeError(f"axis {self.axis} of shape {source.shape} is empty")
        kept = (1,) if self.keep_axis else ()
        return TensorInfo((*source.shape[: self.axis], *kept, *source.shape[self.axis + 1 :]), self.data_type)


@operator_fields()
class TopK(CoreOperator):
    """The `count` largest or smallest elements in order, and their S64 indices. Ties go to the lower index."""

    axis: int
    count: int
    largest: bool = True

    is_heavy = False

    def _infer(self, source: TensorInfo) -> tuple[TensorInfo, ...]:
        require_axes([self.axis], source)
        require_per_tensor(source)
        if not 0 <= self.count <= source.shape[self.axis]:
            raise ShapeError(f"axis {self.axis} of shape {source.shape} has no {self.count} elements")
        values = source.with_shape((*source.shape[: self.axis], self.count, *source.shape[self.axis + 1 :]))
        return values, values.with_type(DataType.S64)


def require_index_type(data_type: DataType) -> None:
    if data_type not in (DataType.S32, DataType.S64):
        raise DataTypeError(f"indices must be S32 or S64, not {data_type.name}")


def _check_indices(source: TensorInfo, indices: TensorInfo, batch_axes: int, most_batch_axes: int) -> None:
    require_per_tensor(source)
    require_index_type(indices.data_type)
    if not 0 <= batch_axes <= most_batch_axes or source.shape[:batch_axes] != indices.shape[:batch_axes]:
        raise ShapeError(f"input {source.shape} and indices {indices.shape} do not share {batch_axes} batch axes")
