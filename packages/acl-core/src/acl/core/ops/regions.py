"""The operator behind the functions that pool, align and crop regions of an image."""

from __future__ import annotations

from ..errors import DataTypeError, ShapeError
from ..geometry import Pair, checked_extent
from ..types import DataType, TensorInfo
from .base import CoreOperator, require_float, require_rank
from .declaring import operator_fields


@operator_fields()
class PoolRegions(CoreOperator):
    """For each bin of each region, the mean of a grid of bilinear samples, or the largest of the pixels they lie in.

    `images` has each region's index in the batch. `rows` and `columns` are (regions, bins, 3): the place of a bin's
    first sample, the step to the next, and their count. All three are F32. A place beyond the image moves onto its
    edge, and a bin without samples is zero. An index outside the batch is an error.
    """

    most_samples: Pair  # of one bin, down and across; larger counts are cut to these
    averages: bool = True

    operands = ("input", "images", "rows", "columns")
    is_heavy = False
    is_step = True

    def _infer(self, source: TensorInfo, images: TensorInfo, rows: TensorInfo, columns: TensorInfo) -> TensorInfo:
        require_float(source)
        require_rank(source, 4, "the input")
        require_rank(images, 1, "the images' indices")
        if 0 in source.shape[:3]:
            raise ShapeError(f"input {source.shape} (NHWC) has no pixels")
        if any(info.data_type is not DataType.F32 for info in (images, rows, columns)):
            raise DataTypeError("the images' indices, the rows and the columns must be F32")
        for spans, most in zip((rows, columns), self.most_samples):
            checked_extent("the number of samples", most, 1)
            if spans.rank != 3 or spans.shape[::2] != (*images.shape, 3):
                raise ShapeError(f"bins of shape {spans.shape} do not describe {images.shape[0]} regions")
        return source.with_shape((*rows.shape[:2], columns.shape[1], source.shape[3]))
