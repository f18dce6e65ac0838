"""Resizing, defined by a table of taps for each axis, so that every back end samples the same pixels."""

from __future__ import annotations

import enum
import math

import numpy as np

from .. import limits
from ..errors import ArgumentError, LimitError, ShapeError, UnsupportedError
from ..geometry import Pair, checked_extent
from ..types import Array, TensorInfo
from .base import CoreOperator, require_rank, require_real
from .declaring import operator_fields


class Interpolation(enum.Enum):
    NEAREST = "nearest"
    LINEAR = "linear"
    CUBIC = "cubic"


class Coordinates(enum.Enum):
    """Where an output pixel lies in the input. The values are ONNX's names."""

    HALF_PIXEL = "half_pixel"
    HALF_PIXEL_SYMMETRIC = "half_pixel_symmetric"
    PYTORCH_HALF_PIXEL = "pytorch_half_pixel"
    TF_HALF_PIXEL_FOR_NN = "tf_half_pixel_for_nn"
    ALIGN_CORNERS = "align_corners"
    ASYMMETRIC = "asymmetric"


class NearestRounding(enum.Enum):
    ROUND_PREFER_FLOOR = "round_prefer_floor"
    ROUND_PREFER_CEIL = "round_prefer_ceil"
    FLOOR = "floor"
    CEIL = "ceil"


# The nearest modes of PyTorch and TensorFlow, which take floor((i + before) * step + after) in F32.
_F32_OFFSETS = {
    (Coordinates.ASYMMETRIC, NearestRounding.FLOOR): (0.0, 0.0),
    (Coordinates.TF_HALF_PIXEL_FOR_NN, NearestRounding.FLOOR): (0.5, 0.0),
    (Coordinates.HALF_PIXEL, NearestRounding.ROUND_PREFER_CEIL): (0.5, 0.0),
    (Coordinates.ALIGN_CORNERS, NearestRounding.ROUND_PREFER_CEIL): (0.0, 0.5),
}


