"""The search for distinct rows."""

from __future__ import annotations

from ..types import DataType, TensorInfo
from .base import CoreOperator, require_per_tensor, require_rank
from .declaring import operator_fields


@operator_fields()
class Unique(CoreOperator):
    """Finds the distinct rows of a matrix, in ascending order if `sorts`, and else in that of their first appearance.

    The S64 outputs are: where each first appears; which of them each row is; how often each appears; and their count.
    The first and the third are padded with zeros to the number of rows.
    """

    sorts: bool = False

    is_heavy = False
    is_step = True

    def _infer(self, source: TensorInfo) -> tuple[TensorInfo, ...]:
        require_rank(source, 2, "the input")
        require_per_tensor(source)
        return *[TensorInfo(source.shape[:1], DataType.S64)] * 3, TensorInfo((), DataType.S64)
