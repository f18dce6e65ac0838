"""Where a maximum pool finds its results."""

from __future__ import annotations

from ..errors import ShapeError
from ..geometry import Pair, checked_extent, window_count
from ..types import DataType, TensorInfo
from .base import CoreOperator, require_real
from .declaring import operator_fields


@operator_fields(kw_only=True)
class LocateMaxima(CoreOperator):
    """The S64 place of each window's first maximum in (batch, any number of axes, channels). NaN counts as largest.

    A place counts the pixels of one image, along the last axis first unless `column_major`. A window that holds only
    padding gives 0.
    """

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[Pair, ...]
    dilation: tuple[int, ...]
    ceil_mode: bool = False
    column_major: bool = False

    is_heavy = False
    is_step = True

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_real(source)
        if not 0 < source.rank - 2 == len(self.kernel) == len(self.stride) == len(self.padding) == len(self.dilation):
            raise ShapeError(f"a window of shape {self.kernel} does not fit input {source.shape}")
        for extent in (*self.kernel, *self.stride, *self.dilation):
            checked_extent("a window's size, stride and dilation", extent, 1)
        for side in (side for sides in self.padding for side in sides):
            checked_extent("padding", side, 0)
        axes = zip(source.shape[1:], self.kernel, self.stride, self.padding, self.dilation)
        counts = (window_count(*axis, self.ceil_mode) for axis in axes)
        return TensorInfo((source.shape[0], *counts, source.shape[-1]), DataType.S64)