@operator_fields()
class Resize(CoreOperator):
    """Resizes the height and width of an NHWC tensor, and keeps its quantization."""

    size: Pair
    interpolation: Interpolation = Interpolation.LINEAR
    coordinates: Coordinates = Coordinates.HALF_PIXEL
    scale: tuple[float, float] | None = None  # where it is not output size / input size
    rounding: NearestRounding = NearestRounding.ROUND_PREFER_FLOOR
    cubic_coefficient: float = -0.75
    exclude_outside: bool = False  # whether taps beyond the edge are dropped, and not moved onto it
    antialias: bool = False

    def taps(self, axis: int, size: int) -> tuple[Array, Array]:
        """Input indices (int32) and their weights (float64), both (outputs, taps), along `axis` of `size` pixels."""
        start, step, divisor = self.positions(axis, size)
        positions = start + step * np.arange(self.size[axis], dtype=np.int64)[:, None]
        if self.interpolation is Interpolation.NEAREST:
            indices, weights = self._nearest(positions, step, divisor), np.ones(positions.shape)
        else:
            squeeze, reach = self.filter_width(axis, size)
            indices = positions // divisor + np.arange(1 - reach, reach + 1)
            weights = self._filter(np.abs(indices * divisor - positions) / divisor * squeeze)
            if self.exclude_outside:
                weights = np.where((indices < 0) | (indices >= size), 0, weights)
            total = weights.sum(axis=1, keepdims=True)
            weights = weights / np.where(total == 0, 1, total)
        return np.clip(indices, 0, size - 1).astype(np.int32), weights

    def _scale(self, axis: int, size: int) -> float:
        return self.size[axis] / size if self.scale is None else self.scale[axis]

    def filter_width(self, axis: int, size: int) -> tuple[float, int]:
        """The factor on a tap's distance, and how many taps lie on each side."""
        squeeze = min(1.0, self._scale(axis, size)) if self.antialias else 1.0
        return squeeze, math.ceil((1 if self.interpolation is Interpolation.LINEAR else 2) / squeeze)

    def positions(self, axis: int, size: int) -> tuple[int, int, int]:
        """Output pixel i lies at exactly `(start + i * step) / divisor` in the input. All of that fits 64 bits."""
        count = self.size[axis]
        outputs, inputs = (count, size) if self.scale is None else _as_fraction(self.scale[axis])
        match self.coordinates:
            case Coordinates.ALIGN_CORNERS:
                return 0, size - 1, max(count - 1, 1)
            case Coordinates.PYTORCH_HALF_PIXEL if count == 1:
                return 0, 0, 1
            case Coordinates.ASYMMETRIC:
                start = 0
            case Coordinates.TF_HALF_PIXEL_FOR_NN:
                start = inputs
            case Coordinates.HALF_PIXEL_SYMMETRIC:
                start = (size - 1) * outputs - (count - 1) * inputs
            case _:
                start = inputs - outputs
        return start, 2 * inputs, 2 * outputs

    @property
    def f32_offsets(self) -> tuple[float, float] | None:
        """(before, after), for nearest modes that take pixel floor((i + before) * step / divisor + after) in F32."""
        return _F32_OFFSETS.get((self.coordinates, self.rounding))

    def rounding_bias(self, divisor: int) -> int:
        """What the other nearest modes add to a position before they round it down."""
        return {
            NearestRounding.FLOOR: 0,
            NearestRounding.ROUND_PREFER_FLOOR: (divisor - 1) // 2,
            NearestRounding.ROUND_PREFER_CEIL: divisor // 2,
            NearestRounding.CEIL: divisor - 1,
        }[self.rounding]

    def _nearest(self, positions: Array, step: int, divisor: int) -> Array:
        if self.f32_offsets is None:
            return np.asarray((positions + self.rounding_bias(divisor)) // divisor)
        before, after = self.f32_offsets  # the product can fall just short of a whole pixel
        products = np.arange(before, len(positions), dtype=np.float32)[:, None] * np.float32(step / divisor)
        return np.asarray(np.floor(products.astype(np.float64) + after))

    def _filter(self, distance: Array) -> Array:
        if self.interpolation is Interpolation.LINEAR:
            return np.asarray(np.maximum(0, 1 - distance))
        return cubic_weight(distance, self.cubic_coefficient)

    @property
    def only_selects(self) -> bool:
        return self.interpolation is Interpolation.NEAREST and not self.antialias

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_rank(source, 4, "the input")
        require_real(source)
        if 0 in source.shape[1:3]:
            raise ShapeError(f"input {source.shape} (NHWC) has no pixels to resize")
        if source.data_type.is_quantized and (self.interpolation is Interpolation.CUBIC or self.antialias):
            raise UnsupportedError("8-bit tensors resize by nearest or plain linear interpolation only")
        if not math.isfinite(self.cubic_coefficient):
            raise ArgumentError(f"the cubic coefficient must be finite, not {self.cubic_coefficient}")
        for axis in range(2):
            checked_extent("an output size", self.size[axis], 1)
            new, old = (self.size[axis], source.shape[1 + axis]) if self.scale is None else (self.scale[axis], 1)
            if not (old <= new * limits.MAX_WINDOW_EXTENT and new <= old * limits.MAX_WINDOW_EXTENT):
                raise ArgumentError(f"cannot resize {source.shape[1:3]} pixels by scales {self.scale}")
            if self.filter_width(axis, source.shape[1 + axis])[1] * self.size[axis] > 16 * limits.MAX_WINDOW_EXTENT:
                raise LimitError(f"resizing to {self.size} by scales {self.scale} needs too many taps")
        return source.with_shape((source.shape[0], *self.size, source.shape[3]))


def scaled_size(size: int, scale: float) -> int:
    """The whole pixels in `size * scale`. 10 pixels by 0.7 are 7, though 0.7 in F32 is a little less."""
    outputs, inputs = _as_fraction(scale)
    if size >= math.floor(0.5 / (inputs * _rounding_error(scale))):  # below that the two fractions agree
        outputs, inputs = (scale + _rounding_error(scale)).as_integer_ratio()
    return size * outputs // inputs


def _rounding_error(scale: float) -> float:
    """By how much a scale that a file stores in F32 may miss the ratio that was meant."""
    return math.ulp(scale) * 2**28  # half a step of F32, which has 29 bits fewer


def _as_fraction(scale: float) -> Pair:
    """The first convergent of the scale's continued fraction that F32 cannot tell from it: 1/3 for 0.33333334."""
    dividend, divisor = float(scale).as_integer_ratio()
    earlier, fraction = (0, 1), (1, 0)
    while abs(fraction[0] - fraction[1] * float(scale)) > fraction[1] * _rounding_error(scale):
        term, dividend, divisor = dividend // divisor, divisor, dividend % divisor
        earlier, fraction = fraction, (term * fraction[0] + earlier[0], term * fraction[1] + earlier[1])
    return fraction


def cubic_weight(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = ((distance - 5) * distance + 8) * distance * a - 4 * a
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
