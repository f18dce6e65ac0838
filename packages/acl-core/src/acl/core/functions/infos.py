"""The settings of pooling, normalization, scaling and border filling, under the Compute Library's names."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from ..geometry import PadStrideInfo
from ..ops import PoolingType
from .arguments import PairLike


@dataclass(frozen=True)
class PoolingLayerInfo:
    """`pool_type` may also be "l2". `pool_size` is (height, width); None pools over the whole map."""

    pool_type: PoolingType | str
    pool_size: PairLike | None = None
    pad_stride_info: PadStrideInfo = field(default_factory=PadStrideInfo)
    exclude_padding: bool = False  # from the divisor of an average or of L2's mean square


class NormType(enum.Enum):
    """Which neighbours a normalization sums: across channels, along the row, or in a square."""

    CROSS_MAP = "cross_map"
    IN_MAP_1D = "in_map_1d"
    IN_MAP_2D = "in_map_2d"


@dataclass(frozen=True)
class NormalizationLayerInfo:
    """x / (kappa + alpha * sum of squares) ** beta. If `is_scaled`, alpha is first divided by the window's size."""

    norm_type: NormType | str = NormType.CROSS_MAP
    norm_size: int = 5
    alpha: float = 0.0001
    beta: float = 0.5
    kappa: float = 1.0
    is_scaled: bool = True


class InterpolationPolicy(enum.Enum):
    NEAREST_NEIGHBOR = "nearest"
    BILINEAR = "linear"
    BICUBIC = "cubic"
    AREA = "area"


class SamplingPolicy(enum.Enum):
    """Whether a pixel stands for its centre or for its top left corner."""

    CENTER = "center"
    TOP_LEFT = "top_left"


@dataclass(frozen=True)
class ScaleKernelInfo:
    """With `align_corners` the corner pixels coincide, whatever the sampling policy."""

    interpolation_policy: InterpolationPolicy | str = InterpolationPolicy.BILINEAR
    sampling_policy: SamplingPolicy | str = SamplingPolicy.CENTER
    align_corners: bool = False


class BorderMode(enum.Enum):
    CONSTANT = "constant"
    REPLICATE = "replicate"
