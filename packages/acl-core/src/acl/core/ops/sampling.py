"""Operators that sample an image at places which another tensor gives."""

from __future__ import annotations

from ..errors import ArgumentError, ShapeError
from ..geometry import checked_extent
from ..types import TensorInfo
from .base import CoreOperator, require_float, require_rank
from .declaring import operator_fields
from .indexing import require_index_type
from .movement import PaddingMode
from .resize import Interpolation


@operator_fields()
class GridSample(CoreOperator):
    """Samples an input of (images, *sides, channels) at the points of a grid of (images, *new sides, coordinates).

    A point lists its last axis first. -1 and 1 are the input's outer edges or, with `align_corners`, the centres of
    its outer pixels. Beyond them lie zeros (CONSTANT), the nearest pixel (EDGE) or the mirror image (REFLECT).
    """

    interpolation: Interpolation = Interpolation.LINEAR
    padding: PaddingMode = PaddingMode.CONSTANT
    align_corners: bool = False

    operands = ("input", "grid")
    is_heavy = False

    def _infer(self, source: TensorInfo, grid: TensorInfo) -> TensorInfo:
        require_float(source)
        require_float(grid, "the grid")
        if self.padding not in (PaddingMode.CONSTANT, PaddingMode.EDGE, PaddingMode.REFLECT):
            raise ArgumentError(f"a grid cannot be sampled with {self.padding.value} padding")
        sides = source.shape[1:-1]
        fits = sides and grid.rank == source.rank and (grid.shape[0], grid.shape[-1]) == (source.shape[0], len(sides))
        if not fits or 0 in sides:
            raise ShapeError(f"a grid of shape {grid.shape} does not fit {source.shape[:1]} images with sides {sides}")
        return source.with_shape((*grid.shape[:-1], source.shape[-1]))


@operator_fields()
class RoiAlign(CoreOperator):
    """Divides each region of an image into `bins`, and averages bilinear samples in each bin.

    A region is (left, top, right, bottom), which `scale` turns into pixels. With `half_pixel` it then moves back by
    half a pixel; without, it is at least one pixel wide and high.
    """

    bins: tuple[int, int]
    samples: int = 0  # along each side of a bin; 0 takes one for each pixel
    scale: float = 1.0
    half_pixel: bool = True
    averages: bool = True  # or takes the largest of the samples' weighted pixels, as ONNX defines its mode "max"

    operands = ("input", "regions", "batch indices")
    is_heavy = False

    def _infer(self, source: TensorInfo, regions: TensorInfo, images: TensorInfo) -> TensorInfo:
        require_float(source)
        require_float(regions, "the regions")
        require_index_type(images.data_type)
        require_rank(source, 4, "the input")
        if images.rank != 1 or regions.shape != (*images.shape, 4) or 0 in source.shape[1:3]:
            raise ShapeError(
                f"regions {regions.shape} and batch indices {images.shape} do not fit images of {source.shape[1:3]}"
            )
        checked_extent("the number of samples", self.samples, 0)
        bins = (checked_extent("a number of bins", count, 1) for count in self.bins)
        return source.with_shape((*images.shape, *bins, source.shape[3]))
