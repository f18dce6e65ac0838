"""Functions of whole matrices."""

from __future__ import annotations

from ..errors import ShapeError
from ..types import TensorInfo
from .base import CoreOperator, require_float
from .declaring import operator_fields


@operator_fields()
class Determinant(CoreOperator):
    """Of the square matrices in the last two axes."""

    is_heavy = False

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_float(source)
        if source.rank < 2 or source.shape[-1] != source.shape[-2]:
            raise ShapeError(f"shape {source.shape} does not end in square matrices")
        return source.with_shape(source.shape[:-2])
