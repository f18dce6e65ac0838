"""Operators whose results follow from the elements' positions: ranges, running sums and triangles."""

from __future__ import annotations

from ..errors import DataTypeError, ShapeError
from ..types import DataType, TensorInfo
from .base import AlongAxis, CoreOperator, require_axes, require_per_tensor, require_same_type
from .declaring import operator_fields
from .indexing import require_index_type


@operator_fields()
class Range(CoreOperator):
    """`start + index * step` for each of `count` indices."""

    count: int

    operands = ("start", "step")
    is_heavy = False

    def _infer(self, start: TensorInfo, step: TensorInfo) -> TensorInfo:
        require_same_type(start, step, "the start and the step")
        _require_summable(start)
        _require_single(start, "the start")
        _require_single(step, "the step")
        return start.with_shape((self.count,))


@operator_fields()
class CumSum(AlongAxis):
    """Running sums along `axis`, from its end if `reverse`. An `exclusive` sum leaves its own element out."""

    axis: int
    exclusive: bool = False
    reverse: bool = False

    is_heavy = False

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_axes([self.axis], source)
        _require_summable(source)
        return source


@operator_fields()
class Trilu(CoreOperator):
    """Keeps the upper or lower triangle of the last two axes, and sets the rest to zero.

    The triangle includes the diagonal on which `column - row` equals the second operand.
    """

    upper: bool = True

    operands = ("input", "diagonal")
    is_heavy = False

    def _infer(self, source: TensorInfo, diagonal: TensorInfo) -> TensorInfo:
        require_per_tensor(source)
        require_index_type(diagonal.data_type)
        _require_single(diagonal, "the diagonal")
        if source.rank < 2:
            raise ShapeError(f"the input must have at least 2 axes, not shape {source.shape}")
        return source


def _require_summable(info: TensorInfo) -> None:
    if info.data_type.is_quantized or info.data_type is DataType.BOOL:
        raise DataTypeError(f"the input must be floats or plain integers, not {info.data_type.name}")


def _require_single(info: TensorInfo, what: str) -> None:
    if info.size != 1:
        raise ShapeError(f"{what} must be one number, not of shape {info.shape}")
